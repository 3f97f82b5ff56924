"""Uniform cubic B-splines: their states between the knots, and whether they pass by waypoints."""

import math

import numpy as np

from mlsbmp.errors import Error
from mlsbmp.native.kernels import FLOAT, INDEX_ROW, INT, OUT_ROWS, ROWS, inline, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.timing.trajectory import Trajectory

FINER = 8


def between_knots(controls: Array, period: float, finer: int) -> tuple[Array, Array, Array]:
    """Return positions, velocities and accelerations at so many even times in each period."""
    found = np.empty((3, finer * (len(controls) - 3) + 1, controls.shape[1]))
    controls = controls if len(controls) > 3 else controls[[0, 1, 2, 2]]  # A single knot.
    _evaluate(controls, period, finer, *found)
    return found[0], found[1], found[2]


def driven(controls: Array) -> Array:
    """Return ``FINER`` states a period: (2, n, d) on a spline, and on the chords of its knots."""
    curve = between_knots(controls, 1.0, FINER)[0]
    knots, shares = curve[::FINER], np.arange(FINER)[:, None] / FINER
    chords = knots[:-1, None] + shares * np.diff(knots, axis=0)[:, None]
    return np.array([curve, np.concatenate([chords.reshape(-1, curve.shape[1]), knots[-1:]])])


def bezier_points(controls: Array) -> Array:
    """Return the control points of a spline's periods as cubic Bezier curves in a row."""
    _to_bezier(controls, points := np.empty((3 * len(controls) - 8, controls.shape[1])))
    return points


def trajectory_of(controls: Array, names: list[str], rates: Array, period: float) -> Trajectory:
    """Return the points at a spline's knots, once it is seen to keep some (3, d) rates."""
    if joint_past(controls, rates, period) >= 0:
        raise Error("the timed path breaks a limit, so it is not returned")
    back, ahead = controls[:-2] - controls[1:-1], controls[2:] - controls[1:-1]
    bend, times = back + ahead, (np.arange(len(back), dtype=np.float64) * period).round(9)
    points = controls[1:-1] + bend / 6, (ahead - back) / (2 * period), bend / period**2
    return Trajectory(names, times, *points)


def missed_corners(
    path: Array, tolerance: float, controls: Array, places: Array, window: int
) -> list[int]:
    """Return the corners of a path that a spline, or its chords, do not pass near to in turn."""
    if tolerance == math.inf:
        return []
    # Only the states around a corner count, since a path may come by the same place again.
    firsts = np.searchsorted(places, np.arange(len(path)) - 0.75) - (window + 2)
    lasts = np.searchsorted(places, np.arange(len(path)) + 0.75) + window
    _mark_missed(path, tolerance, controls, firsts, lasts)
    return np.flatnonzero(lasts < 0).tolist()


@inline
def _terms(control: Ptr, d: int) -> tuple[float, float, float, float]:
    """Return the polynomial of one joint in one period, given its first control point."""
    a, b, c, e = control[0], control[d], control[2 * d], control[3 * d]
    bend = (a - b) + (c - b)
    return b + bend / 6, (c - a) / 2, bend / 2, ((e - c) + (b - c) - bend) / 6


@kernel(ROWS, FLOAT, INT, OUT_ROWS, OUT_ROWS, OUT_ROWS)
def _evaluate(controls: Array, period: float, finer: int, q: Array, v: Array, a: Array) -> None:
    d = controls.shape[1]
    for row in range(len(q)):
        span = min(row // finer, len(controls) - 4)
        t = row / finer - span
        for k in range(d):
            c0, c1, c2, c3 = _terms(data(controls) + (span * d + k), d)
            q[row, k] = c0 + t * (c1 + t * (c2 + t * c3))
            v[row, k] = (c1 + t * (2 * c2 + 3 * t * c3)) / period
            a[row, k] = (2 * c2 + 6 * t * c3) / period**2


@kernel(ROWS, OUT_ROWS)
def _to_bezier(controls: Array, points: Array) -> None:
    for row in range(len(points)):
        i, third = row // 3 + 1, row % 3
        for k in range(controls.shape[1]):
            back, ahead = controls[i - 1, k] - controls[i, k], controls[i + 1, k] - controls[i, k]
            points[row, k] = controls[i, k] + (ahead * third / 3 if third else (back + ahead) / 6)


@kernel(ROWS, ROWS, FLOAT)
def joint_past(controls: Array, rates: Array, period: float) -> int:
    """Return a joint that passes its (3, d) limits on velocity, acceleration or jerk, or -1."""
    for k in range(controls.shape[1]):
        step = controls[1, k] - controls[0, k]
        before = change = controls[2, k] - controls[1, k] - step
        for i in range(2, len(controls)):
            before, change = change, controls[i, k] - controls[i - 1, k] - step
            speed = abs(step + change / 2)
            if before * change < 0:  # The velocity has a peak between two knots.
                speed = max(speed, abs(step + before * change / (2 * (before - change))))
            sizes, rounding = (
                (speed, abs(change), abs(change - before)),
                1e-14 * abs(controls[i, k]),
            )
            for order in range(3):
                most = rates[order, k] * period ** (order + 1) * (1 + 1e-6) + rounding + 1e-15
                if not sizes[order] <= most:
                    return k
            step += change
    return -1


@routine
def _distance(controls: Ptr, d: int, step: int, is_chord: bool, point: Ptr) -> float:
    """Return how near a spline comes to a point in one of its ``FINER`` steps a period."""
    off, way, along, square = stack_doubles(d), stack_doubles(d), 0.0, 1e-300
    t, then = step % FINER / FINER, (step % FINER + 1) / FINER
    for k in range(d):
        c0, c1, c2, c3 = _terms(controls + (step // FINER * d + k), d)
        if is_chord:
            c1, c2, c3 = c1 + c2 + c3, 0.0, 0.0
        moved = t * (c1 + t * (c2 + t * c3))
        off[k], way[k] = point[k] - c0 - moved, then * (c1 + then * (c2 + then * c3)) - moved
        along, square = along + off[k] * way[k], square + way[k] * way[k]
    along, square = min(max(along / square, 0.0), 1.0), 0.0
    for k in range(d):
        square += (off[k] - along * way[k]) ** 2
    return math.sqrt(square)


@kernel(ROWS, FLOAT, ROWS, INDEX_ROW, INDEX_ROW)
def _mark_missed(
    path: Array, tolerance: float, controls: Array, firsts: Array, lasts: Array
) -> None:
    """Put -1 in ``lasts`` for each corner that is missed in the periods from its first to that."""
    d = path.shape[1]
    for is_chord in (False, True):
        reached = 0
        for k in range(1, len(path) - 1):
            step, last = max(FINER * firsts[k], reached), FINER * min(lasts[k], len(controls) - 3)
            corner = data(path) + k * d
            while step < last and _distance(data(controls), d, step, is_chord, corner) > tolerance:
                step += 1
            if step < last:
                reached = step
            else:
                lasts[k] = -1


KERNELS = (_evaluate, _to_bezier, joint_past, _mark_missed)

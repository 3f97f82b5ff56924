"""When to be where on a path with rounded corners: TOPP-RA (Pham and Pham 2018), then sampled.

The samples become the control points of a uniform cubic B-spline. Its velocity, acceleration and
jerk are averages of their differences, so they are within the limits at every instant.
"""

import math
from collections.abc import Callable

import numpy as np

from mlsbmp.errors import Error, InputError
from mlsbmp.protocols import Array

MAX_POINTS = 200_000

_GRID, _ON_A_BEND = 200, 8  # Intervals on a whole path, and the fewest on one corner.
_INSET = 1e-3  # The curvature jumps between pieces, so each has grid points just inside its ends.


def bends(path: Array, radii: Array) -> Array:
    """Return the (n - 2, 3, d) parabolas that leave each corner's edges at some distance."""
    ways = np.diff(path, axis=0)
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    corners, reach = path[1:-1], radii[:, None]
    return np.stack([corners - reach * ways[:-1], corners, corners + reach * ways[1:]], axis=1)


def _pieces(path: Array, radii: Array) -> tuple[Array, Array, Array]:
    """Return the parabolas of the whole path, their lengths, and the corner of each or nearest."""
    curved = bends(path, radii)
    begins, ends = np.vstack([path[:1], curved[:, 2]]), np.vstack([curved[:, 0], path[-1:]])
    pieces = np.empty((2 * len(path) - 3, 3, path.shape[1]))
    pieces[::2], pieces[1::2] = np.stack([begins, (begins + ends) / 2, ends], axis=1), curved
    lengths = np.linalg.norm(np.diff(pieces, axis=1), axis=2).sum(axis=1)
    kept = lengths > 1e-9 * lengths.sum()
    return pieces[kept], lengths[kept], np.flatnonzero(kept) / 2 + 0.5


def _speeds(spline: Callable, grid: Array, rates: Array) -> Array:
    """Return the fastest progress at each grid point, from rest to rest."""
    try:
        import toppra
    except ImportError as error:
        raise Error('timing a path needs toppra: pip install "mlsbmp[timing]"') from error

    class Path(toppra.interpolator.AbstractGeometricPath):
        dof, path_interval = rates.shape[1], np.array([0.0, 1.0])

        def __call__(self, at: Array, order: int = 0) -> Array:
            return spline(at, order)

    limits = [
        toppra.constraint.JointVelocityConstraint(rates[0]),
        toppra.constraint.JointAccelerationConstraint(rates[1]),
    ]
    solver = toppra.algorithm.TOPPRA(limits, Path(), gridpoints=grid, solver_wrapper="seidel")
    speeds = solver.compute_parameterization(0, 0)[1]
    if speeds is None or not (speeds[:-1] + speeds[1:] > 0).all():
        raise Error(f"TOPP-RA could not time the path: {solver.problem_data.return_code}")
    return speeds


def samples(
    path: Array, radii: Array, rates: Array, period: float, slower: float
) -> tuple[Array, Array]:
    """Return (m, d) states a period apart, from rest to rest; and the waypoint that each is at.

    Args:
        path: (n, d) waypoints, no two in a row alike.
        radii: For each corner, how far from it the path begins to bend.
        rates: The (3, d) limits of velocity, acceleration and jerk.
        period: In seconds.
        slower: How many times as long as it could it is to take.
    """
    from scipy.interpolate import BPoly  # Kept off the start-up.

    pieces, lengths, waypoints = _pieces(path, radii)
    knots = np.cumsum([0.0, *lengths]) / lengths.sum()
    knots[-1] = 1.0
    spline = BPoly(pieces.transpose(1, 0, 2), knots)
    counts = np.maximum(_GRID * np.diff(knots), np.where(waypoints % 1, 1, _ON_A_BEND))
    shares = (np.linspace(_INSET, 1 - _INSET, int(count) + 1) for count in counts)
    inner = [a + (b - a) * own for a, b, own in zip(knots, knots[1:], shares, strict=False)]
    grid = np.unique(np.concatenate([[0.0, 1.0], *inner]))
    # The solver's tolerances are absolute, so it gets a path that takes about a unit of time.
    travel = np.abs(np.diff(path, axis=0)).sum(axis=0)
    unit, size = (
        float(np.maximum(travel / rates[0], np.sqrt(travel / rates[1])).max()),
        lengths.sum(),
    )
    scaled = BPoly((spline.c - path[0]) / size, knots)
    speeds = _speeds(scaled, grid, rates[:2] * [[unit], [unit**2]] / size)
    spans = 2 * np.diff(grid) / (speeds[:-1] + speeds[1:])
    times = np.cumsum([0.0, *spans])

    count = math.ceil(slower * times[-1] * unit / period)
    window = max(math.ceil((2 * rates[1] / rates[2]).max() / period), 1)
    while True:  # Between its grid points the solver can be a little too fast.
        if count + window > MAX_POINTS:
            raise InputError(
                f"the trajectory would have more than {MAX_POINTS:,} points; give a longer period"
            )
        when = np.linspace(0, times[-1], count + 1)
        k = (np.searchsorted(times, when, "right") - 1).clip(0, len(spans) - 1)
        since = when - times[k]
        at = grid[k] + since * (speeds[k] + since * np.diff(speeds)[k] / (2 * spans[k]))
        states = spline(at.clip(0, 1))
        states[[0, -1]] = path[[0, -1]]
        steps = np.diff(np.pad(states, [(1, 1), (0, 0)], "edge"), axis=0) / period
        changes = np.abs(np.diff(steps, axis=0)) / period
        excess = max((np.abs(steps) / rates[0]).max(), math.sqrt((changes / rates[1]).max()))
        if excess < 1 - 1e-7:
            break
        count = max(math.ceil(count * excess), count + 1)
    places = waypoints[(np.searchsorted(knots, at, "right") - 1).clip(0, len(pieces) - 1)]
    return _averaged(states, window), _averaged(places[:, None], window)[:, 0]


def _averaged(rows: Array, window: int) -> Array:
    """A moving average spreads each change of acceleration over its window."""
    if window == 1:
        return rows
    padded = np.pad(rows, [(window - 1, window - 1), (0, 0)], "edge")
    smooth = np.lib.stride_tricks.sliding_window_view(padded, window, axis=0).mean(axis=2)
    smooth[[0, -1]] = rows[[0, -1]]
    return smooth


def spline_through(controls: Array, period: float) -> tuple[Array, Array, Array]:
    """Return positions, velocities and accelerations at the knots of a uniform cubic B-spline."""
    back, ahead = controls[:-2] - controls[1:-1], controls[2:] - controls[1:-1]
    bend = back + ahead
    return controls[1:-1] + bend / 6, (ahead - back) / (2 * period), bend / period**2

"""When to be where on a path with rounded corners: TOPP-RA (Pham and Pham 2018), then sampled.

The samples become the control points of a uniform cubic B-spline. Its velocity, acceleration and
jerk are averages of their differences, so they are within the limits at every instant.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp.errors import Error, InputError
from mlsbmp.protocols import Array
from mlsbmp.timing.limits import Limits

MAX_POINTS = 200_000
NARROWER = 0.8

_GRID, _ON_A_BEND = 200, 8  # Intervals on a whole path, and the fewest on one corner.
_INSET = 1e-3  # The curvature jumps between pieces, so each has grid points just inside its ends.


def bends(path: Array, radii: Array) -> Array:
    """Return the (n - 2, 3, d) parabolas that leave each corner's edges at some distance."""
    ways = np.diff(path, axis=0)
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    corners, reach = path[1:-1], radii[:, None]
    return np.stack([corners - reach * ways[:-1], corners, corners + reach * ways[1:]], axis=1)


def _pieces(path: Array, radii: Array) -> tuple[Array, Array, Array]:
    """Return a rounded path as (m, 3, d) parabolas, their lengths, and their places on the path.

    A place is a waypoint's index for a bend, and half way between two for a straight piece.
    """
    curved = bends(path, radii)
    begins, ends = np.vstack([path[:1], curved[:, 2]]), np.vstack([curved[:, 0], path[-1:]])
    pieces = np.empty((2 * len(path) - 3, 3, path.shape[1]))
    pieces[::2], pieces[1::2] = np.stack([begins, (begins + ends) / 2, ends], axis=1), curved
    lengths = np.linalg.norm(np.diff(pieces, axis=1), axis=2).sum(axis=1)
    kept = lengths > 1e-9 * lengths.sum()
    return pieces[kept], lengths[kept], np.flatnonzero(kept) / 2 + 0.5


def _spline(pieces: Array, knots: Array, straight: np.ndarray) -> Any:
    """Return (m, 3, d) parabolas, some of which are straight, as one function of the progress."""
    from scipy.interpolate import PPoly  # Kept off the start-up.

    begins, corners, ends = pieces.transpose(1, 0, 2)
    widths, bend = np.diff(knots)[:, None], begins - 2 * corners + ends
    # Between the bends of a dense path lie slivers, on which rounding would pass for a sharp turn.
    bend[straight] = 0
    return PPoly(np.array([bend / widths**2, (ends - begins - bend) / widths, begins]), knots)


def _speeds(spline: Callable, grid: Array, rates: Array, used: Array | None) -> Array:
    """Return the fastest progress at each grid point, from rest to rest.

    ``used`` is the share of a further limit that a progress of one would take up at each.
    """
    extras.imported("toppra")
    import toppra

    class Path(toppra.interpolator.AbstractGeometricPath):
        dof, path_interval = rates.shape[1], np.array([0.0, 1.0])

        def __call__(self, at: Array, order: int = 0) -> Array:
            return spline(at, order)

    class Velocities(toppra.constraint.JointVelocityConstraint):
        def compute_constraint_params(self, path: Path, gridpoints: Array) -> tuple:
            *rest, squares = super().compute_constraint_params(path, gridpoints)
            if used is not None:
                squares[:, 1] = np.minimum(squares[:, 1], 1 / (used**2 + 1e-300))
            return *rest, squares

    limits = [Velocities(rates[0]), toppra.constraint.JointAccelerationConstraint(rates[1])]
    solver = toppra.algorithm.TOPPRA(limits, Path(), gridpoints=grid, solver_wrapper="seidel")
    speeds = solver.compute_parameterization(0, 0)[1]
    if speeds is None or not (speeds[:-1] + speeds[1:] > 0).all():
        raise Error(f"TOPP-RA could not time the path: {solver.problem_data.return_code}")
    return speeds


def _quickest(spline: Any, grid: Array, travel: Array, rates: Array, used: Array | None) -> Array:
    """Return the fastest progress per second at each grid point, as ``_speeds`` finds it.

    ``travel`` is the (d,) distance that each joint covers, by which the problem is scaled.
    """
    # The solver's tolerances are absolute, so it gets a path that takes about a unit of time.
    size = math.hypot(*travel)
    unit = max(*travel / rates[0], *np.sqrt(travel / rates[1]), 0 if used is None else used.mean())
    scaled = type(spline)(spline.c / size, spline.x)
    rest = None if used is None else used / unit
    return _speeds(scaled, grid, rates * [[unit], [unit**2]] / size, rest) / unit


def _spans(grid: Array, speeds: Array) -> Array:
    """Return the seconds that each interval of the grid takes."""
    return 2 * np.diff(grid) / (speeds[:-1] + speeds[1:])


def _smoothable(
    quickest: Callable[[Array], Array], grid: Array, window: int, rates: Array, period: float
) -> tuple[int, Array, Array]:
    """Return a moving average's window in periods, the rates that it allows, and their speeds.

    An acceleration may swing from one limit to the other within the window. A longer one allows
    more, and adds its own length. The best is sought from the given one downward.
    """
    best = None
    while window:
        allowed = np.array([rates[0], np.minimum(rates[1], rates[2] * window * period / 2)])
        speeds = quickest(allowed)
        total = _spans(grid, speeds).sum() + window * period
        if best and total >= best[0]:
            break
        best, window = (total, window, allowed, speeds), int(NARROWER * window)
    assert best
    return best[1:]


def samples(
    path: Array, radii: Array, limits: Limits, period: float, slower: float, widest: int | None
) -> tuple[Array, Array, int]:
    """Return (m, d) states a period apart from rest to rest, the waypoint of each, and the window.

    Args:
        path: (n, d) waypoints, no two in a row alike.
        radii: For each corner, how far from it the path begins to bend.
        limits: The limits to keep. The speeds of links are kept only roughly.
        period: The seconds between two states.
        slower: The factor by which to stretch the quickest timing.
        widest: The most periods that a jerk limit's moving average may span.
    """
    pieces, lengths, waypoints = _pieces(path, radii)
    knots = np.cumsum([0.0, *lengths]) / lengths.sum()
    knots[-1] = 1.0
    spline = _spline(pieces, knots, straight := waypoints % 1 > 0)
    counts = np.maximum(_GRID * np.diff(knots), np.where(straight, 1, _ON_A_BEND))
    shares = (np.linspace(_INSET, 1 - _INSET, int(count) + 1) for count in counts)
    inner = [a + (b - a) * share for a, b, share in zip(knots, knots[1:], shares, strict=False)]
    grid = np.unique(np.concatenate([[0.0, 1.0], *inner]))
    used = limits.links.used(spline(grid), spline(grid, 1)) if limits.links else None
    travel = np.abs(np.diff(path, axis=0)).sum(axis=0)
    _, pushes, jerks = limits.rates  # For a lone move, (2 travel / jerk) ** (1 / 3) is the best.
    seconds = min((2 * pushes / jerks).max(), 2 * np.cbrt(2 * travel / jerks).max())
    widest = widest or max(math.ceil(seconds / period), 1)
    window, rates, speeds = _smoothable(
        lambda most: _quickest(spline, grid, travel, most, used), grid, widest, limits.rates, period
    )
    times = np.cumsum([0.0, *(spans := _spans(grid, speeds))])

    count = math.ceil(slower * times[-1] / period)
    while True:  # Between its grid points the solver can be a little too fast.
        if count + window > MAX_POINTS:
            cure = "give a longer period"
            raise InputError(f"the trajectory would have more than {MAX_POINTS:,} points; {cure}")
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
    return _averaged(states, window), _averaged(places[:, None], window)[:, 0], window


def _averaged(rows: Array, window: int) -> Array:
    """Return a moving average of rows, which spreads out each change of acceleration."""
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

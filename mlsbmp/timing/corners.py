"""The corners of a path: which waypoints matter to its shape, and how far each may be rounded."""

import math

import numpy as np

from mlsbmp.native.kernels import FLOAT, INDEX_ROW, OUT_ROWS, ROW, ROWS, kernel, load, routine
from mlsbmp.native.structs import Ptr, data
from mlsbmp.protocols import Array

APART = 1e-9
"""Waypoints that are nearer to each other than this count as one."""

_AIM = 0.9  # The share of the tolerance for a corner's parabola. Smoothing takes some more.


def without_noise(path: Array, precision: float) -> Array:
    """Leave out each waypoint that the edge between two others passes within some precision.

    Otherwise the noise on a dense path, or a waypoint that is all but repeated, would be a sharp
    corner to brake for. With a precision below zero, only repeated waypoints go.
    """
    load(_keep)
    kept = np.empty(len(path), np.int64)
    return path[kept[: _keep(path, precision, kept)]]


def reaches_of(path: Array, tolerances: Array) -> Array:
    """Return how far before and after each of (n, d) waypoints the path may bend: (n, 2).

    Args:
        path: The waypoints, no two in a row alike.
        tolerances: How near the path has to come to each. With NaN, a bend reaches to the middles
            of its two edges, as in a B-spline. Otherwise it reaches as far along one as the other.
    """
    _reach(path, tolerances, reaches := np.zeros((len(path), 2)))
    return reaches


def bend_at(path: Array, corner: int, reach: Array) -> Array:
    """Return the (3, d) control points of the parabola that rounds a corner."""
    _bend(path[corner - 1 : corner + 2], reach, points := np.empty((3, path.shape[1])))
    return points


@routine
def edge_length(a: Ptr, d: int) -> float:
    """Return the distance from a waypoint to the next."""
    square = 0.0
    for k in range(d):
        square += (a[d + k] - a[k]) ** 2
    return math.sqrt(square)


@routine
def _strays(path: Ptr, last: int, d: int, precision: float) -> bool:
    """Say whether waypoints leave the line from the first to the last, or turn back on it."""
    end, square, passed = path + last * d, 1e-300, 0.0
    for k in range(d):
        square += (end[k] - path[k]) ** 2
    for i in range(1, last):
        point, along, off = path + i * d, 0.0, 0.0
        for k in range(d):
            along += (point[k] - path[k]) * (end[k] - path[k])
        passed = min(max(passed, along / square), 1.0)
        for k in range(d):
            off += (point[k] - path[k] - passed * (end[k] - path[k])) ** 2
        if math.sqrt(off) > precision:
            return True
    return False


@kernel(ROWS, FLOAT, INDEX_ROW)
def _keep(path: Array, precision: float, kept: Array) -> int:
    """Write the indices of the waypoints that stay, and return their number."""
    (n, d), at, count = path.shape, 0, 1
    kept[0] = 0
    while at < n - 1:
        straight, bent, rest = 1, 2, data(path) + at * d
        while at + bent < n and not _strays(rest, bent, d, precision):
            straight, bent = bent, 2 * bent
        bent = min(bent, n - at)
        while bent - straight > 1:
            middle = (straight + bent) // 2
            if _strays(rest, middle, d, precision):
                bent = middle
            else:
                straight = middle
        at, square = at + straight, 0.0
        for k in range(d):
            square += (path[at, k] - path[kept[count - 1], k]) ** 2
        if square > APART**2:
            kept[count], count = at, count + 1
    return count


@kernel(ROWS, ROW, OUT_ROWS)
def _reach(path: Array, tolerances: Array, reaches: Array) -> None:
    d = path.shape[1]
    for i in range(1, len(path) - 1):
        corner, turn = data(path) + i * d, 0.0
        before, after = edge_length(corner + -d, d), edge_length(corner, d)
        if math.isnan(tolerances[i]):
            reaches[i, 0], reaches[i, 1] = before / 2, after / 2
            continue
        for k in range(d):
            turn += (
                (corner[d + k] - corner[k]) / after - (corner[k] - corner[k - d]) / before
            ) ** 2
        # A parabola passes its corner at a quarter of its reach times the change of direction.
        within = 4 * _AIM * tolerances[i] / max(math.sqrt(turn), APART)
        reaches[i, 0] = reaches[i, 1] = min(before / 2, after / 2, within)


@kernel(ROWS, ROW, OUT_ROWS)
def _bend(three: Array, reach: Array, points: Array) -> None:
    d = three.shape[1]
    back, ahead = reach[0] / edge_length(data(three), d), reach[1] / edge_length(data(three) + d, d)
    for k in range(d):
        points[1, k] = corner = three[1, k]
        points[0, k] = corner + back * (three[0, k] - corner)
        points[2, k] = corner + ahead * (three[2, k] - corner)


KERNELS = (_keep, _reach, _bend)

"""A path with rounded corners as parabolas, cut into the intervals on which it is timed."""

import math

import numpy as np

from mlsbmp.native.kernels import OUT_ROWS, ROWS, inline, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, view
from mlsbmp.protocols import Array
from mlsbmp.timing.corners import edge_length

_INTERVALS, _ON_A_PIECE = 160, 8  # On a whole path; and the fewest on a long or a sharp piece.
_TURN = 0.05  # Radians that the path turns by in one interval of a short piece.
_MOST_DIP = 1.02


class Interval(Struct):
    """A part of one piece. A *rate* is the squared speed of that piece's own parameter."""

    _fields_ = (
        ("piece", I64),
        ("ends", F64 * 2),  # That parameter, which runs from 0 to 1.
        ("most", F64 * 2),  # The greatest rates that the limits on speed allow there.
        ("rates", F64 * 2),
        ("scale", F64),  # The rate at which the next interval begins, for one of 1 at this end.
        ("place", F64),  # Of its piece: the waypoint of a bend, or half way between two.
        ("seconds", F64),  # When it ends.
    )


_DTYPE = np.dtype(Interval)


class PathGrid(Struct):
    """The intervals of a path from rest to rest.

    Attributes:
        table: The intervals, as a structured array.
    """

    _fields_ = (
        ("pieces", POINTER(F64)),  # For each: d values, d first and d second derivatives at 0.
        ("intervals", POINTER(Interval)),
        ("count", I64),
        ("dimension", I64),
    )
    table: np.ndarray

    @classmethod
    def along(cls, path: Array, reaches: Array, rates: Array) -> "PathGrid":
        """Cut a path into intervals.

        Args:
            path: (n, d) waypoints, no two in a row alike.
            reaches: How far before and after each the path bends: (n, 2), and zero at the ends.
            rates: The joints' greatest velocities and accelerations: (2, d) or more rows.
        """
        count, d = 2 * len(path) - 3, path.shape[1]
        table = np.empty(_INTERVALS + (_ON_A_PIECE + 1) * count, _DTYPE)
        grid = cls(view(F64, np.empty((count, 3, d))), view(Interval, table), 0, d)
        _cut(grid, path, reaches, rates)
        grid.table = table[: grid.count]
        return grid

    def derivatives(self) -> tuple[Array, Array, Array]:
        """Return the (2 m, d) states at both ends of each interval, and their two derivatives."""
        found = np.empty((3, 2 * self.count, self.dimension))
        _derive(self, *found)
        return found[0], found[1], found[2]

    def limit(self, shares: Array) -> None:
        """Keep a further limit on speed, given the (2 m,) shares of it that a rate of 1 uses."""
        most = self.table["most"]
        np.minimum(most, np.maximum(shares, 1e-50).reshape(-1, 2) ** -2, out=most)

    def slow_down(self, first: float, last: float, factor: float) -> None:
        """Between two places, keep a factor below the highest speed of the last timing there."""
        places, lengths = self.table["place"], np.linalg.norm(self.derivatives()[1], axis=1)
        lengths *= ((first <= places) & (places <= last)).repeat(2)
        self.limit(lengths * factor / (lengths * self.table["rates"].ravel() ** 0.5).max())


@inline
def slope(piece: Ptr, d: int, k: int, at: float) -> float:
    """Return a joint's derivative by a piece's parameter."""
    return piece[d + k] + at * piece[2 * d + k]


@inline
def value(piece: Ptr, d: int, k: int, at: float) -> float:
    """Return a joint's value on a piece."""
    return piece[k] + at * (piece[d + k] + at / 2 * piece[2 * d + k])


@routine
def _fastest(piece: Ptr, d: int, at: float, velocities: Ptr) -> tuple[float, float]:
    """Return the greatest rate at a place on a piece, and the square of its derivative's length."""
    used, square = 1e-150, 0.0
    for k in range(d):
        change = slope(piece, d, k, at)
        used, square = max(used, abs(change) / velocities[k]), square + change * change
    return 1 / (used * used), square


@routine
def _add(grid: Ptr, index: int, count: int, place: float, velocities: Ptr) -> None:
    """Add the intervals of one piece."""
    d = grid.dimension
    piece = grid.pieces + 3 * d * index
    before, square = _fastest(piece, d, 0.0, velocities)
    if grid.count:
        grid.intervals[grid.count - 1].scale /= square
    for i in range(count):
        interval = grid.intervals + (grid.count + i)
        after, square = _fastest(piece, d, (i + 1) / count, velocities)
        # The rate changes evenly within an interval, but its limit may dip.
        middle = _fastest(piece, d, (i + 0.5) / count, velocities)[0]
        dip = min(max((before + after) / (2 * middle), 1.0), _MOST_DIP)
        interval.piece, interval.place, interval.scale = index, place, 1.0
        interval.ends[0], interval.ends[1] = i / count, (i + 1) / count
        interval.most[0], interval.most[1], before = before / dip, after / dip, after
    grid.count += count
    grid.intervals[grid.count - 1].scale = square


@kernel(PathGrid, ROWS, ROWS, ROWS)
def _cut(grid: Ptr, path: Array, reaches: Array, rates: Array) -> None:
    (n, d), total, run_up, index = path.shape, 0.0, math.inf, 0
    for i in range(n - 1):
        total += edge_length(data(path) + i * d, d)
    for k in range(d):
        run_up = min(run_up, rates[0, k] ** 2 / rates[1, k])
    for i in range(n - 1):
        at, piece = data(path) + i * d, grid.pieces + 3 * d * index
        edge, leave, enter = edge_length(at, d), reaches[i, 1] * (i > 0), reaches[i + 1, 0]
        length = edge - leave - enter * (i < n - 2)
        if length > 1e-9 * edge:
            for k in range(d):
                way = (at[d + k] - at[k]) / edge
                piece[k], piece[d + k], piece[2 * d + k] = at[k] + leave * way, length * way, 0.0
            count = _count(length / total, length / min(run_up, edge))
            _add(grid, index, count, i + 0.5, data(rates))
            index, piece = index + 1, piece + 3 * d
        if i < n - 2:
            edge_after, leave, turn = edge_length(at + d, d), reaches[i + 1, 1], 0.0
            for k in range(d):
                way, then = (at[d + k] - at[k]) / edge, (at[2 * d + k] - at[d + k]) / edge_after
                piece[k], piece[d + k] = at[d + k] - enter * way, 2 * enter * way
                piece[2 * d + k], turn = 2 * (leave * then - enter * way), turn + (then - way) ** 2
            sharp = math.sqrt(turn) / (_TURN * _ON_A_PIECE) + 4 * abs(enter - leave) / (
                enter + leave
            )
            count = _count((enter + leave) / total, max((enter + leave) / run_up, sharp))
            _add(grid, index, count, i + 1.0, data(rates))
            index += 1


@inline
def _count(share: float, weight: float) -> int:
    """Return the intervals for a piece, by its share of the path and its need of the fewest."""
    return max(int(_INTERVALS * share), int(_ON_A_PIECE * min(weight, 1.0)), 1)


@kernel(PathGrid, OUT_ROWS, OUT_ROWS, OUT_ROWS)
def _derive(grid: Ptr, states: Array, firsts: Array, seconds: Array) -> None:
    d = grid.dimension
    for row in range(2 * grid.count):
        interval = grid.intervals + row // 2
        piece, at = grid.pieces + 3 * d * interval.piece, interval.ends[row % 2]
        for k in range(d):
            states[row, k], firsts[row, k] = value(piece, d, k, at), slope(piece, d, k, at)
            seconds[row, k] = piece[2 * d + k]


KERNELS = (_cut, _derive)

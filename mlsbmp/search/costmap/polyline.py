"""Lowering the cost of a disc's polyline on a cost layer. Lengths are in cells.

Corners that gain nothing are left out. The rest of the line is cut into short edges wherever the
weights vary, and dynamic programming chooses for all corners at once whether each moves sideways.
"""

import math

from mlsbmp.maps.cost_tiles import CostTiles
from mlsbmp.maps.field import apart
from mlsbmp.maps.line_cost import DIAGONAL, line_cost
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.structs import F64, I32, I64, POINTER, Ptr, Struct
from mlsbmp.verify.map_proof import line_free
from mlsbmp.verify.planar_model import PlanarCollisionModel

_EDGE = 9.0
_MOVES = 3.0, 1.5, 0.6  # How far corners move in each round.
_AS_CHEAP = 0.02


class Corner(Struct):
    _fields_ = (
        *((name, F64) for name in ("x", "y", "cost")),  # The cost is that from the first corner,
        ("length", F64),  # and so is the length, once a car's stations are laid.
        *((name, F64) for name in ("left_x", "left_y")),  # A move to its left.
        ("costs", F64 * 3),  # Those if it stays, moves to the left, or moves to the right;
        ("before", I32 * 3),  # and what the corner before it then does.
    )


class Polyline(Struct):
    """A disc's path, and as much memory again for the next one."""

    _fields_ = (
        ("tiles", POINTER(CostTiles)),
        ("model", POINTER(PlanarCollisionModel)),
        ("corners", POINTER(Corner)),
        ("spare", POINTER(Corner)),
        ("count", I64),
        ("capacity", I64),
    )


@routine
def edge_cost(line: Ptr, ax: float, ay: float, bx: float, by: float, limit: float) -> float:
    """Return the cost of an edge; infinity if it is blocked, or does not cost less than a limit."""
    cost, gap = line_cost(line.tiles, ax, ay, bx, by)
    radius = line.tiles.radius
    if not cost < limit or gap < radius - line.model.relief - DIAGONAL:
        return math.inf
    is_free = gap > radius + DIAGONAL or line_free(line.model, ax, ay, bx, by, radius)
    return cost if is_free else math.inf


@inline
def _put(corners: Ptr, at: int, x: float, y: float, cost: float) -> int:
    corners[at].x, corners[at].y, corners[at].cost = x, y, cost
    return at + 1


@routine
def extend(line: Ptr, x: float, y: float, is_known_free: bool) -> bool:
    """Add a corner, unless the edge to it is blocked or the memory is full. Say if it was."""
    last = line.corners + (line.count - 1)
    if last.x == x and last.y == y:
        return True
    if is_known_free:
        cost = line_cost(line.tiles, last.x, last.y, x, y)[0]
    else:
        cost = edge_cost(line, last.x, last.y, x, y, math.inf)
    if cost == math.inf or line.count == line.capacity:
        return False
    line.count = _put(line.corners, line.count, x, y, last.cost + cost)
    return True


@routine
def _skip_corners(line: Ptr, clock: Ptr) -> None:
    """From each corner that is kept, go straight to a far one, if that costs no more."""
    old, new, at, kept = line.corners, line.spare, 0, 1
    _put(new, 0, old.x, old.y, 0.0)
    while at < line.count - 1:
        first, to, beyond, stride = old + at, at + 1, line.count, 1
        cost = old[to].cost - first.cost
        while to + 1 < beyond and not clock.stopped:
            tried = min(to + stride, beyond - 1) if beyond == line.count else (to + beyond) // 2
            limit = old[tried].cost - first.cost + _AS_CHEAP
            direct = edge_cost(line, first.x, first.y, old[tried].x, old[tried].y, limit)
            if direct < math.inf:
                to, cost, stride = tried, direct, 2 * stride
            else:
                beyond = tried
        kept, at = _put(new, kept, old[to].x, old[to].y, new[kept - 1].cost + cost), to
        spend(clock, 1)
    line.corners, line.spare, line.count = new, old, kept


@routine
def _add_corners(line: Ptr, edge: float) -> None:
    """Add corners beside the present ones, and wherever an edge is dear or near an obstacle."""
    old, new, count, tiles = line.corners, line.spare, 1, line.tiles
    _put(new, 0, old.x, old.y, 0.0)
    for at in range(1, line.count):
        a, b = old + (at - 1), old + at
        length = apart(b.x - a.x, b.y - a.y)
        pieces = int(length / edge + 0.5)
        pieces = max(min(pieces, line.capacity - count - (line.count - at)), 1)
        dx, dy, passed, was_marked = (b.x - a.x) / pieces, (b.y - a.y) / pieces, a.cost, False
        for k in range(pieces * (pieces > 1)):
            x, y = a.x + k * dx, a.y + k * dy
            cost, gap = line_cost(tiles, x, y, x + dx, y + dy)
            is_marked = cost > length / pieces + 1e-6 or gap <= tiles.radius + DIAGONAL
            is_marked |= (k == 0 and at > 1) or (k == pieces - 1 and at < line.count - 1)
            if k and (is_marked or was_marked):
                count = _put(new, count, x, y, passed)
            passed, was_marked = passed + cost, is_marked
        count = _put(new, count, b.x, b.y, b.cost)
    line.corners, line.spare, line.count = new, old, count


@routine
def _move_corners(line: Ptr, move: float, clock: Ptr) -> None:
    """Make the cheapest choice, for each inner corner, among staying and moving to either side."""
    corners, last, signs = line.corners, line.count - 1, (0.0, 1.0, -1.0)
    for at in range(line.count):
        a, b, c = corners + max(at - 1, 0), corners + at, corners + min(at + 1, last)
        first, second = apart(b.x - a.x, b.y - a.y) + 1e-9, apart(c.x - b.x, c.y - b.y) + 1e-9
        x, y = (
            (b.x - a.x) / first + (c.x - b.x) / second,
            (b.y - a.y) / first + (c.y - b.y) / second,
        )
        size = move / (apart(x, y) + 1e-9)
        b.left_x, b.left_y = -y * size, x * size
        for choice in range(3):
            x, y = b.x + signs[choice] * b.left_x, b.y + signs[choice] * b.left_y
            best, b.before[choice] = math.inf, 0
            if not choice:  # The present edge is known.
                best = a.costs[0] + (b.cost - a.cost) if at else 0.0
            is_movable = at > 0 and (at < last or not choice) and not clock.stopped
            for turn in range(int(not choice), 3 * is_movable):
                other = (choice + turn * (1 if choice == 2 else 2)) % 3  # The parallel edge first.
                u, v = a.x + signs[other] * a.left_x, a.y + signs[other] * a.left_y
                if a.costs[other] + apart(x - u, y - v) < best - 1e-3:
                    cost = edge_cost(line, u, v, x, y, best - a.costs[other] - 1e-3)
                    if cost < math.inf:
                        best, b.before[choice] = a.costs[other] + cost, other
            b.costs[choice] = best
        spend(clock, 1)
    choice = 0
    for at in range(last, -1, -1):
        b = corners + at
        x, y = b.x + signs[choice] * b.left_x, b.y + signs[choice] * b.left_y
        b.x, b.y, b.cost, choice = x, y, b.costs[choice], b.before[choice] + 0


@kernel(Polyline, Clock)
def improve(line: Ptr, clock: Ptr) -> None:
    """Lower the cost of a free polyline. Its ends stay."""
    _skip_corners(line, clock)
    for turn in range(len(_MOVES)):
        _add_corners(line, _EDGE)
        _move_corners(line, _MOVES[turn], clock)
        _skip_corners(line, clock)

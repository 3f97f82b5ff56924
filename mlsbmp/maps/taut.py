"""The length of a route through a grid's portals, once it has been pulled taut like a string.

A ``PortalField`` overrates a length by up to a few percent, which is more than an optimal planner
has left to gain for most of its run. This is a measure only: the string is no verified path.
"""

import math

import numpy as np

from mlsbmp.maps.blocks import grown
from mlsbmp.maps.field import PortalField, apart, spread
from mlsbmp.maps.portals import Portals, cell_at
from mlsbmp.maps.raster import CLEAR, Planes, capsule_hit
from mlsbmp.native.kernels import FLOAT, INT, OUT_ROWS, ROWS, inline, kernel, load, routine
from mlsbmp.native.lanes import first_bit
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array

_PULLS = 2
_PRECISION, _LEAST_STEP = 0.1, 0.7  # In cells.


def taut_length(graph: Portals, planes: Planes, start: Array, goal: Array, radius: float) -> float:
    """Return nearly the length of a disc's shortest path, or infinity. All lengths are in cells.

    Args:
        graph: The portals of a grid whose obstacles have been grown for the disc.
        planes: The obstacles themselves.
        start: A free point of that grid, and so is ``goal``.
        radius: The disc's.
    """
    load(*KERNELS)
    field = PortalField.at(graph, goal).toward(PortalField.at(graph, start), 0.0, 0.0)
    if field.length == math.inf:
        return math.inf
    points, pulled = np.empty((2, 3 * int(field.length) + 256, 2))
    count = trace_route(field, planes, *start.tolist(), radius, points)
    for _ in range(_PULLS):
        count = pull(planes, points, count, radius, pulled)
        points, pulled = pulled, points
    steps = points[1:count] - points[: count - 1]
    return float(np.hypot(steps[:, 0], steps[:, 1]).sum())


@inline
def _put(points: Array, count: int, x: float, y: float) -> int:
    """Append a point, or replace the last one if there is no room. Return the new count."""
    at = min(count, len(points) - 1)
    points[at, 0], points[at, 1] = x, y
    return at + 1


@inline
def _bit_at(x: float, y: float) -> int:
    return (int(y) & 7) * 8 + (int(x) & 7)


@routine
def step_toward(free: int, bit: int, last: int) -> int:
    """Return the next cell on a shortest way between two of a block's free cells."""
    around, reached = grown(1 << bit, free), 1 << last
    for _ in range(64):
        if reached & around:
            return first_bit(reached & around)
        reached = grown(reached, free)
    return last


@kernel(PortalField, Planes, FLOAT, FLOAT, FLOAT, OUT_ROWS)
def trace_route(field: Ptr, planes: Ptr, x: float, y: float, radius: float, points: Array) -> int:
    """Write the route from a field's target at (x, y) to its source, and return its count.

    It goes from portal to portal, and from cell to cell where something lies between them.
    """
    graph, index = field.graph, field.last
    count, bit = _put(points, 0, x, y), _bit_at(x, y)
    while True:
        region, to_x, to_y, last = field.home, field.x, field.y, _bit_at(field.x, field.y)
        if index >= 0:
            portal, region = graph.portals + index, field.marks[index].beyond + 0
            to_x, to_y, last = float(portal.x), float(portal.y), cell_at(portal, region)
        if capsule_hit(planes, x, y, to_x, to_y, radius) != CLEAR:
            area = graph.regions + region
            left, bottom = 8 * (area.block % graph.across), 8 * (area.block // graph.across)
            while True:
                count = _put(points, count, left + (bit & 7) + 0.5, bottom + (bit >> 3) + 0.5)
                if bit == last:
                    break
                bit = step_toward(area.cells, bit, last)
        count, x, y = _put(points, count, to_x, to_y), to_x, to_y
        if index < 0:
            return count
        portal = graph.portals + index
        bit = cell_at(portal, portal.before + portal.after - region)
        index = field.marks[index].parent + 0


@inline
def _along(points: Array, place: float) -> tuple[float, float]:
    """Return the point at a fractional index."""
    low, high = int(place), math.ceil(place)
    x, y, share = points[low, 0], points[low, 1], place - low
    return x + share * (points[high, 0] - x), y + share * (points[high, 1] - y)


@routine
def _farthest_in_sight(
    planes: Ptr, points: Array, last: int, x: float, y: float, seen: float, radius: float
) -> tuple[float, int]:
    """Return how far beyond the index ``seen`` a point sees a route, and what hides the rest."""
    hidden, stride, blocker = math.inf, 1.0, CLEAR
    while seen < last:
        place = min(seen + stride, last) if hidden == math.inf else (seen + hidden) / 2
        to_x, to_y = _along(points, place)
        hit = capsule_hit(planes, x, y, to_x, to_y, radius)
        if hit == CLEAR:
            seen, stride = place, 2 * stride
        else:
            hidden, blocker = place, hit
        if hidden < math.inf:
            (ax, ay), (bx, by) = _along(points, seen), _along(points, hidden)
            if apart(bx - ax, by - ay) < _PRECISION:
                return seen, blocker
    return seen, CLEAR


@kernel(Planes, ROWS, INT, FLOAT, OUT_ROWS)
def pull(planes: Ptr, points: Array, count: int, radius: float, out: Array) -> int:
    """Write a shorter route through the same gaps, from its other end, and return its count.

    Each point looks as far ahead as it can, and the next is where that line grazes an obstacle.
    """
    x, y, seen, width = points[0, 0], points[0, 1], 0.0, planes.rows.width
    kept = _put(out, 0, x, y)
    while seen < count - 1:
        before = seen
        seen, blocker = _farthest_in_sight(planes, points, count - 1, x, y, seen, radius)
        to_x, to_y = _along(points, seen)
        far = apart(to_x - x, to_y - y)
        if blocker >= 0 and far > _LEAST_STEP:
            dx, dy = (to_x - x) / far, (to_y - y) / far
            grazes = (blocker % width + 0.5 - x) * dx + (blocker // width + 0.5 - y) * dy
            step = min(max(grazes, _LEAST_STEP), far)
            x, y = x + step * dx, y + step * dy
        else:
            if seen == before and far == 0:  # The route itself touches something here.
                seen = math.floor(seen) + 1.0
            x, y = _along(points, seen)
        kept = _put(out, kept, x, y)
    for k in range(kept // 2):
        for axis in range(2):
            out[k, axis], out[kept - 1 - k, axis] = out[kept - 1 - k, axis], out[k, axis]
    return kept


KERNELS = (spread, trace_route, pull)

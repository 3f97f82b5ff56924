"""A disc's route on a cost layer: over the regions, and then as a polyline."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Self

import numpy as np

from mlsbmp.maps.cost_layer import CostLayer
from mlsbmp.maps.cost_tiles import REGIONS
from mlsbmp.maps.field import apart
from mlsbmp.maps.taut import step_toward
from mlsbmp.native.calls import Clock, by_address
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import FLOAT, OUT_ROWS, ROWS, inline, kernel, load, routine
from mlsbmp.native.lanes import first_bit
from mlsbmp.native.structs import F64, I64, Ptr, Struct, reserve, view
from mlsbmp.protocols import Array, never
from mlsbmp.search.costmap import regions
from mlsbmp.search.costmap.polyline import Corner, Polyline, extend, improve
from mlsbmp.search.costmap.regions import (
    OFF_ROUTE,
    RegionMark,
    RegionSearch,
    facing,
    place_of,
    region_of,
)
from mlsbmp.verify.map_proof import line_free
from mlsbmp.verify.planar_model import MOST_INSCRIBED, PlanarCollisionModel, from_cells, in_cells

GREED = 1.02
LAST_STAMP = 2**31 - 8
"""A search whose stamps have come so near to overflowing is not used again."""
_improve = by_address(improve)


class RouteSearch(Struct):
    """The memory for one route at a time, on maps of one size. Use ``borrow`` in a ``with``.

    Attributes:
        to_goal: The search over the regions, which begins at the goal.
        to_start: One from the start, which only a car's search may need.
        line: The route.
    """

    _fields_ = (
        ("to_goal", RegionSearch),
        ("to_start", RegionSearch),
        ("line", Polyline),
        ("clock", Clock),
        ("settle", ctypes.c_void_p),
        ("improve", ctypes.c_void_p),
        ("entries", F64 * 4),  # The centres of the cells at which the regions are entered and left,
        ("homes", I64 * 2),  # and the regions that they are in.
        ("entry_radius", F64),  # Of the disc that has to pass between an end and that cell.
    )

    @classmethod
    def borrow(
        cls, layer: CostLayer, model: PlanarCollisionModel, stop: Callable[[], bool] = never
    ) -> Self:
        """Return a search on a layer, whose edges a model's obstacles are proven against."""
        sizes = regions.sizes_for(tiles := layer.tiles)
        try:
            search = _idle[sizes].pop()
        except IndexError:
            search = cls(sizes)
        back, forth, line = search._parts
        back.stamp = forth.stamp = back.stamp + 2
        back.tiles = forth.tiles = line.tiles = ctypes.pointer(tiles)
        line.model, search.entry_radius, line.count = ctypes.pointer(model), tiles.radius, 0
        back.expansions = forth.expansions = back.keeps = 0
        back.most = forth.most = 2**62
        back.dearest, forth.dearest, search._scale = math.inf, math.inf, model.scale
        search.clock.restart(stop)
        return search

    def __init__(self, sizes: tuple[int, int, int]) -> None:
        load(*KERNELS)
        super().__init__(settle=regions.settle.address, improve=improve.address)
        across, blocks, count = self._sizes = sizes
        self._parts = *searches, line = self.to_goal, self.to_start, self.line
        for search in searches:
            search.marks = view(RegionMark, np.zeros(count * ctypes.sizeof(RegionMark), np.uint8))
            search.heap, search.greed = Heap.holding(count), GREED
            search.across, search.blocks = across, blocks
        line.capacity = min(count, 2**20) + 4096
        line.corners, line.spare = (reserve(Corner, line.capacity) for _ in range(2))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._parts[0].stamp < LAST_STAMP:
            if self._sizes not in _idle and len(_idle) >= _SIZES_KEPT:
                _idle.clear()
            _idle[self._sizes].append(self)

    def keep_to(self, path: Array, start: Array) -> int:
        """Prefer the blocks along (n, d) waypoints. Return the first that is ahead of a start."""
        return _mark_kept(self, path, start[0], start[1])

    def find(self, ends: Array, most: int = 2**62, dearest: float = math.inf) -> tuple[bool, int]:
        """Seek a route between (2, d) states, within some expansions and about some cost.

        Returns:
            Whether there is one, and the expansions.
        """
        back = self._parts[0]
        back.most, back.dearest = min(most, 2**62), dearest * self._scale
        is_found, back.most, back.dearest = _find.unchecked(self, ends), 2**62, math.inf
        return is_found, back.expansions

    def tree(self, dimension: int) -> Array:
        """Return the (n, 2, d) steps to the regions that were expanded. Any heading is 0."""
        _steps(self, out := np.zeros((2 * self._parts[0].expansions, dimension)))
        return out.reshape(-1, 2, dimension)

    def improved(self, path: Array) -> Array:
        """Return a cheaper path in place of the (n, 2) waypoints of a free one."""
        return self.points(path) if _take_and_improve(self, path) else path

    def points(self, ends: Array) -> Array:
        """Return the route's (n, 2) corners in the map's frame, between the exact ends."""
        _corners_of.unchecked(self, ends, out := np.empty((max(self._parts[2].count, 2), 2)))
        return out


_idle: dict[tuple, list] = defaultdict(list)
_SIZES_KEPT = 8


@routine
def _entry(search: Ptr, x: float, y: float, out: Ptr) -> int:
    """Write the centre of a near cell of a region that an end can go to. Return that region."""
    model, radius, found, least = search.line.model, search.entry_radius, -1, math.inf
    reach = search.line.tiles.radius - radius + 2 * model.relief
    reach += MOST_INSCRIBED * model.has_inscribed
    for ring in range(3 + int(reach)):
        for row in range(int(y) - ring, int(y) + ring + 1):
            is_side = abs(row - int(y)) == ring
            for column in range(int(x) - ring, int(x) + ring + 1, 1 if is_side else 2 * ring):
                far = apart(column + 0.5 - x, row + 0.5 - y)
                region = region_of(search.to_goal, column, row) if far < least else -1
                if region >= 0 and line_free(model, x, y, column + 0.5, row + 0.5, radius):
                    found, least, out[0], out[1] = region, far, column + 0.5, row + 0.5
        if found >= 0:
            break
    return found


@routine
def _walk(line: Ptr, cells: int, left: int, bottom: int, first: int, last: int) -> None:
    """Extend a line from one cell of a region to another, from cell to cell if need be."""
    if extend(line, left + (last & 7) + 0.5, bottom + (last >> 3) + 0.5, False):
        return
    while first != last:
        first = step_toward(cells, first, last)
        extend(line, left + (first & 7) + 0.5, bottom + (first >> 3) + 0.5, True)


@routine
def _step(search: Ptr, number: int, after: int) -> None:
    """Extend the line from the seat of a region to that of its neighbour."""
    line, (region, left, bottom) = search.line, place_of(search.to_goal, number)
    other, column, row = place_of(search.to_goal, after)
    if extend(line, column + (other.seat & 7) + 0.5, row + (other.seat >> 3) + 0.5, False):
        return
    dx, dy = (column - left) >> 3, (row - bottom) >> 3
    enters = first_bit(facing(region.cells, dx, dy) & other.cells)
    _walk(line, region.cells, left, bottom, region.seat + 0, enters + 7 * dx + 56 * dy)
    x, y = column + (enters & 7) + 0.5, row + (enters >> 3) + 0.5
    if not extend(line, x, y, False):  # Round a corner, on whichever side is free.
        if not extend(line, x - dx, y, False):
            extend(line, x, y - dy, True)
        extend(line, x, y, True)
    _walk(line, other.cells, column, row, enters, other.seat + 0)


@inline
def _bit_at(point: Ptr) -> int:
    return (int(point[1]) & 7) * 8 + (int(point[0]) & 7)


@kernel(RouteSearch, ROWS)
def _find(search: Ptr, ends: Array) -> bool:
    back, line, entries = search.to_goal, search.line, search.entries
    for end in range(2):
        x, y = in_cells(line.model, ends[end, 0], ends[end, 1])
        search.homes[end] = _entry(search, x, y, entries + 2 * end)
    number, goal = search.homes[0], search.homes[1]
    if min(number, goal) < 0:
        return False
    back.x, back.y, back.greed = entries[0], entries[1], GREED + OFF_ROUTE * back.keeps
    regions.begin(back, goal, entries[2], entries[3])
    if not regions.call_settle(search.settle, (back, search.clock, number)):
        return False

    is_disc = search.entry_radius == line.tiles.radius  # Otherwise the disc may not fit at an end.
    x, y = in_cells(line.model, ends[0, 0], ends[0, 1]) if is_disc else (entries[0], entries[1])
    line.corners.x, line.corners.y, line.corners.cost, line.count = x, y, 0.0, 1
    extend(line, entries[0], entries[1], True)
    region, left, bottom = place_of(back, number)
    _walk(line, region.cells, left, bottom, _bit_at(entries), region.seat + 0)
    while number != goal:
        _step(search, number, back.marks[number].parent + 0)
        number = back.marks[number].parent + 0
    region, left, bottom = place_of(back, goal)
    _walk(line, region.cells, left, bottom, region.seat + 0, _bit_at(entries + 2))
    x, y = in_cells(line.model, ends[1, 0], ends[1, 1]) if is_disc else (entries[2], entries[3])
    if not extend(line, x, y, True) or line.count == line.capacity:
        return False
    _improve(search.improve, (line, search.clock))
    return True


@kernel(RouteSearch, ROWS)
def _take_and_improve(search: Ptr, path: Array) -> bool:
    line = search.line
    x, y = in_cells(line.model, path[0, 0], path[0, 1])
    line.corners.x, line.corners.y, line.corners.cost, line.count = x, y, 0.0, 1
    for k in range(1, len(path)):
        x, y = in_cells(line.model, path[k, 0], path[k, 1])
        if not extend(line, x, y, True):
            return False
    _improve(search.improve, (line, search.clock))
    return True


@kernel(RouteSearch, ROWS, OUT_ROWS)
def _corners_of(search: Ptr, ends: Array, out: Array) -> None:
    line = search.line
    for k in range(line.count):
        out[k, 0], out[k, 1] = from_cells(line.model, line.corners[k].x, line.corners[k].y)
    for axis in range(2):
        out[0, axis], out[len(out) - 1, axis] = ends[0, axis], ends[len(ends) - 1, axis]


@kernel(RouteSearch, ROWS, FLOAT, FLOAT)
def _mark_kept(search: Ptr, path: Array, start_x: float, start_y: float) -> int:
    back, model, bits = search.to_goal, search.line.model, search.line.tiles.bits
    back.keeps, ahead, least = 1, 0, math.inf
    here_x, here_y = in_cells(model, start_x, start_y)
    for k in range(1, len(path)):
        ax, ay = in_cells(model, path[k - 1, 0], path[k - 1, 1])
        bx, by = in_cells(model, path[k, 0], path[k, 1])
        dx, dy = bx - ax, by - ay
        share = ((here_x - ax) * dx + (here_y - ay) * dy) / (dx * dx + dy * dy + 1e-300)
        share = min(max(share, 0.0), 1.0)
        gap = apart(ax + share * dx - here_x, ay + share * dy - here_y) + 1e-6 * (share > 1 - 1e-9)
        if gap < least:
            ahead, least = k, gap
        steps = int(min(apart(bx - ax, by - ay), bits.width + bits.height) / 4) + 1
        for step in range(4 * (steps + 1)):  # The four blocks around each point.
            x = ax + (bx - ax) * (step >> 2) / steps + 8 * (step & 1) - 4
            y = ay + (by - ay) * (step >> 2) / steps + 4 * (step & 2) - 4
            if 0 <= x < bits.width and 0 <= y < bits.height:
                back.marks[(int(y) >> 3) * back.across + (int(x) >> 3)].kept = back.stamp
    return ahead


@kernel(RouteSearch, OUT_ROWS)
def _steps(search: Ptr, out: Array) -> None:
    back, row = search.to_goal, 0
    for number in range(REGIONS * back.blocks):
        mark = back.marks + number
        for end in range(2 * (mark.stamp > back.stamp and row < len(out))):
            x, y = regions.seat_of(back, number if end or mark.parent < 0 else mark.parent + 0)
            (out[row, 0], out[row, 1]), row = from_cells(search.line.model, x, y), row + 1


KERNELS = (regions.settle, improve, _find, _take_and_improve, _corners_of, _mark_kept, _steps)

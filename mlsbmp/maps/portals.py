"""A coarse graph of a grid that keeps every wall and door, however thin.

The grid is cut into blocks of 8 x 8 cells. A *region* is a connected piece of a block's free cells,
and a *portal* is an opening between two regions.
"""

from typing import Any

import numpy as np

from mlsbmp.maps.blocks import FIRST_COLUMN, SIDE, flooded, free_cells
from mlsbmp.maps.raster import Bits
from mlsbmp.native.kernels import FLOAT, inline, kernel, load, routine
from mlsbmp.native.lanes import first_bit
from mlsbmp.native.structs import F32, I32, I64, POINTER, Ptr, Struct, as_table, reserve


class FreeRegion(Struct):
    _fields_ = (
        ("cells", I64),
        ("block", I32),
        ("part", I32),  # Its connected component: regions that are connected have equal numbers.
        ("first", I32),  # Its portals are links[first : first + count].
        ("count", I32),
    )


class Portal(Struct):
    _fields_ = (
        ("x", F32),  # The middle of the opening, in cells.
        ("y", F32),
        ("before", I32),  # The region on the side of smaller x or y.
        ("after", I32),
        ("width", I32),
        ("upright", I32),  # Whether it is crossed along x.
    )


class Portals(Struct):
    """A grid's regions and portals. ``region_table`` and ``portal_table`` are numpy's views."""

    _fields_ = (
        ("across", I64),  # Blocks in a row.
        ("down", I64),
        ("firsts", POINTER(I32)),  # The first region of each block.
        ("regions", POINTER(FreeRegion)),
        ("portals", POINTER(Portal)),
        ("links", POINTER(I32)),
        ("room", I64),  # The capacity of ``regions``, and of ``portals``.
        ("region_count", I64),
        ("count", I64),
    )
    region_table: np.ndarray
    portal_table: np.ndarray

    @classmethod
    def of(cls, bits: Bits) -> "Portals":
        load(*KERNELS)
        across, down = -(-bits.width // SIDE), -(-bits.height // SIDE)
        graph = cls(across, down, reserve(I32, across * down + 1))
        graph.room = 3 * across * down + 64
        while True:
            graph.regions = reserve(FreeRegion, graph.room)
            graph.portals = reserve(Portal, graph.room)
            graph.links = reserve(I32, 2 * graph.room)
            if _build(graph, bits):
                graph.region_table = as_table(graph.regions, graph.region_count)
                graph.portal_table = as_table(graph.portals, graph.count)
                return graph
            graph.room *= 3

    def region(self, point: Any) -> int:
        """Return the region at x, y in cells, or -1 if that is blocked."""
        return _region(self, float(point[0]), float(point[1]))

    def cells_of(self, part: int) -> np.ndarray:
        """Return the (n, 2) centres of the cells in one connected part."""
        regions = self.region_table[self.region_table["part"] == part]
        index, bit = np.nonzero((regions["cells"][:, None] >> np.arange(SIDE * SIDE)) & 1)
        row, column = np.divmod(regions["block"][index], self.across)
        return np.column_stack([column * SIDE + bit % SIDE, row * SIDE + bit // SIDE]) + 0.5

    def joins(self, a: Any, b: Any) -> bool:
        """Say whether free cells that share sides lead from one point to another."""
        first, second = self.region(a), self.region(b)
        return min(first, second) >= 0 and self.regions[first].part == self.regions[second].part


@inline
def _holding(graph: Ptr, block: int, bit: int) -> int:
    """Return the region of a block that holds a cell, or -1 if the cell is blocked."""
    for region in range(graph.firsts[block], graph.firsts[block + 1]):
        if (graph.regions[region].cells >> bit) & 1:
            return region
    return -1


@inline
def region_at(graph: Ptr, x: float, y: float) -> int:
    if not (0 <= x < graph.across * SIDE and 0 <= y < graph.down * SIDE):
        return -1
    column, row = int(x), int(y)
    return _holding(graph, (row >> 3) * graph.across + (column >> 3), (row & 7) * 8 + (column & 7))


@kernel(Portals, FLOAT, FLOAT)
def _region(graph: Ptr, x: float, y: float) -> int:
    return region_at(graph, x, y)


@inline
def cell_at(portal: Ptr, region: int) -> int:
    """Return the bit of a region's cell in the middle of one of its portals."""
    inward = 0.5 if region == portal.after else -0.5
    x, y = portal.x + inward * portal.upright, portal.y + inward * (1 - portal.upright)
    return (int(y) & 7) * 8 + (int(x) & 7)


@inline
def _root(regions: Ptr, region: int) -> int:
    """Return the representative of a region's component, as in union-find."""
    while regions[region].part != region:
        regions[region].part = regions[regions[region].part].part
        region = regions[region].part + 0
    return region


@routine
def _open_border(graph: Ptr, column: int, row: int, upright: int, before: int, after: int) -> None:
    """Add the portals into a block from the one before it, given the free cells of both."""
    if upright:
        openings, step, facing, back = after & (before >> 7) & FIRST_COLUMN, 8, 7, 1
    else:
        openings, step, facing, back = after & (before >> 56) & 255, 1, 56, graph.across
    block, regions = row * graph.across + column, graph.regions
    while openings:
        bit, width = first_bit(openings), 0
        while bit + width * step < 64 and (openings >> (bit + width * step)) & 1:
            openings ^= 1 << (bit + width * step)
            width += 1
        portal, middle = graph.portals + graph.count, (bit >> 3) + (bit & 7) + width / 2
        portal.x = column * SIDE + (0.0 if upright else middle)
        portal.y = row * SIDE + (middle if upright else 0.0)
        a, b = _holding(graph, block - back, bit + facing), _holding(graph, block, bit)
        portal.before, portal.after, portal.width, portal.upright = a, b, width, upright
        regions[a].count += 1
        regions[b].count += 1
        a, b = _root(regions, a), _root(regions, b)
        regions[max(a, b)].part = min(a, b)
        graph.count += 1


@kernel(Portals, Bits)
def _build(graph: Ptr, bits: Ptr) -> bool:
    """Fill the graph, or return False if it needs more room."""
    regions, count = graph.regions, 0
    graph.count, graph.firsts[0] = 0, 0
    for row in range(graph.down):
        left = 0
        for column in range(graph.across):
            if max(count, graph.count) + 32 > graph.room:  # The most regions of one block.
                return False
            block = row * graph.across + column
            free = rest = free_cells(bits, column, row)
            while rest:
                region = regions + count
                region.cells, region.block = flooded(rest), block
                region.part, region.count = count, 0
                rest, count = rest & ~region.cells, count + 1
            graph.firsts[block + 1] = count
            if free and left:
                _open_border(graph, column, row, 1, left, free)
            if free and row:
                _open_border(graph, column, row, 0, free_cells(bits, column, row - 1), free)
            left = free
    graph.region_count, links = count, 0
    for i in range(count):
        links += regions[i].count
        regions[i].first, regions[i].part = links, regions[regions[i].part].part
    for i in range(graph.count):
        for region in (regions + graph.portals[i].before, regions + graph.portals[i].after):
            region.first -= 1
            graph.links[region.first] = i
    return True


KERNELS = (_build, _region)

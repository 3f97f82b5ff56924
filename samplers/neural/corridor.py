"""The *corridor* of a query: the regions of a map that a nearly shortest route may cross.

A region is a connected set of free cells in one block of 8 x 8, and portals join regions.
"""

import ctypes
import math

import numpy as np

from mlsbmp.maps.bit_rows import window_row
from mlsbmp.maps.blocks import SIDE
from mlsbmp.maps.field import PortalField, spread
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.portals import cell_at
from mlsbmp.maps.raster import Bits
from mlsbmp.native.kernels import inline, kernel, load, routine
from mlsbmp.native.lanes import count_bits
from mlsbmp.native.structs import F32, I32, I64, POINTER, Ptr, Struct, as_table, reserve
from mlsbmp.protocols import Array

CELLS = SIDE * SIDE
_SHARE, _SLACK = 0.025, 10.0  # A route may be longer than the best by this share, and these cells.
_NARROW = 1.0  # Cells of slack that the very best routes have at most.
SOFTNESS = 3.0  # Cells of slack that make a route e times less likely.
_LISTED, _CHOSEN = 1, 2


class Stretch(Struct):
    """A region of the corridor, with the best route that crosses it."""

    _fields_ = (
        ("cells", I64),
        ("region", I32),
        ("portal", I32),  # The portal by which its best route crosses it, or -1.
        ("entry", I32),  # The bit of the cell at which that route enters.
        ("open", I32),  # Whether no obstacle is near, so that no path turns here.
        ("chosen", I32),  # Whether it is on the best route.
        ("x", F32),  # Its block's corner.
        ("y", F32),
        ("slack", F32),  # How much longer its best route is than the best of all.
        ("progress", F32),  # The distance from the start to the entry, along that route.
        ("share", F32),  # Its weight among the regions that are as far along.
        ("heading", F32),
        ("tight", F32),  # From 0 to 1, by how much wall there is in and around it.
    )


class Corridor(Struct):
    """The corridor between two connected points of a grid, given in cells.

    Attributes:
        forth: The distances over the portals from the start.
        back: The distances over the portals from the goal.
        count: How many stretches it has.
        narrow: How many of them, which come first, are on the very best routes.
    """

    _fields_ = (
        ("bits", POINTER(Bits)),
        ("forth", POINTER(PortalField)),
        ("back", POINTER(PortalField)),
        ("stretches", POINTER(Stretch)),
        ("totals", POINTER(F32)),
        ("rank_count", I64),
        ("on_route", POINTER(I32)),
        ("count", I64),
        ("narrow", I64),
    )

    def __init__(self, grid: Grid, start: Array, goal: Array) -> None:
        load(*KERNELS)
        forth, back = PortalField.at(grid.portals, start), PortalField.at(grid.portals, goal)
        back.toward(forth, _SHARE, _SLACK)
        forth.toward(back, _SHARE, _SLACK)
        connected = min(forth.home, back.home) >= 0
        ranks = int(min(forth.length, back.length, 1e9 * connected) / SIDE) + 2
        stretches, totals = reserve(Stretch, 2 * forth.count + 2), reserve(F32, ranks)
        fields = map(ctypes.pointer, (grid.bits, forth, back))
        super().__init__(*fields, stretches, totals, ranks, reserve(I32, grid.portals.region_count))
        _list_stretches(self)

    @property
    def table(self) -> np.ndarray:
        """The stretches, as a structured array."""
        return as_table(self.stretches, self.count)


@inline
def slack_of(corridor: Ptr, portal: int) -> float:
    """Return how much longer the best route through a portal is than the best of all, in cells."""
    forth, back = corridor.forth, corridor.back
    if forth.marks[portal].beyond < 0 or back.marks[portal].beyond < 0:
        return math.inf
    return forth.marks[portal].cost + back.marks[portal].cost - min(forth.length, back.length)


@routine
def point_along(field: Ptr, portal: int, steps: int) -> tuple[float, float]:
    """Return the point that lies so many portals nearer to a field's source than a portal does."""
    while steps and portal >= 0:
        portal, steps = field.marks[portal].parent + 0, steps - 1
    if portal < 0:
        return field.x, field.y
    return float(field.graph.portals[portal].x), float(field.graph.portals[portal].y)


@routine
def _fill_in(corridor: Ptr, region: int, stretch: Ptr) -> None:
    """Write the stretch for a region."""
    forth, back = corridor.forth, corridor.back
    graph, record = forth.graph, forth.graph.regions + region
    row, column = divmod(record.block + 0, graph.across)
    stretch.cells, stretch.region = record.cells, region
    stretch.x, stretch.y = column * SIDE, row * SIDE
    best, slack = -1, math.inf
    for link in range(record.first, record.first + record.count):
        if slack_of(corridor, graph.links[link]) < slack:
            best, slack = graph.links[link] + 0, slack_of(corridor, graph.links[link])
    stretch.chosen = corridor.on_route[region] & _CHOSEN > 0
    stretch.portal, stretch.slack = best, 0.0 if stretch.chosen else max(slack, 0.0)
    enters_by_best = best < 0 or forth.marks[best].beyond == region
    entered = best if enters_by_best else forth.marks[best].parent + 0
    if region == forth.home or entered < 0:
        stretch.entry, stretch.progress = (int(forth.y) & 7) * 8 + (int(forth.x) & 7), 0.0
    else:
        stretch.entry = cell_at(graph.portals + entered, region)
        stretch.progress = forth.marks[entered].cost
    near, edges, above = 0, 0, -1
    for y in range(row * SIDE - 2, row * SIDE + SIDE + 2):
        blocked = window_row(corridor.bits, column * SIDE - 4, y) & 0x3FFC
        edges += count_bits((blocked ^ (blocked >> 1)) & 0x1FFC)
        edges += count_bits(blocked ^ above) * (above >= 0)
        near, above = near | blocked, blocked
    stretch.open, stretch.tight = near == 0, edges / (edges + 24)
    (x, y), (to_x, to_y) = point_along(forth, best, 3), point_along(back, best, 3)
    stretch.heading = math.atan2(to_y - y, to_x - x)


@inline
def _rank(corridor: Ptr, stretch: Ptr) -> int:
    return min(int(stretch.progress / SIDE), corridor.rank_count - 1)


@kernel(Corridor)
def _list_stretches(corridor: Ptr) -> None:
    """List the corridor's stretches: first those of the very best routes, then the others."""
    forth, back, flags = corridor.forth, corridor.back, corridor.on_route
    portals, stretches, totals = forth.graph.portals, corridor.stretches, corridor.totals
    if min(forth.home, back.home) < 0:
        return
    for region in range(forth.graph.region_count):
        flags[region] = 0
    flags[forth.home], portal = _CHOSEN, back.last
    while portal >= 0:
        flags[portals[portal].before], flags[portals[portal].after] = _CHOSEN, _CHOSEN
        portal = back.marks[portal].parent + 0
    for rank in range(corridor.rank_count):
        totals[rank] = 0.0
    for wide in range(2):
        corridor.narrow = corridor.count
        for i in range(-1, 2 * forth.count):
            region, slack = forth.home, 0.0
            if i >= 0:
                door, slack = portals + forth.order[i >> 1], slack_of(corridor, forth.order[i >> 1])
                region = door.after + 0 if i & 1 else door.before + 0
            wanted = flags[region] != 0 or slack < (math.inf if wide else _NARROW)
            if flags[region] & _LISTED or not wanted:
                continue
            flags[region] |= _LISTED
            stretch, corridor.count = stretches + corridor.count, corridor.count + 1
            _fill_in(corridor, region, stretch)
            stretch.share = math.exp(-stretch.slack / SOFTNESS) + 1e-30
            totals[_rank(corridor, stretch)] += stretch.share
    for i in range(corridor.count):
        stretches[i].share /= totals[_rank(corridor, stretches + i)]


KERNELS = (spread, _list_stretches)

"""The regions that a good route may cross, and what the path network is shown of each.

Training and planning both take their inputs from here.
"""

import ctypes
import math

import numpy as np

from mlsbmp.maps.blocks import SIDE, grown
from mlsbmp.maps.field import Field, apart, spread
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.portals import cell_at
from mlsbmp.maps.raster import Bits
from mlsbmp.native.kernels import INDEX_ROW, SINGLES, inline, kernel, load, routine
from mlsbmp.native.lanes import count_bits, first_bit, where
from mlsbmp.native.structs import F32, I32, I64, POINTER, Ptr, Struct, data, reserve, store_lanes
from mlsbmp.protocols import Array

WINDOW, CELLS = 16, SIDE * SIDE
"""The network sees a window of 16 x 16 cells around a block."""
_DOORS = WINDOW * WINDOW
CONTEXT = _DOORS + 2 * 4 * SIDE
"""Where the inputs on the route begin. The first is 1 for the best route, and less for others."""
INPUTS = CONTEXT + 32

_SHARE, _SLACK = 0.025, 10.0  # A route may be longer than the best by this share, and these cells.
_LOOKS = (1, 2, 4, 8, 16)  # How many portals ahead and behind the route is looked up.
_SOFTNESS = 3.0  # Cells of slack that make a route e times less likely.


class Stretch(Struct):
    """A region of the corridor."""

    _fields_ = (
        ("cells", I64),
        ("region", I32),
        ("portal", I32),  # That of its best route, or -1.
        ("entry", I32),  # The bit of the cell at which that route enters.
        ("open", I32),  # Whether no obstacle is near, so that no path turns here.
        ("chosen", I32),  # Whether it is on the best route.
        ("x", F32),  # Its block's corner.
        ("y", F32),
        ("slack", F32),  # How much longer its best route is than the best of all.
        ("progress", F32),  # Along that route, at the entry.
        ("share", F32),  # Its weight among the regions that are as far along.
        ("heading", F32),
        ("tight", F32),  # From 0 to 1, by how much wall there is in and around it.
    )


class Corridor(Struct):
    """The corridor between two connected points of a grid, given in cells.

    Attributes:
        table: Its stretches.
        length: The rough length of the best route.
    """

    _fields_ = (
        ("bits", POINTER(Bits)),
        ("forth", POINTER(Field)),
        ("back", POINTER(Field)),
        ("stretches", POINTER(Stretch)),
        ("totals", POINTER(F32)),
        ("rank_count", I64),
        ("on_route", POINTER(I32)),
    )

    def __init__(self, grid: Grid, start: Array, goal: Array) -> None:
        load(*KERNELS)
        forth, back = Field.at(grid.portals, start), Field.at(grid.portals, goal)
        back.toward(forth, _SHARE, _SLACK)
        forth.toward(back, _SHARE, _SLACK)
        self.length = min(forth.length, back.length)
        stretches, table = reserve(Stretch, 2 * forth.count + 2)
        ranks = int(self.length / SIDE) + 2
        flags, cleared = reserve(I32, grid.portals.region_count)
        cleared[: grid.portals.region_count] = 0
        fields = map(ctypes.pointer, (grid.bits, forth, back))
        super().__init__(*fields, stretches, reserve(F32, ranks)[0], ranks, flags)
        self.table = table[: _list_stretches(self)]

    def inputs(self, chosen: np.ndarray) -> np.ndarray:
        """Return (n, INPUTS) numbers from 0 to 1 for the stretches with some indices."""
        rows = np.empty((len(chosen), INPUTS), np.float32)
        _describe(self, chosen, rows)
        return rows

    def progress(self, chosen: np.ndarray) -> np.ndarray:
        """Return (n, 64) distances along the route to each cell; -1 for one outside the region."""
        rows = np.empty((len(chosen), CELLS), np.float32)
        _walk(self, chosen, rows)
        return rows


@inline
def _window_row(bits: Ptr, x: int, y: int) -> int:
    """Return the 16 cells from x on, as bits that are set if blocked."""
    if not 0 <= y < bits.height:
        return 0xFFFF
    words = bits.words + y * bits.stride
    if x < 0:
        return ((words[0] << -x) | ((1 << -x) - 1)) & 0xFFFF
    at, shift = x >> 6, x & 63
    row = words[at] >> shift
    if shift > 48:
        following = words[at + 1] if at + 1 < bits.stride else -1
        row = (row & ((1 << (64 - shift)) - 1)) | (following << (64 - shift))
    return row & 0xFFFF


@inline
def _slack(corridor: Ptr, portal: int) -> float:
    forth, back = corridor.forth, corridor.back
    if forth.marks[portal].beyond < 0 or back.marks[portal].beyond < 0:
        return math.inf
    return forth.marks[portal].cost + back.marks[portal].cost - min(forth.length, back.length)


@routine
def _look(field: Ptr, portal: int, steps: int) -> tuple[float, float]:
    """Return the point some portals nearer to a field's source."""
    while steps and portal >= 0:
        portal, steps = field.marks[portal].parent + 0, steps - 1
    if portal < 0:
        return field.x, field.y
    return float(field.graph.portals[portal].x), float(field.graph.portals[portal].y)


@routine
def _survey(corridor: Ptr, region: int, stretch: Ptr) -> None:
    forth, back = corridor.forth, corridor.back
    graph, own = forth.graph, forth.graph.regions + region
    row, column = divmod(own.block + 0, graph.across)
    stretch.cells, stretch.region, stretch.x, stretch.y = (
        own.cells,
        region,
        column * SIDE,
        row * SIDE,
    )
    best, slack = -1, math.inf
    for link in range(own.first, own.first + own.count):
        if _slack(corridor, graph.links[link]) < slack:
            best, slack = graph.links[link] + 0, _slack(corridor, graph.links[link])
    stretch.chosen = corridor.on_route[region] >> 1
    stretch.portal, stretch.slack = best, 0.0 if stretch.chosen else max(slack, 0.0)
    entered = (
        best if best < 0 or forth.marks[best].beyond == region else forth.marks[best].parent + 0
    )
    if region == forth.home or entered < 0:
        stretch.entry, stretch.progress = (int(forth.y) & 7) * 8 + (int(forth.x) & 7), 0.0
    else:
        stretch.entry, stretch.progress = (
            cell_at(graph.portals + entered, region),
            forth.marks[entered].cost,
        )
    near, edges, above = 0, 0, -1
    for y in range(row * SIDE - 2, row * SIDE + SIDE + 2):
        blocked = _window_row(corridor.bits, column * SIDE - 4, y) & 0x3FFC
        edges += count_bits((blocked ^ (blocked >> 1)) & 0x1FFC) + count_bits(blocked ^ above) * (
            above >= 0
        )
        near, above = near | blocked, blocked
    stretch.open, stretch.tight = near == 0, edges / (edges + 24)
    (x, y), (to_x, to_y) = _look(forth, best, 3), _look(back, best, 3)
    stretch.heading = math.atan2(to_y - y, to_x - x)


@kernel(Corridor)
def _list_stretches(corridor: Ptr) -> int:
    forth, back, flags, count = corridor.forth, corridor.back, corridor.on_route, 0
    portals, stretches, totals = forth.graph.portals, corridor.stretches, corridor.totals
    flags[forth.home], portal = 2, back.last
    while portal >= 0:
        flags[portals[portal].before], flags[portals[portal].after] = 2, 2
        portal = back.marks[portal].parent + 0
    for rank in range(corridor.rank_count):
        totals[rank] = 0.0
    for i in range(-1, 2 * forth.count):
        region = forth.home
        if i >= 0:
            own = portals + forth.order[i >> 1]
            region = own.after + 0 if i & 1 else own.before + 0
        if flags[region] & 1:
            continue
        flags[region] |= 1
        stretch = stretches + count
        _survey(corridor, region, stretch)
        if stretch.slack < math.inf:
            stretch.share = math.exp(-stretch.slack / _SOFTNESS) + 1e-30
            totals[min(int(stretch.progress / SIDE), corridor.rank_count - 1)] += stretch.share
            count += 1
    for i in range(count):
        stretches[i].share /= totals[
            min(int(stretches[i].progress / SIDE), corridor.rank_count - 1)
        ]
    return count


@routine
def _describe_doors(corridor: Ptr, stretch: Ptr, out: Ptr) -> None:
    """Write, for each cell along the block's sides, how good a way in and a way out it is."""
    graph = corridor.forth.graph
    own = graph.regions + stretch.region
    for link in range(own.first, own.first + own.count):
        index = graph.links[link]
        portal, worth = (
            graph.portals + index,
            math.exp(-max(_slack(corridor, index) - stretch.slack, 0.0) / 4),
        )
        side = SIDE * (2 * portal.upright + (portal.before == stretch.region))
        first = int((portal.y if portal.upright else portal.x) - portal.width / 2) & 7
        for cell in range(side + first, side + first + portal.width):
            out[cell] = worth * (corridor.forth.marks[index].beyond == stretch.region)
            out[4 * SIDE + cell] = worth * (corridor.back.marks[index].beyond == stretch.region)


@kernel(Corridor, INDEX_ROW, SINGLES)
def _describe(corridor: Ptr, chosen: np.ndarray, rows: np.ndarray) -> None:
    length = min(corridor.forth.length, corridor.back.length)
    for i in range(len(chosen)):
        stretch, out = corridor.stretches + chosen[i], data(rows) + i * INPUTS
        for y in range(INPUTS // WINDOW):
            blocked = _window_row(corridor.bits, int(stretch.x) - 4, int(stretch.y) - 4 + y)
            store_lanes(out + y * WINDOW, where(blocked if y < WINDOW else 0, 1.0, 0.0))
        _describe_doors(corridor, stretch, out + _DOORS)
        out += CONTEXT
        out[0], out[1] = math.exp(-stretch.slack / _SOFTNESS), 1 / (1 + stretch.slack / 8)
        out[2], out[3] = math.exp(-stretch.slack / (2 + 0.01 * length)), math.sqrt(stretch.share)
        out[4], out[5] = stretch.chosen, stretch.region == corridor.forth.home
        out[6], out[7] = stretch.region == corridor.back.home, length / (length + 300)
        out += 8
        for field in (corridor.forth, corridor.back):
            for steps in _LOOKS:
                x, y = _look(field, stretch.portal, steps)
                x, y = x - stretch.x - SIDE / 2, y - stretch.y - SIDE / 2
                scale = 2 * max(apart(x, y), 12.0)
                out[0], out[1] = 0.5 + x / scale, 0.5 + y / scale
                out += 2
        if stretch.portal >= 0:
            portal = corridor.forth.graph.portals + stretch.portal
            out[0], out[1] = (portal.x - stretch.x) / SIDE, (portal.y - stretch.y) / SIDE


@kernel(Corridor, INDEX_ROW, SINGLES)
def _walk(corridor: Ptr, chosen: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(chosen)):
        stretch, out = corridor.stretches + chosen[i], data(rows) + i * CELLS
        for cell in range(CELLS):
            out[cell] = -1.0
        reached, before, progress = 1 << stretch.entry, 0, stretch.progress + 0.0
        while reached != before:
            fresh = reached & ~before
            while fresh:
                out[first_bit(fresh)] = progress
                fresh &= fresh - 1
            reached, before, progress = grown(reached, stretch.cells), reached, progress + 0.7


KERNELS = (spread, _list_stretches, _describe, _walk)

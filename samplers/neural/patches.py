"""The inputs of ``PathNet``: the cells around each stretch of a corridor, and its route."""

import math

import numpy as np

from mlsbmp.maps.bit_rows import window_row
from mlsbmp.maps.blocks import SIDE, grown
from mlsbmp.maps.field import apart
from mlsbmp.native.kernels import INDEX_ROW, SINGLES, kernel, routine
from mlsbmp.native.lanes import first_bit, where
from mlsbmp.native.structs import Ptr, data, store_lanes
from mlsbmp.samplers.neural.corridor import CELLS, SOFTNESS, Corridor, point_along, slack_of

WINDOW = 16
"""The network sees a window of 16 x 16 cells around a block."""
_DOORS = WINDOW * WINDOW
CONTEXT = _DOORS + 2 * 4 * SIDE
"""The index of the first input about the route. It is 1 for the best route, and less for others."""
INPUTS = CONTEXT + 32

_LOOKS = (1, 2, 4, 8, 16)  # How many portals ahead and behind the route is looked up.


def patches(corridor: Corridor, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the network's inputs for the first n stretches of a corridor.

    Returns:
        Four arrays. The first two are for the m stretches with an obstacle near: their (m, INPUTS)
        inputs from 0 to 1, and their (m,) indices. The third has each stretch's (n, 64) distances
        along the route to its block's cells, or -1 for those outside its region. The last has (n, 2
        x 64) chances, which are filled in only for stretches in the open, where paths are straight.
    """
    inputs, near = np.empty((n, INPUTS), np.float32), np.empty(n, np.int64)
    progress, chances = np.empty((n, CELLS), np.float32), np.empty((n, 2 * CELLS), np.float32)
    count = describe(corridor, inputs, near, progress, chances)
    return inputs[:count], near[:count], progress, chances


@routine
def _describe_doors(corridor: Ptr, stretch: Ptr, out: Ptr) -> None:
    """Write, for each cell along the block's sides, how good a way in and a way out it is."""
    graph = corridor.forth.graph
    region = graph.regions + stretch.region
    for link in range(region.first, region.first + region.count):
        index = graph.links[link]
        portal = graph.portals + index
        worth = math.exp(-max(slack_of(corridor, index) - stretch.slack, 0.0) / 4)
        side = SIDE * (2 * portal.upright + (portal.before == stretch.region))
        first = int((portal.y if portal.upright else portal.x) - portal.width / 2) & 7
        for cell in range(side + first, side + first + portal.width):
            out[cell] = worth * (corridor.forth.marks[index].beyond == stretch.region)
            out[4 * SIDE + cell] = worth * (corridor.back.marks[index].beyond == stretch.region)


@routine
def _describe(corridor: Ptr, stretch: Ptr, out: Ptr) -> None:
    """Write the network's inputs for one stretch."""
    length = min(corridor.forth.length, corridor.back.length)
    for y in range(INPUTS // WINDOW):
        blocked = window_row(corridor.bits, int(stretch.x) - 4, int(stretch.y) - 4 + y)
        store_lanes(out + y * WINDOW, where(blocked if y < WINDOW else 0, 1.0, 0.0))
    _describe_doors(corridor, stretch, out + _DOORS)
    out += CONTEXT
    out[0], out[1] = math.exp(-stretch.slack / SOFTNESS), 1 / (1 + stretch.slack / 8)
    out[2], out[3] = math.exp(-stretch.slack / (2 + 0.01 * length)), math.sqrt(stretch.share)
    out[4], out[5] = stretch.chosen, stretch.region == corridor.forth.home
    out[6], out[7] = stretch.region == corridor.back.home, length / (length + 300)
    out += 8
    for field in (corridor.forth, corridor.back):
        for steps in _LOOKS:
            x, y = point_along(field, stretch.portal, steps)
            x, y = x - stretch.x - SIDE / 2, y - stretch.y - SIDE / 2
            scale = 2 * max(apart(x, y), 12.0)
            out[0], out[1] = 0.5 + x / scale, 0.5 + y / scale
            out += 2
    if stretch.portal >= 0:
        portal = corridor.forth.graph.portals + stretch.portal
        out[0], out[1] = (portal.x - stretch.x) / SIDE, (portal.y - stretch.y) / SIDE


@routine
def _write_progress(stretch: Ptr, out: Ptr) -> None:
    """Write each cell's distance along the route, by a flood from the entry; -1 if outside."""
    for cell in range(CELLS):
        out[cell] = -1.0
    reached, before, progress = 1 << stretch.entry, 0, stretch.progress + 0.0
    while reached != before:
        fresh = reached & ~before
        while fresh:
            out[first_bit(fresh)] = progress
            fresh &= fresh - 1
        reached, before, progress = grown(reached, stretch.cells), reached, progress + 0.7


@kernel(Corridor, SINGLES, INDEX_ROW, SINGLES, SINGLES)
def describe(
    corridor: Ptr, inputs: np.ndarray, near: np.ndarray, progress: np.ndarray, chances: np.ndarray
) -> int:
    """Fill in the arrays of ``patches``, and return how many stretches have an obstacle near."""
    count = 0
    for i in range(len(near)):
        stretch = corridor.stretches + i
        _write_progress(stretch, data(progress) + i * CELLS)
        if stretch.open:
            for cell in range(CELLS):
                chances[i, cell], chances[i, CELLS + cell] = stretch.share / SIDE, 0.0
        else:
            _describe(corridor, stretch, data(inputs) + count * INPUTS)
            near[count], count = i, count + 1
    return count

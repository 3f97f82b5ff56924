"""What LoHA* learns: the extra cost of getting out of a small window around a state of the car."""

import ctypes
import math

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.maps.raster import is_blocked
from mlsbmp.native.calls import STATE, Clock
from mlsbmp.native.kernels import INDEX_ROWS, OUT_ROW, inline, kernel, load, routine
from mlsbmp.native.structs import POINTER, Ptr, Struct
from mlsbmp.protocols import Array
from mlsbmp.search.car import car
from mlsbmp.search.guided import Guided, advance, restart

REACH = 4
SIDE, BEARINGS = 2 * REACH + 1, 5
"""The window's cells along a side, and the numbers that say where the goal is."""

_MOST_EXPANSIONS, _DEAD_END = 100, 2.0 * REACH


@inline
def window_row(bits: Ptr, x: int, y: int) -> int:
    """Return a bit for each blocked cell of a row, from ``x - REACH`` on."""
    left = x - REACH
    if left < 0 or x + REACH >= bits.width or not 0 <= y < bits.height:
        row = 0
        for k in range(SIDE):
            row |= int(is_blocked(bits, left + k, y)) << k
        return row
    words, skipped = bits.words + (y * bits.stride + (left >> 6)), left & 63
    if skipped <= 64 - SIDE:
        return (words[0] >> skipped) & (2**SIDE - 1)
    return (
        ((words[0] >> skipped) & ((1 << (64 - skipped)) - 1)) | (words[1] << (64 - skipped))
    ) & (2**SIDE - 1)


@inline
def bearings(dx: float, dy: float, out: Ptr) -> None:
    """Write the goal's direction; and how near it is, alone and along that direction."""
    far = math.sqrt(dx * dx + dy * dy)
    x, y, near = dx / (far + 1e-9), dy / (far + 1e-9), max(1 - far / (2 * REACH), 0.0)
    out[0], out[1], out[2], out[3], out[4] = x, y, near, near * x, near * y


class Escapes(Struct):
    """Works the true cost out, by a search that ends at the window's rim or at the goal."""

    _fields_ = (("search", POINTER(Guided)), ("clock", POINTER(Clock)))

    @classmethod
    def toward(cls, grid: Grid, goal: tuple[int, int]) -> "Escapes":
        load(true_escape, _label)
        search = Guided(car(), grid, (*goal, 0), (*goal, -1), room=4096)
        search.window, search.ratio = REACH, 0.5 - 1e-9  # Of equals, the nearer to the goal.
        return cls(ctypes.pointer(search), ctypes.pointer(Clock.asking(lambda: False)))

    def of(self, states: np.ndarray) -> Array:
        """Return the costs of (n, 3) states."""
        _label(self, np.ascontiguousarray(states), out := np.empty(len(states)))
        return out


@routine
def _escape(own: Ptr, x: int, y: int, layer: int) -> float:
    search = own.search
    restart(search, (y * search.bits.width + x) * search.lattice.count + layer)
    advance(search, own.clock, _MOST_EXPANSIONS)
    if search.found < 0 and not search.focal.count:
        return _DEAD_END
    # Cut short, the best open state gives a lower bound.
    node = search.nodes + (search.found if search.found >= 0 else search.focal.entries[0].item)
    return max(node.cost + node.least - search.nodes[0].least, 0.0)


@kernel(Escapes, STATE, STATE)
def true_escape(own: Ptr, state: Ptr, out: Ptr) -> bool:
    out[0] = _escape(own, int(state[0]), int(state[1]), int(state[2]))
    return True


@kernel(Escapes, INDEX_ROWS, OUT_ROW)
def _label(own: Ptr, states: Array, out: Array) -> None:
    for i in range(len(states)):
        out[i] = _escape(own, states[i, 0], states[i, 1], states[i, 2])

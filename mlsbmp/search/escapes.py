"""What LoHA* learns: the *escape* of a state of the car.

That is the cost of leaving a small window around the state, beyond what the global heuristic
accounts for.
"""

import ctypes
import math

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.native.calls import STATE, Clock
from mlsbmp.native.kernels import INDEX_ROWS, OUT_ROW, inline, kernel, load, routine
from mlsbmp.native.structs import POINTER, Ptr, Struct
from mlsbmp.protocols import Array
from mlsbmp.search.car import car
from mlsbmp.search.guided import GuidedSearch, advance, restart

REACH = 4
SIDE, BEARINGS = 2 * REACH + 1, 5
"""How many cells the window has along a side, and how many numbers say where the goal is."""

_MOST_EXPANSIONS, _DEAD_END = 100, 2.0 * REACH


@inline
def bearings(dx: float, dy: float, out: Ptr) -> None:
    """Write the unit vector to the goal, its nearness from 0 to 1, and the product of those."""
    far = math.sqrt(dx * dx + dy * dy)
    x, y, near = dx / (far + 1e-9), dy / (far + 1e-9), max(1 - far / (2 * REACH), 0.0)
    out[0], out[1], out[2], out[3], out[4] = x, y, near, near * x, near * y


class Escapes(Struct):
    """Computes true escapes, by a search that ends at the window's rim or at the goal."""

    _fields_ = (("search", POINTER(GuidedSearch)), ("clock", POINTER(Clock)))

    @classmethod
    def toward(cls, grid: Grid, goal: tuple[int, int]) -> "Escapes":
        """Prepare for the states of a grid, with the goal in a cell."""
        load(true_escape, _label)
        search = GuidedSearch(car(), grid, (*goal, 0), (*goal, -1), room=4096)
        search.window, search.ratio = REACH, 0.5 - 1e-9  # Ties go to the lower heuristic.
        return cls(ctypes.pointer(search), ctypes.pointer(Clock.asking(lambda: False)))

    def of(self, states: np.ndarray) -> Array:
        """Return the (n,) escapes of (n, 3) states: x, y and layer."""
        _label(self, np.ascontiguousarray(states), out := np.empty(len(states)))
        return out


@routine
def _escape(escapes: Ptr, x: int, y: int, layer: int) -> float:
    search = escapes.search
    restart(search, (y * search.bits.width + x) * search.lattice.count + layer)
    advance(search, escapes.clock, _MOST_EXPANSIONS)
    if search.found < 0 and not search.focal.count:
        return _DEAD_END
    # Cut short, the best open state gives a lower bound.
    node = search.nodes + (search.found if search.found >= 0 else search.focal.entries[0].item)
    return max(node.cost + node.h_min - search.nodes[0].h_min, 0.0)


@kernel(Escapes, STATE, STATE)
def true_escape(escapes: Ptr, state: Ptr, out: Ptr) -> bool:
    """Write a state's true escape, as a heuristic for ``GuidedSearch.with_heuristic``."""
    out[0] = _escape(escapes, int(state[0]), int(state[1]), int(state[2]))
    return True


@kernel(Escapes, INDEX_ROWS, OUT_ROW)
def _label(escapes: Ptr, states: Array, out: Array) -> None:
    for i in range(len(states)):
        out[i] = _escape(escapes, states[i, 0], states[i, 1], states[i, 2])

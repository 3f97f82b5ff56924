"""LoHA* (Veerapaneni, Saleem and Likhachev 2023): focal search with a learned local heuristic.

What is learned: from the obstacles around a state, the extra cost of leaving that window, its
*escape*. It orders the focal list only, so the path costs at most w times the lattice's optimum
whatever the model says.

We depart from the paper in three ways. In place of its convolution, the first layer has weights for
each heading, and adds up only those of the blocked cells. The network is asked only about states
that come to the front of the queue. And each expansion raises the heuristic of the states around
it, since no window shows a dead end that is larger than itself: the search then crosses one without
trying every heading and speed in each of its cells.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.maps.bit_rows import window_row
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.raster import Bits
from mlsbmp.models.network import Network, perceptron
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import INDEX_ROWS, INT, SINGLES, kernel, load
from mlsbmp.native.lanes import WIDTH, first_bit, lane, maximum
from mlsbmp.native.perceptron import Perceptron, aligned, forward
from mlsbmp.native.structs import F64, POINTER, F32x16, Ptr, Struct, data, floats, stack_lanes, view
from mlsbmp.protocols import Array
from mlsbmp.search import car
from mlsbmp.search.escapes import BEARINGS, REACH, SIDE, bearings
from mlsbmp.search.guided import GuidedSearch

INPUTS, HIDDEN = SIDE**2 + BEARINGS, 64

CROWDING = 1.5
"""About what the first expansion adds to the escapes from its square of four cells, in moves."""

_GUESS = 1.0  # The escape of a state that the network has not been asked about.
_BLOCKS, _EACH_HEADING = HIDDEN // WIDTH, car.LAYERS // car.HEADINGS


def car_search(
    grid: Grid, start: Any, goal: Any, weight: float, bounded: bool = True
) -> GuidedSearch:
    """Return a search for the car between two cells, which starts at rest and faces the goal.

    It is focal search with the bound ``weight``; or, if not ``bounded``, weighted A*.
    """
    layer = car.at_rest(math.atan2(goal[1] - start[1], goal[0] - start[0]))
    search = GuidedSearch(car.car(), grid, (*start, layer), (*goal, -1), room=4096)
    search.ratio, search.bound = 1 / (1 + weight), weight * bounded
    return search


@kernel(Bits, INDEX_ROWS, INT, INT, SINGLES)
def _describe(bits: Ptr, states: Array, goal_x: int, goal_y: int, out: Array) -> None:
    for i in range(len(states)):
        x, y = states[i, 0], states[i, 1]
        for row in range(SIDE):
            blocked = window_row(bits, x - REACH, y - REACH + row)
            for k in range(SIDE):
                out[i, row * SIDE + k] = (blocked >> k) & 1
        bearings(goal_x - x, goal_y - y, data(out) + (i * INPUTS + SIDE**2))


def window_inputs(grid: Grid, states: np.ndarray, goal: Any) -> np.ndarray:
    """Return the network's (n, INPUTS) inputs for (n, 3) states: the window, then the bearings."""
    load(_describe)
    out = np.empty((len(states), INPUTS), np.float32)
    _describe(grid.bits, np.ascontiguousarray(states), *goal, out)
    return out


def log_escape(weights: Mapping[str, Any], inputs: Any, layers: Any) -> Any:
    """Return (n,) logarithms of 1 plus the escape, from ``window_inputs``; in numpy or torch."""
    first = inputs @ weights["window"].reshape(INPUTS, -1)
    first = first.reshape(len(inputs), car.HEADINGS, HIDDEN)
    first = first[list(range(len(inputs))), layers // _EACH_HEADING] + weights["layer"][layers]
    return perceptron(weights, "escape", first * (first > 0))[:, 0]


class _CompiledNet(Struct):
    _fields_ = (
        ("bits", Bits),
        ("goal_x", F64),
        ("goal_y", F64),
        ("window", POINTER(F32x16)),  # By heading, then by input.
        ("layer", POINTER(F32x16)),
        ("net", Perceptron),
    )


@kernel(_CompiledNet, STATE, STATE)
def learned_escape(model: Ptr, state: Ptr, out: Ptr) -> bool:
    """Write the network's escape for a state. It agrees with ``log_escape``."""
    x, y, layer, hidden = int(state[0]), int(state[1]), int(state[2]), stack_lanes(_BLOCKS + 1)
    weights = model.window + layer // _EACH_HEADING * INPUTS * _BLOCKS
    row = model.layer + layer * _BLOCKS
    a, b, c, d = row[0], row[1], row[2], row[3]
    for k in range(SIDE):
        blocked = window_row(model.bits, x - REACH, y - REACH + k) & (2**SIDE - 1)
        while blocked:
            row = weights + (k * SIDE + first_bit(blocked)) * _BLOCKS
            blocked = blocked & (blocked - 1)
            a, b, c, d = a + row[0], b + row[1], c + row[2], d + row[3]
    bearings(model.goal_x - x, model.goal_y - y, floats(hidden))
    for k in range(BEARINGS):
        row, value = weights + (SIDE**2 + k) * _BLOCKS, floats(hidden)[k]
        a, b, c, d = a + row[0] * value, b + row[1] * value, c + row[2] * value, d + row[3] * value
    hidden[0], hidden[1] = maximum(a, 0.0), maximum(b, 0.0)
    hidden[2], hidden[3] = maximum(c, 0.0), maximum(d, 0.0)
    forward(model.net, floats(hidden), hidden + _BLOCKS)
    out[0] = math.exp(lane(hidden[_BLOCKS], 0)) - 1
    return True


class EscapeNet(Network):
    """The local heuristic of ``loha``, as ``train("loha")`` returns it."""

    name = "loha"
    role = "heuristic"
    planner = "loha"
    inputs = "car-window-1"

    @functools.cached_property
    def _tables(self) -> tuple:
        window = self.arrays["window"].reshape(INPUTS, car.HEADINGS, HIDDEN).swapaxes(0, 1)
        rows = window, self.arrays["layer"].reshape(car.LAYERS, HIDDEN)
        later_layers = Perceptron.of(self.arrays, "escape", (HIDDEN, 1))
        return *(view(F32x16, aligned(weights)) for weights in rows), later_layers

    def try_out(self) -> None:
        _ = self._tables

    def search(
        self, grid: Grid, start: Any, goal: Any, weight: float, crowding: float = CROWDING
    ) -> GuidedSearch:
        """Return LoHA* for the car. It has yet to be run.

        Args:
            grid: The blocked cells.
            start: The x and y of a cell.
            goal: The x and y of a cell.
            weight: The path costs at most this many times the lattice's optimum.
            crowding: What an expansion adds to the heuristic around it, in moves. The paper has 0.
        """
        load(learned_escape)
        search = car_search(grid, start, goal, weight)
        net = _CompiledNet(grid.bits, *goal, *self._tables)
        return search.with_heuristic(learned_escape, net).lazily(_GUESS, crowding)

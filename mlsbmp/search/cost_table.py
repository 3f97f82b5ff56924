"""Learned heuristic maps for (x, y, heading) search (Takahashi, Sun, Tian and Wang 2019).

What is learned: a table of the cost to the goal from every state of a lattice, which one pass of a
U-Net fills and A* reads. Every move is checked exactly, so a wrong table gives a longer path or a
slower search; with a bound, only the latter.

The paper's network sees the map and the goal alone, and so only maps of the size that it was
trained on. By default ours also sees the distances around obstacles without headings, and learns
what headings add to them. That holds on a map of any size.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import shaped_answer
from mlsbmp.models.network import Network
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import kernel, load
from mlsbmp.native.structs import F32, F64, I64, POINTER, Ptr, Struct, view
from mlsbmp.protocols import Array
from mlsbmp.search.guidance import MULTIPLE
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.primitives import DIRECTIONS, HEADINGS, Primitives

PLANES = {"map": HEADINGS + 4, "distances": HEADINGS + 11}
"""The network's input planes for each kind of input. Its output is added to the first plane."""

# The table covers this many times the points that are nearer to the goal than the start is.
_BEYOND, _AT_LEAST = 1.3, 600
_NEAR = 8.0  # Pitches from the goal, over which the planes that show its heading fade.


def planes(
    valid: np.ndarray, distances: Array, goal: Any, reverses: bool, kind: str = "distances"
) -> np.ndarray:
    """Return the network's (c, h, w) input, padded to a multiple of 16 points.

    Args:
        valid: ``[y, x]``, with a bit for each heading at which the robot is free.
        distances: ``[y, x]``, to the goal around obstacles, in pitches.
        goal: Its x, y and heading, as indices.
        reverses: Whether the robot can drive backward.
        kind: "distances", or "map" for the paper's input without them.
    """
    (height, width), (x, y, heading) = valid.shape, goal
    padded = np.zeros((PLANES[kind], *(-(-n // MULTIPLE) * MULTIPLE for n in valid.shape)), "f4")
    out = padded[:, :height, :width]
    facing = np.divide(DIRECTIONS[heading], math.hypot(*DIRECTIONS[heading]))
    reached = distances < np.inf
    seen = (valid * reached if kind == "distances" else valid).astype(np.uint8)
    out[1:9], out[9] = np.unpackbits(seen[None], axis=0, bitorder="little"), reverses
    out[10:12, y, x] = facing
    if kind == "map":
        out[0] = np.hypot(np.arange(width) - x, np.arange(height)[:, None] - y)
        return padded
    out[0] = np.where(reached, distances, 0)
    around = np.pad(np.where(reached, out[0], np.nan), 1, constant_values=np.nan)
    sides = around[1:-1, 2:], around[1:-1, :-2], around[2:, 1:-1], around[:-2, 1:-1]
    for k, side in enumerate(sides):  # How much nearer each neighbour is.
        out[12 + k] = np.nan_to_num(around[1:-1, 1:-1] - side).clip(-2, 2)
    out[16] = np.exp(-out[0] / _NEAR) * reached
    out[17], out[18] = out[16] * facing[0], out[16] * facing[1]
    return padded


class CostTable(NamedTuple):
    """Costs ``[heading, y, x]`` for a box of the lattice, whose first point is ``corner``."""

    costs: np.ndarray
    corner: tuple[int, int]


def distances_around(
    primitives: Primitives, ends: np.ndarray, should_stop: Callable[[], bool] = lambda: False
) -> tuple[Array, tuple[slice, slice]]:
    """Return the distances to the goal, as far as a little past the start, and their box."""
    search, most, (x, y) = primitives.relaxed(ends[1]), _AT_LEAST, ends[0, :2]
    while search.run(should_stop, most).expansions == most and not search.has_reached(x, y, 0):
        most = int(_BEYOND * most)
    distances = search.run(should_stop, int(_BEYOND * most)).costs()[..., 0]
    rows, columns = (np.flatnonzero((distances < np.inf).any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return distances[box], box


class TableNet(Network):
    """The U-Net of ``learned-astar``, as ``train("learned-astar")`` returns it."""

    name = "learned-astar"
    role = "heuristic"
    planner = "learned-astar"
    inputs = "heading-planes-1"

    def try_out(self) -> None:
        self.predict(np.ones((1, 1), int), np.zeros((1, 1)), (0, 0, 0), True)

    def predict(self, valid: np.ndarray, distances: Array, goal: Any, reverses: bool) -> np.ndarray:
        """Return the costs to the goal ``[heading, y, x]``, in pitches.

        Args:
            valid: ``[y, x]``, with a bit for each heading at which the robot is free.
            distances: ``[y, x]``, to the goal around obstacles. Where they are infinite, so are the
                costs.
            goal: Its x, y and heading, as indices.
            reverses: Whether the robot can drive backward.
        """
        inputs = planes(valid, distances, goal, reverses, self.details["input"])
        costs = self.session.run(None, {"inputs": inputs[None]})[0][0]
        return np.where(distances < np.inf, costs[:, : len(valid), : valid.shape[1]], np.inf)


def table_for(
    model: Any,
    primitives: Primitives,
    ends: np.ndarray,
    should_stop: Callable[[], bool] = lambda: False,
) -> CostTable:
    """Return a model's costs to the goal, for the part of the lattice that a query needs.

    Args:
        model: Any object with ``table(free, distances, goal)``, or with the ``predict`` of a
            ``TableNet``.
        primitives: The robot's lattice.
        ends: The (2, 3) states of the lattice at the start and the goal.
        should_stop: Ends the search for the distances early.
    """
    distances, box = distances_around(primitives, ends, should_stop)
    corner, valid = (int(box[1].start), int(box[0].start)), primitives.valid[box]
    goal = (ends[1] - (*corner, 0)).tolist()
    if not hasattr(model, "table"):
        return CostTable(model.predict(valid, distances, goal, primitives.reverses), corner)
    free = (valid >> np.arange(HEADINGS)[:, None, None] & 1).astype(bool)
    costs = shaped_answer(model.table(free, distances, goal), free.shape, "the table")
    return CostTable(costs, corner)


class _TableReader(Struct):
    _fields_ = (
        ("costs", POINTER(F32)),
        *((name, I64) for name in ("x", "y", "width", "height")),
        *((name, F64) for name in ("goal_x", "goal_y", "beyond")),
    )


@kernel(_TableReader, STATE, STATE)
def read_table(table: Ptr, state: Ptr, out: Ptr) -> bool:
    """Write by how much a state's cost in the table exceeds the straight line to the goal.

    A state outside the table, or with a cost that is not finite, gets ``table.beyond``.
    """
    x, y = int(state[0]) - table.x, int(state[1]) - table.y
    out[0] = table.beyond
    if 0 <= x < table.width and 0 <= y < table.height:
        cost = table.costs[(int(state[2]) * table.height + y) * table.width + x]
        if abs(cost) < table.beyond:  # False for NaN.
            line = math.sqrt((state[0] - table.goal_x) ** 2 + (state[1] - table.goal_y) ** 2)
            out[0] = max(cost - line, 0.0) if line else cost
    return True


def table_search(table: CostTable, primitives: Primitives, ends: np.ndarray) -> GuidedSearch:
    """Return A* between (2, 3) states with a table as its heuristic. It has yet to be run."""
    load(read_table)
    with np.errstate(over="ignore"):
        costs = np.ascontiguousarray(table.costs, np.float32)
    reader = _TableReader(view(F32, costs), *table.corner, *costs.shape[:0:-1], *ends[1, :2], 1e6)
    return primitives.search(*ends).with_heuristic(read_table, reader)

"""The best-first search that learned heuristics guide, on any lattice.

States are taken in the order of ``r * g + (1 - r) * ahead``. Without a model, ``g`` is the cost so
far and ``ahead`` the lattice's lower bound. A model may give *guidance*: a cost for leaving each
cell, which takes the place of the true one in ``g`` and is added to ``ahead``. Or a kernel may add
to ``ahead``.

With a bound w it is focal search (Pearl and Kim 1982): only states whose true cost plus lower bound
is within w times the least such sum may be taken. A state that is reached more cheaply after it was
taken is taken again only when the bound needs it. So the path costs at most w times the lattice's
optimum, whatever the model says.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.maps.raster import Bits
from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import INT, OUT_INDEX_ROWS, kernel, load, routine
from mlsbmp.native.structs import (
    F32,
    F64,
    I32,
    I64,
    POINTER,
    U8,
    Ptr,
    Struct,
    as_table,
    reserve,
    stack_doubles,
    view,
)
from mlsbmp.protocols import Array
from mlsbmp.search.frontier import (
    CLOSED,
    FULL,
    ROUNDING,
    Node,
    gains,
    guidance_at,
    narrow,
    next_node,
    node_of,
    offer,
    slot_of,
)
from mlsbmp.search.lattice import Lattice, is_open

MOST_STATES = 2**24
PAPERS_TIES = 0.001
"""Neural A*'s share of the straight distance, added to the lower bound to break its ties."""

_DONE, _NEEDS_ROOM = range(2)


class Guided(Struct):
    """One search. Set its options, then ``run`` it.

    Args:
        lattice: The moves.
        grid: The blocked cells.
        start: x, y and layer.
        goal: Likewise, with a layer of -1 for any; or None, to reach every state by its cost.
        room: For how many states there is memory at first.

    Attributes:
        ratio: r: 0.5 is A*, 0 is greedy, and 1 / (1 + w) is weighted A*.
        bound: w, or 0 for none.
        beam: How many open states are kept, or 0 for all. It may then miss a path.
        ties: The share of the straight distance that is added to ``ahead``.
        frugal: Whether a state's parent is the truly cheapest, as with a bound, and not the one
            that guidance prefers.
        window: If not 0, a state so many cells from the start along x or y counts as a goal too.
        expansions: How many states were taken, with the goal.
    """

    _fields_ = (
        ("lattice", POINTER(Lattice)),
        ("bits", Bits),
        *((name, I64) for name in ("first", "goal_x", "goal_y", "goal_layer", "aimless")),
        *((name, F64) for name in ("ratio", "bound", "ties", "floor", "order")),
        *(
            (name, I64)
            for name in ("beam", "window", "frugal", "expansions", "found", "count", "room")
        ),
        ("guidance", POINTER(F32)),
        ("stride", I64),  # Of the guidance, or 0 if there is none.
        ("shift", I64),
        ("adviser", ctypes.c_void_p),
        ("subject", ctypes.c_void_p),
        ("advised", I64),
        ("lazy", I64),
        ("guess", F64),
        ("crowding", F64),
        ("crowds", POINTER(U8)),  # The expansions in each square.
        ("check", POINTER(MotionCheck)),
        ("checked", I64),
        ("nodes", POINTER(Node)),
        ("slots", POINTER(I32)),  # A hash table of nodes, each plus 1.
        ("slot_bits", I64),
        ("dense", I64),  # Whether it has a slot for every state.
        ("focal", Heap),
        ("waiting", Heap),  # Open states that are beyond the bound.
        ("anchor", Heap),  # All open states, by their true sum.
        ("anchored", I64),  # Whether that is in order, which it need not be until the bound bites.
    )

    nodes: Any

    def __init__(
        self, lattice: Lattice, grid: Grid, start: Any, goal: Any = None, room: int = 1024
    ) -> None:
        load(*KERNELS)
        super().__init__(
            ctypes.pointer(lattice), grid.bits, ratio=0.5, found=-1, aimless=goal is None
        )
        self._lattice, self._shape = lattice, (grid.height, grid.width, lattice.count)
        self._states = math.prod(self._shape)
        self.first = self._state(*start)
        if goal is not None:
            self._state(goal[0], goal[1], max(goal[2], 0))
            self.goal_x, self.goal_y, self.goal_layer = goal
        self.order = ROUNDING / self._states  # Of equals, the lowest number goes first.
        self.focal, self.waiting, self.anchor = (Heap.holding(room) for _ in range(3))
        self._make_room(room + lattice.most_moves)

    def _state(self, x: int, y: int, layer: int) -> int:
        height, width, layers = self._shape
        if not (0 <= x < width and 0 <= y < height and 0 <= layer < layers):
            raise IndexError(f"{x, y, layer} is outside the lattice")
        return int((y * width + x) * layers + layer)

    def for_query(self, costs: Array, shift: int = 0) -> "Guided":
        """Take guidance ``[y, x]``, with one number for each square of 2 ** shift cells a side.

        What is negative counts as 0, and what is not finite as the dearest.
        """
        if costs.ndim != 2 or any(
            n << shift < side for n, side in zip(costs.shape, self._shape, strict=False)
        ):
            raise IndexError(f"guidance of the shape {costs.shape} does not cover the grid")
        own = np.fmin(np.maximum(costs, 0.0), 1e6).astype(np.float32, order="C")
        self.guidance, self.stride, self.shift = view(F32, own), own.shape[1], shift
        return self

    def advise(self, adviser: Any, subject: Struct) -> "Guided":
        """Take a loaded kernel ``(subject, [x, y, layer], out)`` that adds to ``ahead``."""
        self.adviser, self.subject, self._subject = (
            adviser.address,
            ctypes.addressof(subject),
            subject,
        )
        self.advised = True
        return self

    def lazily(self, guess: float, crowding: float) -> "Guided":
        """Ask for advice only when a state comes to the front, and go by a guess until then.

        Each expansion also adds ``crowding`` to ``ahead`` of the states in its four cells.
        """
        self.lazy, self.guess, self.crowding = True, guess, crowding
        self.crowds = view(U8, np.zeros([n // 2 + 1 for n in self._shape[:2]], np.uint8))
        return self

    def checking(self, check: MotionCheck) -> "Guided":
        """Take a test of each move between two ``[x, y, layer]``, beyond its swept cells."""
        self.check, self.checked, self._check = ctypes.pointer(check), True, check
        return self

    def run(
        self, should_stop: Callable[[], bool] = lambda: False, expansions: int = 2**62
    ) -> "Guided":
        clock, most = Clock.asking(should_stop), self._lattice.most_moves
        while _advance(self, clock, expansions) == _NEEDS_ROOM and self.count < MOST_STATES:
            for name in ("focal", "waiting", "anchor"):
                if (heap := getattr(self, name)).count + most + 1 >= heap.capacity:
                    setattr(self, name, heap.doubled())
            if self.count + most >= self.room:
                self._make_room(4 * self.room)
        return self

    def _make_room(self, room: int) -> None:
        nodes = reserve(Node, room)
        ctypes.memmove(nodes, self.nodes, self.count * ctypes.sizeof(Node))
        self.nodes, self.room, self.slot_bits = nodes, room, room.bit_length() + 1
        self.dense = self._states <= 16 * room
        self.slots = view(
            I32, np.zeros(self._states if self.dense else 2**self.slot_bits, np.int32)
        )
        _enter_all(self)

    @property
    def cost(self) -> float:
        """That of the path, which parents that changed later can make less than its node's."""
        return _walk(self, np.empty((0, 3), np.int64)) if self.found >= 0 else math.inf

    def path(self) -> np.ndarray | None:
        """Return the (n, 3) x, y and layer of the states from start to goal."""
        if self.found < 0:
            return None
        out = np.full((self.expansions + 1, 3), -1)
        _walk(self, out)
        return out[out[:, 0] >= 0][::-1]

    def expanded(self) -> np.ndarray:
        """Return the numbers of the states that were taken, in order, each once."""
        nodes = as_table(self.nodes, self.count)
        taken = nodes[nodes["turn"] >= 0]
        return taken["state"][np.argsort(taken["turn"])]

    def met(self) -> np.ndarray:
        """Return the (n, 3) x, y and layer of all states that it has come upon."""
        y, x, layer = np.unravel_index(as_table(self.nodes, self.count)["state"], self._shape)
        return np.column_stack([x, y, layer])

    def has_met(self, x: int, y: int, layer: int) -> bool:
        nodes = as_table(self.nodes, self.count)
        return bool((nodes["cost"][nodes["state"] == self._state(x, y, layer)] < np.inf).any())

    def edges(self) -> np.ndarray:
        """Return the (n, 2, 3) states that were taken, each after its parent."""
        nodes, places = as_table(self.nodes, self.count), self.met()
        taken = np.flatnonzero(nodes["turn"] > 0)
        return np.stack([places[nodes["parent"][taken]], places[taken]], axis=1)

    def traffic(self) -> np.ndarray:
        """Return ``[y, x, layer]`` of how many taken states' paths pass each, with its own."""
        nodes, out = as_table(self.nodes, self.count), np.zeros(self._states)
        counts, parents = (nodes["turn"] >= 0).astype(int).tolist(), nodes["parent"].tolist()
        for k in np.argsort(-nodes["turn"])[: np.count_nonzero(nodes["turn"] > 0)].tolist():
            counts[parents[k]] += counts[k]
        out[nodes["state"]] = counts
        return out.reshape(self._shape)

    def costs(self) -> Array:
        """Return ``[y, x, layer]`` of the true costs so far; infinite where it has not been."""
        out, nodes = np.full(self._states, np.inf), as_table(self.nodes, self.count)
        out[nodes["state"]] = nodes["cost"]
        return out.reshape(self._shape)


@kernel(Guided)
def _enter_all(search: Ptr) -> None:
    for i in range(search.count):
        search.slots[slot_of(search, search.nodes[i].state)] = i + 1


@routine
def restart(search: Ptr, first: int) -> None:
    """Forget all, and begin from another state."""
    for i in range(search.count - 1, -1, -1):  # Backward, so that each is still found.
        search.slots[slot_of(search, search.nodes[i].state)] = 0
    search.first, search.count, search.expansions, search.found, search.floor = first, 0, 0, -1, 0.0
    search.focal.count, search.waiting.count, search.anchor.count = 0, 0, 0


@routine
def advance(search: Ptr, clock: Ptr, expansions: int) -> int:
    lattice, bits, most = search.lattice, search.bits, search.lattice.most_moves
    cell, layer = divmod(search.first, lattice.count)
    first_y, first_x = divmod(cell, bits.width)
    ends = stack_doubles(6)
    if not search.count:
        search.floor = search.nodes[node_of(search, first_x, first_y, layer)].least
        offer(search, 0, -1, 0.0, 0.0)
    while search.found < 0 and search.expansions < expansions and not clock.stopped:
        spare = min(search.focal.capacity - search.focal.count, search.room - search.count)
        spare = min(spare, search.waiting.capacity - search.waiting.count)
        if min(spare, search.anchor.capacity - search.anchor.count) <= most:
            return _NEEDS_ROOM
        index = next_node(search)
        if index < 0:
            return _NEEDS_ROOM if index == FULL else _DONE
        node = search.nodes + index
        node.status, node.turn = CLOSED, search.expansions if node.turn < 0 else node.turn
        search.expansions += 1
        spend(clock, 1)
        cell, layer = divmod(node.state, lattice.count)
        y, x = divmod(cell, bits.width)
        at_goal = x == search.goal_x and y == search.goal_y and not search.aimless
        outside = 0 < search.window <= max(abs(x - first_x), abs(y - first_y))
        if outside or (at_goal and (search.goal_layer < 0 or search.goal_layer == layer)):
            search.found = index
            break
        rate = guidance_at(search, x, y) if search.stride else 1.0
        for k in range(lattice.layers[layer].first, lattice.layers[layer].last):
            move = lattice.moves + k
            if is_open(lattice, bits, move, x, y):
                after = node_of(search, x + move.dx, y + move.dy, move.layer)
                g, cost = node.g + rate * move.cost, node.cost + move.cost
                if search.checked:  # Only a move that would change something is worth its check.
                    if not gains(search, search.nodes + after, g, cost):
                        continue
                    ends[0], ends[1], ends[2] = x, y, layer
                    ends[3], ends[4], ends[5] = x + move.dx, y + move.dy, move.layer
                    if not motion_free(search.check, clock, ends, ends + 3):
                        continue
                offer(search, after, index, g, cost)
        if search.beam and search.focal.count > search.beam:
            narrow(search)
    return _DONE


@kernel(Guided, Clock, INT)
def _advance(search: Ptr, clock: Ptr, expansions: int) -> int:
    return advance(search, clock, expansions)


@kernel(Guided, OUT_INDEX_ROWS)
def _walk(search: Ptr, out: Array) -> float:
    """Write as many states from the goal back as fit, and return the cost of their moves."""
    lattice, index, count, total = search.lattice, search.found, 0, 0.0
    to_x = to_y = to_layer = 0
    while index >= 0:
        cell, layer = divmod(search.nodes[index].state, lattice.count)
        y, x = divmod(cell, search.bits.width)
        if count < len(out):
            out[count, 0], out[count, 1], out[count, 2] = x, y, layer
        least = math.inf if count else 0.0
        for k in range(lattice.layers[layer].first, lattice.layers[layer].last):
            move = lattice.moves + k
            if x + move.dx == to_x and y + move.dy == to_y and move.layer == to_layer:
                least = min(least, move.cost)
        to_x, to_y, to_layer, total = x, y, layer, total + least
        index, count = search.nodes[index].parent + 0, count + 1
    return total


KERNELS = (_enter_all, _advance, _walk)

"""The best-first search that learned heuristics guide, on any lattice.

States are expanded in the order of ``r * g + (1 - r) * h``. Without a model, ``g`` is the cost so
far and ``h`` the lattice's lower bound. A model may give *guidance*: a cost for leaving each cell,
which takes the place of the true one in ``g`` and is added to ``h``. Or it may be a kernel whose
answer is added to ``h``.

With a bound w it is focal search (Pearl and Kim 1982): a state may be expanded only if its true
cost plus lower bound is within w times the least such sum. A closed state that is reached more
cheaply is expanded again only when the bound needs it. So the path costs at most w times the
lattice's optimum, whatever the model says.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.maps.cost_tiles import CostTiles
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.line_cost import line_cost
from mlsbmp.maps.raster import Bits
from mlsbmp.native import structs
from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import INT, OUT_INDEX_ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, U8, Ptr, Struct
from mlsbmp.protocols import Array
from mlsbmp.search import frontier
from mlsbmp.search.frontier import CLOSED, FULL, ROUNDING, Node
from mlsbmp.search.lattice import Lattice, is_open

MOST_STATES = 2**24
PAPERS_TIES = 0.001
"""Neural A*'s share of the straight distance, added to the lower bound to break its ties."""

_DONE, _NEEDS_ROOM = range(2)


class GuidedSearch(Struct):
    """One search on a lattice. Set its options, then ``run`` it.

    Args:
        lattice: The moves.
        grid: The blocked cells.
        start: The start's x, y and layer.
        goal: The goal's x, y and layer, where a layer of -1 means any. With None the search is
            Dijkstra's, and reaches every state.
        room: For how many states there is memory at first.

    Attributes:
        ratio: The r of the order: 0.5 is A*, 0 is greedy, and 1 / (1 + w) is weighted A*.
        bound: The w of focal search, or 0 for none.
        beam: How many open states are kept, or 0 for all. A beam search may miss a path.
        ties: The share of the straight distance to the goal that is added to ``h``.
        cheapest_parents: Whether a state's parent is the one with the least true cost, and not the
            one that guidance prefers. With a bound it always is.
        window: If not 0, a state so many cells from the start along x or y counts as a goal too.
        expansions: How many states were expanded, the goal included.
    """

    _fields_ = (
        ("lattice", POINTER(Lattice)),
        ("bits", Bits),
        *((name, I64) for name in ("first", "goal_x", "goal_y", "goal_layer", "no_goal")),
        *((name, F64) for name in ("ratio", "bound", "ties", "floor", "order")),
        *((name, I64) for name in ("beam", "window", "cheapest_parents", "expansions")),
        *((name, I64) for name in ("found", "count", "room")),  # ``found`` is a node, or -1.
        ("guidance", POINTER(F32)),
        ("stride", I64),  # Of the guidance, or 0 if there is none.
        ("shift", I64),  # One number of the guidance covers 2 ** shift cells a side.
        ("heuristic", ctypes.c_void_p),  # A kernel, whose first argument is ``subject``.
        ("subject", ctypes.c_void_p),
        ("has_heuristic", I64),
        ("lazy", I64),
        ("guess", F64),
        ("crowding", F64),
        ("crowds", POINTER(U8)),  # The expansions in each square of 2 x 2 cells.
        ("check", POINTER(MotionCheck)),
        ("checked", I64),
        ("tiles", POINTER(CostTiles)),
        ("pitch", I64),  # The map's cells between the lattice's, or 0 if there are no weights.
        ("nodes", POINTER(Node)),
        ("slots", POINTER(I32)),  # A hash table of nodes, each plus 1.
        ("slot_bits", I64),
        ("dense", I64),  # Whether it has a slot for every state.
        ("focal", Heap),
        ("waiting", Heap),  # Open states that are beyond the bound.
        ("anchor", Heap),  # All open states, by their true cost plus admissible heuristic.
        ("anchored", I64),  # Whether ``anchor`` is ordered yet: only the bound needs that.
    )

    nodes: Any

    def __init__(
        self, lattice: Lattice, grid: Grid, start: Any, goal: Any = None, room: int = 1024
    ) -> None:
        load(*KERNELS)
        super().__init__(ctypes.pointer(lattice), grid.bits, ratio=0.5, found=-1)
        self.no_goal = goal is None
        self._lattice, self._shape = lattice, (grid.height, grid.width, lattice.count)
        self._states = math.prod(self._shape)
        self.first = self._state(*start)
        if goal is not None:
            self._state(goal[0], goal[1], max(goal[2], 0))
            self.goal_x, self.goal_y, self.goal_layer = goal
        self.order = ROUNDING / self._states  # Ties go to the state with the lowest number.
        self.focal, self.waiting, self.anchor = (Heap.holding(room) for _ in range(3))
        self._make_room(room + lattice.most_moves)

    def _state(self, x: int, y: int, layer: int) -> int:
        height, width, layers = self._shape
        if not (0 <= x < width and 0 <= y < height and 0 <= layer < layers):
            raise IndexError(f"{x, y, layer} is outside the lattice")
        return int((y * width + x) * layers + layer)

    def with_guidance(self, costs: Array, shift: int = 0) -> "GuidedSearch":
        """Take a guidance cost ``[y, x]`` for each square of ``2 ** shift`` cells a side.

        A negative cost counts as 0, and NaN or infinity as the greatest.
        """
        sides = zip(costs.shape, self._shape, strict=False)
        if costs.ndim != 2 or any(n << shift < side for n, side in sides):
            raise IndexError(f"guidance of the shape {costs.shape} does not cover the grid")
        guidance = np.fmin(np.maximum(costs, 0.0), 1e6).astype(np.float32, order="C")
        self.guidance = structs.view(F32, guidance)
        self.stride, self.shift = guidance.shape[1], shift
        return self

    def with_weights(self, tiles: CostTiles | None, pitch: int = 1) -> "GuidedSearch":
        """Multiply each move's cost by the mean weight of a map's cells along its chord.

        Args:
            tiles: The weights, or None if there are none.
            pitch: How many of the map's cells the lattice's are apart.
        """
        if tiles is not None:
            self.tiles, self.pitch = ctypes.pointer(tiles), pitch
        return self

    def with_heuristic(self, heuristic: Any, subject: Struct) -> "GuidedSearch":
        """Take a loaded kernel ``(subject, [x, y, layer], out)`` whose answer is added to ``h``."""
        self.heuristic = heuristic.address
        self.subject = ctypes.addressof(subject)
        self._subject = subject
        self.has_heuristic = True
        return self

    def lazily(self, guess: float, crowding: float) -> "GuidedSearch":
        """Ask the heuristic kernel about a state only when it comes to the front of the queue.

        Args:
            guess: What stands in for the kernel's answer until then.
            crowding: About what each expansion adds to ``h`` of the states in its 2 x 2 cells.
        """
        self.lazy, self.guess, self.crowding = True, guess, crowding
        self.crowds = structs.view(U8, np.zeros([n // 2 + 1 for n in self._shape[:2]], np.uint8))
        return self

    def checking(self, check: MotionCheck) -> "GuidedSearch":
        """Take a check of each move between two ``[x, y, layer]``, besides its swept cells."""
        self.check, self.checked, self._check = ctypes.pointer(check), True, check
        return self

    def run(
        self, should_stop: Callable[[], bool] = lambda: False, expansions: int = 2**62
    ) -> "GuidedSearch":
        """Search until the goal is found, a stop is asked for, or so many states are expanded.

        It can be called again to go on.
        """
        clock, most = Clock.asking(should_stop), self._lattice.most_moves
        while _advance(self, clock, expansions) == _NEEDS_ROOM and self.count < MOST_STATES:
            for name in ("focal", "waiting", "anchor"):
                if (heap := getattr(self, name)).count + most + 1 >= heap.capacity:
                    setattr(self, name, heap.doubled())
            if self.count + most >= self.room:
                self._make_room(4 * self.room)
        return self

    def _make_room(self, room: int) -> None:
        nodes = structs.reserve(Node, room)
        ctypes.memmove(nodes, self.nodes, self.count * ctypes.sizeof(Node))
        self.nodes, self.room, self.slot_bits = nodes, room, room.bit_length() + 1
        self.dense = self._states <= 16 * room
        slots = self._states if self.dense else 2**self.slot_bits
        self.slots = structs.view(I32, np.zeros(slots, np.int32))
        _rehash(self)

    @property
    def cost(self) -> float:
        """The true cost of the path, or infinity if there is none.

        It is summed along the path, as a parent that changed later leaves the goal's node too dear.
        """
        return _walk(self, np.empty((0, 3), np.int64)) if self.found >= 0 else math.inf

    def path(self) -> np.ndarray | None:
        """Return the (n, 3) x, y and layer of the states from start to goal."""
        if self.found < 0:
            return None
        out = np.full((self.expansions + 1, 3), -1)
        _walk(self, out)
        return out[out[:, 0] >= 0][::-1]

    def expanded(self) -> np.ndarray:
        """Return the numbers of the expanded states, in the order of their first expansion."""
        nodes = structs.as_table(self.nodes, self.count)
        taken = nodes[nodes["rank"] >= 0]
        return taken["state"][np.argsort(taken["rank"])]

    def generated(self) -> np.ndarray:
        """Return the (n, 3) x, y and layer of all states that have a node, in the nodes' order."""
        states = structs.as_table(self.nodes, self.count)["state"]
        y, x, layer = np.unravel_index(states, self._shape)
        return np.column_stack([x, y, layer])

    def has_reached(self, x: int, y: int, layer: int) -> bool:
        """Say whether the search has found some path to a state."""
        nodes = structs.as_table(self.nodes, self.count)
        return bool((nodes["cost"][nodes["state"] == self._state(x, y, layer)] < np.inf).any())

    def edges(self) -> np.ndarray:
        """Return the (n, 2, 3) edges of the search tree: a parent, then an expanded state."""
        nodes, states = structs.as_table(self.nodes, self.count), self.generated()
        taken = np.flatnonzero(nodes["rank"] > 0)
        return np.stack([states[nodes["parent"][taken]], states[taken]], axis=1)

    def traffic(self) -> np.ndarray:
        """Return ``[y, x, layer]``: how many expanded states have each state on their path."""
        nodes, out = structs.as_table(self.nodes, self.count), np.zeros(self._states)
        counts, parents = (nodes["rank"] >= 0).astype(int).tolist(), nodes["parent"].tolist()
        for k in np.argsort(-nodes["rank"])[: np.count_nonzero(nodes["rank"] > 0)].tolist():
            counts[parents[k]] += counts[k]
        out[nodes["state"]] = counts
        return out.reshape(self._shape)

    def costs(self) -> Array:
        """Return the true costs so far ``[y, x, layer]``; infinite for states not reached."""
        out, nodes = np.full(self._states, np.inf), structs.as_table(self.nodes, self.count)
        out[nodes["state"]] = nodes["cost"]
        return out.reshape(self._shape)


@kernel(GuidedSearch)
def _rehash(search: Ptr) -> None:
    for i in range(search.count):
        search.slots[frontier.slot_of(search, search.nodes[i].state)] = i + 1


@routine
def restart(search: Ptr, first: int) -> None:
    """Clear a search, to begin again from another state."""
    for i in range(search.count - 1, -1, -1):  # Backward, so that each is still found.
        search.slots[frontier.slot_of(search, search.nodes[i].state)] = 0
    search.first, search.count, search.expansions, search.found, search.floor = first, 0, 0, -1, 0.0
    search.focal.count, search.waiting.count, search.anchor.count = 0, 0, 0


@inline
def _cost_of(search: Ptr, move: Ptr, x: int, y: int) -> float:
    """Return the true cost of a move from a cell."""
    if not search.pitch:
        return move.cost + 0.0
    pitch = search.pitch
    ax, ay = x * pitch + pitch // 2 + 0.5, y * pitch + pitch // 2 + 0.5
    dx, dy = move.dx * pitch, move.dy * pitch
    cost = line_cost(search.tiles, ax, ay, ax + dx, ay + dy)[0]
    return move.cost * cost / math.sqrt(dx * dx + dy * dy)


@routine
def advance(search: Ptr, clock: Ptr, expansions: int) -> int:
    """Expand states until the search ends, or until its tables need more room."""
    lattice, bits, most = search.lattice, search.bits, search.lattice.most_moves
    cell, layer = divmod(search.first, lattice.count)
    first_y, first_x = divmod(cell, bits.width)
    ends = structs.stack_doubles(6)
    if not search.count:
        search.floor = search.nodes[frontier.node_of(search, first_x, first_y, layer)].h_min
        frontier.update(search, 0, -1, 0.0, 0.0)
    while search.found < 0 and search.expansions < expansions and not clock.stopped:
        spare = min(search.focal.capacity - search.focal.count, search.room - search.count)
        spare = min(spare, search.waiting.capacity - search.waiting.count)
        if min(spare, search.anchor.capacity - search.anchor.count) <= most:
            return _NEEDS_ROOM
        index = frontier.next_node(search)
        if index < 0:
            return _NEEDS_ROOM if index == FULL else _DONE
        node = search.nodes + index
        node.status, node.rank = CLOSED, search.expansions if node.rank < 0 else node.rank
        search.expansions += 1
        spend(clock, 1)
        cell, layer = divmod(node.state, lattice.count)
        y, x = divmod(cell, bits.width)
        at_goal = x == search.goal_x and y == search.goal_y and not search.no_goal
        outside = 0 < search.window <= max(abs(x - first_x), abs(y - first_y))
        if outside or (at_goal and (search.goal_layer < 0 or search.goal_layer == layer)):
            search.found = index
            break
        rate = frontier.guidance_at(search, x, y) if search.stride else 1.0
        for k in range(lattice.layers[layer].first, lattice.layers[layer].last):
            move = lattice.moves + k
            if is_open(lattice, bits, move, x, y):
                after = frontier.node_of(search, x + move.dx, y + move.dy, move.layer)
                step = _cost_of(search, move, x, y)
                g, cost = node.g + rate * step, node.cost + step
                if search.checked:  # Only a move that would change something is worth its check.
                    if not frontier.improves(search, search.nodes + after, g, cost):
                        continue
                    ends[0], ends[1], ends[2] = x, y, layer
                    ends[3], ends[4], ends[5] = x + move.dx, y + move.dy, move.layer
                    if not motion_free(search.check, clock, ends, ends + 3):
                        continue
                frontier.update(search, after, index, g, cost)
        if search.beam and search.focal.count > search.beam:
            frontier.trim_to_beam(search)
    return _DONE


@kernel(GuidedSearch, Clock, INT)
def _advance(search: Ptr, clock: Ptr, expansions: int) -> int:
    return advance(search, clock, expansions)


@kernel(GuidedSearch, OUT_INDEX_ROWS)
def _walk(search: Ptr, out: Array) -> float:
    """Write as many states from the goal back as fit, and return the cost of their moves."""
    lattice, index, count, total = search.lattice, search.found, 0, 0.0
    to_x = to_y = to_layer = 0
    while index >= 0:
        cell, layer = divmod(search.nodes[index].state, lattice.count)
        y, x = divmod(cell, search.bits.width)
        if count < len(out):
            out[count, 0], out[count, 1], out[count, 2] = x, y, layer
        cheapest = math.inf if count else 0.0
        for k in range(lattice.layers[layer].first, lattice.layers[layer].last):
            move = lattice.moves + k
            if x + move.dx == to_x and y + move.dy == to_y and move.layer == to_layer:
                cheapest = min(cheapest, _cost_of(search, move, x, y))
        to_x, to_y, to_layer, total = x, y, layer, total + cheapest
        index, count = search.nodes[index].parent + 0, count + 1
    return total


KERNELS = (_rehash, _advance, _walk)

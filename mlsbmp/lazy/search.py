"""One query's work on a roadmap: joining its ends, checking, and growing denser."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import shaped_answer
from mlsbmp.geometry.space import Space
from mlsbmp.lazy import loop
from mlsbmp.lazy.edge_features import COLUMNS, MEMORY, Evidence
from mlsbmp.lazy.graph import BLOCKED, FREE, Graph, Visit, link
from mlsbmp.lazy.joins import Joins
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.lazy.roadmap import MAX_NODES, LazyRoadmap, edges_to, neighbour_count
from mlsbmp.native.calls import Clock, MotionCheck
from mlsbmp.native.heap import Heap
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.structs import F32, F64, I32, I64, U8, F32x16, reserve
from mlsbmp.protocols import Array

KERNELS = (link, loop.run)
_FIRST_GROWTH = 256


def _pointer(element: Any, array: np.ndarray) -> Any:
    """Point into an array of any length, which the caller has to keep alive."""
    return array.ctypes.data_as(ctypes.POINTER(element))


class LazySPSearch:
    """LazySP between a query's starts and goals.

    Args:
        roadmap: The roadmap. It is not changed, unless ``keep`` is called.
        space: The space that it lies in.
        ends: The (n, d) valid starts, then the goals.
        starts: How many of the ends are starts.
        selector: One of ``loop.RULES``, or any object with ``score``.

    Attributes:
        nodes: The (n, d) states of the roadmap, then the ends, then those that were added.
        edges: (m, 2) indices of nodes: the roadmap's edges, then the others.
        growth: How many nodes ``grow`` adds next.
        disagreements: How many checks each training world has contradicted. Setting one to infinity
            leaves that world out.
    """

    def __init__(
        self, roadmap: LazyRoadmap, space: Space, ends: Array, starts: int, selector: Any
    ) -> None:
        self._shared, self._space, self._ends, self._starts = roadmap, space, ends, starts
        self._roadmap = roadmap = roadmap.copy()  # Another thread's query may make it denser.
        first = len(roadmap.nodes)
        self.nodes = np.concatenate([roadmap.nodes, ends])
        self._points = _points_of(self.nodes, space)
        joins = Joins.of(roadmap, space, self._points, starts)
        self.edges = np.concatenate([roadmap.edges, joins.edges], dtype=np.int32)
        self._known = np.zeros(len(self.nodes), np.uint8), np.zeros(2 * len(self.edges), np.uint8)
        self._known[0][first:], self._known[0][joins.twins] = FREE, BLOCKED
        self._similar = np.arange(len(self.edges), dtype=np.int32)
        self._similar[len(roadmap.edges) :] = joins.similar
        self._similar[self._similar >= len(roadmap.blocked) - roadmap.known_nodes] = -1
        self._tallies, self.growth = np.zeros(2 * len(self.nodes), np.int64), _FIRST_GROWTH
        self.disagreements = np.zeros(roadmap.blocked.shape[1])
        self._evidence = Evidence(
            len(self.disagreements),
            roadmap.known_nodes,
            len(self._similar),
            _pointer(I32, self._similar),
            _pointer(U8, roadmap.blocked),
            _pointer(F64, self.disagreements),
            reserve(F32x16, 3 * MEMORY // WIDTH * self._points.shape[1]),
        )
        some = self._points[self.edges[:: max(len(self.edges) // 64, 1)]]
        self._evidence.edge_length = np.linalg.norm(some[:, 0] - some[:, 1], axis=1).mean() or 1.0
        self.selector = _selector(selector)
        self._graph: Graph | None = None

    def run(self, check: MotionCheck, clock: Clock, most: int) -> int:
        """Make at most so many checks; return ``loop.SOLVED``, ``NO_PATH`` or ``STOPPED``."""
        self._graph = graph = self._graph or self._linked()
        graph.clock = ctypes.pointer(clock)
        return loop.run(graph, self._evidence, self.selector, check, min(most, 2**61))

    def _linked(self) -> Graph:
        space, n, arcs = self._space, len(self.nodes), 2 * len(self.edges)
        lengths, first, two_way = np.empty(arcs), len(self._roadmap.nodes), True
        if not space.flat:
            lengths = self._roadmap.lengths(space, self.nodes, self.edges)
            two_way = np.allclose(lengths[:, 0], lengths[:, 1], rtol=1e-9, atol=0)
        graph = Graph(
            *(space.dimension, self._points.shape[1], n, arcs),
            *(first, first + self._starts, first + len(self._ends)),
            *(_pointer(F64, self.nodes), _pointer(F64, self._points), _pointer(I32, self.edges)),
            *(reserve(I32, arcs), _pointer(F64, lengths), two_way),
            *(_pointer(U8, known) for known in self._known),
            *(reserve(Visit, n), reserve(I32, n), Heap.holding(arcs + n)),
            path=reserve(I32, n),
        )
        graph.owner = lengths
        self._evidence.tallies = _pointer(I64, self._tallies)
        self.selector.detours = reserve(F64, 2 * n)
        link(graph, space.bounds, space.flat)
        return graph

    @property
    def arcs(self) -> list[int]:
        """The arcs of the latest shortest path."""
        return self._graph.path[: self._graph.steps] if self._graph else []

    def states_of(self, arcs: Any) -> Array:
        """Return the (n, 2, d) states at the tails and heads of some arcs."""
        arcs = np.asarray(arcs, int)
        return self.nodes[self.edges.ravel()[np.column_stack([arcs, arcs ^ 1])]]

    def free_edges(self) -> Array:
        """Return the (n, 2, d) ends of the edges that were checked and are free."""
        return self.states_of(np.flatnonzero(self._known[1][::2] == FREE) * 2)

    def block(self, arc: int) -> None:
        """Rule out an arc, whatever its check said."""
        self._known[1][arc] = BLOCKED

    def grow(self, rng: np.random.Generator, should_stop: Callable[[], bool]) -> None:
        """Add twice as many nodes as the last time: uniform ones, and some around the ends.

        Where they go does not depend on what was checked, and so not on the selector.
        """
        space, count, self.growth = self._space, self.growth, min(2 * self.growth, 2**15)
        states, near = space.sample(count, rng), count // (2 if space.dimension > 3 else 4)
        ends = self._ends[rng.integers(len(self._ends), size=near)]
        offsets = states[:near] - space.bounds.mean(axis=1)
        states[:near] = space.clipped(ends + offsets * 0.6 * 40 ** -rng.random((near, 1)))
        self._add(states, np.empty((0, 2), np.int32), should_stop)

    def add_path(self, path: Array) -> None:
        """Add the waypoints and edges of a path from a start to a goal."""
        ends, first = self._ends.tolist(), len(self._roadmap.nodes)
        start = first + ends.index(path[0].tolist())
        goal = first + ends.index(path[-1].tolist(), self._starts)
        nodes = [start, *range(len(self.nodes), len(self.nodes) + len(path) - 2), goal]
        self._add(path[1:-1], np.sort(np.column_stack([nodes[:-1], nodes[1:]]))[:, ::-1], bool)

    def _add(self, states: Array, edges: np.ndarray, should_stop: Callable[[], bool]) -> None:
        space, first, count = self._space, len(self.nodes), len(states)
        self.nodes = np.concatenate([self.nodes, states])
        self._points = _points_of(self.nodes, space)
        added = edges_to(self._points, first, neighbour_count(space), should_stop)
        if len(edges):
            added = np.unique(np.concatenate([added, edges]), axis=0)
        self.edges, self._graph = np.concatenate([self.edges, added], dtype=np.int32), None
        nodes, arcs = self._known
        self._known = np.pad(nodes, (0, count)), np.pad(arcs, (0, 2 * len(added)))
        self._tallies = np.pad(self._tallies, (0, 2 * count))

    def keep(self) -> None:
        """Leave the roadmap as dense as it has become, unless that is past its limit."""
        if self.growth > _FIRST_GROWTH and len(self.nodes) <= MAX_NODES:
            vars(self._shared).update(nodes=self.nodes, edges=self.edges)


def _points_of(nodes: Array, space: Space) -> Array:
    return nodes if space.flat and not space.is_weighted else space.embedded(nodes)


def _selector(given: Any) -> loop.SelectorState:
    features = np.empty((loop.MOST_CANDIDATES, COLUMNS), np.float32)
    scores, steps = np.empty(len(features)), np.empty(len(features), np.int64)
    state = loop.SelectorState(loop.NETWORK, owner=(features, scores, steps))
    state.steps = _pointer(I64, steps)
    state.scores, state.features = _pointer(F64, scores), _pointer(F32, features)
    if isinstance(given, str):
        state.rule = loop.RULES.index(given)
    elif type(given) is EdgePolicy:  # Its ``score``, compiled. A subclass may have another.
        state.net = ctypes.pointer(given.compiled)
    else:
        # By its address, as a cycle through the structure could not be collected.
        count = I64.from_address(ctypes.addressof(state) + loop.SelectorState.count.offset)
        state.rule, state.ask = loop.PYTHON, functools.partial(_ask, given, count, features, scores)
    return state


def _ask(selector: Any, count: Any, features: np.ndarray, scores: Array) -> None:
    n = count.value
    given = selector.score(features[:n].astype(float))
    scores[:n] = shaped_answer(given, (n,), "the edge selector's score")

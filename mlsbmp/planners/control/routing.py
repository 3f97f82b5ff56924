"""One query's way through a roadmap, by lazy search: only edges on the best route are tried."""

from dataclasses import dataclass

import numpy as np

from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INDEX_ROW, OUT_ROW, ROW, kernel
from mlsbmp.native.structs import Ptr
from mlsbmp.planners.control import landmarks, wavefront
from mlsbmp.planners.control.landmarks import NEIGHBOURS
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.control.wavefront import FAILED, RoadmapGraph
from mlsbmp.protocols import Array


@kernel(Heap, INDEX_ROW, INDEX_ROW, ROW, OUT_ROW)
def spread_lengths(heap: Ptr, firsts: Array, sources: Array, steps: Array, lengths: Array) -> None:
    """Run Dijkstra's search backward, from the places whose ``lengths`` to the goal are finite.

    Edges ``firsts[k]`` up to ``firsts[k + 1]`` lead from their ``sources`` into place k. Importing
    scipy for its own search would take longer than most queries do.
    """
    for place in range(len(lengths)):
        if lengths[place] < np.inf:
            push(heap, lengths[place], place)
    while heap.count:
        length, place = heap.entries[0].key, pop(heap)
        if length > lengths[place]:
            continue
        for edge in range(firsts[place], firsts[place + 1]):
            if length + steps[edge] < lengths[sources[edge]]:
                lengths[sources[edge]] = length + steps[edge]
                push(heap, length + steps[edge], sources[edge])


@dataclass(frozen=True)
class _Links:
    """Edges between the start, or the goal, and the landmarks around it."""

    end: Array
    leaves: bool
    nodes: np.ndarray
    costs: Array
    tried: set[int]


class Routing:
    """Joins a query's ends to a graph with (k, n) states."""

    def __init__(self, search: ControlSearch, graph: RoadmapGraph, states: Array) -> None:
        self._search, self._graph, self._states = search, graph, states
        self._given = (
            graph,
            search.controllers.controller,
            search.validator.propagator,
            search.clock,
        )
        self._first, self._last = (
            self._links(search.problem.start, True),
            self._links(search.problem.goal, False),
        )
        self._nodes = np.empty(len(states), np.int64)
        self.is_cut_off = False

    def route(self, searches: int) -> np.ndarray | None:
        """Return the best route whose edges have all been tried, if so many searches find it.

        The graph is left with the wavefront of the last search.
        """
        first, last, self.is_cut_off = self._first, self._last, False
        self._graph.credit = searches // 2
        for _ in range(searches):
            link = wavefront.spread(
                *self._given, first.end, first.nodes, first.costs, last.nodes, last.costs
            )
            if link < 0 or self._graph.credit < 0:
                self.is_cut_off = True
                break
            count, failed = wavefront.try_route(*self._given, first.nodes[link], self._nodes)
            nodes = self._nodes[:count]
            if self._holds(first, nodes[0]) & self._holds(last, nodes[-1]) and not failed:
                self._search.query.lap("route")
                return nodes.copy()
        self._search.query.lap("route")
        return None

    def shortest(self, places: Array, pairs: np.ndarray) -> float:
        """Return the length of the shortest way by lines of sight, ignoring the dynamics."""
        points, (a, b) = places[:, :2] @ [1, 1j], pairs.T
        first, last = (links.nodes // self._graph.ways for links in (self._first, self._last))
        lengths = np.full(len(points), np.inf)
        lengths[last] = np.abs(points[last] - complex(*self._last.end[:2]))
        edges = np.searchsorted(b, np.arange(len(points) + 1)), a.astype(np.int64)
        heap = Heap.holding(len(points) + len(pairs))
        spread_lengths(heap, *edges, np.abs(points[a] - points[b]), lengths)
        lengths = lengths[first] + np.abs(points[first] - complex(*self._first.end[:2]))
        return lengths.min(initial=np.inf)

    def condemn(self, nodes: np.ndarray, leg: int) -> None:
        """Fail the edge into one of the last route's nodes; after them all, that into the goal."""
        if 0 < leg < len(nodes):
            self._graph.tried[self._graph.via[nodes[leg - 1]]] = FAILED
        else:
            links, node = (self._last, nodes[-1]) if leg else (self._first, nodes[0])
            links.costs[links.nodes == node] += self._graph.penalty

    def _links(self, end: Array, leaves: bool) -> _Links:
        (graph, controller, propagator, clock), places = self._given, np.full((1, NEIGHBOURS), -1)
        landmarks.sighted(graph.places.contents, propagator, clock, end[None], places)
        nodes = (places[places >= 0, None] * graph.ways + np.arange(graph.ways)).ravel()
        nodes = nodes[~np.isnan(self._states[nodes, 0])]
        wavefront.estimate_links(
            graph, controller, propagator, end, leaves, nodes, costs := np.empty(len(nodes))
        )
        return _Links(end, leaves, nodes, costs, set())

    def _holds(self, links: _Links, node: int) -> bool:
        """Try a link, once."""
        if node in links.tried:
            return True
        links.tried.add(node)
        k, own = int(np.argmax(links.nodes == node)), self._states[node]
        a, b = (links.end, own) if links.leaves else (own, links.end)
        if not (passed := wavefront.try_link(*self._given, a, b, links.leaves, links.costs[k])):
            links.costs[k] += self._graph.penalty
        return passed

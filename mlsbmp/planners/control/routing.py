"""One query's route through a roadmap, by lazy search: only edges on the best route are tried."""

from dataclasses import dataclass

import numpy as np

from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INDEX_ROW, OUT_ROW, ROW, kernel
from mlsbmp.native.structs import Ptr
from mlsbmp.planners.control import landmarks, roadmap_graph, wavefront
from mlsbmp.planners.control.landmarks import NEIGHBOURS
from mlsbmp.planners.control.roadmap_graph import FAILED, RoadmapGraph
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.protocols import Array


@kernel(Heap, INDEX_ROW, INDEX_ROW, ROW, OUT_ROW)
def spread_lengths(heap: Ptr, firsts: Array, sources: Array, steps: Array, lengths: Array) -> None:
    """Run Dijkstra backward, from the milestones whose ``lengths`` to the goal are finite.

    Edges ``firsts[k]`` up to ``firsts[k + 1]`` lead from their ``sources`` into milestone k.
    Importing scipy for its search would take longer than most queries do.
    """
    for milestone in range(len(lengths)):
        if lengths[milestone] < np.inf:
            push(heap, lengths[milestone], milestone)
    while heap.count:
        length, milestone = heap.entries[0].key, pop(heap)
        if length > lengths[milestone]:
            continue
        for edge in range(firsts[milestone], firsts[milestone + 1]):
            if length + steps[edge] < lengths[sources[edge]]:
                lengths[sources[edge]] = length + steps[edge]
                push(heap, length + steps[edge], sources[edge])


@dataclass(frozen=True)
class _Links:
    """The edges between the start or the goal and the landmarks around it.

    Attributes:
        end: The start or the goal.
        leaves: Whether it is the start.
        nodes: The landmarks.
        costs: The steps of each link, with a penalty once it has failed.
        tried: The landmarks whose links have been tried.
    """

    end: Array
    leaves: bool
    nodes: np.ndarray
    costs: Array
    tried: set[int]


class Routing:
    """Joins a query's ends to a roadmap's graph, whose landmarks are (k, n) ``states``.

    Attributes:
        is_cut_off: Whether the last ``route`` found the goal out of reach, or too many edges
            failing.
    """

    def __init__(self, search: ControlSearch, graph: RoadmapGraph, states: Array) -> None:
        self._search, self.graph, self._states = search, graph, states
        self._given = graph, search.controller, search.propagator, search.clock
        self._first = self._links(search.problem.start, True)
        self._last = self._links(search.problem.goal, False)
        self._nodes = np.empty(len(states), np.int64)
        self.is_cut_off = False

    def route(self, searches: int) -> np.ndarray | None:
        """Return the best route whose edges have all been tried, if so many searches find it.

        The graph is left with the wavefront of the last search.
        """
        first, last, self.is_cut_off = self._first, self._last, False
        self.graph.credit = searches // 2
        for _ in range(searches):
            ends = first.end, first.nodes, first.costs, last.nodes, last.costs
            link = wavefront.spread(*self._given, *ends)
            if link < 0 or self.graph.credit < 0:
                self.is_cut_off = True
                break
            count, failed = roadmap_graph.try_route(*self._given, first.nodes[link], self._nodes)
            nodes = self._nodes[:count]
            if self._try_link(first, nodes[0]) & self._try_link(last, nodes[-1]) and not failed:
                self._search.query.lap("route")
                return nodes.copy()
        self._search.query.lap("route")
        return None

    def shortest(self, milestones: Array, pairs: np.ndarray) -> float:
        """Return the length of the shortest route by lines of sight, ignoring the dynamics."""
        points, (a, b) = milestones[:, :2] @ [1, 1j], pairs.T
        first, last = (links.nodes // self.graph.headings for links in (self._first, self._last))
        lengths = np.full(len(points), np.inf)
        lengths[last] = np.abs(points[last] - complex(*self._last.end[:2]))
        edges = np.searchsorted(b, np.arange(len(points) + 1)), a.astype(np.int64)
        heap = Heap.holding(len(points) + len(pairs))
        spread_lengths(heap, *edges, np.abs(points[a] - points[b]), lengths)
        lengths = lengths[first] + np.abs(points[first] - complex(*self._first.end[:2]))
        return lengths.min(initial=np.inf)

    def fail_edge(self, nodes: np.ndarray, leg: int) -> None:
        """Mark as failed the edge into ``nodes[leg]`` of the last route, or that into the goal."""
        if 0 < leg < len(nodes):
            self.graph.tried[self.graph.via[nodes[leg - 1]]] = FAILED
        else:
            links, node = (self._last, nodes[-1]) if leg else (self._first, nodes[0])
            links.costs[links.nodes == node] += self.graph.penalty

    def _links(self, end: Array, leaves: bool) -> _Links:
        graph, controller, propagator, clock = self._given
        near = np.full((1, NEIGHBOURS), -1)
        landmarks.find_visible(graph.milestones.contents, propagator, clock, end[None], near)
        nodes = (near[near >= 0, None] * graph.headings + np.arange(graph.headings)).ravel()
        nodes = nodes[~np.isnan(self._states[nodes, 0])]
        costs = np.empty(len(nodes))
        roadmap_graph.estimate_links(graph, controller, propagator, end, leaves, nodes, costs)
        return _Links(end, leaves, nodes, costs, set())

    def _try_link(self, links: _Links, node: int) -> bool:
        """Try a link, and say whether it passed. One that was tried before counts as passed."""
        if node in links.tried:
            return True
        links.tried.add(node)
        k, landmark = int(np.argmax(links.nodes == node)), self._states[node]
        a, b = (links.end, landmark) if links.leaves else (landmark, links.end)
        if not (passed := roadmap_graph.try_link(*self._given, a, b, links.leaves, links.costs[k])):
            links.costs[k] += self.graph.penalty
        return passed

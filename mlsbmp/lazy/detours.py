"""The detour of each edge of a shortest path: the shortest path without that edge.

All are found at once. A detour leaves the tree of shortest paths from the start by one arc, and
from there takes the shortest way to the goal (Malik, Mittal and Gupta 1989). That is exact if an
edge is equally long both ways. Only nodes that a slightly longer path could visit are looked at.
"""

import math

from mlsbmp.lazy.graph import BLOCKED, UNKNOWN, search
from mlsbmp.native.heap import pop, push
from mlsbmp.native.kernels import routine
from mlsbmp.native.structs import Ptr

_LONGEST = 0.04  # Longer detours, as shares of the path's length, count as this long.


@routine
def _label(graph: Ptr, count: int) -> None:
    """Note where each expanded node's way from the start leaves the path, and count its arcs."""
    visits = graph.visits
    for i in range(count):
        visit = visits + graph.expanded[i]
        visit.step, visit.back, visit.unchecked, visit.arcs = -1, math.inf, 0, 0
        visit.done = 0
    for step in range(graph.steps):
        visits[graph.tails[graph.path[step] ^ 1]].step = step + 1
    for i in range(count):  # Parents come first.
        visit = visits + graph.expanded[i]
        if visit.arc < 0:
            visit.step = 0
            continue
        parent = visits + graph.tails[visit.arc]
        visit.unchecked = parent.unchecked + (graph.arcs[visit.arc] == UNKNOWN)
        visit.arcs = parent.arcs + 1
        if visit.step < 0:
            visit.step = parent.step


@routine
def find_detours(graph: Ptr, out: Ptr) -> None:
    """Write two numbers for each step of the shortest path.

    They are how much longer the step's detour is, from 0 to 1, and the share of that detour's arcs
    that are unchecked.
    """
    visits, heap, most = graph.visits, graph.heap, graph.cost * (1 + _LONGEST)
    _label(graph, search(graph, most, False))
    mark, heap.count = -graph.searches, 0
    for step in range(graph.steps):
        out[2 * step], out[2 * step + 1] = most, 1.0
    for node in range(graph.first_goal, graph.past_goals):
        if visits[node].search == mark:
            visits[node].back, visits[node].unchecked_on, visits[node].arcs_on = 0.0, 0, 0
            push(heap, visits[node].cost, node)
    while heap.count:
        head = visits + pop(heap)
        if head.done:
            continue
        head.done, twin = 1, head.first + 0
        while twin >= 0:
            arc, node = twin ^ 1, graph.tails[twin ^ 1] + 0
            twin = graph.following[twin] + 0
            tail = visits + node
            back = head.back + graph.lengths[arc]
            if graph.arcs[arc] == BLOCKED or tail.search != mark or tail.cost + back >= most:
                continue
            unchecked = head.unchecked_on + (graph.arcs[arc] == UNKNOWN)
            if not tail.done and back < tail.back:
                tail.back, tail.unchecked_on, tail.arcs_on = back, unchecked, head.arcs_on + 1
                push(heap, tail.cost + back, node)
            for step in range(tail.step, head.step):
                if arc != graph.path[step] and tail.cost + back < out[2 * step]:
                    out[2 * step] = tail.cost + back
                    arcs = tail.arcs + 1 + head.arcs_on
                    out[2 * step + 1] = (tail.unchecked + unchecked) / arcs
    for step in range(graph.steps):
        extra = max(out[2 * step] - graph.cost, 0.0)
        out[2 * step] = math.sqrt(extra / (most - graph.cost + 1e-300))

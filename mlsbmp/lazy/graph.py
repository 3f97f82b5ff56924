"""A roadmap during one query, and the shortest path among the edges that may still be free.

Edge e is two arcs: 2 e leads from its first node to its second, and 2 e + 1 back. Edges are only
ever removed, so what one search learns about the distances to the goal stays a lower bound for the
next (Adaptive A*, Koenig and Likhachev 2005).
"""

import math

from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import BOOL, ROWS, inline, kernel, routine
from mlsbmp.native.structs import F64, I32, I64, POINTER, U8, Ptr, Struct, data
from mlsbmp.protocols import Array

UNKNOWN, FREE, BLOCKED = range(3)


class Visit(Struct):
    """What the searches have found out about one node."""

    _fields_ = (
        ("cost", F64),
        ("rest", F64),  # The heuristic: at most the distance to a goal.
        ("search", I64),  # The number of the last search that reached it; negated once expanded.
        ("arc", I32),  # The arc that it was reached by.
        ("first", I32),  # The first of the arcs that leave it.
        # For the detours: the way on to a goal, and the counts of arcs before and after.
        ("back", F64),
        *((name, I32) for name in ("step", "done", "arcs", "unchecked", "arcs_on", "unchecked_on")),
    )


class Graph(Struct):
    """A roadmap's nodes and arcs. A query's starts and then its goals are consecutive nodes."""

    _fields_ = (
        *((name, I64) for name in ("dimension", "width", "node_count", "arc_count")),
        *((name, I64) for name in ("first_start", "first_goal", "past_goals")),
        ("states", POINTER(F64)),
        ("points", POINTER(F64)),  # Their embeddings, of ``width`` numbers.
        ("tails", POINTER(I32)),  # Per arc.
        ("following", POINTER(I32)),  # The next arc with the same tail, or -1.
        ("lengths", POINTER(F64)),
        ("two_way", I64),  # Whether an arc's check also holds for the way back.
        ("nodes", POINTER(U8)),  # UNKNOWN, FREE or BLOCKED; and so for the arcs.
        ("arcs", POINTER(U8)),
        ("visits", POINTER(Visit)),
        ("expanded", POINTER(I32)),
        ("heap", Heap),
        ("searches", I64),
        ("clock", POINTER(Clock)),
        ("path", POINTER(I32)),  # The arcs of the shortest path.
        ("steps", I64),
        ("cost", F64),
    )


@inline
def _distance(points: Ptr, width: int, a: int, b: int) -> float:
    total = 0.0
    for k in range(width):
        total += (points[a * width + k] - points[b * width + k]) ** 2
    return math.sqrt(total)


@kernel(Graph, ROWS, BOOL)
def link(graph: Ptr, bounds: Array, flat: bool) -> None:
    """Chain each node's arcs and block what is out of bounds. In R^d, also measure the arcs."""
    d, limits = graph.dimension, data(bounds)
    for node in range(graph.node_count):
        visit = graph.visits + node
        visit.first, visit.search, visit.rest = -1, 0, math.inf if flat else 0.0
        for goal in range(graph.first_goal, graph.past_goals if flat else 0):
            visit.rest = min(visit.rest, _distance(graph.states, d, node, goal) * (1 - 1e-12))
        for k in range(0 if graph.nodes[node] else d):
            if not limits[2 * k] <= graph.states[node * d + k] <= limits[2 * k + 1]:
                graph.nodes[node] = BLOCKED
    for arc in range(graph.arc_count):
        visit = graph.visits + graph.tails[arc]
        graph.following[arc], visit.first = visit.first, arc
        if flat and arc & 1:
            length = _distance(graph.states, d, graph.tails[arc] + 0, graph.tails[arc - 1] + 0)
            graph.lengths[arc], graph.lengths[arc - 1] = length, length


@routine
def search(graph: Ptr, most: float, to_goal: bool) -> int:
    """Expand the nodes on paths that may cost less than ``most``, and return how many.

    With ``to_goal``, the last of them is the nearest goal, if there is a way to one.
    """
    visits, heap, count = graph.visits, graph.heap, 0
    graph.searches += 1
    mark, heap.count = graph.searches, 0
    for node in range(graph.first_start, graph.first_goal):
        visits[node].cost, visits[node].arc, visits[node].search = 0.0, -1, mark
        push(heap, visits[node].rest, node)
    while heap.count:
        node = pop(heap)
        visit = visits + node
        if visit.search != mark:
            continue
        visit.search, graph.expanded[count], count = -mark, node, count + 1
        if to_goal and graph.first_goal <= node < graph.past_goals:
            break
        arc = visit.first + 0
        while arc >= 0:
            head = graph.tails[arc ^ 1] + 0
            if graph.arcs[arc] != BLOCKED and graph.nodes[head] != BLOCKED:
                other, cost = visits + head, visit.cost + graph.lengths[arc]
                better = abs(other.search) != mark or (other.search == mark and cost < other.cost)
                if better and cost + other.rest < most:
                    other.cost, other.arc, other.search = cost, arc, mark
                    push(heap, cost + other.rest, head)
            arc = graph.following[arc] + 0
    spend(graph.clock, 1 + count // 8)
    return count


@routine
def find_path(graph: Ptr) -> bool:
    """Write the shortest path to ``graph.path``, and say whether there is one."""
    count = search(graph, math.inf, True)
    goal = graph.expanded[count - 1] + 0
    if not graph.first_goal <= goal < graph.past_goals:
        return False
    for i in range(count):
        visit = graph.visits + graph.expanded[i]
        visit.rest = max(visit.rest, graph.visits[goal].cost - visit.cost)
    graph.cost, graph.steps, arc = graph.visits[goal].cost, 0, graph.visits[goal].arc + 0
    while arc >= 0:
        graph.steps, arc = graph.steps + 1, graph.visits[graph.tails[arc]].arc + 0
    arc = graph.visits[goal].arc + 0
    for i in range(graph.steps - 1, -1, -1):
        graph.path[i], arc = arc, graph.visits[graph.tails[arc]].arc + 0
    return True

"""The RRT* loop (Karaman and Frazzoli 2011), on any motion check and any samples.

It rewires among the k nearest nodes. Unlike a radius, k needs no knowledge of how dense the samples
are, so learned ones cannot shrink the neighbourhood where only uniform ones fall.
"""

import math

from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import INT, ROW, ROWS, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_integers
from mlsbmp.planners.core.metric import Metric, blend, copy, distance, least_distance
from mlsbmp.planners.core.neighbours import clear, find_nodes
from mlsbmp.planners.geometric.rrt_star_tree import (
    RRTStarTree,
    add,
    edge_cost,
    is_full,
    nearest_end,
    rewire,
    try_goal,
)
from mlsbmp.protocols import Array

_MOST = 96  # More neighbours than the fullest tree asks for.
_REWIRING = 1.1 * math.e  # k is this times (1 + 1 / d) log n.
_TRIES = 8  # A sample that so many of its nearest nodes cannot reach is given up.
_DEAR = 100  # With a check that takes so many microseconds, only two are tried.
_PART_WAY = 0.25  # Until there is a path, a state this far toward it is tried instead.


@routine
def _neighbours(rrt: Ptr, metric: Ptr, state: Ptr, near: Ptr, edges: Ptr) -> int:
    """Write the nearest nodes in order; return how many, or 0 if one is at the very state."""
    most = int(_REWIRING * (1 + 1 / metric.dimension) * math.log(rrt.tree.count + 1)) + 1
    count = find_nodes(rrt.index, rrt.tree, metric, state, min(most, _MOST), near, edges)
    return count if count and edges[0] > 0 else 0


@routine
def _join(
    rrt: Ptr, metric: Ptr, state: Ptr, near: Ptr, count: int, limit: float, check: Ptr, clock: Ptr
) -> int:
    """Add a state under its cheapest neighbour in sight, if that keeps it below a cost.

    Return the new node; or -1 if none is in sight, or -2 if it would cost too much.
    """
    states, nodes, d = rrt.tree.states, rrt.nodes, metric.dimension
    parent, costs = -1, stack_doubles(_MOST)
    for i in range(min(count, _TRIES if check.cost < _DEAR else 2)):
        if motion_free(check, clock, states + near[i] * d, state):
            parent = i
            break
    if parent < 0:
        return -1
    first, edges = parent, stack_doubles(_MOST)
    for i in range(first, count):
        costs[i] = nodes[near[i]].cost + least_distance(metric, states + near[i] * d, state)
        edges[i] = -1.0
    while True:
        parent = first
        for i in range(first + 1, count):
            parent = i if costs[i] < costs[parent] else parent
        origin = states + near[parent] * d
        if costs[parent] >= limit:
            return -2
        if edges[parent] < 0:
            edges[parent] = edge_cost(rrt, metric, origin, state)
            costs[parent] = nodes[near[parent]].cost + edges[parent]
            if metric.curved or rrt.has_costs:
                continue
        if parent == first or motion_free(check, clock, origin, state):
            return add(rrt, metric, state, near[parent], edges[parent])
        costs[parent] = math.inf


@routine
def _rewire_neighbours(
    rrt: Ptr, metric: Ptr, node: int, near: Ptr, count: int, check: Ptr, clock: Ptr
) -> None:
    """Make a new node the parent of each neighbour that it makes cheaper."""
    states, nodes, d = rrt.tree.states, rrt.nodes, metric.dimension
    for i in range(count):
        gain = nodes[near[i]].cost * (1 - 1e-12) - nodes[node].cost
        if gain > least_distance(metric, states + node * d, states + near[i] * d):
            edge = edge_cost(rrt, metric, states + node * d, states + near[i] * d)
            if edge < gain and motion_free(check, clock, states + node * d, states + near[i] * d):
                spend(clock, rewire(rrt, metric, near[i], node, edge, check, clock) // 64)


@routine
def _extend(rrt: Ptr, metric: Ptr, sample: Ptr, to_go: float, check: Ptr, clock: Ptr) -> None:
    """Add a sample, or a state on the way to it, to the tree, and rewire around that."""
    d, near, squares = metric.dimension, stack_integers(_MOST), stack_doubles(_MOST)
    state, target = stack_doubles(d), stack_doubles(d)
    copy(sample, d, state)
    for attempt in range(3):
        if rrt.informed and rrt.last >= 0:
            least = nearest_end(rrt, metric, state, False)[0]
            least += nearest_end(rrt, metric, state, True)[0]
            if least >= rrt.best:
                return
        if not motion_free(check, clock, state, state):
            return
        count = _neighbours(rrt, metric, state, near, squares)
        if count == 0:
            return
        origin = rrt.tree.states + near[0] * d
        share = rrt.step / distance(metric, origin, state) if attempt == 0 else 1.0
        if share >= 1:
            limit = rrt.best - to_go if to_go else math.inf
            node = _join(rrt, metric, state, near, count, limit, check, clock)
            if node >= 0:
                try_goal(rrt, metric, node, check, clock)
                _rewire_neighbours(rrt, metric, node, near, count, check, clock)
            if node != -1 or rrt.last >= 0:
                return
            share = _PART_WAY
        copy(state, d, target)
        blend(metric, origin, target, share, state)
        to_go = 0.0


@kernel(RRTStarTree, Metric, MotionCheck, Clock)
def plant(rrt: Ptr, metric: Ptr, check: Ptr, clock: Ptr) -> None:
    """Begin a tree at the starts."""
    rrt.tree.count, rrt.best, rrt.last, rrt.added = 0, math.inf, -1, 0
    clear(rrt.index)
    sight, rrt.sight = rrt.sight, math.inf
    for i in range(rrt.starts):
        root = add(rrt, metric, rrt.ends + i * metric.dimension, -1, 0.0)
        try_goal(rrt, metric, root, check, clock)
    rrt.sight = sight


@kernel(RRTStarTree, Metric, MotionCheck, Clock, ROWS, ROW, INT)
def grow(
    rrt: Ptr, metric: Ptr, check: Ptr, clock: Ptr, samples: Array, to_go: Array, first: int
) -> int:
    """Extend toward samples from ``first`` on, and return the first that is left.

    It returns early when the best path improves, the tree is full or the clock stops. A sample with
    a positive ``to_go``, its estimated cost to go, is passed over unless it promises a better path.
    """
    best = rrt.best
    for i in range(first, len(samples)):
        spend(clock, 24 if metric.curved else 3)
        if rrt.best < best or clock.stopped or is_full(rrt):
            return i
        _extend(rrt, metric, data(samples) + i * metric.dimension, to_go[i], check, clock)
    return len(samples)

"""The tree of RRT*: costs, children, the best way to a goal, and pruning."""

import math
from collections import defaultdict

from mlsbmp.native.calls import MotionCheck, call_kernel, motion_free
from mlsbmp.native.kernels import FLOAT, INT, OUT_ROWS, inline, kernel, routine
from mlsbmp.native.structs import F64, I32, I64, POINTER, Ptr, Struct, data, reserve, stack_doubles
from mlsbmp.planners.core.metric import Metric, copy, distance
from mlsbmp.planners.core.neighbours import Index, clear, enlist
from mlsbmp.planners.core.tree import Tree, add_node
from mlsbmp.protocols import Array

_NUMBERS = 1 << 22  # About so many numbers are in the states of a full tree, to bound its memory.
_UNTRIED, _IN_SIGHT, _HIDDEN = range(3)
_DEAREST = 1e200  # What a cost counts as that is infinite, or NaN.


class StarNode(Struct):
    """What RRT* keeps for a node, besides its state and its parent."""

    _fields_ = (
        ("cost", F64),
        ("edge", F64),  # The cost of the motion from its parent.
        ("rest", F64),  # The length of the motion to its nearest goal.
        ("finish", F64),  # The cost of that motion, once it is in sight.
        ("child", I32),
        ("sibling", I32),
        ("goal", I32),
        ("sight", I32),  # Whether the motion to that goal is free.
    )


class RRTStarTree(Struct):
    """A tree with costs, a query's starts and goals, and the best path between them so far."""

    _fields_ = (
        ("tree", Tree),
        ("index", Index),
        ("nodes", POINTER(StarNode)),
        ("capacity", I64),
        ("ends", POINTER(F64)),  # The starts, and then the goals.
        ("starts", I64),
        ("end_count", I64),
        ("step", F64),  # The longest extension.
        ("sight", F64),  # From how far a goal is tried.
        ("informed", I64),
        ("has_costs", I64),
        ("costs", POINTER(MotionCheck)),  # As ``MotionCost.compiled`` returns it.
        ("best", F64),
        ("last", I64),  # The node before the goal on the best path, or -1.
        ("added", I64),  # How many nodes were added, pruned ones included.
    )
    shape: tuple[int, int]

    @classmethod
    def borrow(cls, dimension: int, width: int) -> "RRTStarTree":
        """Return a tree for one query. Its memory is large, so ``give_back`` lets it be reused."""
        try:
            return _idle[dimension, width].pop()
        except IndexError:
            capacity = max(_NUMBERS >> (width - 1).bit_length() + 1, 1 << 16)
            tree, index = Tree.empty(dimension, width, capacity), Index.empty(width, capacity)
            rrt = cls(tree, index, reserve(StarNode, capacity - 1), capacity)
            rrt.shape = dimension, width
            return rrt

    def give_back(self) -> None:
        _idle[self.shape].append(self)


_idle: dict[tuple[int, int], list[RRTStarTree]] = defaultdict(list)


@inline
def is_full(rrt: Ptr) -> bool:
    return rrt.tree.count == rrt.capacity or rrt.index.leaves == rrt.index.most_leaves


@routine
def edge_cost(rrt: Ptr, metric: Ptr, a: Ptr, b: Ptr) -> float:
    """Return the cost of a motion, which is never less than its length."""
    if not rrt.has_costs:
        return distance(metric, a, b)
    ends = stack_doubles(2 * metric.dimension)
    copy(a, metric.dimension, ends)
    copy(b, metric.dimension, ends + metric.dimension)
    call_kernel(rrt.costs.function, rrt.costs.subject, ends, ends)
    return max(ends[0], distance(metric, a, b)) if ends[0] < _DEAREST else _DEAREST


@routine
def nearest_end(rrt: Ptr, metric: Ptr, state: Ptr, goals: bool) -> tuple[float, int]:
    """Return the least distance from a start, or to a goal, and which that is."""
    least, which = math.inf, 0
    for i in range(rrt.starts if goals else 0, rrt.end_count if goals else rrt.starts):
        end = rrt.ends + i * metric.dimension
        far = distance(metric, state, end) if goals else distance(metric, end, state)
        if far < least:
            least, which = far, i
    return least, which


@inline
def _adopt(rrt: Ptr, node: int, parent: int) -> None:
    """Make a node the first child of a parent."""
    rrt.tree.parents[node], rrt.nodes[node].sibling = parent, -1
    if parent >= 0:
        rrt.nodes[node].sibling = rrt.nodes[parent].child
        rrt.nodes[parent].child = node


@routine
def add(rrt: Ptr, metric: Ptr, state: Ptr, parent: int, edge: float) -> int:
    """Add a state under a parent, or -1, by an edge of some length; return its node."""
    node = add_node(rrt.tree, metric, state, parent)
    record = rrt.nodes + node
    record.edge, record.cost = edge, edge + (rrt.nodes[parent].cost if parent >= 0 else 0.0)
    record.rest, record.goal = nearest_end(rrt, metric, state, True)
    record.child, record.sight = -1, _UNTRIED
    _adopt(rrt, node, parent)
    enlist(rrt.index, rrt.tree, node)
    rrt.added += 1
    return node


@routine
def try_goal(rrt: Ptr, metric: Ptr, node: int, check: Ptr, clock: Ptr) -> None:
    """Make the way through a node the best path, if it is shorter and free."""
    record, d = rrt.nodes + node, metric.dimension
    if record.cost + record.rest >= rrt.best or record.rest > rrt.sight:
        return
    if record.sight == _UNTRIED:
        state, goal = rrt.tree.states + node * d, rrt.ends + record.goal * d
        record.sight, record.finish = _HIDDEN, record.rest
        if motion_free(check, clock, state, goal):
            record.sight = _IN_SIGHT
            record.finish = edge_cost(rrt, metric, state, goal) if rrt.has_costs else record.rest
    if record.sight == _IN_SIGHT and record.cost + record.finish < rrt.best:
        rrt.best, rrt.last = record.cost + record.finish, node


@routine
def rewire(
    rrt: Ptr, metric: Ptr, top: int, parent: int, edge: float, check: Ptr, clock: Ptr
) -> int:
    """Give a node a better parent, and return how many nodes that made cheaper."""
    nodes, parents = rrt.nodes, rrt.tree.parents
    before = nodes[parents[top]].child + 0
    if before == top:
        nodes[parents[top]].child = nodes[top].sibling
    else:
        while nodes[before].sibling != top:
            before = nodes[before].sibling + 0
        nodes[before].sibling = nodes[top].sibling
    _adopt(rrt, top, parent)
    nodes[top].edge, node, count = edge, top, 0
    while True:
        nodes[node].cost, count = nodes[parents[node]].cost + nodes[node].edge, count + 1
        if nodes[node].sight != _HIDDEN:
            try_goal(rrt, metric, node, check, clock)
        if nodes[node].child >= 0:
            node = nodes[node].child + 0
            continue
        while node != top and nodes[node].sibling < 0:
            node = parents[node] + 0
        if node == top:
            return count
        node = nodes[node].sibling + 0


@kernel(RRTStarTree, Metric, FLOAT)
def prune(rrt: Ptr, metric: Ptr, bound: float) -> None:
    """Remove the nodes that no path below a cost can pass, unless they lead to one that stays."""
    tree, nodes, d, count = rrt.tree, rrt.nodes, metric.dimension, rrt.tree.count
    for node in range(count):
        nodes[node].child = -1  # From here on: its new number, if it stays.
    for node in range(count):
        least = nearest_end(rrt, metric, tree.states + node * d, False)[0] + nodes[node].rest
        above = node if least < bound or node == rrt.last or node < rrt.starts else -1
        while above >= 0 and nodes[above].child < 0:
            nodes[above].child, above = 0, tree.parents[above] + 0
    kept = 0
    for node in range(count):
        if nodes[node].child == 0:
            nodes[node].child, kept = kept, kept + 1
    for node in range(count):
        if tree.parents[node] >= 0:
            tree.parents[node] = nodes[tree.parents[node]].child
    rrt.last = nodes[rrt.last].child if rrt.last >= 0 else -1
    tree.count = 0
    for node in range(count):
        old = nodes + node
        if old.child >= 0:
            new = nodes + add_node(tree, metric, tree.states + node * d, tree.parents[node])
            new.cost, new.edge, new.rest, new.finish = old.cost, old.edge, old.rest, old.finish
            new.goal, new.sight, new.child = old.goal, old.sight, -1
    clear(rrt.index)
    for node in range(kept):
        _adopt(rrt, node, tree.parents[node])
        enlist(rrt.index, rrt.tree, node)


@kernel(RRTStarTree, INT, OUT_ROWS)
def trace(rrt: Ptr, d: int, out: Array) -> int:
    """Return how many waypoints the best path has, and write them backwards if they fit."""
    count = 0
    node = rrt.last
    state = rrt.ends + rrt.nodes[rrt.last].goal * d
    while True:
        if count < len(out):
            copy(state, d, data(out) + count * d)
        count += 1
        if node < 0:
            return count
        state, node = rrt.tree.states + node * d, rrt.tree.parents[node] + 0

"""The tree of RRT*: costs, children, the best way to a goal, and pruning."""

import math
from collections import defaultdict

from mlsbmp.native.calls import motion_free
from mlsbmp.native.kernels import FLOAT, INT, OUT_ROWS, inline, kernel, routine
from mlsbmp.native.structs import F64, I32, I64, POINTER, Ptr, Struct, data, reserve
from mlsbmp.planners.core.metric import Metric, copy, distance
from mlsbmp.planners.core.neighbours import Index, clear, enlist
from mlsbmp.planners.core.tree import Tree, add_node
from mlsbmp.protocols import Array

_NUMBERS = 1 << 22  # In the states of a full tree, which bounds its memory.
_UNTRIED, _IN_SIGHT, _HIDDEN = range(3)


class StarNode(Struct):
    _fields_ = (
        ("cost", F64),
        ("edge", F64),  # The length of the motion from its parent.
        ("rest", F64),  # And of that to its nearest goal.
        ("child", I32),
        ("sibling", I32),
        ("goal", I32),
        ("sight", I32),  # Whether the motion to that goal is free.
    )


class RRTStarTree(Struct):
    _fields_ = (
        ("tree", Tree),
        ("index", Index),
        ("nodes", POINTER(StarNode)),
        ("capacity", I64),
        ("ends", POINTER(F64)),
        ("starts", I64),
        ("end_count", I64),
        ("step", F64),  # The longest extension.
        ("sight", F64),  # From how far a goal is tried.
        ("informed", I64),
        ("best", F64),
        ("last", I64),  # The node before the goal on the best path, or -1.
        ("added", I64),  # Nodes, pruned ones included.
    )
    shape: tuple[int, int]

    @classmethod
    def borrow(cls, dimension: int, width: int) -> "RRTStarTree":
        try:
            return _idle[dimension, width].pop()
        except IndexError:
            capacity = max(_NUMBERS >> (width - 1).bit_length() + 1, 1 << 16)
            tree, index = Tree.empty(dimension, width, capacity), Index.empty(width, capacity)
            star_tree = cls(tree, index, reserve(StarNode, capacity - 1), capacity)
            star_tree.shape = dimension, width
            return star_tree

    def give_back(self) -> None:
        _idle[self.shape].append(self)


_idle: dict[tuple[int, int], list[RRTStarTree]] = defaultdict(list)


@inline
def is_full(star_tree: Ptr) -> bool:
    return (
        star_tree.tree.count == star_tree.capacity
        or star_tree.index.leaves == star_tree.index.most_leaves
    )


@routine
def nearest_end(star_tree: Ptr, metric: Ptr, state: Ptr, goals: bool) -> tuple[float, int]:
    """Return the least distance from a start, or to a goal, and which that is."""
    least, which = math.inf, 0
    for i in range(
        star_tree.starts if goals else 0, star_tree.end_count if goals else star_tree.starts
    ):
        end = star_tree.ends + i * metric.dimension
        far = distance(metric, state, end) if goals else distance(metric, end, state)
        if far < least:
            least, which = far, i
    return least, which


@inline
def _adopt(star_tree: Ptr, node: int, parent: int) -> None:
    star_tree.tree.parents[node], star_tree.nodes[node].sibling = parent, -1
    if parent >= 0:
        star_tree.nodes[node].sibling, star_tree.nodes[parent].child = (
            star_tree.nodes[parent].child,
            node,
        )


@routine
def add(star_tree: Ptr, metric: Ptr, state: Ptr, parent: int, edge: float) -> int:
    node = add_node(star_tree.tree, metric, state, parent)
    own = star_tree.nodes + node
    own.edge, own.cost = edge, edge + (star_tree.nodes[parent].cost if parent >= 0 else 0.0)
    own.rest, own.goal = nearest_end(star_tree, metric, state, True)
    own.child, own.sight = -1, _UNTRIED
    _adopt(star_tree, node, parent)
    enlist(star_tree.index, star_tree.tree, node)
    star_tree.added += 1
    return node


@routine
def try_goal(star_tree: Ptr, metric: Ptr, node: int, check: Ptr, clock: Ptr) -> None:
    """Make the way through a node the best path, if it is shorter and free."""
    own, d = star_tree.nodes + node, metric.dimension
    if own.cost + own.rest >= star_tree.best or own.rest > star_tree.sight:
        return
    if own.sight == _UNTRIED:
        free = motion_free(
            check, clock, star_tree.tree.states + node * d, star_tree.ends + own.goal * d
        )
        own.sight = _IN_SIGHT if free else _HIDDEN
    if own.sight == _IN_SIGHT:
        star_tree.best, star_tree.last = own.cost + own.rest, node


@routine
def rewire(
    star_tree: Ptr, metric: Ptr, top: int, parent: int, edge: float, check: Ptr, clock: Ptr
) -> int:
    """Give a node a better parent, and return how many nodes that made cheaper."""
    nodes, parents = star_tree.nodes, star_tree.tree.parents
    before = nodes[parents[top]].child + 0
    if before == top:
        nodes[parents[top]].child = nodes[top].sibling
    else:
        while nodes[before].sibling != top:
            before = nodes[before].sibling + 0
        nodes[before].sibling = nodes[top].sibling
    _adopt(star_tree, top, parent)
    nodes[top].edge, node, count = edge, top, 0
    while True:
        nodes[node].cost, count = nodes[parents[node]].cost + nodes[node].edge, count + 1
        if nodes[node].sight != _HIDDEN:
            try_goal(star_tree, metric, node, check, clock)
        if nodes[node].child >= 0:
            node = nodes[node].child + 0
            continue
        while node != top and nodes[node].sibling < 0:
            node = parents[node] + 0
        if node == top:
            return count
        node = nodes[node].sibling + 0


@kernel(RRTStarTree, Metric, FLOAT)
def prune(star_tree: Ptr, metric: Ptr, bound: float) -> None:
    """Remove the nodes that no path below a cost can pass, unless they lead to one that stays."""
    tree, nodes, d, count = star_tree.tree, star_tree.nodes, metric.dimension, star_tree.tree.count
    for node in range(count):
        nodes[node].child = -1  # From here on: its new number, if it stays.
    for node in range(count):
        least = nearest_end(star_tree, metric, tree.states + node * d, False)[0] + nodes[node].rest
        above = node if least < bound or node == star_tree.last or node < star_tree.starts else -1
        while above >= 0 and nodes[above].child < 0:
            nodes[above].child, above = 0, tree.parents[above] + 0
    kept = 0
    for node in range(count):
        if nodes[node].child == 0:
            nodes[node].child, kept = kept, kept + 1
    for node in range(count):
        if tree.parents[node] >= 0:
            tree.parents[node] = nodes[tree.parents[node]].child
    star_tree.last = nodes[star_tree.last].child if star_tree.last >= 0 else -1
    tree.count = 0
    for node in range(count):
        old = nodes + node
        if old.child >= 0:
            new = nodes + add_node(tree, metric, tree.states + node * d, tree.parents[node])
            new.cost, new.edge, new.rest, new.goal, new.sight = (
                old.cost,
                old.edge,
                old.rest,
                old.goal,
                old.sight,
            )
            new.child = -1
    clear(star_tree.index)
    for node in range(kept):
        _adopt(star_tree, node, tree.parents[node])
        enlist(star_tree.index, star_tree.tree, node)


@kernel(RRTStarTree, INT, OUT_ROWS)
def trace(star_tree: Ptr, d: int, out: Array) -> int:
    """Return how many waypoints the best path has, and write them backwards if they fit."""
    count, node, state = (
        0,
        star_tree.last,
        star_tree.ends + star_tree.nodes[star_tree.last].goal * d,
    )
    while True:
        if count < len(out):
            copy(state, d, data(out) + count * d)
        count += 1
        if node < 0:
            return count
        state, node = star_tree.tree.states + node * d, star_tree.tree.parents[node] + 0

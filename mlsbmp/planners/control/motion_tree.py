"""The one tree of the planners for vehicles, whose edges are runs of controls."""

from collections import defaultdict

import numpy as np

from mlsbmp.dynamics.equations import difference, embed, step
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import INT, OUT_ROWS, kernel, routine
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, reserve, stack_doubles, view
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.core.metric import Metric, copy
from mlsbmp.planners.core.neighbours import Index, clear, enlist, find_nodes
from mlsbmp.planners.core.tree import Tree, add_node
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

CAPACITY, LONGEST_EDGE = 1 << 17, 1024
_STEPS, SPARE_NODES = 16 * CAPACITY, 64
_HOLD, _LEAST_HOLD, _MOST_HOLD = (
    2.0,
    20,
    64,
)  # Of a random control: seconds, but within these steps.


class Edge(Struct):
    """That which leads to a node. After rewiring, it ends near the node and not on it."""

    _fields_ = (
        ("first", I64),  # Its steps among the controls.
        ("count", I64),
        ("cost", F64),  # Steps from the root, with something for each gap.
        ("child", I64),
        ("sibling", I64),
        ("aim", I64),  # The landmark that its node heads for, or -1; and its cost to go.
        ("value", F64),
    )


class MotionTree(Struct):
    _fields_ = (
        ("metric", Metric),
        ("tree", Tree),
        ("index", Index),
        ("edges", POINTER(Edge)),
        ("controls", POINTER(F64)),
        ("used", I64),
        ("states", POINTER(F64)),  # Of the rollout that is under way.
        ("heap", Heap),
        ("random", Random),
        ("samples", I64),
        ("fallbacks", I64),
        (
            "misses",
            I64,
        ),  # The controller's extensions in a row that came no nearer to their target.
        ("owed", I64),  # Random extensions that are due for those.
        ("seen", I64),  # The nodes from which the goal has been tried.
        ("start", POINTER(F64)),
        ("goal", POINTER(F64)),
        ("longest", I64),  # Steps of a random control.
        ("reach", F64),  # From how far off the goal a node is handed to the optimiser.
        ("landing", F64),  # The same, as a controller's gap, for a node that it steered there.
        ("landed", I64),  # The last such node that was handed over, or -1.
        ("bound", F64),  # The cost that the next has to beat.
    )
    shape: tuple[int, int, int]

    @classmethod
    def borrow(cls, search: ControlSearch) -> "MotionTree":
        plant, problem = search.validator.plant, search.problem
        shape = (n := plant.n), (m := plant.m), (width := n + len(problem.robot.angles))
        try:
            motion_tree = _idle[shape].pop()
        except IndexError:
            parts = Metric(n), Tree.empty(n, width, CAPACITY), Index.empty(width, CAPACITY)
            motion_tree = cls(*parts, reserve(Edge, CAPACITY - 1), reserve(F64, _STEPS * m - 1))
            motion_tree.shape, motion_tree.states = shape, reserve(F64, (LONGEST_EDGE + 1) * n)
            motion_tree.heap = Heap.holding(CAPACITY)
        motion_tree.metric.answer_with(embed, plant, width)
        motion_tree.random.state, motion_tree.samples, motion_tree.fallbacks = (
            search.rng.integers(2**63),
            0,
            0,
        )
        motion_tree.start, motion_tree.goal = (
            view(F64, problem.start.copy()),
            view(F64, problem.goal.copy()),
        )
        motion_tree.longest = int(min(max(_HOLD / plant.dt, _LEAST_HOLD), _MOST_HOLD))
        return motion_tree

    def give_back(self) -> None:
        self.metric.straighten()
        _idle[self.shape].append(self)

    def branch(self, propagator: Propagator, clock: Clock, node: int) -> tuple[Rollout, bool]:
        """Return the way from the root to a node, and whether it is without gaps.

        If the clock stops, it means nothing.
        """
        plant, most = propagator.plant.contents, int(self.edges[node].cost) + 2
        states, controls = np.empty((most + 1, plant.n)), np.empty((most, plant.m))
        first, whole = _trace(self, propagator, clock, node, states, controls)
        return Rollout(states[first:], controls[first:]), whole


_idle: dict[tuple[int, int, int], list[MotionTree]] = defaultdict(list)


@kernel(MotionTree, Propagator, Clock, INT, OUT_ROWS, OUT_ROWS)
def _trace(
    motion_tree: Ptr, propagator: Ptr, clock: Ptr, node: int, states: Array, controls: Array
) -> tuple[int, bool]:
    """Fill the last rows, and return the first of them. Angles run on without jumps."""
    plant = propagator.plant
    n, m, tree, at, whole = plant.n, plant.m, motion_tree.tree, len(controls), True
    end, x, u = stack_doubles(n), data(states), data(controls)
    copy(tree.states + node * n, n, x + at * n)
    while node > 0:
        edge, node = motion_tree.edges + node, tree.parents[node] + 0
        at -= edge.count
        copy(motion_tree.controls + edge.first * m, edge.count * m, u + at * m)
        copy(tree.states + node * n, n, x + at * n)
        for t in range(at, at + edge.count):
            spend(clock, propagator.cost)
            if clock.stopped:
                return len(controls), False
            step(plant, x + t * n, u + t * m, end if t + 1 == at + edge.count else x + (t + 1) * n)
        for k in range(n):
            whole = whole and end[k] == x[(at + edge.count) * n + k]
    for k in range((at + 1) * n, len(states) * n):
        if plant.columns[k % n].wraps and not whole:
            x[k] = x[k - n] + difference(plant, x + k // n * n, x + (k // n - 1) * n, k % n)
    return at, whole


KERNELS = (embed, _trace)


@routine
def has_room(motion_tree: Ptr) -> bool:
    """Say whether all that one iteration adds will fit."""
    return (
        motion_tree.tree.count + SPARE_NODES < CAPACITY
        and motion_tree.used + SPARE_NODES * LONGEST_EDGE <= _STEPS
        and motion_tree.index.leaves + SPARE_NODES < motion_tree.index.most_leaves
    )


@routine
def join(motion_tree: Ptr, node: int, parent: int, count: int, extra: float) -> None:
    """Make a node's edge of the controls that were written after those in use."""
    edge, above = motion_tree.edges + node, motion_tree.edges + parent
    edge.first, edge.count, edge.cost = motion_tree.used, count, above.cost + count + extra
    motion_tree.tree.parents[node], motion_tree.used = parent, motion_tree.used + count
    edge.sibling, above.child = above.child, node


@routine
def add(motion_tree: Ptr, state: Ptr, parent: int, count: int) -> int:
    node = add_node(motion_tree.tree, motion_tree.metric, state, parent)
    motion_tree.edges[node].child, motion_tree.edges[node].aim, motion_tree.edges[node].cost = (
        -1,
        -1,
        0.0,
    )
    if parent >= 0:
        join(motion_tree, node, parent, count, 0.0)
    enlist(motion_tree.index, motion_tree.tree, node)
    return node


@routine
def begin(motion_tree: Ptr) -> None:
    """Root a tree that has no nodes at the start."""
    if motion_tree.tree.count == 0:
        motion_tree.used, motion_tree.heap.count, motion_tree.misses, motion_tree.owed = 0, 0, 0, 0
        clear(motion_tree.index)
        add(motion_tree, motion_tree.start, -1, 0)


@routine
def near(motion_tree: Ptr, state: Ptr, most: int, nodes: Ptr) -> int:
    """Write the nearest nodes in order, and return how many: at least one."""
    nodes[0], squares = 0, stack_doubles(most)
    return max(
        find_nodes(
            motion_tree.index, motion_tree.tree, motion_tree.metric, state, most, nodes, squares
        ),
        1,
    )

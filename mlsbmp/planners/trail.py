"""The one tree of the planners for vehicles, whose edges are runs of controls."""

from collections import defaultdict

import numpy as np

from mlsbmp.dynamics.equations import difference, embed, step
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import INT, OUT_ROWS, kernel, routine
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, reserve, stack_doubles, view
from mlsbmp.planners.drive import Drive, Trajectory
from mlsbmp.planners.metric import Metric, copy
from mlsbmp.planners.neighbours import Index, clear, enlist, find_nodes
from mlsbmp.planners.tree import Tree, add_node
from mlsbmp.protocols import Array
from mlsbmp.verify.course import Course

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


class Trail(Struct):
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
        ("misses", I64),  # The pilot's extensions in a row that came no nearer to their target.
        ("owed", I64),  # Random extensions that are due for those.
        ("seen", I64),  # The nodes from which the goal has been tried.
        ("start", POINTER(F64)),
        ("goal", POINTER(F64)),
        ("longest", I64),  # Steps of a random control.
        ("reach", F64),  # From how far off the goal a node is handed to the optimiser.
        ("landing", F64),  # The same, as a pilot's gap, for a node that it steered there.
        ("landed", I64),  # The last such node that was handed over, or -1.
        ("bound", F64),  # The cost that the next has to beat.
    )
    shape: tuple[int, int, int]

    @classmethod
    def borrow(cls, drive: Drive) -> "Trail":
        plant, problem = drive.truth.plant, drive.problem
        shape = (n := plant.n), (m := plant.m), (width := n + len(problem.robot.angles))
        try:
            trail = _idle[shape].pop()
        except IndexError:
            parts = Metric(n), Tree.empty(n, width, CAPACITY), Index.empty(width, CAPACITY)
            trail = cls(*parts, reserve(Edge, CAPACITY - 1), reserve(F64, _STEPS * m - 1))
            trail.shape, trail.states = shape, reserve(F64, (LONGEST_EDGE + 1) * n)
            trail.heap = Heap.holding(CAPACITY)
        trail.metric.answer_with(embed, plant, width)
        trail.random.state, trail.samples, trail.fallbacks = drive.rng.integers(2**63), 0, 0
        trail.start, trail.goal = view(F64, problem.start.copy()), view(F64, problem.goal.copy())
        trail.longest = int(min(max(_HOLD / plant.dt, _LEAST_HOLD), _MOST_HOLD))
        return trail

    def give_back(self) -> None:
        self.metric.straighten()
        _idle[self.shape].append(self)

    def branch(self, course: Course, clock: Clock, node: int) -> tuple[Trajectory, bool]:
        """Return the way from the root to a node, and whether it is without gaps.

        If the clock stops, it means nothing.
        """
        plant, most = course.plant.contents, int(self.edges[node].cost) + 2
        states, controls = np.empty((most + 1, plant.n)), np.empty((most, plant.m))
        first, whole = _trace(self, course, clock, node, states, controls)
        return Trajectory(states[first:], controls[first:]), whole


_idle: dict[tuple[int, int, int], list[Trail]] = defaultdict(list)


@kernel(Trail, Course, Clock, INT, OUT_ROWS, OUT_ROWS)
def _trace(
    trail: Ptr, course: Ptr, clock: Ptr, node: int, states: Array, controls: Array
) -> tuple[int, bool]:
    """Fill the last rows, and return the first of them. Angles run on without jumps."""
    plant = course.plant
    n, m, tree, at, whole = plant.n, plant.m, trail.tree, len(controls), True
    end, x, u = stack_doubles(n), data(states), data(controls)
    copy(tree.states + node * n, n, x + at * n)
    while node > 0:
        edge, node = trail.edges + node, tree.parents[node] + 0
        at -= edge.count
        copy(trail.controls + edge.first * m, edge.count * m, u + at * m)
        copy(tree.states + node * n, n, x + at * n)
        for t in range(at, at + edge.count):
            spend(clock, course.cost)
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
def has_room(trail: Ptr) -> bool:
    """Say whether all that one iteration adds will fit."""
    return (
        trail.tree.count + SPARE_NODES < CAPACITY
        and trail.used + SPARE_NODES * LONGEST_EDGE <= _STEPS
        and trail.index.leaves + SPARE_NODES < trail.index.most_leaves
    )


@routine
def join(trail: Ptr, node: int, parent: int, count: int, extra: float) -> None:
    """Make a node's edge of the controls that were written after those in use."""
    edge, above = trail.edges + node, trail.edges + parent
    edge.first, edge.count, edge.cost = trail.used, count, above.cost + count + extra
    trail.tree.parents[node], trail.used = parent, trail.used + count
    edge.sibling, above.child = above.child, node


@routine
def add(trail: Ptr, state: Ptr, parent: int, count: int) -> int:
    node = add_node(trail.tree, trail.metric, state, parent)
    trail.edges[node].child, trail.edges[node].aim, trail.edges[node].cost = -1, -1, 0.0
    if parent >= 0:
        join(trail, node, parent, count, 0.0)
    enlist(trail.index, trail.tree, node)
    return node


@routine
def begin(trail: Ptr) -> None:
    """Root a tree that has no nodes at the start."""
    if trail.tree.count == 0:
        trail.used, trail.heap.count, trail.misses, trail.owed = 0, 0, 0, 0
        clear(trail.index)
        add(trail, trail.start, -1, 0)


@routine
def near(trail: Ptr, state: Ptr, most: int, nodes: Ptr) -> int:
    """Write the nearest nodes in order, and return how many: at least one."""
    nodes[0], squares = 0, stack_doubles(most)
    return max(find_nodes(trail.index, trail.tree, trail.metric, state, most, nodes, squares), 1)

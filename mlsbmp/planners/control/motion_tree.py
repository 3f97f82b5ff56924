"""The tree of all planners for vehicles, whose edges are runs of controls."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mlsbmp.dynamics.equations import Plant, difference, embed, step
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import INT, OUT_ROWS, inline, kernel, routine
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, reserve, stack_doubles, view
from mlsbmp.planners.core.metric import Metric, copy
from mlsbmp.planners.core.neighbours import Index, clear, enlist, find_nodes
from mlsbmp.planners.core.tree import Tree, add_node
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

CAPACITY, LONGEST_EDGE = 1 << 17, 1024
_STEPS, SPARE_NODES = 16 * CAPACITY, 64
_HOLD = 2.0  # The most seconds that a random control is held,
_LEAST_HOLD, _MOST_HOLD = 20, 64  # unless that is fewer or more steps than these.


@dataclass(frozen=True, eq=False)
class Rollout:
    """(k + 1, n) states, and the (k, m) controls between them."""

    states: Array
    controls: Array

    def resampled(self, steps: int, first: int = 0) -> "Rollout":
        """Return a guess in which the part after step ``first`` takes another number of steps."""
        count = len(self.controls)
        at = np.append(np.arange(first, dtype=float), np.linspace(first, count, steps + 1))
        columns = [np.interp(at, np.arange(count + 1), column) for column in self.states.T]
        middles = ((at[:-1] + at[1:]) / 2).astype(int)
        return Rollout(np.column_stack(columns), self.controls[middles])

    def spliced(self, run: "Rollout", first: int, last: int) -> "Rollout":
        """Return a guess with another rollout in place of the part between two states."""
        states = np.vstack([self.states[:first], run.states, self.states[last + 1 :]])
        controls = np.vstack([self.controls[:first], run.controls, self.controls[last:]])
        return Rollout(states, controls)


class Edge(Struct):
    """The edge that leads to a node. After rewiring, it ends near the node and not on it."""

    _fields_ = (
        ("first", I64),  # The row of the tree's controls at which its ``count`` steps begin.
        ("count", I64),
        ("cost", F64),  # Steps from the root, with a penalty for each gap.
        ("child", I64),
        ("sibling", I64),
        ("aim", I64),  # For ``rogue``: the landmark that its node heads for, or -1.
        ("to_go", F64),  # The steps to the goal by way of that landmark.
    )


class MotionTree(Struct):
    """A tree of states with the controls between them, and the state of its growth."""

    _fields_ = (
        ("metric", Metric),
        ("nodes", Tree),
        ("index", Index),
        ("edges", POINTER(Edge)),
        ("controls", POINTER(F64)),
        ("used", I64),  # The rows of ``controls`` that belong to edges.
        ("states", POINTER(F64)),  # Scratch, for the rollout that is under way.
        ("heap", Heap),
        ("random", Random),
        ("samples", I64),
        ("fallbacks", I64),
        ("misses", I64),  # The controller's extensions in a row without progress.
        ("random_due", I64),  # Random extensions that come before its next one.
        ("seen", I64),  # From how many of the nodes the goal has been tried.
        ("start", POINTER(F64)),
        ("goal", POINTER(F64)),
        ("longest", I64),  # The most steps that a random control is held.
        ("reach", F64),  # A node within this distance of the goal goes to the optimiser.
        ("goal_gap", F64),  # So does one that the goal controller steered to within this gap.
        ("goal_node", I64),  # The last node of that second kind, or -1.
        ("bound", F64),  # The steps that the next trajectory has to beat.
    )
    shape: tuple[int, int, int]

    @classmethod
    def borrow(cls, plant: Plant, start: Array, goal: Array, seed: int) -> "MotionTree":
        """Return a tree for one query. Its memory is large, so ``give_back`` lets it be reused."""
        n, m = plant.n, plant.m
        width = n + sum(plant.columns[k].wraps for k in range(n))
        try:
            tree = _idle[n, m, width].pop()
        except IndexError:
            parts = Metric(n), Tree.empty(n, width, CAPACITY), Index.empty(width, CAPACITY)
            tree = cls(*parts, reserve(Edge, CAPACITY - 1), reserve(F64, _STEPS * m - 1))
            tree.shape, tree.states = (n, m, width), reserve(F64, (LONGEST_EDGE + 1) * n)
            tree.heap = Heap.holding(CAPACITY)
        tree.metric.answer_with(embed, plant, width)
        tree.random.state, tree.samples, tree.fallbacks = seed, 0, 0
        tree.start, tree.goal = view(F64, start.copy()), view(F64, goal.copy())
        tree.longest = int(min(max(_HOLD / plant.dt, _LEAST_HOLD), _MOST_HOLD))
        return tree

    def give_back(self) -> None:
        self.metric.straighten()
        _idle[self.shape].append(self)

    def branch(self, propagator: Propagator, clock: Clock, node: int) -> tuple[Rollout, bool]:
        """Return the rollout from the root to a node, and whether it is without gaps.

        If the clock stops meanwhile, the result means nothing.
        """
        plant, most = propagator.plant.contents, int(self.edges[node].cost) + 2
        states, controls = np.empty((most + 1, plant.n)), np.empty((most, plant.m))
        first, whole = _trace(self, propagator, clock, node, states, controls)
        return Rollout(states[first:], controls[first:]), whole


_idle: dict[tuple[int, int, int], list[MotionTree]] = defaultdict(list)


@kernel(MotionTree, Propagator, Clock, INT, OUT_ROWS, OUT_ROWS)
def _trace(
    tree: Ptr, propagator: Ptr, clock: Ptr, node: int, states: Array, controls: Array
) -> tuple[int, bool]:
    """Write a branch into the last rows; return its first row, and whether it has no gaps.

    Angles run on without jumps.
    """
    plant = propagator.plant
    n, m, at, whole = plant.n, plant.m, len(controls), True
    end, x, u = stack_doubles(n), data(states), data(controls)
    copy(state_of(tree, node), n, x + at * n)
    while node > 0:
        edge, node = tree.edges + node, tree.nodes.parents[node] + 0
        at -= edge.count
        copy(tree.controls + edge.first * m, edge.count * m, u + at * m)
        copy(state_of(tree, node), n, x + at * n)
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


@inline
def state_of(tree: Ptr, node: int) -> Ptr:
    return tree.nodes.states + node * tree.metric.dimension


@routine
def has_room(tree: Ptr) -> bool:
    """Say whether all that one iteration adds will fit."""
    return (
        tree.nodes.count + SPARE_NODES < CAPACITY
        and tree.used + SPARE_NODES * LONGEST_EDGE <= _STEPS
        and tree.index.leaves + SPARE_NODES < tree.index.most_leaves
    )


@routine
def join(tree: Ptr, node: int, parent: int, count: int, extra: float) -> None:
    """Make a node's edge of the controls that were written after those in use."""
    edge, above = tree.edges + node, tree.edges + parent
    edge.first, edge.count, edge.cost = tree.used, count, above.cost + count + extra
    tree.nodes.parents[node], tree.used = parent, tree.used + count
    edge.sibling, above.child = above.child, node


@routine
def add(tree: Ptr, state: Ptr, parent: int, count: int) -> int:
    """Add a node, whose edge is so many of the controls after those in use, and return it."""
    node = add_node(tree.nodes, tree.metric, state, parent)
    edge = tree.edges + node
    edge.child, edge.aim, edge.cost = -1, -1, 0.0
    if parent >= 0:
        join(tree, node, parent, count, 0.0)
    enlist(tree.index, tree.nodes, node)
    return node


@routine
def begin(tree: Ptr) -> None:
    """Root a tree that has no nodes at the start."""
    if tree.nodes.count == 0:
        tree.used, tree.heap.count, tree.misses, tree.random_due = 0, 0, 0, 0
        clear(tree.index)
        add(tree, tree.start, -1, 0)


@routine
def near(tree: Ptr, state: Ptr, most: int, nodes: Ptr) -> int:
    """Write the nearest nodes in order, and return how many: at least one."""
    nodes[0], squares = 0, stack_doubles(most)
    return max(find_nodes(tree.index, tree.nodes, tree.metric, state, most, nodes, squares), 1)

"""The tree of a planner for vehicles, whose edges are runs of controls."""

from collections import defaultdict

import numpy as np

from mlsbmp.dynamics.equations import embed, step
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import routine
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.random import Random
from mlsbmp.native.structs import (
    F64,
    I64,
    POINTER,
    Ptr,
    Struct,
    as_table,
    floats,
    reserve,
    stack_doubles,
    stack_integers,
)
from mlsbmp.planners.metric import Metric, copy, embedded
from mlsbmp.planners.neighbours import Index, clear, find, insert
from mlsbmp.planners.tree import Tree, add_node
from mlsbmp.protocols import Array
from mlsbmp.verify.course import Replayer, step_free

CAPACITY, LONGEST_EDGE = 1 << 17, 64
_STEPS = 16 * CAPACITY


class Edge(Struct):
    _fields_ = (("first", I64), ("count", I64))  # Its steps among the controls.


class Trail(Struct):
    _fields_ = (
        ("metric", Metric),
        ("tree", Tree),
        ("index", Index),
        ("edges", POINTER(Edge)),  # That which leads to each node.
        ("controls", POINTER(F64)),
        ("used", I64),
        ("random", Random),
        ("samples", I64),
    )
    shape: tuple[int, int, int]

    @classmethod
    def borrow(cls, truth: Replayer, seed: int) -> "Trail":
        n, m = truth.plant.n, truth.plant.m
        shape = n, m, (width := n + len(truth.vehicle.angles))
        try:
            trail = _idle[shape].pop()
        except IndexError:
            parts = Metric(n), Tree.empty(n, width, CAPACITY), Index.empty(width, CAPACITY)
            trail = cls(*parts, reserve(Edge, CAPACITY - 1), reserve(F64, _STEPS * m - 1))
            trail.shape = shape
        trail.metric.answer_with(embed, truth.plant, width)
        trail.random.state, trail.samples = seed, 0
        return trail

    def give_back(self) -> None:
        self.metric.straighten()
        _idle[self.shape].append(self)

    def controls_to(self, node: int) -> Array:
        """Return the (k, m) controls from the root to a node."""
        m = self.shape[1]
        steps, runs = as_table(self.controls, self.used * m).reshape(-1, m), []
        while node >= 0:
            edge, node = self.edges[node], self.tree.parents[node]
            runs.append(steps[edge.first : edge.first + edge.count])
        return np.concatenate(runs[::-1])


_idle: dict[tuple[int, int, int], list[Trail]] = defaultdict(list)


@routine
def has_room(trail: Ptr) -> bool:
    index = trail.index
    return (
        trail.tree.count < CAPACITY
        and trail.used + LONGEST_EDGE <= _STEPS
        and index.leaves < index.most_leaves
    )


@routine
def _add(trail: Ptr, state: Ptr, parent: int, count: int) -> int:
    tree = trail.tree
    node = add_node(tree, trail.metric, state, parent)
    trail.edges[node].first, trail.edges[node].count, trail.used = (
        trail.used,
        count,
        trail.used + count,
    )
    insert(
        trail.index, floats(tree.blocks + node // WIDTH * tree.width) + node % WIDTH, WIDTH, node
    )
    return node


@routine
def begin(trail: Ptr, start: Ptr) -> None:
    trail.tree.count, trail.used = 0, 0
    clear(trail.index)
    _add(trail, start, -1, 0)


@routine
def nearest(trail: Ptr, state: Ptr) -> int:
    tree = trail.tree
    point, node, square = stack_doubles(tree.width), stack_integers(1), stack_doubles(1)
    copy(embedded(trail.metric, state), tree.width, point)
    for k in range(tree.width):
        point[k] -= tree.origin[k]
    return node[0] if find(trail.index, point, 1, node, square) else 0


@routine
def roll_out(trail: Ptr, course: Ptr, clock: Ptr, parent: int, count: int) -> int:
    """Follow the controls that were written after those in use. Return the new node, or -1.

    A run that fails is kept up to halfway: just before a wall, a vehicle may be past stopping.
    """
    plant, n = course.plant, course.plant.n
    states = stack_doubles((count + 1) * n)
    copy(trail.tree.states + parent * n, n, states)
    for t in range(count):
        spend(clock, course.cost)
        step(
            plant, states + t * n, trail.controls + (trail.used + t) * plant.m, states + (t + 1) * n
        )
        if not step_free(course, states + t * n, states + (t + 1) * n):
            count = t // 2
            break
    return _add(trail, states + count * n, parent, count) if count else -1

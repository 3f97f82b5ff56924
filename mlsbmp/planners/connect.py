"""The RRT-Connect loop (Kuffner and LaValle 2000), on any motion check.

The smaller tree is the one that grows. Most samples are drawn around one of its nodes that has
seldom been used, as in EST (Hsu et al. 1997): uniform samples all lie to one side of a tree inside
a shelf, and keep pushing the same few nodes at its walls. The rest stay uniform, for completeness.
"""

import math

from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import INT, ROWS, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_lanes
from mlsbmp.planners.tree import CAPACITY, add_node, blend, copy, distance, nearest, uniform
from mlsbmp.planners.workspace import Workspace
from mlsbmp.protocols import Array

_RANGE = 1 / 13  # The longest extension, as a share of the diagonal of the bounds.
_LOCAL = 0.85  # The share of samples that are drawn around a node.
_RIVALS = 3  # That node is the least used of this many more.
_TURNS = 64  # The larger tree gets one turn in so many.


@routine
def _trace(workspace: Ptr, from_start: int, from_goal: int) -> None:
    """Leave the path through two nodes, one of each tree, that a free motion joins."""
    d, length = workspace.dimension, 0
    tree, node = workspace.trees + 0, from_start
    while node >= 0:
        length, node = length + 1, tree.parents[node] + 0
    for side in range(2):
        tree, node = workspace.trees + side, from_goal if side else from_start
        at = length - 1 + side
        while node >= 0:
            copy(tree.states + node * d, d, workspace.path + at * d)
            at, node = at + 2 * side - 1, tree.parents[node] + 0
        workspace.length = at


@routine
def _draw(tree: Ptr, limits: Ptr, random: Ptr, sample: Ptr) -> None:
    """Write a sample: uniform in the bounds, or in a box of their size around a node."""
    local, node = uniform(random) < _LOCAL, int(uniform(random) * tree.count)
    if local:
        for _ in range(_RIVALS):
            rival = int(uniform(random) * tree.count)
            if tree.uses[rival] < tree.uses[node]:
                node = rival
        tree.uses[node] += 1
    for k in range(tree.dimension):
        low, high = limits[2 * k], limits[2 * k + 1]
        middle = tree.states[node * tree.dimension + k] if local else (low + high) / 2
        sample[k] = min(max(middle + (uniform(random) - 0.5) * (high - low), low), high)


@routine
def _reach(tree: Ptr, node: int, target: Ptr, step: float, check: Ptr, clock: Ptr) -> int:
    """Step from a node toward a target. Return the node that sees it, or -1."""
    d = tree.dimension
    state = stack_doubles(d)
    steps = int(distance(tree.states + node * d, target, d) / step) + 1
    for left in range(steps, 1, -1):
        blend(tree.states + node * d, target, 1.0 / left, d, state)
        if tree.count == CAPACITY or not motion_free(check, clock, tree.states + node * d, state):
            return -1
        node = add_node(tree, state, node)
    return node if motion_free(check, clock, tree.states + node * d, target) else -1


@kernel(Workspace, MotionCheck, Clock, ROWS, ROWS, INT, INT)
def connect(
    workspace: Ptr, check: Ptr, clock: Ptr, bounds: Array, ends: Array, starts: int, samples: int
) -> bool:
    """Search from the first ``starts`` of the valid ``ends`` to the others, within (d, 2) bounds.

    Gives up after so many samples, when a tree is full, or when the clock stops.
    """
    d, trees, limits = workspace.dimension, workspace.trees, data(bounds)
    sample, spread, diagonal = stack_doubles(d), stack_lanes(d), 0.0
    for k in range(d):
        diagonal += (limits[2 * k + 1] - limits[2 * k]) ** 2
    step = max(_RANGE * math.sqrt(diagonal), 1e-9)
    trees[0].count, trees[1].count = 0, 0
    for i in range(len(ends)):
        add_node(trees + int(i >= starts), data(ends) + i * d, -1)
    for goal in range(trees[1].count):
        start = nearest(trees + 0, trees[1].states + goal * d, spread)
        if motion_free(check, clock, trees[0].states + start * d, trees[1].states + goal * d):
            _trace(workspace, start, goal)
            return True

    for turn in range(1, samples + 1):
        side = int((trees[1].count <= trees[0].count) != (turn % _TURNS == 0))
        tree, other = trees + side, trees + (1 - side)
        spend(clock, 1 + tree.count // 1024)
        if clock.stopped or tree.count == CAPACITY:
            return False
        workspace.samples += 1
        _draw(tree, limits, workspace.random, sample)
        node = nearest(tree, sample, spread)
        origin = tree.states + node * d
        far = distance(origin, sample, d)
        if far > step:
            blend(origin, sample, step / far, d, sample)
        if not motion_free(check, clock, origin, sample):
            continue
        node = add_node(tree, sample, node)
        met = _reach(other, nearest(other, sample, spread), sample, 2 * step, check, clock)
        if met >= 0:
            _trace(workspace, met if side else node, node if side else met)
            return True
    return False

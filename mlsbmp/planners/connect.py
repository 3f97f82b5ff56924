"""The RRT-Connect loop (Kuffner and LaValle 2000), on any motion check.

The smaller tree is the one that grows. A node that fails to extend takes only nearby samples from
then on (Yershova et al. 2005), which keeps a tree inside a shelf from pushing at its walls.
"""

import math
import os

from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import INT, ROWS, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_lanes
from mlsbmp.planners.tree import CAPACITY, add_node, blend, distance, nearest, uniform
from mlsbmp.planners.workspace import Workspace
from mlsbmp.protocols import Array

_RANGE = float(os.environ.get("RANGE", 1 / 13))
_DOMAIN = float(os.environ.get("DOMAIN", 4))
_LOCAL = float(os.environ.get("LOCAL", 0))
_SHORT = float(os.environ.get("SHORT", 1))
_FORCE = int(os.environ.get("FORCE", 16))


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
            state = tree.states + node * d
            blend(state, state, 0.0, d, workspace.path + at * d)
            at, node = at + 2 * side - 1, tree.parents[node] + 0
        workspace.length = at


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

    for turn in range(samples):
        side = int(trees[1].count <= trees[0].count)
        if turn % _FORCE == _FORCE - 1:  # Neither tree may starve.
            side = 1 - side
        tree, other = trees + side, trees + (1 - side)
        spend(clock, 1 + tree.count // 1024)
        if clock.stopped or tree.count == CAPACITY:
            return False
        workspace.samples += 1
        for k in range(d):
            low, high = limits[2 * k], limits[2 * k + 1]
            sample[k] = low + uniform(workspace.random) * (high - low)
        if uniform(workspace.random) < _LOCAL:
            origin = tree.states + int(uniform(workspace.random) * tree.count) * d
            for k in range(d):
                low, high = limits[2 * k], limits[2 * k + 1]
                offset = (uniform(workspace.random) - 0.5) * (high - low) * _RANGE * _DOMAIN
                sample[k] = min(max(origin[k] + offset, low), high)
        node = nearest(tree, sample, spread)
        origin = tree.states + node * d
        far = distance(origin, sample, d)
        if far > tree.domains[node]:
            continue
        own = (
            step
            if tree.domains[node] == math.inf
            else step * (1 - (1 - _SHORT) * uniform(workspace.random))
        )
        if far > own:
            blend(origin, sample, own / far, d, sample)
        if not motion_free(check, clock, origin, sample):
            tree.domains[node] = _DOMAIN * step
            continue
        node = add_node(tree, sample, node)
        met = _reach(other, nearest(other, sample, spread), sample, step, check, clock)
        if met >= 0:
            _trace(workspace, met if side else node, node if side else met)
            return True
    return False

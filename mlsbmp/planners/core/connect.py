"""The RRT-Connect loop (Kuffner and LaValle 2000), on any motion check.

The smaller tree is the one that grows. Most samples are drawn around one of its nodes that has
seldom been used, as in EST (Hsu et al. 1997): uniform samples all lie to one side of a tree inside
a shelf, and keep pushing the same few nodes at its walls. The rest stay uniform, for completeness;
a sampler takes the place of those alone.
"""

import math

from mlsbmp.native.calls import Clock, MotionCheck, call_python, motion_free, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, inline, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.core.metric import blend, copy, distance
from mlsbmp.planners.core.tree import CAPACITY, add_node, nearest
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.protocols import Array

_RIVALS = 3  # The node that a sample is drawn around is the least used of this many more.
_TURNS = 64  # The larger tree gets one turn in so many.
_SHORT_TURNS = 48  # Those before the workspace's stride counts.
_MOST_STEPS = 64  # Toward the other tree.
_NEAR = 1.5  # How strongly a rotation that is drawn around a node is pulled toward it.
_BLOCKED, _ADVANCED, _REACHED = range(3)


@routine
def trace(workspace: Ptr, from_start: int, from_goal: int) -> None:
    """Leave the path through two nodes, one of each tree, that a free motion joins."""
    d, length = workspace.metric.dimension, 0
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


@inline
def seldom_used(tree: Ptr, random: Ptr) -> int:
    """Return the least used of a few random nodes, and count this use."""
    node = int(uniform(random) * tree.count)
    for _ in range(_RIVALS):
        rival = int(uniform(random) * tree.count)
        if tree.uses[rival] < tree.uses[node]:
            node = rival
    tree.uses[node] += 1
    return node


@routine
def draw_sample(workspace: Ptr, tree: Ptr, limits: Ptr, sample: Ptr) -> bool:
    """Write a sample: in a box about a node; or else uniform, or Python's in place of that.

    Returns:
        Whether it is about a node.
    """
    d, random, supplied = workspace.metric.dimension, workspace.random, workspace.supplied
    local = uniform(random) < workspace.local_share
    if local and workspace.supplies_local:
        if call_python(workspace.supply_local):
            copy(workspace.path, d, sample)
            return True
        local = False
    if supplied and not local and (supplied >= 1 or uniform(random) < supplied):
        call_python(workspace.supply)
        copy(workspace.path, d, sample)
        return False
    node = seldom_used(tree, random) if local else int(uniform(random) * tree.count)
    for k in range(d):
        low, high = limits[2 * k], limits[2 * k + 1]
        middle = tree.states[node * d + k] if local else (low + high) / 2
        sample[k] = min(max(middle + (uniform(random) - 0.5) * (high - low), low), high)
    for k in range(d if workspace.metric.rotations else 0):
        if workspace.metric.rotations >> k & 1:
            _draw_rotation(random, tree.states + (node * d + k), _NEAR * local, sample + k)
    return local


@routine
def _draw_rotation(random: Ptr, middle: Ptr, pull: float, out: Ptr) -> None:
    """Write a unit quaternion: a uniform one, drawn some way toward another."""
    size = 2.0
    while not 1e-6 < size <= 1:
        size = 0.0
        for k in range(4):
            out[k] = 2 * uniform(random) - 1
            size += out[k] * out[k]
    size = 1e-300
    for k in range(4):
        out[k] += pull * middle[k]
        size += out[k] * out[k]
    for k in range(4):
        out[k] /= math.sqrt(size)


@routine
def _step(
    workspace: Ptr, side: int, node: int, target: Ptr, step: float, check: Ptr, clock: Ptr, out: Ptr
) -> int:
    """Go at most a step from a node toward a target, and write where that ends.

    The goal's tree is travelled toward its root, which matters to a car or a user's validator.
    """
    metric = workspace.metric
    origin = workspace.trees[side].states + node * metric.dimension
    inward = side == 1 and (check.directed or metric.curved)
    first, last = (target, origin) if inward else (origin, target)
    far = distance(metric, first, last)
    if far > step:
        blend(metric, first, last, 1 - step / far if inward else step / far, out)
    else:
        copy(target, metric.dimension, out)
    first, last = (out, origin) if inward and check.directed else (origin, out)
    if not motion_free(check, clock, first, last):
        return _BLOCKED
    return _ADVANCED if far > step else _REACHED


@routine
def _reach(workspace: Ptr, side: int, target: Ptr, step: float, check: Ptr, clock: Ptr) -> int:
    """Grow a tree toward a target. Return the node that sees it, or -1."""
    tree, metric = workspace.trees + side, workspace.metric
    node, state = nearest(tree, metric, target), stack_doubles(metric.dimension)
    for _ in range(_MOST_STEPS):
        outcome = _step(workspace, side, node, target, step, check, clock, state)
        if outcome == _REACHED:
            return node
        if outcome == _BLOCKED or tree.count == CAPACITY:
            break
        node = add_node(tree, metric, state, node)
    return -1


@routine
def _begin(workspace: Ptr, check: Ptr, clock: Ptr, ends: Array, starts: int) -> bool:
    """Root the trees, and say whether a single motion joins them."""
    metric, trees, d = workspace.metric, workspace.trees, workspace.metric.dimension
    plant(workspace, ends, starts)
    for goal in range(0 if workspace.textbook else trees[1].count):
        start = nearest(trees + 0, metric, trees[1].states + goal * d)
        if motion_free(check, clock, trees[0].states + start * d, trees[1].states + goal * d):
            trace(workspace, start, goal)
            return True
    return False


@routine
def plant(workspace: Ptr, ends: Array, starts: int) -> None:
    """Empty the trees, and root them at the first ``starts`` of the ends and at the others."""
    metric, trees = workspace.metric, workspace.trees
    trees[0].count, trees[1].count = 0, 0
    for i in range(len(ends)):
        add_node(trees + int(i >= starts), metric, data(ends) + i * metric.dimension, -1)


@routine
def joined(workspace: Ptr, side: int, node: int, step: float, check: Ptr, clock: Ptr) -> bool:
    """Grow the other tree toward a node. If it gets there, leave the path."""
    state = workspace.trees[side].states + node * workspace.metric.dimension
    met = _reach(workspace, 1 - side, state, step * (2 - workspace.textbook), check, clock)
    if met >= 0:
        trace(workspace, met if side else node, node if side else met)
    return met >= 0


@inline
def side_for(trees: Ptr, turn: int) -> int:
    """Return which tree grows in a turn: 0 for the starts', 1 for the goals'.

    It is mostly the one that samples have added less to, as that one is stuck.
    """
    starts, goals = trees[0].count - trees[0].proposed, trees[1].count - trees[1].proposed
    return int((goals <= starts) != (turn % _TURNS == 0))


@routine
def take_turn(workspace: Ptr, check: Ptr, clock: Ptr, limits: Ptr, step: float, turn: int) -> bool:
    """Grow one tree toward a sample, and the other toward that. Say whether they met."""
    metric = workspace.metric
    side = 1 - turn % 2 if workspace.textbook else side_for(workspace.trees, turn)
    sample, state = stack_doubles(metric.dimension), stack_doubles(metric.dimension)
    tree = workspace.trees + side
    spend(clock, 1 + tree.count // 1024)
    if clock.stopped or tree.count == CAPACITY:
        return False
    workspace.samples += 1
    is_local = draw_sample(workspace, tree, limits, sample)
    longest = step if is_local or turn <= _SHORT_TURNS else step * workspace.stride
    node = nearest(tree, metric, sample)
    if _step(workspace, side, node, sample, longest, check, clock, state) == _BLOCKED:
        return False
    return joined(workspace, side, add_node(tree, metric, state, node), step, check, clock)


@kernel(Workspace, ROWS)
def add_goals(workspace: Ptr, goals: Array) -> None:
    """Give the goals' tree more roots."""
    tree, metric = workspace.trees + 1, workspace.metric
    for i in range(min(len(goals), CAPACITY - tree.count)):
        add_node(tree, metric, data(goals) + i * metric.dimension, -1)


@kernel(Workspace, MotionCheck, Clock, ROWS, FLOAT, ROWS, INT, INT, INT, releases_gil=True)
def connect(
    workspace: Ptr,
    check: Ptr,
    clock: Ptr,
    bounds: Array,
    step: float,
    ends: Array,
    starts: int,
    done: int,
    samples: int,
) -> bool:
    """Search from the first ``starts`` of the valid ``ends`` to the others, within (d, 2) bounds.

    Gives up after so many samples, when a tree is full, or when the clock stops. If some samples
    are ``done``, it goes on with the trees that they grew.
    """
    if not done and _begin(workspace, check, clock, ends, starts):
        return True
    for turn in range(done + 1, done + samples + 1):
        before = workspace.samples
        if take_turn(workspace, check, clock, data(bounds), step, turn):
            return True
        if workspace.samples == before:
            break
    return False

"""RRT-Connect whose trees follow an arm sampler's stretches, among turns on uniform samples."""

from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_integers, stack_lanes
from mlsbmp.planners.core.connect import joined, plant, seldom_used, take_turn
from mlsbmp.planners.core.metric import distance
from mlsbmp.planners.core.tree import CAPACITY, add_node
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm.kernels import (
    AHEAD,
    MOST_CHUNKS,
    OUTPUT_BLOCKS,
    WAYPOINTS,
    Adviser,
    apart,
    draw,
    predict,
)

OVERRUN = 16
"""More than the samples by which a search can exceed what it was allowed."""
_ASKING = 8  # A prediction counts as so many samples, which take about as long.
_DRAWS, _ENOUGH = 20, 3  # From one prediction, ever more scattered, until so many waypoints hold.
_FROM_ROOT, _FROM_ROOT_LATER = 0.25, 0.05
_FROM_FAR, _RIVALS = 0.7, 4
_LARGER_TREE = 0.1
_UNIFORM_TURNS = 48  # After each run of stretches.


@routine
def _origin(tree: Ptr, metric: Ptr, random: Ptr) -> int:
    """Choose where a run begins: mostly at a node that has got far from the root."""
    node, d = seldom_used(tree, random), metric.dimension
    farthest = distance(metric, tree.states + node * d, tree.states)
    for _ in range(_RIVALS if uniform(random) < _FROM_FAR else 0):
        rival = int(uniform(random) * tree.count)
        far = distance(metric, tree.states + rival * d, tree.states)
        if far > farthest:
            node, farthest = rival, far
    return node


@routine
def _stretch(
    workspace: Ptr, adviser: Ptr, limb: Ptr, side: int, node: int, aim: Ptr, check: Ptr, clock: Ptr
) -> int:
    """Move one limb on from a node. Return the farthest node that this adds, or else that one."""
    tree, metric, d = workspace.trees + side, workspace.metric, workspace.metric.dimension
    modes, chunk = stack_lanes(OUTPUT_BLOCKS), stack_doubles(WAYPOINTS * d)
    state, best, most = tree.states + node * d, node, 0
    if workspace.samples >= workspace.last or apart(adviser, limb, state, aim) < AHEAD[1]:
        return node
    predict(adviser, limb, state, aim, modes)
    workspace.samples += _ASKING
    spend(clock, _ASKING)
    for attempt in range(_DRAWS):
        heat = (0.2 + 0.3 * attempt) * (0.5 + uniform(adviser.random))
        workspace.samples += 1
        if not draw(adviser, limb, modes, state, heat, chunk):
            workspace.replaced += 1
            break
        at, count = node, 0
        while count < WAYPOINTS and tree.count < CAPACITY:
            first, last = tree.states + at * d, chunk + count * d
            if side and check.directed:
                first, last = last, first
            workspace.learned += 1
            if not motion_free(check, clock, first, last):
                break
            at, count = add_node(tree, metric, chunk + count * d, at), count + 1
            workspace.samples += 1
        if count > most:
            best, most = at, count
        if most >= _ENOUGH or workspace.samples >= workspace.last:
            break
    return best


@kernel(Workspace, MotionCheck, Clock, ROWS, FLOAT, ROWS, INT, INT, INT, Adviser)
def connect_advised(
    workspace: Ptr,
    check: Ptr,
    clock: Ptr,
    bounds: Array,
    step: float,
    ends: Array,
    starts: int,
    done: int,
    samples: int,
    adviser: Ptr,
) -> bool:
    """Search as ``connect`` does."""
    trees, metric, random = workspace.trees, workspace.metric, adviser.random
    stuck, turn, workspace.last = (
        stack_integers(adviser.limb_count),
        done,
        workspace.samples + samples,
    )
    if not done:
        plant(workspace, ends, starts)
    while workspace.samples < workspace.last and not clock.stopped:
        if max(trees[0].count, trees[1].count) == CAPACITY:
            break
        side = int((trees[1].count <= trees[0].count) != (uniform(random) < _LARGER_TREE))
        other, node = trees + (1 - side), 0
        if uniform(random) >= (_FROM_ROOT_LATER if done else _FROM_ROOT):
            node = _origin(trees + side, metric, random)
        # The model does best when aimed at the other end. Once that has failed, variety helps.
        aim = other.states + int(uniform(random) * other.count * (done > 0)) * metric.dimension
        for k in range(adviser.limb_count):
            stuck[k] = 0
        for _ in range(MOST_CHUNKS):
            before = node
            for k in range(adviser.limb_count):
                if not stuck[k]:
                    limb = adviser.limbs + k
                    reached = _stretch(workspace, adviser, limb, side, node, aim, check, clock)
                    stuck[k], node = reached == node, reached
            if node == before:
                break
            if joined(workspace, side, node, step, check, clock):
                return True
        for _ in range(min(_UNIFORM_TURNS, workspace.last - workspace.samples)):
            turn += 1
            if take_turn(workspace, check, clock, data(bounds), step, turn):
                return True
    return False

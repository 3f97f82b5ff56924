"""RRT-Connect whose trees follow an arm sampler's stretches, among turns on uniform samples."""

from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_integers, stack_lanes
from mlsbmp.planners.connect import begin, joined, seldom_used, take_turn
from mlsbmp.planners.tree import CAPACITY, add_node
from mlsbmp.planners.workspace import Workspace
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm_kernels import (
    AHEAD,
    MOST_CHUNKS,
    OUTPUT_BLOCKS,
    WAYPOINTS,
    Adviser,
    apart,
    draw,
    predict,
)

ASKING = 8  # A prediction counts as so many samples, which take about as long.
_DRAWS = 6  # From one prediction, ever more scattered, until one gets anywhere.
_FROM_ROOT = 0.3
_UNIFORM_TURNS = 16  # After each run of stretches.


@routine
def _stretch(
    workspace: Ptr, adviser: Ptr, limb: Ptr, side: int, node: int, check: Ptr, clock: Ptr
) -> int:
    """Move one limb on from a node. Return the last node that this adds, or else that one."""
    tree, metric, d = workspace.trees + side, workspace.metric, workspace.metric.dimension
    modes, chunk = stack_lanes(OUTPUT_BLOCKS), stack_doubles(WAYPOINTS * d)
    state, target = tree.states + node * d, workspace.trees[1 - side].states
    if apart(adviser, limb, state, target) < AHEAD[1]:
        return node
    predict(adviser, limb, state, target, modes)
    workspace.samples += ASKING
    spend(clock, ASKING)
    best, most = node, 0
    for attempt in range(_DRAWS):
        heat = (0.2 + 0.25 * attempt) * (0.5 + uniform(adviser.random))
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
        if most >= 2:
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
    """Search as ``connect`` does. It may draw a stretch's worth of samples more than it should."""
    trees, limbs, last = workspace.trees, adviser.limb_count, workspace.samples + samples
    if not done and begin(workspace, check, clock, ends, starts):
        return True
    stuck, turn = stack_integers(limbs), done
    while workspace.samples < last and not clock.stopped:
        if max(trees[0].count, trees[1].count) == CAPACITY:
            break
        side = int((trees[1].count <= trees[0].count) != (uniform(adviser.random) < 0.2))
        node = 0
        if uniform(adviser.random) > _FROM_ROOT:
            node = seldom_used(trees + side, adviser.random)
        for limb in range(limbs):
            stuck[limb] = 0
        for _ in range(MOST_CHUNKS):
            before = node
            for limb in range(limbs):
                if stuck[limb] or workspace.samples >= last:
                    continue
                reached = _stretch(
                    workspace, adviser, adviser.limbs + limb, side, node, check, clock
                )
                stuck[limb], node = reached == node, reached
            if node == before:
                break
            if joined(workspace, side, node, step, check, clock):
                return True
        for _ in range(min(_UNIFORM_TURNS, last - workspace.samples)):
            turn += 1
            if take_turn(workspace, check, clock, data(bounds), step, turn):
                return True
    return False

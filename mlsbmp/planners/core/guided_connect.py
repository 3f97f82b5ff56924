"""RRT-Connect whose trees follow the extensions that a sampler proposes, among uniform turns."""

from mlsbmp.native.calls import Clock, MotionCheck, call_kernel, motion_free, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_integers
from mlsbmp.planners.core.connect import joined, seldom_used, side_for, take_turn
from mlsbmp.planners.core.metric import distance
from mlsbmp.planners.core.tree import CAPACITY, add_node
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.protocols import Array
from mlsbmp.samplers.extension import MOST_PROPOSALS, GuidedExtension

OVERRUN = 16
"""More than the samples by which a search can exceed what it was allowed."""
_APART = 0x5851F42D4C957F2D  # Keeps the random numbers of the two searches apart.
_ASKING = 8  # Asking the sampler counts as so many samples, which take about as long.
_ENOUGH = 3  # Proposals are tried until so many waypoints of one are free.
_MOST_STRETCHES = 3  # In a row, before the uniform turns.
_FROM_ROOT = 0.25  # The share of the runs that begin at the first root.
_FROM_FAR, _RIVALS = 0.7, 4
_UNIFORM_TURNS = 40  # After each run of stretches.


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
    workspace: Ptr,
    extension: Ptr,
    side: int,
    node: int,
    aim: Ptr,
    bounds: Ptr,
    check: Ptr,
    clock: Ptr,
) -> int:
    """Follow the proposals from a node. Return the farthest node that this adds, or that one."""
    tree, metric, d = workspace.trees + side, workspace.metric, workspace.metric.dimension
    state, best, most = tree.states + node * d, node, 0
    for proposal in range(MOST_PROPOSALS if workspace.samples < workspace.last else 0):
        extension.proposal = proposal
        extension.work = 0
        has_more = call_kernel(extension.function, extension.subject, state, aim)
        workspace.samples = min(workspace.samples + extension.work, workspace.last)
        if not has_more:
            break
        if not proposal:
            workspace.samples += _ASKING
            spend(clock, _ASKING)
        workspace.samples += 1
        if not extension.count:
            workspace.replaced += 1
            break
        at, count = node, 0
        while count < extension.count and tree.count < CAPACITY:
            first, last = tree.states + at * d, extension.waypoints + count * d
            for k in range(d):
                last[k] = min(max(last[k], bounds[2 * k]), bounds[2 * k + 1])
            if side and check.directed:
                first, last = last, first
            workspace.learned += 1
            if not motion_free(check, clock, first, last):
                break
            at, count = add_node(tree, metric, extension.waypoints + count * d, at), count + 1
            workspace.samples, tree.proposed = workspace.samples + 1, tree.proposed + 1
            if workspace.samples >= workspace.last + OVERRUN - 2:
                break
        if count > most:
            best, most = at, count
        if most >= min(_ENOUGH, extension.count) or workspace.samples >= workspace.last:
            break
    return best


@kernel(
    Workspace, MotionCheck, Clock, ROWS, FLOAT, Workspace, INT, INT, GuidedExtension,
    releases_gil=True,
)  # fmt: skip
def connect_guided(
    workspace: Ptr,
    check: Ptr,
    clock: Ptr,
    bounds: Array,
    step: float,
    plain: Ptr,
    done: int,
    samples: int,
    extension: Ptr,
) -> bool:
    """Search as ``connect`` does, but mostly along proposed extensions.

    Unless some samples are ``done``, it begins with a copy of the trees of a ``plain`` search.
    """
    trees, metric, random = workspace.trees, workspace.metric, extension.random
    stuck, turn, limits = stack_integers(extension.parts), done, data(bounds)
    workspace.last = workspace.samples + samples
    if not done:  # It draws other random numbers than the plain search, and leaves those alone.
        workspace.random.state = plain.random.state ^ _APART
        random.state = plain.random.state ^ (_APART >> 1)
        workspace.local_share, workspace.textbook = plain.local_share, 0
    for side in range(0 if done else 2):
        trees[side].count, grown = 0, plain.trees + side
        for i in range(grown.count):
            add_node(
                trees + side, metric, grown.states + i * metric.dimension, grown.parents[i] + 0
            )
    while workspace.samples < workspace.last and not clock.stopped:
        if max(trees[0].count, trees[1].count) == CAPACITY:
            break
        side = side_for(trees, 1)
        other, node = trees + (1 - side), 0
        if uniform(random) >= _FROM_ROOT:
            node = _origin(trees + side, metric, random)
        # The model does best when aimed at the other end. Once that has failed, variety helps.
        aim = other.states + int(uniform(random) * other.count * (done > 0)) * metric.dimension
        for k in range(extension.parts):
            stuck[k] = 0
        for _ in range(_MOST_STRETCHES):
            before = node
            for k in range(extension.parts):
                if not stuck[k]:
                    extension.part = k
                    reached = _stretch(workspace, extension, side, node, aim, limits, check, clock)
                    stuck[k], node = reached == node, reached
            if node == before:
                break
            if joined(workspace, side, node, step, check, clock):
                return True
        for _ in range(min(_UNIFORM_TURNS, workspace.last - workspace.samples)):
            turn += 1
            if take_turn(workspace, check, clock, limits, step, turn):
                return True
    return False

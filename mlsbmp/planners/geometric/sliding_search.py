"""RRT-Connect whose extensions slide along the obstacles, after Zhang and Manocha (2008).

Where a straight step is blocked, a proxy proposes short steps that give way to what is near. Each
is checked like any other edge, so a wrong proposal only ends that extension. The paper retracts
samples by an optimisation on the true geometry; here one evaluation of the proxy gives a step.
"""

from typing import Any

from mlsbmp.native.calls import Clock, MotionCheck, call_kernel, motion_free, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.core.connect import draw_sample, side_for, trace
from mlsbmp.planners.core.metric import blend, copy, distance
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree import CAPACITY, add_node, nearest
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.protocols import Array

_PLAIN_SAMPLES = 32  # Before the first that slides.
_OUTWARD, _JOINING = 16, 32  # The most steps toward a sample, and toward the other tree.
_LOCAL = 0.1  # Times the usual share of samples around nodes. Sliding does what those are for.


@routine
def _extend(
    workspace: Ptr,
    side: int,
    target: Ptr,
    steps: int,
    step: float,
    slider: Ptr,
    check: Ptr,
    clock: Ptr,
) -> tuple[int, bool]:
    """Grow a tree toward a target. Return its last node there, and whether that sees the target."""
    tree, metric, d = workspace.trees + side, workspace.metric, workspace.metric.dimension
    node, state, straight = nearest(tree, metric, target), stack_doubles(d), True
    for turn in range(steps):
        origin = tree.states + node * d
        if tree.count == CAPACITY:
            break
        if straight or turn % 4 == 0:
            far = distance(metric, origin, target)
            blend(metric, origin, target, min(step / (far + 1e-300), 1.0), state)
            straight = motion_free(check, clock, origin, state if far > step else target)
            if straight and far <= step:
                return node, True
        if not straight:
            copy(origin, d, state)
            if not call_kernel(slider.function, slider.subject, state, target):
                break
            if not motion_free(check, clock, origin, state):
                break
        node = add_node(tree, metric, state, node)
    return node, False


@kernel(Workspace, MotionCheck, Clock, ROWS, FLOAT, MotionCheck, INT)
def connect_sliding(
    workspace: Ptr, check: Ptr, clock: Ptr, bounds: Array, step: float, slider: Ptr, samples: int
) -> bool:
    """Go on with the trees that ``connect`` has grown, for some more samples."""
    d = workspace.metric.dimension
    sample = stack_doubles(d)
    for turn in range(1, samples + 1):
        side = side_for(workspace.trees, turn)
        tree, before = workspace.trees + side, workspace.trees[side].count + 0
        spend(clock, 4 + before // 256)
        if clock.stopped or before == CAPACITY:
            break
        workspace.samples += 1
        draw_sample(workspace, tree, data(bounds), sample)
        node = _extend(workspace, side, sample, _OUTWARD, step, slider, check, clock)[0]
        if node >= before:
            state = tree.states + node * d
            met, sees = _extend(workspace, 1 - side, state, _JOINING, step, slider, check, clock)
            if sees:
                trace(workspace, met if side else node, node if side else met)
                return True
    return False


class SlidingSearch(TreeSearch):
    """Searches with extensions that slide, once plain ones have had a short try.

    Args:
        query: As for ``TreeSearch``.
        slider: A kernel that moves its first state a step toward its second, and says if it did.
        settings: As for ``TreeSearch``.
    """

    def __init__(self, query: Query, slider: MotionCheck, *settings: Any) -> None:
        super().__init__(query, *settings)
        self._slider = slider

    def improved(self, check: MotionCheck, path: Array) -> Array:
        """Try no other way round where the first was hard to find."""
        was_easy = self.query.samples < _PLAIN_SAMPLES
        return super().improved(check, path) if was_easy else self.shortened(check, path)

    def _grow(
        self, check: MotionCheck, ends: Array, starts: int, done: int, samples: int
    ) -> Array | None:
        plain = min(samples, _PLAIN_SAMPLES)
        path = super()._grow(check, ends, starts, done, plain)
        if path is None and samples > plain:
            workspace, usual = self._workspace, self._workspace.local_share
            workspace.local_share = _LOCAL * usual
            path = self._run(connect_sliding, workspace, check, self._slider, samples - plain)
            workspace.local_share = usual
        return path

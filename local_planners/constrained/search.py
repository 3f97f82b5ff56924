"""RRT-Connect and shortening under a constraint, after CBiRRT (Berenson et al. 2009)."""

import math
from typing import Any

from mlsbmp.local_planners.constrained.atlas import draw_on_chart, enter
from mlsbmp.local_planners.constrained.local_planner import (
    ADVANCED,
    ON_CHARTS,
    PROJECTED,
    REACHED,
    STRAIGHT,
    ConstrainedLocalPlanner,
    take_step,
)
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.native.calls import Clock, MotionCheck, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.core.connect import draw_sample, plant, side_for, trace
from mlsbmp.planners.core.metric import copy, distance
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree import CAPACITY, add_node, nearest
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.planners.core.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array
from mlsbmp.verify.constraints import Constraint

# The shares of turns that use neither charts nor projection; no charts; and a sample on a chart.
_STRAIGHT, _PROJECTED, _ON_A_CHART = 0.05, 0.15, 0.4
_CANDIDATES = 8  # A sample lies on the nearest to the tree of up to so many random charts.
_CUTS, _LEAST_GAIN = 32, 0.004  # The shortcuts tried, and the share of the path's length to gain.


@routine
def _extend(
    workspace: Ptr,
    planner: Ptr,
    side: int,
    target: Ptr,
    how: tuple,
    most: float,
    check: Ptr,
    clock: Ptr,
) -> tuple[int, int]:
    """Step a tree some way toward a target. Return its last new node or -1, and the outcome.

    If it reaches the target, the node is the one from which the last step was taken.
    """
    tree, metric = workspace.trees + side, workspace.metric
    node, state, last = nearest(tree, metric, target), stack_doubles(metric.dimension), -1
    while most > 0 and tree.count < CAPACITY:
        origin = tree.states + node * metric.dimension
        outcome = take_step(planner, check, clock, origin, target, how, state)
        if outcome != ADVANCED:
            return node if outcome == REACHED else last, outcome
        most -= distance(metric, origin, state)
        node = last = add_node(tree, metric, state, node)
    return last, ADVANCED


@kernel(Workspace, MotionCheck, Clock, ROWS, FLOAT, ROWS, INT, INT, ConstrainedLocalPlanner)
def connect_constrained(
    workspace: Ptr,
    check: Ptr,
    clock: Ptr,
    bounds: Array,
    step: float,
    ends: Array,
    starts: int,
    samples: int,
    planner: Ptr,
) -> bool:
    """Run RRT-Connect in constrained steps. Say whether it left a path in the workspace."""
    trees, random, d = workspace.trees, workspace.random, workspace.metric.dimension
    sample, charted = stack_doubles(d), planner.atlas.learned > 0
    plant(workspace, ends, starts)
    side, node, mode = 1, 0, ON_CHARTS
    for turn in range(1, samples + 2):
        if node >= 0:
            how = (mode, True, side == 0 and check.directed != 0)
            target = trees[side].states + node * d
            met, outcome = _extend(
                workspace, planner, 1 - side, target, how, math.inf, check, clock
            )
            if outcome == REACHED:
                trace(workspace, met if side else node, node if side else met)
                return True
        side, chance = side_for(trees, turn), uniform(random)
        spend(clock, 1 + trees[side].count // 1024)
        if clock.stopped or turn > samples or max(trees[0].count, trees[1].count) == CAPACITY:
            break
        workspace.samples += 1
        mode = STRAIGHT if chance < _STRAIGHT else ON_CHARTS
        if planner.projects and _STRAIGHT <= chance < _STRAIGHT + _PROJECTED:
            mode = PROJECTED
        planner.fallbacks += charted and mode != ON_CHARTS
        if charted and chance > 1 - _ON_A_CHART:
            near = trees[side].states + int(uniform(random) * trees[side].count) * d
            candidates = 1 + int(uniform(random) * _CANDIDATES)
            draw_on_chart(planner.atlas, random, near, candidates, sample)
            planner.learned += 1
        else:
            draw_sample(workspace, trees + side, data(bounds), sample)
        stride, how = planner.stride, (mode, False, side == 1 and check.directed != 0)
        if mode == STRAIGHT:  # Of any length, so that it can follow the thinnest band.
            planner.stride = planner.longest * 1e-3 ** uniform(random)
        most = planner.stride if mode == STRAIGHT else step
        node = _extend(workspace, planner, side, sample, how, most, check, clock)[0]
        if mode == STRAIGHT:
            planner.stride = stride
    return False


@routine
def _cut(
    workspace: Ptr, planner: Ptr, i: int, j: int, least: float, check: Ptr, clock: Ptr
) -> None:
    """Step from one waypoint to a later one, and take that way if it is ``least`` shorter."""
    metric, path, way = workspace.metric, workspace.path, workspace.trees[0].states
    d, old, count = metric.dimension, -least, 0
    for k in range(i, j):
        old += distance(metric, path + k * d, path + (k + 1) * d)
    at, target, outcome = path + i * d, path + j * d, ADVANCED
    while outcome == ADVANCED:
        if distance(metric, at, target) > old or count == CAPACITY:
            return
        out = way + count * d
        outcome = take_step(planner, check, clock, at, target, (ON_CHARTS, True, False), out)
        old, at, count = old - distance(metric, at, out), out, count + 1
    rest = workspace.length - j - 1
    if outcome != REACHED or i + 1 + count + rest > MOST_WAYPOINTS or count + rest > CAPACITY:
        return
    copy(path + (j + 1) * d, rest * d, way + count * d)
    copy(way, (count + rest) * d, path + (i + 1) * d)
    workspace.length = i + 1 + count + rest


@kernel(Workspace, MotionCheck, Clock, ROWS, ConstrainedLocalPlanner)
def shorten_constrained(
    workspace: Ptr, check: Ptr, clock: Ptr, waypoints: Array, planner: Ptr
) -> None:
    """Shortcut some waypoints in constrained steps, and leave the result in the workspace."""
    metric, path, total, random = workspace.metric, workspace.path, 0.0, workspace.random
    d, workspace.length = metric.dimension, len(waypoints)
    copy(data(waypoints), waypoints.size, path)
    for i in range(1, workspace.length):
        total += distance(metric, path + (i - 1) * d, path + i * d)
    growing = planner.atlas.growing
    if growing:  # A new chart is not worth a shortcut.
        planner.atlas.growing = 0
    for turn in range(_CUTS):
        last = workspace.length - 1
        stretch = max(int(last * (0.15 + 0.7 * uniform(random) * (1 - turn / _CUTS))), 2)
        first = int(uniform(random) * (last + stretch // 2)) - 3 * stretch // 4
        i, j = max(first, 0), min(first + stretch, last)
        if j > i + 1:
            _cut(workspace, planner, i, j, _LEAST_GAIN * total, check, clock)
    if growing:
        planner.atlas.growing = growing


KERNELS = (enter, connect_constrained, shorten_constrained)


class ConstrainedSearch(TreeSearch):
    """Searches and shortens in steps that keep a constraint, once ``KERNELS`` are loaded.

    Args:
        query: Its validator tests the constraint too.
        constraint: What has to hold.
        manifold: Learned charts of it, if there are any.
        settings: As for ``TreeSearch``.
    """

    bends = False

    def __init__(
        self, query: Query, constraint: Constraint, manifold: Manifold | None, *settings: Any
    ) -> None:
        super().__init__(query, *settings)
        self._steps = ConstrainedLocalPlanner.of(constraint, manifold, query.space, query.seed)

    def _follows(self, sampler: object) -> bool:
        return False  # Its extensions would not keep the constraint.

    def _grow(
        self, check: MotionCheck, ends: Array, starts: int, done: int, samples: int
    ) -> Array | None:
        task = _without_constraint(check), ends, starts, samples, self._steps
        path = self._run(connect_constrained, self._workspace, *task)
        self._count()
        return path

    def _in_bursts(self, check: MotionCheck, samples: int) -> Array | None:
        endpoints = self.query.endpoints
        if (path := self._grow(check, endpoints.states, endpoints.start_count, 0, samples)) is None:
            self._sample_goals(samples)
        return path

    def improved(self, check: MotionCheck, path: Array) -> Array:
        return self.shortened(check, path)

    def shortened(self, check: MotionCheck, path: Array, stage: str = "shortcut") -> Array:
        query, workspace = self.query, self._workspace
        if query.simplify and 2 < len(path) <= MOST_WAYPOINTS:
            check = _without_constraint(check)
            shorten_constrained(workspace, check, query.clock, path, self._steps)
            path = workspace.take_path()
            self._count()
            query.lap(stage)
        return path

    def _count(self) -> None:
        """Move the local planner's counts to the query."""
        self.query.learned_samples += self._steps.learned
        self.query.fallbacks += self._steps.fallbacks
        self._steps.learned = self._steps.fallbacks = 0


def _without_constraint(check: MotionCheck) -> MotionCheck:
    """Return a check without its constraint, which the local planner tests by itself."""
    return check.parts[-1] if check.parts else check

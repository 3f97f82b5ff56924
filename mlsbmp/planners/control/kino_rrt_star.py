"""``kino-rrtstar`` (Zheng and Tsiotras 2021): RRT* on a learned cost and a learned controller.

The cost chooses which neighbours to try, and the controller makes the edges. A node is the state
that was reached, at the cost that it took. A rewired edge ends only near its node; the optimiser
closes those gaps. Rewiring begins after the first trajectory, which it would only delay. A share of
random controls keeps it complete. It is not claimed to be optimal.
"""

import math
from collections.abc import Iterator
from typing import Any, Self

from mlsbmp.errors import ModelError
from mlsbmp.local_planners.steering.controller import Controller, expected
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.control import random_controls
from mlsbmp.planners.control.goal_connection import (
    first_trajectory,
    goal_connection,
    grown,
    replant,
)
from mlsbmp.planners.control.motion_tree import MotionTree, begin, has_room, join, near
from mlsbmp.planners.control.planner import GAIN, SteeredPlanner, with_controllers
from mlsbmp.planners.control.random_controls import FULL, PAUSED
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.control.steered_growth import (
    controllers_turn,
    fall_back,
    keep,
    land,
    promises,
    rate_turn,
    soonest,
    spans_apart,
    steer_from,
    steps_of,
)
from mlsbmp.verify.propagator import Propagator

_EXTENSION = 0.4  # In times to cross a span.
_NEAREST, _NEIGHBOURS, _PARENTS, _REWIRES = 10, 22, 3, 3
_GAP = 0.08  # The most that a rewired edge may leave.


_LONGER = 1.3  # Each tree is rewired for so many more samples than the last.


@routine
def _move(motion_tree: Ptr, node: int, parent: int, count: int, extra: float) -> None:
    """Give a node another edge, and pass its gain down to all that hangs from it."""
    edges, parents = motion_tree.edges, motion_tree.tree.parents
    above, before = edges + parents[node], edges[node].cost
    if above.child == node:
        above.child = edges[node].sibling
    else:
        elder = above.child
        while edges[elder].sibling != node:
            elder = edges[elder].sibling
        edges[elder].sibling = edges[node].sibling
    join(motion_tree, node, parent, count, extra)
    gain, at = before - edges[node].cost, edges[node].child
    while at >= 0 and at != node:
        edges[at].cost -= gain
        if edges[at].child >= 0:
            at = edges[at].child
            continue
        while at != node and edges[at].sibling < 0:
            at = parents[at] + 0
        at = node if at == node else edges[at].sibling


@routine
def _rewire(
    motion_tree: Ptr,
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    parent: int,
    node: int,
    steps: float,
) -> None:
    plant, saved = propagator.plant, motion_tree.edges[node].cost - motion_tree.edges[parent].cost
    target, most = (
        motion_tree.tree.states + node * plant.n,
        min(saved - 1, 1.3 * steps + 2 * controller.hold),
    )
    count = steer_from(motion_tree, controller, propagator, clock, parent, target, most)
    extra = controller.gap * controller.unit / plant.dt / 2
    if count and controller.gap < _GAP and count + extra < saved:
        _move(motion_tree, node, parent, count, extra)


@routine
def _improve(motion_tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int) -> None:
    """Try the parents that promise most, and then this node as a parent. Costs are directed."""
    n, edges, nodes = propagator.plant.n, motion_tree.edges, stack_integers(_NEIGHBOURS)
    x, steps = motion_tree.tree.states + node * n, stack_doubles(_NEIGHBOURS)
    nearest, least_gain = near(motion_tree, x, _NEAREST, nodes), controller.hold + 1
    for outward in range(2):
        # A neighbour is seldom far enough away to gain from: so also its own branch, and the best.
        count, other = nearest, motion_tree.landed if outward else node
        while count < _NEIGHBOURS and other >= 0:
            if spans_apart(controller, x, motion_tree.tree.states + other * n) < 1:
                nodes[count], count = other, count + 1
            other = motion_tree.tree.parents[other] + 0
        for k in range(count):
            a, b = (node, nodes[k]) if outward else (nodes[k], node)
            steps[k] = math.inf
            if edges[a].cost + least_gain < edges[b].cost:
                spend(clock, controller.cost)
                steps[k] = expected(
                    controller,
                    propagator,
                    motion_tree.tree.states + a * n,
                    motion_tree.tree.states + b * n,
                )
        for _ in range(_REWIRES if outward else _PARENTS):
            best, most = -1, 1.0 * least_gain
            for k in range(count):
                gain = (edges[nodes[k]].cost - edges[node].cost) * (2 * outward - 1) - steps[k]
                if gain > most:
                    best, most = k, gain
            if best < 0:
                break
            a, b = (node, nodes[best]) if outward else (nodes[best], node)
            _rewire(motion_tree, controller, propagator, clock, a, b, steps[best])
            steps[best] = math.inf


@kernel(MotionTree, Controller, Controller, Propagator, Clock, INT)
def grow(
    motion_tree: Ptr,
    controller: Ptr,
    goal_controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    samples: int,
) -> int:
    """Return a node for the optimiser; or ``PAUSED`` or ``FULL``."""
    plant, target = propagator.plant, stack_doubles(propagator.plant.n)
    if motion_tree.tree.count == 0:
        begin(motion_tree)
        if land(motion_tree, goal_controller, propagator, clock, 0) > 0:
            return motion_tree.landed
    for _ in range(samples):
        if not has_room(motion_tree):
            return FULL
        if clock.stopped:
            break
        motion_tree.samples, node = motion_tree.samples + 1, -1
        if controllers_turn(motion_tree):
            parent, _ = soonest(motion_tree, controller, propagator, clock, target)
            most = steps_of(controller, plant, _EXTENSION)
            count = steer_from(motion_tree, controller, propagator, clock, parent, target, most)
            rate_turn(motion_tree, count > controller.hold)
            count = count if controller.gap < _GAP else controller.steps // (1 + controller.blocked)
            node = keep(motion_tree, plant.n, parent, count * (count > controller.hold), 1)
        if node < 0:
            node = fall_back(motion_tree, propagator, clock)
        if (
            node >= 0
            and motion_tree.bound < math.inf
            and promises(motion_tree, controller, plant, motion_tree.tree.states + node * plant.n)
        ):
            _improve(motion_tree, controller, propagator, clock, node)
        node = land(motion_tree, goal_controller, propagator, clock, node)
        if node >= 0:
            return node
    return PAUSED


class KinoRRTstarPlanner(SteeredPlanner):
    """RRT* whose edges come from a learned controller, chosen by a learned cost."""

    name = "kino-rrtstar"
    kernels = (*SteeredPlanner.kernels, grow)

    def bind(self, problem: Any) -> Self:
        if not (ready := super().bind(problem))._controllers.controller.whole:
            raise ModelError(f"{self.name} has to steer to whole states; a policy is for rl-rrt")
        return ready

    def attempts(self, search: ControlSearch, motion_tree: MotionTree) -> Iterator[Rollout | None]:
        """Yield each tree's first trajectory, and then its best after some rewiring.

        A new tree may take another way round, which the optimiser can make more of.
        """
        growth, effort = with_controllers(grow, search, motion_tree), 100.0
        while True:
            replant(search, motion_tree)
            before = search.query.samples
            yield (found := first_trajectory(search, motion_tree, growth))
            if found is None:
                continue
            motion_tree.reach, motion_tree.bound, effort = (
                0.0,
                GAIN * len(found.controls),
                _LONGER * effort,
            )
            best, last = -1, search.query.samples + max(effort, search.query.samples - before)
            while search.query.samples < last and not search.query.done:
                node = grown(
                    search, motion_tree, growth, math.ceil(min(last - search.query.samples, 256))
                )
                if node == random_controls.FULL:
                    effort /= _LONGER**2
                    break
                best = max(best, node)
                if best >= 0:
                    motion_tree.bound = motion_tree.edges[best].cost - 1
            if best >= 0:
                motion_tree.landed = best
                yield goal_connection(search, motion_tree, best) or goal_connection(
                    search, motion_tree, best
                )

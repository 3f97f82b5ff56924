"""``rl-rrt`` (Chiang et al. 2019): a policy extends the node that its estimator picks.

Unlike the paper's, it is complete through a share of random controls, and it ends on the goal
state: the controller, or else the optimiser alone, drives the last stretch.
"""

from collections.abc import Iterator

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.networks import HORIZON
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.planners.control.goal_connection import first_trajectory, replant
from mlsbmp.planners.control.motion_tree import MotionTree, begin, has_room
from mlsbmp.planners.control.planner import SteeredPlanner, with_controllers
from mlsbmp.planners.control.random_controls import FULL, PAUSED
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.control.steered_growth import (
    controllers_turn,
    fall_back,
    keep,
    land,
    rate_turn,
    soonest,
    steer_from,
    steps_of,
)
from mlsbmp.verify.propagator import Propagator

_UNREACHABLE, _ANYWAY = 0.8 * HORIZON, 0.1  # So few targets that look out of reach are tried.
_EXTENSION, _PIECE = 1.5, 0.25  # In times to cross a span.


@routine
def _extend(motion_tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr) -> None:
    plant, target = propagator.plant, stack_doubles(propagator.plant.n)
    node, steps = soonest(motion_tree, controller, propagator, clock, target)
    if steps * plant.dt < _UNREACHABLE * controller.unit or uniform(motion_tree.random) < _ANYWAY:
        count = steer_from(
            motion_tree,
            controller,
            propagator,
            clock,
            node,
            target,
            steps_of(controller, plant, _EXTENSION),
        )
        rate_turn(motion_tree, count > controller.hold)
        count = min(count, controller.steps // (1 + controller.blocked))
        keep(motion_tree, plant.n, node, count, 1 + count // steps_of(controller, plant, _PIECE))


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
    begin(motion_tree)
    last = motion_tree.samples + samples
    while not clock.stopped:
        if not has_room(motion_tree):
            return FULL
        if motion_tree.seen < motion_tree.tree.count:
            motion_tree.seen += 1
            node = (
                land(motion_tree, goal_controller, propagator, clock, motion_tree.seen - 1)
                if motion_tree.seen - 1 != motion_tree.landed
                else -1
            )
            if node >= 0:
                return node
        elif motion_tree.samples == last:
            break
        else:
            motion_tree.samples, before = motion_tree.samples + 1, motion_tree.tree.count
            if controllers_turn(motion_tree):
                _extend(motion_tree, controller, propagator, clock)
            if motion_tree.tree.count == before:
                fall_back(motion_tree, propagator, clock)
    return PAUSED


class RLRRTPlanner(SteeredPlanner):
    """A tree that a policy extends around obstacles."""

    name = "rl-rrt"
    shipped_kind = "policy"
    kernels = (*SteeredPlanner.kernels, grow)

    def attempts(self, search: ControlSearch, motion_tree: MotionTree) -> Iterator[Rollout | None]:
        while True:
            replant(search, motion_tree)
            yield first_trajectory(search, motion_tree, with_controllers(grow, search, motion_tree))

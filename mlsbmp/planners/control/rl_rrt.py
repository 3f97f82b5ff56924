"""``rl-rrt`` (Chiang et al. 2019): a policy extends the node that its estimator picks.

What is learned: a policy that drives around nearby obstacles, and its time to reach a position. If
either is wrong, planning takes longer and nothing else.

Unlike the paper's, it is complete through a share of random controls, and it ends on the goal
state: the goal controller, or else the optimiser alone, drives the last stretch.
"""

from collections.abc import Iterator

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.networks import HORIZON
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.planners.control import steered_growth
from mlsbmp.planners.control.goal_connection import first_trajectory, reset_tree
from mlsbmp.planners.control.motion_tree import MotionTree, Rollout, begin, has_room
from mlsbmp.planners.control.planner import SteeredPlanner
from mlsbmp.planners.control.random_controls import FULL, PAUSED
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.verify.propagator import Propagator

_UNREACHABLE = 0.8 * HORIZON  # A target that is expected to take longer is dropped,
_ANYWAY = 0.1  # but for this share of them.
_EXTENSION, _PIECE = 1.5, 0.25  # The longest extension, and the time between its nodes, in units.


@routine
def _extend(tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr) -> None:
    plant, target = propagator.plant, stack_doubles(propagator.plant.n)
    node, steps = steered_growth.select_node(tree, controller, propagator, clock, target)
    if steps * plant.dt < _UNREACHABLE * controller.unit or uniform(tree.random) < _ANYWAY:
        most = steered_growth.steps_of(controller, plant, _EXTENSION)
        count = steered_growth.steer_from(tree, controller, propagator, clock, node, target, most)
        steered_growth.record_progress(tree, count > controller.hold)
        count = min(count, controller.steps // (1 + controller.blocked))
        pieces = 1 + count // steered_growth.steps_of(controller, plant, _PIECE)
        steered_growth.add_rollout(tree, plant.n, node, count, pieces)


@kernel(MotionTree, Controller, Controller, Propagator, Clock, INT)
def grow(
    tree: Ptr, controller: Ptr, goal_controller: Ptr, propagator: Ptr, clock: Ptr, samples: int
) -> int:
    """Grow the tree. Return a node for the optimiser, ``PAUSED`` or ``FULL``."""
    begin(tree)
    last = tree.samples + samples
    while not clock.stopped:
        if not has_room(tree):
            return FULL
        if tree.seen < tree.nodes.count:
            node, tree.seen = tree.seen, tree.seen + 1
            if node != tree.goal_node:
                node = steered_growth.try_goal(tree, goal_controller, propagator, clock, node)
                if node >= 0:
                    return node
        elif tree.samples == last:
            break
        else:
            tree.samples, before = tree.samples + 1, tree.nodes.count
            if steered_growth.controllers_turn(tree):
                _extend(tree, controller, propagator, clock)
            if tree.nodes.count == before:
                steered_growth.fall_back(tree, propagator, clock)
    return PAUSED


class RLRRTPlanner(SteeredPlanner):
    """A tree that a policy extends around obstacles."""

    name = "rl-rrt"
    shipped_kind = "policy"
    kernels = (*SteeredPlanner.kernels, grow)

    def attempts(self, search: ControlSearch) -> Iterator[Rollout | None]:
        while True:
            reset_tree(search)
            yield first_trajectory(search, grow)

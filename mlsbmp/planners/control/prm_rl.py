"""``prm-rl`` (Faust et al. 2018): a policy is sent along a roadmap of edges that it takes reliably.

An edge exists if every one of its noisy rollouts arrives. Where the paper tries all edges
beforehand, we try those on the route. The route is then driven without noise, into the tree, and
landed on the goal state. ``rl-rrt`` carries on where there is no route, which keeps it complete.
"""

import numpy as np

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.networks import HORIZON
from mlsbmp.local_planners.steering.rollout import has_arrived, steer
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import OUT_ROWS, ROWS, kernel
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.control.goal_connection import replant
from mlsbmp.planners.control.motion_tree import MotionTree, begin, has_room
from mlsbmp.planners.control.roadmap_planner import SEARCHES, RoadmapPlanner, unguided
from mlsbmp.planners.control.routing import Routing
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.control.steered_growth import keep, steer_from, steps_of
from mlsbmp.planners.control.wavefront import RoadmapGraph
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

_PIECE = 0.15

_ROUTES = 8  # That are driven in the first attempt.


@kernel(MotionTree, Controller, Propagator, Clock, ROWS)
def lay(motion_tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, route: Array) -> int:
    """Add the branch along some targets to the tree. Return how many it reached."""
    plant, node = propagator.plant, 0
    begin(motion_tree)
    for k in range(len(route)):
        if not has_room(motion_tree):
            return k
        count = steer_from(
            motion_tree,
            controller,
            propagator,
            clock,
            node,
            data(route) + k * plant.n,
            steps_of(controller, plant, HORIZON),
        )
        if not has_arrived(controller):
            return k
        node = max(
            keep(
                motion_tree, plant.n, node, count, 1 + count // steps_of(controller, plant, _PIECE)
            ),
            node,
        )
    return len(route)


@kernel(Controller, Propagator, Clock, ROWS, OUT_ROWS, OUT_ROWS)
def execute(
    controller: Ptr, propagator: Ptr, clock: Ptr, route: Array, states: Array, controls: Array
) -> tuple[int, int]:
    """Drive from the first state along some targets. Return how many it reached, and its steps."""
    plant, steps = propagator.plant, 0
    for k in range(len(route)):
        most = min(steps_of(controller, plant, HORIZON), len(controls) - steps)
        x, u = data(states) + steps * plant.n, data(controls) + steps * plant.m
        count = steer(controller, propagator, clock, x, u, data(route) + k * plant.n, most)
        if not has_arrived(controller):
            return k, steps + controller.steps
        steps += count
    return len(route), steps


class PRMRLPlanner(RoadmapPlanner):
    """A roadmap of the edges that a policy takes reliably under noise."""

    name = "prm-rl"
    shipped_kind = "policy"
    kernels = (*RoadmapPlanner.kernels, lay)

    def along_route(
        self,
        search: ControlSearch,
        motion_tree: MotionTree,
        graph: RoadmapGraph,
        routing: Routing,
        effort: int,
    ) -> Rollout | None:
        controller, goal = search.controllers.controller, search.problem.goal
        for _ in range(_ROUTES * effort):
            if (nodes := routing.route(SEARCHES * effort)) is None:
                break
            route = np.vstack([search.roadmap.states[nodes], goal])
            replant(search, motion_tree)
            reached = lay(motion_tree, controller, search.validator.propagator, search.clock, route)
            search.query.vertices += motion_tree.tree.count
            if reached == len(route):
                if search.query.route is None:
                    search.query.route = route if controller.whole else route[:, :2]
                return unguided(search, motion_tree, effort)
            if not search.clock.stopped:  # It came into that edge otherwise than in its trials.
                routing.condemn(nodes, reached)
        return unguided(search, motion_tree, effort / 4)

"""``prm-rl`` (Faust et al. 2018): a roadmap of the edges that a policy takes reliably.

What is learned: a policy that drives around nearby obstacles. If it is wrong, planning takes longer
and nothing else: ``rl-rrt`` carries on where there is no route, which keeps it complete.

An edge exists if every one of its noisy rollouts arrives. Where the paper tries all edges
beforehand, we try those on the route. The route is then driven without noise, into the tree, and
connected to the goal state.
"""

import numpy as np

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.networks import HORIZON
from mlsbmp.local_planners.steering.rollout import has_arrived, steer
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import OUT_ROWS, ROWS, kernel
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.control.goal_connection import reset_tree
from mlsbmp.planners.control.motion_tree import MotionTree, Rollout, begin, has_room
from mlsbmp.planners.control.roadmap_planner import SEARCHES, RoadmapPlanner, unguided
from mlsbmp.planners.control.routing import Routing
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.control.steered_growth import add_rollout, steer_from, steps_of
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

_PIECE = 0.15  # The time between the nodes of a driven route, in the controller's units.
_ROUTES = 8  # How many routes the first attempt may drive.


@kernel(MotionTree, Controller, Propagator, Clock, ROWS)
def add_route(tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, route: Array) -> int:
    """Add the branch along some targets to the tree. Return how many it reached."""
    plant, node = propagator.plant, 0
    begin(tree)
    for k in range(len(route)):
        if not has_room(tree):
            return k
        target, most = data(route) + k * plant.n, steps_of(controller, plant, HORIZON)
        count = steer_from(tree, controller, propagator, clock, node, target, most)
        if not has_arrived(controller):
            return k
        pieces = 1 + count // steps_of(controller, plant, _PIECE)
        node = max(add_rollout(tree, plant.n, node, count, pieces), node)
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
    kernels = (*RoadmapPlanner.kernels, add_route)

    def along_route(self, search: ControlSearch, routing: Routing, effort: int) -> Rollout | None:
        tree, controller, query = search.tree, search.controller, search.query
        for _ in range(_ROUTES * effort):
            if (nodes := routing.route(SEARCHES * effort)) is None:
                break
            route = np.vstack([search.roadmap.states[nodes], search.problem.goal])
            reset_tree(search)
            reached = add_route(tree, controller, search.propagator, search.clock, route)
            query.vertices += tree.nodes.count
            if reached == len(route):
                if query.route is None:
                    query.route = route if controller.whole else route[:, :2]
                return unguided(search, effort)
            if not search.clock.stopped:  # It entered that edge otherwise than in its trials.
                routing.fail_edge(nodes, reached)
        return unguided(search, effort / 4)

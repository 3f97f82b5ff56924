"""``prm-rl`` (Faust et al. 2018): a policy is sent along a roadmap of edges that it takes reliably.

An edge exists if every one of its noisy rollouts arrives. Where the paper tries all edges
beforehand, we try those on the route. The route is then driven without noise, into the tree, and
landed on the goal state. ``rl-rrt`` carries on where there is no route, which keeps it complete.
"""

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.networks import HORIZON
from mlsbmp.local_planners.steering.rollout import has_arrived, steer
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import OUT_ROWS, ROWS, kernel
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.control.motion_tree import MotionTree, begin, has_room
from mlsbmp.planners.control.steered_growth import keep, steer_from, steps_of
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

_PIECE = 0.15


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

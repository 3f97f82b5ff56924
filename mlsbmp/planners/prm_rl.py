"""``prm-rl`` (Faust et al. 2018): a policy is sent along a roadmap of edges that it takes reliably.

An edge exists if every one of its noisy rollouts arrives. Where the paper tries all edges
beforehand, we try those on the route. The route is then driven without noise, into the tree, and
landed on the goal state. ``rl-rrt`` carries on where there is no route, which keeps it complete.
"""

from mlsbmp.local_planners.pilot import Pilot
from mlsbmp.local_planners.rollout import has_arrived, steer
from mlsbmp.local_planners.steering import HORIZON
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import OUT_ROWS, ROWS, kernel
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.piloting import keep, steer_from, steps_of
from mlsbmp.planners.trail import Trail, begin, has_room
from mlsbmp.protocols import Array
from mlsbmp.verify.course import Course

_PIECE = 0.15


@kernel(Trail, Pilot, Course, Clock, ROWS)
def lay(trail: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, route: Array) -> int:
    """Add the branch along some targets to the tree. Return how many it reached."""
    plant, node = course.plant, 0
    begin(trail)
    for k in range(len(route)):
        if not has_room(trail):
            return k
        count = steer_from(
            trail,
            pilot,
            course,
            clock,
            node,
            data(route) + k * plant.n,
            steps_of(pilot, plant, HORIZON),
        )
        if not has_arrived(pilot):
            return k
        node = max(
            keep(trail, plant.n, node, count, 1 + count // steps_of(pilot, plant, _PIECE)), node
        )
    return len(route)


@kernel(Pilot, Course, Clock, ROWS, OUT_ROWS, OUT_ROWS)
def execute(
    pilot: Ptr, course: Ptr, clock: Ptr, route: Array, states: Array, controls: Array
) -> tuple[int, int]:
    """Drive from the first state along some targets. Return how many it reached, and its steps."""
    plant, steps = course.plant, 0
    for k in range(len(route)):
        most = min(steps_of(pilot, plant, HORIZON), len(controls) - steps)
        x, u = data(states) + steps * plant.n, data(controls) + steps * plant.m
        count = steer(pilot, course, clock, x, u, data(route) + k * plant.n, most)
        if not has_arrived(pilot):
            return k, steps + pilot.steps
        steps += count
    return len(route), steps

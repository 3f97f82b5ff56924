"""``rl-rrt`` (Chiang et al. 2019): a policy extends the node that its estimator picks.

Unlike the paper's, it is complete through a share of random controls, and it ends on the goal
state: the controller, or else the optimiser alone, drives the last stretch.
"""

from mlsbmp.local_planners.pilot import Pilot
from mlsbmp.local_planners.steering import HORIZON
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.planners.piloting import (
    fall_back,
    keep,
    land,
    pilots_turn,
    rate_turn,
    soonest,
    steer_from,
    steps_of,
)
from mlsbmp.planners.random_controls import FULL, PAUSED
from mlsbmp.planners.trail import Trail, begin, has_room
from mlsbmp.verify.course import Course

_UNREACHABLE, _ANYWAY = 0.8 * HORIZON, 0.1  # So few targets that look out of reach are tried.
_EXTENSION, _PIECE = 1.5, 0.25  # In times to cross a span.


@routine
def _extend(trail: Ptr, pilot: Ptr, course: Ptr, clock: Ptr) -> None:
    plant, target = course.plant, stack_doubles(course.plant.n)
    node, steps = soonest(trail, pilot, course, clock, target)
    if steps * plant.dt < _UNREACHABLE * pilot.unit or uniform(trail.random) < _ANYWAY:
        count = steer_from(
            trail, pilot, course, clock, node, target, steps_of(pilot, plant, _EXTENSION)
        )
        rate_turn(trail, count > pilot.hold)
        count = min(count, pilot.steps // (1 + pilot.blocked))
        keep(trail, plant.n, node, count, 1 + count // steps_of(pilot, plant, _PIECE))


@kernel(Trail, Pilot, Pilot, Course, Clock, INT)
def grow(trail: Ptr, pilot: Ptr, lander: Ptr, course: Ptr, clock: Ptr, samples: int) -> int:
    """Return a node for the optimiser; or ``PAUSED`` or ``FULL``."""
    begin(trail)
    last = trail.samples + samples
    while not clock.stopped:
        if not has_room(trail):
            return FULL
        if trail.seen < trail.tree.count:
            trail.seen += 1
            node = (
                land(trail, lander, course, clock, trail.seen - 1)
                if trail.seen - 1 != trail.landed
                else -1
            )
            if node >= 0:
                return node
        elif trail.samples == last:
            break
        else:
            trail.samples, before = trail.samples + 1, trail.tree.count
            if pilots_turn(trail):
                _extend(trail, pilot, course, clock)
            if trail.tree.count == before:
                fall_back(trail, course, clock)
    return PAUSED

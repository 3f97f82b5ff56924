"""From points along a route to the poses of a robot that has a heading."""

import numpy as np

from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array

_FIRST_NOISE, _MOST_NOISE = 0.15, 0.6  # In radians for the heading, and robot sizes for x and y.
# The share of samples for manoeuvres at each end: what a sweep adds to it, and its limit.
_MORE_AT_ENDS, _MOST_AT_ENDS = 0.02, 0.15


def posed(problem: MapProblem, poses: Array, sweep: int, rng: np.random.Generator) -> Array:
    """Return states near (n, 3) poses that face along the route; farther off in later sweeps.

    The route is that of a disc. A longer robot swings wide of it, and may have to turn at its ends.
    """
    robot, space, n = problem.robot, problem.space, len(poses)
    size = max(robot.reach + robot.radius, robot.turning_radius or 0.0)
    noise = min(_FIRST_NOISE * (1 + sweep / 2), _MOST_NOISE)
    # Most stay close, for doors; the heading there need not be that of the route.
    spread = 2 * noise * rng.random((n, 2)) ** (1 + min(sweep / 2, 3), 1)
    states = poses + rng.standard_normal((n, 3)) * spread[:, (0, 0, 1)] * (size, size, 1)
    if robot.car != "dubins" and sweep % 3 == 2:
        states[:, 2] += np.pi
    count = int(min(_MORE_AT_ENDS * (1 + sweep), _MOST_AT_ENDS) * n) + 2
    first, last = (
        end + rng.standard_normal((count, 3)) * rng.random((count, 1)) * (2 * size, 2 * size, np.pi)
        for end in (problem.start, problem.goal)
    )
    return space.clipped(np.concatenate([first, states, last]))

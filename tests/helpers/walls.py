"""A map with a wall and a door, whose shortest path is known by heart."""

import math

import numpy as np

from mlsbmp import Map, Problem
from mlsbmp.testing.map_judge import MapJudge

BOX = [(-0.15, -0.2), (0.55, -0.2), (0.55, 0.2), (-0.15, 0.2)]
SHORTEST = 2 * math.hypot(20, 20) + 2  # Round the end of the wall.


def walled(door=10, **robot):
    """Cross a wall at x = 30 to 32, which is open from y = 30 for some cells."""
    blocked = np.zeros((50, 62), bool)
    blocked[:, 30:32] = True
    blocked[30 : 30 + door] = False
    heading = [0.0] * bool({"car", "footprint"} & set(robot))
    return Problem.on_map(
        Map.from_array(occupied=blocked), [10, 10, *heading], [52, 10, *heading], **robot
    )


def assert_valid(result, problem):
    assert result.solved, result.message
    assert not MapJudge(problem.map).touches(problem, result.path)

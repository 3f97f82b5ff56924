"""A 7-joint arm and a shelf, as the same files that users bring."""

from pathlib import Path

from mlsbmp.problem import Problem
from mlsbmp.robots.robot import Robot

URDF, SRDF, SCENE, REQUEST = (
    Path(__file__).with_name(name)
    for name in ("arm.urdf", "arm.srdf", "shelf.yaml", "request.yaml")
)


def shelf_problem() -> Problem:
    """Return the move from beside the shelf to a can on its upper board."""
    return Problem.from_moveit(Robot.from_urdf(URDF, SRDF), SCENE, REQUEST)

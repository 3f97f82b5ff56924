"""A 7-joint arm at a shelf, an office floor and a yard, as the same files that users bring."""

from pathlib import Path

from mlsbmp.maps.map import Map
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.random_systems import random_problem as random_problem
from mlsbmp.robots.robot import Robot

URDF, SRDF, SCENE, REQUEST, OFFICE, YARD = (
    Path(__file__).with_name(name)
    for name in ("arm.urdf", "arm.srdf", "shelf.yaml", "request.yaml", "office.yaml", "yard.yaml")
)
LIMITS, MJCF = URDF.with_name("joint_limits.yaml"), URDF.with_name("cell.xml")


def shelf_problem() -> ArmProblem:
    """Return the 7-joint arm's move from beside a shelf to a can on its upper board."""
    return Problem.from_moveit(Robot.from_urdf(URDF, SRDF), SCENE, REQUEST)


def office_problem() -> MapProblem:
    """Return a disc's way from an office to the far corner of the store room."""
    return Problem.on_map(Map.load(OFFICE), (0.0, 0.0), (28.0, -0.2), radius=0.25)

"""An arm's path or trajectory file, in the work cell that the options describe."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsbmp._support.path_file import read_json, read_path
from mlsbmp._support.yaml_file import part
from mlsbmp.cli.arm_options import CellOptions
from mlsbmp.errors import InputError, located
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.check import check
from mlsbmp.verify.matching import held_elsewhere
from mlsbmp.verify.validator import Fault


class PathInCell(NamedTuple):
    """A file's path, and the request's problem or else one between the path's own ends.

    ``mismatch`` says so if the request holds a joint at another value than the file does.
    """

    problem: ArmProblem
    path: Array | Trajectory
    mismatch: str | None

    @property
    def waypoints(self) -> Array:
        return self.path.positions if isinstance(self.path, Trajectory) else self.path


def open_in(cell: CellOptions, file: Path) -> PathInCell:
    """Read a path's or a trajectory's file, and its work cell."""
    with located(file):
        content = read_json(file)
    path: Array | Trajectory
    if isinstance(content, dict) and "points" in content:
        path = Trajectory.load(file)
        names, waypoints, held = path.joint_names, path.positions, dict[str, float]()
    else:
        names, waypoints, held = read_path(file)
        path = waypoints
    robot = (described := cell.read(names, source=f"{file}: joint_names")).robot
    with located(f"{file}: held"):
        robot.using(held=held)
    mismatch = None
    if cell.request:
        problem = cell.with_request(robot)
        if difference := held_elsewhere(problem.robot, held):
            mismatch = f"the path was planned with {difference} as in the request"
    else:
        robot, scene, start = cell.without_request(described, waypoints[0], held)
        if robot.joint_names != names:
            raise InputError(f"--hold names a joint that {file} moves")
        problem = ArmProblem(robot, scene, start, waypoints[-1])
    with located(file):
        for name, fingerprint in part(content, "loads").items():
            if not (load := problem.robot.loads.get(name)):
                raise InputError(f"was planned carrying {name!r}, which the scene does not attach")
            if load.fingerprint != fingerprint:
                source = "request's" if cell.request else "scene's; give the --request"
                raise InputError(f"was planned carrying another {name!r} than the {source}")
    return PathInCell(problem, path, mismatch)


def fault_of(given: PathInCell, margin: float, torque: bool = True) -> Fault | None:
    """Return what keeps a path from solving its problem, if anything."""
    problem, waypoints = given.problem, given.waypoints
    if given.mismatch:
        return Fault(given.mismatch)
    if np.abs(waypoints[0] - problem.start).max() > ROUNDING:
        return Fault("the path does not begin at the request's start")
    if not problem.reaches(waypoints[-1]):
        last = max(len(waypoints) - 2, 0)
        return Fault("the path does not end at the request's goal", None, last, 1.0)
    return check(
        problem.robot, problem.scene, given.path, margin, problem.constraint, torque=torque
    )

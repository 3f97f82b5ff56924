"""An arm's query as ``mlsbmp plan`` and an experiment's file give it: in files, and as text.

The command's help says what each field means. Errors name the fields as its options.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp._support.option_text import read_parameters, split_pairs, words
from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError, located
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import PoseGoal, Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit import read_query, read_scene_alone
from mlsbmp.scenes.scene import PADDING, POINT_RADIUS, Scene


@dataclass(frozen=True)
class CellFiles:
    """An arm and its obstacles."""

    urdf: Path | None = None
    srdf: Path | None = None
    scene: Path | None = None
    request: Path | None = None
    packages: list[str] | None = None
    exempt: list[str] | None = None
    hold: list[str] | None = None
    mesh: list[Path] | None = None
    cloud: list[Path] | None = None
    point_radius: float | None = None
    padding: float | None = None
    limits: Path | None = None

    def check(self) -> None:
        """Refuse fields that contradict each other."""
        if not (self.scene or self.mesh or self.cloud):
            raise InputError("give the obstacles, with --scene, --mesh or --cloud")
        if self.request and (self.hold or not self.scene):
            raise InputError("a --request needs a --scene, and holds the joints by itself")
        if not self.cloud and (self.point_radius, self.padding) != (None, None):
            raise InputError("--point-radius and --padding are for a --cloud")

    def robot(self) -> Robot:
        """Check the fields, and read the robot."""
        if not self.urdf:
            raise InputError("give --robot")
        self.check()
        packages = split_pairs(self.packages, "=", "--package NAME=FOLDER")
        folders = {name: Path(folder).expanduser() for name, folder in packages}
        exempt = split_pairs(self.exempt, ",", "--exempt LINK,LINK")
        robot = Robot.from_urdf(self.urdf, self.srdf, packages=folders, exempt=exempt)
        return robot.using(limits=self.limits)

    def _held(self, robot: Robot) -> dict[str, Any]:
        held: dict[str, Any] = {}
        for given in self.hold or ():
            if "=" in given:
                held |= read_parameters([given], "--hold")
            else:
                held |= robot.posture(given)
        return held

    def without_request(
        self, robot: Robot, state: Any = None, held: dict[str, Any] | None = None
    ) -> tuple[Robot, Scene, Array]:
        """Return the robot in the scene, and its state: the given one, or else the scene's."""
        with located("--hold"):
            robot = robot.using(held=(held := (held or {}) | self._held(robot)))
        if state is not None:
            state = robot.state(state, f"--start ({', '.join(robot.joint_names)})")
        scene, at = Scene(), np.clip(0.0, *robot.bounds.T) if state is None else state
        if self.scene:
            robot, scene, at = read_scene_alone(robot, self.scene, held, state)
        return robot, self._with_files(robot, scene, at), at

    def with_request(self, robot: Robot, **lines: Any) -> ArmProblem:
        """Return the request's problem, with any ``retreat`` and ``approach``."""
        assert self.scene and self.request
        robot, scene, start, goal, limits, scaling = read_query(robot, self.scene, self.request)
        # Now that the planned joints are known, so is whether the file leaves one of them out.
        robot = robot.using(joints=robot.joint_names, limits=self.limits)
        scene = self._with_files(robot, scene, start)
        return Problem.for_arm(robot, scene, start, goal, limits, **lines).scaled(scaling)

    def _with_files(self, robot: Robot, scene: Scene, state: Array) -> Scene:
        radius = POINT_RADIUS if self.point_radius is None else self.point_radius
        padding = PADDING if self.padding is None else self.padding
        for file in self.mesh or ():
            scene.add_mesh(file.name, file)
        for file in self.cloud or ():
            scene.add_cloud(
                file.name, file, radius=radius, robot=robot, state=state, padding=padding
            )
        return scene


@dataclass(frozen=True)
class ArmGoal:
    """The planned joints, poses as the goal, and straight moves at the ends."""

    group: str | None = None
    link: str | None = None
    pose: list[str] | None = None
    position_tolerance: str | None = None
    orientation_tolerance: str | None = None
    retreat: str | None = None
    approach: str | None = None

    def problem(
        self, cell: CellFiles, start: str | None, goal: str | None, robot: Robot | None = None
    ) -> ArmProblem:
        """Return the problem of a request, or else that from ``--start`` to the poses or goal.

        Args:
            cell: The arm and its obstacles.
            start: The planned joints' values.
            goal: Other such values.
            robot: The cell's robot, if it has been read already.
        """
        if bool(self.link) != bool(self.pose or self.retreat or self.approach):
            raise InputError("--link goes with --pose, --retreat or --approach, and they with it")
        if not self.pose and (self.position_tolerance or self.orientation_tolerance):
            raise InputError("the tolerances are those of a --pose")
        if bool(cell.request) == bool(self.pose or goal) or (cell.request and start):
            raise InputError("give either a --request, or a --start with a --pose or a --goal")
        robot = (robot or cell.robot()).using(self.group)
        lines = {key: self._line(key) for key in ("retreat", "approach")}
        if cell.request:
            return cell.with_request(robot, **lines)
        if not start:
            raise InputError("give the planned joints' values as --start")
        robot, scene, first = cell.without_request(robot, words(start))
        goals: list[Any] = [self._pose(pose) for pose in self.pose or ()]
        goals += [robot.state(words(goal), "--goal")] if goal else []
        return Problem.for_arm(robot, scene, first, goals[0] if len(goals) == 1 else goals, **lines)

    def _line(self, key: str) -> Straight | None:
        if not (given := getattr(self, key)):
            return None
        by = words(given.lower())
        with located(f"--{key}"):
            frame = by.pop() if len(by) == 4 else "root"
            return Straight(str(self.link), by, frame=frame)

    def _pose(self, given: str) -> PoseGoal:
        with located("--pose"):
            if len(values := numbers(words(given), (None,), "it")) not in (3, 7):
                raise InputError(f"is x,y,z, or that and a quaternion x,y,z,w; got {given!r}")
            keys = "position_tolerance", "orientation_tolerance"
            texts = {key: words(text) for key in keys if (text := getattr(self, key))}
            most = {key: items[0] if len(items) == 1 else items for key, items in texts.items()}
            return PoseGoal(str(self.link), values[:3], values[3:].tolist() or None, **most)

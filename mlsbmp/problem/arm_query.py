"""An arm's query as ``mlsbmp plan`` and an experiment's file give it: in files, and as text.

The command's help says what each field means. Errors name the fields as its options.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support import files
from mlsbmp._support.option_text import read_parameters, split_pairs, words
from mlsbmp._support.values import is_name, numbers
from mlsbmp.errors import InputError, located
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import PoseGoal, Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.xml_file import MAX_MEGABYTES
from mlsbmp.scenes.moveit import read_query, read_scene_alone
from mlsbmp.scenes.mujoco.world import read_mujoco
from mlsbmp.scenes.scene import PADDING, POINT_RADIUS, Scene


class Described(NamedTuple):
    """What a robot's file gives. Only an MJCF file has obstacles and a state too."""

    robot: Robot
    scene: Scene
    state: Array | None


@dataclass(frozen=True)
class CellFiles:
    """An arm and its obstacles."""

    urdf: Path | None = None
    srdf: Path | None = None
    scene: Path | None = None
    request: Path | None = None
    packages: list[str] | None = None
    mappings: list[str] | None = None
    exempt: list[str] | None = None
    hold: list[str] | None = None
    mesh: list[Path] | None = None
    cloud: list[Path] | None = None
    point_radius: float | None = None
    padding: float | None = None
    limits: Path | None = None
    keyframe: str | None = None

    @property
    def _is_mjcf(self) -> bool:
        """A URDF may have a <mujoco> element too, but not outermost."""
        if not (self.urdf and self.urdf.is_file()):
            return False
        with located(self.urdf):
            content = re.sub(rb"(?s)<!--.*?(-->|$)", b"", files.read(self.urdf, MAX_MEGABYTES))
        return bool((first := re.search(rb"<(\w+)", content)) and first[1] == b"mujoco")

    def check(self) -> None:
        """Refuse fields that contradict each other."""
        if self._is_mjcf:
            if self.srdf or self.scene or self.request or self.packages or self.mappings:
                raise InputError(
                    "an MJCF file goes with no --srdf, --scene, --package or --mapping"
                )
        elif self.keyframe:
            raise InputError("--keyframe is for an MJCF file")
        elif not (self.scene or self.mesh or self.cloud):
            raise InputError("give the obstacles, with --scene, --mesh or --cloud")
        if self.request and (self.hold or not self.scene):
            raise InputError("a --request needs a --scene, and holds the joints by itself")
        if not self.cloud and (self.point_radius, self.padding) != (None, None):
            raise InputError("--point-radius and --padding are for a --cloud")

    def read(
        self, joints: list[str] | None = None, tip: str | None = None, source: str = ""
    ) -> Described:
        """Check the fields, and read the robot's file for some joints or the chain to a tip.

        An error about those begins with their ``source``, if that is given.
        """
        if not self.urdf:
            raise InputError("give --robot")
        self.check()
        given: dict[str, Any] = {"joints": joints, "tip": tip, "limits": self.limits}
        given["exempt"] = split_pairs(self.exempt, ",", "--exempt LINK,LINK")
        if self._is_mjcf:
            return Described(*read_mujoco(self.urdf, keyframe=self.keyframe, **given))
        packages = split_pairs(self.packages, "=", "--package NAME=FOLDER")
        given["packages"] = {name: Path(folder).expanduser() for name, folder in packages}
        given["mappings"] = dict(self._mappings()) or None
        limits, chosen = given.pop("limits"), {key: given.pop(key) for key in ("joints", "tip")}
        robot = Robot.from_urdf(self.urdf, self.srdf, **given).using(limits=limits)
        with located(source) if source else contextlib.nullcontext():
            return Described(robot.using(**chosen), Scene(), None)

    def _mappings(self) -> Iterator[tuple[str, str]]:
        """Take xacro's own NAME:=VALUE too. A value may be empty, as a prefix often is."""
        for given in self.mappings or ():
            name, sign, value = given.partition("=")
            if not (name and sign):
                raise InputError(f"expected --mapping NAME=VALUE, got {given!r}")
            yield name.strip().removesuffix(":"), value

    def _held(self, robot: Robot) -> dict[str, Any]:
        held: dict[str, Any] = {}
        for given in self.hold or ():
            if "=" in given:
                held |= read_parameters([given], "--hold")
            else:
                held |= robot.posture(given)
        return held

    def without_request(
        self, described: Described, state: Any = None, held: dict[str, Any] | None = None
    ) -> tuple[Robot, Scene, Array]:
        """Return the robot in the scene, and its state: the given one, or else the scene's."""
        robot, scene = described.robot, described.scene.copy()
        with located("--hold"):
            robot = robot.using(held=(held := (held or {}) | self._held(robot)))
        if state is None and described.state is not None:
            values = dict(zip(described.robot.joint_names, described.state, strict=True))
            state = [values[name] for name in robot.joint_names]
        if state is not None:
            state = robot.state(state, f"--start ({', '.join(robot.joint_names)})")
        at = np.clip(0.0, *robot.bounds.T) if state is None else state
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
    joints: str | None = None
    tip: str | None = None
    joint_weights: str | None = None
    link: str | None = None
    pose: list[str] | None = None
    position_tolerance: str | None = None
    orientation_tolerance: str | None = None
    retreat: str | None = None
    approach: str | None = None

    def read(self, cell: CellFiles) -> Described:
        """Read a cell's robot, for these planned joints."""
        if self.group and (self.joints or self.tip):
            raise InputError("give only one of --group, --joints and --tip")
        described = cell.read(words(self.joints) if self.joints else None, self.tip)
        return described._replace(robot=described.robot.using(self.group, weights=self._weights()))

    def _weights(self) -> Any:
        if (given := self.joint_weights) and "=" in given:
            return read_parameters(given.split(","), "--joint-weights")
        return state_of(given)

    def problem(
        self, cell: CellFiles, start: str | None, goal: str | None, read: Described | None = None
    ) -> ArmProblem:
        """Return the problem of a request, or else that from ``--start`` to the poses or goal.

        Args:
            cell: The arm and its obstacles.
            start: The planned joints' values, or the name of a posture.
            goal: Likewise.
            read: The result of ``read``, if that has been called already.
        """
        if bool(self.link) != bool(self.pose or self.retreat or self.approach):
            raise InputError("--link goes with --pose, --retreat or --approach, and they with it")
        if not self.pose and (self.position_tolerance or self.orientation_tolerance):
            raise InputError("the tolerances are those of a --pose")
        if bool(cell.request) == bool(self.pose or goal) or (cell.request and start):
            raise InputError("give either a --request, or a --start with a --pose or a --goal")
        read = read or self.read(cell)
        lines: dict[str, Any] = {key: self._line(key) for key in ("retreat", "approach")}
        if cell.request:
            return cell.with_request(read.robot, **lines)
        if not start and read.state is None:
            raise InputError("give the planned joints' values as --start")
        robot, scene, first = cell.without_request(read, state_of(start))
        goals: list[Any] = [self._pose(pose) for pose in self.pose or ()]
        goals += [robot.state(state_of(goal), "--goal")] if goal else []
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


def state_of(given: str | None) -> Any:
    """Return ``--start`` or ``--goal`` as ``Robot.state`` takes it."""
    return given and (given.strip() if is_name(given) else words(given))

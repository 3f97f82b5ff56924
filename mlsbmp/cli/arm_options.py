"""The options for an arm: its work cell, its goal, and the timing of its path."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.values import number, numbers
from mlsbmp.cli import options
from mlsbmp.cli.options import Group, words
from mlsbmp.errors import InputError, located
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.robots.pose_goal import PoseGoal, Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit import read_query, read_scene_alone
from mlsbmp.scenes.scene import PADDING, POINT_RADIUS, Scene
from mlsbmp.timing.limits import limits_of
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.timed import time_path
from mlsbmp.timing.trajectory import Trajectory, check_suffix

_LINE = "X,Y,Z[,link]"


@dataclass(frozen=True)
class CellOptions(Group):
    """The options that describe an arm and its obstacles."""

    urdf: Annotated[Path | None, Option("--robot", help="The robot's URDF file.")] = None
    srdf: Annotated[Path | None, Option(help="The SRDF file, for groups and exempt pairs.")] = None
    scene: Annotated[Path | None, Option(help="A MoveIt PlanningScene, as YAML.")] = None
    request: Annotated[Path | None, Option(help="A MoveIt MotionPlanRequest, as YAML.")] = None
    packages: Annotated[
        list[str] | None,
        Option("--package", metavar="NAME=FOLDER", help="Where package://NAME is. Repeatable."),
    ] = None
    exempt: Annotated[
        list[str] | None, Option(metavar="LINK,LINK", help="Two links that may touch. Repeatable.")
    ] = None
    hold: Annotated[
        list[str] | None,
        Option(metavar="JOINT=VALUE", help="Hold a joint, or name an SRDF state. Repeatable."),
    ] = None
    mesh: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="An obstacle in the root's frame. Repeatable."),
    ] = None
    cloud: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A PLY point cloud; the robot is cut out. Repeatable."),
    ] = None
    point_radius: Annotated[
        float | None, Option(help=f"The radius of a cloud's points; by default {POINT_RADIUS} m.")
    ] = None
    padding: Annotated[
        float | None, Option(help=f"Cut out points this near the robot; by default {PADDING} m.")
    ] = None
    limits: Annotated[
        Path | None, Option(help="MoveIt's joint_limits.yaml. It binds paths and their timing.")
    ] = None

    def robot(self) -> Robot:
        """Read the robot, and refuse options that contradict each other."""
        if not self.urdf:
            raise InputError("give --robot")
        if not (self.scene or self.mesh or self.cloud):
            raise InputError("give the obstacles, with --scene, --mesh or --cloud")
        if self.request and (self.hold or not self.scene):
            raise InputError("a --request needs a --scene, and holds the joints by itself")
        if not self.cloud and (self.point_radius, self.padding) != (None, None):
            raise InputError("--point-radius and --padding are for a --cloud")
        packages = options.split_pairs(self.packages, "=", "--package NAME=FOLDER")
        folders = {name: Path(folder).expanduser() for name, folder in packages}
        exempt = options.split_pairs(self.exempt, ",", "--exempt LINK,LINK")
        robot = Robot.from_urdf(self.urdf, self.srdf, packages=folders, exempt=exempt)
        return robot.using(limits=self.limits)

    def _held(self, robot: Robot) -> dict[str, Any]:
        held: dict[str, Any] = {}
        for given in self.hold or ():
            if "=" in given:
                held |= options.read_parameters([given], "--hold")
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
class GoalOptions(Group):
    """The options that give an arm a pose as its goal, and straight moves at its ends."""

    group: Annotated[str | None, Option(help="The SRDF group; by default the request's.")] = None
    link: Annotated[str | None, Option(help="The link that --pose and the lines are for.")] = None
    pose: Annotated[
        list[str] | None,
        Option(metavar="X,Y,Z[,QX,QY,QZ,QW]", help="A goal of --link. Repeatable: any will do."),
    ] = None
    position_tolerance: Annotated[
        str | None, Option(metavar="M|X,Y,Z", help="Of a pose; by default 0.001 m.")
    ] = None
    orientation_tolerance: Annotated[
        str | None, Option(metavar="RAD|X,Y,Z", help="Of a pose; by default 0.01 rad.")
    ] = None
    retreat: Annotated[
        str | None,
        Option(metavar=_LINE, help="Begin with this straight move, in the root's or link's frame."),
    ] = None
    approach: Annotated[str | None, Option(metavar=_LINE, help="End with such a move.")] = None

    def problem(self, cell: CellOptions, start: str | None, goal: str | None) -> ArmProblem:
        """Return the problem of a request, or else that from ``--start`` to the poses or goal."""
        if bool(self.link) != bool(self.pose or self.retreat or self.approach):
            raise InputError("--link goes with --pose, --retreat or --approach, and they with it")
        if not self.pose and (self.position_tolerance or self.orientation_tolerance):
            raise InputError("the tolerances are those of a --pose")
        if bool(cell.request) == bool(self.pose or goal) or (cell.request and start):
            raise InputError("give either a --request, or a --start with a --pose or a --goal")
        robot = cell.robot().using(self.group)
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


@dataclass(frozen=True)
class TimingOptions(Group):
    """The options that make a trajectory of an arm's path."""

    trajectory: Annotated[
        Path | None, Option(help="Time the path, and write that to this .json or .csv file.")
    ] = None
    velocity: Annotated[float | None, Option(help="A further limit for all joints, in rad/s.")] = (
        None
    )
    acceleration: Annotated[float | None, Option(help="A limit for all joints, in rad/s^2.")] = None
    velocity_scale: Annotated[float | None, Option(help="The share of speed limits to use.")] = None
    acceleration_scale: Annotated[float | None, Option(help="That of acceleration limits.")] = None
    link_speed: Annotated[
        list[str] | None,
        Option(metavar="LINK=M/S", help="A limit on the speed of a link's origin. Repeatable."),
    ] = None
    period: Annotated[float | None, Option(help="Seconds between points; by default 0.01.")] = None

    def check(self, robot: Robot) -> None:
        """Refuse before planning what could not be timed."""
        if not self.trajectory:
            raise InputError("the options for speeds and the period are for a --trajectory")
        check_suffix(self.trajectory)
        scales = self.velocity_scale, self.acceleration_scale
        limits_of(robot, None, (self.velocity, self.acceleration), scales)
        LinkSpeeds(robot, self._speeds())

    def _speeds(self) -> dict[str, float]:
        least: dict[str, float] = {}
        for given in self.link_speed or ():
            for link, speed in options.read_parameters([given], "--link-speed").items():
                least[link] = min(least.get(link, np.inf), number(speed, f"the speed of {link}"))
        return least

    def timed(self, problem: ArmProblem, result: Result) -> Trajectory:
        """Return a solved result's trajectory."""
        given: dict[str, Any] = self.given | {"link_speed": self._speeds()}
        del given["trajectory"]
        return time_path(problem, result, **given)

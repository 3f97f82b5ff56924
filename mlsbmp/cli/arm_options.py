"""The options for an arm: its work cell, its goal, and the timing of its path."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.option_text import read_parameters
from mlsbmp._support.values import number
from mlsbmp.cli.options import Group
from mlsbmp.errors import InputError
from mlsbmp.problem.arm_query import ArmGoal, CellFiles
from mlsbmp.scenes.scene import PADDING, POINT_RADIUS
from mlsbmp.timing.trajectory import check_suffix

_LINE = "X,Y,Z[,link]"


@dataclass(frozen=True)
class CellOptions(Group, CellFiles):
    """The options that describe an arm and its obstacles."""

    urdf: Annotated[
        Path | None,
        Option("--robot", help="A URDF, xacro or MJCF file; or a MoveIt configuration."),
    ] = None
    srdf: Annotated[Path | None, Option(help="The SRDF file, for groups and exempt pairs.")] = None
    scene: Annotated[Path | None, Option(help="A MoveIt PlanningScene, as YAML.")] = None
    request: Annotated[Path | None, Option(help="A MoveIt MotionPlanRequest, as YAML.")] = None
    packages: Annotated[
        list[str] | None,
        Option("--package", metavar="NAME=FOLDER", help="Where a package is. Repeatable."),
    ] = None
    mappings: Annotated[
        list[str] | None,
        Option("--mapping", metavar="NAME=VALUE", help="An argument for xacro. Repeatable."),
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
    keyframe: Annotated[str | None, Option(help="Where all of an MJCF file's bodies are.")] = None


@dataclass(frozen=True)
class GoalOptions(Group, ArmGoal):
    """The options that give an arm a pose as its goal, and straight moves at its ends."""

    group: Annotated[str | None, Option(help="The SRDF group; by default the request's.")] = None
    joints: Annotated[str | None, Option(metavar="A,B,...", help="Or the joints to plan.")] = None
    tip: Annotated[str | None, Option(help="Or plan the chain to this link.")] = None
    joint_weights: Annotated[
        str | None,
        Option(metavar="RULE|W,...|JOINT=W,...", help="In a path's length: equal, speed or reach."),
    ] = None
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


@dataclass(frozen=True)
class TimingOptions(Group):
    """The options that make a trajectory of an arm's path."""

    trajectory: Annotated[
        Path | None, Option(help="Plan a quick timed motion, and write it to this .json or .csv.")
    ] = None
    velocity: Annotated[float | None, Option(help="A further limit for all joints, in rad/s.")] = (
        None
    )
    acceleration: Annotated[float | None, Option(help="A limit for all joints, in rad/s^2.")] = None
    jerk: Annotated[float | None, Option(help="A further limit for all joints, in rad/s^3.")] = None
    velocity_scale: Annotated[float | None, Option(help="The share of speed limits to use.")] = None
    acceleration_scale: Annotated[float | None, Option(help="That of acceleration limits.")] = None
    link_speed: Annotated[
        list[str] | None,
        Option(metavar="LINK=M/S", help="A limit on the speed of a link's origin. Repeatable."),
    ] = None
    torque: Annotated[
        bool | None, Option(help="Keep the limits on effort; by default if the robot has masses.")
    ] = None
    refine: Annotated[float | None, Option(help="Seconds to look for a quicker motion.")] = None
    period: Annotated[float | None, Option(help="Seconds between points; by default 0.01.")] = None

    def check(self) -> None:
        """Refuse before planning what could not be written."""
        if not self.trajectory:
            raise InputError("the options for speeds and the period are for a --trajectory")
        check_suffix(self.trajectory)

    def _speeds(self) -> dict[str, float]:
        least: dict[str, float] = {}
        for given in self.link_speed or ():
            for link, speed in read_parameters([given], "--link-speed").items():
                least[link] = min(least.get(link, np.inf), number(speed, f"the speed of {link}"))
        return least

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of ``plan_motion``."""
        given: dict[str, Any] = self.given | {"link_speed": self._speeds()}
        del given["trajectory"]
        return given

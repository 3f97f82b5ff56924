"""The options for maps and the robots on them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.option_text import words
from mlsbmp._support.path_file import read_path
from mlsbmp._support.values import FARTHEST, numbers
from mlsbmp.cli import options
from mlsbmp.cli.options import Group
from mlsbmp.dynamics.dynobench import named_or_read
from mlsbmp.errors import InputError, located
from mlsbmp.maps import ros
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.movingai import read_scenarios
from mlsbmp.problem.base import TOLERANCE, Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array

VEHICLE_USAGE = "a vehicle takes --problem; or --model with --map, --start and --goal"

MapFile = Annotated[Path | None, Option("--map", help="A ROS .yaml, a MovingAI .map or an image.")]
End = Annotated[
    str | None,
    Option(
        metavar="X,Y[,...]", help="In the map's units, and radians; an arm's joints; or a pose."
    ),
]


def _ends(start: str, goal: str) -> list[Any]:
    named = ("--start", start), ("--goal", goal)
    return [numbers(words(end), (None,), name, FARTHEST).tolist() for name, end in named]


@dataclass(frozen=True)
class ShapeOptions(Group):
    """The options that describe a robot on a map. Without any, it is a point."""

    radius: Annotated[float | None, Option(help="Of a disc, or to pad the footprint by.")] = None
    footprint: Annotated[str | None, Option(metavar="[[X,Y],...]", help="Its corners.")] = None
    car: Annotated[str | None, Option(help="dubins or reeds-shepp.")] = None
    turning_radius: Annotated[float | None, Option(help="Of a car's tightest turn.")] = None
    reverse_cost: Annotated[
        float | None, Option(help="The factor on a length in reverse; by default 2.1.")
    ] = None
    gear_change_cost: Annotated[
        float | None, Option(help="The length that a change of gear counts as.")
    ] = None

    def robot(self) -> MobileRobot:
        """Return the robot."""
        corners: Any = None
        if self.footprint is not None:
            corners = numbers(words(self.footprint), (None,), "--footprint")
            if (count := len(corners)) % 2:
                raise InputError(f"--footprint must be pairs of x and y, got {count} numbers")
            corners = corners.reshape(-1, 2)
        gears = {"reverse_cost": self.reverse_cost, "gear_change_cost": self.gear_change_cost}
        return MobileRobot(self.radius or 0.0, corners, self.car, self.turning_radius, **gears)


@dataclass(frozen=True)
class MaskOptions(Group):
    """The options that say how a map is read."""

    keepout: Annotated[Path | None, Option(help="A ROS .yaml mask of keep-out zones.")] = None
    speed: Annotated[Path | None, Option(help="A ROS .yaml mask of speed limits.")] = None
    as_costs: Annotated[
        bool | None, Option("--as-costs", help="The map is a costmap that Nav2 has published.")
    ] = None

    def map(self, file: Path) -> Map:
        """Return the map in a file, under the masks."""
        return Map.load(file, keepout=self.keepout, speed=self.speed, as_costs=bool(self.as_costs))

    @property
    def files(self) -> list[Path]:
        return [file for mask in (self.keepout, self.speed) if mask for file in map_files(mask)]


@dataclass(frozen=True)
class RouteOptions(Group):
    """The options of a query on a map, besides its ends."""

    inflation: Annotated[
        str | None, Option(metavar="RADIUS,DECAY", help="Nav2's inflation, such as 0.7,3.")
    ] = None
    goal_tolerance: Annotated[
        str | None, Option(metavar="XY[,YAW]", help="How far from a blocked goal a path may end.")
    ] = None
    previous: Annotated[
        Path | None, Option(help="An earlier --out, whose route is kept unless another is better.")
    ] = None
    ros_path: Annotated[
        Path | None, Option(help="Write the path as a nav_msgs/Path to this JSON file.")
    ] = None

    def applied_to(self, problem: MapProblem) -> MapProblem:
        """Return a problem with these options."""
        tolerance: Any = words(self.goal_tolerance or "0")
        return replace(
            problem,
            inflation=None if self.inflation is None else words(self.inflation),
            tolerance=tolerance[0] if len(tolerance) == 1 else tolerance,
            previous=self.previous and read_waypoints(self.previous, problem.robot),
        )


def read_waypoints(file: Path, robot: MobileRobot) -> Array:
    """Return the (n, d) waypoints of a path's file, in the order of a robot's state."""
    names, waypoints, _ = read_path(file)
    if sorted(names) != robot.joint_names:
        raise InputError(
            f"{file}: has the columns {names}, but that robot has {robot.joint_names}; "
            "give the --footprint and --car that it was planned for"
        )
    return waypoints[:, [names.index(name) for name in robot.joint_names]]


@dataclass(frozen=True)
class ScenarioOptions(Group):
    """The options that take a query on a map from one of MovingAI's files."""

    scen: Annotated[Path | None, Option(help="A .scen file, in place of start and goal.")] = None
    query: Annotated[int | None, Option(help="Of --scen: 0 is the first, -1 the last.")] = None

    def problem(self, robot: Any, world: Map, start: str | None, goal: str | None) -> MapProblem:
        """Return the scenario's problem on a map, or else the one between two ends."""
        scen, query = self.scen, self.query
        if start is not None and goal is not None and not self:
            return MapProblem(robot, world, *_ends(start, goal))
        if scen is None or query is None or start is not None or goal is not None:
            raise InputError("with --map, give --start and --goal, or else --scen and --query")
        if not -(count := len(scenarios := read_scenarios(scen))) <= query < count:
            raise InputError(f"{scen}: has {count} queries, so there is no --query {query}")
        (scenario := scenarios[query]).check_for(world, scen)
        return MapProblem(robot, world, np.array(scenario.start), np.array(scenario.goal))


@dataclass(frozen=True)
class VehicleOptions(Group):
    """The options that make a problem one for a vehicle with dynamics."""

    dynobench: Annotated[Path | None, Option("--problem", help="A Dynobench YAML file.")] = None
    model: options.VehicleModel = None
    tolerance: Annotated[
        float | None, Option(help=f"How near its goal a vehicle must end; by default {TOLERANCE}.")
    ] = None

    def problem(self, world: Map | None, start: str | None, goal: str | None) -> VehicleProblem:
        """Return Dynobench's problem, or else the one between two ends on a map."""
        file, model = self.dynobench, self.model
        tolerance = TOLERANCE if self.tolerance is None else self.tolerance
        if file and not world:
            return Problem.from_dynobench(file, model and named_or_read(model), tolerance)
        if file or not (world and model and start and goal):
            raise InputError(VEHICLE_USAGE)
        first, last = _ends(start, goal)
        return VehicleProblem(named_or_read(model), world, first, last, tolerance)


def map_files(path: Path) -> list[Path]:
    """Return the files that a map is read from, which no output may replace."""
    with located(path):
        return [path, ros.read_fields(path)[1]] if path.suffix.lower() in ros.SUFFIXES else [path]

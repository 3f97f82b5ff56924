"""The options for maps and the robots on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.option_text import words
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

    def robot(self) -> MobileRobot:
        """Return the robot."""
        corners: Any = None
        if self.footprint is not None:
            corners = numbers(words(self.footprint), (None,), "--footprint")
            if (count := len(corners)) % 2:
                raise InputError(f"--footprint must be pairs of x and y, got {count} numbers")
            corners = corners.reshape(-1, 2)
        return MobileRobot(self.radius or 0.0, corners, self.car, self.turning_radius)


@dataclass(frozen=True)
class ScenarioOptions(Group):
    """The options that take a query on a map from one of MovingAI's files."""

    scen: Annotated[Path | None, Option(help="A .scen file, in place of start and goal.")] = None
    query: Annotated[int | None, Option(help="Of --scen: 0 is the first, -1 the last.")] = None

    def problem(self, robot: Any, file: Path, start: str | None, goal: str | None) -> MapProblem:
        """Return the scenario's problem on a map's file, or else the one between two ends."""
        world, scen, query = Map.load(file), self.scen, self.query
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

    def problem(self, world: Path | None, start: str | None, goal: str | None) -> VehicleProblem:
        """Return Dynobench's problem, or else the one between two ends on a map's file."""
        file, model = self.dynobench, self.model
        tolerance = TOLERANCE if self.tolerance is None else self.tolerance
        if file and not world:
            return Problem.from_dynobench(file, model and named_or_read(model), tolerance)
        if file or not (world and model and start and goal):
            raise InputError(VEHICLE_USAGE)
        first, last = _ends(start, goal)
        return VehicleProblem(named_or_read(model), Map.load(world), first, last, tolerance)


def map_files(path: Path) -> list[Path]:
    """Return the files that a map is read from, which no output may replace."""
    with located(path):
        return [path, ros.read_fields(path)[1]] if path.suffix.lower() in ros.SUFFIXES else [path]

"""The options for maps and the robots on them."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.values import FARTHEST, numbers
from mlsbmp.cli.options import words
from mlsbmp.dynamics.dynobench import named_or_read
from mlsbmp.errors import InputError
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.movingai import read_scenarios
from mlsbmp.problem.base import TOLERANCE, Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem

MapFile = Annotated[Path | None, Option("--map", help="A ROS .yaml, a MovingAI .map or an image.")]
End = Annotated[
    str | None,
    Option(metavar="X,Y[,...]", help="In the map's units, and radians; or an arm's joints."),
]
Scen = Annotated[Path | None, Option(help="A MovingAI .scen file, in place of start and goal.")]
QueryNumber = Annotated[
    int | None, Option(help="Which query of --scen: 0 is the first, -1 the last.")
]
Radius = Annotated[float | None, Option(help="Of a disc robot, or a padding around the footprint.")]
Footprint = Annotated[
    str | None, Option(metavar="[[X,Y],...]", help="The corners of a polygon robot.")
]
Car = Annotated[str | None, Option(help="dubins or reeds-shepp.")]
TurningRadius = Annotated[float | None, Option(help="The radius of a car's tightest turn.")]


def _ends(start: str, goal: str) -> list[Any]:
    named = ("--start", start), ("--goal", goal)
    return [numbers(words(end), (None,), name, FARTHEST).tolist() for name, end in named]


def read_vehicle_problem(
    file: Path | None,
    model: Path | None,
    tolerance: float | None,
    world: Path | None,
    start: str | None,
    goal: str | None,
) -> VehicleProblem:
    tolerance = TOLERANCE if tolerance is None else tolerance
    if file and not world:
        return Problem.from_dynobench(file, model and named_or_read(model), tolerance)
    if file or not (world and model and start and goal):
        raise InputError("a vehicle takes --problem; or --model with --map, --start and --goal")
    first, last = _ends(start, goal)
    return VehicleProblem(named_or_read(model), Map.load(world), first, last, tolerance)


def read_robot(
    radius: float | None, footprint: str | None, car: str | None, turning_radius: float | None
) -> MobileRobot:
    corners: Any = None
    if footprint is not None:
        if len(corners := numbers(words(footprint), (None,), "--footprint")) % 2:
            raise InputError(f"--footprint must be pairs of x and y, got {len(corners)} numbers")
        corners = corners.reshape(-1, 2)
    return MobileRobot(radius or 0.0, corners, car, turning_radius)


def read_problem(
    robot: MobileRobot,
    file: Path,
    start: str | None,
    goal: str | None,
    scen: Path | None,
    query: int | None,
) -> MapProblem:
    world = Map.load(file)
    if start is not None and goal is not None and scen is None and query is None:
        ends = _ends(start, goal)
        return MapProblem(robot, world, *ends)
    if scen is None or query is None or start is not None or goal is not None:
        raise InputError("with --map, give --start and --goal, or else --scen and --query")
    if not -len(scenarios := read_scenarios(scen)) <= query < len(scenarios):
        raise InputError(f"{scen}: has {len(scenarios)} queries, so there is no --query {query}")
    (scenario := scenarios[query]).check_for(world, scen)
    return MapProblem(robot, world, np.array(scenario.start), np.array(scenario.goal))

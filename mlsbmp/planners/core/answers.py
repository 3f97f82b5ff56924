"""The ``Result`` of a query. A solved one is made only from what a verifier has accepted."""

import math
from dataclasses import replace

import numpy as np

from mlsbmp.planners.control.search import Drive
from mlsbmp.planners.core.request import Request
from mlsbmp.problem.base import Problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.verify.solution import Solution


def solved(problem: Problem, solution: Solution, stats: Stats, margin: float) -> Result:
    """Return the result with the path that a solution holds."""
    if (path := solution.path) is None:
        raise ValueError("no valid path was offered")
    cost = problem.space.length(path)
    return _result(problem, Status.SOLVED, "solved", path, cost, stats, margin)


def arrived(drive: Drive, stats: Stats) -> Result:
    """Return the result with the quickest controls that a vehicle's query has accepted."""
    if (found := drive.best) is None:
        raise ValueError("no valid controls were offered")
    result = _result(drive.problem, Status.SOLVED, "solved", found.states, drive.cost, stats)
    return replace(result, controls=found.controls)


def unsolved(problem: Problem, status: Status, message: str, stats: Stats) -> Result:
    """Return a result without a path."""
    if status is Status.SOLVED:
        raise ValueError("a solved result needs a Solution")
    no_path = np.empty((0, problem.space.dimension))
    return _result(problem, status, message, no_path, math.inf, stats)


def timeout(problem: Problem, stats: Stats, request: Request) -> Result:
    """Return the result of a planner that has used up its time or its iterations."""
    counted = stats.iterations == request.iterations
    limit = f"{request.iterations} iterations" if counted else f"{request.time_limit:g} s"
    return unsolved(problem, Status.TIMEOUT, f"no path found within {limit}", stats)


def _result(
    problem: Problem,
    status: Status,
    message: str,
    path: Array,
    cost: float,
    stats: Stats,
    margin: float = 0.0,
) -> Result:
    robot = problem.robot
    held, loads = (robot.held, robot.loads) if isinstance(robot, Robot) else ({}, {})
    carried = {name: load.fingerprint for name, load in loads.items()}
    joints = list(robot.joint_names), dict(held)
    result = Result(status, message, path, cost, stats, *joints, margin=margin, loads=carried)
    if isinstance(problem, VehicleProblem):
        return replace(result, controls=np.empty((0, len(robot.control_bounds))), dt=robot.dt)
    return result

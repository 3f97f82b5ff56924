"""A second opinion on a solved result, from code that shares no geometry with the validators."""

from collections.abc import Callable
from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.errors import InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.body import BodyProblem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.result import Result
from mlsbmp.testing.arm_judge import arm_fault
from mlsbmp.testing.body_judge import body_fault
from mlsbmp.testing.map_judge import map_fault
from mlsbmp.testing.vehicle_judge import vehicle_fault

_JUDGES: dict[type, Callable[[Any, Result], str | None]] = {
    ArmProblem: arm_fault,
    BodyProblem: body_fault,
    MapProblem: map_fault,
    VehicleProblem: vehicle_fault,
}


def has_judge(problem: Problem) -> bool:
    """Say whether ``judge`` takes a problem: for an arm, a body, a map, a vehicle or a system."""
    return isinstance(problem, tuple(_JUDGES))


def judge(problem: Problem, result: Result) -> str | None:
    """Check a solved result without the package's own collision code or equations.

    FCL tests an arm's path at states 0.01 rad apart, and a rigid body's at poses 1% of its radius
    apart. Shapely tests a path on a map. The controls of a vehicle or a system are replayed in
    numpy, and shapely tests the states that they reach.
    The judges look for contacts, broken limits and missed ends; they do not measure a margin.

    Args:
        problem: The problem that was planned for.
        result: What the planner returned.

    Returns:
        What is wrong, in words. None if nothing is, or if the result is not solved.

    Raises:
        InputError: If there is no judge for this kind of problem, as ``has_judge`` tells.
    """
    for kind, fault_of in _JUDGES.items():
        if isinstance(problem, kind):
            return fault_of(problem, result) if instance(result, Result, "result") else None
    judged = "only arm, body, map, vehicle and system problems have one"
    raise InputError(f"there is no independent judge for a {type(problem).__name__}; {judged}")

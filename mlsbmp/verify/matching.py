"""Matching a path that a user hands in to the robot that it is judged for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mlsbmp._support.values import FARTHEST, LARGEST, numbers
from mlsbmp.errors import InputError
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.robots.urdf_joints import ROUNDING

if TYPE_CHECKING:  # Every kind of problem imports this module, and only an arm's needs a Robot.
    from mlsbmp.robots.robot import Robot


def column_order(given: list[str], wanted: list[str], what: str) -> list[int]:
    """Return the column of each wanted joint among the given ones, which must be the same."""
    if sorted(given) != sorted(wanted):
        raise InputError(f"{what} is for the joints {given}, not for {wanted}")
    return [given.index(name) for name in wanted]


def held_elsewhere(robot: "Robot", held: Mapping[str, float]) -> str | None:
    """Say which of the joints that a path was planned to hold the robot holds at another value."""
    for name, value in held.items():
        if name in robot.held and abs(value - robot.held[name]) > ROUNDING:
            return f"{name} held at {value:g}, not at {robot.held[name]:g}"
    return None


def waypoints_for(robot: Any, path: Any) -> Array:
    """Return the checked (n, d) waypoints of a ``Result`` or of rows, in the robot's order."""
    is_arm = hasattr(robot, "held")
    if isinstance(path, Result):
        if not path:
            raise InputError(f"the result holds no path: {path.message}")
        order = column_order(path.joint_names, robot.joint_names, "the result")
        if is_arm and (difference := _difference(robot, path)):
            raise InputError(
                f"the result was planned with {difference}; give its problem's robot, or give "
                "result.path to judge the same waypoints for this robot"
            )
        path = np.take(path.path, order, axis=1)
    most = LARGEST if is_arm else FARTHEST
    if not len(waypoints := numbers(path, (None, len(robot.joint_names)), "the path", most)):
        raise InputError("the path has no waypoints")
    return waypoints


def margin_for(path: Any, margin: float | None) -> float:
    """Return the margin that is asked for, or else the one that a ``Result`` was planned with."""
    if margin is not None:
        return margin
    return path.margin if isinstance(path, Result) else 0.0


def _difference(robot: "Robot", result: Result) -> str | None:
    if result.held.keys() != robot.held.keys():
        return f"the held joints {[*result.held]}, not {[*robot.held]}"
    if result.loads.keys() != robot.loads.keys():
        return f"the loads {[*result.loads]}, not {[*robot.loads]}"
    for name, load in robot.loads.items():
        if result.loads[name] != load.fingerprint:
            return f"another shape or pose of the load {name!r}"
    return held_elsewhere(robot, result.held)

"""``time_path``: round a path's corners as far as is proven free, time it, and prove the result."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import non_negative, number
from mlsbmp.errors import InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.timing.corners import APART, Corners
from mlsbmp.timing.limits import limits_of
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.proven import Timer
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constrained import under
from mlsbmp.verify.matching import margin_for, waypoints_for
from mlsbmp.verify.validator import Validator
from mlsbmp.verify.verifier import Verifier

PATH_TOLERANCE = 0.1
"""How near a trajectory comes to a user's waypoints by default. It is MoveIt's."""

_ROUNDING_NOISE, _COARSE_NOISE = 1e-5, 1e-3  # Distances in joint space.
_GAIN = 0.97  # A smoother version of the path is taken if it needs under this share of the time.


def time_path(
    problem: ArmProblem,
    path: Result | Any,
    limits: FilePath | Mapping[str, Any] | None = None,
    *,
    velocity: Any = None,
    acceleration: Any = None,
    velocity_scale: float | None = None,
    acceleration_scale: float | None = None,
    link_speed: Mapping[str, float] | None = None,
    period: float = 0.01,
    margin: float | None = None,
    path_tolerance: float | None = None,
) -> Trajectory:
    """Turn an arm's path into a trajectory from rest to rest that is within the limits and free.

    The corners are rounded as far as can be proven free, the path is timed with TOPP-RA, and the
    result is proven again. It needs the extra ``mlsbmp[timing]``.

    Args:
        problem: The arm's problem, which gives the robot, the scene and any constraint.
        path: The problem's ``Result``; (n, d) waypoints; or a ``Trajectory``, whose positions are
            timed anew.
        limits: Limits besides the robot's, as ``Robot.from_urdf`` takes them.
        velocity: A further limit on velocity in rad/s or m/s: one for all joints, or one for each.
        acceleration: A further limit on acceleration in rad/s² or m/s²: one for all joints, or one
            for each. Every joint needs one, from here, from ``limits`` or from the robot.
        velocity_scale: The share of the velocity limits to use. By default it is the MoveIt
            request's, or else the ``joint_limits.yaml``'s, or else 1.
        acceleration_scale: The share of the acceleration limits to use, with a default as for
            ``velocity_scale``.
        link_speed: The greatest speeds of some links' origins in m/s, by name. A MoveIt request's
            limit holds too.
        period: The seconds between the trajectory's points.
        margin: The clearance in metres to keep from obstacles; by default the result's.
        path_tolerance: How near to come to each waypoint, as a distance in joint space. By default
            0.1; but a result's corners are rounded as widely as is proven free.

    Returns:
        The trajectory, with positions, velocities and accelerations.

    Raises:
        InputError: If the path is not valid, or a joint lacks a velocity or acceleration limit.
        Error: If the path grazes an obstacle too closely to be timed, or toppra is not installed.
    """
    if not isinstance(problem, ArmProblem):
        raise InputError(f"only the path of an arm's problem is timed, got {problem!r}")
    robot, planned = problem.robot, isinstance(path, Result)
    if isinstance(path, Trajectory):
        path = path.ordered(robot.joint_names).positions
    waypoints, lines = waypoints_for(robot, path), path.lines if isinstance(path, Result) else []
    if planned and np.abs(waypoints[0] - problem.start).max() > ROUNDING:
        raise InputError("the result is of a problem with another start")
    tolerance = _tolerance(path_tolerance, planned)
    if not isinstance(limits, str | os.PathLike | Mapping | None):
        cure = "give numbers as velocity= and acceleration="
        raise InputError(f"limits is a joint_limits.yaml, or its entries by joint; {cure}")
    if not (period := round(number(period, "period"), 9)) >= 1e-4:
        raise InputError(f"period must be at least 0.0001 s, got {period:g}")
    asked = zip((velocity_scale, acceleration_scale), problem.scaling.scales, strict=True)
    scales = [requested if given is None else given for given, requested in asked]
    bounds = limits_of(robot, limits, (velocity, acceleration), scales)
    bounds = replace(bounds, links=LinkSpeeds.of(robot, link_speed, problem.scaling.link_speed))
    validator = Verifier(robot, problem.scene, margin_for(path, margin))
    valid = under(validator, problem.constraint, len(robot.bounds))
    if fault := valid.fault(waypoints):
        raise InputError(f"the path is not valid: from waypoint {fault.edge}, {fault.reason}")
    if (past := (waypoints.clip(*bounds.ranges.T) != waypoints).any(axis=0)).any():
        name = robot.joint_names[past.argmax()]
        cure = "give those to Robot.from_urdf as well, so that the planner keeps them"
        raise InputError(f"the path takes {name} past the position limits in limits=; {cure}")
    versions = _versions(waypoints, lines, tolerance, valid)
    timers = (Timer(validator, problem.constraint, corners, bounds, period) for corners in versions)
    closest, *smoother = (timer.quickest() for timer in timers)
    return next((other for other in smoother if other.duration < _GAIN * closest.duration), closest)


def _tolerance(given: Any, planned: bool) -> float:
    if given is None:
        return math.inf if planned else PATH_TOLERANCE
    return non_negative(given, "path_tolerance", math.inf)


def _versions(
    waypoints: Array, lines: list, tolerance: float, valid: Validator
) -> Iterator[Corners]:
    """Yield a path's corners without the noise of rounding; then without coarser noise, if any."""
    closest = Corners.of(waypoints, lines, min(_ROUNDING_NOISE, max(tolerance, APART)), tolerance)
    if valid.fault(closest.path):  # An obstacle is nearer than that noise.
        closest = Corners.of(waypoints, lines, APART, tolerance)
    yield closest
    smoother = Corners.of(waypoints, lines, min(_COARSE_NOISE, tolerance / 10), tolerance)
    if len(smoother.path) < len(closest.path) and not valid.fault(smoother.path):
        yield smoother

"""``time_path``: round a path's corners as far as is proven free, time it, and prove the result."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import non_negative
from mlsbmp.errors import InputError
from mlsbmp.goals.lines import Line
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.result import Result
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.timing.corners import APART
from mlsbmp.timing.course import Course, floors_below
from mlsbmp.timing.limits import limits_of
from mlsbmp.timing.proven import Timer
from mlsbmp.timing.splines import trajectory_of
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constrained import under
from mlsbmp.verify.matching import margin_for, waypoints_for
from mlsbmp.verify.tubes import CurveProver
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
    jerk: Any = None,
    velocity_scale: float | None = None,
    acceleration_scale: float | None = None,
    link_speed: Mapping[str, float] | None = None,
    torque: bool = True,
    period: float = 0.01,
    margin: float | None = None,
    path_tolerance: float | None = None,
) -> Trajectory:
    """Turn an arm's path into a trajectory from rest to rest that is within the limits and free.

    The corners are rounded as far as can be proven free, the path is timed with TOPP-RA, and the
    result is proven again. A result of ``plan`` keeps at least three quarters of its clearance.

    Args:
        problem: The arm's problem, which gives the robot, the scene and any constraint.
        path: The problem's ``Result``; (n, d) waypoints; or a ``Trajectory``, whose positions are
            timed anew.
        limits: Limits besides the robot's, as ``Robot.from_urdf`` takes them.
        velocity: A further limit on velocity in rad/s or m/s: one for all joints, or one for each.
        acceleration: A further limit on acceleration in rad/s² or m/s²: one for all joints, or one
            for each. Every joint needs one, from here, from ``limits`` or from the robot.
        jerk: A further limit on jerk in rad/s³ or m/s³: one for all joints, or one for each.
        velocity_scale: The share of the velocity limits to use. By default it is the MoveIt
            request's, or else the ``joint_limits.yaml``'s, or else 1.
        acceleration_scale: The share of the acceleration limits to use, with a default as for
            ``velocity_scale``.
        link_speed: The greatest speeds of some links' origins in m/s, by name. A MoveIt request's
            limit holds too.
        torque: Whether to keep the limits on effort, if the robot has those and masses.
        period: The seconds between the trajectory's points.
        margin: The clearance in metres to keep from obstacles; by default the result's.
        path_tolerance: How near to come to each waypoint, as a distance in joint space. By default
            0.1; but a result's corners are rounded as widely as is proven free.

    Returns:
        The trajectory, with positions, velocities and accelerations.

    Raises:
        InputError: If the path is not valid, a joint lacks a velocity or acceleration limit, or one
            is too weak to hold the robot on the way.
        Error: If the path grazes an obstacle too closely to be timed.
    """
    if not isinstance(problem, ArmProblem):
        raise InputError(f"only the path of an arm's problem is timed, got {problem!r}")
    robot, planned = problem.robot, isinstance(path, Result)
    comfort, moves = (path.comfort, path.lines) if isinstance(path, Result) else (0.0, [])
    if isinstance(path, Trajectory):
        path = path.ordered(robot.joint_names).positions
    waypoints = waypoints_for(robot, path)
    if planned and np.abs(waypoints[0] - problem.start).max() > ROUNDING:
        raise InputError("the result is of a problem with another start")
    passing = _tolerance(path_tolerance, planned)
    rates = {"velocity": velocity, "acceleration": acceleration, "jerk": jerk, "period": period}
    rates |= {"velocity_scale": velocity_scale, "acceleration_scale": acceleration_scale}
    bounds = limits_of(
        robot, problem.scaling, limits, **rates, link_speed=link_speed, torque=torque
    )
    verifier = Verifier(robot, problem.scene, margin_for(path, margin))
    verifier.begin_at(waypoints[0], comfort)
    valid = under(verifier, problem.constraint, len(robot.bounds))
    if fault := valid.fault(waypoints):
        raise InputError(f"the path is not valid: from waypoint {fault.edge}, {fault.reason}")
    bounds.require_ranges(waypoints, robot.joint_names)
    if verifier.measures and (measured := verifier.measured(waypoints)):
        verifier.measures = False
        verifier.require(floors_below(measured, verifier.floors, comfort))
    lines = [(a, b, Line(robot, move)) for a, b, move in moves]
    prover = CurveProver(verifier, problem.constraint)
    course = functools.partial(Course.stopping_at, lines, waypoints, prover, passing=passing)
    drafts = (Timer(version, bounds).quickest() for version in _versions(course, passing, valid))
    closest, *smoother = (draft.controls for draft in drafts)
    controls = next((other for other in smoother if len(other) < _GAIN * len(closest)), closest)
    return trajectory_of(controls, robot.joint_names, bounds.rates, bounds.period)


def _tolerance(given: Any, planned: bool) -> float:
    if given is None:
        return math.inf if planned else PATH_TOLERANCE
    return non_negative(given, "path_tolerance", math.inf)


def _versions(
    course: Callable[[float], Course], passing: float, valid: Validator
) -> Iterator[Course]:
    """Yield a course without the noise of rounding; then without coarser noise, if it has any."""
    closest, whole = course(min(_ROUNDING_NOISE, max(passing, APART))), course(APART)
    if len(closest.path) < len(whole.path) and valid.fault(closest.path):
        closest = whole  # An obstacle is nearer than that noise.
    yield closest
    smoother = course(min(_COARSE_NOISE, passing / 10))
    if len(smoother.path) < len(closest.path) and not valid.fault(smoother.path):
        yield smoother

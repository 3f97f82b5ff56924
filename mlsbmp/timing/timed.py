"""``time_path``: round a path's corners as far as is proven free, time it, and prove the result."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.files import FilePath
from mlsbmp.problem import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.timing.limits import limits_of
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.proven import Timer
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.values import number, numbers
from mlsbmp.verify.constrained import under
from mlsbmp.verify.verifier import Verifier

_APART = 1e-9


def time_path(
    problem: ArmProblem,
    path: Result | Any,
    limits: FilePath | None = None,
    *,
    velocity: Any = None,
    acceleration: Any = None,
    velocity_scale: float | None = None,
    acceleration_scale: float | None = None,
    link_speed: Mapping[str, float] | None = None,
    period: float = 0.01,
    margin: float | None = None,
) -> Trajectory:
    """Return a trajectory from rest to rest that is within the limits, and proven free.

    Args:
        problem: Gives the robot, the scene and any constraint.
        path: Its result, or (n, d) waypoints.
        limits: MoveIt's ``joint_limits.yaml``. The URDF's velocity limits hold too.
        velocity: A further limit: one for all joints, or one for each.
        acceleration: Likewise. A URDF has none, so give this or ``limits``.
        velocity_scale: The share of the limit to use; by default the request's, the file's, or 1.
        acceleration_scale: Likewise.
        link_speed: The greatest speeds of some links' origins, in m/s. A request's holds too.
        period: The seconds between its points.
        margin: The clearance to keep from obstacles; by default the result's.
    """
    if not isinstance(problem, ArmProblem):
        raise InputError(f"only the path of an arm's problem is timed, got {problem!r}")
    robot, lines, planned = problem.robot, list[tuple[int, int, Any]](), 0.0
    if isinstance(path, Result):
        if not path:
            raise InputError(f"there is no path to time: {path.message}")
        own = robot.joint_names, robot.held, [*robot.loads]
        if (path.joint_names, path.held, [*path.loads]) != own:
            raise InputError("the result is of a problem with other joints, held values or loads")
        if not np.array_equal(path.path[0], problem.start):
            raise InputError("the result is of a problem with another start")
        lines, planned = path.lines, path.margin
        path = path.path
    if not isinstance(limits, str | os.PathLike | None):
        raise InputError(
            "limits is a joint_limits.yaml; give numbers as velocity= and acceleration="
        )
    if not (period := round(number(period, "period"), 9)) >= 1e-4:
        raise InputError(f"period must be at least 0.0001 s, got {period:g}")
    asked = zip((velocity_scale, acceleration_scale), problem.pace.scales, strict=True)
    scales = [requested if given is None else given for given, requested in asked]
    bounds = limits_of(robot, limits, (velocity, acceleration), scales)
    bounds = replace(bounds, links=LinkSpeeds.of(robot, link_speed, problem.pace.link_speed))
    waypoints = numbers(path, (None, len(robot.bounds)), "the path")
    truth = Verifier(robot, problem.scene, planned if margin is None else margin)
    if fault := under(truth, problem.constraint, len(robot.bounds)).path_fault(waypoints):
        raise InputError(f"the path is not valid: from waypoint {fault.edge}, {fault.reason}")
    if (past := (waypoints.clip(*bounds.ranges.T) != waypoints).any(axis=0)).any():
        name = robot.joint_names[past.argmax()]
        raise InputError(f"{limits}: the path takes {name} past its position limits")
    waypoints, radii, moves = _distinct(waypoints, lines)
    return Timer(truth, problem.constraint, waypoints, moves, bounds, period).quickest(radii)


def _distinct(
    path: Array, lines: list[tuple[int, int, Any]]
) -> tuple[Array, Array, dict[int, Any]]:
    """Return the waypoints without repeats, the greatest radius at each, and the move from each."""
    kept = [0]
    for k in range(1, len(path)):
        if np.linalg.norm(path[k] - path[kept[-1]]) > _APART:
            kept.append(k)
    lengths = np.linalg.norm(np.diff(path[kept], axis=0), axis=1)
    radii = np.minimum(np.append(lengths, 0), np.append(0, lengths)) / 2
    ends = np.searchsorted(kept, np.reshape([own[:2] for own in lines], (-1, 2)), "right") - 1
    radii[ends.ravel()] = 0
    return (
        path[kept],
        radii,
        {k: own[2] for (a, b), own in zip(ends, lines, strict=True) for k in range(a, b)},
    )

"""``time_path``: round a path's corners as far as is proven free, time it, and prove the result."""

import functools
import itertools
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.errors import Error, InputError
from mlsbmp.files import FilePath
from mlsbmp.goals.lines import Line
from mlsbmp.problem import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.timing import schedule
from mlsbmp.timing.curves import THIN, curve_fault, trajectory_fault
from mlsbmp.timing.limits import Limits, limits_of
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.values import number, numbers
from mlsbmp.verify.constrained import under
from mlsbmp.verify.verifier import Verifier

_SHRINK, _TRIES = 0.6, 9
_SMALLEST = 1e-3  # A bend of a smaller radius is no quicker than a stop.
_APART = 1e-9
_SLOWER, _FINER = 1.3, 8
_SPARE = 1.002  # Covers what a link's speed can rise by between the instants that are tested.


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
        if (path.joint_names, path.held, path.loads) != own:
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
    return _timed(truth, problem, *_distinct(waypoints, lines), bounds, period)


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


def _keeps(line: Line, controls: Array) -> bool:
    """Say whether a spline, and the chords between its knots, stay on a line."""
    positions, velocities, _ = schedule.spline_through(controls, 1.0)
    times = np.arange(len(positions), dtype=float)
    fine = np.linspace(0, times[-1], _FINER * (len(times) - 1) + 1)
    return all(
        line.keeps(Trajectory([], times, positions, own).at(fine)) for own in (velocities, None)
    )


def _excess(links: LinkSpeeds, controls: Array, period: float) -> float:
    """Return the greatest share of a link's limit on a spline, and on the chords of its knots."""
    from scipy.interpolate import BSpline  # Kept off the start-up.

    count = len(controls) - 3
    curve = BSpline(np.arange(-3, count + 4) * period, controls, 3)
    fine = np.linspace(0, count * period, _FINER * count + 1)
    knots = curve(fine[::_FINER])
    chords = np.diff(knots, axis=0) / period
    cases = (curve(fine), curve(fine, 1)), (knots[:-1], chords), (knots[1:], chords)
    return _SPARE * max(links.used(*own).max() for own in cases)


def _timed(
    truth: Verifier,
    problem: ArmProblem,
    path: Array,
    radii: Array,
    moves: dict[int, Any],
    limits: Limits,
    period: float,
) -> Trajectory:
    for k in np.flatnonzero(radii):
        for _ in range(_TRIES):
            bend = schedule.bends(path[k - 1 : k + 2], radii[k : k + 1])
            if not curve_fault(truth, problem.constraint, bend, 4 * THIN):
                break
            radii[k] *= _SHRINK
        else:
            radii[k] = 0

    @functools.cache
    def section(first: int, *inner: float) -> tuple[Array, Array]:
        own = path[first : first + len(inner) + 2]
        line, slower = Line(truth.robot, moves[first]) if first in moves else None, 1.0
        while True:  # The quicker it is, the more its samples' averages cut across a line's bends.
            states, places = schedule.samples(own, np.array(inner), limits, period, slower)
            # A control point that comes three times brings the spline to rest on it.
            rows = [0, 0, *range(len(states)), -1, -1]
            if limits.links and (excess := _excess(limits.links, states[rows], period)) > 1:
                slower *= _SPARE * excess
            elif line and not _keeps(line, states[rows]):
                slower *= _SLOWER
            else:
                return states[rows[3:]], first + places[rows[3:]]

    while True:
        rests = itertools.pairwise(np.flatnonzero(radii == 0).tolist())
        parts = [(path[[0, 0, 0]], np.zeros(3)), *(section(a, *radii[a + 1 : b]) for a, b in rests)]
        controls, places = (np.concatenate(own) for own in zip(*parts, strict=True))
        limits.require(controls, period)
        points = schedule.spline_through(controls, period)
        times = np.array([round(k * period, 9) for k in range(len(controls) - 2)])
        trajectory = Trajectory(truth.robot.joint_names, times, *points)
        if not (fault := trajectory_fault(truth, problem.constraint, trajectory)):
            return trajectory
        rounded = np.flatnonzero(radii)
        if not len(rounded):  # It is on the proven edges, but for rounding.
            raise Error(f"the path is too tight to time: {fault.reason}; plan with a margin")
        k = rounded[np.abs(rounded - places[fault.edge + 1]).argmin()]
        radii[k] *= _SHRINK**2 * (radii[k] > _SMALLEST)

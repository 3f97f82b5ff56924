"""``plan_sequence``: moves and grasps as one trajectory."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support import first_use
from mlsbmp._support.values import instance, is_list, is_name, non_negative, whole
from mlsbmp.errors import InputError, shown
from mlsbmp.planners.motion.choices import Chooser, Done, timing_for
from mlsbmp.planners.motion.entry import split_options
from mlsbmp.planners.motion.shaping import place_on, states_at
from mlsbmp.planners.motion.steps import Grasp, Move, Release, Situation
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.timing.corners import APART, reaches_of
from mlsbmp.timing.course import knots_at
from mlsbmp.timing.limits import limits_of
from mlsbmp.timing.proven import Draft, Timer
from mlsbmp.timing.schedule import MAX_POINTS
from mlsbmp.timing.section import TooTightError
from mlsbmp.timing.splines import between_knots, trajectory_of
from mlsbmp.timing.timed import PATH_TOLERANCE
from mlsbmp.timing.torques import OverloadError
from mlsbmp.timing.trajectory import Trajectory

MAX_STEPS = 1000
_SHRINK, _SMALLEST, _TRIES = 0.4, 1e-4, 16
_KEPT = 0.7  # The share of its clearance that a move keeps when it is blended.


class StepResult(NamedTuple):
    """What one step of a sequence has become.

    Attributes:
        begins: When it begins, in the seconds of the whole trajectory.
        ends: When it ends.
        trajectory: Its points of the whole trajectory, with their times.
        robot: The robot during a move, or after the gripper has acted, with its loads.
        scene: Likewise the scene, with the contacts that a move allows.
        reached: For a move to one of several goals, the index of that.
    """

    begins: float
    ends: float
    trajectory: Trajectory
    robot: Robot
    scene: Scene
    reached: int | None


@dataclass(frozen=True, eq=False)
class SequenceResult(Result):
    """The ``Result`` of a whole sequence.

    Attributes:
        parts: One for each step; none unless it is solved.
    """

    parts: list[StepResult] = field(default_factory=list, repr=False)


def plan_sequence(
    robot: Robot,
    scene: Scene,
    start: Any,
    steps: Sequence[Move | Grasp | Release],
    time_limit: float = 5.0,
    seed: int = 0,
    *,
    limits: Any = None,
    refine: float = 0.0,
    path_tolerance: float = PATH_TOLERANCE,
    **options: Any,
) -> SequenceResult:
    """Plan moves, grasps and releases as one proven trajectory that stops where the gripper acts.

    Where a move has several goals, or a pose has several solutions, one is chosen with which the
    later steps work. Two moves in a row are blended, unless that cannot be proven free.

    Args:
        robot: The arm.
        scene: Its obstacles, among them what it grasps. The scene is not changed.
        start: The state in which it is at rest.
        steps: What to do.
        time_limit: In seconds, for the whole sequence.
        seed: The same seed gives the same trajectory, unless the time limit cuts in.
        limits: Limits besides the robot's, as in ``time_path``.
        refine: The seconds to go on looking for a quicker motion, for each move.
        path_tolerance: How near to come to the state between two moves in a row, as a
            distance in joint space. With 0, the arm stops there.
        **options: As in ``plan_motion``, for every move.

    Returns:
        The ``trajectory``, and the ``parts`` that say when each step happens. If it is not solved,
        the message names the latest step that was reached, and why that failed.
    """
    began = first_use.clock()
    if not (is_list(steps) and 0 < len(steps := [*steps]) <= MAX_STEPS):
        raise InputError(f"steps must be a list of 1 to {MAX_STEPS:,} steps, got {shown(steps)}")
    for step in steps:
        if not isinstance(step, Move | Grasp | Release):
            raise InputError(f"a step must be a Move, a Grasp or a Release, got {shown(step)}")
    problem = Problem.for_arm(robot, instance(scene, Scene, "scene"), start, start)
    timing, planning = split_options(options)
    planning["margin"] = non_negative(planning.get("margin", 0.0), "margin")
    planning["seed"], timing["limits"] = whole(seed, "seed"), limits
    loads = {step.name for step in steps if isinstance(step, Grasp) and is_name(step.name)}
    bounds = limits_of(problem.robot, problem.scaling, **timing_for(robot, timing, loads))
    deadline = began + (non_negative(time_limit, "time_limit", math.inf))
    passing = non_negative(path_tolerance, "path_tolerance", math.inf)
    chooser = Chooser(
        steps, timing, planning, loads, deadline, non_negative(refine, "refine"), passing > 0
    )
    fields = problem.result_fields() | {"margin": planning["margin"]}
    if (done := chooser.plan(Situation(robot, problem.scene, problem.start))) is None:
        index, (status, message, nearest) = chooser.failure
        message = f"step {max(index, 0)}: {message}"
        no_path, stats = np.empty((0, len(problem.start))), Stats(first_use.clock() - began)
        return SequenceResult(status, message, no_path, math.inf, stats, nearest=nearest, **fields)
    controls, marks, clearance = _joined(steps, done, problem.start, bounds.period, passing)
    made = trajectory_of(controls, robot.joint_names, bounds.rates, bounds.period)
    parts, times = [], made.times.tolist()
    for (during, *_, reached), (a, b) in zip(done, itertools.pairwise(marks), strict=True):
        points = _points(made, a, b)
        parts.append(StepResult(times[a], times[b], points, during.robot, during.scene, reached))
    fields |= {"trajectory": made, "parts": parts, "clearance": clearance}
    path, stats = made.positions.copy(), Stats(first_use.clock() - began)
    return SequenceResult(
        Status.SOLVED, "solved", path, problem.space.length(path), stats, **fields
    )


def _points(whole: Trajectory, first: int, last: int) -> Trajectory:
    columns = whole.times, whole.positions, whole.velocities, whole.accelerations
    return Trajectory(
        whole.joint_names, *(rows[first : last + 1] for rows in columns if rows is not None)
    )


def _joined(
    steps: Sequence, done: list[Done], start: Array, period: float, passing: float
) -> tuple[Array, list[int], float]:
    """Return the whole spline, the point at which each step ends after a 0, and the clearance."""
    pieces, marks, clearances = [np.tile(start, (3, 1))], [0], []
    for moves, group in itertools.groupby(
        zip(steps, done, strict=True), lambda pair: bool(pair[1].motion)
    ):
        if moves:
            controls, ends, clearance = _blended([found for _, found in group], passing)
            pieces.append(controls[3:])
            marks += [marks[-1] + end for end in ends]
            clearances.append(clearance)
            continue
        for step, found in group:
            if (count := math.ceil(step.seconds / period - 1e-9)) > MAX_POINTS:
                raise InputError(
                    f"a wait of {step.seconds:g} s takes more than {MAX_POINTS:,} points"
                )
            pieces.append(np.tile(found.after.state, (count, 1)))
            marks.append(marks[-1] + count)
    return np.concatenate(pieces), marks, min(clearances, default=0.0)


def _blended(moves: list[Done], passing: float) -> tuple[Array, list[int], float]:
    """Return one spline for moves in a row, the point at which each ends, and the clearance."""
    motions, limits = [move.motion for move in moves if move.motion], moves[0].limits
    joints = np.cumsum([len(motion.course.path) - 1 for motion in motions])
    course = motions[0].course
    for motion in motions[1:]:
        beside_lines = min(course.end_tolerance(-1), motion.course.end_tolerance(0))
        course = course.then(
            motion.course, min(passing, math.inf if motion.ends.is_led else beside_lines)
        )
    reaches, inner = reaches_of(course.path, course.tolerances), joints[:-1]
    for last, motion in zip(joints, motions, strict=True):
        reaches[last + 2 - len(motion.course.path) : last] = motion.draft.reaches[1:-1]
    assert limits
    timer = Timer(course, limits)
    for _ in range(_TRIES if len(motions) > 1 else 0):
        try:
            draft = timer.draft(reaches := timer.halting(reaches))
        except (OverloadError, TooTightError):
            break
        ends = knots_at(draft.places, inner)
        places = [
            draft.places[fault.edge + 1] for fault in course.faults(draft.controls, draft.places)
        ]
        places += [k for k in inner if _distance_to(draft, course.path, k) > passing + APART]
        for k, motion in enumerate(motions if not places else ()):
            if motion.ends.verifier.clearance < _KEPT * motion.clearance:
                places += [*inner[max(k - 1, 0) : k + 1]]
        if not places:
            return draft.controls, [*ends, len(draft.controls) - 3], course.clearance
        nearest = inner[np.abs(inner[:, None] - places).argmin(axis=0)]
        reaches[nearest] *= _SHRINK * (reaches[nearest] > _SMALLEST)
    controls = [motions[0].draft.controls[:3], *(motion.draft.controls[3:] for motion in motions)]
    ends = np.cumsum([*map(len, controls[1:])]).tolist()
    return np.concatenate(controls), ends, min(motion.clearance for motion in motions)


def _distance_to(draft: Draft, path: Array, waypoint: int) -> float:
    """Return how near the points of a motion come to one of its waypoints, on their way past it."""
    first, last = np.searchsorted(draft.places, [waypoint - 1, waypoint + 1])
    if len(around := draft.controls[max(first - 3, 0) : last + 3]) < 4:
        return 0.0
    points = between_knots(around, 1.0, 1)[0]
    nearest = states_at(points, np.array([place_on(points, path[waypoint])]))[0]
    return math.dist(nearest, path[waypoint])

"""``plan_motion``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp import api
from mlsbmp._support import first_use
from mlsbmp._support.values import non_negative, shallow_copy
from mlsbmp.errors import InputError
from mlsbmp.goals.source import Preference
from mlsbmp.planners.core.solving import solve, unsolved
from mlsbmp.planners.motion.moving import Brake
from mlsbmp.planners.motion.quickest import Motion, Quickest
from mlsbmp.planners.motion.shaping import lone_seconds
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Refusal
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats, Status
from mlsbmp.timing.course import Course, knots_at
from mlsbmp.timing.limits import Limits, limits_of, timing_options
from mlsbmp.timing.splines import trajectory_of

_USUAL_MOVE = 1.5  # In radians. Goal states are compared by the joints' times for such a move.


def plan_motion(
    problem: ArmProblem,
    planner: Any = None,
    time_limit: float = 5.0,
    seed: int = 0,
    *,
    limits: Any = None,
    start_velocity: Any = None,
    start_acceleration: Any = None,
    refine: float = 0.0,
    **options: Any,
) -> Result:
    """Find a quick trajectory for an arm, and prove it free and within the limits.

    Several routes and goal states are shaped for a short duration, and the best one is proven.

    Args:
        problem: The arm's problem.
        planner: Finds the routes, as in ``plan``.
        time_limit: In seconds. Timing and proving the first motion may come on top.
        seed: The same seed gives the same motion, unless ``refine`` or the time limit cuts in.
        limits: Limits besides the robot's, as in ``time_path``.
        start_velocity: The joints' velocities at the start, if it is not at rest.
        start_acceleration: Their accelerations, if those are not zero.
        refine: The seconds to go on looking for a quicker motion, within the time limit.
        **options: Any other arguments of ``plan``, such as ``margin`` and ``clearance``; and those
            of ``time_path`` that are limits, such as ``acceleration``, ``jerk`` and ``period``.

    Returns:
        A result with a ``trajectory``, which ends at rest. Its ``path`` has the same positions.
        Its status is ``too_heavy`` if a joint cannot hold the load, and ``too_fast`` if the start
        cannot be stopped in time.

    Raises:
        InputError: If an option is unknown, or a joint lacks a velocity or acceleration limit.
    """
    if not isinstance(problem, ArmProblem):
        raise InputError(f"a motion is planned only for an arm's problem, got {problem!r}")
    timing, planning = split_options(options)
    planning |= {"planner": planner, "time_limit": time_limit, "seed": seed}
    began = first_use.clock()
    bounds, brake = limits_of(problem.robot, problem.scaling, limits, **timing), None
    if start_velocity is not None or start_acceleration is not None:
        asked = api.task_of(api.DEFAULTS | planning | {"problem": problem}, prefers_room=True)
        rates = start_velocity, start_acceleration
        found = Brake.of(asked[0].with_margin(asked[2].margin), *rates, bounds)
        if isinstance(found, Refusal):
            return unsolved(problem, found, Stats(first_use.clock() - began))
        brake = found
        problem = problem.starting_at(brake.controls[-1]) if brake else problem
    result, motion = quickest(
        problem, bounds, planning, non_negative(refine, "refine"), bool(brake)
    )
    if motion:
        controls, places, clearance = motion.draft.controls, motion.draft.places, motion.clearance
        if brake:
            (controls, places, clearance), bounds = brake.before(motion), brake.limits
        result = with_trajectory(result, motion.course, controls, places, bounds)
        cost, reached = problem.space.length(result.path), motion.ends.fields.get("reached")
        reached = result.reached if reached is None else reached
        result = replace(result, cost=cost, clearance=clearance, reached=reached)
    return replace(result, stats=replace(result.stats, seconds=first_use.clock() - began))


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options that are limits, and those that are ``plan``'s."""
    timing = timing_options(options, api.DEFAULTS)
    return timing, {name: value for name, value in options.items() if name not in timing}


def quickest(
    problem: ArmProblem,
    limits: Limits,
    planning: dict[str, Any],
    refine: float,
    hurried: bool = False,
) -> tuple[Result, Motion | None]:
    """Return the result for a problem's path, and the quickest motion from rest that is found."""
    problem = problem.within(limits.ranges)
    weights = lone_seconds(np.array(_USUAL_MOVE), limits.rates)
    search = Quickest(limits, refine, hurried)
    preference = Preference(weights / weights.min(), 8.0, None, search.too_heavy)
    problem = shallow_copy(problem, goal_preference=preference)
    task = api.task_of(api.DEFAULTS | planning | {"problem": problem}, prefers_room=True)
    if not task[1].uses_endpoints and any(getattr(problem, "lines", ())):
        raise InputError(
            f"{task[1].name} cannot find the routes of a motion with a retreat or an approach"
        )
    task[2].finish = search
    result = solve(*task)
    if result.status is Status.INVALID_GOAL and search.is_about_weight(result.message):
        result = replace(result, status=Status.TOO_HEAVY)
    return result, search.motion if result else None


def with_trajectory(
    result: Result, course: Course, controls: Array, places: Array, limits: Limits
) -> Result:
    """Return a result with a proven spline along a course in place of its path."""
    trajectory = trajectory_of(controls, result.joint_names, limits.rates, limits.period)
    path, lines = trajectory.positions.copy(), []
    for first, last, line in course.lines:
        a, b = knots_at(places, [first, last])
        lines.append((a, len(path) - 1 if last == len(course.path) - 1 else b, line.move))
    return replace(result, trajectory=trajectory, path=path, lines=lines)

"""MoveIt's MotionPlanRequest message as a choice of joints, a start and goals."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import ROUNDING, Robot
from mlsbmp.scenes.moveit_constraints import read_pose_goals
from mlsbmp.values import number
from mlsbmp.yaml_file import Message, items, only, part, parts, text

_REQUEST_KEYS = (
    "workspace_parameters start_state goal_constraints path_constraints trajectory_constraints "
    "reference_trajectories pipeline_id planner_id group_name num_planning_attempts "
    "allowed_planning_time max_velocity_scaling_factor max_acceleration_scaling_factor "
    "cartesian_speed_limited_link cartesian_speed_end_effector_link max_cartesian_speed "
    "smoothness_level"
)
_ON_LINKS = ("position_constraints", "orientation_constraints")


class Pace(NamedTuple):
    """How fast a request asks to move.

    Attributes:
        scales: The shares of the joints' velocity and acceleration limits, if it gives them.
        link_speed: A link, whose name may be empty, and its greatest speed; if it gives one.
    """

    scales: tuple[float | None, ...] = (None, None)
    link_speed: tuple[str, float] | None = None


def _by_name(pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
    values: dict[str, float] = {}
    for given, value in pairs:
        if (name := text(given, "a joint's name")) in values:
            raise InputError(f"joint {name!r} is given twice")
        values[name] = number(value, f"the position of {name!r}")
    return values


def joint_state(state: Message) -> dict[str, float]:
    """Return the joint values in a RobotState."""
    with located("joint_state"):
        joints = part(state, "joint_state")
        only(joints, "header name position velocity effort")
        names, positions = items(joints, "name"), items(joints, "position")
        if len(names) != len(positions):
            raise InputError(f"has {len(names)} names but {len(positions)} positions")
        return _by_name(zip(names, positions, strict=True))


def _goals(request: Message) -> list[Message]:
    if not (goals := parts(request, "goal_constraints")):
        raise InputError("must hold at least one goal")
    for goal in goals:
        only(goal, " ".join(("name", "joint_constraints", "visibility_constraints", *_ON_LINKS)))
        if goal.get("visibility_constraints"):
            raise InputError("visibility_constraints are not supported")
        if not any(parts(goal, kind) for kind in ("joint_constraints", *_ON_LINKS)):
            raise InputError(
                "has no joint_constraints, position_constraints or orientation_constraints"
            )
    return goals


def _positions(goal: Message, robot: Robot) -> dict[str, float]:
    rows = parts(goal, "joint_constraints")
    found = _by_name((item.get("joint_name"), item.get("position")) for item in rows)
    moving = {joint.name for joint in robot.skeleton.joints}
    for name in (name for name in found if name not in moving):
        raise unknown("joint", name, robot.skeleton.limits)
    return found


def _drivers(goal: Message, robot: Robot) -> set[str]:
    """Return the independent joints that a goal bears on; for a load, which is yet to come, all."""
    skeleton, positions = robot.skeleton, _positions(goal, robot)
    named = {joint.driver for joint in skeleton.joints if joint.name in positions}
    for item in (item for kind in _ON_LINKS for item in parts(goal, kind)):
        frame = skeleton.frame_of.get(text(item.get("link_name"), "link_name"))
        named |= {*skeleton.limits} if frame is None else skeleton.drivers(frame, 0)
    return named


def read_start(request: Message, robot: Robot, current: dict[str, float]) -> tuple[Robot, Array]:
    """Return the robot with its other joints held at the start, and the start.

    Args:
        request: The message.
        robot: If its joints were not chosen, the request's group is planned; failing that, the
            joints that the goals name or need.
        current: The scene's joint values, which a start state with ``is_diff`` amends.
    """
    only(request, _REQUEST_KEYS)
    if items(part(request, "trajectory_constraints"), "constraints"):
        raise InputError("trajectory_constraints are not supported")
    independent, defined = robot.skeleton.limits, {j.name for j in robot.skeleton.urdf.joints}
    with located("goal_constraints"):
        named = set().union(*(_drivers(goal, robot) for goal in _goals(request)))
    with located("start_state"):
        state = part(request, "start_state")
        start = joint_state(state)
        if str(state.get("is_diff")).lower() in ("true", "1"):
            start = current | start

    if not robot.joints_chosen:
        if request.get("group_name") and robot.srdf.groups:
            robot = robot.using(text(request["group_name"], "group_name"))
        else:
            robot = robot.using(joints=[name for name in independent if name in named])
    with located("start_state"):
        # Names that the URDF lacks are usual here: a gripper that this model leaves out. But one
        # that stands beside a missing joint may be its misspelling, and would misplace geometry.
        missing = [name for name in independent if name not in start]
        if missing and (strangers := [name for name in start if name not in defined]):
            raise InputError(f"names the unknown joint {strangers[0]!r}, and lacks {missing[0]!r}")
        robot = robot.using(held={name: start[name] for name in robot.held if name in start})
        return robot, robot.state({n: start[n] for n in robot.joint_names if n in start}, "it")


def read_pace(request: Message) -> Pace:
    """As in MoveIt, a speed or a factor that is not above 0 is none; so is a factor above 1."""
    keys = (f"max_{kind}_scaling_factor" for kind in ("velocity", "acceleration"))
    factors = [number(request.get(key) or 0, key) for key in keys]
    speed = number(request.get("max_cartesian_speed") or 0, "max_cartesian_speed")
    link = request.get("cartesian_speed_limited_link") or request.get(
        "cartesian_speed_end_effector_link"
    )
    scales = tuple(own if 0 < own <= 1 else None for own in factors)
    return Pace(scales, (str(link or "").strip(), speed) if speed > 0 else None)


def read_goal(request: Message, robot: Robot, start: Array, frames: Mapping[str, Array]) -> Any:
    """Return a state, or else a list of states and poses, given the frames that do not move."""
    found: list[Any] = []
    with located("goal_constraints"):
        for goal in _goals(request):
            if any(goal.get(kind) for kind in _ON_LINKS):
                found += read_pose_goals(goal, robot, frames)
            else:
                found.append(_state(_positions(goal, robot), robot, start))
    return found[0] if len(found) == 1 else found


def _state(goal: dict[str, float], robot: Robot, start: Array) -> Array:
    pairs = zip(robot.joint_names, start.tolist(), strict=True)
    last = {name: goal.get(name, value) for name, value in pairs}
    for joint in (joint for joint in robot.skeleton.joints if joint.name in goal):
        name, driver = joint.name, joint.driver
        reached = joint.multiplier * {**robot.held, **last}[driver] + joint.offset
        if abs(reached - goal[name]) > ROUNDING:
            cause = "is not a planned joint" if driver == name else f"mimics {driver!r}"
            raise InputError(f"{name!r} {cause}, and would end at {reached:.6g}")
    return robot.state(last, "the goal")

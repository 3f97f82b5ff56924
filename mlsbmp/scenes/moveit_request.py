"""MoveIt's MotionPlanRequest message as a choice of joints, a start and a goal."""

from collections.abc import Iterable
from typing import Any

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import ROUNDING, Robot
from mlsbmp.values import number
from mlsbmp.yaml_file import Message, items, only, part, parts, text

_REQUEST_KEYS = (
    "workspace_parameters start_state goal_constraints path_constraints trajectory_constraints "
    "reference_trajectories pipeline_id planner_id group_name num_planning_attempts "
    "allowed_planning_time max_velocity_scaling_factor max_acceleration_scaling_factor "
    "cartesian_speed_limited_link cartesian_speed_end_effector_link max_cartesian_speed "
    "smoothness_level"
)
_POSE_CONSTRAINTS = ("position_constraints", "orientation_constraints", "visibility_constraints")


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


def _goal(request: Message) -> dict[str, float]:
    goals = parts(request, "goal_constraints")
    if len(goals) != 1:
        raise InputError(f"must hold one goal, but holds {len(goals)}")
    only(goals[0], " ".join(("name", "joint_constraints", *_POSE_CONSTRAINTS)))
    for kind in _POSE_CONSTRAINTS:
        if goals[0].get(kind):
            raise InputError(f"{kind} are not supported; give joint_constraints")
    if not (constraints := parts(goals[0], "joint_constraints")):
        raise InputError("has no joint_constraints")
    return _by_name((item.get("joint_name"), item.get("position")) for item in constraints)


def read_request(
    request: Message, robot: Robot, current: dict[str, float]
) -> tuple[Robot, Array, Array]:
    """Return the robot with its other joints held at the start, the start, and the goal.

    Args:
        request: The message.
        robot: If its joints were not chosen, the request's group is planned; failing that, the
            joints that the goal names.
        current: The scene's joint values, which a start state with ``is_diff`` amends.
    """
    only(request, _REQUEST_KEYS)
    if items(part(request, "trajectory_constraints"), "constraints"):
        raise InputError("trajectory_constraints are not supported")
    independent = robot.skeleton.limits
    with located("goal_constraints"):
        goal, defined = _goal(request), {joint.name: joint for joint in robot.skeleton.urdf.joints}
        for name in goal:
            if name not in defined or defined[name].kind == "fixed":
                raise unknown("joint", name, independent)
    with located("start_state"):
        state = part(request, "start_state")
        start = joint_state(state)
        if str(state.get("is_diff")).lower() in ("true", "1"):
            start = current | start

    if not robot.joints_chosen:
        if request.get("group_name") and robot.srdf.groups:
            robot = robot.using(text(request["group_name"], "group_name"))
        else:
            named = {defined[name].driver for name in goal}
            robot = robot.using(joints=[name for name in independent if name in named])
    with located("start_state"):
        # Names that the URDF lacks are usual here: a gripper that this model leaves out. But one
        # that stands beside a missing joint may be its misspelling, and would misplace geometry.
        missing = [name for name in independent if name not in start]
        if missing and (strangers := [name for name in start if name not in defined]):
            raise InputError(f"names the unknown joint {strangers[0]!r}, and lacks {missing[0]!r}")
        robot = robot.using(held={name: start[name] for name in robot.held if name in start})
        first = robot.state({n: start[n] for n in robot.joint_names if n in start}, "it")
    last = {
        name: goal.get(name, float(value))
        for name, value in zip(robot.joint_names, first, strict=True)
    }
    for name, wanted in goal.items():
        joint = defined[name]
        reached = joint.multiplier * {**robot.held, **last}[joint.driver] + joint.offset
        if abs(reached - wanted) > ROUNDING:
            cause = "is not a planned joint" if joint.driver == name else f"mimics {joint.driver!r}"
            raise InputError(f"goal_constraints: {name!r} {cause}, and would end at {reached:.6g}")
    return robot, first, robot.state(last, "the goal")

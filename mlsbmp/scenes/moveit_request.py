"""MoveIt's MotionPlanRequest message as a choice of joints, goals, constraints and speeds."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import number, numbers
from mlsbmp._support.yaml_file import Message, items, only, part, parts, read_message, text
from mlsbmp.errors import InputError, located
from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import Conditions
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes import moveit_fields as fields
from mlsbmp.scenes.moveit_constraints import ConstraintReader, constrained_joint, constrained_link

_KEYS = (
    "workspace_parameters start_state goal_constraints path_constraints trajectory_constraints "
    "reference_trajectories pipeline_id planner_id group_name num_planning_attempts "
    "allowed_planning_time max_velocity_scaling_factor max_acceleration_scaling_factor "
    "cartesian_speed_limited_link cartesian_speed_end_effector_link max_cartesian_speed "
    "smoothness_level"
)
_ON_LINKS = ("position_constraints", "orientation_constraints")
_KINDS = ("joint_constraints", *_ON_LINKS, "visibility_constraints")
_CARTESIAN_PLANNERS = ("LIN", "CIRC", "POLYLINE")  # Pilz's. Each prescribes the shape of the path.
_PAST_SOFT_LIMITS = 0.01  # How far a goal may lie past a soft limit, as a share of the range.
_MOST_CHOICES = 1000
_CORNERS = ("min_corner", "max_corner")


class VelocityScaling(NamedTuple):
    """How fast a request asks the robot to move.

    Attributes:
        scales: The shares of the joints' velocity and acceleration limits to use; None for one that
            the request does not give.
        link_speed: A link's name, which is empty for all links, and its greatest speed in m/s; None
            if the request gives none.
    """

    scales: tuple[float | None, ...] = (None, None)
    link_speed: tuple[str, float] | None = None


def open_request(file: FilePath) -> Message:
    """Return the MotionPlanRequest in a file, and refuse any feature that is not supported."""
    request = read_message(file)
    only(request, _KEYS)
    if (planner := str(request.get("planner_id")).strip()).upper() in _CARTESIAN_PLANNERS:
        reason = "prescribes the shape of the path, which is not supported"
        raise InputError(f"planner_id {planner!r} {reason}; for a line, use mlsbmp.move_straight")
    with located("trajectory_constraints"):
        only(along := part(request, "trajectory_constraints"), "constraints")
        if items(along, "constraints"):
            raise InputError("are not supported")
    with located("path_constraints"):
        _only_kinds(part(request, "path_constraints"), ("orientation_constraints",))
    with located("goal_constraints"):
        if not (goals := parts(request, "goal_constraints")):
            raise InputError("must hold at least one goal")
        for goal in goals:
            _only_kinds(goal, ("joint_constraints", *_ON_LINKS))
            if not any(parts(goal, kind) for kind in _KINDS):
                kinds = "joint_constraints, position_constraints or orientation_constraints"
                raise InputError(f"has no {kinds}")
    with located("start_state"):
        _check_start(part(request, "start_state"))
    return request


def _only_kinds(constraints: Message, supported: tuple[str, ...]) -> None:
    only(constraints, " ".join(("name", *_KINDS)))
    for kind in _KINDS:
        if kind not in supported and parts(constraints, kind):
            raise InputError(f"{kind} are not supported here, only {', '.join(supported)}")


def _check_start(state: Message) -> None:
    joints = part(state, "joint_state").get("name")
    base = part(state, "multi_dof_joint_state").get("joint_names")
    if not (fields.is_diff(state) or joints or base) and parts(state, "attached_collision_objects"):
        cure = "set is_diff to true"
        raise InputError(f"has attached objects but no joints, so MoveIt would skip it; {cure}")


def with_planned_joints(request: Message, robot: Robot) -> Robot:
    """Return the robot with the joints to plan.

    Those are the ones that the user chose; else the request's group; else, for a robot that has no
    groups, those that the goals name or need.
    """
    if robot.joints_chosen:
        return robot
    if request.get("group_name") and robot.srdf.groups:
        return robot.using(text(request["group_name"], "group_name"))
    skeleton, needed = robot.skeleton, set[str]()
    with located("goal_constraints"):
        for goal in parts(request, "goal_constraints"):
            needed |= {constrained_joint(x, robot).driver for x in parts(goal, "joint_constraints")}
            for item in (item for kind in _ON_LINKS for item in parts(goal, kind)):
                # A load is not attached yet, so any joint may turn out to move it.
                frame = skeleton.frame_of.get(constrained_link(item))
                moving = {*skeleton.limits} if frame is None else skeleton.drivers(frame, 0)
                needed |= moving - robot.srdf.passive
    return robot.using(joints=[name for name in skeleton.limits if name in needed])


def within_workspace(request: Message, robot: Robot) -> Robot:
    """Return the robot with any planned base held to the request's ``workspace_parameters``."""
    slides = [j.name for j in robot.skeleton.joints if j.part_of and j.kind == "prismatic"]
    if not (slides := [name for name in slides if name in robot.joint_names]):
        return robot
    with located("workspace_parameters"):
        only(volume := part(request, "workspace_parameters"), "header min_corner max_corner")
        corners = [numbers(fields.vector(volume.get(key) or {}), (3,), key) for key in _CORNERS]
        if not np.any(corners):
            return robot
        ranges = dict(zip("xyz", np.transpose(corners).tolist(), strict=True))
        return robot.using(limits={name: ranges[name[-1]] for name in slides})


def read_scaling(request: Message) -> VelocityScaling:
    """Return a request's speeds. As in MoveIt, one that is out of range counts as not given."""
    keys = (f"max_{kind}_scaling_factor" for kind in ("velocity", "acceleration"))
    factors = [number(request.get(key) or 0, key) for key in keys]
    speed = number(request.get("max_cartesian_speed") or 0, "max_cartesian_speed")
    link = request.get("cartesian_speed_limited_link")
    link = link or request.get("cartesian_speed_end_effector_link")  # The field's older name.
    scales = tuple(factor if 0 < factor <= 1 else None for factor in factors)
    return VelocityScaling(scales, (str(link or "").strip(), speed) if speed > 0 else None)


def read_goal(request: Message, reader: ConstraintReader) -> Any:
    """Return a request's goal, a state or ``Conditions``; or a list of them if it has several."""
    found: list[Any] = []
    with located("goal_constraints"):
        for goal in parts(request, "goal_constraints"):
            if any(parts(goal, kind) for kind in _ON_LINKS):
                found += _pose_goals(goal, reader)
            else:
                found.append(_joint_goal(goal, reader))
    return found[0] if len(found) == 1 else found


def _pose_goals(goal: Message, reader: ConstraintReader) -> list[Conditions]:
    """Return a goal for each choice among the shapes of the position constraints' regions."""
    regions, orientations = reader.regions(goal), reader.orientations(goal)
    if math.prod(map(len, regions)) > _MOST_CHOICES:
        raise InputError(f"its regions make more than the limit of {_MOST_CHOICES} goals")
    ranges = {name: (ends.lower, ends.upper) for name, ends in reader.joint_ranges(goal).items()}
    return [Conditions((*choice, *orientations), ranges) for choice in itertools.product(*regions)]


def _joint_goal(goal: Message, reader: ConstraintReader) -> Array:
    """Return the state that a goal of joints alone asks for. Other joints end where they start."""
    robot, state = reader.robot, reader.start.copy()
    for name, wanted in reader.joint_ranges(goal).items():
        index = robot.joint_names.index(name)
        lower, upper = robot.ranges[name]
        # A position past a limit is met at the limit, if the tolerance reaches that far.
        within = min(max(wanted.position, lower), upper)
        # So is one just past a soft or given limit: what made the goal may not have known of that.
        hard = robot.skeleton.limits[name]
        slip = abs(wanted.position - within)
        allowance = _PAST_SOFT_LIMITS * min(upper - lower, 2 * math.pi)
        forgiven = hard[0] <= wanted.position <= hard[1] and slip <= allowance
        met = forgiven or wanted.lower <= within <= wanted.upper
        state[index] = within if met else wanted.position
    return robot.state(state, "the goal")

"""The constraints on links in MoveIt's MotionPlanRequest."""

import itertools
import math
from collections.abc import Mapping

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation
from mlsbmp.robots.pose_goal import Conditions, Region
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_scene import bodies_of, frame_in, vector_in
from mlsbmp.values import number, numbers
from mlsbmp.yaml_file import Message, only, part, parts, text

_OTHERS = ("joint_constraints", "position_constraints", "visibility_constraints")
_TOLERANCES = [f"absolute_{axis}_axis_tolerance" for axis in "xyz"]
_MOST_CHOICES = 1000
_IS_VECTOR = {"0": False, "xyz_euler_angles": False, "1": True, "rotation_vector": True}


def read_limits(along: Message, robot: Robot, frames: Mapping[str, Array]) -> list[Orientation]:
    """Return the limits in a Constraints message, given the poses of frames that do not move."""
    only(along, " ".join(("name", "orientation_constraints", *_OTHERS)))
    for kind in _OTHERS:
        if along.get(kind):
            raise InputError(f"{kind} are not supported along a path, only orientation_constraints")
    return _limits(along, robot, frames)


def read_pose_goals(goal: Message, robot: Robot, frames: Mapping[str, Array]) -> list[Conditions]:
    """Return a goal for each choice among the shapes of a Constraints message's regions."""
    regions, ranges = [], {}
    for index, item in enumerate(parts(goal, "position_constraints")):
        with located(f"position constraint {index + 1}"):
            regions.append(_regions(item, robot, frames))
    if math.prod(map(len, regions)) > _MOST_CHOICES:
        raise InputError(f"its regions make more than the limit of {_MOST_CHOICES} goals")
    for item in parts(goal, "joint_constraints"):
        only(item, "joint_name position tolerance_above tolerance_below weight")
        middle, below, above = (
            number(item.get(key, None if key == "position" else 0), key)
            for key in ("position", "tolerance_below", "tolerance_above")
        )
        ranges[text(item.get("joint_name"), "joint_name")] = middle - below, middle + above
    limits = _limits(goal, robot, frames)
    return [Conditions((*choice, *limits), ranges) for choice in itertools.product(*regions)]


def _link(item: Message, robot: Robot) -> str:
    if (link := text(item.get("link_name"), "link_name")) not in robot.skeleton.frame_of:
        raise unknown("link", link, robot.skeleton.frame_of)
    return link


def _regions(item: Message, robot: Robot, frames: Mapping[str, Array]) -> list[Region]:
    only(item, "header link_name target_point_offset constraint_region weight")
    only(volume := part(item, "constraint_region"), "primitives primitive_poses meshes mesh_poses")
    if volume.get("meshes"):
        raise InputError("a mesh is not supported as a region; use boxes, spheres or cylinders")
    given = vector_in(item.get("target_point_offset") or (0, 0, 0), "xyz")
    offset = tuple(numbers(given, (3,), "target_point_offset").tolist())
    with located("constraint_region"):
        bodies = bodies_of(_link(item, robot), {**volume, "header": item.get("header")}, frames)
        return [Region(body, offset) for body in bodies]


def _limits(message: Message, robot: Robot, frames: Mapping[str, Array]) -> list[Orientation]:
    limits = []
    for index, item in enumerate(parts(message, "orientation_constraints")):
        with located(f"orientation constraint {index + 1}"):
            limits.append(_limit(item, robot, frames))
    return limits


def _limit(item: Message, robot: Robot, frames: Mapping[str, Array]) -> Orientation:
    only(item, " ".join(("header orientation link_name parameterization weight", *_TOLERANCES)))
    if missing := [key for key in ("orientation", *_TOLERANCES) if item.get(key) is None]:
        raise InputError(f"has no {missing[0]}")
    link = _link(item, robot)
    if (frame := frame_in(item)) not in frames:
        raise unknown("frame that does not move", frame, filter(None, frames))
    if (kind := str(item.get("parameterization") or 0).strip().lower()) not in _IS_VECTOR:
        raise unknown("parameterization", item["parameterization"], _IS_VECTOR)
    turn = frames[frame] @ poses.from_quaternion((0, 0, 0), vector_in(item["orientation"], "xyzw"))
    typed = (math.inf if str(item[key]).lower() == ".inf" else item[key] for key in _TOLERANCES)
    tolerances = abs(numbers([*typed], (3,), "the tolerances", math.inf))  # As MoveIt takes them.
    return Orientation(link, poses.quaternion_of(turn), tolerances, _IS_VECTOR[kind])

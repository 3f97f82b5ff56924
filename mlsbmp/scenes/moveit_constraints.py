"""The path constraints of MoveIt's MotionPlanRequest."""

import math
from collections.abc import Mapping

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_scene import frame_in, vector_in
from mlsbmp.values import numbers
from mlsbmp.yaml_file import Message, only, parts, text

_OTHERS = ("joint_constraints", "position_constraints", "visibility_constraints")
_TOLERANCES = [f"absolute_{axis}_axis_tolerance" for axis in "xyz"]
_IS_VECTOR = {"0": False, "xyz_euler_angles": False, "1": True, "rotation_vector": True}


def read_limits(along: Message, robot: Robot, frames: Mapping[str, Array]) -> list[Orientation]:
    """Return the limits in a Constraints message, given the poses of frames that do not move."""
    only(along, " ".join(("name", "orientation_constraints", *_OTHERS)))
    for kind in _OTHERS:
        if along.get(kind):
            raise InputError(f"{kind} are not supported along a path, only orientation_constraints")
    limits = []
    for index, item in enumerate(parts(along, "orientation_constraints")):
        with located(f"orientation constraint {index + 1}"):
            limits.append(_limit(item, robot, frames))
    return limits


def _limit(item: Message, robot: Robot, frames: Mapping[str, Array]) -> Orientation:
    only(item, " ".join(("header orientation link_name parameterization weight", *_TOLERANCES)))
    if missing := [key for key in ("orientation", *_TOLERANCES) if item.get(key) is None]:
        raise InputError(f"has no {missing[0]}")
    if (link := text(item.get("link_name"), "link_name")) not in robot.skeleton.frame_of:
        raise unknown("link", link, robot.skeleton.frame_of)
    if (frame := frame_in(item)) not in frames:
        raise unknown("frame that does not move", frame, filter(None, frames))
    if (kind := str(item.get("parameterization") or 0).strip().lower()) not in _IS_VECTOR:
        raise unknown("parameterization", item["parameterization"], _IS_VECTOR)
    turn = frames[frame] @ poses.from_quaternion((0, 0, 0), vector_in(item["orientation"], "xyzw"))
    typed = (math.inf if str(item[key]).lower() == ".inf" else item[key] for key in _TOLERANCES)
    tolerances = abs(numbers([*typed], (3,), "the tolerances", math.inf))  # As MoveIt takes them.
    return Orientation(link, poses.quaternion_of(turn), tolerances, _IS_VECTOR[kind])

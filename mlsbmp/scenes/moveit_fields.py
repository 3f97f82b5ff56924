"""The small messages that MoveIt's are made of: flags, vectors, poses and headers."""

from collections.abc import Mapping
from typing import Any

from mlsbmp._support.values import numbers
from mlsbmp._support.yaml_file import Message, only, part, typed
from mlsbmp.errors import InputError
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array


def flag(value: Any, what: str) -> bool:
    """Return a truth value, however YAML spells it."""
    if (parsed := typed(value)) not in (True, False):
        raise InputError(f"{what} must be true or false, got {value!r}")
    return bool(parsed)


def is_diff(message: Message) -> bool:
    """Say whether a PlanningScene or a RobotState lists only changes."""
    return flag(message.get("is_diff") or False, "is_diff")


def vector(value: Any, keys: str = "xyz") -> Any:
    """Return a vector's components. ROS writes a mapping, and MotionBenchMaker a list."""
    if not isinstance(value, Mapping):
        return value
    only(value, " ".join(keys))
    return [value.get(key, 0) for key in keys]


def quaternion(value: Any, what: str) -> Array:
    """Return a Quaternion as x, y, z, w."""
    components = numbers(vector(value, "xyzw"), (4,), what)
    if isinstance(value, Mapping) and "w" not in value and components.any():
        raise InputError(f"{what} has no w, which ROS 1 takes for 0 and ROS 2 for 1; give it")
    return components


def position_and_orientation(message: Message) -> tuple[Array, Array]:
    """Return the two halves of a Pose or a Transform."""
    is_transform = "translation" in message or "rotation" in message
    keys = ("translation", "rotation") if is_transform else ("position", "orientation")
    only(message, " ".join(keys))
    position = numbers(vector(message.get(keys[0], (0, 0, 0))), (3,), keys[0])
    orientation = quaternion(message.get(keys[1], (0, 0, 0, 1)), keys[1])
    if not orientation.any():  # A field that was never set, which MoveIt takes for no rotation.
        orientation[3] = 1
    return position, orientation


def pose(message: Message) -> Array:
    """Return a Pose or a Transform as a 4x4 matrix."""
    return poses.from_quaternion(*position_and_orientation(message))


def frame_name(value: Any) -> str:
    """Return a frame's name without the leading slash that older ROS versions write."""
    return str(value or "").strip().lstrip("/")


def header_frame(message: Message) -> str:
    """Return the frame in a message's header, which may be empty."""
    only(header := part(message, "header"), "seq stamp frame_id")
    return frame_name(header.get("frame_id"))

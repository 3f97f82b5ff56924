"""MoveIt's constraints on joints, positions and orientations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import LARGEST, number, numbers, one_of
from mlsbmp._support.yaml_file import Message, only, part, parts, text, typed
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation
from mlsbmp.robots.pose_goal import Region
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING, Joint
from mlsbmp.scenes import moveit_fields as fields
from mlsbmp.scenes.moveit_frames import Frames
from mlsbmp.scenes.moveit_objects import read_object

_TOLERANCES = [f"absolute_{axis}_axis_tolerance" for axis in "xyz"]
_IS_VECTOR = {"0": False, "xyz_euler_angles": False, "1": True, "rotation_vector": True}


class JointRange(NamedTuple):
    """The value that a joint should have, and the lowest and highest that will do."""

    position: float
    lower: float
    upper: float


def constrained_joint(item: Message, robot: Robot) -> Joint:
    """Return the joint that a JointConstraint names."""
    name = text(item.get("joint_name"), "joint_name")
    for joint in robot.skeleton.joints:
        if joint.name == name:
            return joint
    if name.rpartition("/")[0] == robot.srdf.virtual_joint:
        raise InputError(f"{name!r} is a variable of the virtual joint, which is not planned")
    raise unknown("joint", name, robot.skeleton.limits)


def constrained_link(item: Message) -> str:
    """Return the link or load that a PositionConstraint or an OrientationConstraint names."""
    return fields.frame_name(text(item.get("link_name"), "link_name"))


@dataclass(frozen=True, eq=False)
class ConstraintReader:
    """Reads the parts of a Constraints message.

    Attributes:
        robot: The robot, with the joints that are planned and its loads.
        start: Its start state.
        frames: The frames that stay where they are during the motion.
        root: The 4x4 pose of the root link in the planning frame.
    """

    robot: Robot
    start: Array
    frames: Frames
    root: Array

    def joint_ranges(self, constraints: Message) -> dict[str, JointRange]:
        """Return what the joint constraints leave of each planned joint that they bear on."""
        robot, ranges = self.robot, dict[str, JointRange]()
        current = {**robot.held, **dict(zip(robot.joint_names, self.start.tolist(), strict=True))}
        items = [(constrained_joint(x, robot), x) for x in parts(constraints, "joint_constraints")]
        # A position that is given for a joint itself is preferred to one implied by a mimic.
        for joint, item in sorted(items, key=lambda pair: pair[0].driver != pair[0].name):
            earlier = ranges.get(driver := joint.driver)
            value = earlier.position if earlier else current[driver]
            value = joint.multiplier * value + joint.offset
            wraps = joint.kind == "continuous" and np.isinf(robot.ranges[driver]).all()
            wanted = _joint_range(item, joint.name, value if wraps else None)
            if driver in robot.held or not joint.multiplier:
                if not wanted.lower - ROUNDING <= value <= wanted.upper + ROUNDING:
                    mimics = driver != joint.name
                    cause = f"mimics {driver!r}" if mimics else "is not a planned joint"
                    raise InputError(f"{joint.name!r} {cause}, and would end at {value:.6g}")
                continue
            position, *ends = ((end - joint.offset) / joint.multiplier for end in wanted)
            wanted = JointRange(position, max(min(ends), -LARGEST), min(max(ends), LARGEST))
            ranges[driver] = _both(earlier, wanted, joint) if earlier else wanted
        return ranges

    def regions(self, constraints: Message) -> list[list[Region]]:
        """Return for each position constraint its regions, of which any will do."""
        return _read_each(constraints, "position", self._regions)

    def orientations(self, constraints: Message) -> list[Orientation]:
        """Return the orientation constraints."""
        return _read_each(constraints, "orientation", self._orientation)

    def _link(self, item: Message) -> str:
        return one_of(constrained_link(item), self.robot.skeleton.frame_of, "link")

    def _regions(self, item: Message) -> list[Region]:
        only(item, "header link_name target_point_offset constraint_region weight")
        volume = part(item, "constraint_region")
        only(volume, "primitives primitive_poses meshes mesh_poses")
        if volume.get("meshes"):
            raise InputError("a mesh is not supported as a region; use boxes, spheres or cylinders")
        given = fields.vector(item.get("target_point_offset") or (0, 0, 0))
        offset = tuple(numbers(given, (3,), "target_point_offset").tolist())
        link, header = self._link(item), self.frames.pose_of(fields.header_frame(item))
        with located("constraint_region"):
            bodies = read_object(volume, header, in_scene=True).bodies(link, self.root)
            return [Region(body, offset) for body in bodies]

    def _orientation(self, item: Message) -> Orientation:
        only(item, " ".join(("header orientation link_name parameterization weight", *_TOLERANCES)))
        if missing := [key for key in ("orientation", *_TOLERANCES) if item.get(key) is None]:
            raise InputError(f"has no {missing[0]}")
        link = self._link(item)
        header = np.linalg.inv(self.root) @ self.frames.pose_of(fields.header_frame(item))
        if (kind := str(item.get("parameterization") or 0).strip().lower()) not in _IS_VECTOR:
            raise unknown("parameterization", item["parameterization"], _IS_VECTOR)
        given = fields.quaternion(item["orientation"], "orientation")
        wanted = poses.quaternion_of(header @ poses.from_quaternion((0, 0, 0), given))
        # MoveIt drops their signs.
        tolerances = [abs(_tolerance(item[key], key)) for key in _TOLERANCES]
        if _IS_VECTOR[kind]:
            return Orientation(link, wanted, tolerances, True, axes=poses.quaternion_of(header))
        if len(set(tolerances)) > 1 and self._is_turned_load(link):
            raise InputError(
                f"MoveIt does not take Euler tolerances about the axes of {link!r}, which is "
                "turned against the link that carries it; use the parameterization rotation_vector"
            )
        return Orientation(link, wanted, tolerances)

    def _is_turned_load(self, frame: str) -> bool:
        """Say whether a frame is a load's, or a subframe of one, with other axes than its link."""
        links = self.frames.links
        loads = (load for load in self.robot.loads.values() if frame in load.bodies[0].frames())
        turns = ((links[frame][:3, :3], links[load.link][:3, :3]) for load in loads)
        return any(not np.allclose(a, b, rtol=0, atol=1e-6) for a, b in turns)


def _read_each(constraints: Message, kind: str, read: Callable[[Message], Any]) -> list:
    """Read each constraint of one kind, and name it by its number in any error."""
    found = []
    for index, item in enumerate(parts(constraints, f"{kind}_constraints"), start=1):
        with located(f"{kind} constraint {index}"):
            found.append(read(item))
    return found


def _tolerance(value: Any, what: str) -> float:
    """Return a tolerance. Programs leave something free with infinity, or the largest double."""
    return float(numbers(typed(value), (), what, math.inf))


def _joint_range(item: Message, name: str, near: float | None) -> JointRange:
    """Return a JointConstraint's range.

    For a joint that wraps, ``near`` is its current value, and the range is on the nearest turn.
    """
    only(item, "joint_name position tolerance_above tolerance_below weight")
    position = number(item.get("position"), f"the position of {name!r}")
    keys = "tolerance_below", "tolerance_above"
    below, above = (_tolerance(item.get(key) or 0, f"{key} of {name!r}") for key in keys)
    if min(below, above) < 0:
        raise InputError(f"the tolerances of {name!r} must not be negative")
    if near is not None:
        position += math.tau * round((near - position) / math.tau)
        below, above = min(below, math.pi), min(above, math.pi)
    return JointRange(position, position - below, position + above)


def _both(first: JointRange, second: JointRange, joint: Joint) -> JointRange:
    """Return what two ranges of a joint's driver have in common."""
    lower, upper = max(first.lower, second.lower), min(first.upper, second.upper)
    if lower > upper + ROUNDING:
        mimic = "" if joint.name == joint.driver else f", as {joint.name!r} mimics {joint.driver!r}"
        raise InputError(f"no value of {joint.driver!r} meets all of its constraints{mimic}")
    if lower > upper:  # They miss each other by rounding alone.
        lower = upper = min(max(lower, first.lower), first.upper)
    return JointRange(min(max(first.position, lower), upper), lower, upper)

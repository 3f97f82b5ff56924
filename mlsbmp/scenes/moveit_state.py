"""MoveIt's RobotState message: the joints' values, and where the virtual joint puts the base."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mlsbmp._support.values import number
from mlsbmp._support.yaml_file import Message, items, only, part, parts, text
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.base_joints import values_from_moveit
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes import moveit_fields as fields
from mlsbmp.scenes.moveit_frames import Frames

_VARIABLES = {
    "fixed": (),
    "planar": ("x", "y", "theta"),
    "floating": ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "rot_w"),
}
_MIMIC_NOISE = 1e-3  # In radians or metres: by how much a measured mimic joint may be off.


@dataclass(frozen=True)
class VirtualJoint:
    """The joint between the world and the root link.

    Attributes:
        name: Its name; None if the robot has none.
        kind: "fixed", "planar" or "floating".
        parent: The name of the world's frame.
    """

    name: str | None
    kind: str
    parent: str

    @classmethod
    def of(cls, robot: Robot) -> "VirtualJoint":
        """Return the virtual joint of a robot's SRDF, unless it is among the robot's own joints."""
        srdf, kind = robot.srdf, robot.srdf.virtual_joint_type or "fixed"
        if srdf.virtual_joint in _bases_of(robot):
            return cls(None, "fixed", fields.frame_name(srdf.world))
        return cls(srdf.virtual_joint, kind, fields.frame_name(srdf.world))

    def completed_by(self, state: Message, robot: Robot) -> "VirtualJoint":
        """Return the virtual joint that a RobotState names, if the robot has no SRDF."""
        joints = part(state, "multi_dof_joint_state")
        names = [name for name in items(joints, "joint_names") if str(name) not in _bases_of(robot)]
        if robot.srdf.source or self.name or not names:
            return self
        parent = fields.header_frame(joints) or self.parent
        return VirtualJoint(text(names[0], "a joint's name"), "floating", parent)

    def planning_frame(self, robot: Robot) -> str:
        """Return the name of the frame that MoveIt plans in."""
        return robot.skeleton.urdf.root if self.kind == "fixed" else self.parent

    @property
    def variables(self) -> list[str]:
        """The names by which ``joint_state`` can set the joint, such as "base/theta"."""
        return [f"{self.name}/{variable}" for variable in _VARIABLES[self.kind]]

    def pose(self, values: Mapping[str, float]) -> Array:
        """Return the root link's pose in the planning frame, given values for some variables."""
        given = [values.get(name, float(name.endswith("/rot_w"))) for name in self.variables]
        if self.kind == "planar":
            x, y, theta = given
            return poses.from_rpy(np.array([x, y, 0.0]), np.array([0.0, 0.0, theta]))
        if self.kind == "floating":
            with located(f"virtual joint {self.name!r}"):
                return poses.from_quaternion(given[:3], given[3:])
        return np.eye(4)

    def values(self, transform: Message) -> dict[str, float]:
        """Return the joint's variables for a Transform. A planar one drops the height and tilt."""
        position, orientation = fields.position_and_orientation(transform)
        pose = poses.from_quaternion(position, orientation)
        if self.kind == "fixed":
            if not _is_identity(pose):
                reason = "the SRDF has no planar or floating virtual_joint on the root link"
                raise InputError(f"moves the base, which MoveIt keeps in place: {reason}")
            return {}
        if self.kind == "planar":
            given = [*position[:2], _heading(orientation / np.linalg.norm(orientation))]
        else:
            given = [*position, *orientation]
        return dict(zip(self.variables, map(float, given), strict=True))


def _bases_of(robot: Robot) -> dict[str, VirtualJoint]:
    """Return the robot's own planar and floating joints, which MoveIt states like virtual ones."""
    counts = Counter(joint.part_of for joint in robot.skeleton.joints if joint.part_of)
    kinds = {name: "planar" if count == 3 else "floating" for name, count in counts.items()}
    return {name: VirtualJoint(name, kind, "") for name, kind in kinds.items()}


def _with_angles(given: dict[str, float], robot: Robot) -> dict[str, float]:
    """Return joint values with the quaternion of each floating joint replaced by its angles."""
    for name, base in _bases_of(robot).items():
        if any(key in given for key in base.variables[3:]):
            turn = [given.pop(key, float(key.endswith("w"))) for key in base.variables[3:]]
            with located(f"joint {name!r}"):
                given |= [*values_from_moveit(name, [0, 0, 0, *turn]).items()][3:]
    return given


def _is_identity(pose: Array) -> bool:
    return np.allclose(pose, np.eye(4), rtol=0, atol=1e-9)


def _heading(quaternion: Array) -> float:
    """Return the z component of a rotation vector, which is what MoveIt's planar joint keeps."""
    # Of the two quaternions for a rotation, Eigen takes this one. They differ here if it is tilted.
    positive = 3 if abs(quaternion[3]) > 0.5 else np.argmax(abs(quaternion[:3]))
    x, y, z, w = quaternion * math.copysign(1, quaternion[positive])
    sine = math.hypot(x, y, z)
    return 2 * math.atan2(sine, w) * z / sine if sine else 0.0


@dataclass(frozen=True, eq=False)
class RobotState:
    """The robot's state after some RobotState messages, each laid over those before it.

    Attributes:
        virtual: The robot's virtual joint.
        joints: The values of the independent joints that were named.
        base: The values of the virtual joint's variables that were named.
        mimics: The values of the mimic joints that were named after their drivers, or without them.
    """

    virtual: VirtualJoint
    joints: Mapping[str, float] = field(default_factory=dict)
    base: Mapping[str, float] = field(default_factory=dict)
    mimics: Mapping[str, float] = field(default_factory=dict)

    @property
    def root(self) -> Array:
        """The pose of the root link in the planning frame."""
        return self.virtual.pose(self.base)

    def link_poses(self, robot: Robot) -> dict[str, Array]:
        """Return the poses of a robot's links and loads in the planning frame."""
        root, values = self.root, default_values(robot) | dict(self.joints)
        return {name: root @ pose for name, pose in robot.skeleton.urdf.link_poses(values).items()}

    def updated(self, message: Message, robot: Robot, frames: Frames) -> "RobotState":
        """Return this state with a message's values, which apply whatever its ``is_diff`` says."""
        only(message, "joint_state multi_dof_joint_state attached_collision_objects is_diff")
        with located("multi_dof_joint_state"):
            placed = self._multi_dof_values(part(message, "multi_dof_joint_state"), robot, frames)
        with located("joint_state"):
            given = _with_angles(_joint_values(part(message, "joint_state")) | placed, robot)
            self._refuse_misspelt(given, robot)

        driver_of = {joint.name: joint.driver for joint in robot.skeleton.joints}
        joints, mimics = dict(self.joints), dict(self.mimics)
        for name, value in given.items():
            if name in robot.skeleton.limits:
                joints[name] = value
                mimics = {mimic: mimics[mimic] for mimic in mimics if driver_of[mimic] != name}
            elif name in driver_of:
                mimics[name] = value
        variables = {name: given[name] for name in self.virtual.variables if name in given}
        base = {**self.base, **variables}
        self.virtual.pose(base)  # A bad quaternion is refused here, where its file is known.
        return replace(self, joints=joints, base=base, mimics=mimics)

    def _multi_dof_values(self, message: Message, robot: Robot, frames: Frames) -> dict[str, float]:
        only(message, "header joint_names transforms twist wrench")
        names = [text(name, "a joint's name") for name in items(message, "joint_names")]
        transforms, bases = parts(message, "transforms"), _bases_of(robot)
        values: dict[str, float] = {}
        if len(names) != len(transforms) or sum(name not in bases for name in names) > 1:
            raise InputError("must have at most one joint name, with one transform")
        # From another frame, MoveIt multiplies by its inverse on the right, which nobody means.
        if names and not _is_identity(frames.pose_of(frame := fields.header_frame(message))):
            planning = f"the planning frame {frames.planning!r}"
            raise InputError(f"is given in the frame {frame!r}; give it in {planning}")
        for name, transform in zip(names, transforms, strict=True):
            known = [*filter(None, [self.virtual.name]), *bases]
            if known and name not in known:
                raise unknown("virtual joint", name, known)
            values |= bases.get(name, self.virtual).values(transform)
        return values

    def _refuse_misspelt(self, given: Mapping[str, float], robot: Robot) -> None:
        """Refuse a name that the robot lacks, wherever skipping it could misplace the robot.

        Such names are usual: those of a gripper that this model leaves out.
        """
        variables = self.virtual.variables
        known = {joint.name for joint in robot.skeleton.urdf.joints}.union(variables)
        missing = [name for name in robot.skeleton.limits if name not in given]
        for name in (name for name in given if name not in known):
            joint, _, variable = name.rpartition("/")
            is_of_base = joint and any(variable in names for names in _VARIABLES.values())
            if is_of_base or self.virtual.name in (joint, name):
                raise unknown("variable of the SRDF's virtual joint", name, variables)
            if missing:
                raise InputError(f"names the unknown joint {name!r}, and lacks {missing[0]!r}")

    def hold(self, robot: Robot, keep: Mapping[str, float] | None = None) -> Robot:
        """Return the robot with its held joints at this state, except those in ``keep``."""
        values = default_values(robot) | dict(self.joints)
        held = {name: values[name] for name in robot.held if name not in (keep or ())}
        for joint in robot.skeleton.joints:
            if joint.name in self.mimics and joint.driver in held:
                # MoveIt would leave the joint at the value given, apart from its driver.
                given = self.mimics[joint.name]
                driven = joint.multiplier * held[joint.driver] + joint.offset
                if abs(given - driven) > _MIMIC_NOISE:
                    raise InputError(
                        f"joint {joint.name!r} is at {given:g}, but it mimics {joint.driver!r}, "
                        f"which puts it at {driven:.6g}; give {joint.driver!r} alone"
                    )
        return robot.using(held={n: value for n, value in held.items() if value != robot.held[n]})


def default_values(robot: Robot) -> dict[str, float]:
    """Return the value of each independent joint where no state names it.

    That is the value at which the user holds it; else 0, or mid-range if 0 is outside its limits.
    """
    ranges = robot.ranges.items()
    values = {name: 0.0 if low <= 0 <= high else (low + high) / 2 for name, (low, high) in ranges}
    return values | {n: value for n, value in robot.held.items() if n not in robot.held_by_default}


def _joint_values(message: Message) -> dict[str, float]:
    only(message, "header name position velocity effort")
    names, positions = items(message, "name"), items(message, "position")
    if len(names) != len(positions):
        raise InputError(f"has {len(names)} names but {len(positions)} positions")
    values: dict[str, float] = {}
    for given, position in zip(names, positions, strict=True):
        if (name := text(given, "a joint's name")) in values:
            raise InputError(f"joint {name!r} is given twice")
        values[name] = number(position, f"the position of {name!r}")
    return values

"""A free rigid body, and its motions in the form that an arm's proof and proxy take.

Between two poses a body slides along a line while it turns about a fixed axis. That is exactly the
motion of a chain of three joints: a slide along that line, a hinge about that axis, and a joint
that is held and carries the body. So the chain's joints are placed anew for each motion, which is
then checked as any arm's is. The rotation is the true one, and no angles have a singularity.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError, located
from mlsbmp.geometry import poses, se3
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body
from mlsbmp.geometry.vectors import Vector, advance, cross, dot, fetch, minus, put
from mlsbmp.native.calls import STATE, MotionCheck, call_kernel
from mlsbmp.native.kernels import ROW, inline, kernel, routine
from mlsbmp.native.structs import F64, POINTER, Ptr, Struct, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.robots.choice import Choice
from mlsbmp.robots.exemptions import Exemptions
from mlsbmp.robots.kinematics import Arm
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.skeleton import Skeleton
from mlsbmp.robots.srdf import Srdf
from mlsbmp.robots.urdf import MAX_BODIES, Urdf
from mlsbmp.robots.urdf_joints import UNLIMITED, Joint

_SLIDE, _HINGE, _MOUNT = "<slide>", "<hinge>", "<mount>"
_ROUNDING = 4e-6  # The error of single precision in the chain, as a share of the coordinates.
_HALF_TURN = 1e-6  # Quaternions whose product is nearer zero may be joined either way round.
_NO_VECTOR = (0.0, 0.0, 0.0)


class RigidBody:
    """Shapes that move as one. A state is the pose of their frame: x, y, z, qx, qy, qz, qw.

    Args:
        shapes: A ``Scene`` in the body's own frame.

    Attributes:
        shapes: Those shapes.
        radius: The farthest that the body reaches from its origin, or a little more.
        skeleton: The frames of its chain. The last one carries the shapes.
    """

    def __init__(self, shapes: Iterable[Body]) -> None:
        self.shapes = tuple(shapes)
        if not 0 < len(self.shapes) <= MAX_BODIES:
            raise InputError(f"a body needs 1 to {MAX_BODIES} shapes, but has {len(self.shapes)}")
        for part in self.shapes:
            if isinstance(part.shape, Cloud):
                raise InputError(f"{part.name!r} is a point cloud, which cannot be part of a body")
        self.skeleton = Skeleton(_chain(self.shapes))
        self.radius = self.skeleton.span
        choice = Choice(joints=(_SLIDE, _HINGE))
        self._chain = Robot(self.skeleton, Srdf(), Exemptions(frozenset()), choice)

    @property
    def joint_names(self) -> list[str]:
        """The names of a state's numbers."""
        return list(se3.NAMES)

    @property
    def fingerprint(self) -> str:
        """A digest of the geometry."""
        return self.skeleton.fingerprint

    def state(self, values: Any, what: str = "the state") -> Array:
        """Return a user's seven numbers as an array, with a quaternion of unit length."""
        state = numbers(values, (7,), f"{what} ({', '.join(se3.NAMES)})")
        with located(what):
            return with_unit_quaternions(state[None])[0]

    def link_poses(self, state: Any) -> dict[str, Array]:
        """Return the body's 4x4 pose in a state, under the name of each of its shapes."""
        pose = poses.from_quaternion(*np.split(self.state(state), [3]))
        return {part.name: pose for part in self.shapes}

    def chain(self, anchor: Any = _NO_VECTOR) -> Robot:
        """Return a new chain, whose joints one thread may place.

        Args:
            anchor: A point near the obstacles, from which single precision counts.
        """
        robot = self._chain.holding({_MOUNT: 0.0})
        robot.arm.anchor, robot.arm.long_count = tuple(anchor), 0
        return robot

    def __reduce__(self) -> tuple:
        return RigidBody, (self.shapes,)

    def __repr__(self) -> str:
        return f"RigidBody({len(self.shapes)} shapes)"


def with_unit_quaternions(states: Array) -> Array:
    """Return (n, 7) poses with quaternions of unit length. One that is far from that is refused."""
    sizes = np.linalg.norm(states[:, 3:], axis=1, keepdims=True)
    for wrong in states[abs(sizes[:, 0] - 1) > poses.UNIT_TOLERANCE, 3:].tolist():
        raise InputError(f"orientation {wrong} is not a unit quaternion (x, y, z, w)")
    return np.hstack([states[:, :3], states[:, 3:] / np.where(abs(sizes - 1) < 1e-15, 1, sizes)])


def _chain(shapes: tuple[Body, ...]) -> Urdf:
    def joint(name: str, kind: str, parent: str) -> Joint:
        return Joint(name, kind, parent, name, np.eye(4), np.eye(3)[2], UNLIMITED, name)

    joints = [joint(_SLIDE, "prismatic", "<world>"), joint(_HINGE, "continuous", _SLIDE)]
    joints.append(joint(_MOUNT, "continuous", _HINGE))
    joints += [joint(name, "fixed", _MOUNT) for name in dict.fromkeys(s.name for s in shapes)]
    return Urdf("the body", "<world>", tuple(joints), shapes)


class BodyCheck(Struct):
    """A check of a chain's motions, with what it takes to run it on a body's."""

    _fields_ = (
        ("check", POINTER(MotionCheck)),
        ("arm", POINTER(Arm)),  # The chain that it reads.
        ("anchor", F64 * 3),
        ("radius", F64),
    )


@inline
def turned(quaternion: Ptr, v: Vector) -> Vector:
    """Rotate a vector by a quaternion of any length."""
    axis, w = fetch(quaternion), quaternion[3]
    across, scale = cross(axis, v), 2 / (dot(axis, axis) + w * w)
    return advance(advance(v, across, scale * w), cross(axis, across), scale)


@routine
def _axes_along(way: Vector, axes: Ptr) -> float:
    """Write an x, a y and a z axis, of which the last points along a vector; return its length."""
    length = math.sqrt(dot(way, way))
    x, y, z = advance(_NO_VECTOR, way, 1 / length) if length > 1e-150 else (0.0, 0.0, 1.0)
    sign = math.copysign(1.0, z)  # After Duff et al. 2017.
    gain = -1 / (sign + z)
    put(axes, (1 + sign * x * x * gain, sign * x * y * gain, -sign * x))
    put(axes + 3, (x * y * gain, sign + y * y * gain, -y))
    put(axes + 6, (x, y, z))
    return length


@inline
def _put_relative(axes: Ptr, v: Vector, out: Ptr) -> None:
    put(out, (dot(fetch(axes), v), dot(fetch(axes + 3), v), dot(fetch(axes + 6), v)))


@routine
def _place_joints(body: Ptr, a: Ptr, b: Ptr, way_round: float, end: Ptr) -> None:
    """Place the chain so that it is at pose ``a`` in the state 0, 0, and write its state at ``b``.

    The sign ``way_round`` says which of b's two quaternions it turns to.
    """
    line, hinge, frames = stack_doubles(9), stack_doubles(9), body.arm.frames
    first, last = fetch(a + 3), fetch(b + 3)
    axis = advance(advance(_NO_VECTOR, last, a[6]), first, -b[6])
    axis = advance(_NO_VECTOR, advance(axis, cross(first, last), 1.0), way_round)
    cosine = way_round * (dot(first, last) + a[6] * b[6])
    end[0] = _axes_along(minus(fetch(b), fetch(a)), line)
    end[1] = 2 * math.atan2(_axes_along(axis, hinge), cosine)
    origin = minus(fetch(a), fetch(body.anchor))
    put(frames[1].origin + 9, origin)
    for k in range(3):
        put(frames[1].origin + 3 * k, fetch(line + 3 * k))
        _put_relative(line, fetch(hinge + 3 * k), frames[2].origin + 3 * k)
        unit = 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)
        _put_relative(hinge, turned(a + 3, unit), frames[3].origin + 3 * k)
    body.arm.slack = _ROUNDING * (body.radius + math.sqrt(dot(origin, origin)) + end[0])
    body.arm.size = max(body.radius, end[0] / 4)  # It sets how finely a motion is first cut.


@kernel(BodyCheck, ROW)
def place_at(body: Ptr, state: Array) -> None:
    """Place the chain so that it is at a pose in the state 0, 0."""
    _place_joints(body, data(state), data(state), 1.0, stack_doubles(2))


@kernel(BodyCheck, STATE, STATE)
def check_body_motion(body: Ptr, a: Ptr, b: Ptr) -> bool:
    """Check the motion between two poses. Half a turn has to be free both ways round."""
    ends, check = stack_doubles(4), body.check
    ends[0], ends[1] = 0.0, 0.0
    cosine = dot(fetch(a + 3), fetch(b + 3)) + a[6] * b[6]
    way_round = math.copysign(1.0, cosine)
    for _ in range(1 + (abs(cosine) < _HALF_TURN)):
        _place_joints(body, a, b, way_round, ends + 2)
        if not call_kernel(check.function, check.subject, ends, ends + 2):
            return False
        way_round = -way_round
    return True

"""Goals and Cartesian moves, given by where a link has to be."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np

from mlsbmp._support.values import is_list, number, numbers, one_of
from mlsbmp.errors import InputError, located
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.solids import BOX
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation, Upright

MAX_POSES = 100_000
FINEST = 1e-5
"""The least tolerance in metres, since the joints' frames are stored in single precision."""


@dataclass(frozen=True)
class Region:
    """A box, sphere or cylinder that a point of a link has to be in.

    Attributes:
        body: The region, in the frame of the root link. Its name is that of the link.
        offset: The point, as x, y, z in the link's frame.
    """

    body: Body
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def link(self) -> str:
        """The name of the link."""
        return self.body.name

    def __post_init__(self) -> None:
        shape = self.body.shape
        if not isinstance(shape, Primitive) or min(shape.half) + shape.rounding < FINEST:
            raise InputError(f"the tolerance of a position must be at least {FINEST:g} m")


class Turn(Orientation):
    """A goal's limit on the total angle from an orientation, about whichever axis.

    The allowed rotation vectors form a ball, where those of an ``Orientation`` form a box.
    """


@dataclass(frozen=True)
class Conditions:
    """A goal that is reached when all its parts hold. ``a & b`` is the goal of reaching both.

    Attributes:
        parts: The limits on the positions and orientations of links.
        joints: The lowest and highest value of some planned joints, by name.
    """

    parts: tuple[Region | Orientation | Upright, ...]
    joints: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __and__(self, other: "Conditions") -> "Conditions":
        if not isinstance(other, Conditions):
            return NotImplemented
        joints = dict(self.joints)
        for name, (lower, upper) in other.joints.items():
            low, high = joints.get(name, (lower, upper))
            joints[name] = max(lower, low), min(upper, high)
        return Conditions(self.parts + other.parts, joints)


class PoseGoal(Conditions):
    """A goal that brings a link, or a load, to a pose in the frame of the root link.

    Give it as the goal of ``Problem.for_arm``; the planner solves the inverse kinematics. ``a & b``
    asks for two poses at once, as for two arms, and a list ``[a, b]`` for either.

    Args:
        link: The name of the link or load.
        position: x, y, z in metres; None for any position; or a 4x4 pose, in place of both this and
            ``orientation``.
        orientation: A quaternion x, y, z, w; or None for any orientation.
        position_tolerance: The greatest distance in metres; or three of them, one along each axis
            of the root link.
        orientation_tolerance: The greatest angle in radians; or three of them, one about each axis
            of the goal as in ``Orientation``, where 3.14 leaves the link free to turn.
        offset: The point that is brought to ``position``, such as a tool's tip: x, y, z in the
            link's frame.

    Raises:
        InputError: If neither a position nor an orientation is given, or a tolerance is too small.
    """

    def __init__(
        self,
        link: str,
        position: Any = None,
        orientation: Any = None,
        *,
        position_tolerance: Any = 0.001,
        orientation_tolerance: Any = 0.01,
        offset: Any = (0.0, 0.0, 0.0),
    ) -> None:
        if not isinstance(link, str):
            raise InputError(f"a pose goal begins with the name of a link, got {link!r}")
        if position is None and orientation is None:
            raise InputError("a pose goal needs a position, an orientation or both")
        if orientation is None and np.shape(np.array(position, object)) == (4, 4):
            pose = poses.checked(position)
            position, orientation = pose[:3, 3], poses.quaternion_of(pose)
        parts: list[Region | Orientation] = []
        if position is not None:
            most = _one_or_three(position_tolerance, "position_tolerance")
            shape = Primitive(BOX, (0, 0, 0), most[0]) if len(most) == 1 else Primitive(BOX, most)
            body = Body(link, shape, poses.from_quaternion(position, (0, 0, 0, 1)))
            parts.append(Region(body, tuple(numbers(offset, (3,), "offset").tolist())))
        if orientation is not None:
            if len(most := _one_or_three(orientation_tolerance, "orientation_tolerance")) == 3:
                parts.append(Orientation(link, orientation, most))
            else:
                parts.append(Turn(link, orientation, most * 3, True))
        super().__init__(tuple(parts))


def _one_or_three(value: Any, what: str) -> Any:
    """Return a tolerance that is one number or three as a tuple."""
    single = not np.ndim(np.array(value, object))
    return tuple(numbers([value] if single else value, (1 if single else 3,), what).tolist())


@dataclass(frozen=True)
class Straight:
    """A move of a link along a line without turning it, as to approach a grasp or retreat from one.

    Attributes:
        link: The name of the link, or of a load.
        by: The displacement: x, y, z in metres.
        frame: "root" if ``by`` is in the frame of the root link, or "link" if it is in the link's
            frame.
        tolerance: How far the link may stray from the line, in metres; at least 1e-4.
    """

    link: str
    by: Any
    _: KW_ONLY
    frame: str = "root"
    tolerance: float = 0.001

    def __post_init__(self) -> None:
        _check_move(self)
        vars(self)["by"] = tuple(numbers(self.by, (3,), "by").tolist())
        one_of(self.frame, ("root", "link"), "frame")

    offset: ClassVar = (0.0, 0.0, 0.0)

    def targets(self, pose: Array, backward: bool = False) -> list[Array]:
        """Return the 4x4 poses that the link goes to from one; or, ``backward``, comes from."""
        by, target = np.array(self.by) * (-1 if backward else 1), pose.copy()
        target[:3, 3] += pose[:3, :3] @ by if self.frame == "link" else by
        return [target]


@dataclass(frozen=True)
class Through:
    """A Cartesian move of a link through some poses, from wherever it is.

    From each pose to the next, the link moves along a line and turns evenly the short way round.

    Attributes:
        link: The name of the link, or of a load.
        poses: In the frame of the root link. Each is x, y, z, qx, qy, qz, qw, or a 4x4 matrix.
        offset: The point that is brought to those positions, such as a tool's tip: x, y, z in the
            link's frame.
        tolerance: How far that point may stray, in metres; at least 1e-4. The link's orientation
            strays by at most this divided by the robot's span, in radians.
    """

    link: str
    poses: Any
    _: KW_ONLY
    offset: Any = (0.0, 0.0, 0.0)
    tolerance: float = 0.001

    def __post_init__(self) -> None:
        _check_move(self)
        if not (is_list(self.poses) and 0 < len(given := [*self.poses]) <= MAX_POSES):
            raise InputError(f"poses must be a list of 1 to {MAX_POSES:,} poses")
        rows = []
        for k, pose in enumerate(given):
            with located(f"pose {k}"):
                if np.shape(np.array(pose, object)) == (4, 4):
                    pose = *(pose := poses.checked(pose))[:3, 3], *poses.quaternion_of(pose)
                rows.append(row := (*numbers(pose, (7,), "it").tolist(),))
                poses.from_quaternion(row[:3], row[3:])
        offset = (*numbers(self.offset, (3,), "offset").tolist(),)
        vars(self).update(poses=(*rows,), offset=offset)

    def targets(self, pose: Array, backward: bool = False) -> list[Array]:
        """Return the poses as 4x4 matrices."""
        return [poses.from_quaternion(row[:3], row[3:]) for row in self.poses]


def _check_move(move: Straight | Through) -> None:
    if not isinstance(move.link, str):
        raise InputError(f"a Cartesian move begins with the name of a link, got {move.link!r}")
    vars(move)["tolerance"] = tolerance = number(move.tolerance, "tolerance")
    if tolerance < 10 * FINEST:
        raise InputError(f"tolerance must be at least {10 * FINEST:g} m, got {tolerance:g}")

"""Goals and straight moves, given by where a link has to be."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from mlsbmp._support.values import number, numbers, one_of
from mlsbmp.errors import InputError
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.solids import BOX
from mlsbmp.robots.orientation import Orientation, Upright

FINEST = 1e-5
"""In metres. The joints' frames are stored in single precision."""


@dataclass(frozen=True)
class Region:
    """Keep a point of a link inside a box, sphere or cylinder, whose body is named for the link."""

    body: Body
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def link(self) -> str:
        return self.body.name

    def __post_init__(self) -> None:
        shape = self.body.shape
        if not isinstance(shape, Primitive) or min(shape.half) + shape.rounding < FINEST:
            raise InputError(f"the tolerance of a position must be at least {FINEST:g} m")


class Turn(Orientation):
    """In a goal, a limit on the whole angle: its rotation vectors are in a ball, not in a cube."""


@dataclass(frozen=True)
class Conditions:
    """A goal that is reached when all its parts hold. ``a & b`` makes one of two.

    Attributes:
        joints: The lowest and highest value of some planned joints.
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
    """Bring a link, or a load, to a pose in the frame of the root link.

    Args:
        link: Its name.
        position: x, y, z; None for any; or a 4x4 pose, in place of both this and ``orientation``.
        orientation: A quaternion x, y, z, w; or None for any.
        position_tolerance: A distance in metres, or one along each of the root's axes.
        orientation_tolerance: An angle in radians, or one about each of the goal's own axes as in
            ``Orientation``, where 3.14 leaves the link free to turn.
        offset: The point in the link that is brought there, such as a tool's tip.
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
    single = not np.ndim(np.array(value, object))
    return tuple(numbers([value] if single else value, (1 if single else 3,), what).tolist())


@dataclass(frozen=True)
class Straight:
    """Move a link along a line, without turning it.

    Attributes:
        link: Its name, or that of a load.
        by: The displacement in metres.
        frame: "root" if that is in the frame of the root link, or "link" if in the link's own.
        tolerance: How far the link may stray from the line, in metres.
    """

    link: str
    by: Any
    _: KW_ONLY
    frame: str = "root"
    tolerance: float = 0.001

    def __post_init__(self) -> None:
        if not isinstance(self.link, str):
            raise InputError(f"a straight move begins with the name of a link, got {self.link!r}")
        by, tolerance = numbers(self.by, (3,), "by"), number(self.tolerance, "tolerance")
        vars(self).update(by=tuple(by.tolist()), tolerance=tolerance)
        one_of(self.frame, ("root", "link"), "frame")
        if tolerance < 10 * FINEST:
            raise InputError(f"tolerance must be at least {10 * FINEST:g} m, got {tolerance:g}")

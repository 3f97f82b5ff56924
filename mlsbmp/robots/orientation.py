"""Limits on how a link may be turned."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.values import flag, number, numbers
from mlsbmp.errors import InputError
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array

CONE, EULER, ROTATION_VECTOR = range(3)
TIGHTEST = 1e-4
"""The least tolerance in radians, since the joints' frames are stored in single precision."""
UNLIMITED = 3.14
"""A tolerance of this many radians or more leaves an angle free. People type pi this way."""


def _direction(value: Any, what: str) -> tuple[float, ...]:
    vector = numbers(value, (3,), what)
    if not (length := np.linalg.norm(vector)) > 1e-9:
        raise InputError(f"{what} must not be zero")
    return tuple((vector / length).tolist())


def _quaternion(value: Any, what: str) -> tuple[float, ...]:
    quaternion = numbers(value, (4,), what)
    poses.from_quaternion((0, 0, 0), quaternion)  # It refuses one that is not of unit length.
    return tuple(quaternion.tolist())


def _check_link(link: Any) -> None:
    if not isinstance(link, str):
        raise InputError(f"a limit on a link begins with its name, got {link!r}")


@dataclass(frozen=True)
class Upright:
    """A constraint that keeps a direction in a link pointing up, as for carrying a full cup.

    The link may turn freely about that direction. Give it as the ``constraint`` of
    ``Problem.for_arm`` or ``check``; it is proven along whole motions.

    Attributes:
        link: The name of the link, or of a load.
        axis: The direction that has to point up: x, y, z in the link's frame.
        tolerance: The greatest tilt in radians, from 1e-4 to pi / 2.
        up: Where ``axis`` has to point: x, y, z in the frame of the root link.

    Raises:
        InputError: If a direction is zero, or the tolerance is out of range.
    """

    link: str
    axis: Any
    tolerance: float = 0.05
    up: Any = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        _check_link(self.link)
        axis, up = _direction(self.axis, "axis"), _direction(self.up, "up")
        vars(self).update(axis=axis, up=up, tolerance=number(self.tolerance, "tolerance"))
        if not TIGHTEST <= self.tolerance <= math.pi / 2:
            raise InputError(f"tolerance must be {TIGHTEST:g} to pi / 2 rad, got {self.tolerance}")

    def terms(self) -> tuple[int, Array, Array, tuple]:
        """Return the constraint in the form that compiled code takes.

        Returns:
            The kind ``CONE``; a 4x4 frame in the link whose z is ``axis``; a 4x4 frame in the root
            link whose z is ``up``; and three tolerances in radians, of which only the first binds.
        """
        inner, wanted = (poses.with_z_along(np.array(z)) for z in (self.axis, self.up))
        return CONE, inner, wanted, (self.tolerance, UNLIMITED, UNLIMITED)


@dataclass(frozen=True)
class Orientation:
    """A constraint that keeps a link near an orientation, as MoveIt's OrientationConstraint does.

    Give it as the ``constraint`` of ``Problem.for_arm`` or ``check``; it is proven along whole
    motions.

    Attributes:
        link: The name of the link, or of a load.
        orientation: The wanted orientation: a quaternion x, y, z, w in the frame of the root link.
        tolerances: Three limits in radians, each at least 1e-4, on the intrinsic x, y, z Euler
            angles of the rotation away from ``orientation``. 3.14 leaves an angle free.
        rotation_vector: Whether the tolerances limit the components of that rotation's rotation
            vector instead.
        axes: The frame whose x, y and z axes the tolerances are about, as a quaternion in the frame
            of the root link. By default it is ``orientation``, which makes them the link's axes.

    Raises:
        InputError: If a quaternion is not of unit length, or a tolerance is too small.
    """

    link: str
    orientation: Any
    tolerances: Any
    rotation_vector: bool = False
    axes: Any = None

    def __post_init__(self) -> None:
        _check_link(self.link)
        tolerances = numbers(self.tolerances, (3,), "tolerances", math.inf).clip(None, math.pi)
        vars(self).update(
            orientation=_quaternion(self.orientation, "orientation"),
            tolerances=tuple(tolerances.tolist()),
            rotation_vector=flag(self.rotation_vector, "rotation_vector"),
            axes=None if self.axes is None else _quaternion(self.axes, "axes"),
        )
        if min(self.tolerances) < TIGHTEST:
            got = list(self.tolerances)
            raise InputError(f"each tolerance must be at least {TIGHTEST:g} rad, got {got}")

    def terms(self) -> tuple[int, Array, Array, tuple]:
        """Return the constraint in the form that compiled code takes.

        Returns:
            The kind, ``EULER`` or ``ROTATION_VECTOR``; a 4x4 frame in the link; the 4x4 orientation
            that this frame should have in the root link; and the three tolerances in radians.
        """
        kind = ROTATION_VECTOR if self.rotation_vector else EULER
        wanted = poses.from_quaternion((0, 0, 0), self.orientation)
        if self.axes is None:
            return kind, np.eye(4), wanted, self.tolerances
        # Follow the frame in the link that lies along those axes when the link is as wanted.
        axes = poses.from_quaternion((0, 0, 0), self.axes)
        return kind, wanted.T @ axes, axes, self.tolerances

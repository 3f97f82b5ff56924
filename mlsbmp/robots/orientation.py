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
"""In radians. The joints' frames are stored in single precision."""
UNLIMITED = 3.14
"""A tolerance from here on is taken for pi, which people type that way."""


def _direction(value: Any, what: str) -> tuple[float, ...]:
    vector = numbers(value, (3,), what)
    if not (length := np.linalg.norm(vector)) > 1e-9:
        raise InputError(f"{what} must not be zero")
    return tuple((vector / length).tolist())


def _quaternion(value: Any, what: str) -> tuple[float, ...]:
    quaternion = numbers(value, (4,), what)
    poses.from_quaternion((0, 0, 0), quaternion)  # Which refuses one that is not of unit length.
    return tuple(quaternion.tolist())


def _check_link(link: Any) -> None:
    if not isinstance(link, str):
        raise InputError(f"a limit on a link begins with its name, got {link!r}")


@dataclass(frozen=True)
class Upright:
    """Keep a direction in a link pointing up, as for a full cup. The link may turn about it.

    Attributes:
        link: The link's name.
        axis: That direction, in the link's frame.
        tolerance: The greatest tilt in radians, from 1e-4 to pi / 2.
        up: Where it has to point, in the frame of the root link.
    """

    link: str
    axis: Any
    tolerance: float = 0.05
    up: Any = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        _check_link(self.link)
        vars(self).update(
            axis=_direction(self.axis, "axis"),
            up=_direction(self.up, "up"),
            tolerance=number(self.tolerance, "tolerance"),
        )
        if not TIGHTEST <= self.tolerance <= math.pi / 2:
            raise InputError(f"tolerance must be {TIGHTEST:g} to pi / 2 rad, got {self.tolerance}")

    def terms(self) -> tuple[int, Array, Array, tuple]:
        """Return its kind, a frame in the link, the turn wanted of that, and the tolerances."""
        inner, wanted = (poses.with_z_along(np.array(z)) for z in (self.axis, self.up))
        return CONE, inner, wanted, (self.tolerance, UNLIMITED, UNLIMITED)


@dataclass(frozen=True)
class Orientation:
    """Keep a link near an orientation.

    Attributes:
        link: The link's name.
        orientation: A quaternion x, y, z, w in the frame of the root link.
        tolerances: In radians, on the intrinsic x, y, z Euler angles of the turn from there. 3.14
            leaves an angle free.
        rotation_vector: Whether they limit the turn's rotation vector instead.
        axes: The frame whose x, y and z axes the tolerances are about, as a quaternion in the frame
            of the root link. By default it is ``orientation``, so they are the link's own axes.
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
            raise InputError(
                f"each tolerance must be at least {TIGHTEST:g} rad, got {list(self.tolerances)}"
            )

    def terms(self) -> tuple[int, Array, Array, tuple]:
        """Return its kind, a frame in the link, the turn wanted of that, and the tolerances."""
        kind = ROTATION_VECTOR if self.rotation_vector else EULER
        wanted = poses.from_quaternion((0, 0, 0), self.orientation)
        if self.axes is None:
            return kind, np.eye(4), wanted, self.tolerances
        # Follow the frame in the link that lies along those axes when the link is as wanted.
        axes = poses.from_quaternion((0, 0, 0), self.axes)
        return kind, wanted.T @ axes, axes, self.tolerances

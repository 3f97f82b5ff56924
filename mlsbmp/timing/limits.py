"""How fast the planned joints may move on one trajectory: the robot's limits, and the caller's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.values import number
from mlsbmp.errors import Error, InputError
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import RATES
from mlsbmp.timing.link_speeds import LinkSpeeds


@dataclass(frozen=True)
class Limits:
    """The limits that a trajectory has to keep.

    Attributes:
        rates: The joints' (3, d) greatest velocities, accelerations and jerks.
        ranges: The joints' (d, 2) position limits.
        links: The greatest speeds of links, if any.
    """

    rates: Array
    ranges: Array
    links: LinkSpeeds | None = None

    def require(self, controls: Array, period: float) -> None:
        """Raise unless a uniform B-spline is within the rates, which its differences bound."""
        rounding = 1e-14 * np.abs(controls).max()
        for k, kind in enumerate(RATES):
            most = self.rates[k] * period ** (k + 1) * (1 + 1e-6) + rounding
            if not (np.abs(np.diff(controls, k + 1, axis=0)) <= most).all():
                raise Error(f"the timed path breaks a limit on {kind}, so it is not returned")


def limits_of(robot: Robot, limits: Any, given: tuple[Any, Any], scales: Sequence[Any]) -> Limits:
    """Return the tightest of all limits, scaled; by default as a ``joint_limits.yaml`` says.

    Args:
        robot: The robot, with the limits that it was loaded with.
        limits: Further limits, as ``Robot.using`` takes them, or None.
        given: A velocity and an acceleration: None, one for all joints, or one for each.
        scales: A factor for the velocity and one for the acceleration; None for the default.
    """
    if limits is not None:
        robot = robot.using(joints=robot.joint_names, limits=limits)
    names, rates = robot.joint_names, np.array(robot.motion_limits)
    # A joint that is said to have no velocity limit is still timed, by its acceleration.
    rates[0] = robot.given_limits.rates(robot.skeleton, names)[0]
    for k, kind in enumerate(RATES[:2]):
        rates[k] = np.minimum(rates[k], _for_each(robot, given[k], kind))
        if lacking := [name for name, most in zip(names, rates[k], strict=True) if most == np.inf]:
            cure = f"give {kind}= (--{kind}), or MoveIt's joint_limits.yaml as limits= (--limits)"
            raise InputError(f"no {kind} limit is known for {', '.join(lacking)}; {cure}")
        scale = robot.given_limits.scales[k] if scales[k] is None else scales[k]
        if not 0 < (scale := number(scale, f"the {kind} scale")) <= 1:
            raise InputError(f"the {kind} scale must be above 0 and at most 1, got {scale:g}")
        rates[k] *= scale
    return Limits(rates, robot.accepted)


def _for_each(robot: Robot, given: Any, kind: str) -> Any:
    if given is None:
        return np.inf
    several = isinstance(given, Mapping) or np.ndim(np.array(given, object))
    values = robot.state(given, kind) if several else np.array(number(given, kind))
    if not (values > 0).all():
        raise InputError(f"{kind} must be positive, got {given!r}")
    return values

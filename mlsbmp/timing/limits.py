"""How fast the planned joints may move on one trajectory: the robot's limits, and the caller's."""

import functools
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlsbmp._support import files
from mlsbmp._support.values import flag, number
from mlsbmp._support.yaml_file import MAX_MEGABYTES
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import RATES
from mlsbmp.scenes.moveit_request import VelocityScaling
from mlsbmp.timing import splines
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.torques import Torques

_SPARE = 1.002  # Covers what a link's speed or a torque can rise by between the instants tested.


@dataclass(frozen=True)
class Limits:
    """The limits that a trajectory has to keep.

    Attributes:
        rates: The joints' (3, d) greatest velocities, accelerations and jerks.
        ranges: The joints' (d, 2) position limits.
        links: The greatest speeds of links; false if there are none.
        torques: The limits on torque, if those are kept.
        period: The seconds between the trajectory's points.
    """

    rates: Array
    ranges: Array
    links: LinkSpeeds | None
    torques: Torques | None
    period: float

    def require_ranges(self, states: Array, names: list[str]) -> None:
        """Refuse (n, d) states that pass position limits which the robot was not loaded with."""
        if (past := (states.clip(*self.ranges.T) != states).any(axis=0)).any():
            cure = "give those to Robot.from_urdf as well, so that the planner keeps them"
            where = "past the position limits in limits="
            raise InputError(f"the path takes {names[past.argmax()]} {where}; {cure}")

    def allows(self, controls: Array, is_moving: bool = True) -> bool:
        """Say whether a spline keeps the limits on torques and on links.

        One that begins moving may begin at a limit, and is judged after its first period.
        """
        later, most = (controls[1:], _SPARE) if is_moving else (controls, 1.0)
        return max(self.torque_shares(later).max(), self.link_share(later)) <= most

    def widened_for(self, state: Array) -> "Limits":
        """Return them such that a stop from (3, d) positions and rates can keep them."""
        (q, v, a), rates = state, self.rates.copy()
        peak = v + a * (np.abs(a) / (2 * rates[2]) + self.period)
        rates[:2] = np.maximum(rates[:2], [np.where(abs(v) > rates[0], abs(peak), 0.0), abs(a)])
        rates[0] = np.maximum(rates[0], abs(v))
        is_too_fast = self.links and self.links.used(q[None], v[None])[0] > 1
        return replace(self, rates=rates, links=None if is_too_fast else self.links)

    def link_share(self, controls: Array) -> float:
        """Return the greatest share of a link's limit on a spline and on its chords."""
        if not self.links or len(controls) < 4:
            return 0.0
        q, v, _ = splines.between_knots(controls, self.period, splines.FINER)
        chords = np.diff(knots := q[:: splines.FINER], axis=0) / self.period
        cases = (q, v), (knots[:-1], chords), (knots[1:], chords)
        return _SPARE * max(self.links.used(*case).max() for case in cases)

    def torque_shares(self, controls: Array) -> Array:
        """Return the (d,) greatest shares of their limits on torque that a spline needs."""
        if not self.torques:
            return np.zeros(controls.shape[1])
        finer = int(np.clip(self.period // 0.0051, 1, splines.FINER))
        motions = splines.between_knots(controls, self.period, finer)
        return _SPARE * self.torques.shares_with_reserve(*motions).max(axis=0)


def limits_of(
    robot: Robot,
    request: VelocityScaling,
    limits: Any = None,
    *,
    velocity: Any = None,
    acceleration: Any = None,
    jerk: Any = None,
    velocity_scale: float | None = None,
    acceleration_scale: float | None = None,
    link_speed: Mapping[str, float] | None = None,
    torque: bool = True,
    period: float = 0.01,
) -> Limits:
    """Return the tightest of a robot's limits, a MoveIt request's, and ``time_path``'s options."""
    load(*splines.KERNELS)
    if not isinstance(limits, str | os.PathLike | Mapping | None):
        cure = "give numbers as velocity= and acceleration="
        raise InputError(f"limits is a joint_limits.yaml, or its entries by joint; {cure}")
    if not (period := round(number(period, "period"), 9)) >= 1e-4:
        raise InputError(f"period must be at least 0.0001 s, got {period:g}")
    limited = robot.template  # It has the same limits, and has worked them out already.
    if isinstance(limits, Mapping):
        limited = limited.using(joints=robot.joint_names, limits=limits)
    elif limits is not None:
        with located(limits):
            content = files.read(limits, MAX_MEGABYTES)
        limited = _with_file(limited, os.fspath(limits), content)
    names, rates = robot.joint_names, np.array(limited.motion_limits)
    if rates[0].max() == np.inf:  # One that is said to have no limit is timed by its acceleration.
        rates[0] = limited.given_limits.rates(robot.skeleton, names)[0]
    for k, given in enumerate((velocity, acceleration, jerk)):
        if given is not None:
            rates[k] = np.minimum(rates[k], _for_each(robot, given, RATES[k]))
    for k, given in enumerate((velocity_scale, acceleration_scale)):
        if rates[k].max() == np.inf:
            kind, lacking = RATES[k], ", ".join(np.compress(rates[k] == np.inf, names))
            cure = f"give {kind}= (--{kind}), or MoveIt's joint_limits.yaml as limits= (--limits)"
            raise InputError(f"no {kind} limit is known for {lacking}; {cure}")
        stated = given, request.scales[k], limited.given_limits.scales[k]
        scale = number(next(x for x in stated if x is not None), f"the {RATES[k]} scale")
        if not 0 < scale <= 1:
            raise InputError(f"the {RATES[k]} scale must be above 0 and at most 1, got {scale:g}")
        rates[k] *= scale
    torques = Torques.of(robot, limited.effort_limits) if flag(torque, "torque") else None
    links = LinkSpeeds.of(robot, link_speed, request.link_speed)
    return Limits(rates, limited.accepted, links, torques, period)


@functools.lru_cache(maxsize=8)
def _with_file(robot: Robot, file: Any, content: bytes) -> Robot:
    """Parse a file only if its content is new: that takes as long as planning a motion."""
    return robot.using(joints=robot.joint_names, limits=file)


def timing_options(options: Mapping[str, Any], others: Collection[str] = ()) -> dict[str, Any]:
    """Return the options that ``limits_of`` takes. Refuse any but those and the ``others``."""
    known = limits_of.__kwdefaults__ or {}
    for name in sorted(options.keys() - known.keys() - {*others}):
        raise unknown("option", name, sorted({*known, *others}))
    return {name: value for name, value in options.items() if name in known}


def _for_each(robot: Robot, given: Any, kind: str) -> Any:
    several = isinstance(given, Mapping) or np.ndim(np.array(given, object))
    values = robot.state(given, kind) if several else np.array(number(given, kind))
    if not (values > 0).all():
        raise InputError(f"{kind} must be positive, got {given!r}")
    return values

"""The limits that are stated beside a URDF: in MoveIt's ``joint_limits.yaml``, or in code."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple, Self

import numpy as np

from mlsbmp._support.values import number, numbers
from mlsbmp._support.yaml_file import Message, only, read_message, typed
from mlsbmp.errors import InputError, located, shown, unknown
from mlsbmp.protocols import Array
from mlsbmp.robots.skeleton import Skeleton
from mlsbmp.robots.urdf_joints import RATES, Joint, Range, position_limit

HUGE_RATE = 999_999.0
"""A velocity, acceleration or jerk limit of this much or more is a way to write "none"."""

_SCALES = [f"default_{kind}_scaling_factor" for kind in RATES[:2]]
_KEYS = " ".join(
    [f"has_{kind}_limits max_{kind}" for kind in (*RATES, "deceleration", "position", "effort")]
    + ["min_position angle_wraparound has_soft_limits soft_lower_limit soft_upper_limit"]
    + ["k_position k_velocity min_velocity min_acceleration"]
)


class MotionLimits(NamedTuple):
    """The (d,) limits on the size of the planned joints' derivatives; inf where there is none."""

    velocity: Array
    acceleration: Array
    jerk: Array


class JointLimit(NamedTuple):
    """The limits that one source states for one joint.

    Attributes:
        joint: The joint's name.
        positions: Its lower and upper limit.
        rates: Its greatest velocity, acceleration and jerk; 0 where none is stated.
        effort: Its greatest torque or force; 0 if none is stated.
    """

    joint: str
    positions: Range
    rates: tuple[float, ...]
    effort: float


@dataclass(frozen=True)
class GivenLimits:
    """The limits that hold besides the URDF's.

    Attributes:
        joints: What is stated of each joint. Where one is listed twice, the tighter limit holds.
        scales: The share of the velocity and of the acceleration limits to use by default.
    """

    joints: tuple[JointLimit, ...] = ()
    scales: tuple[float, ...] = (1.0, 1.0)

    def adding(
        self, source: Any, skeleton: Skeleton, planned: Sequence[str] | None, base: Sequence[Joint]
    ) -> Self:
        """Return these limits with those of a ``joint_limits.yaml``, or of a mapping by joint.

        ``planned`` is None while no joints have been chosen. The limits of a virtual joint's parts,
        the ``base``, are kept also while the skeleton lacks those.
        """
        joints = {joint.name: joint for joint in (*base, *skeleton.joints)}
        if isinstance(source, str | os.PathLike):
            with located(source):
                return self._with_file(read_message(source), skeleton, joints, planned)
        if not isinstance(source, Mapping):
            wanted = "a joint_limits.yaml or a mapping by joint"
            raise InputError(f"limits must be {wanted}, got {shown(source)}")
        with located("limits"):
            if "joint_limits" in source:
                return self._with_file(source, skeleton, joints, planned)
            for name in source.keys() - joints.keys():
                raise unknown("moving joint", name, joints)
            return self._with_entries(source, skeleton, joints, self.scales)

    def _with_file(
        self,
        message: Message,
        skeleton: Skeleton,
        joints: dict[str, Joint],
        planned: Sequence | None,
    ) -> Self:
        only(message, " ".join(["joint_limits", *_SCALES]))
        if not (isinstance(entries := message.get("joint_limits"), Mapping) and entries):
            raise InputError("has no 'joint_limits' that is a mapping by joint")
        _refuse_misspelt(entries, skeleton, joints, planned)
        defaults = zip(_SCALES, self.scales, strict=True)
        scales = tuple(number(message.get(key, default), key) for key, default in defaults)
        return self._with_entries(entries, skeleton, joints, scales)

    def _with_entries(
        self, entries: Message, skeleton: Skeleton, joints: dict[str, Joint], scales: tuple
    ) -> Self:
        added = [_read(j, entries[j.name]) for j in joints.values() if j.name in entries]
        joined = type(self)(tuple(dict.fromkeys([*self.joints, *added])), scales)
        joined.ranges(skeleton)  # Any conflict is reported here, with the name of its source.
        return joined

    def ranges(self, skeleton: Skeleton) -> dict[str, Range]:
        """Return each independent joint's range, within these limits and the URDF's."""
        ranges, joints = dict(skeleton.ranges), {joint.name: joint for joint in skeleton.joints}
        for name, positions, *_ in self.joints:
            if (joint := joints.get(name)) is None:
                continue
            lower, upper = joint.narrowing(before := ranges[joint.driver], positions)
            if lower > upper + 1e-9:
                stated, former = ("{:g} to {:g}".format(*ends) for ends in (positions, before))
                driven = f"the range of {joint.driver!r}, {former}"
                raise InputError(f"joint {name!r}: the limits {stated} leave nothing of {driven}")
            ranges[joint.driver] = min(lower, upper), upper
        return ranges

    def rates(self, skeleton: Skeleton, planned: Sequence[str]) -> Array:
        """Return the (3, d) tightest limits on the planned joints' velocity, acceleration and jerk.

        The URDF's limits count too. A limit is inf where none is stated, and ``HUGE_RATE`` where a
        huge one says that there is none.
        """
        joints = {joint.name: joint for joint in skeleton.joints}
        stated = [(joint.name, joint.rates()) for joint in skeleton.joints]
        stated += [(limit.joint, limit.rates) for limit in self.joints if limit.joint in joints]
        tightest = np.full((len(RATES), len(planned)), np.inf)
        for name, rates in stated:
            if (joint := joints[name]).driver in planned and joint.multiplier:
                column = tightest[:, planned.index(joint.driver)]
                for k, rate in enumerate(rates):
                    if rate:
                        most = rate / abs(joint.multiplier) if rate < HUGE_RATE else HUGE_RATE
                        column[k] = min(column[k], most)
        return tightest

    def efforts(self, skeleton: Skeleton, planned: Sequence[str]) -> Array:
        """Return the (d,) tightest limits on the planned joints' efforts; inf for none."""
        stated = [(j.name, j.rates(("effort",))[0]) for j in skeleton.joints if j.name in planned]
        stated += [(limit.joint, limit.effort) for limit in self.joints]
        tightest = dict.fromkeys(planned, np.inf)
        for name, effort in stated:
            if name in tightest and 0 < effort < HUGE_RATE:
                tightest[name] = min(tightest[name], effort)
        return np.array([*tightest.values()])


def _refuse_misspelt(
    entries: Message, skeleton: Skeleton, joints: dict[str, Joint], planned: Sequence[str] | None
) -> None:
    """Refuse an entry for an unknown joint if it may be the misspelling of a joint without one.

    Other unknown joints are usual in these files, and are passed over.
    """
    for name in entries.keys() & {joint.part_of for joint in skeleton.joints}:
        parts = ", ".join(part.name for part in skeleton.joints if part.part_of == name)
        raise InputError(f"{name!r} has several variables; give the limits of each: {parts}")
    known = joints.keys() | {joint.name for joint in skeleton.urdf.joints}
    strangers = sorted(entries.keys() - known, key=str)
    needed = (name for name in planned or skeleton.limits if not joints[name].part_of)
    missing = [name for name in needed if name not in entries]
    for name in strangers if missing else ():
        # With no joints chosen, those that are missing may well be of another group.
        resembles_one = get_close_matches(str(name), missing, 1, 0.8)
        if planned or len(strangers) == len(entries) or resembles_one:
            raise unknown("joint", name, missing)


def _read(joint: Joint, entry: Any) -> JointLimit:
    """Read a joint's entry of a ``joint_limits.yaml``, or its two position limits."""
    with located(f"joint {joint.name!r}"):
        if entry is None:
            entry = {}
        elif not isinstance(entry, Mapping):
            lower, upper = numbers(entry, (2,), "its lower and upper limits", math.inf)
            entry = {"min_position": lower, "max_position": upper}
        only(entry, _KEYS)
        velocity, acceleration, jerk = (_rate(entry, kind) for kind in RATES)
        acceleration = min(filter(None, (acceleration, _rate(entry, "deceleration"))), default=0.0)
        rates = velocity, acceleration, jerk
        # As in a URDF, an effort of 0 means that none is known.
        effort = _rate(entry, "effort") if typed(entry.get("max_effort")) else 0.0
        return JointLimit(joint.name, _positions(joint, entry), rates, effort)


def _positions(joint: Joint, entry: Message) -> Range:
    keys = []
    # MoveIt takes a position limit whatever its flag says, but gives a continuous joint none.
    if _flag(entry, "position") is not False or joint.kind != "continuous":
        keys.append(("min_position", "max_position"))
    if _flag(entry, "soft") is not False:
        keys.append(("soft_lower_limit", "soft_upper_limit"))
    lower, upper = -math.inf, math.inf
    for low, high in keys:
        lower = max(lower, position_limit(typed(entry.get(low)), low, -math.inf))
        upper = min(upper, position_limit(typed(entry.get(high)), high, math.inf))
    if lower > upper:
        raise InputError(f"its lower limit {lower:g} is above its upper limit {upper:g}")
    return lower, upper


def _flag(entry: Message, kind: str) -> bool | None:
    """Return an entry's ``has_<kind>_limits``, or None if it is absent."""
    flag = typed(entry.get(key := f"has_{kind}_limits"))
    if flag is not None and not (np.isscalar(flag) and flag in (True, False)):
        raise InputError(f"{key} must be true or false, got {entry[key]!r}")
    return None if flag is None else bool(flag)


def _rate(entry: Message, kind: str) -> float:
    """Return the size of a limit, or 0 if none is stated. A limit that has no flag holds."""
    if (flag := _flag(entry, kind)) is False:
        return 0.0
    if flag and entry.get(f"max_{kind}") is None:
        raise InputError(f"has_{kind}_limits is true, but there is no max_{kind}")
    sizes = []
    for key in (f"max_{kind}", f"min_{kind}"):
        if entry.get(key) is not None:  # Pilz writes a deceleration below zero.
            sizes.append(abs(float(numbers(typed(entry[key]), (), key, math.inf))))
            if not sizes[-1]:
                raise InputError(f"{key} is 0, so the joint could not move")
    return min(sizes, default=0.0)

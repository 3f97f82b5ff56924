"""How fast the planned joints may move: from the URDF, MoveIt's ``joint_limits.yaml``, and code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.errors import Error, InputError, located, unknown
from mlsbmp.files import FilePath
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.values import number, numbers
from mlsbmp.yaml_file import Message, only, part, read_message, typed

KINDS = ("velocity", "acceleration", "jerk")

_SCALES = [f"default_{kind}_scaling_factor" for kind in KINDS[:2]]
_KEYS = " ".join(
    [f"has_{kind}_limits max_{kind}" for kind in (*KINDS, "deceleration", "position", "effort")]
    + ["min_position angle_wraparound has_soft_limits soft_lower_limit soft_upper_limit"]
    + ["k_position k_velocity min_velocity min_acceleration"]
)


@dataclass(frozen=True)
class Limits:
    """The joints' (3, d) ``rates`` in the order of ``KINDS`` and (d, 2) ``ranges``; and links'."""

    rates: Array
    ranges: Array
    links: LinkSpeeds | None = None

    def require(self, controls: Array, period: float) -> None:
        """Raise unless a uniform B-spline is within the rates, which its differences bound."""
        rounding = 1e-14 * np.abs(controls).max()
        for k, kind in enumerate(KINDS):
            most = self.rates[k] * period ** (k + 1) * (1 + 1e-6) + rounding
            if not (np.abs(np.diff(controls, k + 1, axis=0)) <= most).all():
                raise Error(f"the timed path breaks a limit on {kind}, so it is not returned")


def limits_of(
    robot: Robot, file: FilePath | None, given: tuple[Any, Any], scales: Sequence[Any]
) -> Limits:
    """Return the tightest of all limits, scaled; by default as the file says.

    Args:
        robot: The robot.
        file: A ``joint_limits.yaml``.
        given: A velocity and an acceleration: None, one for all joints, or one for each.
        scales: A factor for each of those two, or None.
    """
    names, joints = robot.joint_names, {joint.name: joint for joint in robot.skeleton.joints}
    rates, ranges = np.full((3, len(names)), np.inf), robot.accepted.copy()
    message: Message = {}

    def tighten(name: str, kind: int, most: float) -> None:
        if (joint := joints[name]).driver in names and joint.multiplier:  # A mimic limits it too.
            k = names.index(joint.driver)
            rates[kind, k] = min(rates[kind, k], most / abs(joint.multiplier))

    for name, joint in joints.items():  # Exporters write 0 for a limit that was not filled in.
        with located(f"the URDF's joint {name!r}"):
            speed = numbers(joint.speed or 0, (), "<limit velocity>", math.inf)
            tighten(name, 0, float(speed) if speed > 0 else math.inf)
    if file is not None:
        with located(file):
            only(message := read_message(file), " ".join(["joint_limits", *_SCALES]))
            for name in _listed(message, robot):
                with located(f"joint {name!r}"):
                    only(entry := part(message["joint_limits"], name), _KEYS)
                    for k, word in (*enumerate(KINDS), (1, "deceleration")):
                        if _has(entry, word):
                            tighten(name, k, _most(entry, word))
                    if _has(entry, "position") and name in names:
                        own = ranges[names.index(name)]
                        own[0] = max(
                            own[0], number(entry.get("min_position", own[0]), "min_position")
                        )
                        own[1] = min(
                            own[1], number(entry.get("max_position", own[1]), "max_position")
                        )
    for k, kind in enumerate(KINDS[:2]):
        rates[k] = np.minimum(rates[k], _for_each(robot, given[k], kind))
        if lacking := [name for name, most in zip(names, rates[k], strict=True) if most == np.inf]:
            raise InputError(
                f"no {kind} limit is known for {', '.join(lacking)}; give {kind}= (--{kind}), or "
                "MoveIt's joint_limits.yaml as limits= (--limits)"
            )
        scale = message.get(_SCALES[k], 1) if scales[k] is None else scales[k]
        if not 0 < (scale := number(scale, f"the {kind} scale")) <= 1:
            raise InputError(f"the {kind} scale must be above 0 and at most 1, got {scale:g}")
        rates[k] *= scale
    return Limits(rates, ranges)


def _listed(message: Message, robot: Robot) -> list[str]:
    """Joints that the URDF lacks are usual, but beside a missing one may be its misspelling."""
    if not (entries := part(message, "joint_limits")):
        raise InputError("has no 'joint_limits'")
    strangers = entries.keys() - {joint.name for joint in robot.skeleton.urdf.joints}
    if strangers and (missing := [name for name in robot.joint_names if name not in entries]):
        raise unknown("joint", min(strangers, key=str), missing)
    return [joint.name for joint in robot.skeleton.joints if joint.name in entries]


def _has(entry: Message, kind: str) -> bool:
    """A limit that has no flag holds."""
    flag = typed(entry.get(key := f"has_{kind}_limits"))
    if flag not in (None, True, False):
        raise InputError(f"{key} must be true or false, got {entry[key]!r}")
    return bool(entry.get(f"max_{kind}") is not None if flag is None else flag)


def _most(entry: Message, kind: str) -> float:
    if entry.get(key := f"max_{kind}") is None:
        raise InputError(f"has_{kind}_limits is true, but there is no {key}")
    most = abs(float(numbers(typed(entry[key]), (), key, math.inf)))  # Pilz brakes below zero.
    if entry.get(f"min_{kind}") is not None:
        most = min(most, abs(number(entry[f"min_{kind}"], f"min_{kind}")))
    if not most:
        raise InputError(f"{key} is 0, so the joint could not move")
    return most


def _for_each(robot: Robot, given: Any, kind: str) -> Any:
    if given is None:
        return np.inf
    several = isinstance(given, Mapping) or np.ndim(np.array(given, object))
    values = robot.state(given, kind) if several else np.array(number(given, kind))
    if not (values > 0).all():
        raise InputError(f"{kind} must be positive, got {given!r}")
    return values

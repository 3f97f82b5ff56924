"""The joints of a URDF: their axes, limits and mimics."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp._support.values import LARGEST, number, numbers
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.xml_file import attribute, by_name, child, origin_of, refuse_misspelt, triple

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")
RATES = ("velocity", "acceleration", "jerk")
HUGE_POSITION = 9999.0
"""A position limit this far out, in radians or metres, is a way to write "none"."""
ROUNDING = 1e-5 + 1e-12
"""How far past a joint limit a value is taken for rounding, and accepted."""

Range = tuple[float, float]
UNLIMITED: Range = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint. A moving joint's value is ``multiplier`` times that of ``driver``, plus ``offset``.

    The driver is the joint itself, or the independent joint at the end of its chain of mimics.

    Attributes:
        limits: The lower and upper limit of its <limit>, as written.
        soft_limits: Those of its <safety_controller>.
        written_rates: The names and texts of its limits on motion. They are read when a path is
            timed or judged, so a URDF that has placeholders there can still be planned for.
    """

    name: str
    kind: str
    parent: str
    child: str
    origin: Array
    axis: Array
    limits: Range
    driver: str
    multiplier: float = 1.0
    offset: float = 0.0
    soft_limits: Range = UNLIMITED
    written_rates: tuple[tuple[str, str], ...] = ()

    def narrowing(self, driver_range: Range, limits: Range) -> Range:
        """Return the part of its driver's range in which this joint is within some limits.

        If there is none, the lower end comes back above the upper.
        """
        if not self.multiplier:
            return driver_range
        lower, upper = sorted((end - self.offset) / self.multiplier for end in limits)
        return max(driver_range[0], lower), min(driver_range[1], upper)

    def require_soft_range(self) -> None:
        """Refuse to plan a joint that has no value within both its hard and its soft limits."""
        (lower, upper), (soft_lower, soft_upper) = self.limits, self.soft_limits
        if max(lower, soft_lower) > min(upper, soft_upper):
            raise InputError(
                f"joint {self.name!r}: the soft limits of its <safety_controller>, {soft_lower:g} "
                f"to {soft_upper:g}, leave nothing of its range, {lower:g} to {upper:g}; mend "
                "them, or hold the joint"
            )

    def rates(self) -> tuple[float, ...]:
        """Return the size of each of its ``RATES``; 0, as exporters write, where none is stated."""
        least: dict[str, float] = {}
        with located(f"the URDF's joint {self.name!r}"):
            for name, text in self.written_rates:
                kind = name.replace("deceleration", "acceleration")
                if size := abs(float(numbers(text.strip() or 0, (), f"<limit {name}>", math.inf))):
                    least[kind] = min(least.get(kind, size), size)
        return tuple(least.get(kind, 0.0) for kind in RATES)


def without_huge(limits: Range) -> Range:
    """Return limits in which each that is a way to write "none" is infinite."""
    lower, upper = limits
    return (
        -math.inf if lower <= -HUGE_POSITION else lower,
        math.inf if upper >= HUGE_POSITION else upper,
    )


def position_limit(value: Any, what: str, absent: float) -> float:
    """Return a lower or upper limit. ``absent`` is -inf or inf: what a missing or huge one is."""
    if value is None:
        return absent
    limit = float(numbers(value, (), what, math.inf))
    # Only the outward direction means "none": a lower limit of 1e16 is an error.
    return absent if limit * math.copysign(1, absent) >= HUGE_POSITION else number(limit, what)


def read_joints(robot: Element) -> list[Joint]:
    """Return the joints of a <robot>, each mimic joint tied to the end of its chain of mimics."""
    version = tuple(map(int, re.findall(r"\d{1,9}", robot.get("version", "1.0"))))
    return _resolve_mimics([_joint(joint, version) for joint in by_name(robot, "joint").values()])


def _joint(element: Element, version: tuple[int, ...]) -> Joint:
    name = attribute(element, "name")
    with located(f"joint {name!r}"):
        refuse_misspelt(element, ("origin", "axis", "limit", "mimic", "safety_controller"), ())
        kind = attribute(element, "type").lower()
        if kind not in JOINT_TYPES:
            raise unknown("joint type", kind, JOINT_TYPES)
        parent, link = (attribute(child(element, tag), "link") for tag in ("parent", "child"))
        joint = Joint(name, kind, parent, link, origin_of(element), np.eye(3)[0], (0.0, 0.0), name)
        if kind == "fixed":
            return joint
        if (given := element.find("axis")) is not None:
            axis = triple(given, "xyz")
            if np.linalg.norm(axis) < 1e-9:
                raise InputError("its <axis> has no direction")
            joint = replace(joint, axis=axis / np.linalg.norm(axis))
        joint = replace(
            joint,
            limits=_limits(element, kind, version),
            soft_limits=_soft_limits(element, kind),
            written_rates=_written_rates(element),
        )
        if (mimic := element.find("mimic")) is not None:
            refuse_misspelt(mimic, (), ("multiplier", "offset"))
            if attribute(mimic, "joint") == name:
                raise InputError("it mimics itself")
            return replace(
                joint,
                driver=attribute(mimic, "joint"),
                multiplier=number(mimic.get("multiplier", 1), "<mimic multiplier>"),
                offset=number(mimic.get("offset", 0), "<mimic offset>"),
            )
        if (lower := joint.limits[0]) > (upper := joint.limits[1]):
            raise InputError(f"its lower limit {lower} is above its upper limit {upper}")
        return joint


def _limits(joint: Element, kind: str, version: tuple[int, ...]) -> Range:
    # URDF ignores any limits written for a continuous joint, and mimic joints often have none.
    if kind == "continuous" or (joint.find("limit") is None and joint.find("mimic") is not None):
        return UNLIMITED
    limit, ends = child(joint, "limit"), ("lower", "upper")
    refuse_misspelt(limit, (), ends)
    # Before version 1.2 a missing end is 0. From then on it has to be there.
    texts = [attribute(limit, end) if version >= (1, 2) else limit.get(end, 0) for end in ends]
    lower, upper = (
        float(numbers(text, (), f"<limit {end}>", math.inf))
        for text, end in zip(texts, ends, strict=True)
    )
    if upper == -1 and lower in (0, 1):  # The two ways in which PyBullet's files say "none".
        return UNLIMITED
    if lower > LARGEST or upper < -LARGEST:
        raise InputError(f"its limits {lower:g} to {upper:g} leave no value within {LARGEST:g}")
    return lower, upper


def _soft_limits(joint: Element, kind: str) -> Range:
    if kind == "continuous" or (safety := joint.find("safety_controller")) is None:
        return UNLIMITED
    keys = "soft_lower_limit", "soft_upper_limit"
    refuse_misspelt(safety, (), keys)
    lower, upper = (
        position_limit(safety.get(key), f"<safety_controller {key}>", absent)
        for key, absent in zip(keys, UNLIMITED, strict=True)
    )
    return lower, upper


def _written_rates(joint: Element) -> tuple[tuple[str, str], ...]:
    if (limit := joint.find("limit")) is None:
        return ()
    names = (*RATES, "deceleration")
    refuse_misspelt(limit, (), names)
    # A prefix may precede the name, as in Drake's drake:acceleration.
    written = ((re.split("[:}]", key)[-1], text) for key, text in limit.items())
    return tuple((name, text) for name, text in written if name in names)


def _resolve_mimics(joints: list[Joint]) -> list[Joint]:
    named, resolved = {joint.name: joint for joint in joints}, []
    for joint in joints:
        seen = {joint.name}
        while True:
            with located(f"joint {joint.name!r}: <mimic>"):
                if (driver := named.get(joint.driver)) is None:
                    raise unknown("joint", joint.driver, named)
                if driver.driver == driver.name:
                    break
                if driver.name in seen:
                    raise InputError("the mimic joints form a circle")
            seen.add(driver.name)
            joint = replace(
                joint,
                driver=driver.driver,
                multiplier=joint.multiplier * driver.multiplier,
                offset=joint.multiplier * driver.offset + joint.offset,
            )
        if driver.kind == "fixed" and joint.kind != "fixed":
            move = poses.along_axis if joint.kind == "prismatic" else poses.about_axis
            origin = joint.origin @ move(joint.axis, joint.offset)
            joint = replace(joint, kind="fixed", origin=origin, driver=joint.name)
        if joint.kind == "prismatic" and driver.kind == "continuous":
            raise InputError(
                f"joint {joint.name!r} slides without limit, as it mimics {driver.name!r}"
            )
        resolved.append(joint)
    return resolved

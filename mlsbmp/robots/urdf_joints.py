"""The joints of a URDF: their axes, limits and mimics."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp._support.values import LARGEST, number, numbers, one_of
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.xml_file import attribute, by_name, child, origin_of, refuse_misspelt, triple

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "planar", "floating")
_BASES = JOINT_TYPES[-2:]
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
        soft_limits: The lower and upper limit of its <safety_controller>.
        written_rates: The names and texts of its limits on motion. They are read when a path is
            timed or judged, so a URDF that has placeholders there can still be planned for.
        part_of: The name of the planar or floating joint that it is one variable of, if any.
        rotor: The inertia that its motor adds, as seen at the joint. A URDF has no word for it.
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
    part_of: str | None = None
    rotor: float = 0.0

    def motion(self, value: float | Array) -> Array:
        """Return the (..., 4, 4) transforms by which a moving joint at some values moves."""
        move = poses.along_axis if self.kind == "prismatic" else poses.about_axis
        return move(self.axis, value)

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

    def rates(self, kinds: tuple[str, ...] = RATES) -> tuple[float, ...]:
        """Return the joint's limits of some kinds: velocity, acceleration, jerk or effort.

        A limit that is not stated is 0, which is also what exporters write for none.
        """
        least: dict[str, float] = {}
        with located(f"the URDF's joint {self.name!r}"):
            for name, text in self.written_rates:
                if (kind := name.replace("deceleration", "acceleration")) not in kinds:
                    continue
                if size := abs(float(numbers(text.strip() or 0, (), f"<limit {name}>", math.inf))):
                    least[kind] = min(least.get(kind, size), size)
        return tuple(least.get(kind, 0.0) for kind in kinds)


def without_huge(limits: Range) -> Range:
    """Return position limits with each one past ``HUGE_POSITION`` made infinite."""
    lower = -math.inf if limits[0] <= -HUGE_POSITION else limits[0]
    upper = math.inf if limits[1] >= HUGE_POSITION else limits[1]
    return lower, upper


def position_limit(value: Any, what: str, absent: float) -> float:
    """Return a lower or upper limit; ``absent`` (-inf or inf) if it is missing or huge."""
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
        kind = one_of(attribute(element, "type").lower(), JOINT_TYPES, "joint type")
        parent, link = (attribute(child(element, tag), "link") for tag in ("parent", "child"))
        joint = Joint(name, kind, parent, link, origin_of(element), np.eye(3)[0], (0.0, 0.0), name)
        if kind == "fixed":
            return joint
        if kind == "planar" and element.find("axis") is None:
            raise InputError(
                "it has no <axis>, which URDF takes for a plane across x, and MoveIt for one "
                'across z; for a base on a floor, add <axis xyz="0 0 1"/>'
            )
        if kind == "floating":
            joint = replace(joint, axis=np.eye(3)[2])
        elif (given := element.find("axis")) is not None:
            axis = triple(given, "xyz")
            if np.linalg.norm(axis) < 1e-9:
                raise InputError("its <axis> has no direction")
            joint = replace(joint, axis=axis / np.linalg.norm(axis))
        limits = _limits(element, kind, version)
        soft_limits = _soft_limits(element, kind)
        rates = _written_rates(element)
        joint = replace(joint, limits=limits, soft_limits=soft_limits, written_rates=rates)
        if (mimic := element.find("mimic")) is not None:
            refuse_misspelt(mimic, (), ("multiplier", "offset"))
            if kind in _BASES:
                raise InputError(f"a {kind} joint cannot mimic another")
            if (driver := attribute(mimic, "joint")) == name:
                raise InputError("it mimics itself")
            multiplier = number(mimic.get("multiplier", 1), "<mimic multiplier>")
            offset = number(mimic.get("offset", 0), "<mimic offset>")
            return replace(joint, driver=driver, multiplier=multiplier, offset=offset)
        if (lower := limits[0]) > (upper := limits[1]):
            raise InputError(f"its lower limit {lower} is above its upper limit {upper}")
        return joint


def _limits(joint: Element, kind: str, version: tuple[int, ...]) -> Range:
    # URDF ignores any limits written for a continuous joint, and mimic joints often have none.
    if kind == "continuous" or (joint.find("limit") is None and joint.find("mimic") is not None):
        return UNLIMITED
    if kind in _BASES:  # They need no <limit>, and exporters fill in zeros.
        given = {} if (element := joint.find("limit")) is None else element.attrib
        if not numbers(
            [given.get(e, 0) for e in ("lower", "upper")], (2,), "<limit>", math.inf
        ).any():
            return UNLIMITED
    limit, ends = child(joint, "limit"), ("lower", "upper")
    refuse_misspelt(limit, (), ends)
    # Before version 1.2 a missing end is 0. From then on it has to be there.
    texts = {end: attribute(limit, end) if version >= (1, 2) else limit.get(end, 0) for end in ends}
    lower, upper = (float(numbers(texts[end], (), f"<limit {end}>", math.inf)) for end in ends)
    if upper == -1 and lower in (0, 1):  # The two ways in which PyBullet's files say "none".
        return UNLIMITED
    if lower > LARGEST or upper < -LARGEST:
        raise InputError(f"its limits {lower:g} to {upper:g} leave no value within {LARGEST:g}")
    return lower, upper


def _soft_limits(joint: Element, kind: str) -> Range:
    if kind == "continuous" or (safety := joint.find("safety_controller")) is None:
        return UNLIMITED
    low, high = "soft_lower_limit", "soft_upper_limit"
    refuse_misspelt(safety, (), (low, high))
    lower = position_limit(safety.get(low), f"<safety_controller {low}>", -math.inf)
    upper = position_limit(safety.get(high), f"<safety_controller {high}>", math.inf)
    return lower, upper


def _written_rates(joint: Element) -> tuple[tuple[str, str], ...]:
    if (limit := joint.find("limit")) is None:
        return ()
    names = (*RATES, "deceleration", "effort")
    refuse_misspelt(limit, (), names)
    # A prefix may precede the name, as in Drake's drake:acceleration.
    written = ((re.split("[:}]", key)[-1], text) for key, text in limit.items())
    return tuple((name, text) for name, text in written if name in names)


def _resolve_mimics(joints: list[Joint]) -> list[Joint]:
    """Tie each mimic joint to an independent joint. One that mimics a fixed joint becomes fixed."""
    named, resolved = {joint.name: joint for joint in joints}, []
    for joint in joints:
        seen = {joint.name}
        while True:
            with located(f"joint {joint.name!r}: <mimic>"):
                if (driver := named.get(joint.driver)) is None:
                    raise unknown("joint", joint.driver, named)
                if driver.kind in _BASES and driver.name != joint.name:
                    raise InputError(f"{driver.name!r} is {driver.kind}, so it has no single value")
                if driver.driver == driver.name:
                    break
                if driver.name in seen:
                    raise InputError("the mimic joints form a circle")
            seen.add(driver.name)
            multiplier = joint.multiplier * driver.multiplier
            offset = joint.multiplier * driver.offset + joint.offset
            joint = replace(joint, driver=driver.driver, multiplier=multiplier, offset=offset)
        if driver.kind == "fixed" and joint.kind != "fixed":
            origin = joint.origin @ joint.motion(joint.offset)
            joint = replace(joint, kind="fixed", origin=origin, driver=joint.name)
        if joint.kind == "prismatic" and driver.kind == "continuous":
            raise InputError(
                f"joint {joint.name!r} slides without limit, as it mimics {driver.name!r}"
            )
        resolved.append(joint)
    return resolved

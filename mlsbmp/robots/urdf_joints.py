"""The joints of a URDF: their axes, limits and mimics."""

import math
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.xml_file import attribute, by_name, child, origin_of, refuse_misspelt, triple
from mlsbmp.values import number

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint. A moving joint's value is ``multiplier`` times that of ``driver``, plus ``offset``.

    The driver is the joint itself, or the independent joint at the end of its chain of mimics.
    """

    name: str
    kind: str
    parent: str
    child: str
    origin: Array
    axis: Array
    limits: tuple[float, float]
    driver: str
    multiplier: float = 1.0
    offset: float = 0.0
    speed: str | None = None  # Its velocity limit as written, which only timing reads.


def read_joints(robot: Element) -> list[Joint]:
    """Return the joints of a <robot>, each mimic joint tied to the end of its chain of mimics."""
    return _resolve_mimics([_joint(joint) for joint in by_name(robot, "joint").values()])


def _joint(element: Element) -> Joint:
    name = attribute(element, "name")
    with located(f"joint {name!r}"):
        refuse_misspelt(element, ("origin", "axis", "limit", "mimic"), ())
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
        speed = next((own.get("velocity") for own in element.findall("limit")), None)
        joint = replace(joint, limits=_limits(element, kind), speed=speed)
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


def _limits(joint: Element, kind: str) -> tuple[float, float]:
    # URDF ignores any limits written for a continuous joint, and mimic joints often have none.
    if kind == "continuous" or (joint.find("limit") is None and joint.find("mimic") is not None):
        return -math.inf, math.inf
    limit = child(joint, "limit")
    refuse_misspelt(limit, (), ("lower", "upper"))
    lower, upper = (number(limit.get(key, 0), f"<limit {key}>") for key in ("lower", "upper"))
    return lower, upper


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

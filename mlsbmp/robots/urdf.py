"""The URDF reader.

It is our own because yourdfpy takes a second to import, and leaves a link without geometry where
it cannot read a mesh or a shape. The tests compare the two.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.files import FilePath
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Mesh, Primitive, Shape
from mlsbmp.protocols import Array
from mlsbmp.robots.xml_file import attribute, child, read_robot, refuse_misspelt
from mlsbmp.values import number, numbers

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")
MAX_LINKS = 2000
MAX_MOVING_JOINTS = 128
MAX_BODIES = 1000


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


@dataclass(frozen=True, eq=False)
class Urdf:
    """A robot's tree, with each joint after its parent's, and its bodies in their links' frames."""

    name: str
    root: str
    joints: tuple[Joint, ...]
    bodies: tuple[Body, ...]

    @property
    def links(self) -> list[str]:
        return [self.root, *(joint.child for joint in self.joints)]

    def link_poses(self, values: Mapping[str, float | Array]) -> dict[str, Array]:
        """Return each link's pose in the root's frame, for values of the independent joints."""
        found = {self.root: np.eye(4)}
        for joint in self.joints:
            found[joint.child] = found[joint.parent] @ joint.origin
            if joint.kind != "fixed":
                move = poses.along_axis if joint.kind == "prismatic" else poses.about_axis
                value = joint.multiplier * values[joint.driver] + joint.offset
                found[joint.child] = found[joint.child] @ move(joint.axis, value)
        return found


def read_urdf(path: FilePath, packages: Mapping[str, FilePath]) -> Urdf:
    """Read kinematics and collision geometry. Visual geometry is never opened."""
    with located(path):
        robot = read_robot(path)
        refuse_misspelt(robot, ("link", "joint"), ())
        links, joints = _by_name(robot, "link"), _by_name(robot, "joint")
        if sum(len(link.findall("collision")) for link in links.values()) > MAX_BODIES:
            raise InputError(f"has more than the limit of {MAX_BODIES} <collision> elements")
        root, tree = _tree(list(links), _resolve_mimics([_joint(j) for j in joints.values()]))
        if sum(joint.kind != "fixed" for joint in tree) > MAX_MOVING_JOINTS:
            raise InputError(f"has more than the limit of {MAX_MOVING_JOINTS} moving joints")
        folder, bodies = Path(path).absolute().parent, []
        for name, link in links.items():
            with located(f"link {name!r}"):
                refuse_misspelt(link, ("collision",), ())
                for collision in link.findall("collision"):
                    shape = _shape(collision, folder, packages)
                    bodies.append(Body(name, shape, _origin(collision)))
        if not bodies:
            raise InputError("no link has <collision> geometry, so no path could be checked")
        return Urdf(robot.get("name", Path(path).stem), root, tuple(tree), tuple(bodies))


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        if found.setdefault(name := attribute(element, "name"), element) is not element:
            raise InputError(f"{tag} {name!r} is defined twice")
        if len(found) > MAX_LINKS:
            raise InputError(f"has more than the limit of {MAX_LINKS} <{tag}> elements")
    return found


def _triple(element: Element | None, name: str, default: str = "") -> Array:
    if element is None:
        return numbers(default.split(), (3,), name)
    text = element.get(name, default) if default else attribute(element, name)
    return numbers(text.split(), (3,), f"<{element.tag} {name}>")


def _origin(element: Element) -> Array:
    origin, *others = element.findall("origin") or [Element("origin")]
    if others:
        raise InputError(f"<{element.tag}> has more than one <origin>")
    refuse_misspelt(origin, (), ("xyz", "rpy"))
    if "quat_xyzw" in origin.attrib:
        return poses.from_quaternion(
            _triple(origin, "xyz", "0 0 0"), origin.attrib["quat_xyzw"].split()
        )
    return poses.from_rpy(_triple(origin, "xyz", "0 0 0"), _triple(origin, "rpy", "0 0 0"))


def _joint(element: Element) -> Joint:
    name = attribute(element, "name")
    with located(f"joint {name!r}"):
        refuse_misspelt(element, ("origin", "axis", "limit", "mimic"), ())
        kind = attribute(element, "type").lower()
        if kind not in JOINT_TYPES:
            raise unknown("joint type", kind, JOINT_TYPES)
        parent, link = (attribute(child(element, tag), "link") for tag in ("parent", "child"))
        joint = Joint(name, kind, parent, link, _origin(element), np.eye(3)[0], (0.0, 0.0), name)
        if kind == "fixed":
            return joint
        if (given := element.find("axis")) is not None:
            axis = _triple(given, "xyz")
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
    by_name, resolved = {joint.name: joint for joint in joints}, []
    for joint in joints:
        seen = {joint.name}
        while True:
            with located(f"joint {joint.name!r}: <mimic>"):
                if (driver := by_name.get(joint.driver)) is None:
                    raise unknown("joint", joint.driver, by_name)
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


def _tree(links: list[str], joints: list[Joint]) -> tuple[str, list[Joint]]:
    """Return the root, and the joints depth first, so that each limb's joints stay together."""
    below: dict[str, list[Joint]] = {link: [] for link in links}
    roots = dict.fromkeys(links)
    for joint in joints:
        for link in (joint.parent, joint.child):
            if link not in below:
                raise InputError(f"joint {joint.name!r}: {unknown('link', link, links)}")
        if joint.child not in roots:
            raise InputError(f"link {joint.child!r} is the child of two joints")
        del roots[joint.child]
        below[joint.parent].append(joint)
    if len(roots) != 1:
        raise InputError(f"must have one root link, but has {list(roots)}")
    (root,) = roots
    ordered, pending = [], below[root][::-1]
    while pending:
        ordered.append(pending.pop())
        pending += below[ordered[-1].child][::-1]
    if len(ordered) < len(joints):
        raise InputError(f"joints {[j.name for j in joints if j not in ordered]} form a loop")
    return root, ordered


def _shape(collision: Element, folder: Path, packages: Mapping[str, FilePath]) -> Shape:
    refuse_misspelt(collision, ("origin", "geometry"), ())
    shapes = collision.findall("geometry/*")
    if len(shapes) != 1:
        raise InputError(f"a <collision> needs one shape in its <geometry>, but has {len(shapes)}")
    shape = shapes[0]
    match shape.tag:
        case "box":
            return Primitive.box(_triple(shape, "size"))
        case "sphere":
            return Primitive.sphere(attribute(shape, "radius"))
        case "cylinder":
            return Primitive.cylinder(attribute(shape, "radius"), attribute(shape, "length"))
        case "mesh":
            refuse_misspelt(shape, (), ("scale",))
            scale = shape.get("scale", "1").split()
            file = _find_mesh(attribute(shape, "filename"), folder, packages)
            return Mesh.load(file, scale * 3 if len(scale) == 1 else scale)
    raise unknown("shape", shape.tag, ("box", "sphere", "cylinder", "mesh"))


def _find_mesh(uri: str, folder: Path, packages: Mapping[str, FilePath]) -> Path:
    scheme, _, name = uri.replace("\\", "/").rpartition("://")
    package, _, rest = name.partition("/")
    if scheme in ("", "file"):
        candidates, advice = [folder / name, folder / unquote(name)], f"looked for {folder / name}"
    elif scheme != "package":
        raise InputError(f"mesh {uri!r}: only paths, file:// and package:// are supported")
    elif package in packages:
        candidates = [Path(packages[package]) / rest]
        advice = f"looked for {candidates[0]}"
    else:
        above = [folder, *folder.parents]
        candidates = [
            *(root / name for root in above),
            *(Path(root) / name for root in _search_path("ROS_PACKAGE_PATH")),
            *(Path(root) / "share" / name for root in _search_path("AMENT_PREFIX_PATH")),
            # The package's folder may have another name, as in a downloaded archive.
            *(root / rest for root in above),
        ]
        advice = f"give the folder of {package!r} with packages= or --package {package}=FOLDER"
    for candidate in candidates:
        if os.path.isfile(candidate):
            return candidate
    raise InputError(f"mesh {uri!r} not found; {advice}")


def _search_path(variable: str) -> list[str]:
    return [folder for folder in os.environ.get(variable, "").split(os.pathsep) if folder]

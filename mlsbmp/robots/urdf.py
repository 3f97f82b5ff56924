"""The URDF reader.

It is our own because yourdfpy takes a second to import, and leaves a link without geometry where
it cannot read a mesh or a shape. The tests compare the two.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.files import FilePath
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Mesh, Primitive, Shape
from mlsbmp.protocols import Array
from mlsbmp.robots.urdf_joints import Joint, read_joints
from mlsbmp.robots.xml_file import (
    attribute,
    by_name,
    origin_of,
    read_robot,
    refuse_misspelt,
    triple,
)

MAX_MOVING_JOINTS = 128
MAX_BODIES = 1000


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
        links = by_name(robot, "link")
        if sum(len(link.findall("collision")) for link in links.values()) > MAX_BODIES:
            raise InputError(f"has more than the limit of {MAX_BODIES} <collision> elements")
        root, tree = _tree(list(links), read_joints(robot))
        if sum(joint.kind != "fixed" for joint in tree) > MAX_MOVING_JOINTS:
            raise InputError(f"has more than the limit of {MAX_MOVING_JOINTS} moving joints")
        folder, bodies = Path(path).absolute().parent, []
        for name, link in links.items():
            with located(f"link {name!r}"):
                refuse_misspelt(link, ("collision",), ())
                for collision in link.findall("collision"):
                    shape = _shape(collision, folder, packages)
                    bodies.append(Body(name, shape, origin_of(collision)))
        if not bodies:
            raise InputError("no link has <collision> geometry, so no path could be checked")
        return Urdf(robot.get("name", Path(path).stem), root, tuple(tree), tuple(bodies))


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
            return Primitive.box(triple(shape, "size"))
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

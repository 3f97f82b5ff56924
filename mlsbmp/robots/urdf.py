"""The URDF reader.

yourdfpy is not used because it takes a second to import, and leaves a link without geometry where
it cannot read a mesh or a shape. The tests compare the two readers.
"""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp.errors import GeometryWarning, InputError, located, unknown
from mlsbmp.geometry.shapes import Body, Mesh, Primitive, Shape
from mlsbmp.protocols import Array
from mlsbmp.robots import xml_file
from mlsbmp.robots.base_joints import parts_of
from mlsbmp.robots.inertia import GRAVITY, read_inertial
from mlsbmp.robots.packages import PackageFinder
from mlsbmp.robots.urdf_joints import Joint, read_joints
from mlsbmp.robots.xml_file import Document, attribute, by_name, origin_of, refuse_misspelt, triple

MAX_MOVING_JOINTS = 128
MAX_BODIES = 1000


@dataclass(frozen=True, eq=False)
class Urdf:
    """A robot's tree, with each joint after its parent's, and its bodies in their links' frames.

    Attributes:
        visual_only_links: The links that have a <visual> but no <collision>.
        inertias: Links, each with its pseudo-inertia or the reason why that cannot be read.
        gravity: In the root's frame, in m/s².
    """

    name: str
    root: str
    joints: tuple[Joint, ...]
    bodies: tuple[Body, ...]
    visual_only_links: tuple[str, ...] = ()
    inertias: tuple[tuple[str, Array | str], ...] = ()
    gravity: tuple[float, ...] = GRAVITY

    @property
    def links(self) -> list[str]:
        return [self.root, *(joint.child for joint in self.joints)]

    def on_base(self, base: Sequence[Joint]) -> "Urdf":
        """Return it under the parts of a virtual joint, whose first parent becomes the root."""
        return replace(self, root=base[0].parent, joints=(*base, *self.joints))

    def joints_to(self, link: str) -> list[Joint]:
        """Return the joints from the root to a link."""
        chain = list[Joint]()
        for joint in reversed(self.joints):
            if joint.child == link:
                chain, link = [joint, *chain], joint.parent
        return chain

    def link_poses(self, values: Mapping[str, float | Array]) -> dict[str, Array]:
        """Return each link's pose in the root's frame, for values of the independent joints."""
        found = {self.root: np.eye(4)}
        for joint in self.joints:
            found[joint.child] = found[joint.parent] @ joint.origin
            if joint.kind != "fixed":
                value = joint.multiplier * values[joint.driver] + joint.offset
                found[joint.child] = found[joint.child] @ joint.motion(value)
        return found


def read_urdf(document: Document) -> Urdf:
    """Read kinematics, masses and collision geometry. Visual geometry is never opened.

    Warns:
        GeometryWarning: If links have a <visual> but no <collision>.
    """
    with located(document):
        robot = xml_file.read_robot(document)
        refuse_misspelt(robot, ("link", "joint"), ())
        links = by_name(robot, "link")
        if len(robot.findall("link/collision/geometry/*")) > MAX_BODIES:
            raise InputError(f"has more than the limit of {MAX_BODIES} <collision> shapes")
        _refuse_misplaced(robot)
        root, tree = _tree(list(links), read_joints(robot))
        tree = _with_parts(tree, links)
        if sum(joint.kind != "fixed" for joint in tree) > MAX_MOVING_JOINTS:
            raise InputError(f"has more than the limit of {MAX_MOVING_JOINTS} moving joints")
        uris = [mesh.get("filename", "") for mesh in robot.iterfind("link/*/geometry/mesh")]
        finder, bodies = PackageFinder(document.file, document.packages, uris), list[Body]()
        for name, link in links.items():
            with located(f"link {name!r}"):
                bodies += _bodies(link, finder)
        if not bodies:
            raise InputError("no link has <collision> geometry, so no path could be checked")
    visual = (name for name, link in links.items() if link.find("visual") is not None)
    visual_only = tuple(name for name in visual if links[name].find("collision") is None)
    if visual_only:
        warnings.warn(
            f"{document}: these links have a <visual> but no <collision>, so nothing is checked "
            f"against them: {', '.join(visual_only)}",
            GeometryWarning,
            stacklevel=3,  # The caller of Robot.from_urdf.
        )
    name = robot.get("name", document.file.stem)
    inertials = ((key, link.find("inertial")) for key, link in links.items())
    inertias = tuple((key, read_inertial(found)) for key, found in inertials if found is not None)
    return Urdf(name, root, tuple(tree), tuple(bodies), visual_only, inertias)


def _refuse_misplaced(robot: Element) -> None:
    """Refuse a <collision> that a misplaced closing tag has put where no program reads it."""
    for place in ("collision", "joint/collision", "link/*/collision"):
        if robot.find(f"{place}/geometry") is not None:
            raise InputError(f"has a <collision> at robot/{place}; it belongs directly in a <link>")


def _with_parts(joints: list[Joint], links: Collection[str]) -> list[Joint]:
    """Return the joints with each planar or floating one in parts, whose names must be new."""
    parts, taken = [part for j in joints for part in parts_of(j)], {j.name for j in joints}
    for part in parts:
        if part.part_of and (part.name in taken or part.name in links):
            raise InputError(f"{part.name!r} is taken, and is a variable of {part.part_of!r}")
    return parts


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


def _bodies(link: Element, finder: PackageFinder) -> Iterator[Body]:
    """Yield a link's collision shapes, at their poses in its frame."""
    refuse_misspelt(link, ("collision",), ())
    # Pinocchio's way to say that a cylinder has round ends, from before URDF had capsules.
    capsules = {item.get("name", "") for item in link.findall("collision_checking/capsule")}
    for collision in link.findall("collision"):
        refuse_misspelt(collision, ("origin", "geometry"), ())
        if not (shapes := collision.findall("geometry/*")):
            raise InputError("a <collision> needs a shape in its <geometry>")
        for shape in shapes:
            kind = shape.tag.rpartition(":")[2]  # Drake writes <drake:capsule>.
            if kind == "cylinder" and collision.get("name") in capsules:
                kind = "capsule"
            yield Body(attribute(link, "name"), _shape(kind, shape, finder), origin_of(collision))


def _shape(kind: str, shape: Element, finder: PackageFinder) -> Shape:
    match kind:
        case "box":
            return Primitive.box(triple(shape, "size"), allow_zero=True)
        case "sphere":
            return Primitive.sphere(attribute(shape, "radius"), allow_zero=True)
        case "cylinder" | "capsule":
            make = Primitive.cylinder if kind == "cylinder" else Primitive.capsule
            return make(attribute(shape, "radius"), attribute(shape, "length"), allow_zero=True)
        case "mesh":
            refuse_misspelt(shape, (), ("scale",))
            scale = shape.get("scale", "1").split()
            file = finder.find(attribute(shape, "filename"))
            return Mesh.load(file, scale * 3 if len(scale) == 1 else triple(shape, "scale"))
    raise unknown("shape", shape.tag, ("box", "sphere", "cylinder", "capsule", "mesh"))

"""The SRDF reader: planning groups, exempt link pairs, postures and the virtual joint.

End effectors and sphere approximations are not read, as neither changes which states MoveIt takes
for valid.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp._support.values import non_negative, number, numbers, one_of
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.robots.base_joints import parts_of, values_from_moveit, with_parts
from mlsbmp.robots.urdf import Urdf
from mlsbmp.robots.urdf_joints import UNLIMITED, Joint
from mlsbmp.robots.xml_file import Document, attribute, read_robot, refuse_misspelt

LinkPair = frozenset[str]

_TAGS = (
    *("group", "group_state", "virtual_joint", "passive_joint", "joint_property"),
    *("disable_collisions", "enable_collisions", "disable_default_collisions"),
)


@dataclass(frozen=True, eq=False)
class Srdf:
    """What an SRDF adds to a URDF. The default is a robot that has none.

    Attributes:
        source: The file, for messages.
        groups: Each group's element. It is read when used, so a broken group harms no other.
        exempt: Link pairs that may touch; None if the file disables no collisions.
        enabled: Link pairs that the file says must not touch.
        passive: Joints that are planned only if they are asked for by name.
        virtual_joint: The name of the joint between the world and the root link.
        virtual_joint_type: "fixed", "planar" or "floating"; None if there is no such joint.
        virtual_names: The names of all virtual joints, also those that are not on the root link.
        base: The parts of a planar or floating virtual joint, from the world to the root link.
        properties: Each ``joint_property``'s text, by the joint's name and its own.
        world: The name of the world's frame.
        postures: The ``group_state`` elements, which are also read when used.
        posture_word: What the user's file calls one of those.
    """

    source: str = ""
    groups: dict[str, Element] = field(default_factory=dict)
    exempt: frozenset[LinkPair] | None = None
    enabled: frozenset[LinkPair] = frozenset()
    passive: frozenset[str] = frozenset()
    virtual_joint: str | None = None
    virtual_joint_type: str | None = None
    virtual_names: frozenset[str] = frozenset()
    base: tuple[Joint, ...] = ()
    properties: dict[tuple[str, str], str] = field(default_factory=dict)
    world: str = "world"
    postures: tuple[Element, ...] = ()
    posture_word: str = "group_state"

    def postures_named(self, name: str, urdf: Urdf) -> dict[str, dict[str, float]]:
        """Return the joint values of each ``group_state`` that is called ``name``, by its group."""
        joints = {joint.name for joint in urdf.joints}
        found: dict[str, dict[str, float]] = {}
        with located(self.source or "the robot has no SRDF"):
            names = [state.get("name", "").strip() for state in self.postures]
            one_of(name, dict.fromkeys(names), self.posture_word)
            for state in itertools.compress(self.postures, (other == name for other in names)):
                values = found[state.get("group", "").strip()] = {}
                for element in state.findall("joint"):
                    joint, text = _name(element, "name", joints, urdf), element.get("value", "")
                    if joint in joints:
                        values[joint] = number(element.get("value"), f"a value of {name!r}")
                    elif count := sum(part.part_of == joint for part in urdf.joints):
                        given = numbers(text.split(), (3 if count == 3 else 7,), f"{joint!r}")
                        values |= values_from_moveit(joint, given.tolist())
        return found

    def turning_weight(self, joint: str) -> float:
        """Return a planar joint's ``angular_distance_weight``, or 0 if it has none."""
        given = self.properties.get((joint, "angular_distance_weight"), 0)
        return non_negative(given, f"{self.source}: the angular_distance_weight of {joint!r}")

    def require_holonomic(self, joint: str) -> None:
        """Refuse to plan a base that cannot move sideways."""
        if (model := self.properties.get((joint, "motion_model"), "holonomic")) != "holonomic":
            raise InputError(
                f"{self.source}: joint {joint!r} has the motion_model {model!r}, but only a base "
                "that can move sideways is planned with its arm; hold the base, and plan its way "
                "with Problem.on_map"
            )

    def group_joints(self, group: str, urdf: Urdf) -> set[str]:
        """Return the names of a group's joints: fixed, mimic and virtual ones among them."""
        if not self.source:
            raise InputError(
                f"group {group!r} needs an SRDF; without one, name the joints or a tip"
            )
        if self.base and urdf.root == self.base[-1].child:
            urdf = urdf.on_base(self.base)
        whole = {joint.name: joint.part_of or joint.name for joint in urdf.joints}
        joints = dict.fromkeys([*whole.values(), *self.virtual_names])
        links = dict.fromkeys(urdf.links)

        def above(element: Element, key: str) -> list[str]:
            return [joint.name for joint in urdf.joints_to(known(element, key, "link", links))]

        def known(element: Element, key: str, kind: str, names: Collection[str]) -> str:
            if (name := _name(element, key, names, urdf)) not in names:
                raise unknown(kind, attribute(element, key), names)
            return name

        found, pending = set(), [group]
        for current in pending:
            with located(self.source):
                one_of(current, self.groups, "group")
            with located(f"{self.source}: group {current!r}"):
                refuse_misspelt(self.groups[current], ("group", "joint", "link", "chain"), ())
                for item in self.groups[current]:
                    if item.tag == "group" and attribute(item, "name") not in pending:
                        pending.append(attribute(item, "name"))
                    elif item.tag == "joint":
                        found.add(known(item, "name", "joint", joints))
                    elif item.tag == "link":
                        found.update(above(item, "name")[-1:])
                    elif item.tag == "chain":
                        found.update(_chain(above(item, "base_link"), above(item, "tip_link")))
        named = {whole.get(name, name) for name in found}
        return {name for name in whole if whole[name] in named} - self.passive


def _chain(to_base: list[str], to_tip: list[str]) -> list[str]:
    """Return the joints of a chain, given those from the root to each of its ends."""
    shared = sum(a == b for a, b in zip(to_base, to_tip, strict=False))
    if shared == len(to_base):
        return to_tip[shared:]
    # From one limb to another, MoveIt also takes the joint above the link where they meet.
    return to_base[max(shared - 1, 0) :] + to_tip[shared:]


def _name(element: Element, key: str, known: Collection[str], urdf: Urdf) -> str:
    """Return the name in an attribute, without the robot's name that HPP puts before it."""
    given = attribute(element, key)
    return given if given in known else given.removeprefix(f"{urdf.name}/")


def read_srdf(document: Document, urdf: Urdf) -> Srdf:
    """Read an SRDF. What it says of links and joints that the URDF lacks is void, as in MoveIt."""
    with located(document):
        robot = read_robot(document)
        if robot.find("link") is not None:
            raise InputError("is a URDF, where an SRDF is expected")
        refuse_misspelt(robot, _TAGS, ())
        links, joints = set(urdf.links), {joint.name for joint in urdf.joints}

        def names(tag: str, key: str, known: Collection[str]) -> list[str]:
            return [_name(element, key, known, urdf) for element in robot.findall(tag)]

        def pairs(tag: str) -> frozenset[LinkPair]:
            ends = names(tag, "link1", links), names(tag, "link2", links)
            return frozenset(map(frozenset, zip(*ends, strict=True)))

        ignored = set(names("disable_default_collisions", "link", links))
        by_default = frozenset(map(frozenset, itertools.product(ignored & links, links)))
        disabled = pairs("disable_collisions")
        enabled = pairs("enable_collisions") - disabled
        groups: dict[str, Element] = {}
        for group in robot.findall("group"):
            groups.setdefault(attribute(group, "name"), group)  # MoveIt keeps the first.
        virtual = _virtual_joint(robot, urdf)
        passive = names("passive_joint", "name", joints)
        return Srdf(
            source=str(document),
            groups=groups,
            exempt=(by_default - enabled) | disabled if disabled or ignored else None,
            enabled=enabled,
            passive=frozenset(with_parts(passive, [*virtual.get("base", ()), *urdf.joints])),
            properties={
                (attribute(item, "joint_name"), attribute(item, "property_name")): value
                for item in robot.findall("joint_property")
                if (value := item.get("value", "").strip())
            },
            virtual_names=frozenset(names("virtual_joint", "name", ())) - joints,
            postures=tuple(robot.findall("group_state")),
            **virtual,
        )


def _virtual_joint(robot: Element, urdf: Urdf) -> dict:
    """Return the fields of ``Srdf`` for the first virtual joint on the root, as MoveIt takes it."""
    found: dict = {}
    for element in robot.findall("virtual_joint"):
        name, world = attribute(element, "name"), attribute(element, "parent_frame")
        child = element.get("child_link", urdf.root).strip()
        if child in (urdf.root, f"{urdf.name}/{urdf.root}"):
            kind = element.get("type", "").strip().lower()
            kind = kind if kind in ("planar", "floating") else "fixed"
            found = {"virtual_joint": name, "virtual_joint_type": kind, "world": world}
            root = world.lstrip("/")
            while root in urdf.links:
                root += " frame"
            joint = Joint(name, kind, root, urdf.root, np.eye(4), np.eye(3)[2], UNLIMITED, name)
            return found if kind == "fixed" else found | {"base": tuple(parts_of(joint))}
        # A virtual joint on another link moves nothing. Its parent names the root's frame only
        # if that link lies at the root.
        if not found:
            found = {"virtual_joint": name, "virtual_joint_type": "fixed"}
            at_rest = urdf.link_poses(defaultdict(float))
            if np.allclose(at_rest.get(child, np.eye(4)), np.eye(4), rtol=0, atol=1e-9):
                found["world"] = world
    return found

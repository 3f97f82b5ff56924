"""The SRDF reader: planning groups, exempt link pairs, postures and the virtual joint."""

import itertools
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.files import FilePath
from mlsbmp.robots.urdf import Urdf
from mlsbmp.robots.xml_file import attribute, read_robot
from mlsbmp.values import number

LinkPair = frozenset[str]


@dataclass(frozen=True, eq=False)
class Srdf:
    """What an SRDF adds to a URDF. The default is a robot that has none.

    Attributes:
        source: The file, for messages.
        groups: Each group's element. It is read when used, so a broken group harms no other.
        exempt: Link pairs that may touch; None if the file says nothing about collisions.
        passive: Joints that no group plans.
        virtual_joint: The name of the joint between the world and the root link.
        world: The name of the world's frame.
        postures: The ``group_state`` elements, which are also read when used.
    """

    source: str = ""
    groups: dict[str, Element] = field(default_factory=dict)
    exempt: frozenset[LinkPair] | None = None
    passive: frozenset[str] = frozenset()
    virtual_joint: str | None = None
    world: str = "world"
    postures: tuple[Element, ...] = ()

    def posture(self, name: str) -> dict[str, float]:
        """Return the joint values of a ``group_state``; of all, if several groups have the name."""
        with located(self.source or "the robot has no SRDF"):
            if not (found := [own for own in self.postures if own.get("name") == name]):
                raise unknown("group_state", name, {own.get("name", "") for own in self.postures})
            return {
                attribute(joint, "name"): number(joint.get("value"), f"a value of {name!r}")
                for own in found
                for joint in own.findall("joint")
                if joint.get("name") != self.virtual_joint
            }

    def group_joints(self, group: str, urdf: Urdf) -> set[str]:
        """Return the names of a group's joints, fixed and mimic joints among them."""
        if not self.source:
            raise InputError(f"group {group!r} needs an SRDF; without one, name the joints")
        joints = {joint.name: joint.name for joint in urdf.joints}
        above = {joint.child: joint for joint in urdf.joints}
        links = {link: link for link in urdf.links}

        def name(element: Element, key: str, kind: str, known: dict[str, str]) -> str:
            given = attribute(element, key)
            for spelling in (given, given.removeprefix(f"{urdf.name}/")):  # As HPP writes them.
                if spelling in known:
                    return spelling
            raise unknown(kind, given, known)

        found, pending = set(), [group]
        for current in pending:
            with located(self.source):
                if current not in self.groups:
                    raise unknown("group", current, self.groups)
            with located(f"{self.source}: group {current!r}"):
                for item in self.groups[current]:
                    if item.tag == "group" and attribute(item, "name") not in pending:
                        pending.append(attribute(item, "name"))
                    elif item.tag == "joint" and item.get("name") != self.virtual_joint:
                        found.add(name(item, "name", "joint", joints))
                    elif (
                        item.tag == "link" and (link := name(item, "name", "link", links)) in above
                    ):
                        found.add(above[link].name)
                    elif item.tag == "chain":
                        base, link = (
                            name(item, k, "link", links) for k in ("base_link", "tip_link")
                        )
                        while link != base:
                            if link not in above:
                                raise InputError(f"its chain's tip is not below {base!r}")
                            found.add(above[link].name)
                            link = above[link].parent
        return found - self.passive


def read_srdf(path: FilePath, urdf: Urdf) -> Srdf:
    """Read an SRDF. Exemptions of links that the URDF lacks exempt nothing, as in MoveIt."""
    with located(path):
        robot = read_robot(path)
        if robot.find("link") is not None:
            raise InputError("is a URDF, where an SRDF is expected")

        def link(element: Element, key: str) -> str:
            given = attribute(element, key)
            return given if given in links else given.removeprefix(f"{urdf.name}/")

        def pairs(tag: str) -> set[LinkPair]:
            return {frozenset((link(e, "link1"), link(e, "link2"))) for e in robot.findall(tag)}

        links = set(urdf.links)
        ignored = {link(e, "link") for e in robot.findall("disable_default_collisions")}
        by_default = {frozenset(pair) for pair in itertools.product(ignored & links, links)}
        exempt = (by_default - pairs("enable_collisions")) | pairs("disable_collisions")
        virtual = robot.find("virtual_joint")
        return Srdf(
            source=str(path),
            groups={attribute(group, "name"): group for group in robot.findall("group")},
            exempt=frozenset(exempt) if exempt or ignored else None,
            passive=frozenset(attribute(e, "name") for e in robot.findall("passive_joint")),
            virtual_joint=None if virtual is None else attribute(virtual, "name"),
            world="world" if virtual is None else attribute(virtual, "parent_frame"),
            postures=tuple(robot.findall("group_state")),
        )

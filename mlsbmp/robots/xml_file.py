"""What the URDF and SRDF readers share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from xml.etree.ElementTree import Element

from mlsbmp._support import files, loose_xml
from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array

MAX_MEGABYTES, MAX_TAGS = 16, 250_000
MAX_NAMED = 2000

_PARTS_OF_A_ROBOT = (
    *("robot", "link", "joint", "collision"),
    *("group", "virtual_joint", "passive_joint", "disable_collisions", "enable_collisions"),
)
_MACROS = re.compile(rb"xacro:\w|xmlns:\w+=.[^ ]*xacro|\$[{(]")


@dataclass(frozen=True)
class Document:
    """A URDF or an SRDF as a user gives it.

    Attributes:
        source: The file, or its text.
        packages: The folders of any packages that are not found by themselves.
        mappings: The arguments for xacro, which runs the Python expressions in a document. So it
            gets only files that are named .xacro, unless this is given.
    """

    source: files.FilePath
    packages: Mapping[str, Path] = field(default_factory=dict)
    mappings: Mapping[str, str] | None = None

    @property
    def text(self) -> str | None:
        """What was given in place of a file's name, if anything."""
        source = self.source
        return source if isinstance(source, str) and "<" in source and ">" in source else None

    @property
    def file(self) -> Path:
        """Where it lies. A text counts as a file in the working folder."""
        return Path("robot") if self.text else files.as_path(self.source)

    def __str__(self) -> str:
        return "the given text" if self.text else str(self.source)

    def content(self) -> bytes:
        """Return its XML, with any macros expanded."""
        if text := self.text:  # Its declaration may name the encoding of the file that it was in.
            content = re.sub(r"<\?xml\s[^>]*>", "", text).encode(errors="replace")
        else:
            content = files.read(self.source, MAX_MEGABYTES)
        is_xacro = self.mappings is not None or self.file.suffix.lower() == ".xacro"
        if is_xacro and _MACROS.search(content):
            from mlsbmp.robots.xacro_file import expanded

            content = expanded(content, self.file, self.packages, self.mappings or {})
        if len(content) > MAX_MEGABYTES * 2**20:
            raise InputError(f"is larger than the limit of {MAX_MEGABYTES} MB")
        return content


def read_robot(document: Document) -> Element:
    """Return the <robot> element. Tags keep their prefixes, unless <robot> has the same."""
    content = document.content()
    if content.count(b"<") > MAX_TAGS:
        raise InputError(f"has more than the limit of {MAX_TAGS:,} tags")
    roots = loose_xml.parse(content)
    robot = next((root for root in roots if root.tag.rpartition(":")[2] == "robot"), None)
    if robot is None:
        found = f"its outermost element is <{roots[0].tag}>" if roots else "it has no XML element"
        raise InputError(f"has no <robot>: {found}")
    elements = [element for root in roots for element in root.iter()]
    attributes = (item for element in elements for item in element.items())
    declared = (name for name, uri in attributes if name.startswith("xmlns:") and "xacro" in uri)
    macro_prefixes = {"xacro", *(name.removeprefix("xmlns:") for name in declared)}
    prefix = robot.tag.removesuffix("robot")
    for element in elements:
        if element.tag.rpartition(":")[0] in macro_prefixes:
            cure = "to have xacro expand it, give mappings={}, or a file whose name ends in .xacro"
            raise InputError(f"holds <{element.tag}>; {cure}")
        element.tag = element.tag.removeprefix(prefix)
    for root in roots:  # urdfdom would pass over these, and part of the robot would be missing.
        if root is not robot and root.tag in _PARTS_OF_A_ROBOT:
            cure = "move it inside, or remove it"
            raise InputError(f"has a <{root.tag}> outside its <robot>; {cure}")
    return robot


def attribute(element: Element, name: str) -> str:
    """Return an attribute that has to be there."""
    if not (value := element.get(name, "").strip()):
        raise InputError(f"<{element.tag}> has no {name!r} attribute")
    return value


def child(element: Element, tag: str) -> Element:
    """Return a child that has to be there."""
    if (found := element.find(tag)) is None:
        raise InputError(f"<{element.tag}> has no <{tag}>")
    return found


def refuse_misspelt(element: Element, tags: tuple[str, ...], attributes: tuple[str, ...]) -> None:
    """Refuse near misses of the given names, which would otherwise be taken for extensions."""
    for given, known in (([item.tag for item in element], tags), (element.keys(), attributes)):
        for name in dict.fromkeys(given):
            if name not in known and (meant := get_close_matches(name.lower(), known, 1, 0.9)):
                raise InputError(f"<{element.tag}> has {name!r}, where {meant[0]!r} is meant")


def by_name(robot: Element, tag: str) -> dict[str, Element]:
    """Return the children of one tag, such as the links, by their names."""
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        if found.setdefault(name := attribute(element, "name"), element) is not element:
            raise InputError(f"{tag} {name!r} is defined twice")
        if len(found) > MAX_NAMED:
            raise InputError(f"has more than the limit of {MAX_NAMED} <{tag}> elements")
    return found


def triple(element: Element, name: str, default: str = "") -> Array:
    """Return an attribute of three numbers. Without a default, it has to be there."""
    text = element.get(name, default) if default else attribute(element, name)
    # PyBullet takes "1, 2, 3". A comma without a space may be a decimal one, and is refused.
    return numbers(re.sub(r",\s", " ", text).split(), (3,), f"<{element.tag} {name}>")


def origin_of(element: Element) -> Array:
    """Return the 4x4 pose that an element's <origin> gives it."""
    origin, *others = element.findall("origin") or [Element("origin")]
    if any(other.attrib != origin.attrib for other in others):
        raise InputError(f"<{element.tag}> has more than one <origin>, and they differ")
    refuse_misspelt(origin, (), ("xyz", "rpy"))
    if "quat_xyzw" in origin.attrib:
        if triple(origin, "rpy", "0 0 0").any():
            raise InputError("<origin> has both rpy and quat_xyzw; give one of them")
        orientation = origin.attrib["quat_xyzw"].split()
        return poses.from_quaternion(triple(origin, "xyz", "0 0 0"), orientation)
    return poses.from_rpy(triple(origin, "xyz", "0 0 0"), triple(origin, "rpy", "0 0 0"))

"""What the URDF and SRDF readers share."""

import re
import shlex
from difflib import get_close_matches
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from mlsbmp import files
from mlsbmp.errors import InputError

MAX_MEGABYTES, MAX_TAGS = 16, 250_000


class _WithoutDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, public_id: str | None, system_id: str | None) -> None:
        raise InputError("a <!DOCTYPE> is not allowed; expand its entities and remove it")


def _expand(path: files.FilePath) -> str:
    """xacro runs the file's own Python expressions, and needs a ROS workspace to find packages."""
    file = Path(path)
    plain = file.with_suffix("") if Path(file.stem).suffix else file.with_suffix(".urdf")
    plain = plain if file.suffix.lower() == ".xacro" else file.with_stem(f"{file.stem}_expanded")
    return f"expand it first with: {shlex.join(['xacro', str(file), '-o', str(plain)])}"


def read_robot(path: files.FilePath) -> Element:
    """Return a file's <robot> element, with namespaces taken off the tags."""
    content = files.read(path, MAX_MEGABYTES)
    if Path(path).suffix.lower() == ".xacro" and re.search(rb"<xacro:|\$[{(]", content):
        raise InputError(f"is a xacro file; {_expand(path)}")
    if content.count(b"<") > MAX_TAGS:
        raise InputError(f"has more than the limit of {MAX_TAGS:,} tags")
    try:
        # Editors and templates often leave a blank line above the XML declaration.
        parser = ElementTree.XMLParser(target=_WithoutDoctype())
        root = ElementTree.fromstring(content.lstrip(), parser)
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError(f"its encoding cannot be read ({error}); save it as UTF-8") from error
    except ElementTree.ParseError as error:
        raise InputError(f"is not well-formed XML: {error}") from error
    for element in root.iter():
        namespace, _, element.tag = element.tag.rpartition("}")
        if "xacro" in namespace:
            raise InputError(f"holds <xacro:{element.tag}>; {_expand(path)}")
    if root.tag != "robot":
        raise InputError(f"its outermost element is <{root.tag}>, not <robot>")
    return root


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

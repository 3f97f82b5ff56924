"""Refusing a mesh of too many triangles before it is parsed, which could take minutes."""

import functools
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp.errors import InputError

MAX_MEGABYTES = 256
MAX_TRIANGLES = 2_000_000
MAX_TAGS = 5_000_000  # Room for a <p> and a </p> for each triangle.

_CHUNK = 1 << 22


def check_count(triangles: int) -> None:
    """Refuse a mesh of more than ``MAX_TRIANGLES``."""
    if triangles > MAX_TRIANGLES:
        raise InputError(f"the mesh has more than the limit of {MAX_TRIANGLES:,} triangles")


def check_bytes(content: bytes, suffix: str) -> None:
    """Refuse an STL or OBJ file with too many triangles, or a DAE file with too many tags."""
    if suffix == ".dae" and content.count(b"<") > MAX_TAGS:
        raise InputError(f"has more than the limit of {MAX_TAGS:,} tags")
    if len(content) < 2 * MAX_TRIANGLES or suffix not in (".stl", ".obj"):
        return
    count = int.from_bytes(content[80:84], "little")
    if suffix == ".stl" and len(content) == 84 + 50 * count:
        return check_count(count)
    count = end = 0
    while end < len(content):  # In whole lines, each with the line end before it.
        first, end = end, content.find(b"\n", end + _CHUNK) % (len(content) + 1)
        chunk = content[first:end].lower()
        count += chunk.count(b"endfacet") if suffix == ".stl" else _fans(chunk)
        check_count(count)


def _fans(chunk: bytes) -> int:
    """Count the triangles in part of an OBJ file: for each face, its line's words less three."""
    if b"f" not in chunk:
        return 0
    letters = np.frombuffer(chunk, np.uint8)
    ends, blank = np.flatnonzero(letters[:-2] == ord("\n")), letters <= ord(" ")
    words = np.add.reduceat(blank[:-1] & ~blank[1:], ends, dtype=np.int32)
    return int((words - 3)[(letters[ends + 1] == ord("f")) & blank[ends + 2]].clip(0).sum())


def check_instances(root: Element) -> None:
    """Refuse a DAE document that would have too many faces once its instances are expanded.

    Each instance counts as one more face, so that instances of empty nodes cannot multiply
    unchecked.
    """
    named = {f"#{element.get('id')}": element for element in root.iterfind(".//*[@id]")}

    @functools.cache
    def size(element: Element) -> int:
        if element.tag in ("triangles", "polylist", "polygons", "tristrips", "trifans"):
            return int(element.get("count", 0))
        target = named.get(element.get("source" if element.tag == "skin" else "url", ""))
        return sum(map(size, element)) + (0 if target is None else 1 + size(target))

    check_count(sum(map(size, root.iterfind("library_visual_scenes"))))

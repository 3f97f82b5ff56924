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
    if triangles > MAX_TRIANGLES:
        raise InputError(f"the mesh has more than the limit of {MAX_TRIANGLES:,} triangles")


def check_bytes(content: bytes, suffix: str) -> None:
    """Count the triangles that an STL or OBJ file holds at least, or a DAE file's tags."""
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
        check_count(
            count := count + (chunk.count(b"endfacet") if suffix == ".stl" else _fans(chunk))
        )


def _fans(chunk: bytes) -> int:
    """Return the triangles of an OBJ's faces: three fewer than the words of each line."""
    if b"f" not in chunk:
        return 0
    letters = np.frombuffer(chunk, np.uint8)
    ends, blank = np.flatnonzero(letters[:-2] == ord("\n")), letters <= ord(" ")
    words = np.add.reduceat(blank[:-1] & ~blank[1:], ends, dtype=np.int32)
    return int((words - 3)[(letters[ends + 1] == ord("f")) & blank[ends + 2]].clip(0).sum())


def check_instances(root: Element) -> None:
    """Count a DAE document's faces as often as they are placed. Each placing counts too."""
    named = {f"#{element.get('id')}": element for element in root.iterfind(".//*[@id]")}

    @functools.cache
    def size(element: Element) -> int:
        if element.tag in ("triangles", "polylist", "polygons", "tristrips", "trifans"):
            return int(element.get("count", 0))
        target = named.get(element.get("source" if element.tag == "skin" else "url", ""))
        return sum(map(size, element)) + (0 if target is None else 1 + size(target))

    check_count(sum(map(size, root.iterfind("library_visual_scenes"))))

"""Reading a mesh file as triangles, and refusing any file that cannot be read whole.

trimesh and pycollada are not used, because they pass over what they do not know, and cut every face
as if it were convex.
"""

import re
from array import array
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mlsbmp._support.loose_xml import text_of
from mlsbmp.errors import InputError, readable_as
from mlsbmp.geometry import dae_file, gltf_file, ply_file, polygons
from mlsbmp.protocols import Array


def parse(content: bytes, suffix: str, buffers: Sequence[bytes] = ()) -> Array:
    """Return a file's (n, 3, 3) triangles. Only DAE has a unit, and it is applied.

    Args:
        content: The file's bytes.
        suffix: Its suffix in lower case, such as ".stl".
        buffers: For glTF, the bytes of its buffers.
    """
    readers: dict[str, Callable[[bytes], Array]] = {
        ".stl": _stl,
        ".obj": _obj,
        ".dae": dae_file.triangles,
        ".ply": lambda data: _triangles(*ply_file.faces(data)),
        **dict.fromkeys(gltf_file.SUFFIXES, lambda data: gltf_file.triangles(data, buffers)),
    }
    if suffix not in readers:
        cure = "use STL, OBJ, DAE, PLY, GLB or glTF"
        raise InputError(f"{suffix!r} is not a supported mesh format; {cure}")
    # What overflows is refused below, so numpy need not warn of it.
    with readable_as(suffix[1:].upper()), np.errstate(all="ignore"):
        triangles = readers[suffix](content)
    if not len(triangles):
        raise InputError("holds no triangles: the file is empty, cut short or of another format")
    if not np.isfinite(triangles).all():
        raise InputError("has a transform that is not finite")
    return triangles


def _triangles(vertices: Array, indices: ArrayLike, sizes: ArrayLike) -> Array:
    """Cut faces into triangles, given all their indices in a row and each one's size."""
    corners = polygons.corners_at(vertices, np.asarray(indices, dtype=int))
    return polygons.triangulate(corners, np.asarray(sizes, dtype=int))


_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
_STL_NAME = re.compile(r"\b(end ?)?solid(?:(?!\bfacet\s+normal\b|\bendsolid).)*+")
_STL_LOOP = re.compile(r"\bloop\s(.*?)(?:\bend ?loop\b|\Z)", re.DOTALL)


def _stl(content: bytes) -> Array:
    # The length tells binary from text: a binary header may begin with "solid" too.
    count = int.from_bytes(content[80:84], "little")
    if len(content) == 84 + _STL_FACET.itemsize * count:
        corners = np.frombuffer(content, _STL_FACET, count, 84)["corners"].reshape(-1, 3)
        return polygons.corners_at(corners.astype(float), np.arange(3 * count).reshape(-1, 3))
    text = text_of(content).lower().rstrip("\0")
    if "\0" in text:
        expected = f"a binary STL of {count} triangles has {84 + _STL_FACET.itemsize * count} bytes"
        raise InputError(f"is cut short or damaged: {expected}, but this has {len(content)}")
    text = _STL_NAME.sub(lambda name: "endsolid " if name[1] else "solid ", text)
    if "loop" in text and not text.rpartition("loop")[2].rstrip().endswith("endsolid"):
        raise InputError("is cut short: it does not end with 'endsolid'")
    coordinates, sizes = array("d"), []
    for loop in _STL_LOOP.finditer(text):
        words = loop[1].split()
        if len(words) < 12 or len(words) % 4 or set(words[::4]) != {"vertex"}:
            raise InputError(f"cannot read the facet {' '.join(words[:16])!r}")
        sizes.append(len(words) // 4)
        del words[::4]
        coordinates.extend(map(float, words))
    facets = text.count("facet") - text.count("endfacet") - text.count("end facet")
    if facets != len(sizes) or text.count("vertex") != sum(sizes):
        raise InputError(f"only {len(sizes)} of its {facets} facets have their vertices in a loop")
    return _triangles(np.reshape(coordinates, (-1, 3)), np.arange(sum(sizes)), sizes)


def _obj(content: bytes) -> Array:
    coordinates, indices, sizes = array("d"), array("q"), []
    text = text_of(content).lower()
    if "\0" in text:
        raise InputError("is damaged or of another format: it holds zero bytes")
    # Comments go first, as one that ends in a backslash does not continue.
    for line in re.sub(r"\\[ \t]*\n", " ", re.sub("#.*", "", text)).split("\n"):
        keyword, *words = line.split() or [""]
        if keyword == "v":
            coordinates.extend(map(float, words[:3]))
            # Six or seven numbers end in a colour. Programs disagree on what a fourth alone means.
            if len(words) < 3 or (len(words) == 4 and float(words[3]) != 1):
                raise InputError(f"the vertex {line.strip()!r} must have three coordinates")
        elif keyword in ("f", "fo"):
            given = [int(word.partition("/")[0]) for word in words]
            if 0 in given:
                raise InputError(f"cannot read the face {line.strip()!r}")
            count = len(coordinates) // 3
            indices.extend(index - 1 if index > 0 else count + index for index in given)
            sizes.append(len(given))
        elif keyword == "surf":
            raise InputError("free-form surfaces are not supported; export triangles")
        elif keyword == "call":
            raise InputError("'call' of another file is not supported; export one file")
        elif re.match(r"[vf][-+.,\d]", keyword):
            raise InputError(f"cannot read the line {line.strip()!r}")
    # A face of two corners is a line, unless the file breaks off there.
    if sizes and sizes[-1] < 3 and not text.endswith("\n"):
        raise InputError("is cut short within its last face")
    return _triangles(np.reshape(coordinates, (-1, 3)), indices, sizes)

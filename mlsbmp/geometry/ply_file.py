"""The points or the faces of a PLY file.

trimesh's reader takes an empty row for a point, passes over rows that are left at the end, and
fails on the empty elements and uneven lists that PCL writes.
"""

import codecs
import itertools
import re
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from mlsbmp._support import files
from mlsbmp.errors import InputError, located, readable_as
from mlsbmp.geometry.cloud import MAX_POINTS
from mlsbmp.geometry.mesh_sizes import MAX_MEGABYTES, check_count
from mlsbmp.protocols import Array

_HEADER = re.compile(rb"\s*ply\s.{0,65536}?[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", re.I | re.S)
_BYTE_ORDERS = {b"binary_little_endian": "<", b"binary_big_endian": ">"}
_SPELLINGS = {  # By the type's code, which is the same in numpy and in ``struct``.
    "b": b"char int8",
    "B": b"uchar uint8",
    "h": b"short int16",
    "H": b"ushort uint16",
    "i": b"int int32",
    "I": b"uint uint32",
    "q": b"int64",
    "Q": b"uint64",
    "e": b"float16",
    "f": b"float float32",
    "d": b"double float64",
}
_CODES = {word: code for code, words in _SPELLINGS.items() for word in words.split()}
_SIZES = {word: struct.calcsize(f"<{code}") for word, code in _CODES.items()}


class _Element:
    """An element of the header, such as "vertex" or "face", from its lines."""

    def __init__(self, lines: list[bytes]) -> None:
        self.name, count = lines[0].split()[:2]
        self.count = int(count)
        self.properties = [line.split() for line in lines[1:] if line.startswith(b"property ")]


def read_points(path: files.FilePath) -> Array:
    """Return the (n, 3) vertices of a text or binary file, or refuse it if any is missing."""
    with located(path), readable_as("PLY"):
        return _vertices(*_parts(files.read(path, MAX_MEGABYTES)))


def faces(content: bytes) -> tuple[Array, list[int], list[int]]:
    """Return the (n, 3) vertices, the indices of all faces in a row, and each face's size."""
    elements, body, order = _parts(content)
    counts = {element.name: element.count for element in elements}
    if counts.get(b"tristrips"):
        raise InputError("'element tristrips' is not supported; export faces")
    if not counts.get(b"face"):
        raise InputError("has no faces; add points alone with add_cloud")
    check_count(counts[b"face"])
    vertices, indices, sizes = _vertices(elements, body, order), list[int](), []
    rows = _binary_rows(elements, body, order) if order else _text_rows(elements, body)
    for row in rows:
        if (corners := row.get(b"vertex_indices", row.get(b"vertex_index"))) is not None:
            indices += map(int, corners)
            sizes.append(len(corners))
    if len(sizes) < counts[b"face"]:
        raise InputError("its faces have no list property 'vertex_indices'")
    return vertices, indices, sizes


def _parts(content: bytes) -> tuple[list[_Element], bytes, str]:
    """Return the header's elements, the body, and the body's byte order ("" for text)."""
    content = content.removeprefix(codecs.BOM_UTF8)
    if not (found := _HEADER.match(content)):
        raise InputError("is not a PLY file: it must begin with 'ply', and have an end_header")
    lines = [b" ".join(line.split()) for line in found[0].lower().splitlines()]
    lines = [line for line in lines if line and not line.startswith((b"comment", b"obj_info"))]
    header = b"\n".join([*lines, b""])
    if not re.search(rb"^element vertex (\d{1,18})$", header, re.M):
        raise InputError("has no 'element vertex' with a count")
    elements = [_Element(part.splitlines()) for part in header.split(b"\nelement ")[1:]]
    order = "" if b"format ascii" in header else _BYTE_ORDERS[header.split()[2]]
    return elements, content[found.end() :], order


def _vertices(elements: list[_Element], body: bytes, order: str) -> Array:
    count = next(element.count for element in elements if element.name == b"vertex")
    if count > MAX_POINTS:
        raise InputError(f"has more than the limit of {MAX_POINTS:,} points")
    if not count:
        return np.empty((0, 3))
    names = [words[-1].decode("latin-1") for words in elements[0].properties]
    if elements[0].name != b"vertex" or not {*"xyz"} <= {*names}:
        raise InputError("its first element must be 'vertex', with the properties x, y and z")
    return _from_bytes(elements, body, names, order) if order else _from_text(elements, body, names)


def _from_text(elements: list[_Element], body: bytes, names: list[str]) -> Array:
    rows = [row for row in body.splitlines() if row.strip()]
    if len(rows) != (declared := sum(element.count for element in elements)):
        raise InputError(f"has {len(rows)} rows, but its header declares {declared}")
    table = np.loadtxt(rows[: elements[0].count], ndmin=2)
    if table.shape[1] != len(names):
        raise InputError(f"its rows have {table.shape[1]} values, but {len(names)} are declared")
    return table[:, [names.index(axis) for axis in "xyz"]]


def _from_bytes(elements: list[_Element], body: bytes, names: list[str], order: str) -> Array:
    least, lists = 0, False
    for element in elements:
        for words in element.properties:
            listed = words[1] == b"list"  # A list takes at least the room of its length.
            least += element.count * _SIZES[words[1 + listed]]
            lists |= listed and element.count > 0
    if len(body) < least or (not lists and body[least:].strip()):
        raise InputError(f"has {len(body)} bytes of data, but its PLY header declares {least}")
    if any(words[1] == b"list" for words in elements[0].properties):
        raise InputError("its vertices have a list property; export them without it")
    kinds = [order + _CODES[words[1]] for words in elements[0].properties]
    table = np.frombuffer(body, np.dtype({"names": names, "formats": kinds}), elements[0].count)
    return np.column_stack([table[axis] for axis in "xyz"]).astype(float)


def _text_rows(elements: list[_Element], body: bytes) -> Iterator[dict[bytes, Sequence]]:
    """Yield each row after the vertices, as the values of its properties by their names."""
    lines = (line for line in body.splitlines() if line.strip())
    for element in elements:
        for line in itertools.islice(lines, element.count):
            if element is elements[0]:
                continue
            words, row, at = line.split(), dict[bytes, Sequence](), 0
            for declared in element.properties:
                listed = declared[1] == b"list"
                end = at + 1 + (int(words[at]) if listed else 0)
                row[declared[-1]], at = words[at + listed : end], end
            if at != len(words):
                raise InputError(f"the row {line.decode('latin-1')!r} must have {at} values")
            yield row


def _binary_rows(elements: list[_Element], body: bytes, order: str) -> Iterator[dict]:
    """Yield each row after the vertices, as the values of its properties by their names."""
    at = 0

    def take(kind: bytes, count: int) -> tuple:
        nonlocal at
        if (at := at + count * _SIZES[kind]) > len(body):
            raise InputError("is cut short: it holds fewer rows than its header declares")
        return struct.unpack_from(f"{order}{count}{_CODES[kind]}", body, at - count * _SIZES[kind])

    for element in elements:
        if element is elements[0] or not element.properties:
            at += element.count * sum(_SIZES[words[1]] for words in element.properties)
            continue
        for _ in range(element.count):
            yield {
                words[-1]: take(words[-2], take(words[2], 1)[0] if words[1] == b"list" else 1)
                for words in element.properties
            }
    if body[at:].strip():
        raise InputError(f"has {len(body)} bytes of data, but its PLY header declares {at}")

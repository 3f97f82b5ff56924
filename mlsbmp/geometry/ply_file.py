"""The points of a PLY file.

trimesh's reader takes an empty row for a point, passes over rows that are left at the end, and
fails on the empty elements and uneven lists that PCL writes. Only the vertices are wanted here.
"""

import codecs
import re

import numpy as np

from mlsbmp import files
from mlsbmp.errors import InputError, located
from mlsbmp.geometry.cloud import MAX_POINTS
from mlsbmp.protocols import Array

MAX_MEGABYTES = 256

_HEADER = re.compile(rb"\s*ply\s.{0,65536}?[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", re.I | re.S)
_BYTE_ORDERS = {b"binary_little_endian": "<", b"binary_big_endian": ">"}
_SPELLINGS = {
    "i1": b"char int8",
    "u1": b"uchar uint8",
    "i2": b"short int16",
    "u2": b"ushort uint16",
    "i4": b"int int32",
    "u4": b"uint uint32",
    "i8": b"int64",
    "u8": b"uint64",
    "f2": b"float16",
    "f4": b"float float32",
    "f8": b"double float64",
}
_TYPES = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}


def read_points(path: files.FilePath) -> Array:
    """Return the (n, 3) vertices of a text or binary file, or refuse it if any is missing."""
    with located(path):
        content = files.read(path, MAX_MEGABYTES).removeprefix(codecs.BOM_UTF8)
        if not (found := _HEADER.match(content)):
            raise InputError("is not a PLY file: it must begin with 'ply', and have an end_header")
        lines = [b" ".join(line.split()) for line in found[0].lower().splitlines()]
        lines = [line for line in lines if line and not line.startswith((b"comment", b"obj_info"))]
        header, body = b"\n".join([*lines, b""]), content[found.end() :]
        if not (declared := re.search(rb"^element vertex (\d{1,18})$", header, re.M)):
            raise InputError("has no 'element vertex' with a count")
        if (count := int(declared[1])) > MAX_POINTS:
            raise InputError(f"has more than the limit of {MAX_POINTS:,} points")
        if not count:
            return np.empty((0, 3))
        elements = [own.splitlines() for own in header.split(b"\nelement ")[1:]]
        names = [line.split()[-1].decode("latin-1") for line in _properties(elements[0])]
        if not elements[0][0].startswith(b"vertex ") or not {*"xyz"} <= {*names}:
            raise InputError("its first element must be 'vertex', with the properties x, y and z")
        try:
            if b"format ascii" in header:
                return _from_text(elements, body, count, names)
            order = _BYTE_ORDERS[header.split()[2]]
            return _from_bytes(elements, body, count, names, order)
        except InputError:
            raise
        except (ValueError, LookupError) as error:
            raise InputError(f"is not a readable PLY file: {error!r}") from error


def _properties(element: list[bytes]) -> list[bytes]:
    return [line for line in element[1:] if line.startswith(b"property ")]


def _from_text(elements: list[list[bytes]], body: bytes, count: int, names: list[str]) -> Array:
    rows = [row for row in body.splitlines() if row.strip()]
    if len(rows) != (declared := sum(int(element[0].split()[1]) for element in elements)):
        raise InputError(f"has {len(rows)} rows, but its header declares {declared}")
    table = np.loadtxt(rows[:count], ndmin=2)
    if table.shape[1] != len(names):
        raise InputError(f"its rows have {table.shape[1]} values, but {len(names)} are declared")
    return table[:, [names.index(axis) for axis in "xyz"]]


def _from_bytes(
    elements: list[list[bytes]], body: bytes, count: int, names: list[str], order: str
) -> Array:
    least, lists = 0, False
    for element in elements:
        rows = int(element[0].split()[1])
        for words in map(bytes.split, _properties(element)):
            listed = words[1] == b"list"  # It takes at least the room of its length.
            least += rows * np.dtype(_TYPES[words[1 + listed]]).itemsize
            lists |= listed and rows > 0
    if len(body) < least or (not lists and body[least:].strip()):
        raise InputError(f"has {len(body)} bytes of data, but its PLY header declares {least}")
    if any(line.split()[1] == b"list" for line in _properties(elements[0])):
        raise InputError("its vertices have a list property; export them without it")
    kinds = [order + _TYPES[line.split()[1]] for line in _properties(elements[0])]
    table = np.frombuffer(body, np.dtype({"names": names, "formats": kinds}), count)
    return np.column_stack([table[axis] for axis in "xyz"]).astype(float)

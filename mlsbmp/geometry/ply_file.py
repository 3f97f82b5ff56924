"""The points of a PLY file."""

import codecs
import io
import re

import numpy as np

from mlsbmp import files
from mlsbmp.errors import InputError, located
from mlsbmp.geometry.cloud import MAX_POINTS
from mlsbmp.protocols import Array

MAX_MEGABYTES = 256

_HEADER = re.compile(rb"\s*ply\s.{0,65536}?[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", re.I | re.S)


def read_points(path: files.FilePath) -> Array:
    """Return the (n, 3) vertices of a text or binary file, or refuse it if any is missing."""
    from trimesh.exchange.ply import load_ply  # trimesh takes a second to import.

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
        try:
            if b"format ascii" in header:
                points = _from_text(header, body, count)
            else:
                points = load_ply(io.BytesIO(header + body), skip_materials=True)["vertices"]
        except InputError:
            raise
        except Exception as error:  # The parser raises whatever a damaged file runs into.
            raise InputError(f"is not a readable PLY file: {error}") from error
        if points.shape != (count, 3):
            raise InputError(f"only {len(points)} of its {count} points can be read")
        return points


def _from_text(header: bytes, body: bytes, count: int) -> Array:
    # trimesh takes an empty row for a point, and passes over rows that are left at the end.
    elements = header.split(b"\nelement ")[1:]
    names = [line.split()[-1] for line in elements[0].splitlines()[1:] if b"property" in line]
    if not elements[0].startswith(b"vertex ") or not {b"x", b"y", b"z"} <= {*names}:
        raise InputError("its first element must be 'vertex', with the properties x, y and z")
    rows = [row for row in body.splitlines() if row.strip()]
    if len(rows) != (declared := sum(int(element.split()[1]) for element in elements)):
        raise InputError(f"has {len(rows)} rows, but its header declares {declared}")
    table = np.loadtxt(rows[:count], ndmin=2)
    if table.shape[1] != len(names):
        raise InputError(f"its rows have {table.shape[1]} values, but {len(names)} are declared")
    return table[:, [names.index(axis) for axis in (b"x", b"y", b"z")]]

"""The triangles that the scene of a glTF 2.0 file places, as .gltf or .glb.

The file's axes are the link's, as in MoveIt and Pinocchio. glTF's own convention has y up.
"""

import base64
import functools
import json
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from mlsbmp._support import files
from mlsbmp.errors import InputError, located
from mlsbmp.geometry import polygons, poses
from mlsbmp.geometry.mesh_sizes import MAX_MEGABYTES, MAX_TRIANGLES, check_count
from mlsbmp.protocols import Array

SUFFIXES = (".glb", ".gltf")

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6  # The modes below these are points and lines.
_HARMLESS_EXTENSIONS = ("material", "texture", "light", "KHR_mesh_quantization")


def buffers(content: bytes, folder: Path) -> list[bytes]:
    """Return the bytes of each of a file's buffers, be they in the file or in others beside it."""
    document, binary = _chunks(content)
    found, total = [], 0
    for buffer in document.get("buffers", []):
        if (uri := buffer.get("uri")) is None:
            data = binary
        elif uri.startswith("data:"):
            data = base64.b64decode(uri.partition(",")[2])
        else:
            with located(f"its buffer {uri!r}"):
                data = files.read(folder / unquote(uri), MAX_MEGABYTES)
        if len(data) < buffer["byteLength"]:
            raise InputError(f"a buffer is cut short: {len(data)} of {buffer['byteLength']} bytes")
        if (total := total + len(data)) > MAX_MEGABYTES * 2**20:
            raise InputError(f"its buffers are larger than the limit of {MAX_MEGABYTES} MB")
        found.append(data)
    return found


def triangles(content: bytes, data: Sequence[bytes]) -> Array:
    """Return the (n, 3, 3) triangles, given the file and what ``buffers`` found for it."""
    document = _chunks(content)[0]
    if not document.get("scenes"):
        raise InputError("has no scene")
    return polygons.joined(_placed_meshes(document, data))


def _placed_meshes(document: dict[str, Any], data: Sequence[bytes]) -> Iterator[Array]:
    @functools.cache
    def mesh(index: int) -> Array:
        primitives = _item(document, "meshes", index)["primitives"]
        return polygons.joined(_primitive(document, data, item) for item in primitives)

    scene, seen = _item(document, "scenes", document.get("scene", 0)), set()
    pending = [(index, np.eye(4)) for index in scene.get("nodes", [])]
    while pending:
        index, matrix = pending.pop()
        node = _item(document, "nodes", index)
        with located(f"node {node.get('name', index)!r}"):
            if index in seen:
                raise InputError("it has two parents")
            seen.add(index)
            matrix = matrix @ _matrix(node)
            pending += [(child, matrix) for child in node.get("children", [])]
            if "mesh" not in node:
                continue
            _refuse_deformed(node, _item(document, "meshes", node["mesh"]))
            placed = polygons.transformed(mesh(node["mesh"]), matrix)
        yield placed


def _chunks(content: bytes) -> tuple[dict[str, Any], bytes]:
    """Return the JSON document, and the binary chunk if the file has one."""
    text, binary = content, b""
    if content.startswith(b"glTF"):
        if len(content) < 20 or len(content) < struct.unpack_from("<I", content, 8)[0]:
            raise InputError(f"is cut short after {len(content)} bytes")
        end = 20 + struct.unpack_from("<I", content, 12)[0]
        text, binary = content[20:end], content[end + 8 :]
    document = json.loads(text)
    if not str(version := document["asset"].get("version")).startswith("2"):
        raise InputError(f"is glTF {version}; export glTF 2.0")
    for name in document.get("extensionsRequired", []):
        if not any(word in name for word in _HARMLESS_EXTENSIONS):
            raise InputError(f"needs the extension {name}; export it without, and uncompressed")
    return document, binary


def _item(document: dict[str, Any], kind: str, index: int) -> dict[str, Any]:
    """Return an entry of one of the document's lists, such as "meshes", by a checked index."""
    items = document.get(kind, [])
    if not 0 <= index < len(items):
        raise InputError(f"refers to number {index} of its {len(items)} {kind}")
    return items[index]


def _refuse_deformed(node: dict[str, Any], mesh: dict[str, Any]) -> None:
    for name, present in (
        ("a skin", "skin" in node),
        ("a morph target with a weight", any(node.get("weights", mesh.get("weights", [])))),
        ("EXT_mesh_gpu_instancing", "EXT_mesh_gpu_instancing" in node.get("extensions", {})),
    ):
        if present:
            raise InputError(f"{name} is not supported; apply it to the mesh before exporting")


def _matrix(node: dict[str, Any]) -> Array:
    if "matrix" in node:
        return polygons.affine(np.array(node["matrix"], dtype=float).reshape(4, 4).T)
    position, orientation = node.get("translation", [0, 0, 0]), node.get("rotation", [0, 0, 0, 1])
    x, y, z = node.get("scale", [1, 1, 1])
    return poses.from_quaternion(position, orientation) @ np.diag([x, y, z, 1.0])


def _primitive(document: dict[str, Any], data: Sequence[bytes], primitive: dict[str, Any]) -> Array:
    if (mode := primitive.get("mode", _TRIANGLES)) in range(_TRIANGLES):
        return polygons.NO_TRIANGLES
    if "KHR_draco_mesh_compression" in primitive.get("extensions", {}):
        raise InputError("KHR_draco_mesh_compression is not supported; export it uncompressed")
    vertices = _accessor(document, data, primitive["attributes"]["POSITION"], "VEC3")
    indices = np.arange(len(vertices))
    if "indices" in primitive:
        indices = _accessor(document, data, primitive["indices"], "SCALAR")[:, 0]
    corners = polygons.corners_at(vertices, indices).astype(float)
    if mode == _TRIANGLES and len(corners) % 3 == 0:
        return corners.reshape(-1, 3, 3)
    if mode in (_STRIP, _FAN):
        return polygons.strip(corners) if mode == _STRIP else polygons.fan(corners)
    raise InputError(f"cannot read a primitive of mode {mode} with {len(corners)} corners")


def _accessor(document: dict[str, Any], data: Sequence[bytes], index: int, kind: str) -> np.ndarray:
    """Return an accessor's rows: of three numbers for the kind "VEC3", of one for "SCALAR"."""
    accessor = _item(document, "accessors", index)
    if accessor["type"] != kind:
        raise InputError(f"accessor {index} must be {kind}, but is {accessor['type']}")
    if accessor["count"] > 3 * MAX_TRIANGLES:
        check_count(accessor["count"])
    dtype, width = np.dtype(_TYPES[accessor["componentType"]]), 3 if kind == "VEC3" else 1

    def rows(place: dict[str, Any], dtype: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        view = _item(document, "bufferViews", place["bufferView"])
        _item(document, "buffers", view["buffer"])
        start = view.get("byteOffset", 0)
        stride = view.get("byteStride") or shape[1] * dtype.itemsize
        window = memoryview(data[view["buffer"]])[start : start + view["byteLength"]]
        offset = place.get("byteOffset", 0)
        end = offset + (shape[0] - 1) * stride + shape[1] * dtype.itemsize
        if min(start, offset, stride) < 0 or end > len(window):
            raise InputError(f"accessor {index} reaches outside its buffer")
        return np.ndarray(shape, dtype, window, offset, (stride, dtype.itemsize))

    if "bufferView" in accessor:
        values = rows(accessor, dtype, (accessor["count"], width))
    elif "sparse" in accessor:
        values = np.zeros((accessor["count"], width), dtype)
    else:
        raise InputError(f"accessor {index} has no data; export the file uncompressed")
    if sparse := accessor.get("sparse"):
        index_type = np.dtype(_TYPES[sparse["indices"]["componentType"]])
        changed = rows(sparse["indices"], index_type, (sparse["count"], 1))[:, 0]
        values = values.copy()
        values[changed] = rows(sparse["values"], dtype, (sparse["count"], width))
    if accessor.get("normalized") and dtype.kind != "f":
        return np.maximum(values / np.iinfo(dtype).max, -1.0)
    return values

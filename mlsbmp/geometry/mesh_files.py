"""STL, OBJ and DAE files to triangles, refusing any file that cannot be read whole."""

import io
import re
from typing import Any

import collada
import numpy as np
import trimesh

from mlsbmp.errors import InputError
from mlsbmp.geometry.mesh_sizes import check_instances
from mlsbmp.protocols import Array


def parse(content: bytes, suffix: str) -> tuple[Array, np.ndarray]:
    """Return (n, 3) vertices and (m, 3) faces. Only DAE has a unit, and it is applied."""
    readers = {".stl": _stl, ".obj": _obj, ".dae": _dae}
    if suffix not in readers:
        raise InputError(f"{suffix!r} is not a supported mesh format; use STL, OBJ or DAE")
    try:
        triangles = readers[suffix](content)
    except InputError:
        raise
    except Exception as error:  # The parsers raise whatever a damaged file runs into.
        raise InputError(f"is not a readable {suffix[1:].upper()} file: {error!r}") from error
    if not len(triangles):
        raise InputError("holds no triangles: the file is empty, cut short or of another format")
    vertices = np.asarray(triangles, dtype=float).reshape(-1, 3)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def _load(content: bytes, file_type: str, expected: int | None) -> Array:
    mesh = trimesh.load_mesh(io.BytesIO(content), file_type, process=False, skip_materials=True)
    if expected is not None and len(mesh.faces) != expected:
        raise InputError(f"only {len(mesh.faces)} of its {expected} triangles can be read")
    return mesh.triangles if len(mesh.faces) else np.empty((0, 3, 3))


def _text(content: bytes) -> str:
    # Names and comments may be in any encoding; the geometry is ASCII.
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace").read()


def _stl(content: bytes) -> Array:
    # The length tells binary from text: a binary header may begin with "solid" too.
    if len(content) == 84 + 50 * int.from_bytes(content[80:84], "little"):
        return _load(content, "stl", None)
    text = _text(content).lower()
    return _load(text.encode(), "stl", len(re.findall(r"^\s*facet\b", text, re.MULTILINE)))


def _obj(content: bytes) -> Array:
    # trimesh drops lines that are indented or use tabs, and misplaces relative indices in files
    # of several objects. So it gets positions and faces alone, in their plainest form.
    vertices: list[str] = []
    faces: list[str] = []
    expected = 0
    for line in _text(content).replace("\\\n", " ").splitlines():
        keyword, *words = line.partition("#")[0].lower().split() or [""]
        if keyword == "v":
            x, y, z = map(float, words[:3])
            vertices.append(f"v {x!r} {y!r} {z!r}")
        elif keyword == "f":
            given = [int(word.partition("/")[0]) for word in words]
            corners = [i if i >= 0 else len(vertices) + 1 + i for i in given]
            if len(corners) < 3 or min(corners) < 1:
                raise InputError(f"cannot read the face {line.strip()!r}")
            faces.append("f " + " ".join(map(str, corners)))
            expected += len(corners) - 2
        elif keyword == "surf":
            raise InputError("free-form surfaces are not supported; export triangles")
    return _load("\n".join([*vertices, *faces, ""]).encode(), "obj", expected)


def _dae(content: bytes) -> Array:
    # pycollada is called directly, because trimesh passes over geometry that fails to load.
    root = collada.xmlutil.etree.fromstring(content)
    check_instances(root)
    for parent in list(root.iter()):  # Appearance is the part that is often broken.
        for child in list(parent):
            if str(child.tag).rpartition("}")[2] in _APPEARANCE:
                parent.remove(child)
    document = collada.Collada(io.BytesIO(collada.xmlutil.etree.tostring(root)))
    if document.scene is None:
        raise InputError("has no <scene>")
    skins = (skin.geometry for skin in document.scene.objects("controller"))
    parts = [
        _dae_triangles(primitive)
        for geometry in (*document.scene.objects("geometry"), *skins)
        for primitive in geometry.primitives()
        if len(primitive) and not isinstance(primitive, collada.lineset.BoundLineSet)
    ]
    # <up_axis> is not applied, as in ROS: the file's axes are the link's.
    return np.concatenate([np.empty((0, 3, 3)), *parts]) * (document.assetInfo.unitmeter or 1.0)


_APPEARANCE = {
    *(f"library_{name}" for name in ("images", "effects", "materials", "lights", "cameras")),
    *("bind_material", "instance_light", "instance_camera"),
}


def _dae_triangles(primitive: Any) -> Array:
    triangles = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
    return triangles.vertex[triangles.vertex_index]

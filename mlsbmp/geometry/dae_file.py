"""The triangles that a COLLADA file's scene places.

Assimp, which reads meshes for ROS, is the reference. Where it disagrees with the standard about
where a surface lies, the file is refused. Materials, normals, lights and animations are not read.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp._support import loose_xml
from mlsbmp.errors import InputError, located
from mlsbmp.geometry import polygons, poses
from mlsbmp.geometry.mesh_sizes import check_instances
from mlsbmp.protocols import Array

_FACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
_NO_SURFACE_IN_MESH = ("source", "vertices", "lines", "linestrips", "extra")
_NO_SURFACE_IN_NODE = ("asset", "extra", "evaluate_scene", "instance_camera", "instance_light")
_TRANSFORM_SIZES = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3, "lookat": 9, "skew": 7}


def triangles(content: bytes) -> Array:
    """Return the (n, 3, 3) triangles in metres. As in ROS, <up_axis> is not applied."""
    roots = loose_xml.parse(content)
    for element in (element for root in roots for element in root.iter()):
        element.tag = element.tag.rpartition(":")[2]
    if [root.tag for root in roots] != ["COLLADA"]:
        raise InputError("must have one outermost element, <COLLADA>")
    check_instances(roots[0])
    return _Document(roots[0]).scene()


class _Document:
    """A document's elements by their ids. What is placed many times is read once."""

    def __init__(self, root: Element) -> None:
        self.root, self.unit = root, _unit(root, 1.0)
        self.by_id: dict[tuple[str, str], list[Element]] = defaultdict(list)
        for element in root.iterfind(".//*[@id]"):
            self.by_id[element.tag, f"#{element.get('id')}"].append(element)
        self.instance = functools.cache(self._node)
        self.geometry = functools.cache(self._geometry)
        self.positions = functools.cache(self._positions)
        self.floats = functools.cache(_counted_floats)
        self.unit_of = {  # A library's unit holds for all that is in it.
            element: unit
            for library in root
            if (unit := _unit(library, self.unit)) != self.unit
            for element in library.iter()
        }

    def scene(self) -> Array:
        instances = self.root.findall("scene/instance_visual_scene")
        if not instances:
            raise InputError("has no <scene> with an <instance_visual_scene>")
        parts = (self.instance(self.target(item, "url", "visual_scene")) for item in instances)
        return polygons.joined(parts) * self.unit

    def target(self, element: Element, key: str, tag: str, mesh: Element | None = None) -> Element:
        """Return the ``tag`` element that the attribute ``key`` refers to.

        Exporters repeat ids, so among several matches those within ``mesh`` are preferred.
        """
        url = element.get(key, "").strip()
        found = self.by_id.get((tag, url), [])
        if len(found) > 1 and mesh is not None:
            found = [item for item in mesh.iter(tag) if f"#{item.get('id')}" == url]
        if len(found) != 1:
            matches = f"{len(found)} <{tag}> elements with that id"
            raise InputError(f"<{element.tag}> refers to {url!r}, but the file has {matches}")
        return found[0]

    def _check_unit(self, element: Element) -> None:
        # The standard applies an inner unit, and Assimp does not.
        if (unit := _unit(element, self.unit_of.get(element, self.unit))) != self.unit:
            raise InputError(
                f"<{element.tag}> {element.get('id', '')!r} has the <unit> {unit:g}, but the file "
                f"has {self.unit:g}; export it with one unit"
            )

    def _node(self, node: Element) -> Array:
        """Return the triangles in and below a node, in its parent's coordinates."""
        matrix = np.eye(4)
        for item in node:
            if item.tag in _TRANSFORM_SIZES:
                matrix = matrix @ _transform(item)
        if len(placed := polygons.joined(self._contents(node))):
            self._check_unit(node)
        return polygons.transformed(placed, matrix)

    def _contents(self, node: Element) -> Iterator[Array]:
        for item in node:
            if item.tag == "node":
                yield self._node(item)
            elif item.tag == "instance_node":
                yield self.instance(self.target(item, "url", "node"))
            elif item.tag == "instance_geometry":
                yield self.geometry(self.target(item, "url", "geometry"))
            elif item.tag == "instance_controller":
                yield self._controlled(self.target(item, "url", "controller"))
            elif item.tag not in (*_TRANSFORM_SIZES, *_NO_SURFACE_IN_NODE):
                raise InputError(f"<{item.tag}> in a <{node.tag}> is not supported")

    def _controlled(self, controller: Element) -> Array:
        """Return a skin's mesh at rest. Assimp leaves it so, and without its bind shape matrix."""
        advice = "apply it to the mesh before exporting"
        if (skin := controller.find("skin")) is None:
            raise InputError(f"a <controller> with a <morph> is not supported; {advice}")
        for matrix in skin.findall("bind_shape_matrix"):
            if not np.allclose(_floats(matrix), np.eye(4).ravel(), rtol=0, atol=1e-6):
                raise InputError(f"a <skin> with a <bind_shape_matrix> is not supported; {advice}")
        return self.geometry(self.target(skin, "source", "geometry"))

    def _geometry(self, geometry: Element) -> Array:
        self._check_unit(geometry)
        parts = []
        with located(f"geometry {geometry.get('id')!r}"):
            for mesh in geometry:
                if mesh.tag in ("asset", "extra"):
                    continue
                if mesh.tag != "mesh":
                    raise InputError(f"<{mesh.tag}> is not supported; export a <mesh>")
                for item in mesh:
                    if item.tag in _FACES:
                        parts.append(self._faces(item, mesh))
                    elif item.tag not in _NO_SURFACE_IN_MESH:
                        raise InputError(f"<{item.tag}> in a <mesh> is not supported")
        return polygons.joined(parts)

    def _faces(self, faces: Element, mesh: Element) -> Array:
        """Return the triangles of one of the elements in ``_FACES``."""
        for item in faces:
            if item.tag not in ("input", "vcount", "p", "ph", "extra"):
                raise InputError(f"<{item.tag}> in <{faces.tag}> is not supported")
        lists = [item for item in faces.iter() if item.tag in ("p", "h")]
        if not any((item.text or "").strip() for item in lists):
            _check_declared(faces, 0)
            return polygons.NO_TRIANGLES
        vertex = _input(faces, "VERTEX")
        vertices = self.positions(self.target(vertex, "source", "vertices", mesh), mesh)
        stride = 1 + max(_whole(item, "offset", 0) for item in faces.findall("input"))

        def corners(listed: Element) -> Array:
            indices = _integers(listed)
            if len(indices) % stride:
                raise InputError(f"a <p> has {len(indices)} indices, but a corner takes {stride}")
            return polygons.corners_at(vertices, indices[_whole(vertex, "offset", 0) :: stride])

        rings = [corners(item) for item in faces.findall("p")]
        joined = np.concatenate([np.empty((0, 3)), *rings])
        if faces.tag == "triangles":
            if any(len(ring) % 3 for ring in rings):
                raise InputError(f"<triangles> has {len(joined)} corners, not three for each")
            parts, count = [joined.reshape(-1, 3, 3)], len(joined) // 3
        elif faces.tag == "polylist":
            sizes = np.concatenate([np.empty(0, int), *map(_integers, faces.findall("vcount"))])
            if sizes.sum() != len(joined) or ((sizes < 0) | (sizes > len(joined))).any():
                counts = f"{len(joined)} corners, but its <vcount> has {sizes.sum()}"
                raise InputError(f"<polylist> has {counts}")
            parts, count = [polygons.triangulate(joined, sizes)], len(sizes)
        elif faces.tag == "polygons":
            sizes = np.array([len(ring) for ring in rings], dtype=int)
            parts, count = [polygons.triangulate(joined, sizes)], len(rings)
        else:
            cut = polygons.strip if faces.tag == "tristrips" else polygons.fan
            parts, count = [cut(ring) for ring in rings], len(rings)
        for holed in faces.findall("ph"):
            if len(outlines := holed.findall("p")) != 1:
                raise InputError(f"a <ph> needs one <p>, but has {len(outlines)}")
            holes = [corners(hole) for hole in holed.findall("h")]
            parts.append(polygons.with_holes(corners(outlines[0]), holes))
            count += 1
        result = polygons.joined(parts)
        # Some exporters count a strip's triangles instead of the strips.
        _check_declared(faces, len(result) if faces.tag in ("tristrips", "trifans") else count)
        return result

    def _positions(self, vertices: Element, mesh: Element) -> Array:
        """Return the (n, 3) positions that a <vertices> element stands for."""
        source = self.target(_input(vertices, "POSITION"), "source", "source", mesh)
        self._check_unit(source)
        if (accessor := source.find("technique_common/accessor")) is None:
            raise InputError(f"<source> {source.get('id')!r} has no <accessor>")
        values = self.floats(self.target(accessor, "source", "float_array", mesh))
        names = [item.get("name", "").upper() for item in accessor.findall("param")]
        if {*"XYZ"} <= {*names}:
            columns = [names.index(axis) for axis in "XYZ"]
        else:  # A <param> without a name stands for a value to skip.
            columns = [k for k, name in enumerate(names) if name or not any(names)]
        offset, stride = _whole(accessor, "offset", 0), _whole(accessor, "stride", 1)
        if len(columns) != 3 or stride <= max(columns):
            needed = f"X, Y and Z within its stride of {stride}"
            raise InputError(f"the <accessor> of positions needs {needed}, but has {names}")
        starts = np.arange(offset, len(values) - max(columns), stride)
        return values[starts[: _whole(accessor, "count", len(starts)), None] + columns]


def _input(element: Element, semantic: str) -> Element:
    if len(found := element.findall(f"input[@semantic='{semantic}']")) != 1:
        raise InputError(f"<{element.tag}> needs one <input> of {semantic}, but has {len(found)}")
    return found[0]


def _whole(element: Element, name: str, default: int) -> int:
    if not (text := element.get(name, str(default)).strip()).isdecimal():
        raise InputError(f"<{element.tag} {name}> must be a whole number, got {text!r}")
    return int(text)


def _check_declared(element: Element, found: int) -> None:
    """Refuse an element that holds fewer items than its ``count``. Extra items are all read."""
    if found < (declared := _whole(element, "count", 0)):
        raise InputError(f"<{element.tag}> has the count {declared}, but holds only {found}")


def _integers(element: Element) -> np.ndarray:
    return np.array((element.text or "").split(), dtype=np.int64)


def _floats(element: Element) -> Array:
    # Exporters write decimal commas under some languages, and Assimp reads them.
    return np.array((element.text or "").replace(",", ".").split(), dtype=float)


def _counted_floats(array: Element) -> Array:
    values = _floats(array)
    _check_declared(array, len(values))
    return values


def _unit(element: Element, default: float) -> float:
    """Return the metres per unit that the <asset> directly in an element states."""
    if (unit := element.find("asset/unit")) is None:
        return default
    metres = float(unit.get("meter", "1").replace(",", "."))
    if not 0 < metres < np.inf:
        raise InputError(f"<unit meter> must be positive, got {unit.get('meter')!r}")
    return metres


def _transform(element: Element) -> Array:
    """Return the 4x4 matrix of one of a node's transforms."""
    values, matrix = _floats(element), np.eye(4)
    if len(values) != (size := _TRANSFORM_SIZES[element.tag]):
        raise InputError(f"<{element.tag}> needs {size} numbers, but has {len(values)}")
    match element.tag:
        case "matrix":
            matrix = polygons.affine(values.reshape(4, 4))
        case "translate":
            matrix[:3, 3] = values
        case "scale":
            matrix[:3, :3] = np.diag(values)
        case "rotate" if values[3]:
            matrix = poses.about_axis(_direction(values[:3], element), np.radians(values[3]))
        case "lookat":
            eye, interest, up = values.reshape(3, 3)
            back = _direction(eye - interest, element)
            right = _direction(np.cross(up, back), element)
            matrix[:3] = np.column_stack([right, np.cross(back, right), back, eye])
        case "skew" if values[0]:  # Assimp leaves it out.
            raise InputError("<skew> is not supported; export the transforms as a <matrix>")
    return matrix


def _direction(vector: Array, element: Element) -> Array:
    if not (length := np.linalg.norm(vector)) > 0:
        raise InputError(f"<{element.tag}> has an axis without a direction")
    return vector / length

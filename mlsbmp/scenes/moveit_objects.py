"""MoveIt's CollisionObject message, which describes obstacles and attached objects alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp._support.yaml_file import Message, items, only, part, parts, text
from mlsbmp.errors import InputError, unknown
from mlsbmp.geometry.shapes import Body, Mesh, Primitive, Shape
from mlsbmp.protocols import Array
from mlsbmp.scenes import moveit_fields as fields

_KEYS = (
    "header pose id type primitives primitive_poses meshes mesh_poses planes plane_poses "
    "subframe_names subframe_poses operation"
)
_OPERATIONS = ("add", "remove", "append", "move")
_OPERATION_OF = {  # ROS 2 writes the byte itself, as a character or as !!binary.
    spelling: operation
    for code, operation in enumerate(_OPERATIONS)
    for spelling in (str(code), chr(code), str(bytes([code])), operation)
}
_PRIMITIVES = {"1": "box", "2": "sphere", "3": "cylinder", "4": "cone", "5": "prism"}


@dataclass(frozen=True, eq=False)
class CollisionObject:
    """Shapes and subframes that are placed in a common frame.

    Attributes:
        pose: The 4x4 pose of that frame, in the planning frame.
        shapes: Each shape with its pose in the object's frame.
        subframes: Named poses in the object's frame.
    """

    pose: Array
    shapes: tuple[tuple[Shape, Array], ...]
    subframes: Mapping[str, Array]

    def bodies(self, name: str, frame: Array) -> list[Body]:
        """Return its shapes as bodies in a frame, given that frame's pose in the planning frame."""
        origin = np.linalg.inv(frame) @ self.pose
        return [
            Body(name, shape, origin @ pose, np.linalg.inv(pose).astype(float), self.subframes)
            for shape, pose in self.shapes
        ]


def operation_of(message: Message) -> str:
    """Return what is to be done with an object: "add", "remove", "append" or "move"."""
    only(message, _KEYS)
    given = str(message.get("operation") or 0).lower()
    if given not in _OPERATION_OF:
        raise unknown("operation", given, _OPERATIONS)
    return _OPERATION_OF[given]


def has_shapes(message: Message) -> bool:
    """Say whether an object's message has any geometry."""
    return any(message.get(key) for key in ("primitives", "meshes", "planes"))


def read_object(message: Message, header: Array, *, in_scene: bool) -> CollisionObject:
    """Read a CollisionObject or a BoundingVolume.

    Args:
        message: The message.
        header: The pose of the frame that it is given in.
        in_scene: Whether a PlanningScene holds it. Only there does MoveIt take the pose of a single
            shape for that of an object which has none.
    """
    pose, shapes = fields.pose(part(message, "pose")), tuple(_shapes(message))
    if in_scene and len(shapes) == 1 and np.array_equal(pose, np.eye(4)):
        shape, pose = shapes[0]
        shapes = ((shape, np.eye(4)),)
    names, places = items(message, "subframe_names"), parts(message, "subframe_poses")
    if len(names) != len(places):
        raise InputError(f"has {len(names)} subframe_names but {len(places)} subframe_poses")
    named = zip(names, places, strict=True)
    subframes = {text(name, "a subframe"): fields.pose(place) for name, place in named}
    return CollisionObject(header @ pose, shapes, subframes)


def _shapes(message: Message) -> Iterator[tuple[Shape, Array]]:
    if items(message, "planes"):
        raise InputError("planes are not supported; use a large box")
    if not (parts(message, "primitives") or parts(message, "meshes")):
        raise InputError("has no primitives and no meshes")
    readers = ("primitives", "primitive_poses", _primitive), ("meshes", "mesh_poses", _mesh)
    for key, poses_key, read in readers:
        shapes, placements = parts(message, key), parts(message, poses_key)
        if len(shapes) == 1 and not placements and "pose" in message:  # MoveIt allows this too.
            placements = [{}]
        if len(shapes) != len(placements):
            raise InputError(f"has {len(shapes)} {key} but {len(placements)} {poses_key}")
        yield from zip(map(read, shapes), map(fields.pose, placements), strict=True)


def _primitive(message: Message) -> Shape:
    only(message, "type dimensions polygon")
    kind = text(message.get("type"), "a primitive's type").lower()

    def dimensions(count: int, what: str) -> Array:
        # Programs often fill in all three of the message's places. MoveIt reads those it needs.
        given = items(message, "dimensions")
        return numbers(given[:count] if len(given) <= 3 else given, (count,), what)

    match _PRIMITIVES.get(kind, kind):
        case "box":
            return Primitive.box(dimensions(3, "box dimensions"))
        case "sphere":
            return Primitive.sphere(*dimensions(1, "sphere dimensions"))
        case "cylinder":
            height, radius = dimensions(2, "cylinder dimensions [height, radius]")
            return Primitive.cylinder(radius, height)
        case other:
            raise unknown("shape", other, ("box", "sphere", "cylinder"))


def _mesh(message: Message) -> Shape:
    only(message, "vertices triangles")
    vertices = [fields.vector(vertex) for vertex in items(message, "vertices")]
    rows = items(message, "triangles")
    faces = [row.get("vertex_indices") if isinstance(row, Mapping) else row for row in rows]
    return Mesh.from_arrays(vertices, faces)

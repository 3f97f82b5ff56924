"""Boxes, spheres, cylinders, meshes and clouds, and bodies: named shapes at a pose."""

import math
from collections.abc import Mapping
from ctypes import pointer
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mlsbmp import files
from mlsbmp.errors import InputError, located
from mlsbmp.geometry import mesh_sizes, poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.solids import BOX, CLOUD, CYLINDER, MESH, Piece, Solid
from mlsbmp.models.cache import cached
from mlsbmp.models.file import digest
from mlsbmp.native.structs import F32, table, view
from mlsbmp.protocols import Array
from mlsbmp.values import numbers

MAX_MESH_MEGABYTES = 256

_ONE_PIECE = table(Piece, [Piece()])
_ORIGIN, _IDENTITY = table(F32, [0, 0, 0]), np.eye(4)


def _sizes(value: Any, shape: tuple[int, ...], what: str) -> Array:
    sizes = numbers(value, shape, what)
    if not (sizes > 0).all():
        raise InputError(f"{what} must be positive, got {sizes.tolist()}")
    return sizes


@dataclass(frozen=True)
class Primitive:
    """A solid box, sphere or cylinder about its origin. A cylinder lies along z."""

    kind: int
    half: tuple[float, float, float]
    rounding: float = 0.0

    @classmethod
    def box(cls, size: Any) -> "Primitive":
        return cls(BOX, tuple((_sizes(size, (3,), "box size") / 2).tolist()))

    @classmethod
    def sphere(cls, radius: Any) -> "Primitive":
        return cls(BOX, (0.0, 0.0, 0.0), float(_sizes(radius, (), "sphere radius")))

    @classmethod
    def cylinder(cls, radius: Any, length: Any) -> "Primitive":
        r = float(_sizes(radius, (), "cylinder radius"))
        return cls(CYLINDER, (r, r, float(_sizes(length, (), "cylinder length")) / 2))

    @property
    def fingerprint(self) -> str:
        return repr(self)

    def triangles(self) -> Array:
        """Return (n, 3, 3) facets, for fitting and drawing. Exact checks never use them."""
        from trimesh import creation

        if self.kind == CYLINDER:
            return creation.cylinder(self.half[0], 2 * self.half[2], sections=32).triangles
        if self.rounding:
            return creation.icosphere(2, self.rounding).triangles
        return creation.box(2 * np.array(self.half)).triangles


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh. Its closed parts are solid; its open parts are surfaces."""

    arrays: Mapping[str, np.ndarray]
    fingerprint: str
    surveys: list = field(default_factory=list, repr=False)  # See ``scenes.survey``.

    def __reduce__(self) -> tuple:
        return Mesh, (self.arrays, self.fingerprint)

    @classmethod
    def from_arrays(cls, vertices: Any, faces: Any) -> "Mesh":
        """Make a mesh from (n, 3) vertices and (m, 3) indices into them."""
        from mlsbmp.geometry import hull_tree

        points = numbers(vertices, (None, 3), "mesh vertices")
        corners = numbers(faces, (None, 3), "mesh faces", most=2**31)
        indices = corners.astype(np.int64)
        if not (
            indices.size and ((indices == corners) & (indices >= 0) & (indices < len(points))).all()
        ):
            raise InputError(f"mesh faces must be rows of 3 indices into {len(points)} vertices")
        mesh_sizes.check_count(len(indices))
        return cls(hull_tree.build(points, indices), digest(points, indices))

    @classmethod
    def load(cls, path: files.FilePath, scale: Any = (1.0, 1.0, 1.0)) -> "Mesh":
        """Read an STL, OBJ or DAE file. What is derived from it is cached by its content."""
        factors = numbers(scale, (3,), "mesh scale")
        if not factors.all():
            raise InputError(f"mesh scale must not be zero, got {factors.tolist()}")
        suffix = Path(path).suffix.lower()

        def make() -> Mapping[str, np.ndarray]:
            from mlsbmp.geometry import mesh_files  # trimesh takes a second to import.

            vertices, faces = mesh_files.parse(content, suffix)
            return cls.from_arrays(vertices * factors, faces).arrays

        with located(path):
            content = files.read(path, MAX_MESH_MEGABYTES)
            mesh_sizes.check_bytes(content, suffix)
            fingerprint = digest(content, suffix, factors)
            return cls(cached("hull-tree-2", fingerprint, make), fingerprint)

    def triangles(self) -> Array:
        """Return the (n, 3, 3) triangles."""
        corners = self.arrays["points"][:, : 3 * int(self.arrays["triangle_count"][0])]
        return corners.T.reshape(-1, 3, 3) + self.arrays["middle"]

    @property
    def middle(self) -> Array:
        return self.arrays["middle"]

    @property
    def half(self) -> Array:
        return self.arrays["half"]


Shape: TypeAlias = Primitive | Mesh | Cloud


@dataclass(frozen=True, eq=False)
class Body:
    """A shape at a 4x4 pose. Its name is that of its link or obstacle.

    Attributes:
        handle: The pose in the shape that a user places it by.
        subframes: Named poses in that one, such as a tool's tip.
    """

    name: str
    shape: Shape
    pose: Array
    handle: Array = field(default_factory=lambda: _IDENTITY)
    subframes: Mapping[str, Array] = field(default_factory=dict)

    def frames(self) -> dict[str, Array]:
        """Return the pose that it is placed by, and as ``name/subframe`` those in it."""
        own = self.pose @ self.handle
        inner = {f"{self.name}/{key}": own @ pose for key, pose in self.subframes.items()}
        return {self.name: own, **inner}

    def triangles(self) -> Array:
        return poses.apply(self.pose, self.shape.triangles())

    def solid(self, frame: int = 0) -> Solid:
        """Return the compiled form, fixed to a frame in which ``pose`` is given."""
        shape, pose = self.shape, self.pose[:3].copy()
        solid = Solid(frame=frame, pieces=_ONE_PIECE, seeds=_ORIGIN, seed_count=1)
        if isinstance(shape, Mesh):
            arrays = shape.arrays
            pose[:, 3] += pose[:, :3] @ arrays["middle"]
            solid.kind, solid.half = MESH, tuple(arrays["half"])
            solid.rounding = 3e-7 * math.hypot(*solid.half)  # Its points are single precision.
            solid.pieces = view(Piece, arrays["pieces"])
            solid.points, solid.stride = view(F32, arrays["points"]), arrays["points"].shape[1]
            solid.seeds, solid.seed_count = view(F32, arrays["seeds"]), len(arrays["seeds"])
            centre, radius = arrays["sphere"][:3], arrays["sphere"][3] + solid.rounding
        elif isinstance(shape, Cloud):
            pose[:, 3] += pose[:, :3] @ shape.middle
            solid.kind, solid.half, solid.cloud = CLOUD, tuple(shape.half), pointer(shape.tree)
            solid.rounding = shape.radius + 2e-6 * math.hypot(*shape.half)  # Single precision.
            solid.seed_count = 0  # Its middle is no point of it.
            centre, radius = np.zeros(3), solid.rounding + math.hypot(*shape.half)
        else:
            solid.kind, solid.half, solid.rounding = shape.kind, shape.half, shape.rounding
            centre = np.zeros(3)
            radius = shape.rounding + math.hypot(*shape.half[shape.kind == CYLINDER :])
        solid.pose = tuple(pose.ravel().tolist())
        solid.centre, solid.radius = tuple((pose[:, :3] @ centre + pose[:, 3]).tolist()), radius
        return solid

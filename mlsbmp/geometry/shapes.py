"""Boxes, spheres, cylinders, capsules, meshes and clouds, and bodies: named shapes at a pose."""

import math
from collections.abc import Mapping
from ctypes import pointer
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mlsbmp._support import files
from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError, located, readable_as
from mlsbmp.geometry import mesh_sizes, poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.solids import BOX, CLOUD, CYLINDER, MESH, Piece, Solid
from mlsbmp.models.cache import cached
from mlsbmp.models.file import digest
from mlsbmp.native.structs import F32, table, view
from mlsbmp.protocols import Array

_TREE_FORMAT = "hull-tree-5"
_ONE_PIECE = table(Piece, [Piece()])
_ORIGIN, _IDENTITY = table(F32, [0, 0, 0]), np.eye(4)


def _sizes(value: Any, shape: tuple[int, ...], what: str, allow_zero: bool) -> Array:
    sizes = numbers(value, shape, what) + 0.0  # So that -0 has the fingerprint of 0.
    if not (sizes >= 0 if allow_zero else sizes > 0).all():
        raise InputError(f"{what} must be positive, got {sizes.tolist()}")
    return sizes


@dataclass(frozen=True)
class Primitive:
    """A solid box, sphere, cylinder or capsule about its origin. The last two lie along z.

    Make one with a class method. With its ``allow_zero`` a size may be zero, which leaves a sheet,
    a line or a point.

    Attributes:
        kind: ``BOX`` or ``CYLINDER``. A sphere and a capsule are rounded boxes.
        half: The half sides in metres, before rounding.
        rounding: The radius in metres by which the shape is grown.
    """

    kind: int
    half: tuple[float, float, float]
    rounding: float = 0.0

    @classmethod
    def box(cls, size: Any, *, allow_zero: bool = False) -> "Primitive":
        return cls(BOX, tuple((_sizes(size, (3,), "box size", allow_zero) / 2).tolist()))

    @classmethod
    def sphere(cls, radius: Any, *, allow_zero: bool = False) -> "Primitive":
        return cls(BOX, (0.0, 0.0, 0.0), float(_sizes(radius, (), "sphere radius", allow_zero)))

    @classmethod
    def cylinder(cls, radius: Any, length: Any, *, allow_zero: bool = False) -> "Primitive":
        r = float(_sizes(radius, (), "cylinder radius", allow_zero))
        return cls(CYLINDER, (r, r, float(_sizes(length, (), "cylinder length", allow_zero)) / 2))

    @classmethod
    def capsule(cls, radius: Any, length: Any, *, allow_zero: bool = False) -> "Primitive":
        """Make a cylinder with a half sphere on each end. ``length`` is the cylinder's alone."""
        r = float(_sizes(radius, (), "capsule radius", allow_zero))
        return cls(BOX, (0.0, 0.0, float(_sizes(length, (), "capsule length", allow_zero)) / 2), r)

    @property
    def fingerprint(self) -> str:
        return repr(self)

    def triangles(self) -> Array:
        """Return (n, 3, 3) facets, for fitting and drawing. Exact checks never use them."""
        from trimesh import creation

        # Round shapes are made at unit size and scaled, as trimesh drops facets that are tiny.
        if self.kind == CYLINDER:
            return creation.cylinder(1.0, 2.0, sections=32).triangles * self.half
        if self.rounding and self.half[2]:
            ball = creation.capsule(2.0, 1.0, count=(16, 16)).triangles
            ends = np.sign(ball) * [0, 0, 1]
            return (ball - ends) * self.rounding + ends * self.half[2]
        if self.rounding:
            return creation.icosphere(2).triangles * self.rounding
        return creation.box(2 * np.array(self.half)).triangles


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh. Its closed parts are solid; its open parts are surfaces."""

    arrays: Mapping[str, np.ndarray]
    fingerprint: str
    distance_fields: list = field(default_factory=list, repr=False)  # See scenes.distance_field.

    def __reduce__(self) -> tuple:
        return Mesh, (self.arrays, self.fingerprint)

    @classmethod
    def from_arrays(cls, vertices: Any, faces: Any) -> "Mesh":
        """Make a mesh from (n, 3) vertices and (m, 3) indices into them."""
        from mlsbmp.geometry import hull_tree

        points = numbers(vertices, (None, 3), "mesh vertices")
        corners = numbers(faces, (None, 3), "mesh faces", most=2**31)
        indices = corners.astype(np.int64)
        usable = (indices == corners) & (indices >= 0) & (indices < len(points))
        if not (indices.size and usable.all()):
            raise InputError(f"mesh faces must be rows of 3 indices into {len(points)} vertices")
        mesh_sizes.check_count(len(indices))
        return cls(hull_tree.build(points, indices), digest(points, indices))

    @classmethod
    def hull_of(cls, points: Array) -> "Mesh":
        """Return the convex hull of (n, 3) points. It is cached on disk."""

        def make() -> Mapping[str, np.ndarray]:
            from scipy.spatial import ConvexHull

            # Joggling gives flat sets a hull too. It changes the faces, but not their corners.
            return cls.from_arrays(points, ConvexHull(points, qhull_options="QJ").simplices).arrays

        fingerprint = digest("hull", points)
        return cls(cached(_TREE_FORMAT, fingerprint, make), fingerprint)

    @classmethod
    def load(cls, path: files.FilePath, scale: Any = (1.0, 1.0, 1.0)) -> "Mesh":
        """Read an STL, OBJ, DAE, PLY, GLB or glTF file, and scale it by a factor along each axis.

        The mesh's tree of hulls is cached on disk, by the file's content.
        """
        from mlsbmp.geometry import gltf_file, mesh_files, polygons

        factors, suffix = numbers(scale, (3,), "mesh scale"), Path(path).suffix.lower()

        def make() -> Mapping[str, np.ndarray]:
            triangles = mesh_files.parse(content, suffix, buffers)
            corners = polygons.transformed(triangles, np.diag([*factors, 1.0])).reshape(-1, 3)
            return cls.from_arrays(corners, np.arange(len(corners)).reshape(-1, 3)).arrays

        with located(path):
            content = files.read(path, mesh_sizes.MAX_MEGABYTES)
            mesh_sizes.check_bytes(content, suffix)
            buffers = []
            if suffix in gltf_file.SUFFIXES:
                with readable_as(suffix[1:].upper()):
                    buffers = gltf_file.buffers(content, Path(path).parent)
            fingerprint = digest(content, suffix, factors, *buffers)
            return cls(cached(_TREE_FORMAT, fingerprint, make), fingerprint)

    def triangles(self) -> Array:
        """Return the (n, 3, 3) triangles."""
        corners = self.arrays["points"][:, : 3 * int(self.arrays["triangle_count"][0])]
        return corners.T.reshape(-1, 3, 3) + self.arrays["middle"]

    @property
    def middle(self) -> Array:
        """The (3,) centre of the bounding box."""
        return self.arrays["middle"]

    @property
    def half(self) -> Array:
        """The (3,) half sides of the bounding box."""
        return self.arrays["half"]


Shape: TypeAlias = Primitive | Mesh | Cloud


@dataclass(frozen=True, eq=False)
class Body:
    """A named shape at a pose.

    Attributes:
        name: The name of the link or obstacle that it belongs to.
        shape: The geometry.
        pose: The 4x4 pose of the shape.
        handle: The 4x4 pose, relative to the shape, of the frame that a user places the object by.
        subframes: Named 4x4 poses relative to that frame, such as a tool's tip.
    """

    name: str
    shape: Shape
    pose: Array
    handle: Array = field(default_factory=lambda: _IDENTITY)
    subframes: Mapping[str, Array] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        """What tells its geometry from another's, apart from the pose."""
        return self.shape.fingerprint

    def frames(self) -> dict[str, Array]:
        """Return the object's frame under its name, and each subframe as ``name/subframe``."""
        placed = self.pose @ self.handle
        inner = {f"{self.name}/{key}": placed @ pose for key, pose in self.subframes.items()}
        return {self.name: placed, **inner}

    def triangles(self) -> Array:
        """Return the shape's (n, 3, 3) triangles at the body's pose."""
        return poses.apply(self.pose, self.shape.triangles())

    def solid(self, frame: int = 0) -> Solid:
        """Return the body for compiled code. ``frame`` is the one that ``pose`` is given in."""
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
            solid.seed_count = 0  # The middle of its box need not be one of its points.
            centre, radius = np.zeros(3), solid.rounding + math.hypot(*shape.half)
        else:
            solid.kind, solid.half, solid.rounding = shape.kind, shape.half, shape.rounding
            centre = np.zeros(3)
            radius = shape.rounding + math.hypot(*shape.half[shape.kind == CYLINDER :])
        solid.pose = tuple(pose.ravel().tolist())
        solid.centre, solid.radius = tuple((pose[:, :3] @ centre + pose[:, 3]).tolist()), radius
        return solid


@dataclass(frozen=True, eq=False)
class PaddedBody(Body):
    """A body that counts as ``padding`` metres larger all round. Pictures leave that out."""

    padding: float = 0.0

    @property
    def fingerprint(self) -> str:
        return f"{self.shape.fingerprint} + {self.padding!r}"

    def solid(self, frame: int = 0) -> Solid:
        solid = super().solid(frame)
        solid.rounding += self.padding
        solid.radius += self.padding
        return solid

"""Faces of any number of corners, with or without holes, cut into triangles."""

from collections.abc import Iterable, Sequence

import numpy as np

from mlsbmp._support.values import LARGEST
from mlsbmp.errors import InputError
from mlsbmp.geometry.mesh_sizes import check_count
from mlsbmp.protocols import Array

# The time to cut a concave face grows with the square of its corners, and so can the number of
# triangles if its outline meets itself.
MAX_CONCAVE_CORNERS = 10_000
MAX_CROSSING_CORNERS = 500

NO_TRIANGLES = np.empty((0, 3, 3))


def corners_at(vertices: Array, indices: np.ndarray) -> Array:
    """Return the (n, 3) vertices that faces name by their indices, which count from 0."""
    if ((indices < 0) | (indices >= len(vertices))).any():
        raise InputError(f"a face names a vertex that is not among the {len(vertices)} given")
    corners = vertices[indices]
    if not (usable := (np.abs(corners) <= LARGEST**2).all(axis=-1)).all():
        raise InputError(f"a face has the vertex {corners[~usable][0].tolist()}")
    return corners


def joined(parts: Iterable[Array]) -> Array:
    """Concatenate (n, 3, 3) arrays of triangles, and refuse as soon as there are too many."""
    kept, count = [NO_TRIANGLES], 0
    for part in parts:
        check_count(count := count + len(part))
        kept.append(part)
    return np.concatenate(kept)


def strip(corners: Array) -> Array:
    """Return the (n - 2, 3, 3) triangles of a strip of n corners, all wound like the first."""
    first = np.arange(len(corners) - 2)
    return corners[np.column_stack([first + first % 2, first + 1 - first % 2, first + 2])]


def fan(corners: Array) -> Array:
    """Return the (..., n - 2, 3, 3) triangles between the first of n corners and the others."""
    second = np.arange(1, corners.shape[-2] - 1)
    return corners[..., np.column_stack([0 * second, second, second + 1]), :]


def triangulate(corners: Array, sizes: np.ndarray) -> Array:
    """Return the (m, 3, 3) triangles of some faces.

    Args:
        corners: The (n, 3) corners of all faces, one face after the other.
        sizes: The number of corners of each face. A point or a line gives no triangle.
    """
    check_count(int((sizes - 2).clip(0).sum()))
    starts, parts = np.cumsum(sizes) - sizes, [NO_TRIANGLES]
    for size in np.unique(sizes[sizes >= 3]).tolist():
        faces = corners[starts[sizes == size, None] + np.arange(size)]
        if size == 3:
            parts.append(faces)
            continue
        fans = fan(faces)
        areas = _area_vectors(fans)
        normals = _normals(areas)
        # A fan covers the face and nothing else, unless one of its triangles is folded back.
        shares = np.einsum("fti,fi->ft", areas, normals)
        folded = shares.min(axis=1) < -1e-12 * np.abs(shares).max(axis=1)
        parts.append(fans[~folded].reshape(-1, 3, 3))
        if folded.any():
            dropped = np.abs(normals).argmax(axis=1)
            for axis in range(3):
                rings = np.roll(faces[folded & (dropped == axis)], 2 - axis, axis=2)
                parts.append(np.roll(_cut(rings), axis - 2, axis=2))
    return np.concatenate(parts)


def with_holes(outline: Array, holes: Sequence[Array]) -> Array:
    """Return the (m, 3, 3) triangles of one face, from the (n, 3) corners of its rings."""
    if len(outline) < 3:
        return NO_TRIANGLES
    axis = int(np.abs(_normals(_area_vectors(fan(outline[None])))).argmax())
    rings = [np.roll(ring, 2 - axis, axis=1) for ring in (outline, *holes) if len(ring) >= 3]
    return np.roll(_cut(rings[0][None], rings[1:]), axis - 2, axis=2)


def _check_corners(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{what} has more than the limit of {limit:,} corners; export triangles")


def _area_vectors(triangles: Array) -> Array:
    first, second, third = np.moveaxis(triangles, -2, 0)
    return np.cross(second - first, third - first)


def _normals(areas: Array) -> Array:
    """Return a normal of each face, from the (faces, triangles, 3) area vectors of its fan."""
    lengths, total = np.linalg.norm(areas, axis=2), areas.sum(axis=1)
    largest = areas[np.arange(len(areas)), lengths.argmax(axis=1)]
    cancelled = np.linalg.norm(total, axis=1) < 1e-3 * lengths.max(axis=1)  # As in a bow tie.
    return np.where(cancelled[:, None], largest, total)


def _cut(outlines: Array, holes: Sequence[Array] = ()) -> Array:
    """Triangulate (faces, corners, 3) outlines as seen along z. The corners keep their z."""
    import shapely  # Most meshes have only triangles, and need not wait for it.

    count = outlines.shape[1] + sum(map(len, holes))
    _check_corners(count, MAX_CONCAVE_CORNERS, "a concave face")
    polygons = shapely.polygons(outlines, [shapely.LinearRing(hole) for hole in holes] or None)
    forward = shapely.is_ccw(shapely.get_exterior_ring(polygons))
    invalid = ~shapely.is_valid(polygons)  # Such as an outline that runs to a hole and back.
    if invalid.any():
        _check_corners(count, MAX_CROSSING_CORNERS, "a face whose outline meets itself")
    repaired = shapely.make_valid(polygons[invalid], method="structure", keep_collapsed=False)
    polygons[invalid] = repaired
    pieces = shapely.constrained_delaunay_triangles(polygons)
    points, owners = shapely.get_coordinates(pieces, include_z=True, return_index=True)
    triangles = points.reshape(-1, 4, 3)[:, :3]
    backward = (_area_vectors(triangles)[:, 2] > 0) != forward[owners[::4]]
    triangles[backward] = triangles[backward, ::-1]
    return triangles


def affine(matrix: Array) -> Array:
    """Return a file's 4x4 matrix, which must not hold a perspective."""
    if not np.allclose(matrix[3], [0, 0, 0, 1], rtol=0, atol=1e-5):
        raise InputError(f"a matrix must have the last row 0 0 0 1, got {matrix[3].tolist()}")
    return matrix


def transformed(triangles: Array, matrix: Array) -> Array:
    """Apply a 4x4 affine matrix. One that mirrors leaves each triangle's outer side outside."""
    moved = triangles @ matrix[:3, :3].T + matrix[:3, 3]
    return moved[:, ::-1] if np.linalg.det(matrix[:3, :3]) < 0 else moved

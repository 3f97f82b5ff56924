"""A mesh as a tree of convex hulls, from the whole down to single triangles.

Every piece encloses its children, so a query that clears a piece clears all below it. The
triangles' corners are stored in tree order: a small piece is just a run of them, and only large
pieces store vertices of their own: those of their hulls, or in a very large mesh those of a box.
"""

import math
from typing import Any

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, QhullError

from mlsbmp.geometry import interior
from mlsbmp.geometry.equal_rows import first_equal
from mlsbmp.geometry.oriented_boxes import oriented_boxes
from mlsbmp.geometry.solids import DEEPEST, HULL, Piece
from mlsbmp.geometry.splitting import boxes_of, split
from mlsbmp.native.lanes import WIDTH
from mlsbmp.protocols import Array

_RUN = 32  # Pieces of up to this many triangles use their corners as they are.
_MOST_FOR_HULLS = 50_000  # Triangles. The hulls of more would take many seconds.
_COARSE = 32  # Vertices of the cheap outermost hull.


def build(vertices: Array, faces: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays behind a ``Mesh``. Points are relative to the middle of its box."""
    if not (used := np.bincount(faces.ravel(), minlength=len(vertices)) > 0).all():
        vertices, faces = vertices[used], (used.cumsum() - 1)[faces]
    low, high = np.transpose([(column.min(), column.max()) for column in vertices.T])
    unit = min(100 * float((high - low).max()), 1.0) or 1.0  # Tolerances shrink with a tiny mesh.
    vertices, faces = _merged(vertices - (middle := (low + high) / 2), faces, unit)
    part = interior.components(faces[:, :2].ravel(), faces[:, 1:].ravel(), len(vertices))
    seeds = vertices[np.unique(part, return_index=True)[1]]
    weights, triangles = interior.weights(vertices, faces), vertices[faces]
    convex = len(seeds) == 1 and weights.any() and _is_convex(vertices, triangles, unit)

    order, levels = split(triangles, 1 if convex else DEEPEST)
    pieces, points = _pieces(triangles := triangles[order], weights[order], levels)
    hull = points[pieces["start"][HULL] :][: pieces["count"][HULL]]
    pieces[0] = pieces[HULL]
    if len(hull) > _COARSE and (coarse := _coarse_hull(hull)) is not None:
        outer = pieces[:1]
        outer["start"], outer["count"], outer["padding"] = len(points), len(coarse[0]), coarse[1]
        outer["child"], outer["children"] = HULL, 1
        points = np.concatenate([points, coarse[0]])

    padded = np.zeros((3, len(points) + WIDTH), np.float32)  # Points are read 16 at a time.
    padded[:, : len(points)] = points.T
    return {
        "points": padded,
        "triangle_count": np.array([len(triangles)]),
        "pieces": pieces.view(np.uint8),
        "seeds": np.array(seeds, dtype=np.float32),
        "middle": middle,
        "half": (high - low) / 2,
        "sphere": enclosing_sphere(hull, np.zeros(len(hull))),
    }


def enclosing_sphere(centres: Array, radii: Array) -> Array:
    """Return (x, y, z, radius) of a nearly smallest sphere that holds the given spheres."""
    centre = (centres.min(axis=0) + centres.max(axis=0)) / 2
    for step in range(100):  # Badoiu and Clarkson: lean ever less toward the farthest.
        farthest = np.argmax(np.linalg.norm(centres - centre, axis=1) + radii)
        centre = centre + (centres[farthest] - centre) / (step + 10)
    return np.append(centre, np.max(np.linalg.norm(centres - centre, axis=1) + radii))


def _merged(vertices: Array, faces: np.ndarray, unit: float) -> tuple[Array, np.ndarray]:
    """Return a mesh in which the vertices that agree to 1e-8 units are one."""
    firsts = first_equal(np.rint(vertices * 10.0 ** (8 - round(math.log10(unit)))).astype(np.int64))
    kept = firsts == np.arange(len(firsts))
    return vertices[kept], (kept.cumsum() - 1)[firsts][faces]


def _is_convex(vertices: Array, triangles: Array, unit: float) -> bool:
    """Say whether every face lies on the convex hull, to within 1e-6 units."""
    if len(triangles) > _MOST_FOR_HULLS:
        return False
    try:
        hull = ConvexHull(vertices)
    except QhullError:
        return False
    area = trimesh.triangles.area(triangles).sum()
    if abs(hull.area - area) > 1e-3 * hull.area or len(hull.equations) > 10_000:
        return False
    planes, centres = hull.equations, triangles.mean(axis=1)
    chunks = (centres[i : i + 256] for i in range(0, len(centres), 256))
    depths = ((chunk @ planes[:, :3].T + planes[:, 3]).max(axis=1).min() for chunk in chunks)
    return all(depth > -1e-6 * unit for depth in depths)


def _pieces(
    triangles: Array, weights: np.ndarray, levels: list[np.ndarray]
) -> tuple[np.ndarray, Array]:
    """Return the pieces in level order after an empty piece 0, and the points that they use."""
    corners, runs = triangles.reshape(-1, 3), np.concatenate(levels)
    sizes = runs[:, 1] - runs[:, 0]
    everything = np.zeros(len(runs) + 1, dtype=np.dtype(Piece))
    pieces = everything[HULL:]
    pieces["start"], pieces["count"] = 3 * runs[:, 0], 3 * sizes
    pieces["weight"] = weights[runs[:, 0]]
    if len(levels) > 1:
        pieces["children"] = 2 * (sizes > 1)
        pieces["child"] = HULL + 1 + np.cumsum(pieces["children"]) - pieces["children"]

    lows, highs = _bounds(triangles, levels, pieces)
    pieces["centre"], pieces["radius"] = (
        (lows + highs) / 2,
        np.linalg.norm(highs - lows, axis=1) / 2,
    )

    large = np.flatnonzero((sizes > _RUN) | (np.arange(len(runs)) == 0))
    outlines: Any = (
        _hulls(corners, runs, pieces, large)
        if len(triangles) <= _MOST_FOR_HULLS
        else oriented_boxes(triangles, runs[large], lows[large], highs[large])
    )
    counts = np.array([*map(len, outlines)])
    pieces["start"][large], pieces["count"][large] = len(corners) + counts.cumsum() - counts, counts
    return everything, np.concatenate([corners, *outlines])


def _bounds(triangles: Array, levels: list[np.ndarray], pieces: np.ndarray) -> tuple[Array, Array]:
    """Return the lowest and the highest corner of each piece, from those of its children."""
    lows, highs = boxes_of(triangles)
    if len(levels) == 1:
        return lows.min(axis=0)[None], highs.max(axis=0)[None]
    firsts = pieces["start"] // 3
    lows, highs = lows[firsts], highs[firsts]
    for level in np.split(np.arange(len(pieces)), np.cumsum([*map(len, levels)]))[::-1]:
        inner = level[pieces["children"][level] > 0]
        child = pieces["child"][inner] - HULL
        lows[inner] = np.minimum(lows[child], lows[child + 1])
        highs[inner] = np.maximum(highs[child], highs[child + 1])
    return lows, highs


def _hulls(corners: Array, runs: np.ndarray, pieces: np.ndarray, chosen: np.ndarray) -> list[Array]:
    """Return the hull vertices of some pieces, each from those of its children if they have any."""
    hulls: dict[int, Array] = {}
    for i in chosen[::-1].tolist():
        below = [hulls.get(pieces["child"][i] - HULL + k) for k in range(pieces["children"][i])]
        known = [hull for hull in below if hull is not None]
        cloud = np.concatenate(known) if len(known) == 2 else corners[slice(*3 * runs[i])]
        try:
            hulls[i] = cloud[ConvexHull(cloud).vertices]
        except QhullError:  # Flat.
            hulls[i] = np.unique(cloud, axis=0)
    return [*hulls.values()][::-1]


def _coarse_hull(points: Array) -> tuple[Array, float] | None:
    """Return a few of the points, and a padding with which their hull holds them all."""
    directions = trimesh.creation.icosahedron().vertices
    chosen = np.unique((points @ directions.T).argmax(axis=0)).tolist()
    try:
        while True:
            hull = ConvexHull(points[chosen])
            outside = (points @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1)
            if len(chosen) >= _COARSE:
                break
            chosen.append(int(outside.argmax()))
    except QhullError:
        return None
    distance = np.full(len(points), np.inf)
    for face in points[chosen][hull.simplices]:
        nearest = trimesh.triangles.closest_point(np.tile(face, (len(points), 1, 1)), points)
        distance = np.fmin(distance, np.linalg.norm(points - nearest, axis=1))
    return points[chosen], float(distance[outside > 0].max(initial=0.0))

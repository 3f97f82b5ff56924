"""A mesh as a tree of convex hulls, from the whole down to single triangles.

Every piece encloses its children, so a query that clears a piece clears all below it. The
triangles' corners are stored in tree order: a small piece is just a run of them, and only large
pieces store hull vertices of their own.
"""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, QhullError

from mlsbmp._support.progress import track
from mlsbmp.geometry import interior
from mlsbmp.geometry.solids import DEEPEST, HULL, Piece
from mlsbmp.geometry.splitting import split
from mlsbmp.native.lanes import WIDTH
from mlsbmp.protocols import Array

_RUN = 32  # Pieces of up to this many triangles use their corners as they are.
_MANY = 4000  # Computing more hulls than this takes seconds, so it gets a progress bar.
_COARSE = 32  # Vertices of the cheap outermost hull.


def build(vertices: Array, faces: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays behind a ``Mesh``. Points are relative to the middle of its box."""
    low, high = vertices[faces].min(axis=(0, 1)), vertices[faces].max(axis=(0, 1))
    middle = (low + high) / 2
    mesh = trimesh.Trimesh(vertices - middle, faces, process=False)
    mesh.merge_vertices()
    part = trimesh.graph.connected_component_labels(mesh.edges, len(mesh.vertices))
    seeds = mesh.vertices[np.unique(part, return_index=True)[1]]
    weights = interior.weights(np.asarray(mesh.vertices), np.asarray(mesh.faces))
    convex = len(seeds) == 1 and weights.any() and _is_convex(mesh)

    order, levels = split(mesh.triangles, 1 if convex else DEEPEST)
    triangles = mesh.triangles[order]
    pieces, points = _pieces(triangles, weights[order], levels)
    hull = points[pieces["start"][HULL] :][: pieces["count"][HULL]]
    pieces[0] = pieces[HULL]
    if len(hull) > _COARSE and (coarse := _coarse_hull(hull)) is not None:
        outer = pieces[:1]
        outer["start"], outer["count"], outer["padding"] = len(points), len(coarse[0]), coarse[1]
        outer["child"], outer["children"] = HULL, 1
        points = np.concatenate([points, coarse[0]])

    padded = np.concatenate([points, np.zeros((WIDTH, 3))])  # Points are read 16 at a time.
    return {
        "points": np.ascontiguousarray(padded.T, dtype=np.float32),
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


def _is_convex(mesh: trimesh.Trimesh) -> bool:
    """Say whether every face lies on the convex hull, to within a micrometre."""
    try:
        hull = ConvexHull(mesh.vertices)
    except QhullError:
        return False
    if abs(hull.area - mesh.area) > 1e-3 * hull.area or len(hull.equations) > 10_000:
        return False
    planes, centres = hull.equations, mesh.triangles_center
    chunks = (centres[i : i + 256] for i in range(0, len(centres), 256))
    return all((c @ planes[:, :3].T + planes[:, 3]).max(axis=1).min() > -1e-6 for c in chunks)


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

    spare = np.concatenate([corners, corners[:1]])  # reduceat cannot take the end as an index.
    extremes, firsts = (np.minimum, np.maximum), [3 * level.ravel() for level in levels]
    bounds = [np.concatenate([e.reduceat(spare, at)[::2] for at in firsts]) for e in extremes]
    pieces["centre"] = (bounds[0] + bounds[1]) / 2
    pieces["radius"] = np.linalg.norm(bounds[1] - bounds[0], axis=1) / 2

    points, total = [corners], len(corners)
    hulls: dict[int, Array] = {}
    large = np.flatnonzero((sizes > _RUN) | (np.arange(len(runs)) == 0))[::-1].tolist()
    if len(large) > _MANY:
        large = track(large, f"Preparing {len(triangles):,} triangles")
    for i in large:
        below = [hulls.get(pieces["child"][i] - HULL + k) for k in range(pieces["children"][i])]
        known = [hull for hull in below if hull is not None]
        cloud = np.concatenate(known) if len(known) == 2 else corners[slice(*3 * runs[i])]
        try:
            hulls[i] = cloud[ConvexHull(cloud).vertices]
        except QhullError:  # Flat.
            hulls[i] = np.unique(cloud, axis=0)
        pieces["start"][i], pieces["count"][i] = total, len(hulls[i])
        points.append(hulls[i])
        total += len(hulls[i])
    return everything, np.concatenate(points)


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

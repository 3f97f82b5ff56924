"""Fitting a few spheres around a rigid body.

A sphere at a point of depth d inside the body, with radius d + e, sticks out by at most e. The fit
chooses centres so that the surface is covered with a small e: greedily at first, then by moving
each sphere to the best centre for the points that it serves.
"""

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mlsbmp.geometry.hull_tree import enclosing_sphere
from mlsbmp.protocols import Array

_CLUSTER = 8  # The most spheres in a cluster.
_VOXELS = 40_000
_CENTRES, _TARGETS = 1500, 1200
_MOST_SPHERES = 32
_MOST_TRIES, _LOOSER = 12, 1.3
_LEFT_OVER = 0.02  # The share of the surface that the greedy choice may leave uncovered.


def fit_spheres(triangles: Array, overshoot: float) -> Array:
    """Return (k, 4) centres and radii that cover triangles, sticking out ``overshoot`` or more."""
    rng = np.random.default_rng(0)
    surface, centres, depths = _surface_and_centres(triangles, rng)
    directions = trimesh.creation.icosphere(2).vertices
    corners = np.unique(triangles.reshape(-1, 3), axis=0)
    extremes = corners[np.unique([np.einsum("ij,j", corners, d).argmax() for d in directions])]
    targets = np.concatenate([rng.permutation(surface)[:_TARGETS], extremes])
    excess = (cdist(centres, targets) - depths[:, None]).astype(np.float32)

    for _ in range(_MOST_TRIES):  # A cover that runs out of spheres would leave some very large.
        chosen: list[int] = []
        covers, bare = (excess <= overshoot).astype(np.float32), np.ones(len(targets), np.float32)
        while len(chosen) < _MOST_SPHERES and bare.mean() > _LEFT_OVER:
            chosen.append(int(np.argmax(covers @ bare)))
            bare *= 1 - covers[chosen[-1]]
        if bare.mean() <= _LEFT_OVER:
            break
        overshoot *= _LOOSER
    for _ in range(12):
        owner = excess[chosen].argmin(axis=0)
        chosen = [int(excess[:, owner == k].max(axis=1).argmin()) for k in np.unique(owner)]

    # Radii come from many more points than the centres did, so that little pokes through.
    points = np.concatenate([surface, extremes])
    distances = cdist(centres[chosen], points)
    owner, radii = (distances - depths[chosen, None]).argmin(axis=0), np.zeros(len(chosen))
    np.maximum.at(radii, owner, distances[owner, np.arange(len(points))])
    return np.column_stack([centres[chosen], radii])[np.unique(owner)]


def _surface_and_centres(triangles: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return points of the outer surface, and candidate centres with their depths."""
    corners = triangles.reshape(-1, 3)
    sides = np.ptp(corners, axis=0)
    thinnest = 0.03 * sides.max() + min(1e-6, sides.max() / 100 or 1.0)
    pitch = (np.prod(np.maximum(sides, thinnest)) / _VOXELS) ** (1 / 3)
    mesh = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
    count = int(np.clip(12 * mesh.area / pitch**2, 1000, 300_000))
    points = np.concatenate([trimesh.sample.sample_surface(mesh, count, seed=0)[0], corners])
    origin = corners.min(axis=0) - 1.5 * pitch
    cells = tuple(((points - origin) / pitch).astype(int).T)
    shell = np.zeros(np.max(cells, axis=1) + 2, dtype=bool)
    shell[cells] = True

    # Filling slice by slice also fills the open tubes that many links are drawn as.
    solid = shell.copy()
    for axis in range(3):
        in_plane = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_plane, axis, 0)[[0, 2]] = False
        solid |= ndimage.binary_fill_holes(shell, in_plane)
    core = ndimage.binary_erosion(solid, np.ones((3, 3, 3)))
    surface = rng.permutation(points[~core[cells]])[:10_000]

    # The best centres lie on the ridges of the depth.
    depth = ndimage.distance_transform_edt(solid)
    ridge = np.where(core, depth - ndimage.uniform_filter(depth, 3), -np.inf)
    best = np.argsort(-ridge, axis=None)[: min(_CENTRES, core.sum())]
    inner = origin + pitch * (np.column_stack(np.unravel_index(best, solid.shape)) + 0.5)
    centres = np.concatenate([inner, surface[:_TARGETS]])  # Thin parts have no core.
    return surface, centres, KDTree(surface, compact_nodes=False).query(centres, eps=0.02)[0]


def clustered(spheres: Array) -> list[Array]:
    """Split spheres into small groups of neighbours."""
    if len(spheres) <= _CLUSTER:
        return [spheres]
    centres = spheres[:, :3] - spheres[:, :3].mean(axis=0)
    ordered = spheres[np.argsort(centres @ np.linalg.svd(centres)[2][0])]
    return [group for half in np.array_split(ordered, 2) for group in clustered(half)]


def around(spheres: Array) -> Array:
    """Return one sphere that holds some (k, 4) others."""
    return enclosing_sphere(spheres[:, :3], spheres[:, 3])

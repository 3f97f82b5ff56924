"""What a mesh's triangles enclose, whichever way they are wound.

Each triangle gets a whole number, its weight, such that the weights cancel at every edge. Then the
weights that a ray crosses, counted with the direction of crossing, add up to the same sum for all
rays from one point, and to zero for a point that nothing encloses. Any closed surface among the
triangles allows one free choice of weight, and these choices are random. So the sum is zero inside
some solid only by a chance of 1 in ``MODULUS``, however the solids overlap, touch or share walls.
"""

import random
from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mlsbmp.errors import InputError
from mlsbmp.geometry.equal_rows import first_equal
from mlsbmp.geometry.solids import MODULUS
from mlsbmp.protocols import Array

MAX_CAVITIES = 32
"""Only this many of the largest cavities stay free; proving one takes a pass over the mesh."""

_ROUNDING = 1e-5  # As a share of their size: shells that come closer than this are meant to touch.
_SEAM = 1e-5  # The widest gap put down to rounding: in metres, or as a share of a smaller mesh.
_COPIES = 8  # The duplicates sought around each vertex. More of them join through each other.
_STEPS_PER_JUNCTION = 10_000  # Heaps of voxels take thousands; a random tangle would take hours.

_Junction = dict[int, int]
"""The patches that meet at an edge, each with the signed number of times that it runs along it."""


def weights(vertices: Array, faces: np.ndarray) -> np.ndarray:
    """Return each face's weight, which is 0 if it is part of no closed surface.

    Args:
        vertices: The (n, 3) positions, no two alike.
        faces: The (m, 3) indices into them.
    """
    faces = _welded(vertices, faces)
    # Vertices, edges and faces are numbered along a sweep, which keeps the elimination local.
    sweep = np.lexsort(vertices.T)
    vertices, faces = vertices[sweep], np.argsort(sweep)[faces]
    corners, result = np.sort(faces, axis=1)[:, ::-1], np.zeros(len(faces), dtype=np.int64)
    distinct = np.flatnonzero(first_equal(corners) == np.arange(len(corners)))
    distinct = distinct[np.argsort(corners[distinct, 0], kind="stable")]
    distinct = distinct[np.diff(corners[distinct], axis=1).all(axis=1)]
    if not len(distinct):
        return result
    faces = faces[distinct]

    keys, directions = _edges(faces, len(vertices))
    order = np.argsort(keys, kind="stable")  # Brings the faces at each edge together.
    is_new = np.diff(keys := keys[order], prepend=-1) > 0
    keys, counts = keys[is_new], np.bincount(edges := is_new.cumsum() - 1)
    owners, directions = order // 3, directions[order]
    paired = counts[edges] == 2
    patches, turns = _patches(len(faces), owners[paired], directions[paired])

    is_open = np.zeros(patches.max() + 1, dtype=bool)
    is_open[patches[owners[counts[edges] == 1]]] = is_open[patches[turns == 0]] = True
    # The first edges back from each vertex form no loop, so they cancel if all the others do.
    implied = np.diff(keys // len(vertices), prepend=-1) > 0
    shared = ~paired & ~implied[edges] & ~is_open[patches[owners]]
    signs = directions * turns[owners]
    junctions = _junctions(edges[shared], patches[owners[shared]], signs[shared])
    patch_weights = _balance(junctions, is_open)

    # Only a shell that is closed by itself and wound one way tells its inside from its outside.
    is_shell = ~is_open
    is_shell[[patch for junction in junctions for patch in junction]] = False
    is_shell[patches[turns < 0]] = False
    for cavity, host in _cavities(vertices[faces], patches, is_shell):
        patch_weights[cavity] = patch_weights[host]  # They are wound against each other.
    result[distinct] = turns * patch_weights[patches]
    return result


def _edges(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a number for each side of each face, alike for either direction; and the sign."""
    tails, heads = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    keys = np.maximum(tails, heads)
    keys *= count
    keys += np.minimum(tails, heads)
    return keys, np.where(heads > tails, np.int8(1), np.int8(-1))


def _welded(vertices: Array, faces: np.ndarray) -> np.ndarray:
    """Return the faces, with the vertices of open edges merged where they differ only by rounding.

    CAD programs mesh each face of a solid by itself, so the two sides of a seam can differ in their
    last digits.
    """
    keys, counts = np.unique(_edges(faces, len(vertices))[0], return_counts=True)
    if not len(rim := np.unique(np.divmod(keys[counts == 1], len(vertices)))):
        return faces
    gap = _SEAM * min(np.ptp(vertices, axis=0).max(), 1.0)
    near = KDTree(vertices[rim]).query(vertices[rim], _COPIES, distance_upper_bound=gap)[1]
    rows, columns = np.nonzero(near < len(rim))
    groups = components(rows, near[rows, columns], len(rim))
    index = np.arange(len(vertices))
    index[rim] = rim[np.unique(groups, return_index=True)[1]][groups]
    return index[faces]


def components(rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """Label the connected components of a graph of ``count`` nodes, given its edges' two ends."""
    graph = coo_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _patches(count: int, owners: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, ...]:
    """Group the faces that are joined by edges with exactly two faces.

    Args:
        count: The number of faces.
        owners: The two faces of each such edge, one after the other.
        directions: Which way each of them runs along the edge.

    Returns:
        Each face's patch, and 1 or -1 for whether it is wound like that patch's first face. On a
        patch that has only one side, such as a Moebius strip, the latter is 0.
    """
    # A graph of the faces' fronts, and after them their backs.
    first, second = owners[::2], owners[1::2]
    opposed = count * (directions[::2] == directions[1::2])
    rows = np.concatenate([first, first + count])
    columns = np.concatenate([second + opposed, second + count - opposed])
    front, back = components(rows, columns, 2 * count).reshape(2, count)
    _, leaders, patches = np.unique(np.minimum(front, back), return_index=True, return_inverse=True)
    sides = np.sign(back - front)
    return patches, sides * sides[leaders][patches]


def _junctions(edges: np.ndarray, patches: np.ndarray, directions: np.ndarray) -> list[_Junction]:
    """Return the distinct conditions that edges of three or more faces put on the patches."""
    meeting: dict[int, _Junction] = defaultdict(lambda: defaultdict(int))
    for edge, patch, way in zip(edges.tolist(), patches.tolist(), directions.tolist(), strict=True):
        meeting[edge][patch] += way
    rows = (tuple(sorted(item for item in row.items() if item[1])) for row in meeting.values())
    return [dict(row) for row in dict.fromkeys(rows) if row][::-1]


def _balance(junctions: list[_Junction], is_open: np.ndarray) -> np.ndarray:
    """Return random weights of the patches that cancel at every junction, modulo ``MODULUS``."""
    solved: dict[int, _Junction] = {}  # A patch's weight, as a sum over later patches.
    steps_left = _STEPS_PER_JUNCTION * len(junctions)
    for junction in junctions:  # Gaussian elimination.
        row = dict(junction)
        while row:
            first = min(row)
            factor = row.pop(first)
            if first not in solved:
                inverse = pow(-factor, -1, MODULUS)
                solved[first] = {patch: value * inverse % MODULUS for patch, value in row.items()}
                break
            for patch, value in solved[first].items():
                if total := (row.pop(patch, 0) + factor * value) % MODULUS:
                    row[patch] = total
            if (steps_left := steps_left - len(solved[first]) - len(row)) < 0:
                reason = "too many faces meet at shared edges to tell inside from outside"
                raise InputError(f"{reason}; merge the solids, or remove their inner walls")
    rng = random.Random(0)
    found = [0] * len(is_open)
    for patch in np.flatnonzero(~is_open)[::-1].tolist():
        if patch in solved:
            found[patch] = sum(found[k] * value for k, value in solved[patch].items()) % MODULUS
        else:
            found[patch] = rng.randrange(1, MODULUS)
    return np.array(found)


def _cavities(triangles: Array, patches: np.ndarray, is_shell: np.ndarray) -> list[tuple[int, int]]:
    """Pair each shell that faces inward with the smallest outward one that wholly surrounds it.

    That is how CAD programs write a hollow. An inward shell that touches or crosses the outward
    one is a solid that was mirrored.
    """
    volumes = np.bincount(patches, np.linalg.det(triangles)) * is_shell
    by_volume = np.argsort(volumes)
    inward, outward = by_volume[volumes[by_volume] < 0], by_volume[volumes[by_volume] > 0]
    if not (len(inward) and len(outward)):
        return []
    order = np.argsort(patches, kind="stable")
    triangles, starts = triangles[order], np.searchsorted(patches[order], np.arange(len(volumes)))
    lows = np.minimum.reduceat(triangles.min(axis=1), starts)
    highs = np.maximum.reduceat(triangles.max(axis=1), starts)
    shells, pairs = np.split(triangles, starts[1:]), []
    for cavity in inward[:MAX_CAVITIES]:
        around = ((lows[outward] < lows[cavity]) & (highs[outward] > highs[cavity])).all(axis=1)
        hosts = (host for host in outward[around] if _surrounds(shells[host], shells[cavity]))
        if (host := next(hosts, None)) is not None:
            pairs.append((cavity, host))
    return pairs


def _surrounds(outer: Array, inner: Array) -> bool:
    """Say whether one closed shell of (n, 3, 3) triangles holds another, without touching it."""
    # The solid angle of the outer shell as seen from the inner, by Van Oosterom and Strackee.
    rays = outer - inner[0, 0]
    rays /= np.linalg.norm(rays, axis=2, keepdims=True) + 1e-300
    cosines = (rays * np.roll(rays, 1, axis=1)).sum(axis=(1, 2))
    if np.arctan2(np.linalg.det(rays), 1 + cosines).sum() < np.pi:
        return False

    import fcl  # It takes a second to import, and few meshes get here.

    # Only the part of the outer shell that reaches into the inner's box can touch it.
    gap = _ROUNDING * np.abs(outer).max()
    low, high = inner.min(axis=(0, 1)) - gap, inner.max(axis=(0, 1)) + gap
    near = outer[((outer.min(axis=1) <= high) & (outer.max(axis=1) >= low)).all(axis=1)]
    if not len(near):
        return True
    surfaces = []
    for corners in (near.reshape(-1, 3), inner.reshape(-1, 3)):
        model = fcl.BVHModel()
        model.beginModel(len(corners), len(corners) // 3)
        model.addSubModel(corners, np.arange(len(corners)).reshape(-1, 3))
        model.endModel()
        surfaces.append(fcl.CollisionObject(model))
    return fcl.distance(*surfaces) > gap

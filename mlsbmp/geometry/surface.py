"""Points spread over triangles."""

import math

import numpy as np

from mlsbmp.geometry.vectors import advance, cross, dot, fetch, minus
from mlsbmp.native.kernels import FLOAT, ROWS, SINGLES, kernel, load
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.structs import data
from mlsbmp.protocols import Array

_MOST_POINTS = 4_000_000  # Besides a few for each triangle.
_MOST_PIECES = 500_000


@kernel(ROWS, FLOAT, SINGLES)
def _spread_points(triangles: Array, spacing: float, blocks: Array) -> int:
    """Write rows of points along each triangle's longest side, and return how many there are.

    Without any ``blocks`` it only counts them.
    """
    count = 0
    for t in range(len(triangles)):
        corners = data(triangles) + 9 * t
        a, b, c = fetch(corners), fetch(corners + 3), fetch(corners + 6)
        for _ in range(2):
            base, second, third = minus(b, a), minus(c, b), minus(a, c)
            if dot(base, base) < max(dot(second, second), dot(third, third)):
                a, b, c = b, c, a
        base = minus(b, a)
        length, normal = math.sqrt(dot(base, base)), cross(base, minus(c, a))
        is_tiny = length < spacing / 2
        rows = 0 if is_tiny else int(math.sqrt(dot(normal, normal)) / (length * spacing) + 0.9)
        for row in range(rows + 1):
            up = row / max(rows, 1)
            first, steps = advance(a, minus(c, a), up), int(length * (1 - up) / spacing + 0.5)
            stride = (1 - up) / max(steps, 1)
            for i in range(count, count + steps + 1 if len(blocks) else 0):
                point = advance(first, base, (i - count) * stride)
                slot = data(blocks) + (3 * WIDTH * (i >> 4) + (i & WIDTH - 1))
                slot[0], slot[WIDTH], slot[2 * WIDTH] = point
            count += steps + 1
    return count


def point_blocks_on(triangles: Array, spacing: float, box: Array) -> np.ndarray:
    """Return points about ``spacing`` apart on (n, 3, 3) triangles, laid out as ``Cloud.leaves``.

    They cover at least the part of the surface between the (2, 3) corners of ``box``.
    """
    load(_spread_points)
    rows, nowhere = _near(triangles, box).reshape(-1, 9), np.empty((0, 3 * WIDTH), np.float32)
    while (count := _spread_points(rows, spacing, nowhere)) > _MOST_POINTS + 3 * len(rows):
        spacing *= 1.25
    blocks = np.empty((count // WIDTH + 1, 3 * WIDTH), np.float32)
    blocks[-1] = np.nan
    _spread_points(rows, spacing, blocks)
    return blocks


def points_on(triangles: Array, spacing: float, box: Array) -> Array:
    """Return those points as an (m, 3) array."""
    blocks = point_blocks_on(triangles, spacing, box)
    points = blocks.reshape(-1, 3, WIDTH).transpose(0, 2, 1).reshape(-1, 3).astype(float)
    return points[~np.isnan(points[:, 0])]


def _near(triangles: Array, box: Array) -> Array:
    """Subdivide the triangles that are larger than a box, and drop the parts outside it."""
    kept, longest = [triangles[:0]], 1.01 * float((box[1] - box[0]).max()) or math.inf
    while len(triangles):
        low, high = triangles.min(axis=1), triangles.max(axis=1)
        near = ((low <= box[1] + 1e-6 * longest) & (high >= box[0] - 1e-6 * longest)).all(axis=1)
        large = ((high - low).max(axis=1) > longest) & (len(triangles) < _MOST_PIECES)
        kept.append(triangles[near & ~large])
        corners = triangles[near & large]
        after, before = ((corners + np.roll(corners, k, axis=1)) / 2 for k in (-1, 1))
        tips = np.stack([corners, after, before], axis=2).reshape(-1, 3, 3)
        triangles = np.concatenate([tips, after])
    return np.ascontiguousarray(np.concatenate(kept), float)

"""Points spread over triangles."""

import numpy as np

from mlsbmp.protocols import Array

_MOST_POINTS = 2_000_000


def points_on(triangles: Array, spacing: float, box: Array) -> Array:
    """Return (m, 3) points about ``spacing`` apart on (n, 3, 3) triangles.

    They cover at least the part of the surface between the (2, 3) corners of ``box``.
    """
    kept, longest = [triangles[:0]], max(float((box[1] - box[0]).max()), spacing)
    while len(triangles):  # Subdivide large triangles, and drop the parts outside the box.
        low, high = triangles.min(axis=1), triangles.max(axis=1)
        near = ((low <= box[1]) & (high >= box[0])).all(axis=1)
        large = ((high - low).max(axis=1) > longest) & (len(triangles) < _MOST_POINTS // 4)
        kept.append(triangles[near & ~large])
        corners = triangles[near & large]
        after, before = ((corners + np.roll(corners, k, axis=1)) / 2 for k in (-1, 1))
        tips = np.stack([corners, after, before], axis=2).reshape(-1, 3, 3)
        triangles = np.concatenate([tips, after])
    triangles, rng = np.concatenate(kept), np.random.default_rng(0)
    sides = (triangles - np.roll(triangles, 1, axis=1)) / spacing
    # The length counts too, as a wire has hardly any area.
    wanted = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
    wanted += np.linalg.norm(sides, axis=2).max(axis=1) / 2
    wanted *= min(_MOST_POINTS / (wanted.sum() + 1), 1.0)
    chosen = np.repeat(np.arange(len(wanted)), (wanted + rng.random(len(wanted))).astype(int))
    inner = np.einsum("nk,nkj->nj", rng.dirichlet(np.ones(3), len(chosen)), triangles[chosen])
    return np.concatenate([inner, triangles[: _MOST_POINTS // 8].reshape(-1, 3)])

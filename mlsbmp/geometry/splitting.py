"""Sorting a mesh's triangles into a binary tree of runs.

The first levels are cut where the two parts' boxes have the least area for each triangle in them
(the surface area heuristic). That parts a shelf into its boards, where equal halves would each
span the gaps that an arm reaches into. Later levels are halved, which bounds the depth.
"""

import numpy as np

from mlsbmp.protocols import Array

_CAREFUL_LEVELS, _BINS = 12, 16
_VISITOR = 0.03  # Boxes grow by this share of the mesh's size, so that a flat one has some area.


def split(triangles: Array, depth: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return an order of (n, 3, 3) triangles, and for each level its (k, 2) runs in that order."""
    centres, lows, highs = triangles.mean(axis=1), triangles.min(axis=1), triangles.max(axis=1)
    highs += _VISITOR * np.ptp(triangles, axis=(0, 1)).max()
    order, cuts = np.arange(len(centres)), np.array([0])
    levels = [np.array([[0, len(centres)]])]
    while len(levels) < depth and len(runs := levels[-1][np.diff(levels[-1])[:, 0] > 1]):
        points = centres[order]
        run = np.searchsorted(cuts, np.arange(len(order)), side="right") - 1
        least = np.minimum.reduceat(points, cuts)
        sides = np.maximum.reduceat(points, cuts) - least
        axes, firsts = sides.argmax(axis=1), np.diff(cuts, append=len(order)) // 2
        if len(levels) <= _CAREFUL_LEVELS:
            shares = (points - least[run]) / (sides[run] + 1e-300)
            costs, counts = _costs(run, shares, lows[order], highs[order])
            best = costs.argmin(axis=1)
            cut = np.flatnonzero(costs.min(axis=1) < np.inf)  # Not a run whose centres coincide.
            axes[cut], firsts[cut] = best[cut] // (_BINS - 1), counts[cut, best[cut]]
        order = order[np.lexsort((points[np.arange(len(order)), axes[run]], run))]
        middles = runs[:, 0] + firsts[run[runs[:, 0]]]
        levels.append(np.column_stack([runs[:, 0], middles, middles, runs[:, 1]]).reshape(-1, 2))
        cuts = np.union1d(cuts, middles)
    return order, levels


def _costs(run: np.ndarray, shares: Array, lows: Array, highs: Array) -> tuple[Array, np.ndarray]:
    """For each run, and each cut along each axis, return the cost and the triangles before it."""
    shape = run[-1] + 1, 3, _BINS
    places = (shares * _BINS).astype(int).clip(0, _BINS - 1)
    bins = (3 * run[:, None] + np.arange(3)) * _BINS + places
    counts = np.bincount(bins.ravel(), minlength=np.prod(shape)).reshape(shape)
    reaches = np.full((6, counts.size), -np.inf)  # Each bin's box: highest x, y, z; minus lowest.
    for reach, values in zip(reaches, [*highs.T, *-lows.T], strict=True):
        np.maximum.at(reach, bins.ravel(), values.repeat(3))

    def side(way: int) -> tuple[Array, np.ndarray]:
        box = np.maximum.accumulate(reaches.reshape(6, *shape)[..., ::way], axis=3)[..., :-1]
        (x, y, z), count = (box[:3] + box[3:]).clip(0), counts[..., ::way].cumsum(axis=2)[..., :-1]
        return np.where(count, (x * y + y * z + z * x) * count, np.inf)[..., ::way], count

    (before, count), (after, _) = side(1), side(-1)
    return (before + after).reshape(shape[0], -1), count.reshape(shape[0], -1)

"""Boxes along the principal axes of runs of triangles, where their hulls would take too long."""

import itertools
import math

import numpy as np

from mlsbmp.geometry.splitting import centres_of
from mlsbmp.geometry.vectors import dot, fetch
from mlsbmp.native.kernels import INDEX_ROWS, OUT_ROWS, ROWS, kernel, load
from mlsbmp.native.structs import data
from mlsbmp.protocols import Array

_CORNERS = np.array([*itertools.product((0, 1), repeat=3)])


def oriented_boxes(triangles: Array, runs: np.ndarray, lows: Array, highs: Array) -> Array:
    """Return the (k, 8, 3) corners of a box around each of (k, 2) runs of (n, 3, 3) triangles.

    Where the upright box between the (k, 3) ``lows`` and ``highs`` is smaller, it is that one.
    """
    load(_extents)
    centres, (first, last) = centres_of(triangles), runs.T

    def mean(values: Array) -> Array:
        sums = np.append(0.0, values.cumsum())
        return (sums[last] - sums[first]) / (last - first)

    means, spread = [mean(column) for column in centres.T], np.zeros((len(runs), 3, 3))
    for i, j in zip(*np.tril_indices(3), strict=True):
        spread[:, i, j] = mean(centres[:, i] * centres[:, j]) - means[i] * means[j]
    axes = np.ascontiguousarray(np.linalg.eigh(spread)[1].swapaxes(1, 2))
    ends = np.empty((len(runs), 2, 3))
    _extents(triangles.reshape(-1, 3), runs, axes.reshape(-1, 3), ends.reshape(-1, 6))
    upright = _area(highs - lows) <= _area(ends[:, 1] - ends[:, 0])
    axes[upright], ends[upright] = np.eye(3), np.stack([lows, highs], axis=1)[upright]
    return ends[:, _CORNERS, np.arange(3)] @ axes


def _area(sides: Array) -> Array:
    return (sides * np.roll(sides, 1, axis=1)).sum(axis=1)


@kernel(ROWS, INDEX_ROWS, ROWS, OUT_ROWS)
def _extents(corners: Array, runs: Array, axes: Array, out: Array) -> None:
    """Write the least and then the greatest coordinates of each run, along its three axes."""
    for run in range(len(runs)):
        rows = data(axes) + 9 * run
        x, y, z = fetch(rows), fetch(rows + 3), fetch(rows + 6)
        x0 = y0 = z0 = math.inf
        x1 = y1 = z1 = -math.inf
        for i in range(3 * runs[run, 0], 3 * runs[run, 1]):
            corner = fetch(data(corners) + 3 * i)
            u, v, w = dot(x, corner), dot(y, corner), dot(z, corner)
            x0, y0, z0 = min(x0, u), min(y0, v), min(z0, w)
            x1, y1, z1 = max(x1, u), max(y1, v), max(z1, w)
        for k, end in enumerate((x0, y0, z0, x1, y1, z1)):
            out[run, k] = end

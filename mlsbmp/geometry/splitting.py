"""Sorting a mesh's triangles into a binary tree of runs.

The first levels are cut where the two parts' boxes have the least area for each triangle in them
(the surface area heuristic). That parts a shelf into its boards, where equal halves would each
span the gaps that an arm reaches into. Later levels are halved, which bounds the depth.
"""

import math

import numpy as np

from mlsbmp.native.kernels import (
    BOOL,
    INDEX_ROW,
    INDEX_ROWS,
    SINGLES,
    inline,
    kernel,
    load,
    routine,
)
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.protocols import Array

_CAREFUL_LEVELS, _BINS = 12, 16
_VISITOR = 0.03  # Boxes grow by this share of the mesh's size, so that a flat one has some area.
_ITEM = 10  # A triangle's centre; its highest corner; minus its lowest; and its index.
_BIN = 7  # The same two corners of a bin's box, and its count.


def split(triangles: Array, depth: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return an order of (n, 3, 3) triangles, and for each level its (k, 2) runs in that order."""
    levels = [np.array([[0, len(triangles)]])]
    if depth == 1:
        return np.arange(len(triangles)), levels
    load(_cut_runs)
    lows, highs = boxes_of(triangles)
    size = (highs.max(axis=0) - lows.min(axis=0)).max()
    items = np.empty((len(triangles), _ITEM), np.float32)
    items[:, :3], items[:, 9] = centres_of(triangles), np.arange(len(items))
    items[:, 3:6], items[:, 6:9] = highs + _VISITOR * size, -lows
    while len(levels) < depth and len(runs := levels[-1][np.diff(levels[-1])[:, 0] > 1]):
        _cut_runs(items, runs, len(levels) <= _CAREFUL_LEVELS, middles := np.empty(len(runs), int))
        levels.append(np.column_stack([runs[:, 0], middles, middles, runs[:, 1]]).reshape(-1, 2))
    return items[:, 9].astype(int), levels


def centres_of(triangles: Array) -> Array:
    """Return the (n, 3) centres of (n, 3, 3) triangles."""
    return np.einsum("nkj->nj", triangles) / 3


def boxes_of(triangles: Array) -> tuple[Array, Array]:
    """Return the (n, 3) lowest and highest corners of the boxes around (n, 3, 3) triangles."""
    a, b, c = triangles.swapaxes(0, 1)  # numpy is slow to reduce a short axis.
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


@inline
def _empty(box: Ptr) -> None:
    for k in range(6):
        box[k] = -math.inf
    box[6] = 0.0


@inline
def _merge(box: Ptr, other: Ptr, count: float) -> None:
    for k in range(6):
        box[k] = max(box[k], other[k])
    box[6] += count


@inline
def _cost(box: Ptr) -> float:
    x, y, z = box[0] + box[3], box[1] + box[4], box[2] + box[5]
    return (x * y + y * z + z * x) * box[6] if box[6] else math.inf


@routine
def _cheapest_cut(items: Ptr, count: int, bounds: Ptr, axis: int) -> tuple[float, int]:
    """Return the least cost of a cut along an axis, and the number of triangles before it."""
    bins, box, costs = stack_doubles(_BIN * _BINS), stack_doubles(_BIN), stack_doubles(_BINS)
    low, scale = -bounds[3 + axis], _BINS / (bounds[axis] + bounds[3 + axis] + 1e-300)
    for k in range(_BINS):
        _empty(bins + _BIN * k)
    for i in range(count):
        item = items + _ITEM * i
        _merge(bins + _BIN * min(int((item[axis] - low) * scale), _BINS - 1), item + 3, 1.0)
    _empty(box)
    for k in range(_BINS - 1, 0, -1):
        _merge(box, bins + _BIN * k, bins[_BIN * k + 6])
        costs[k - 1] = _cost(box)
    _empty(box)
    least, before = math.inf, 0
    for k in range(_BINS - 1):
        _merge(box, bins + _BIN * k, bins[_BIN * k + 6])
        if _cost(box) + costs[k] < least:
            least, before = _cost(box) + costs[k], int(box[6])
    return least, before


@routine
def _select(items: Ptr, count: int, axis: int, place: int) -> None:
    """Put the triangles that come first along an axis before some place, by Hoare's method."""
    left, right = 0, count - 1
    while left < right:
        pivot, i, j = items[_ITEM * place + axis], left, right
        while i <= j:
            while items[_ITEM * i + axis] < pivot:
                i += 1
            while items[_ITEM * j + axis] > pivot:
                j -= 1
            if i <= j:
                one, other = items + _ITEM * i, items + _ITEM * j
                for k in range(_ITEM):
                    one[k], other[k] = other[k], one[k]
                i, j = i + 1, j - 1
        left, right = i if j < place else left, j if place < i else right


@kernel(SINGLES, INDEX_ROWS, BOOL, INDEX_ROW)
def _cut_runs(triangles: Array, runs: Array, is_careful: bool, middles: Array) -> None:
    """Sort each run into two parts, and write where the second begins."""
    bounds = stack_doubles(_BIN)
    for run in range(len(runs)):
        items, count = data(triangles) + _ITEM * runs[run, 0], runs[run, 1] - runs[run, 0]
        _empty(bounds)
        for i in range(count):
            for k in range(3):
                at = items[_ITEM * i + k]
                bounds[k], bounds[3 + k] = max(bounds[k], at), max(bounds[3 + k], -at)
        least, axis, before = math.inf, 0, count // 2
        for k in range(3):
            axis = k if bounds[k] + bounds[3 + k] > bounds[axis] + bounds[3 + axis] else axis
        for k in range(3 if is_careful else 0):  # No cut parts a run whose centres coincide.
            cost, found = _cheapest_cut(items, count, bounds, k)
            if cost < least:
                least, axis, before = cost, k, found
        _select(items, count, axis, before)
        middles[run] = runs[run, 0] + before

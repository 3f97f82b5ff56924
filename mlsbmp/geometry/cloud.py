"""A point cloud, sorted along Morton's curve into a tree in linear time."""

import functools
import math
import reprlib
from typing import Any

import numpy as np
from numba import types

from mlsbmp._support.values import LARGEST, non_negative
from mlsbmp.errors import InputError
from mlsbmp.geometry.solids import LEVELS, PointTree
from mlsbmp.geometry.vectors import fetch, put, transform
from mlsbmp.models.file import digest
from mlsbmp.native.kernels import FLOAT, INT, OUT_ROWS, ROWS, SINGLES, inline, kernel, load, routine
from mlsbmp.native.lanes import WIDTH, largest, smallest, where
from mlsbmp.native.structs import F32x16, Ptr, data, floats, stack_integers, view
from mlsbmp.protocols import Array

MAX_POINTS = 20_000_000
FARTHEST = 1000.0
"""In metres. Beyond it, single precision would blur the points by millimetres."""

_HALL = 50.0  # In metres. A work cell that was given in millimetres would lie farther away.
_CELL = 20.0  # In metres. A scan that was given in millimetres would be wider.
_BITS = 11  # The bits of each coordinate in a Morton code, and of the code in each sorting pass.
_DIGITS, _INDEX_BITS = 1 << _BITS, 25
_KEYS = types.int64[:, ::1]


@kernel(ROWS, ROWS, OUT_ROWS)
def _bound(points: Array, pose: Array, box: Array) -> int:
    """Write the lowest and highest corner of the finite points at a pose, and count them."""
    x0 = y0 = z0 = math.inf
    x1 = y1 = z1 = -math.inf
    count = 0
    for i in range(len(points)):
        x, y, z = transform(data(pose), fetch(data(points) + 3 * i))
        if math.isfinite(x + y + z):
            x0, y0, z0, count = min(x0, x), min(y0, y), min(z0, z), count + 1
            x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
    box[0, 0], box[0, 1], box[0, 2], box[1, 0], box[1, 1], box[1, 2] = x0, y0, z0, x1, y1, z1
    return count


@inline
def _spaced(x: float) -> int:
    """Put two zeros between the bits of a coordinate."""
    v = int(x)
    v = (v | v << 16) & 0xFF0000FF
    v = (v | v << 8) & 0x0F00F00F
    v = (v | v << 4) & 0xC30C30C3
    return (v | v << 2) & 0x249249249


@routine
def _sort(source: Ptr, target: Ptr, count: int, shift: int, places: Ptr) -> None:
    """Run one stable pass of a radix sort. ``places`` comes in as the count of each digit."""
    total = 0
    for k in range(_DIGITS):
        places[k], total = total, total + places[k]
    for i in range(count):
        digit = source[i] >> shift & _DIGITS - 1
        target[places[digit]] = source[i]
        places[digit] += 1


@kernel(ROWS, ROWS, FLOAT, _KEYS, SINGLES, SINGLES)
def _lay_out(
    points: Array, pose: Array, half: float, keys: Array, moved: Array, leaves: Array
) -> None:
    """Write the finite points to ``leaves`` in Morton order.

    ``pose`` moves them into a cube about the origin whose half side is ``half``. ``keys`` and
    ``moved`` are scratch space.
    """
    first, second, count = data(keys), data(keys) + keys.shape[1], 0
    scale, counts = _DIGITS / 2 / half, stack_integers(3 * _DIGITS)
    for k in range(3 * _DIGITS):
        counts[k] = 0
    for i in range(len(points)):
        x, y, z = transform(data(pose), fetch(data(points) + 3 * i))
        if math.isfinite(x + y + z):
            code = _spaced((x + half) * scale) | _spaced((y + half) * scale) << 1
            code |= _spaced((z + half) * scale) << 2
            for k in range(3):
                counts[k * _DIGITS + (code >> k * _BITS & _DIGITS - 1)] += 1
            put(data(moved) + 3 * count, (x, y, z))
            first[count], count = code << _INDEX_BITS | count, count + 1
    for k in range(3):
        _sort(first, second, count, _INDEX_BITS + k * _BITS, counts + k * _DIGITS)
        first, second = second, first
    for i in range(count):
        point = data(moved) + 3 * (first[i] & (1 << _INDEX_BITS) - 1)
        slot = data(leaves) + (3 * WIDTH * (i >> 4) + (i & WIDTH - 1))
        slot[0], slot[WIDTH], slot[2 * WIDTH] = fetch(point)


@kernel(PointTree, INT)
def _enclose(tree: Ptr, count: int) -> None:
    """Fill in each level of a tree's bounding boxes, given its number of leaf blocks."""
    for level in range(1, tree.depth + 1):
        for i in range(count):
            box = floats(tree.boxes + 6 * (tree.starts[level] + i // WIDTH)) + i % WIDTH
            for k in range(3):
                if level == 1:
                    low = high = tree.leaves[3 * i + k]
                else:
                    below = tree.boxes + (6 * (tree.starts[level - 1] + i) + k)
                    low, high = below[0] - below[3], below[0] + below[3]
                least = smallest(where(low <= high, low, math.inf))
                most = largest(where(low <= high, high, -math.inf))
                box[WIDTH * k], box[WIDTH * (3 + k)] = (least + most) / 2, (most - least) / 2
        count = -(-count // WIDTH)


KERNELS = (_bound, _lay_out, _enclose)


def _rows(points: Any) -> Array:
    """Return a user's points as a contiguous (n, 3) array."""
    try:
        given = np.asarray(getattr(points, "vertices", points))
        if given.size > 3 * MAX_POINTS:
            raise InputError(f"the cloud has more than the limit of {MAX_POINTS:,} points")
        if given.dtype.kind == "c":
            raise InputError("the points must be real numbers, got complex ones")
        rows = np.ascontiguousarray(given, dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the points must be numeric, got {reprlib.repr(points)}") from None
    if rows.size and (rows.ndim < 2 or rows.shape[-1] != 3):
        raise InputError(f"the points must be n x 3, or height x width x 3; got {rows.shape}")
    return rows.reshape(-1, 3)


def _refuse_millimetres(rows: Array, box: Array) -> None:
    """Refuse points that lie too far off to be in metres.

    ``box`` has the (2, 3) corners of their bounding box, relative to the origin of their frame.
    """
    farthest = np.abs(box).max()
    if 0 < np.ptp(box, axis=0).max() < _CELL and farthest <= LARGEST:
        return  # A work cell far from the origin, as in a factory's coordinates.
    if farthest > FARTHEST:
        cure = "give metres"
        raise InputError(f"a point is {farthest:g} m away, past the limit of {FARTHEST:g}; {cure}")
    if farthest > _HALL:
        distances = np.linalg.norm(rows[np.isfinite(rows).all(1)], axis=1)
        if np.median(distances) > _HALL:
            raise InputError(f"most points are over {_HALL:g} m from their frame; give metres")


class Cloud:
    """A point cloud as balls of one radius.

    Points that are not finite, such as a depth camera's misses, are left out.

    Args:
        points: (..., 3) positions in metres.
        radius: The radius of each ball in metres.
        pose: The 4x4 transform from the frame of the points to the frame of the cloud.

    Attributes:
        middle: The (3,) centre of the bounding box.
        half: The (3,) half sides of the bounding box.
        leaves: The points relative to ``middle``, in rows of sixteen x, sixteen y and sixteen z.
        distance_fields: The fields that ``scenes.distance_field`` has made for this cloud.
    """

    def __init__(self, points: Any, radius: float, pose: Array) -> None:
        load(*KERNELS)
        rows, box = _rows(points), np.empty((2, 3))
        self.radius = non_negative(radius, "the radius of a point", FARTHEST)
        if not (count := _bound(rows, pose, box)):
            box[:] = 0.0
        else:
            _refuse_millimetres(rows, box - pose[:3, 3])
        self.middle, self.half = box.mean(axis=0), (box[1] - box[0]) / 2
        centred = pose.copy()
        centred[:3, 3] -= self.middle
        self.leaves = np.empty((max(-(-count // WIDTH), 1), 3 * WIDTH), np.float32)
        self.leaves[-1] = np.nan
        scratch = np.empty((2, count), np.int64), np.empty((count, 3), np.float32)
        _lay_out(rows, centred, self.half.max() * 1.001 + 1e-9, *scratch, self.leaves)
        self._build_tree()

    def _build_tree(self) -> None:
        blocks, starts = len(self.leaves), [0, 0]
        while blocks > 1 or len(starts) == 2:
            starts.append(starts[-1] + (blocks := -(-blocks // WIDTH)))
        boxes = np.full((starts[-1], 6 * WIDTH), np.nan, np.float32)
        parts = view(F32x16, self.leaves), view(F32x16, boxes), (*starts[:LEVELS],)
        self.tree = PointTree(*parts, len(starts) - 2)
        self.distance_fields: list[Any] = []
        _enclose(self.tree, len(self.leaves))

    def __getstate__(self) -> tuple:
        return self.leaves, self.radius, self.middle, self.half

    def __setstate__(self, state: tuple) -> None:
        load(*KERNELS)
        leaves, self.radius, self.middle, self.half = state
        self.leaves = leaves.copy()
        self._build_tree()

    @property
    def points(self) -> Array:
        """The (n, 3) centres of the balls."""
        rows = self.leaves.reshape(-1, 3, WIDTH).transpose(0, 2, 1).reshape(-1, 3)
        return rows[~np.isnan(rows[:, 0])] + self.middle

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(self.points, self.radius)

    def triangles(self) -> Array:
        """Return an empty (0, 3, 3) array: a cloud is drawn from its ``points`` instead."""
        return np.empty((0, 3, 3))

"""Obstacles that are axis-aligned boxes, and their exact distance from a convex polygon."""

import math
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, numbers, reals
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import F64, Ptr, Struct
from mlsbmp.protocols import Array

MAX_BOXES = 100_000


class PlanarBox(Struct):
    _fields_ = (("x", F64), ("y", F64), ("half_x", F64), ("half_y", F64))


def _rows(given: Any, count: int | None, what: str) -> Array:
    """Return (count, 2) numbers. An empty list has no rows."""
    rows = given if reals(given, what).size else np.empty((0, 2))
    return numbers(rows, (count, 2), what, FARTHEST)


class Boxes:
    """Axis-aligned boxes in the plane, as the obstacles of a vehicle. Dynobench's scenes are such.

    The arguments are kept as read-only arrays of the same names, and ``len`` counts the boxes.

    Args:
        bounds: (2, 2) lower and upper limits of the vehicle's x, then of its y, in metres. Its body
            may reach past them.
        centres: The (k, 2) centres of the boxes.
        sizes: The (k, 2) full lengths of their sides.

    Raises:
        InputError: If a lower limit is not below its upper, or a size is negative.
    """

    units = "m"

    def __init__(self, bounds: Any, centres: Any = (), sizes: Any = ()) -> None:
        self.bounds = numbers(bounds, (2, 2), "the bounds", FARTHEST)
        if not (self.bounds[:, 0] < self.bounds[:, 1]).all():
            raise InputError(f"the bounds must be rows of lower, upper; got {self.bounds.tolist()}")
        self.centres = _rows(centres, None, "the centres")
        if len(self.centres) > MAX_BOXES:
            raise InputError(f"has more than the limit of {MAX_BOXES:,} boxes")
        self.sizes = _rows(sizes, len(self.centres), "the sizes")
        if (self.sizes < 0).any():
            raise InputError(f"box {np.argmin(self.sizes.min(axis=1))} has a negative size")
        for array in (self.bounds, self.centres, self.sizes):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.centres)


@inline
def _gap_along(box: Ptr, corners: Ptr, count: int, x: float, y: float) -> float:
    """Return how far a polygon lies beyond a box in a direction, which need not be of length 1."""
    length, least = math.sqrt(x * x + y * y), math.inf
    if length == 0:
        return -math.inf
    for i in range(count):
        least = min(least, x * (corners[2 * i] - box.x) + y * (corners[2 * i + 1] - box.y))
    return (least - abs(x) * box.half_x - abs(y) * box.half_y) / length


@routine
def separation(box: Ptr, corners: Ptr, count: int, enough: float) -> float:
    """Return a convex polygon's distance from a box, or minus its depth in it.

    Once the distance is known to exceed ``enough``, any such lower bound is returned. The polygon
    may be a point or a segment, and go either way round.
    """
    low_x = low_y = math.inf
    high_x = high_y = -math.inf
    for i in range(count):
        x, y = corners[2 * i] - box.x, corners[2 * i + 1] - box.y
        low_x, high_x, low_y, high_y = min(low_x, x), max(high_x, x), min(low_y, y), max(high_y, y)
    gap = max(max(low_x, -high_x) - box.half_x, max(low_y, -high_y) - box.half_y)
    for i in range(count):
        if gap > enough:
            break
        a, b = corners + 2 * i, corners + 2 * ((i + 1) % count)
        gap = max(gap, _gap_along(box, corners, count, b[1] - a[1], a[0] - b[0]))
        gap = max(gap, _gap_along(box, corners, count, a[1] - b[1], b[0] - a[0]))
        x, y = a[0] - box.x, a[1] - box.y
        if abs(x) > box.half_x and abs(y) > box.half_y:
            x, y = x - math.copysign(box.half_x, x), y - math.copysign(box.half_y, y)
            gap = max(gap, _gap_along(box, corners, count, x, y))
    return gap

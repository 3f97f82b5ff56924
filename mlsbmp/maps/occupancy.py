"""What a cell can hold, on the scales of ROS and of Nav2, and how many cells a map can have."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.errors import InputError, located

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
"""On the scale of an OccupancyGrid."""
MOST_COST, INSCRIBED, LETHAL, NO_INFORMATION = 252, 253, 254, 255
"""On the scale of a costmap. The robot's centre may not enter an inscribed cell."""
MAX_SIDE, MAX_CELLS = 100_000, 160_000_000
MAX_MEGABYTES = 512


class Scale(NamedTuple):
    """What the bytes of a map's cells mean.

    Attributes:
        costs: For each byte, the cost on Nav2's scale.
        occupancy: For each byte, the value in an OccupancyGrid.
    """

    costs: np.ndarray
    occupancy: np.ndarray


def _of_occupancy(between: Any) -> Scale:
    """Return the scale of an OccupancyGrid, given the costs of the occupancies 1 to 99."""
    costs = np.full(256, NO_INFORMATION, np.uint8)
    costs[FREE], costs[1:OCCUPIED], costs[OCCUPIED] = 0, between, LETHAL
    return Scale(costs, np.arange(256).astype(np.int8))


_SHARES, _COSTS = np.arange(1, OCCUPIED), np.arange(1, INSCRIBED)
_PUBLISHED = np.array([FREE, *(1 + 97 * (_COSTS - 1) // 251), 99, OCCUPIED, UNKNOWN], np.int8)
SCALES = {
    "walls": _of_occupancy(LETHAL),
    "scale": _of_occupancy(_SHARES * LETHAL // OCCUPIED),  # As Nav2's static layer grades them.
    "published": _of_occupancy(np.searchsorted(_PUBLISHED[:NO_INFORMATION], _SHARES)),
    "costmap": Scale(np.arange(256, dtype=np.uint8), _PUBLISHED),
}
"""By name. "published" is the OccupancyGrid that Nav2 makes of a costmap."""


def check_size(width: int, height: int) -> None:
    """Refuse a map that has no cells, or too many."""
    if min(width, height) < 1:
        raise InputError(f"has no cells: it is {width} x {height}")
    if max(width, height) > MAX_SIDE or width * height > MAX_CELLS:
        limit = f"{MAX_SIDE:,} a side and {MAX_CELLS:,} in all"
        raise InputError(f"is {width} x {height} cells, past the limit of {limit}")


def cells_from(arrays: Mapping[str, Any]) -> tuple[str, np.ndarray]:
    """Check the one array that is given under some keyword, and return that keyword and its bytes.

    The bytes are occupancies, or for "costmap" the costs.
    """
    if len(names := [name for name, array in arrays.items() if array is not None]) != 1:
        *others, last = (f"{name}=" for name in arrays)
        raise InputError(f"give exactly one of {', '.join(others)} and {last}")
    with located(f"the array {(name := names[0])}"):
        try:
            array = np.asarray(arrays[name])
        except ValueError as error:
            raise InputError("has rows of different lengths") from error
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise InputError(f"must be 2-D and numeric, got {array.shape} of {array.dtype}")
        check_size(*array.shape[::-1])
        if name == "costmap":
            return name, _costs_in(array).view(np.int8)
        least, most = (UNKNOWN, OCCUPIED) if name == "occupancy" else (0, 1)
        in_range = least <= array.min() and array.max() <= most
        if not in_range or ((values := array.astype(np.int8)) != array).any():
            raise InputError(f"must hold only whole numbers from {least} to {most}")
        if name != "occupancy":
            values = (values if name == "occupied" else 1 - values) * np.int8(OCCUPIED)
        return name, values


def _costs_in(array: np.ndarray) -> np.ndarray:
    if not (array.min() >= 0 and array.max() <= NO_INFORMATION):
        y, x = np.argwhere(~((array >= 0) & (array <= NO_INFORMATION)))[0]
        fault = f"has the cost {array[y, x]:g} in row {y}, column {x}, but a cost is from 0 to 255"
        hint = "; for an OccupancyGrid give occupancy= and as_costs=True" * int(array[y, x] == -1)
        raise InputError(fault + hint)
    return array.astype(np.uint8)  # Nav2 too rounds its costs down.


def in_words(value: int) -> str:
    """Name a cell that is an obstacle, given its occupancy."""
    if value == UNKNOWN:
        return "unknown space"
    return "a wall" if value == OCCUPIED else f"a cell that is {value}% occupied"

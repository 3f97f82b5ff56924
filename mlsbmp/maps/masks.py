"""The masks of Nav2's keep-out and speed filters, laid over a map's cells."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import FARTHEST, number, numbers
from mlsbmp.errors import InputError, located
from mlsbmp.maps.occupancy import LETHAL, OCCUPIED, cells_from
from mlsbmp.maps.ros import SUFFIXES, read_ros_map
from mlsbmp.native.kernels import kernel, load
from mlsbmp.native.structs import F64, I64, POINTER, U8, Ptr, Struct, view

_SLIVER = 1e-4  # Cells that overlap by less than this share of a side only touch.


class Masks(NamedTuple):
    """What the filters say of each of a map's cells ``[y, x]``. Each is None without its mask.

    Attributes:
        keepout: The cost on Nav2's scale, which is lethal in a keep-out zone.
        slowing: By how many percent the speed is limited below the full one, from 0 to 99.
    """

    keepout: np.ndarray | None = None
    slowing: np.ndarray | None = None


def keepout_on(world: Any, mask: Any) -> np.ndarray:
    """Return the costs that a keep-out mask gives a map's cells. Unknown ones add nothing."""
    costs = np.zeros(256, np.uint8)
    costs[: OCCUPIED + 1] = np.floor(np.arange(OCCUPIED + 1) * LETHAL / OCCUPIED + 0.5)
    return _laid_over(world, mask, costs, "the keep-out mask")


def slowing_on(world: Any, mask: Any) -> np.ndarray:
    """Return the percent that a speed mask takes off. As in Nav2, a limit of 0 is no limit."""
    percent = np.zeros(256, np.uint8)
    percent[:OCCUPIED] = range(OCCUPIED)
    return _laid_over(world, mask, percent, "the speed mask")


def _laid_over(world: Any, mask: Any, meaning: np.ndarray, what: str) -> np.ndarray:
    """Give each cell the greatest ``meaning`` of the mask's cells that overlap it."""
    shape = world.height, world.width
    if not isinstance(mask, str | os.PathLike):
        with located(what):
            keyword = "occupied" if getattr(mask, "dtype", None) == np.bool_ else "occupancy"
            if (cells := cells_from({keyword: mask})[1]).shape != shape:
                raise InputError(f"has the shape {cells.shape}, but the map has {shape}")
        return meaning[cells.view(np.uint8)]
    with located(f"{what} {mask}"):
        if Path(mask).suffix.lower() not in SUFFIXES:
            raise InputError("must be a ROS .yaml file, which says where its image lies")
        if world.units != "m":
            raise InputError("is in metres, but the map has no resolution")
        cells, size, corner, _ = read_ros_map(mask)
        origin = numbers(corner, (3,), "origin (x, y, yaw)", FARTHEST)
        if not (resolution := number(size, "resolution")) > 1e-3 * world.resolution:
            raise InputError(f"resolution must be positive and not minute, got {size!r}")
        out, values = np.zeros(shape, np.uint8), meaning[cells.view(np.uint8)]
        turn = np.exp(-1j * origin[2]) / resolution
        first = complex(*(world.origin[:2] - origin[:2])) * turn
        step = np.exp(1j * world.origin[2]) * world.resolution * turn
        place = first.real, first.imag, step.real, step.imag
        load(_resample)
        overlay = _Overlay(view(U8, values), view(U8, out), *values.shape, *shape, *place)
        if not _resample(overlay):
            there = _spans(origin, resolution, values.shape)
            here = _spans(world.origin, world.resolution, shape)
            raise InputError(f"does not overlap the map: it spans {there}, and the map {here}")
    return out


def _spans(origin: np.ndarray, resolution: float, shape: tuple[int, ...]) -> str:
    corners = np.array([0, shape[1], 1j * shape[0], shape[1] + 1j * shape[0]]) * resolution
    corners = corners * np.exp(1j * origin[2]) + complex(*origin[:2])
    x, y = (f"{axis.min():.10g} to {axis.max():.10g}" for axis in (corners.real, corners.imag))
    return f"x {x} and y {y} m"


class _Overlay(Struct):
    """A mask and a map, whose corner is at (x, y) of the mask and whose rows run along (u, v)."""

    _fields_ = (
        ("mask", POINTER(U8)),
        ("out", POINTER(U8)),
        *((name, I64) for name in ("rows", "columns", "height", "width")),
        *((name, F64) for name in ("x", "y", "u", "v")),
    )


@kernel(_Overlay)
def _resample(overlay: Ptr) -> bool:
    """Write the greatest value in the box around each cell. Say whether any box held a value."""
    u, v, overlaps = overlay.u, overlay.v, False
    half = (abs(u) + abs(v)) * (0.5 - _SLIVER)
    for row in range(overlay.height):
        for column in range(overlay.width):
            x = overlay.x + (column + 0.5) * u - (row + 0.5) * v
            y = overlay.y + (column + 0.5) * v + (row + 0.5) * u
            left, right = math.floor(x - half), math.floor(x + half) + 1
            most = 0
            for j in range(
                max(math.floor(y - half), 0), min(math.floor(y + half) + 1, overlay.rows)
            ):
                for i in range(max(left, 0), min(right, overlay.columns)):
                    most, overlaps = max(most, overlay.mask[j * overlay.columns + i] + 0), True
            overlay.out[row * overlay.width + column] = most
    return overlaps

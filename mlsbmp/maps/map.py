"""An occupancy map and its frame."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, number, numbers, reals
from mlsbmp.errors import InputError, located, shown
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.images import Shading, read_image
from mlsbmp.maps.movingai import read_grid
from mlsbmp.maps.occupancy import FREE, OCCUPIED, UNKNOWN, check_size
from mlsbmp.maps.ros import SUFFIXES, read_ros_map
from mlsbmp.models.file import digest
from mlsbmp.protocols import Array

_FINEST = 1e-9  # The least size of a cell, as a share of the origin's distance from zero.
_GRIDS_KEPT = 8


def _positions(given: Any, what: str) -> Array:
    """Return x and y of points or states."""
    if (rows := reals(given, what)).shape[-1:] < (2,):
        raise InputError(f"{what} must each have an x and a y, got {shown(given)}")
    return rows[..., :2]


class Map:
    """An occupancy map of square cells, each of which is free or not.

    Make one with ``Map.load`` or ``Map.from_array``. It never changes. Unknown cells, and all that
    lies outside the map, count as obstacles.

    Attributes:
        occupancy: The cells as an array ``[y, x]``, as in ROS: 0 is free, 1 to 100 occupied and -1
            unknown.
        width: The number of cells along x.
        height: The number of cells along y.
        resolution: The side of a cell, in ``units``.
        origin: x, y and yaw of the outer corner of cell (0, 0).
        units: "m" if the map has a resolution, and otherwise "cells".
    """

    def __init__(
        self, occupancy: np.ndarray, resolution: Any = None, origin: Any = (0, 0, 0)
    ) -> None:
        if not (isinstance(occupancy, np.ndarray) and occupancy.dtype == np.int8):
            raise InputError("make a map with Map.load(path) or Map.from_array(occupied=array)")
        self.height, self.width = occupancy.shape
        check_size(self.width, self.height)
        self.units = "cells" if resolution is None else "m"
        self.resolution = 1.0 if resolution is None else number(resolution, "resolution")
        self.origin = numbers(origin, (3,), "origin (x, y, yaw)", FARTHEST)
        if not self.resolution > _FINEST * max(np.abs(self.origin[:2]).max(), 1.0):
            raise InputError(f"resolution must be positive and not minute, got {resolution!r}")
        self.occupancy = np.array(occupancy, order="C")
        self.occupancy.flags.writeable = self.origin.flags.writeable = False
        if self.occupancy.all():
            raise InputError(
                f"has no free cell: {np.mean(occupancy > FREE):.0%} are occupied and "
                f"{np.mean(occupancy == UNKNOWN):.0%} unknown; is it inverted, or a threshold off?"
            )
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        turn, self._corner = np.array([[cos, -sin], [sin, cos]]), self.origin[:2]
        self._inward, self._outward = turn / self.resolution, turn.T * self.resolution
        self.grid = Grid.of(self.occupancy != FREE)
        self._grids: dict[tuple[int, ...], Grid] = {(0,): self.grid}

    @classmethod
    def load(cls, path: FilePath) -> "Map":
        """Read a map from a file.

        Args:
            path: A ROS map's ``.yaml``, which gives a map in metres; or a Moving AI ``.map`` or an
                image, which give a map in cells. In an image, white is free and black is occupied.

        Raises:
            InputError: If the file cannot be read whole, is too large, or has no free cell.
        """
        if not isinstance(path, str | Path) and not hasattr(path, "__fspath__"):
            raise InputError("Map.load takes a file's path; for an array use Map.from_array")
        suffix = Path(path).suffix.lower()
        with located(path):
            if suffix in SUFFIXES:
                return cls(*read_ros_map(path))
            return cls(read_grid(path) if suffix == ".map" else read_image(path, Shading()))

    @classmethod
    def from_array(
        cls,
        *,
        occupied: Any = None,
        free: Any = None,
        occupancy: Any = None,
        resolution: float | None = None,
        origin: Any = (0, 0, 0),
    ) -> "Map":
        """Make a map from a copy of one array ``[y, x]``, whose keyword says what it means.

        Args:
            occupied: True or 1 for a wall, false or 0 for free space.
            free: True or 1 for free space, false or 0 for a wall.
            occupancy: The values of a ROS OccupancyGrid, from -1 to 100. Only 0 is free.
            resolution: The side of a cell in metres. Without it the map's unit is the cell.
            origin: x, y and yaw of the outer corner of cell ``[0, 0]``. y grows with the row.

        Raises:
            InputError: Unless exactly one 2-D array is given, with values in range and a free cell.
        """
        given = {"occupied": occupied, "free": free, "occupancy": occupancy}
        if len(names := [name for name, array in given.items() if array is not None]) != 1:
            raise InputError("give exactly one of occupied=, free= and occupancy=")
        with located(f"the array {(name := names[0])}"):
            try:
                array = np.asarray(given[name])
            except ValueError as error:
                raise InputError("has rows of different lengths") from error
            if array.ndim != 2 or array.dtype.kind not in "biuf":
                raise InputError(f"must be 2-D and numeric, got {array.shape} of {array.dtype}")
            check_size(*array.shape[::-1])
            least, most = (UNKNOWN, OCCUPIED) if name == "occupancy" else (0, 1)
            in_range = least <= array.min() and array.max() <= most
            if not in_range or ((values := array.astype(np.int8)) != array).any():
                raise InputError(f"must hold only whole numbers from {least} to {most}")
            if name != "occupancy":
                values = (values if name == "occupied" else 1 - values) * np.int8(OCCUPIED)
            return cls(values, resolution, origin)

    def __reduce__(self) -> tuple:
        return Map, (self.occupancy, self.resolution if self.units == "m" else None, self.origin)

    def __repr__(self) -> str:
        scale = f" of {self.resolution:g} m" if self.units == "m" else ""
        return f"Map({self.width} x {self.height} cells{scale})"

    def to_cells(self, points: Any) -> Array:
        """Convert points from the map's frame and units to cells.

        Args:
            points: (..., 2) x and y. Further columns, such as a yaw, are dropped.

        Returns:
            (..., 2) coordinates, in which cell (x, y) reaches from x, y to x + 1, y + 1.
        """
        return (_positions(points, "the points") - self._corner).dot(self._inward)

    def to_world(self, cells: Any) -> Array:
        """Convert points from cells to the map's frame and units.

        Args:
            cells: (..., 2) coordinates, in which the centre of cell (x, y) is x + 0.5, y + 0.5.

        Returns:
            (..., 2) x and y.
        """
        return np.dot(_positions(cells, "the cells"), self._outward) + self._corner

    @functools.cached_property
    def bounds(self) -> Array:
        """The (2, 2) least and greatest x, and y, of a box around the free cells."""
        free = self.occupancy == FREE
        xs, ys = (np.flatnonzero(free.any(axis))[[0, -1]] + [0, 1] for axis in (0, 1))
        corners = self.to_world([(x, y) for x in xs for y in ys])
        return np.column_stack([corners.min(axis=0), corners.max(axis=0)])

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the map's size, frame and resolution, and of which cells are free."""
        return digest(self.width, self.resolution, self.origin, np.packbits(self.occupancy != FREE))

    def grid_for(self, radius: float, *, anywhere: bool = False) -> Grid:
        """Return the map's grid with the obstacles grown for a disc.

        Args:
            radius: The disc's radius, in the map's units.
            anywhere: Leave a cell free if the disc may fit anywhere in it. By default the disc has
                to fit at the cell's centre.
        """
        reaches = Grid.disc(min(radius / self.resolution, self.width, self.height), anywhere)
        if (grid := self._grids.get(reaches)) is None:
            if len(self._grids) >= _GRIDS_KEPT:
                self._grids = {(0,): self.grid}
            grid = self._grids[reaches] = self.grid.dilated(reaches)
        return grid

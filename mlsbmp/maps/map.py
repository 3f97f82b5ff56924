"""A map's cells and its frame."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, flag, number, numbers, reals, shallow_copy
from mlsbmp.errors import InputError, located, shown
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.images import Shading, read_image
from mlsbmp.maps.masks import Masks, keepout_on, slowing_on
from mlsbmp.maps.movingai import read_grid
from mlsbmp.maps.occupancy import (
    FREE,
    INSCRIBED,
    LETHAL,
    SCALES,
    UNKNOWN,
    cells_from,
    check_size,
    in_words,
)
from mlsbmp.maps.ros import SUFFIXES, read_ros_map
from mlsbmp.maps.shared_rows import SharedRows
from mlsbmp.models.file import digest
from mlsbmp.protocols import Array

_FINEST = 1e-9  # The least size of a cell, as a share of the origin's distance from zero.
_GRIDS_KEPT = 8
_NO_MASKS = Masks()
INSCRIBED_CELL = "an inscribed cell of the costmap"


def _positions(given: Any, what: str) -> Array:
    """Return x and y of points or states."""
    if (rows := reals(given, what)).shape[-1:] < (2,):
        raise InputError(f"{what} must each have an x and a y, got {shown(given)}")
    return rows[..., :2]


class Map:
    """A map of square cells, each of which is an obstacle, or free at some cost.

    Make one with ``Map.load`` or ``Map.from_array``. It never changes, but ``updated`` is quick.
    Unknown cells, keep-out zones and all that lies outside the map count as obstacles.

    Attributes:
        width: The number of cells along x.
        height: The number of cells along y.
        resolution: The side of a cell, in ``units``.
        origin: x, y and yaw of the outer corner of cell (0, 0).
        units: "m" if the map has a resolution, and otherwise "cells".
        is_graded: Whether its own cells have costs, as those of a costmap do.
    """

    inscribed: Grid | None = None
    """The cells of a costmap that the robot's centre may not enter, if there are any."""

    def __init__(
        self,
        cells: np.ndarray,
        resolution: Any = None,
        origin: Any = (0, 0, 0),
        scale: str = "walls",
        masks: Masks = _NO_MASKS,
    ) -> None:
        if not (isinstance(cells, np.ndarray) and cells.dtype == np.int8):
            raise InputError("make a map with Map.load(path) or Map.from_array(occupied=array)")
        self.height, self.width = cells.shape
        check_size(self.width, self.height)
        self.units = "cells" if resolution is None else "m"
        self.resolution = 1.0 if resolution is None else number(resolution, "resolution")
        self.origin = numbers(origin, (3,), "origin (x, y, yaw)", FARTHEST)
        if not self.resolution > _FINEST * max(np.abs(self.origin[:2]).max(), 1.0):
            raise InputError(f"resolution must be positive and not minute, got {resolution!r}")
        self.origin.flags.writeable = False
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        turn, self._corner = np.array([[cos, -sin], [sin, cos]]), self.origin[:2]
        self._inward, self._outward = turn / self.resolution, turn.T * self.resolution

        self.cells, self._scale, self.masks = SharedRows(cells), scale, masks
        self.cell_costs = SCALES[scale].costs
        blocked, inscribed, self.is_graded = self._read(cells, np.s_[:, :])
        if blocked.all():
            if masks.keepout is not None:
                raise InputError(
                    "has no free cell outside its keep-out zones; is the mask inverted?"
                )
            raise InputError(
                f"has no free cell: {np.mean(self.occupancy > FREE):.0%} are occupied and "
                f"{np.mean(self.occupancy == UNKNOWN):.0%} unknown; "
                "is it inverted, or a threshold off?"
            )
        self.grid = Grid.of(blocked)
        if inscribed is not None and inscribed.any():
            self.inscribed = Grid.of(inscribed)
        self._grids: dict[tuple[int, ...], Grid] = {}
        self.layers: dict[Any, Any] = {}  # The cost layers that queries have asked for.

    def _read(self, cells: np.ndarray, place: Any) -> tuple[np.ndarray, np.ndarray | None, bool]:
        """Return which cells are blocked and which inscribed, and whether any has a cost."""
        if self._scale == "walls":
            blocked, inscribed, is_graded = cells != FREE, None, False
        else:
            costs = self.cell_costs[cells.view(np.uint8)]
            blocked, inscribed = costs >= LETHAL, costs == INSCRIBED
            is_graded = bool(((costs > 0) & ~blocked).any())
        if self.masks.keepout is not None:
            blocked |= self.masks.keepout[place] == LETHAL
        return blocked, inscribed, is_graded

    @classmethod
    def load(
        cls, path: FilePath, *, keepout: Any = None, speed: Any = None, as_costs: bool = False
    ) -> "Map":
        """Read a map from a file.

        Args:
            path: A ROS map's ``.yaml``, which gives a map in metres; or a Moving AI ``.map`` or an
                image, which give a map in cells. In an image, white is free and black is occupied.
            keepout: A mask of keep-out zones, as ``with_masks`` takes it.
            speed: Likewise, a mask of speed limits.
            as_costs: Whether a ROS map is a costmap that Nav2 has published. The greys of a map of
                ``mode: scale`` are costs in any case.

        Raises:
            InputError: If a file cannot be read whole, is too large, or has no free cell; or if a
                mask does not overlap the map.
        """
        if not isinstance(path, str | Path) and not hasattr(path, "__fspath__"):
            raise InputError("Map.load takes a file's path; for an array use Map.from_array")
        suffix, as_costs = Path(path).suffix.lower(), flag(as_costs, "as_costs")
        with located(path):
            if suffix in SUFFIXES:
                cells, resolution, origin, mode = read_ros_map(path)
                scale = "published" if as_costs else "scale" if mode == "scale" else "walls"
                world = cls(cells, resolution, origin, scale)
            elif as_costs:
                raise InputError("as_costs is for a ROS .yaml file, whose mode is raw or scale")
            else:
                world = cls(read_grid(path) if suffix == ".map" else read_image(path, Shading()))
        return world.with_masks(keepout=keepout, speed=speed)

    @classmethod
    def from_array(
        cls,
        *,
        occupied: Any = None,
        free: Any = None,
        occupancy: Any = None,
        costmap: Any = None,
        resolution: float | None = None,
        origin: Any = (0, 0, 0),
        as_costs: bool = False,
    ) -> "Map":
        """Make a map from a copy of one array ``[y, x]``, whose keyword says what it means.

        Args:
            occupied: True or 1 for a wall, false or 0 for free space.
            free: True or 1 for free space, false or 0 for a wall.
            occupancy: The values of a ROS OccupancyGrid, from -1 to 100. Only 0 is free.
            costmap: Nav2's costs: 0 to 252 for free space, 253 where the robot's centre may not
                be, 254 for an obstacle and 255 for unknown space.
            resolution: The side of a cell in metres. Without it the map's unit is the cell.
            origin: x, y and yaw of the outer corner of cell ``[0, 0]``. y grows with the row.
            as_costs: Whether ``occupancy`` is a costmap that Nav2 has published. Then 1 to 98 are
                costs, and 99 is where the robot's centre may not be.

        Raises:
            InputError: Unless exactly one 2-D array is given, with values in range and a free cell.
        """
        given = {"occupied": occupied, "free": free, "occupancy": occupancy, "costmap": costmap}
        name, cells = cells_from(given)
        scale = "published" if flag(as_costs, "as_costs") else "walls"
        with located(f"the array {name}"):
            return cls(cells, resolution, origin, name if name == "costmap" else scale)

    def with_masks(self, *, keepout: Any = None, speed: Any = None) -> "Map":
        """Return the map under the masks of Nav2's filters. A mask that is not given stays.

        Each is a ROS ``.yaml`` file, at any resolution and origin; or an array of the map's shape,
        with the values of an OccupancyGrid or with booleans. A cell of the map gets the strictest
        value of the mask's cells that overlap it.

        Args:
            keepout: No part of the robot may enter an occupied cell. A grey one is a cost.
            speed: An occupancy p limits the speed to 100 - p percent.

        Raises:
            InputError: If a mask cannot be read, or does not overlap the map.
        """
        if keepout is None and speed is None:
            return self
        masks = Masks(
            self.masks.keepout if keepout is None else keepout_on(self, keepout),
            self.masks.slowing if speed is None else slowing_on(self, speed),
        )
        with located("the map"):
            return Map(*self._arguments, self._scale, masks)

    def updated(
        self,
        corner: Any,
        *,
        occupied: Any = None,
        free: Any = None,
        occupancy: Any = None,
        costmap: Any = None,
    ) -> "Map":
        """Return the map with a block of its cells replaced, as by an OccupancyGridUpdate.

        This map stays as it is. The new one keeps what the default planner has derived from the
        other cells, and the masks.

        Args:
            corner: The column and the row of the block's cell ``[0, 0]``. See ``to_cells``.
            occupied: The block ``[y, x]``, as in ``from_array``.
            free: Likewise.
            occupancy: Likewise. Its values mean what those of the map do.
            costmap: Likewise, for a map that was made from a ``costmap``.

        Raises:
            InputError: If the block does not lie inside the map.
        """
        given = {"occupied": occupied, "free": free, "occupancy": occupancy, "costmap": costmap}
        name, block = cells_from(given)
        x, y = map(math.floor, numbers(corner, (2,), "the corner", FARTHEST).tolist())
        right, top = x + block.shape[1], y + block.shape[0]
        if min(x, y) < 0 or right > self.width or top > self.height:
            spans = f"the columns {x} to {right - 1} and the rows {y} to {top - 1}"
            raise InputError(f"the update has {spans}, which reach outside of {self!r}")
        if name == "costmap" != self._scale:
            raise InputError("the map was not made from a costmap; update it with occupancy=")
        if self._scale == "costmap" != name:
            block = SCALES["published"].costs[block.view(np.uint8)].view(np.int8)

        blocked, inscribed, is_graded = self._read(block, np.s_[y:top, x:right])
        other = shallow_copy(self, _grids={}, is_graded=self.is_graded or is_graded)
        other.cells, other.grid = self.cells.patched(x, y, block), self.grid.patched(x, y, blocked)
        if inscribed is not None and (self.inscribed or inscribed.any()):
            before = self.inscribed or Grid.of(np.zeros((self.height, self.width), bool))
            other.inscribed = before.patched(x, y, inscribed)
        for derived in ("occupancy", "fingerprint"):
            vars(other).pop(derived, None)
        if "bounds" in vars(self) and not blocked.all():
            (left, bottom), (far, high) = self._free_box
            other._free_box = (min(left, x), min(bottom, y)), (max(far, right), max(high, top))
            del other.bounds
        other.layers = {
            k: kept.patched(other, x, y, right, top) for k, kept in [*self.layers.items()]
        }
        return other

    def __reduce__(self) -> tuple:
        is_plain = self._scale == "walls" and all(mask is None for mask in self.masks)
        return Map, self._arguments + (() if is_plain else (self._scale, self.masks))

    @property
    def _arguments(self) -> tuple[np.ndarray, float | None, Array]:
        return self.cells.array, self.resolution if self.units == "m" else None, self.origin

    @functools.cached_property
    def occupancy(self) -> np.ndarray:
        """The cells ``[y, x]`` without the masks, as in ROS: 0 to 100, and -1 for unknown space."""
        if self._scale != "costmap":
            return self.cells.array
        occupancy = SCALES["costmap"].occupancy[self.cells.array.view(np.uint8)]
        occupancy.flags.writeable = False
        return occupancy

    @functools.cached_property
    def has_mask_costs(self) -> bool:
        """Whether its masks make some free cell dearer: by a grey zone, or by a speed limit."""
        keepout, slowing = self.masks
        is_grey = keepout is not None and ((keepout > 0) & (keepout < LETHAL)).any()
        return bool(is_grey or (slowing is not None and slowing.any()))

    def speed_limits(self, points: Any) -> Array:
        """Return the share of its full speed that a robot may have at some (..., 2) points."""
        x, y = np.moveaxis(self.to_cells(points), -1, 0)
        limits = np.ones(x.shape)
        inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        if self.masks.slowing is not None:
            limits[inside] -= self.masks.slowing[y[inside].astype(int), x[inside].astype(int)] / 100
        return limits

    def obstacle_at(self, x: int, y: int) -> str | None:
        """Name what keeps a robot's centre out of a cell, if anything does."""
        value = int(self.cells.rows(y, y + 1).view(np.uint8)[0, x])
        if self.masks.keepout is not None and self.masks.keepout[y, x] == LETHAL:
            return "a keep-out zone"
        if self.cell_costs[value] >= LETHAL:
            return in_words(SCALES[self._scale].occupancy[value])
        return INSCRIBED_CELL if self.cell_costs[value] == INSCRIBED else None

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
    def _free_box(self) -> tuple[tuple[int, int], tuple[int, int]]:
        free = ~self.grid.words
        columns = np.unpackbits(np.bitwise_or.reduce(free).view(np.uint8), bitorder="little")
        # Updates may have left no cell free.
        xs, ys = (np.flatnonzero(line).tolist() or [0] for line in (columns, free.any(axis=1)))
        return (xs[0], ys[0]), (xs[-1] + 1, ys[-1] + 1)

    @functools.cached_property
    def bounds(self) -> Array:
        """The (2, 2) least and greatest x, and y, of a box around the free cells."""
        xs, ys = zip(*self._free_box, strict=True)
        corners = self.to_world([(x, y) for x in xs for y in ys])
        return np.column_stack([corners.min(axis=0), corners.max(axis=0)])

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the map's size, frame and resolution, and of which cells are free."""
        closed = (np.packbits(grid.blocked) for grid in (self.grid, self.inscribed) if grid)
        return digest(self.width, self.resolution, self.origin, *closed)

    def grid_for(self, radius: float, *, anywhere: bool = False) -> Grid:
        """Return the map's grid with the obstacles grown for a disc, and its inscribed cells.

        Args:
            radius: The disc's radius, in the map's units.
            anywhere: Leave a cell free if the disc may fit anywhere in it. By default the disc has
                to fit at the cell's centre.
        """
        reaches = Grid.disc(min(radius / self.resolution, self.width, self.height), anywhere)
        if (grid := self._grids.get(reaches)) is None:
            if len(self._grids) >= _GRIDS_KEPT:
                self._grids = {}
            grid = self.grid if reaches == (0,) else self.grid.dilated(reaches)
            if self.inscribed:
                grid = Grid(grid.words | self.inscribed.words, self.width, self.height)
            self._grids[reaches] = grid
        return grid

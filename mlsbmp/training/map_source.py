"""The maps that the models for maps learn from."""

import os
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, shown
from mlsbmp.maps.generate import FAMILIES
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.map import Map
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.training.gradient_recipe import WeightsRecipe

_SIZES = (96, 400)
_GIVEN_SHARE = 0.75  # The other maps stay generated, so that fine-tuning forgets little.
_GROWN_SHARE = 0.3  # Of the maps, whose obstacles are grown as for a disc.
_LEAST_REGIONS, _TRIES = 12, 2000


class MapRecipe(WeightsRecipe):
    """A recipe that learns on generated maps, and on the user's if there are any."""

    sources = ("--source", "--map")
    needs_source = False

    def prepare(self) -> None:
        self.maps = MapSource(self.source)


class MapSource:
    """Generated maps; or pieces of a user's maps, turned and mirrored, among generated ones.

    Args:
        source: None; or a ``Map``, a map's file, a problem on a map, or a list of those. A problem
            also tells the size of the robot.
    """

    def __init__(self, source: Any) -> None:
        given = source if isinstance(source, list | tuple) else [source]
        if not given:
            raise InputError("the list of maps is empty")
        self._given = [] if source is None else [self._blocked(item) for item in given]
        self.is_given = bool(self._given)

    @staticmethod
    def _blocked(item: Any) -> tuple[np.ndarray, bool]:
        """Return the blocked cells, and whether they are for a robot of a known size."""
        if isinstance(item, MapProblem):
            return item.map.grid_for(item.robot.half_width).blocked, True
        item = Map.load(item) if isinstance(item, str | os.PathLike) else item
        if not isinstance(item, Map):
            raise InputError(f"the source must be maps, their files or None: {shown(item)}")
        return item.grid.blocked, False

    def draw(self, rng: np.random.Generator, side: int | None = None) -> tuple[Grid, Array]:
        """Return a grid, and the (n, 2) centres of the cells of its largest connected part."""
        from_user = self.is_given and rng.random() < _GIVEN_SHARE
        for _ in range(_TRIES):
            size, sized = side or int(rng.integers(*_SIZES)), False
            if from_user:
                blocked, sized = self._given[rng.integers(len(self._given))]
                y, x = (max(int(rng.integers(n)) - size // 2, 0) for n in blocked.shape)
                blocked = blocked[y : y + size, x : x + size]
            else:
                blocked = list(FAMILIES.values())[rng.integers(len(FAMILIES))](rng, size)
            blocked = np.rot90(blocked.T if rng.random() < 0.5 else blocked, int(rng.integers(4)))
            grid = Grid.of(np.ascontiguousarray(blocked))
            if not sized and rng.random() < _GROWN_SHARE:
                grid = grid.dilated(Grid.disc(rng.uniform(0.5, 6), False))
            parts = grid.portals.region_table["part"]
            if len(parts) and np.bincount(parts).max() >= min(_LEAST_REGIONS, size // 8):
                return grid, grid.portals.cells_of(int(np.bincount(parts).argmax()))
        # Not a FruitlessError: the next draw would quietly take a generated map instead.
        raise InputError("the maps have too little connected free space to learn from")

    def square(self, rng: np.random.Generator, side: int) -> tuple[Grid, Array]:
        """Draw a grid and its free cells. The grid is padded with obstacles to a square."""
        grid, places = self.draw(rng, side)
        if (grid.height, grid.width) != (side, side):
            room = (0, side - grid.height), (0, side - grid.width)
            grid = Grid.of(np.pad(grid.blocked, room, constant_values=True))
        return grid, places

"""The pictures and paths that guidance is learned from: on maps, or across raw images."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp._support.npz_file import read_arrays
from mlsbmp.errors import InputError, located
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.planning_sets import NAMES, GoalMaps, split_of
from mlsbmp.models.file import Arrays
from mlsbmp.native.kernels import OUT_INDEX_ROWS, ROWS, kernel, load
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array
from mlsbmp.search.guidance import Variant, guided_by
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.lattice import cells, is_open
from mlsbmp.search.scores import bands, distances_to, drawn
from mlsbmp.search.squares import pictures_of
from mlsbmp.training.dataset import HELD_OUT
from mlsbmp.training.gradient_recipe import FruitlessError
from mlsbmp.training.map_source import MapSource

TERRAIN = "terrain"

_STARTS, _MOST_SHIFT, _TRIES, _MOST_MAPS = 8, 4, 100, 200
_READ = (*NAMES, "images", "paths")
_TAUT = 1.004  # As a diagonal's cost, it picks the straightest among the paths of fewest moves.


@kernel(GuidedSearch, ROWS, OUT_INDEX_ROWS)
def _descend(search: Ptr, costs: Array, out: Array) -> int:
    """Go from ``out[0]`` down to cost 0, and return the count of cells.

    Of equal moves, take that which ends nearest to the goal. The paper takes a random one, which
    no encoder can foresee, and so learns more slowly.
    """
    lattice, count = search.lattice, 1
    goal_y, goal_x = divmod(search.first, search.bits.width)
    while costs[out[count - 1, 1], out[count - 1, 0]] > 0:
        x, y, least = out[count - 1, 0], out[count - 1, 1], np.inf
        for k in range(lattice.layers[0].last):
            move = lattice.moves + k
            if is_open(lattice, search.bits, move, x, y):
                to_x, to_y = x + move.dx, y + move.dy
                tie = (to_x - goal_x) ** 2 + (to_y - goal_y) ** 2
                if costs[to_y, to_x] + move.cost < costs[y, x] + 1e-6 and tie < least:
                    out[count, 0], out[count, 1], least = to_x, to_y, tie
        count += 1
    return count


def _scene(pictures: np.ndarray, paths: list[np.ndarray]) -> Arrays:
    """Return the rows for some paths, from a picture for each or one for all."""
    marks = np.zeros((len(paths), *pictures.shape[2:]), bool)
    for mark, path in zip(marks, paths, strict=True):
        mark[path[:, 1], path[:, 0]] = True
    ends = np.array([path[[0, -1]] for path in paths])
    packed = np.packbits(marks.reshape(len(paths), -1), axis=1)
    return {"picture": pictures, "ends": ends, "path": packed}


def _map_scene(grid: Grid, paths: list[np.ndarray], shift: int, variant: Variant) -> Arrays:
    ends = np.array([path[[0, -1]] for path in paths])
    pictures = pictures_of(grid, ends, shift, variant.routed)
    return _scene(pictures, [path >> shift for path in paths])


def _paths(
    grid: Grid, goal: Any, variant: Variant, rng: np.random.Generator, far: bool
) -> list[np.ndarray]:
    """Return optimal paths to a goal; for varied routes, optimal ones under random costs."""
    load(_descend)
    lattice = variant.lattice
    if variant.diagonal == "unit":
        lattice = cells(_TAUT, variant.corners == "cut")
    search = GuidedSearch(lattice, grid, (*goal, 0)).run()
    costs = search.costs()[..., 0].copy()
    reached = costs < np.inf
    masks = bands(costs) if far else [reached & (costs > 0.1 * costs[reached].max())]
    among = [starts for starts in map(np.flatnonzero, masks) if len(starts)]
    out = np.empty((costs.size, 2), int)
    paths = []
    for pick in rng.random((_STARTS if among else 0, 2)).tolist():
        starts = among[int(pick[0] * len(among))]
        out[0] = divmod(starts[int(pick[1] * len(starts))], grid.width)[::-1]
        if variant.routes == "gan":
            rough = np.exp(rng.normal(0, 0.6, [-(-side // 8) for side in costs.shape]))
            found = guided_by(lattice, grid, np.array([out[0], goal]), 4 * rough, 3).run().path()
            assert found is not None
            paths.append(found[:, :2])
        else:
            paths.append(out[: _descend(search, costs, out)].copy())
    return paths


class OnSets:
    """Small maps with their goals, as the paper has them. Several sets are mixed."""

    channels = 1

    def __init__(self, learned: GoalMaps, validation: GoalMaps, variant: Variant) -> None:
        self._maps, self._variant = learned, variant
        maps, goals = (rows[:: -(-len(rows) // _MOST_MAPS)] for rows in validation)
        self.validation = [q for q in drawn(variant.lattice, maps, goals, 2) if len(q.ends)]
        if not self.validation:
            raise InputError("the validation maps have no start from which their goal is reached")

    def scene(self, rng: np.random.Generator) -> Arrays:
        for _ in range(_TRIES):
            k = rng.integers(len(self._maps.free))
            free, goal = self._maps.free[k], self._maps.goals[k]
            if self._variant.augment:
                free, goal = self._varied(free, goal, rng)
            if paths := _paths(grid := Grid.of(~free), goal, self._variant, rng, True):
                return _map_scene(grid, paths, 0, self._variant)
        raise FruitlessError("the maps have too little connected free space to learn from")

    def _varied(self, free: np.ndarray, goal: np.ndarray, rng: np.random.Generator) -> tuple:
        """Mirror and turn a map. Its goal may move to one of the cells that are far from it."""
        if rng.random() < 0.5:
            far = np.any(bands(distances_to(self._variant.lattice, free, goal)), axis=0)
            goal = rng.choice(np.argwhere(far))[::-1] if far.any() else goal
        for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
            free = np.flip(free, axis)
            goal = np.where(np.arange(2) == axis, goal, free.shape[axis] - 1 - goal)
        if free.shape[0] == free.shape[1] and rng.random() < 0.5:
            free, goal = free.T, goal[::-1]
        return np.ascontiguousarray(free), goal


class OnMaps:
    """Pieces of generated maps, or of a user's, at the scales that ``plan`` shows the encoder."""

    channels = 1

    def __init__(self, source: Any, variant: Variant) -> None:
        self._maps, self._variant = MapSource(source), variant

    def query(self, rng: np.random.Generator, shift: int) -> tuple[Grid, list[np.ndarray]]:
        side = self._variant.side << shift
        while True:
            grid, places = self._maps.square(rng, side)
            if paths := _paths(grid, rng.choice(places).astype(int), self._variant, rng, False):
                return grid, paths

    def scene(self, rng: np.random.Generator) -> Arrays:
        shift = int(rng.integers(_MOST_SHIFT + 1)) if self._variant.loss == "path" else 0
        return _map_scene(*self.query(rng, shift), shift, self._variant)


class OnImages:
    """Raw images with demonstrated paths: a user's, or else generated terrain."""

    def __init__(self, arrays: Mapping[str, np.ndarray] | None, variant: Variant) -> None:
        self._variant, self.channels, self._given = variant, 3, None
        if arrays is None:
            return
        images, paths = np.asarray(arrays["images"]), np.asarray(arrays.get("paths", ()))
        in_colour = images.dtype == np.uint8 and images.ndim == 4 and images.shape[3] >= 2
        if not in_colour or len(images) < HELD_OUT:
            raise InputError(f"images must be {HELD_OUT} or more, of bytes [y, x, colour]")
        fits = paths.ndim == 3 and paths.shape[::2] == (len(images), 2) and paths.size
        if not fits or paths.dtype.kind not in "iuf":
            raise InputError("paths must be (n, k, 2) of x and y; repeat the last point to fill")
        if not ((paths >= 0) & (paths < images.shape[2:0:-1])).all():
            raise InputError("paths must lie within their images")
        self.channels, self._given = images.shape[3], (images, paths.astype(int))

    def example(
        self, rng: np.random.Generator, held_out: bool = False
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return an image, and paths across it."""
        from mlsbmp.maps.terrain import terrain

        if self._given is not None:
            images, paths = self._given
            k = rng.choice(np.flatnonzero((np.arange(len(images)) % HELD_OUT == 0) == held_out))
            return images[k], [_dense(paths[k])]
        image, costs = terrain(rng, self._variant.side)
        grid, found = Grid.of(np.zeros(costs.shape, bool)), []
        for ends in rng.integers(len(costs), size=(_STARTS, 4, 2, 2)):
            longest = ends[np.abs(ends[:, 0] - ends[:, 1]).sum(axis=1).argmax()]
            found.append(cheapest(self._variant, grid, longest, costs))
        return image, found

    def scene(self, rng: np.random.Generator) -> Arrays:
        image, paths = self.example(rng)
        return _scene(image.transpose(2, 0, 1)[None], paths)


def cheapest(variant: Variant, grid: Grid, ends: np.ndarray, costs: Array) -> np.ndarray:
    """Return the cheapest path, given the (h, w) cost of leaving each cell, at least 1."""
    search = guided_by(variant.lattice, grid, ends, costs)
    search.ratio = 1.0
    path = search.run().path()
    assert path is not None
    return path[:, :2]


def _dense(waypoints: np.ndarray) -> np.ndarray:
    lines = (np.linspace(a, b, np.abs(b - a).max() + 1) for a, b in itertools.pairwise(waypoints))
    return np.rint(np.vstack([waypoints[:1], *lines])).astype(int)


def demonstrations(source: Any, variant: Variant) -> OnSets | OnMaps | OnImages:
    """Return the demonstrations for a source: maps, sets of small maps, images or terrain."""
    given = source if isinstance(source, list | tuple) else [source]
    if isinstance(source, str) and source == TERRAIN:
        return OnImages(None, variant)
    files = [str(item).lower() for item in given if isinstance(item, str | os.PathLike)]
    has_arrays = any(isinstance(item, Mapping) for item in given)
    if not (has_arrays or any(file.endswith(".npz") for file in files)):
        return OnMaps(source, variant)
    splits = []
    for item in given:
        with located("the source" if isinstance(item, Mapping) else item):
            arrays = item if isinstance(item, Mapping) else read_arrays(item, _READ)
            if "images" in arrays and len(given) == 1:
                return OnImages(arrays, variant)
            splits.append([split_of(arrays, split) for split in ("train", "validation")])
    learned, validation = (GoalMaps.joined(list(sets)) for sets in zip(*splits, strict=True))
    return OnSets(learned, validation, variant)

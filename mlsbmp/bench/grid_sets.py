"""The sets of small maps that Neural A* is scored on: MP, Tiled MP, and cities."""

import functools
from pathlib import Path

import numpy as np
from scipy import ndimage

from mlsbmp.bench.map_queries import files_in
from mlsbmp.errors import InputError, unknown
from mlsbmp.maps.map import Map
from mlsbmp.maps.planning_sets import SPLITS, GoalMaps, read_set

Sets = dict[str, GoalMaps]
"""Maps with their goals, by split: train, validation and test."""

REPEATED = ("alternating_gaps", "shifting_gaps", "single_bugtrap", "mazes")
"""The families of MP whose test maps are also among their training maps, all or some."""

_COUNTS, _SIDE = (3200, 400, 400), 64


def families_in(data: Path) -> dict[str, Path]:
    """Return the file of each family of the MP dataset, by its name."""
    return {file.name.partition("_032")[0]: file for file in files_in(data, "mp32/*.npz")}


@functools.cache
def family(data: Path, name: str) -> Sets:
    """Return one family of MP."""
    if name not in (files := families_in(data)):
        raise unknown("family", name, files)
    return {split: read_set(files[name], split) for split in SPLITS}


def mixed(data: Path) -> Sets:
    """Return all families of MP together."""
    families = [family(data, name) for name in families_in(data)]
    return {split: GoalMaps.joined([sets[split] for sets in families]) for split in SPLITS}


def _with_goals(maps: list[np.ndarray], rng: np.random.Generator) -> GoalMaps:
    """Give each map a goal in its largest free region: if it can be, near a corner."""
    goals, edge = [], np.minimum(np.arange(_SIDE), np.arange(_SIDE)[::-1]) < _SIDE // 4
    for free in maps:
        parts = ndimage.label(free, np.ones((3, 3)))[0]
        largest = parts == 1 + np.bincount(parts[free] - 1).argmax()
        cornered = largest & edge & edge[:, None]
        goals.append(rng.choice(np.argwhere(cornered if cornered.any() else largest))[::-1])
    return GoalMaps(np.array(maps), np.array(goals))


def tiled(data: Path) -> Sets:
    """Join four maps of a split, from any families."""
    rng, whole, sets = np.random.default_rng(0), mixed(data), {}
    for split, count in zip(SPLITS, _COUNTS, strict=True):
        pieces = whole[split].free[rng.integers(len(whole[split].free), size=(count, 2, 2))]
        sets[split] = _with_goals(list(pieces.swapaxes(2, 3).reshape(count, _SIDE, _SIDE)), rng)
    return sets


def cities(data: Path) -> Sets:
    """Cut squares of 128 cells from the street maps, and halve them. No city is in two splits."""
    files, rng, sets = sorted(data.glob("movingai/street/*.map")), np.random.default_rng(0), {}
    if len(names := sorted({file.name.split("_")[0] for file in files})) < 4:
        raise InputError(f"{data}: needs maps of four cities in movingai/street")
    shares, cut = (names[:-3], names[-3:-2], names[-2:]), 2 * _SIDE
    for split, count, share in zip(SPLITS, _COUNTS, shares, strict=True):
        maps: list[np.ndarray] = []
        worlds = [~Map.load(f).grid.blocked for f in files if f.name.split("_")[0] in share]
        while len(maps) < count:
            world = worlds[rng.integers(len(worlds))]
            y, x = rng.integers(np.array(world.shape) - cut + 1)
            halved = world[y : y + cut, x : x + cut].reshape(_SIDE, 2, _SIDE, 2).sum((1, 3)) > 2
            if halved.mean() > 0.25:
                maps.append(halved)
        sets[split] = _with_goals(maps, rng)
    return sets


def as_source(sets: Sets) -> dict[str, np.ndarray]:
    """Return the arrays of a file of the planning datasets, without the test maps."""
    arrays: dict[str, np.ndarray] = {}
    for first, split in ((0, "train"), (4, "validation")):
        free, goals = sets[split]
        marks = np.zeros_like(free)
        marks[np.arange(len(free)), goals[:, 1], goals[:, 0]] = True
        arrays |= {f"arr_{first}": free, f"arr_{first + 1}": marks}
    return arrays

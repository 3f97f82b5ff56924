"""How Neural A*'s paper scores a planner on one map: Opt, Exp and their harmonic mean."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.protocols import Array
from mlsbmp.search.guidance import guided_by
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.lattice import Lattice

KEYS = ("opt", "exp", "hmean", "length", "expansions", "success")

_BANDS = (1.0, 0.85, 0.70, 0.55)  # Shares of the greatest distance from the goal.
_SEED, _BATCH = 2020, 100

MapPlanner = Callable[["Queries"], Sequence[GuidedSearch]]
"""Returns a finished search for each of a map's queries."""


@dataclass(frozen=True, eq=False)
class Queries:
    """A map ``[y, x]`` that is true where free, with the (n, 2, 2) x and y of starts and goal."""

    free: np.ndarray
    ends: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid.of(~self.free)


def distances_to(lattice: Lattice, free: np.ndarray, goal: Any) -> Array:
    """Return each cell's least cost ``[y, x]`` to a goal's cell."""
    return GuidedSearch(lattice, Grid.of(~free), (*goal, 0)).run().costs()[..., 0]


def bands(distances: Array) -> list[np.ndarray]:
    """Return the masks that starts are drawn from, the farthest first."""
    edges = (distances[distances < np.inf].max() * np.array(_BANDS) + 1e-9).astype(int)
    return [(low < distances) & (distances <= high) for high, low in itertools.pairwise(edges)]


def drawn(lattice: Lattice, maps: np.ndarray, goals: np.ndarray, each: int = 5) -> list[Queries]:
    """Return the queries of the paper's protocol, with its random numbers.

    Args:
        lattice: The moves.
        maps: (n, h, w), true where free.
        goals: The (n, 2) x and y of each map's goal.
        each: The starts drawn from each band of distance. One that is drawn twice counts once.
    """
    queries = []
    for first in range(0, len(maps), _BATCH):
        batch = [*zip(maps[first : first + _BATCH], goals[first : first + _BATCH], strict=True)]
        masks = [bands(distances_to(lattice, free, goal)) for free, goal in batch]
        rng, starts = np.random.RandomState(_SEED), []
        for band in np.array(masks).swapaxes(0, 1):
            noise = rng.rand(len(band), each, band[0].size) * band.reshape(len(band), 1, -1)
            starts.append(np.where(noise.max(axis=2) > 0, noise.argmax(axis=2), -1))
        for (free, goal), found in zip(batch, np.hstack(starts).tolist(), strict=True):
            cells = [divmod(k, free.shape[1])[::-1] for k in dict.fromkeys(found) if k >= 0]
            ends = np.array([(cell, goal) for cell in cells]).reshape(-1, 2, 2)
            queries.append(Queries(free, ends))
    return queries


def plain(lattice: Lattice, ratio: float = 0.5) -> MapPlanner:
    """Return A*; with a lower ratio weighted A*, and with 0 best-first search."""

    def planner(queries: Queries) -> list[GuidedSearch]:
        grid = queries.grid
        searches = [guided_by(lattice, grid, ends) for ends in queries.ends]
        for search in searches:
            search.ratio = ratio
        return [search.run() for search in searches]

    return planner


def scored(
    lattice: Lattice, queries: Queries, searches: Sequence[GuidedSearch]
) -> dict[str, float]:
    """Return one map's figures by ``KEYS``: all in percent, but for the mean expansions.

    A failed search counts only against "success".
    """
    x, y = queries.ends[:, 0].T
    least = distances_to(lattice, queries.free, queries.ends[0, 1])[y, x]
    costs, taken = np.array([(search.cost, search.expansions) for search in searches]).T
    usual = np.array([search.expansions for search in plain(lattice)(queries)])
    solved = costs < np.inf
    if not solved.any():
        return {"success": 0.0}
    opt, exp = np.mean((costs < least + 1e-6)[solved]), np.mean((1 - taken / usual)[solved].clip(0))
    shares = opt, exp, 2 / (1 / (opt + 1e-10) + 1 / (exp + 1e-10)), np.mean((least / costs)[solved])
    figures = *(100 * share for share in shares), taken[solved].mean(), 100 * solved.mean()
    return dict(zip(KEYS, map(float, figures), strict=True))

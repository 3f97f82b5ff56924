"""Queries on costmaps, with weights and optima that are worked out by scipy."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from mlsbmp.bench.map_queries import files_in, ros_maps
from mlsbmp.maps.map import Map
from mlsbmp.protocols import Array

RADIUS, INFLATION = 0.22, (0.7, 3.0)
"""Nav2's defaults."""
LEAST_APART = 3.0
_SOURCES = 4  # Dijkstra runs from so many starts.
_LARGE = 0.02  # Ends lie in the connected parts that have this share of the free space.
_BORDER = 100  # The cells that Nav2's benchmark keeps its ends from the border of its maps.


@dataclass(frozen=True)
class Site:
    """A map's file, any mask of keep-out zones, and the cells that ends keep from its border."""

    file: Path
    keepout: Path | None = None
    border: int = 0

    def load(self) -> Map:
        """Return a map on which nothing has been planned."""
        return Map.load(self.file, keepout=self.keepout)


def sites_in(data: Path) -> dict[str, Site]:
    """Return Nav2's benchmark maps, the ROS maps, and the depot with its keep-out zones."""
    found = {f.stem: Site(f, border=_BORDER) for f in files_in(data, "costmaps/100by100*.yaml")}
    found |= {file.parent.name: Site(file) for file in ros_maps(data)}
    if "nav2_depot" in found and (mask := data / "costmaps" / "depot_keepout.yaml").exists():
        found["nav2_depot, keep-out"] = Site(found["nav2_depot"].file, mask)
    return found


def weights_of(world: Map) -> np.ndarray:
    """Return Nav2's weights ``[y, x]`` for its disc; infinite where that does not fit."""
    cells = ndimage.distance_transform_edt(~world.grid.blocked)
    costs = np.floor(252 * np.exp(-INFLATION[1] * (cells * world.resolution - RADIUS).clip(0)))
    costs[cells > math.ceil(INFLATION[0] / world.resolution - 1e-9)] = 0
    return np.where(world.grid_for(RADIUS).blocked, np.inf, 1 + costs / 126).astype(np.float32)


def cost_on(weights: np.ndarray, world: Map, path: Array) -> float:
    """Return a polyline's cost from samples a twentieth of a cell apart."""
    corners, total = world.to_cells(path), 0.0
    for a, b in itertools.pairwise(corners):
        count = int(20 * math.dist(a, b)) + 1
        x, y = (a + (np.arange(count)[:, None] + 0.5) / count * (b - a)).astype(int).T
        total += math.dist(a, b) * weights[y, x].clip(max=3).mean(dtype=float)
    return total * world.resolution


def _graph(weights: np.ndarray, cells: np.ndarray) -> sparse.csr_array:
    """Return the moves to eight neighbours among (n, 2) rows and columns, cutting no corner."""
    numbers = np.full(np.add(weights.shape, 2), -1)
    (y, x), own, moves = cells.T + 1, weights[tuple(cells.T)], []
    numbers[y, x] = np.arange(len(cells))
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        after = numbers[y + dy, x + dx]
        before = np.flatnonzero(
            (after >= 0) & (numbers[y + dy, x] >= 0) & (numbers[y, x + dx] >= 0)
        )
        costs = (own[before] + own[after[before]]) / 2 * math.hypot(dx, dy)
        moves.append((costs, before, after[before]))
    costs, *ends = map(np.concatenate, zip(*moves, strict=True))
    return sparse.csr_array((costs, ends), shape=(len(cells),) * 2)


def large_parts(weights: np.ndarray) -> np.ndarray:
    """Return ``[y, x]`` the number of each large connected part of the cells, and elsewhere 0."""
    parts = ndimage.label(np.isfinite(weights))[0]
    sizes = np.bincount(parts.ravel())
    return np.where(sizes[parts] >= _LARGE * sizes[1:].sum(), parts, 0)


def disc_queries(
    site: Site, world: Map, weights: np.ndarray, count: int, seed: int
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield random (2, 2) rows and columns of connected ends, each with Dijkstra's cost."""
    rng, cells = np.random.default_rng(seed), np.argwhere(large_parts(weights))
    graph, border = _graph(weights, cells), site.border
    is_inner = ((cells >= border) & (cells < np.subtract(weights.shape, border))).all(axis=1)
    for share in filter(len, np.array_split(range(count), _SOURCES)):
        costs = dijkstra(graph, False, start := rng.choice(np.flatnonzero(is_inner)))
        is_far = np.hypot(*(cells - cells[start]).T) * world.resolution >= LEAST_APART
        for goal in rng.choice(np.flatnonzero(is_inner & is_far & np.isfinite(costs)), len(share)):
            yield cells[[start, goal]], costs[goal] * world.resolution

"""Distances on a roadmap around one query, as labels for a cost-to-go."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.planners.core.tree_search import unverified_path
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.samplers.informed import InformedSet
from mlsbmp.training.cell import Cell
from mlsbmp.training.gradient_recipe import FruitlessError
from mlsbmp.training.queries import free_ends, validator_of
from mlsbmp.verify.validator import Validator

NODES = 192
_NEIGHBOURS = 8
_SEARCH_SAMPLES, _TRIES, _DRAWS = 20_000, 50, 2000
_AROUND_PATH, _SPREAD = 0.5, 0.1  # A share of the nodes; their most noise, by the path's length.


class Roadmaps:
    """A scene to draw queries in.

    Args:
        source: A ``SimpleSetup``, a ``SpaceInformation``, or a ``Cell`` of one with typical
            queries; or a problem, or a list of problems in one scene, whose ends are typical.
    """

    def __init__(self, source: Any) -> None:
        self._cell: Cell | None = None
        self._places: list[Array] = []
        self._validator: Callable[[], Validator]
        problems = list(source) if isinstance(source, list | tuple) else [source]
        if problems and all(isinstance(problem, Problem) for problem in problems):
            self.space: Space = problems[0].space
            for problem in problems:
                self.space.require_same(problem.space, "the first problem")
                self._places += [problem.start, problem.goal]
            self._validator = lambda: problems[0].validator(0.0, lambda: False)
            return
        self._cell = cell = source if isinstance(source, Cell) else Cell(source)
        if cell.pose_shape[0]:
            raise InputError("a cost-to-go is learned from OMPL's own checker, in a fixed scene")
        self.space, self._validator = validator_of(cell, "a cost-to-go")

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return (NODES, d) states, the first two of which are a query's ends, and their costs.

        The (NODES, 2) costs lead to each end. They are infinite for a blocked state, and NaN for
        one that the roadmap does not join.
        """
        validator, space = self._validator(), self.space
        path = self._solved(validator, rng)
        length, count = space.length(path), NODES - len(path)
        edge = rng.integers(len(path) - 1, size=int(_AROUND_PATH * count))
        around = np.vstack([space.interpolate(path[k], path[k + 1], rng.random(1)) for k in edge])
        noise = rng.standard_normal(around.shape) * rng.random((len(around), 1)) * _SPREAD * length
        around = space.clipped(around + noise / np.maximum(space.weights, 1e-9))
        longest = length * rng.uniform(1.05, 1.6)
        spread = InformedSet(space, path[[0, -1]]).sample(count - len(around), longest, rng)
        states = np.concatenate([path[[0, -1]], path[1:-1], around, spread])
        free = np.flatnonzero([validator.state_fault(q) is None for q in states])
        costs = np.full((NODES, 2), np.inf)
        costs[free] = _distances(states[free], [0, *range(2, len(path)), 1], space, validator)
        return states, costs

    def _solved(self, validator: Validator, rng: np.random.Generator) -> Array:
        """Return a short path for a random query."""
        check = validator.motion_check
        for _ in range(_TRIES):
            if (ends := free_ends(validator, lambda: self._query(rng), _DRAWS)) is None:
                raise FruitlessError("the checker found no free start and goal; true must be free")
            if self.space.distance(*ends) == 0:
                continue
            seed = int(rng.integers(2**62))
            path = unverified_path(self.space, ends, check, _SEARCH_SAMPLES, seed, improve=True)
            if path is not None and len(path) < NODES // 2:
                return path
        raise FruitlessError(f"none of {_TRIES} queries could be solved: nothing to learn")

    def _query(self, rng: np.random.Generator) -> Array:
        """Return a (2, d) start and goal, which may be blocked. Most are near a problem's."""
        space = self.space
        drawn = self._cell.query(rng) if self._cell else space.sample(2, rng)
        for k in range(2):
            if self._places and rng.random() < 0.85:
                noise = rng.standard_normal(space.dimension) * rng.random() * 0.02 * space.extent
                drawn[k] = self._places[2 * rng.integers(len(self._places) // 2) + k] + noise
        return space.clipped(drawn)


def _distances(states: Array, chain: list[int], space: Space, validator: Validator) -> Array:
    """Return (n, 2) lengths of the best ways to the first two states, pulled taut."""

    def length(a: int, b: int) -> float:
        blocked = validator.fault(states[[a, b]]) is not None
        return np.inf if blocked else space.distance(states[a], states[b]) + 1e-12

    points = space.embedded(states)
    near = KDTree(points).query(points, range(1, min(_NEIGHBOURS + 1, len(states)) + 1))[1]
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(near.tolist()) for b in row if a != b}
    pairs |= {(min(a, b), max(a, b)) for a, b in itertools.pairwise(chain)}
    edges = np.array([(*pair, length(*pair)) for pair in sorted(pairs)])
    edges = edges[edges[:, 2] < np.inf]
    graph = sparse.coo_array((edges[:, 2], edges[:, :2].T.astype(np.int32)), (len(states),) * 2)
    costs, parents = csgraph.dijkstra(graph, False, indices=(0, 1), return_predecessors=True)
    for cost, above in zip(costs, parents, strict=True):
        for node in np.argsort(cost)[1 : np.isfinite(cost).sum()]:
            line = [above[node]]
            while above[line[-1]] >= 0:
                line.append(above[line[-1]])
            # The farthest ancestor in sight, or else its parent.
            above[node] = next((a for a in line[:0:-1] if length(node, a) < np.inf), line[0])
            cost[node] = cost[above[node]] + space.distance(states[node], states[above[node]])
    return np.where(np.isfinite(costs), costs, np.nan).T

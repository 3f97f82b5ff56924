"""The free-space density sampler (Arslan and Tsiotras 2015).

What is learned: from the checks that a planner makes anyway, one kernel density of free states and
one of blocked states. They give the chance that a uniform draw is free. That certifies nothing,
and the share of samples that stays uniform still finds what it wrongly rules out.

We depart from the paper in four ways. A draw is kept from a chance as low as a tenth, which
keeps the mouths of passages. The kernel's width follows the distance to the nearest stored check.
Checks that the model already predicts are mostly dropped, since edges give thousands alike. The
paper's second stage, on costs, is left out.
"""

from typing import Any

import numpy as np

from mlsbmp._support.values import generator, numbers, whole
from mlsbmp.bridge.spaces import Layout, space_information
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array

_NEIGHBOURS, _SHARP = 8, 0.3
_KEPT = 0.2  # The share of unsurprising checks that is stored.
_SURE = 0.1  # The chance of being free from which a draw is kept.
_MOST_DRAWS = 32  # For each sample.


class DensitySampler:
    """Draws where the checks so far suggest free space. It keeps learning across queries.

    Args:
        space: A ``SimpleSetup``, a ``SpaceInformation``, or (d, 2) bounds.
        capacity: The most checks to store. Past that the oldest go.
    """

    uniform_share = 0.1

    def __init__(self, space: Any, capacity: int = 20_000) -> None:
        bounds = isinstance(space, list | tuple | np.ndarray)
        self.space = Space.within(space) if bounds else Layout(space_information(space))
        if (capacity := whole(capacity, "capacity")) < 2 * _NEIGHBOURS:
            raise InputError(f"capacity must be at least {2 * _NEIGHBOURS}, got {capacity}")
        self._capacity = capacity
        self.reset()

    def reset(self) -> None:
        """Forget all checks. Call it when the obstacles have moved."""
        self._points = self.space.embedded(np.empty((0, self.space.dimension)))
        self._free = self._indexed = np.empty(0, dtype=bool)
        self._tree: Any = None
        self._fresh, self._thinning = 0, np.random.default_rng(0)

    def observe(self, q: Any, free: Any) -> None:
        """Learn from (n, d) states and their (n,) outcomes."""
        from scipy.spatial import KDTree  # Half a second to import.

        states = numbers(q, (None, self.space.dimension), "the states", np.inf)
        outcomes = numbers(free, (len(states),), "the outcomes") > 0
        surprising = np.abs(self.free_chance(states) - outcomes) > 0.1
        kept = surprising | (self._thinning.random(len(states)) < _KEPT)
        self._points = np.concatenate([self._points, self.space.embedded(states[kept])])
        self._points = self._points[-self._capacity :]
        self._free = np.concatenate([self._free, outcomes[kept]])[-self._capacity :]
        self._fresh += int(kept.sum())
        # Indexing anew only after some growth keeps its cost for each check constant.
        if self._fresh > 0.1 * len(self._indexed) and len(self._free) >= _NEIGHBOURS:
            self._tree = KDTree(self._points, balanced_tree=False, compact_nodes=False)
            self._indexed, self._fresh = self._free, 0

    def free_chance(self, q: Array) -> Array:
        """Return the (n,) estimated chances that states are free; a half while nothing is known."""
        if self._tree is None:
            return np.full(len(q), 0.5)
        distances, nearest = self._tree.query(self.space.embedded(q), _NEIGHBOURS, eps=0.5)
        kernel = np.exp(-_SHARP * (distances / (distances[:, :1] + 1e-12)) ** 2)
        kernel[:, 0] += 1e-300
        return (kernel * self._indexed[nearest]).sum(axis=1) / kernel.sum(axis=1)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) states: those that pass, filled up with the likeliest of the rest."""
        n, rng = whole(n, "n"), generator(rng)
        drawn, chances = np.empty((0, self.space.dimension)), np.empty(0)
        while len(drawn) < _MOST_DRAWS * n and np.sum(chances >= _SURE) < n:
            more = self.space.sample(max(2 * n, len(drawn)), rng)
            drawn, chances = np.vstack([drawn, more]), np.append(chances, self.free_chance(more))
        return drawn[np.argsort(-np.minimum(chances, _SURE), kind="stable")[:n]]

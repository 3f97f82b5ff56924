"""A learned cost-to-go for one scene in any space (after Gammell and Strub 2021).

What is learned, from the distances on roadmaps: how much longer than the straight line the best
path between two states is, and which states are blocked. If it is wrong, planning takes longer and
nothing else.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.geometry.space import Space
from mlsbmp.geometry.state_encoding import state_features
from mlsbmp.models.network import Network, perceptron
from mlsbmp.protocols import Array


def encoded(xp: Any, weights: Mapping[str, Any], features: Any) -> Any:
    """Return (n, 1 + e): the logit of being free, and a code. ``xp`` is numpy or torch."""
    waves = xp.sin(features @ weights["frequencies"] + weights["phases"])
    return perceptron(weights, "state", xp.concatenate([features, waves], 1))


def excess(xp: Any, weights: Mapping[str, Any], a: Any, b: Any, straight: Any) -> Any:
    """Return (n,) lengths beyond the straight line between two ``encoded`` states.

    Lengths are in units of the space's extent. The excess from a state to itself is zero.
    """
    a, b = a[:, 1:], b[:, 1:]
    pair = xp.concatenate([abs(a - b), a + b, 4 * straight[:, None]], 1)
    return perceptron(weights, "pair", pair)[:, 0] * straight / (straight + 0.05) * 0.25


def straight_lines(space: Space, q: Array, goal: Array) -> Array:
    """Return (n,) distances between embeddings, which in R^d are the true ones."""
    gaps = space.embedded(q) - space.embedded(goal[None])
    return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))


class CostToGoNet(Network):
    """Estimates the length of the best path in the scene that it was trained in.

    ``train("cost-to-go", ...)`` returns one, and ``plan`` and ``attach`` take it as
    ``cost_to_go=``.
    """

    name = "cost-to-go"
    role = "cost_to_go"
    inputs = "states-1"

    @functools.cached_property
    def space(self) -> Space:
        """The space that it was trained in."""
        space = Space.described(self.details["space"])
        space.weights = np.array(self.details["weights"])
        return space

    def estimate(self, q: Array, goal: Array) -> Array:
        """Return the estimated lengths of the best paths from some states to a goal.

        Args:
            q: (n, d) states.
            goal: A (d,) state, which is taken to be free.

        Returns:
            (n,) lengths by the space's distance; infinite for a state that looks blocked.
        """
        space, unit = self.space, self.details["unit"]
        q = numbers(q, (None, space.dimension), "the states", np.inf)
        goal = numbers(goal, (space.dimension,), "the goal", np.inf)
        codes = encoded(np, self.arrays, state_features(space, np.vstack([goal, q])))
        straight = straight_lines(space, q, goal)
        costs = np.full(len(q), np.inf)
        likely = (codes[1:, 0] > self.details["threshold"]) | (straight == 0)
        near = (straight[likely] / unit).astype(np.float32)
        extra = excess(np, self.arrays, codes[1:][likely], codes[:1], near)
        costs[likely] = straight[likely] + unit * extra.clip(0.0, None)
        return costs

    def try_out(self) -> None:
        self.estimate(self.space.bounds.T, self.space.bounds[:, 0])

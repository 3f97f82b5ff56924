"""Uniform samples of the states that could shorten a path (Gammell, Srinivasa and Barfoot 2014)."""

import math

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array

_TRIES = 8


class InformedSet:
    """The states whose straight-line way from a start to a goal is below some cost.

    Its samples are uniform over a set that holds those states. That is their ellipsoid if the space
    has straight lines and there is one start and one goal, and otherwise the whole space.
    """

    def __init__(self, space: Space, ends: Array) -> None:
        self._space, self._straight = space, space.straight if len(ends) == 2 else 0
        self._scales = space.weights[: self._straight] if space.is_weighted else np.ones(1)
        self._foci = ends[:, : self._straight] * self._scales

    def holds(self, q: Array, cost: float) -> np.ndarray:
        """Return which of (n, d) states lie in the set that ``sample`` draws from."""
        points = q[:, None, : self._straight] * self._scales
        return np.linalg.norm(points - self._foci, axis=2).sum(axis=1) < cost

    def sample(self, n: int, cost: float, rng: np.random.Generator) -> Array:
        """Return (n, d) states."""
        k, space = self._straight, self._space
        if not (k and cost < math.inf):
            return space.sample(n, rng)
        # Points are columns here: numpy is slow along a short last axis.
        (a, b), (low, high) = (
            self._foci[:, :, None],
            (space.bounds[:k].T * self._scales)[:, :, None],
        )
        apart = math.dist(*self._foci)
        width = math.sqrt(max(cost * cost - apart * apart, 0.0)) / 2
        ball = math.pi ** (k / 2) / math.gamma(k / 2 + 1)
        direct = ball * cost / 2 * width ** (k - 1) < np.prod(high - low)
        axis, parts, missing = (b - a) / (apart or 1.0), list[Array](), n
        while missing > 0 and len(parts) < _TRIES:
            count = n + 8
            if direct:
                points = rng.standard_normal((k, count))
                points *= rng.random(count) ** (1 / k) / np.sqrt((points * points).sum(axis=0))
                along = (cost / 2 - width) * (axis * points).sum(axis=0)
                points = width * points + axis * along + (a + b) / 2
                inside = ((low <= points) & (points <= high)).all(axis=0)
            else:
                points = low + (high - low) * rng.random((k, count))
                inside = sum(np.sqrt(np.square(points - end).sum(axis=0)) for end in (a, b)) < cost
            parts.append(points.compress(inside, axis=1)[:, :missing])
            missing -= parts[-1].shape[1]
        states = space.sample(n, rng) if missing or k < space.dimension else np.empty((n, k))
        states[: n - missing, :k] = (
            np.concatenate([np.empty((k, 0)), *parts], axis=1).T / self._scales
        )
        return states

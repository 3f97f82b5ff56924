"""Samples chosen and ordered by a learned cost-to-go, and the fallback for a bad one.

Candidates come from the admissible informed set, and from around earlier winners. Each gets the
estimated length of the best path through it. They are put in bins by how far along that path they
are, and in each bin the most promising wins. Winners are handed out from start to goal, so that
each finds the tree already near. The others are only postponed: a planner's uniform share draws
them whatever the estimate says.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import shaped_answer
from mlsbmp.errors import InputError, shown
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array, CostToGo
from mlsbmp.samplers.informed import InformedSet

_FIRST_BINS, _MOST_BINS = 32, 2048  # Each bin yields one sample a round.
_CANDIDATES = 6  # For each bin.
_BETWEEN = 0.75  # The share of the candidates that lie between two earlier winners, with noise.
_APART = 4  # Those two winners are at most one over this of the way apart.
_NOISE = 0.25  # The most noise, as a share of the path's length.
_DISCOUNT = 0.98  # An estimate counts for this much, so that a slight excess postpones nothing.
_SCARCE = 0.05  # After rounds that fill a smaller share of the bins, it pauses ever longer.
_MOST_GOALS = 4


def check_cost_to_go(cost_to_go: object, space: Space) -> None:
    """Refuse what is no cost-to-go, or was made for another space."""
    if not callable(getattr(cost_to_go, "estimate", None)):
        needed = "the method estimate(q, goal)"
        raise InputError(f"a cost_to_go needs {needed}, which {shown(cost_to_go)} lacks")
    if isinstance(made_for := getattr(cost_to_go, "space", None), Space):
        made_for.require_same(space, "the cost_to_go")


class Focus:
    """Draws one query's promising samples.

    Args:
        cost_to_go: Any object with ``estimate(q, goal)``.
        space: The space to sample.
        ends: The (n, d) starts, then the goals.
        starts: How many of the ends are starts.
        source: Returns up to n candidates, in place of the informed set.
        bounded: Whether the straight line is a lower bound of the cost, as it is of length.
    """

    def __init__(
        self,
        cost_to_go: CostToGo,
        space: Space,
        ends: Array,
        starts: int,
        source: Callable[[int], Array] | None = None,
        bounded: bool = True,
    ) -> None:
        check_cost_to_go(cost_to_go, space)
        self._model: Any = cost_to_go
        if len(ends) == 2 and callable(focused := getattr(cost_to_go, "focused", None)):
            self._model = focused(*ends.copy())
        self._space, self._source, self._bounded = space, source, bounded
        self._starts, self._goals = ends[:starts][:_MOST_GOALS], ends[starts:][:_MOST_GOALS]
        self._set = InformedSet(space, ends)
        self._candidates = getattr(self._model, "candidates", None)
        # Resampled candidates get better with each round, so their rounds grow slowly.
        self._bins, self._growth = _FIRST_BINS, 2.0 if self._candidates or source else 1.2
        self._states, self._to_go = np.empty((0, space.dimension)), np.empty(0)
        self._winners, self._pause, self._wait = (self._states, self._to_go), 0, 0
        self._knows_starts = True if self._candidates else None

    def take(self, n: int, best: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return up to n states that promise a path below a cost, with their costs to go."""
        if not len(self._states):
            if self._wait:
                self._wait -= 1
            else:
                self._states, self._to_go = self._round(best, rng)
        taken = self._states[:n], self._to_go[:n]
        self._states, self._to_go = self._states[n:], self._to_go[n:]
        return taken

    def _round(self, best: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the winners of one round in order, with their costs to go."""
        bins = self._bins
        if self._source:
            q = self._source(bins * _CANDIDATES)
        elif self._candidates:
            q = self._space.clipped(self._candidates(bins * _CANDIDATES, rng))
        else:
            q = self._resampled(bins * _CANDIDATES, best, rng)
        to_go = self._least(q, self._goals) if len(q) else np.empty(0)
        q, to_go = q.compress(hopeful := _DISCOUNT * to_go < best, axis=0), to_go[hopeful]
        to_come = self._to_come(q) if len(q) else np.empty(0)
        total = to_come + to_go
        keep = np.flatnonzero((_DISCOUNT * total < best) & (total > 0))
        bin_of = (to_come[keep] / total[keep] * (bins - 1) + 0.5).astype(int)
        least, winners = np.full(bins, np.inf), np.full(bins, -1)
        np.minimum.at(least, bin_of, total[keep])
        won = total[keep] == least[bin_of]
        winners[bin_of[won]] = keep[won]
        winners = winners[winners >= 0]
        self._pause = self._wait = 2 * self._pause + 1 if len(winners) < _SCARCE * bins else 0
        if not self._pause:
            self._bins = min(int(bins * self._growth), _MOST_BINS)
        self._winners = q[winners], total[winners]
        return q[winners], _DISCOUNT * to_go[winners]

    def _resampled(self, n: int, best: float, rng: np.random.Generator) -> Array:
        """Return candidates from the informed set, and from around the last round's winners."""
        (states, totals), space = self._winners, self._space
        count = int(_BETWEEN * n) if len(states) else 0
        fresh = self._set.sample(n - count, best if self._bounded else math.inf, rng)
        if not count:
            return fresh
        line = np.vstack([self._starts[0], states, self._goals[0]])
        pairs = np.sort(rng.integers(len(line), size=(2, count)), axis=0)
        pairs[1] = np.minimum(pairs[1], pairs[0] + 1 + len(line) // _APART)
        a, b = line[pairs]
        size = _NOISE * min(float(np.median(totals)), space.extent) / math.sqrt(space.dimension)
        scales = size / np.maximum(space.weights, 1e-9)
        noise = rng.standard_normal(a.shape) * rng.random((count, 1)) * scales
        return np.vstack([fresh, space.clipped(a + rng.random((count, 1)) * (b - a) + noise)])

    def _to_come(self, q: Array) -> Array:
        """Return the costs from the start; by straight lines, if the model knows only the goal."""
        if self._knows_starts is None:
            home, away = self._least(np.array([self._starts[0], self._goals[0]]), self._starts)
            self._knows_starts = bool(home < away / 2)
        if self._knows_starts:
            return self._least(q, self._starts)
        points, starts = self._space.embedded(q), self._space.embedded(self._starts)
        return np.min([np.linalg.norm(points - start, axis=1) for start in starts], axis=0)

    def _least(self, q: Array, goals: Array) -> Array:
        """Return the least estimate to some goals; infinite where it is not a cost."""
        least = np.full(len(q), np.inf)
        for goal in goals:
            given = self._model.estimate(q.copy(), goal.copy())
            costs = shaped_answer(given, (len(q),), "the cost_to_go's estimate")
            least = np.fmin(least, np.maximum(costs, 0.0))
        return least

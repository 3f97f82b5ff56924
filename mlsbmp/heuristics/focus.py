"""Samples chosen and ordered by a learned cost-to-go, and the fallback for a bad one.

Candidates come from the admissible informed set, and from around earlier winners. Each gets the
estimated length of the best path through it. Of those that are equally far along, the most
promising wins. Winners are handed out from start to goal, so that each finds the tree already near.
The others are only postponed: a planner's uniform share draws them whatever the estimate says.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import answer
from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array, CostToGo
from mlsbmp.samplers.informed import InformedSet

_FIRST_PLACES, _MOST_PLACES = 32, 2048  # Along the way, each of which gets one sample a round.
_RIVALS = 6  # Candidates for each place.
_BRED = 0.75  # The share of them that lie between two earlier winners, but for some noise.
_SPAN, _NOISE = 4, 0.25  # Those two are this part of the way apart at most; a share of its length.
_DOUBT = 0.98  # An estimate counts for this much, so that a slight excess postpones nothing.
_SCARCE = 0.05  # After a round that fills fewer places, ever more requests are turned down.
_MOST_GOALS = 4


def check_cost_to_go(cost_to_go: object, space: Space) -> None:
    """Refuse what is no cost-to-go, or was made for another space."""
    if not callable(getattr(cost_to_go, "estimate", None)):
        raise InputError(
            f"a cost_to_go needs the method estimate(q, goal), which {cost_to_go!r} lacks"
        )
    if isinstance(made_for := getattr(cost_to_go, "space", None), Space):
        made_for.require_same(space, "the cost_to_go")


class Focus:
    """One query's promising samples.

    Args:
        cost_to_go: The estimate.
        space: The space.
        ends: The (n, d) starts, then the goals.
        starts: How many of them are starts.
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
        self._set, self._candidates = (
            InformedSet(space, ends),
            getattr(self._model, "candidates", None),
        )
        # Bred candidates get better with each round, so their rounds grow slowly.
        self._places, self._growth = _FIRST_PLACES, 2.0 if self._candidates or source else 1.2
        self._states, self._ahead = np.empty((0, space.dimension)), np.empty(0)
        self._winners, self._pause, self._wait = (self._states, self._ahead), 0, 0
        self._knows_starts = True if self._candidates else None

    def take(self, n: int, best: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return up to n states that promise a path below a cost, with their costs to go."""
        if not len(self._states):
            if self._wait:
                self._wait -= 1
            else:
                self._states, self._ahead = self._round(best, rng)
        taken = self._states[:n], self._ahead[:n]
        self._states, self._ahead = self._states[n:], self._ahead[n:]
        return taken

    def _round(self, best: float, rng: np.random.Generator) -> tuple[Array, Array]:
        places = self._places
        if self._source:
            q = self._source(places * _RIVALS)
        elif self._candidates:
            q = self._space.clipped(self._candidates(places * _RIVALS, rng))
        else:
            q = self._bred(places * _RIVALS, best, rng)
        ahead = self._least(q, self._goals) if len(q) else np.empty(0)
        q, ahead = q.compress(hopeful := _DOUBT * ahead < best, axis=0), ahead[hopeful]
        behind = self._behind(q) if len(q) else np.empty(0)
        total = behind + ahead
        keep = np.flatnonzero((_DOUBT * total < best) & (total > 0))
        place = (behind[keep] / total[keep] * (places - 1) + 0.5).astype(int)
        least, winners = np.full(places, np.inf), np.full(places, -1)
        np.minimum.at(least, place, total[keep])
        won = total[keep] == least[place]
        winners[place[won]] = keep[won]
        winners = winners[winners >= 0]
        self._pause = self._wait = 2 * self._pause + 1 if len(winners) < _SCARCE * places else 0
        if not self._pause:
            self._places = min(int(places * self._growth), _MOST_PLACES)
        self._winners = q[winners], total[winners]
        return q[winners], _DOUBT * ahead[winners]

    def _bred(self, n: int, best: float, rng: np.random.Generator) -> Array:
        """Return candidates from the informed set, and from around the last round's winners."""
        (states, totals), space = self._winners, self._space
        count = int(_BRED * n) if len(states) else 0
        fresh = self._set.sample(n - count, best if self._bounded else math.inf, rng)
        if not count:
            return fresh
        line = np.vstack([self._starts[0], states, self._goals[0]])
        pairs = np.sort(rng.integers(len(line), size=(2, count)), axis=0)
        pairs[1] = np.minimum(pairs[1], pairs[0] + 1 + len(line) // _SPAN)
        a, b = line[pairs]
        size = _NOISE * min(float(np.median(totals)), space.extent) / math.sqrt(space.dimension)
        noise = (
            rng.standard_normal(a.shape)
            * rng.random((count, 1))
            * (size / np.maximum(space.weights, 1e-9))
        )
        return np.vstack([fresh, space.clipped(a + rng.random((count, 1)) * (b - a) + noise)])

    def _behind(self, q: Array) -> Array:
        """Return costs from the start. A model of one goal cannot tell them; straight lines can."""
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
            costs = answer(self._model.estimate(q.copy(), goal.copy()), "the cost_to_go's estimate")
            if costs.shape not in ((len(q),), (len(q), 1)):
                raise ModelError(
                    f"the cost_to_go's estimate must have the shape {(len(q),)}, got {costs.shape}"
                )
            least = np.fmin(least, np.maximum(costs.reshape(-1), 0.0))
        return least

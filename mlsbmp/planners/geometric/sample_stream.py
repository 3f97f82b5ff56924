"""The samples of an optimal planner, in batches: learned ones among a share of uniform ones."""

import math
from dataclasses import dataclass

import numpy as np

from mlsbmp.heuristics.focus import Focus
from mlsbmp.planners.core.query import Query
from mlsbmp.protocols import Array, CostToGo
from mlsbmp.samplers.informed import InformedSet
from mlsbmp.samplers.mixture import UNIFORM_SHARE

_FIRST_BATCH, _LARGEST_BATCH = 64, 2048
_SETTLING = 512  # The least samples without a better path, before the cost has converged.
_GOAL_EVERY = 20  # Until there is a path, one uniform sample in so many is a goal.
_PROGRESS = 0.995  # A path counts as better if its cost falls by this factor.
_PATIENCE = 4096  # After so many samples without one, half of them are uniform.
_MOST_UNIFORM = (0.5, 0.8)  # The most that are uniform for that: before a path, and after.


@dataclass(frozen=True)
class Batch:
    """Samples for RRT*.

    Attributes:
        states: (n, d) samples.
        ahead: Each one's estimated cost to go, or 0 for none.
        learned: Which of them came from a model.
        replaced: Which are uniform in place of one that the model failed to give.
    """

    states: Array
    ahead: Array
    learned: np.ndarray
    replaced: np.ndarray


class SampleStream:
    """Batches for one query. The longer learned samples bring nothing, the fewer they become."""

    def __init__(
        self, query: Query, informed: bool, cost_to_go: CostToGo | None, uniform_share: float | None
    ) -> None:
        self._query, self._informed, self._mixture = query, informed, query.mixture
        self._ends, self._starts = query.endpoints.states, query.endpoints.start_count
        self._set, self._size = InformedSet(query.space, self._ends), _FIRST_BATCH
        self._share = uniform_share or UNIFORM_SHARE
        if self._mixture:
            self._share = 1 - self._mixture.learned_share
        self._focus = None
        if cost_to_go is not None:
            source = self._mixture.usable if self._mixture else None
            self._focus = Focus(cost_to_go, query.space, self._ends, self._starts, source)
        self._cost, self._improved_at, self._turn = math.inf, 0, 0

    @property
    def _rng(self) -> np.random.Generator:
        """It is made on first use, which a query with a free straight line never comes to."""
        return self._mixture.rng if self._mixture else self._query.rng

    def note(self, cost: float) -> None:
        """Take note of a better path."""
        if cost < _PROGRESS * self._cost:
            self._cost, self._improved_at = cost, self._query.samples

    @property
    def converged(self) -> bool:
        """Whether a path has hardly improved for as long as it took to get it."""
        if self._cost == math.inf or self._query.samples <= 2 * self._improved_at + _SETTLING:
            return False
        is_spent = getattr(self._mixture and self._mixture.sampler, "is_spent", None)
        return is_spent is None or bool(is_spent(self._cost))

    def batch(self, best: float) -> Batch:
        """Return the next samples, given the cost of the best path so far."""
        n, self._size = self._size, min(self._size * 3 // 2, _LARGEST_BATCH)
        stalled = self._query.samples - self._improved_at
        least = min(stalled / (stalled + _PATIENCE), _MOST_UNIFORM[best < math.inf])
        share = max(self._share, least)
        states, ahead, learned = self._uniform(n, best), np.zeros(n), np.zeros(n, bool)
        if not (self._focus or self._mixture):
            return Batch(states, ahead, learned, learned)
        if self._mixture and self._mixture.patience:
            self._mixture.patience = max(self._mixture.patience - n, 0)
            return Batch(states, ahead, learned, learned)
        wanted = self._rng.random(n) >= share
        sampler = self._mixture and self._mixture.sampler
        ordered = bool(self._focus or getattr(sampler, "in_path_order", False))
        if not ordered and best == math.inf:  # The goals are no uniform samples, so they stay.
            wanted[_GOAL_EVERY - 1 :: _GOAL_EVERY] = False
        slots = wanted.nonzero()[0]
        if self._focus:
            given, estimates = self._focus.take(len(slots), best, self._rng)
            if 0 < len(given) < len(slots):  # The round is over, and the next should know more.
                n = int(slots[len(given)])
            slots = slots[: len(given)]
            ahead[slots] = estimates
        elif self._mixture:
            given, good = self._mixture.take(len(slots))
            if not ordered and self._informed and best < math.inf:
                # A sample that cannot shorten the path leaves its place to one that can.
                useless = good & ~self._set.holds(given, best)
                wanted[slots[: len(good)][useless]], good = False, good & ~useless
            if len(given) < len(slots) or not good.all():
                given, slots = given[good], slots[: len(good)][good]
        states[slots], learned[slots] = given, True
        return Batch(states[:n], ahead, learned, wanted ^ learned)

    def _uniform(self, n: int, best: float) -> Array:
        states = self._set.sample(n, best if self._informed else math.inf, self._rng)
        if best == math.inf:
            self._turn += 1
            goal = self._starts + self._turn % (len(self._ends) - self._starts)
            states[_GOAL_EVERY - 1 :: _GOAL_EVERY] = self._ends[goal]
        return states

"""Choosing which states to ask a black-box checker about."""

import itertools
import math

import numpy as np

from mlsbmp.collision.clearance_net import ClearanceNet
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.planners.core.tree_search import unverified_path
from mlsbmp.protocols import Array
from mlsbmp.training.cell import Cell

UNIFORM, NEAR_PATH, OTHER = range(3)
ROWS = 128
"""The states checked in each scene."""

_UNIFORM_ROWS, _PATH_ROWS, _QUERY_TRIES = 16, 24, 6
# A model picks the states that it is least sure of from so many times as many. Any choosier, and
# it sees nothing but the boundary, whose labels are noise until the shapes are roughly right.
_CHOICE = 3
_JITTER = 0.01, 0.08  # The range of noise about a path, as a share of each number's range.
_PLANNED = 0.25  # The share of scenes in which the model plans, which costs more than the checks.
_SEARCH_SAMPLES, _HALVINGS = 100, 4
_RARE = 0.1  # If either answer is rarer than this, the first round seeks it out.


class Examples:
    """The states of one scene, with the checker's answers and how each state was chosen."""

    def __init__(self, cell: Cell, rng: np.random.Generator, model: ClearanceNet | None) -> None:
        self._cell, self._space, self._rng = cell, cell.space, rng
        self.states: list[Array] = []
        self.answers: list[float] = []
        self.kinds: list[int] = []
        self._ask(self._space.sample(_UNIFORM_ROWS, rng), UNIFORM)
        path, planned = self._path(model)
        self._ask(self._around(path, _PATH_ROWS), NEAR_PATH if planned else OTHER)
        choice, left = _CHOICE if model else 1, ROWS - len(self.states)
        if not (model or _RARE < np.mean(np.array(self.answers) > 0) < 1 - _RARE):
            self._halve_toward_boundaries(left // 2)
            left = ROWS - len(self.states)
        line = self._space.along(*self._space.clipped(cell.query(rng)))
        pools = (self._around(states, choice * left // 3) for states in (path, line))
        pool = np.concatenate([*pools, self._space.sample(choice * left // 3 + 2, rng)])
        doubt = np.abs(model.clearance(pool)) if model else np.arange(len(pool))
        self._ask(pool[np.argsort(doubt)[:left]], OTHER)

    def _ask(self, states: Array, kind: int) -> bool:
        """Record the checker's answers, and say whether all states are free."""
        self.states.extend(states)
        self.answers.extend(map(self._cell.measure, states))
        self.kinds.extend([kind] * len(states))
        return min(self.answers[-len(states) :]) > 0

    def _path(self, model: ClearanceNet | None) -> tuple[Array, bool]:
        """Return states along a typical query's path, and whether the model planned it."""
        space, rng, found = self._space, self._rng, None
        for _ in range(_QUERY_TRIES):
            ends = space.clipped(self._cell.query(rng))
            if free := self._ask(ends, OTHER):
                break
        if model and free and rng.random() < _PLANNED:
            check = ProxyScorer(model, space, ends).for_query().motion_check
            seed = int(rng.integers(2**62))
            found = unverified_path(space, ends, check, _SEARCH_SAMPLES, seed)
        edges = itertools.pairwise(ends if found is None else found)
        return np.concatenate([space.along(a, b) for a, b in edges]), found is not None

    def _around(self, path: Array, count: int) -> Array:
        rng, ranges = self._rng, np.ptp(self._space.bounds, axis=1)
        sizes = np.exp(rng.uniform(math.log(_JITTER[0]), math.log(_JITTER[1]), (count, 1))) * ranges
        return self._space.clipped(rng.choice(path, count) + sizes * rng.normal(size=sizes.shape))

    def _halve_toward_boundaries(self, count: int) -> None:
        states, free = np.array(self.states), np.array(self.answers) > 0
        for _ in range(count // _HALVINGS if 0 < free.sum() < len(free) else 0):
            ends = [self._rng.choice(states[~free]), self._rng.choice(states[free])]
            for _ in range(_HALVINGS):
                middle = self._space.clipped(self._space.interpolate(ends[0], ends[1], [0.5]))
                ends[self._ask(middle, OTHER)] = middle[0]

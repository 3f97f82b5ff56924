"""A cost-to-go as a stream of samples for a stock planner.

OMPL prunes for good by its heuristics, so they stay its own. The estimate only decides which
samples the planner gets, and in which order.
"""

import math
from typing import Any

import numpy as np

from mlsbmp.heuristics.focus import Focus
from mlsbmp.protocols import Array

_BATCH = 64


class CostToGoSamples:
    """Promising samples, one at a time.

    Attributes:
        drawn: How many were handed out.
        replaced: How often there was none, and the planner drew its own.
    """

    def __init__(self, focus: Focus, planner: Any, seed: int, uniform_share: float) -> None:
        self._focus, self._planner = focus, planner
        self._learned_share, self.rng = 1 - uniform_share, np.random.default_rng([seed, 2])
        self._waiting: list[Array | None] = []
        self.drawn = self.replaced = 0

    def draw(self) -> Array | None:
        return self._next() if self.rng.random() < self._learned_share else None

    def _next(self) -> Array | None:
        if not self._waiting:
            best = (
                self._planner.bestCost().value() if hasattr(self._planner, "bestCost") else math.inf
            )
            states, _ = self._focus.take(_BATCH, best if best > 0 else math.inf, self.rng)
            self._waiting = list(states[::-1]) or [None] * _BATCH
        state = self._waiting.pop()
        self.drawn += state is not None
        self.replaced += state is None
        return state

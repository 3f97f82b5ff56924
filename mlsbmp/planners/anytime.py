"""Following the cost of a stock optimal planner while it runs."""

import math
from time import perf_counter
from typing import Any

from ompl import geometric as og

from mlsbmp.planners.query import Query
from mlsbmp.planners.watch import Watch
from mlsbmp.protocols import Stop
from mlsbmp.result import Improvement

ANYTIME = (og.RRTstar, og.BITstar, og.AORRTC)
"""With their subclasses, the planners whose cost can be read from a termination condition."""


class Follower:
    """A termination condition that records each better path, and asks a rule about them.

    Attributes:
        content: Whether the rule has said that it is enough.
    """

    def __init__(self, planner: Any, query: Query, stop: Stop | None) -> None:
        self._planner, self._query, self._stop, self._direct = planner, query, stop, query.direct
        self._definition = planner.getProblemDefinition()
        self.forget()

    def forget(self) -> None:
        """Drop the paths so far, which the truth has rejected."""
        query = self._query
        query.progress.clear()
        self._best, self._polls, self.content = math.inf, 0, False
        self._watch = self._stop and Watch(
            self._stop, query.progress, query.budget.began, self._direct
        )

    def __call__(self) -> bool:
        self._polls += 1
        self.look()
        if self._query.budget.spent():
            return True
        self.content = bool(self._watch and self._watch())
        return self.content

    def look(self) -> None:
        # Until its first path, AORRTC still has the cost of its last query.
        if isinstance(self._planner, og.AORRTC) and not self._definition.hasExactSolution():
            return
        if (cost := self._planner.bestCost().value()) < self._best:
            self._best, seconds = cost, perf_counter() - self._query.budget.began
            self._query.progress.append(Improvement(seconds, self._polls, 0, cost))

"""Following the cost of a stock optimal planner while it runs."""

import math
from time import perf_counter
from typing import Any

from ompl import geometric as og

from mlsbmp.planners.query import Query
from mlsbmp.result import Improvement

ANYTIME = (og.RRTstar, og.BITstar, og.AORRTC)
"""With their subclasses, the planners whose cost can be read from a termination condition."""


class Follower:
    """A termination condition that records each better path, and asks a rule about them.

    Attributes:
        content: Whether the rule has said that it is enough.
    """

    def __init__(self, planner: Any, query: Query) -> None:
        self._planner, self._query = planner, query
        self._definition = planner.getProblemDefinition()
        self.forget()

    def forget(self) -> None:
        """Drop the paths so far, which the truth has rejected."""
        self._query.progress.clear()
        self._best, self._polls, self._watch, self.content = math.inf, 0, self._query.watch(), False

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

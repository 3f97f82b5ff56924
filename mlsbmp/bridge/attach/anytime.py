"""Following the cost of a stock optimal planner while it runs."""

import math
from time import perf_counter
from typing import Any

from ompl import geometric as og

from mlsbmp.planners.core.query import Query
from mlsbmp.result import Improvement

ANYTIME = (og.RRTstar, og.BITstar, og.AORRTC)
"""With their subclasses, the planners whose cost can be read from a termination condition."""

_POLLS_TO_SIMPLIFY = 8  # By then OMPL's simplifier has made its first change.


class Follower:
    """A termination condition that records each better path, and asks a rule about them.

    Args:
        planner: The planner.
        query: Has the budget and the rule, and takes the records.
        short_enough: A cost at which to stop. Beyond the least possible one, informed planners
            only pile up waypoints on the straight line, and SORRTstar never returns.

    Attributes:
        content: Whether the rule has said that it is enough.
        is_short_enough: Whether the planner's cost was, when it was last looked at.
    """

    def __init__(self, planner: Any, query: Query, short_enough: float) -> None:
        self._planner, self._query = planner, query
        self.short_enough, self.is_short_enough = short_enough, False
        self._definition = planner.getProblemDefinition()
        self.forget()

    def forget(self) -> None:
        """Drop the paths so far, which the validator has rejected."""
        self._query.progress.clear()
        vars(self._query).pop("stop_rule", None)  # It remembers the paths too.
        self._best, self._polls, self.content = math.inf, 0, False
        self._newest, self._found_at = math.inf, 0

    def __call__(self) -> bool:
        self._polls += 1
        self.look(running=True)
        if self._query.budget.spent() or self.is_short_enough:
            return True
        self.content = bool((rule := self._query.stop_rule) and rule())
        return self.content

    def look(self, running: bool = False) -> None:
        """Record the planner's cost, if it has fallen."""
        # Until its first path, AORRTC still has the cost of its last query.
        stale = isinstance(self._planner, og.AORRTC) and not self._definition.hasExactSolution()
        cost = math.inf if stale else self._planner.bestCost().value()
        self.is_short_enough = cost < math.inf and cost <= self.short_enough
        if cost < self._best and not (running and self._is_simplifying(cost)):
            self._best, seconds = cost, perf_counter() - self._query.budget.began
            self._query.progress.append(Improvement(seconds, self._polls, 0, cost))

    def _is_simplifying(self, cost: float) -> bool:
        """Say whether AORRTC is still at work on its newest path.

        It simplifies each path in place, even once it has been told to stop. So the cost from
        before that is not what stopping would return.
        """
        if not isinstance(self._planner, og.AORRTC):
            return False
        if cost != self._newest:
            self._newest, self._found_at = cost, self._polls
        if self._polls < self._found_at + _POLLS_TO_SIMPLIFY:
            return True
        return self._definition.getSolutionPath().length() < cost * (1 - 1e-9)

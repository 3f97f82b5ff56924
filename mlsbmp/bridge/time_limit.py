"""Ending a stock planner's run early enough for what it still does once it has been stopped."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from ompl import geometric as og

# Seconds that it takes to free what one iteration has added to a graph: about twice what was
# measured on large ones. PRM's are for an edge, and include its search for an approximate path.
_FREEING = {
    (og.KPIECE1, og.BKPIECE1, og.LBKPIECE1): 1.5e-6,
    (og.BITstar, og.AORRTC): 0.1e-6,
    (og.PRM,): 0.7e-6,
}
_USUAL_FREEING = 0.5e-6
_TOLERATED = 0.02  # Seconds.


@dataclass(frozen=True)
class TimeLimit:
    """What is known about the end of a ``solve``.

    Attributes:
        is_reached: Says whether the time is up.
        deadline: When that will be, by ``perf_counter``; None for a termination condition.
        frees_graph: Whether the planner's graph has to be freed by then too.
    """

    is_reached: Callable[[], bool]
    deadline: float | None = None
    frees_graph: bool = False

    @classmethod
    def after(cls, seconds: float, frees_graph: bool = False) -> "TimeLimit":
        deadline = perf_counter() + seconds
        return cls(lambda: perf_counter() >= deadline, deadline, frees_graph)

    def is_near(self, planner: Any, iterations: int) -> bool:
        """Say whether a planner has to stop now, for the size of its graph."""
        roadmap = isinstance(planner, og.PRM)
        if self.deadline is None or not (roadmap or self.frees_graph):
            return False
        rates = (rate for kinds, rate in _FREEING.items() if isinstance(planner, kinds))
        size = planner.edgeCount() if roadmap else iterations
        return perf_counter() + size * next(rates, _USUAL_FREEING) > self.deadline + _TOLERATED

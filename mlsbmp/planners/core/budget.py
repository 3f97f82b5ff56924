"""When a query has to end."""

import math
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter
from typing import Any

from mlsbmp._support.values import non_negative
from mlsbmp.protocols import never

_GRACE = 0.1  # Seconds.


class Budget:
    """A condition to stop on, a number of samples, and when an optimal planner has done enough.

    Once the condition holds, searching ends. The validator gets a little longer, so that a path
    found at the last moment can still be proven.

    Attributes:
        iterations: The most samples to draw.
        seconds: The time limit, if it is known.
        deadline: When that ends, by ``perf_counter``.
        target: A cost that is low enough.
        converges: Whether a cost that has stopped falling is low enough.
        first_will_do: Whether any solution is good enough.
    """

    ENDLESS = 2**62
    target = 0.0
    converges = first_will_do = False
    seconds = math.inf
    deadline: float | None = None

    def __init__(self, should_stop: Callable[[], bool], iterations: int | None = None) -> None:
        self.iterations = self.ENDLESS if iterations is None else iterations
        self._should_stop, self._stopped_at = should_stop, math.inf
        self.began = perf_counter()

    @classmethod
    def until(cls, limit: Any) -> "Budget":
        """Take what OMPL's ``solve`` takes: seconds, or a termination condition."""
        if callable(limit):
            return cls(limit)
        return cls.lasting(non_negative(limit, "the time limit", math.inf))

    @classmethod
    def lasting(cls, seconds: float, iterations: int | None = None) -> "Budget":
        """Return one that ends some seconds from now."""
        budget = cls(never, iterations)
        budget.restart(seconds)
        return budget

    def restart(self, seconds: float, spent: float = 0.0) -> None:
        """Allow some seconds from now, less those that are ``spent``."""
        deadline, self.seconds = perf_counter() + seconds - spent, seconds
        self.deadline = deadline
        self._should_stop, self._stopped_at = lambda: perf_counter() >= deadline, math.inf

    def or_when(self, condition: Callable[[], bool]) -> None:
        """End on a further condition too."""
        before = self._should_stop
        self._should_stop = lambda: before() or condition()

    def spent(self) -> bool:
        """Say whether the condition holds, or has held."""
        if self._stopped_at == math.inf and self._should_stop():
            self._stopped_at = perf_counter()
        return self._stopped_at != math.inf

    def ask_again(self) -> None:
        """Forget that the condition has held, as what it depends on has been undone."""
        self._stopped_at = math.inf

    def past_by(self, seconds: float) -> bool:
        """Say whether it has been spent for some seconds, however late that was noticed."""
        ended = min(self._stopped_at if self.spent() else math.inf, self.deadline or math.inf)
        return perf_counter() > ended + seconds

    def overdue(self, share: float = 1.0) -> bool:
        """Say whether a share of the time that is left for the proof has passed too."""
        return self.spent() and perf_counter() > self._stopped_at + share * _GRACE


def is_late(seconds: float, limit: float) -> bool:
    """Say whether a path came too long after the limit to count, with time for its proof."""
    return seconds > 1.25 * limit + 0.02


class Laps:
    """Where a query's time went. A call counts the time since the last one toward a stage."""

    def __init__(self, began: float, stages: Iterable[str] = ()) -> None:
        self.stages, self._last = dict.fromkeys(stages, 0.0), began

    def include(self, stages: Mapping[str, float]) -> None:
        """Say how the first of the time that is not yet counted has been spent."""
        for stage, seconds in stages.items():
            self.stages[stage], self._last = self.stages[stage] + seconds, self._last + seconds

    def __call__(self, stage: str) -> None:
        now = perf_counter()
        self.stages[stage], self._last = self.stages.get(stage, 0.0) + now - self._last, now

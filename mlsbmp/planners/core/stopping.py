"""Asking a rule whether an optimal planner has done enough."""

import math
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from mlsbmp.problem.base import Problem
from mlsbmp.protocols import SoFar, Stop
from mlsbmp.result import Improvement

_GROWTH, _LEAST_PAUSE = 1.1, 5e-4


def next_question(now: float) -> float:
    """Return when a rule is asked again. The pauses grow, so that asking costs next to nothing."""
    return max(_GROWTH * now, now + _LEAST_PAUSE)


class TerminationCondition:
    """Asks a stopping rule: a call says whether to stop. It is asked once there is a path.

    Args:
        stop: The rule.
        progress: The list to which the planner adds its paths.
        began: When the query began, by ``perf_counter``.
        direct: The distance from start to goal.
        problem: Gives the expected cost, if it is known.
    """

    def __init__(
        self,
        stop: Stop,
        progress: Sequence[Improvement],
        began: float,
        direct: float,
        problem: Problem | None,
    ) -> None:
        self._stop, self._progress, self._began, self._direct = stop, progress, began, direct
        self._problem = problem if getattr(stop, "uses_expected", True) else None
        self._times = self._costs = np.empty(0)
        self._due, self.stopped = getattr(stop, "not_before", 0.0), False

    def __call__(self) -> bool:
        if self.stopped or not self._progress or (now := perf_counter() - self._began) < self._due:
            return self.stopped
        if new := self._progress[len(self._times) :]:
            self._times = np.concatenate([self._times, [step.seconds for step in new]])
            self._costs = np.concatenate([self._costs, [step.cost for step in new]])
        self._due = next_question(now)
        expected = self._problem.expected_cost if self._problem else math.nan
        so_far = SoFar(self._times, self._costs, now, self._direct, expected)
        self.stopped = bool(self._stop.should_stop(so_far) == 1)  # NaN, though true, goes on.
        return self.stopped

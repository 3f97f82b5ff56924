"""Asking a rule whether an optimal planner has done enough."""

import reprlib
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.protocols import Stop
from mlsbmp.result import Improvement

_GROWTH, _LEAST_PAUSE = 1.1, 5e-4


def next_question(now: float) -> float:
    """Return when a rule is asked again. The pauses grow, so that asking costs next to nothing."""
    return max(_GROWTH * now, now + _LEAST_PAUSE)


def check_stop(stop: object) -> None:
    if not callable(getattr(stop, "should_stop", None)):
        raise InputError(
            "stop needs the method should_stop(times, costs, now, direct), "
            f"which {reprlib.repr(stop)} lacks"
        )


class Watch:
    """A call says whether to stop. The rule is not asked before there is a path.

    Args:
        stop: The rule.
        progress: The list to which the planner adds its paths.
        began: When the query did.
        direct: The distance from start to goal.
    """

    def __init__(
        self, stop: Stop, progress: Sequence[Improvement], began: float, direct: float
    ) -> None:
        self._stop, self._progress, self._began, self._direct = stop, progress, began, direct
        self._times, self._costs = list[float](), list[float]()
        self._due, self.stopped = 0.0, False

    def __call__(self) -> bool:
        if self.stopped or not self._progress or (now := perf_counter() - self._began) < self._due:
            return self.stopped
        for step in self._progress[len(self._times) :]:
            self._times.append(step.seconds)
            self._costs.append(step.cost)
        times, costs, self._due = np.array(self._times), np.array(self._costs), next_question(now)
        # So NaN, which is true to Python, goes on.
        self.stopped = bool(self._stop.should_stop(times, costs, now, self._direct) == 1)
        return self.stopped

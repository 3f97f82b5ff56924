"""Recorded cost curves, and what stopping them at some time would have been worth."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.experiments.results import Results
from mlsbmp.planners.core.stopping import next_question
from mlsbmp.protocols import Array, SoFar, Stop
from mlsbmp.selection.stopper import curve_features

_FIXED_TIMES = 200


@dataclass(frozen=True, eq=False)
class Curve:
    """The better paths of a run that went on until ``end``, before any shortening."""

    problem: str
    scene: str
    times: Array
    costs: Array
    end: float
    direct: float
    expected: float

    @functools.cached_property
    def questions(self) -> Array:
        """The seconds at which a stopping rule would be asked, and then those of the run's end."""
        times = [self.times[0]]
        while times[-1] < self.end:
            times.append(min(next_question(times[-1]), self.end))
        return np.array(times)

    def _views(self) -> Iterator[SoFar]:
        for now in self.questions[:-1].tolist():
            known = np.searchsorted(self.times, now, "right")
            yield SoFar(self.times[:known], self.costs[:known], now, self.direct, self.expected)

    @functools.cached_property
    def features(self) -> list[list[float]]:
        return [curve_features(view) for view in self._views()]

    def stopped_by(self, rule: Stop) -> float:
        """Return the seconds after which a rule would have ended the run."""
        return next((view.now for view in self._views() if rule.should_stop(view)), self.end)

    def excess(self, at: Any) -> Array:
        """Return log(cost / final cost) at some times. Before any path, the first one counts."""
        known = np.maximum(np.searchsorted(self.times, at, "right") - 1, 0)
        return np.log(self.costs[known] / self.costs[-1])

    def seconds(self, at: Any) -> Array:
        """Return how long the run takes if stopped at some times: at least until it has a path."""
        return np.clip(at, self.times[0], self.end)

    def utility(self, at: Any, trade: float) -> Array:
        """Return what stopping at some times is worth, if a second costs ``trade``."""
        return -self.excess(at) - trade * self.seconds(at)


def curves_of(results: Results, planner: str, budget: tuple) -> list[Curve]:
    """Return the curves of a planner's solved runs at one budget."""
    known, curves = {problem.name: problem for problem in results.problems()}, []
    for run in results.runs(planner, budget):
        steps, problem = np.array(run.outcome.stats.progress), known[run.problem]
        if run.outcome.solved and len(steps) and steps[-1, 3] > 0:
            end = max(min(run.outcome.seconds, run.time_limit), steps[-1, 0])
            times, costs = steps[:, 0].copy(), steps[:, 3].copy()
            direct, expected = problem.direct or 0.0, problem.expected or math.nan
            curves.append(Curve(run.problem, problem.scene, times, costs, end, direct, expected))
    return curves


def fixed_times(curves: Sequence[Curve]) -> Array:
    soonest, latest = min(c.times[0] for c in curves), max(c.end for c in curves)
    return np.geomspace(soonest, latest, _FIXED_TIMES)


def compared(curves: Sequence[Curve], seconds: Any, excess: Any, trade: float) -> dict[str, Any]:
    """Hold a rule's mean time and excess cost against the best fixed time for these very curves."""
    times, seconds, excess = fixed_times(curves), np.mean(seconds), np.mean(excess)
    spent, lost = np.mean([[c.seconds(times), c.excess(times)] for c in curves], axis=0)
    best = (lost + trade * spent).argmin()
    fixed, learned = -lost[best] - trade * spent[best], -excess - trade * seconds
    oracle = np.mean([c.utility(c.times, trade).max() for c in curves])
    needed = spent[min(np.sum(lost > excess), len(spent) - 1)]  # By a fixed time, for that cost.
    utility = {"best_fixed_time": float(fixed), "learned": float(learned), "oracle": float(oracle)}
    return {
        "best_fixed_seconds": float(times[best]),
        "utility": utility,
        "gap_closed": float((learned - fixed) / (oracle - fixed)) if oracle > fixed else None,
        "mean_seconds": float(seconds),
        "time_saved_at_equal_cost": float(1 - seconds / needed),
    }

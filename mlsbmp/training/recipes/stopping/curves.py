"""Recorded cost curves, and what a live run that stopped them at some time would have paid."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.experiments.outcome import Outcome
from mlsbmp.experiments.results import Results
from mlsbmp.planners.core.stopping import next_question
from mlsbmp.protocols import Array, SoFar, Stop
from mlsbmp.selection.stopper import curve_features

_FIXED_TIMES = 200
# A run without a rule cannot record these. They are typical seconds for one question, and for the
# route behind the expected cost on a map of up to a million cells.
_ASKING, _ROUTING = 2e-5, 7e-4


@dataclass(frozen=True, eq=False)
class Curve:
    """The better paths of a run that searched until ``end``, before any shortening.

    Attributes:
        finishing: The seconds of its shortening and its proof.
        clearing: The rest of its return, for each second of search. Freeing a graph takes longer
            the longer it has grown.
        surviving: Says how much of an ``excess`` is left once the path has been shortened.
    """

    problem: str
    scene: str
    times: Array
    costs: Array
    end: float
    direct: float
    expected: float
    finishing: float = 0.0
    clearing: float = 0.0
    surviving: Callable[[Array], Array] | None = None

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
    def features(self) -> Array:
        """A row for each of the ``questions`` but the last."""
        return np.array([curve_features(view) for view in self._views()])

    def stopped_by(self, rule: Stop) -> float:
        """Return the seconds after which a rule would have ended the search."""
        return next((view.now for view in self._views() if rule.should_stop(view)), self.end)

    def excess(self, at: Any) -> Array:
        """Return log(cost / final cost) at some times. Before any path, the first one counts."""
        known = np.maximum(np.searchsorted(self.times, at, "right") - 1, 0)
        excess = np.log(self.costs[known] / self.costs[-1])
        return self.surviving(excess) if self.surviving else excess

    def seconds(self, at: Any) -> Array:
        """Return how long the whole call takes if it stops at some times, or at its first path."""
        return np.clip(at, self.times[0], self.end) * (1 + self.clearing) + self.finishing

    def seconds_with_rule(self, uses_expected: bool) -> Array:
        """Return how long it takes if a rule stops it at each of the ``questions``."""
        asking = _ASKING * np.arange(1, len(self.questions) + 1)
        return self.seconds(self.questions) + asking + _ROUTING * uses_expected

    def utility(self, at: Any, trade: float) -> Array:
        """Return what stopping at some times is worth, if a second costs ``trade``."""
        return -self.excess(at) - trade * self.seconds(at)

    def oracle(self, trade: float) -> float:
        """Return the utility of stopping at the time that is best in hindsight."""
        return float(self.utility(self.times, trade).max())


def improvements(outcome: Outcome) -> tuple[Array, Array] | None:
    """Return the times and the falling costs of a solved run's paths, if those costs are known."""
    steps = np.array(outcome.stats.progress).reshape(-1, 4)
    steps = steps[np.isfinite(steps[:, 3])]
    if not (outcome.solved and len(steps) and steps[:, 3].min() > 0):
        return None
    return steps[:, 0].copy(), np.minimum.accumulate(steps[:, 3])


def curves_of(results: Results, planner: str, budget: tuple) -> list[Curve]:
    """Return the curves of a planner's solved runs at one budget."""
    known, curves = {problem.name: problem for problem in results.problems()}, []
    for run in results.runs(planner, budget):
        if not (steps := improvements(run.outcome)):
            continue
        problem, stages = known[run.problem], run.outcome.stats.stages
        finishing = stages.get("shortcut", 0.0) + stages.get("proof", 0.0)
        rest = run.outcome.seconds - finishing
        end = max(min(rest, run.time_limit), steps[0][-1])
        guides = problem.direct or 0.0, problem.expected or math.nan
        returning = finishing, max(rest / end - 1, 0.0) if end else 0.0
        curves.append(Curve(run.problem, problem.scene, *steps, end, *guides, *returning))
    return curves


class FixedTimes:
    """What each of many fixed stopping times comes to on some curves.

    Attributes:
        best: The seconds that have the highest mean utility.
    """

    def __init__(self, curves: Sequence[Curve], trade: float) -> None:
        soonest, latest = min(c.times[0] for c in curves), max(c.end for c in curves)
        times = np.geomspace(max(soonest, 1e-6), max(latest, 1e-6), _FIXED_TIMES)
        pairs = ([curve.seconds(times), curve.excess(times)] for curve in curves)
        self._spent, self._lost = np.mean([*pairs], axis=0)
        self.best = float(times[(self._lost + trade * self._spent).argmin()])

    def seconds_for(self, excess: float) -> float:
        """Return the mean seconds that a fixed time takes to come down to a mean excess."""
        return float(self._spent[min(np.sum(self._lost > excess), _FIXED_TIMES - 1)])

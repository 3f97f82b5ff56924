"""How much of a planner's progress is left once its path has been shortened.

A curve records costs before shortening, and a run records the shortened cost only at its end. So
this is learned from problems that have several runs, with other limits or other seeds.
"""

import collections
import math
from collections.abc import Callable

import numpy as np

from mlsbmp.experiments.results import Results
from mlsbmp.protocols import Array
from mlsbmp.training import recorded
from mlsbmp.training.recipes.stopping.curves import improvements

_NOTICEABLE = 1e-3  # A share of the cost.


class Shortening:
    """The costs of a planner's paths before and after shortening, at all budgets.

    Attributes:
        happens: Whether its paths were shortened at all.
    """

    def __init__(self, results: Results, planner: str) -> None:
        by_problem = collections.defaultdict(list)
        for run in results.runs(planner):
            if (steps := improvements(run.outcome)) and 0 < run.outcome.cost < math.inf:
                by_problem[run.problem].append(np.log([steps[1][-1], run.outcome.cost]))
        groups = [np.array(sorted(runs, key=tuple)) for runs in by_problem.values()]
        saved = [before - after for group in groups for before, after in group]
        self.happens = bool(saved and np.mean(saved) > _NOTICEABLE)
        excesses = np.array([run - group[0] for group in groups for run in group]).reshape(-1, 2)
        self._excesses = excesses[excesses[:, 0] > _NOTICEABLE]

    def surviving(self) -> Callable[[Array], Array] | None:
        """Return the mean excess after shortening as a function of that before, if it is known."""
        from sklearn.isotonic import IsotonicRegression

        if not self.happens or len(self._excesses) < recorded.LEAST:
            return None
        fitted = IsotonicRegression(y_min=0).fit(*self._excesses.T)
        before, after = np.append(0, fitted.X_thresholds_), np.append(0, fitted.y_thresholds_)
        after = np.minimum(after, before)
        # Beyond what has been seen, it is safer to wait: all of it counts.
        return lambda excess: np.interp(excess, before, after) + np.maximum(excess - before[-1], 0)

"""What a selector would have paid on recorded problems, with its features and its switches."""

import collections

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.selection.recorded_runs import RecordedRuns
from mlsbmp.selection.schedule import SWITCH
from mlsbmp.training.recipes.ensemble.examples import TimedProblem

_MOST_SEEDS = 8


def replayed(runs: RecordedRuns, problem: TimedProblem, limit: float) -> Array:
    """Return the seconds to a path, or infinity, when beginning with each of some recorded seeds.

    A planner that is started again takes its next recorded seed.
    """
    stored, now = problem.stored, problem.stored.feature_seconds
    firsts = np.arange(min(len(problem.seconds), _MOST_SEEDS))
    found, starts = np.full(len(firsts), np.inf), collections.Counter[str]()

    def probe() -> Array:
        nonlocal now
        features, seconds = stored.probes[runs.probe or ""]
        now += seconds
        return np.array(features)

    picks = runs.picks(lambda: np.array(problem.features), probe, lambda: limit - now)
    for name, seconds in picks:
        rows = (firsts + starts[name]) % len(problem.seconds)
        needed = problem.seconds[rows, runs.planners.index(name)]
        found = np.minimum(found, np.where(needed <= seconds, now + SWITCH + needed, np.inf))
        if np.isfinite(found).all():
            break
        now, starts[name] = now + SWITCH + seconds, starts[name] + 1
    return found

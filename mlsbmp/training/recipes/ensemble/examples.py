"""An experiment's results as a selector's training problems."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome, Run, longest
from mlsbmp.experiments.results import Results
from mlsbmp.experiments.stored_runs import StoredProblem
from mlsbmp.protocols import Array

_MOST_RUNS, _FEWEST_SEEDS = 4000, 4  # Of each planner. More would only make the file larger.


@dataclass(frozen=True)
class TimedProblem:
    """A problem on which every planner of the pool has run.

    Attributes:
        stored: What the results keep of it.
        limit: The runs' time limit.
        seconds: (seeds, planners) how long each run took to a path; infinite if it found none.
    """

    stored: StoredProblem
    limit: float
    seconds: Array

    @property
    def features(self) -> list[float]:
        return [*(self.stored.features or ()), *(self.stored.user_features or {}).values()]


def by_kind(results: Results, pool: dict[str, Any]) -> dict[str, list[TimedProblem]]:
    """Return each problem with its runs at the longest budget at which the whole pool has run."""
    known, kinds = {p.name: p for p in results.problems()}, dict[str, list[TimedProblem]]()
    seeds = max(_MOST_RUNS // max(len(known), 1), _FEWEST_SEEDS)
    for name, runs in itertools.groupby(results.runs(), lambda run: run.problem):
        if (kind := known[name].kind) and (found := _longest_runs(runs, pool)):
            limit, rows = found
            timed = TimedProblem(known[name], limit, np.array(rows[:seeds]))
            kinds.setdefault(kind, []).append(timed)
    for problems in kinds.values():
        _require_same_features(problems)
    return kinds


def _longest_runs(
    runs: Iterator[Run], pool: dict[str, Any]
) -> tuple[float, list[list[float]]] | None:
    """Return a time limit, and a row of seconds for each seed that every planner has had."""
    budgets = dict[tuple, dict[int, dict[str, float]]]()
    for run in (run for run in runs if run.planner in pool):
        row = budgets.setdefault(run.budget, {}).setdefault(run.seed, {})
        row[run.planner] = _seconds(run.outcome, pool[run.planner])
    whole = {
        budget: rows
        for budget, seeds in budgets.items()
        if (rows := [[row[n] for n in pool] for row in seeds.values() if len(row) == len(pool)])
    }
    return ((budget := longest(whole))[0], whole[budget]) if whole else None


def _seconds(outcome: Outcome, options: dict[str, Any]) -> float:
    """Return the time until a path. If the run stopped there, the time to return it counts too."""
    whole = outcome.solved and options.get("target_cost") == math.inf
    return outcome.seconds if whole else outcome.first_seconds


def _require_same_features(problems: list[TimedProblem]) -> None:
    def layout(stored: StoredProblem) -> str:
        return f"{len(stored.features or ())}, and yours {[*(stored.user_features or ())]}"

    first = problems[0].stored
    for other in (problem.stored for problem in problems):
        if layout(other) != layout(first):
            counts = (f"{stored.name!r} has {layout(stored)}" for stored in (first, other))
            raise InputError(
                f"problems of one kind need the same features, but {', while '.join(counts)}; "
                "run the experiment again with the same features= for all its problems, give "
                "every imported log its problem, or give each class of problems a kind of its own"
            )

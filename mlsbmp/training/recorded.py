"""What the models that learn from an experiment's results share."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, shown, unknown
from mlsbmp.experiments.outcome import longest
from mlsbmp.experiments.results import Results

LEAST = 10
"""The fewest problems or runs that a model is fitted to."""


def results_of(source: Any) -> Results:
    """Return the results that a source is, or names the folder of."""
    if isinstance(source, str | os.PathLike):
        return Results(source)
    if not isinstance(source, Results):
        raise InputError(f"the source must be an experiment's results, got {shown(source)}")
    return source


def chosen(results: Results, names: Any) -> dict[str, dict[str, Any]]:
    """Return the options of the named planners by name; for None, those of all the planners."""
    planners = results.planners
    names = planners if names is None else [names] if isinstance(names, str) else names
    for name in names:
        if name not in planners:
            raise unknown("planner", name, planners)
    return {name: planners[name] for name in names}


def longest_budget(results: Results, name: str) -> tuple[float, int | None]:
    """Return the longest time limit, with its iterations, at which a planner has run."""
    if not (budgets := [pair for pair in results.budgets if next(results.runs(name, pair), None)]):
        raise InputError(f"{results.folder}: has no runs of {name}")
    return longest(budgets)


def folds(scenes: Sequence[str], problems: Sequence[str], count: int, seed: int) -> Iterator[tuple]:
    """Yield ``count`` pairs of indices to learn from and to test on, with no scene in both.

    With fewer scenes than folds the split is by problem, and with fewer problems by run.
    """
    from sklearn.model_selection import GroupKFold

    groups = next((g for g in (scenes, problems) if len(set(g)) >= count), range(len(scenes)))
    splitter = GroupKFold(count, shuffle=True, random_state=seed % 2**32)
    yield from splitter.split(np.zeros(len(groups)), groups=np.array(groups))

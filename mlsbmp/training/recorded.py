"""What the models that learn from an experiment's results share."""

import os
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, unknown
from mlsbmp.experiments.results import Results

LEAST = 10
"""Problems or runs to learn from."""


def results_of(source: Any) -> Results:
    if isinstance(source, str | os.PathLike):
        return Results(source)
    if not isinstance(source, Results):
        raise InputError(f"the source must be an experiment's results, got {reprlib.repr(source)}")
    return source


def chosen(results: Results, names: Any) -> dict[str, dict[str, Any]]:
    """Return the options of some planners, or of all."""
    planners = results.planners
    names = planners if names is None else [names] if isinstance(names, str) else names
    for name in names:
        if name not in planners:
            raise unknown("planner", name, planners)
    return {name: planners[name] for name in names}


def longest_budget(results: Results, names: Sequence[str]) -> tuple[float, int | None]:
    """Return the longest at which all of some planners have run."""
    for budget in sorted(results.budgets, key=lambda own: (own[1] is not None, -own[0])):
        if all(next(results.runs(name, budget), None) for name in names):
            return budget
    raise InputError(f"{results.folder}: has no budget at which all of {', '.join(names)} have run")


def folds(scenes: Sequence[str], problems: Sequence[str], count: int, seed: int) -> Iterator[tuple]:
    """Yield places to learn from and to test on, with no scene on both sides.

    If there are too few scenes for that, no problem is; and failing that, no run.
    """
    from sklearn.model_selection import GroupKFold

    groups = next((own for own in (scenes, problems) if len(set(own)) >= count), range(len(scenes)))
    splitter = GroupKFold(count, shuffle=True, random_state=seed % 2**32)
    yield from splitter.split(np.zeros(len(groups)), groups=np.array(groups))

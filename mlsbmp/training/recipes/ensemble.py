"""Fitting a ``Selector`` to an experiment's results."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import UNSUITED, Outcome
from mlsbmp.experiments.results import Results
from mlsbmp.planners.core import methods as registry
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import arrays_of
from mlsbmp.selection.schedule import MOST_PLANNERS, bins_of
from mlsbmp.selection.selector import RecordedRuns, Selector
from mlsbmp.training import recorded

_TREES, _LEAF, _FOLDS = 48, 6, 5
_MOST_ROWS, _FEWEST_SEEDS = 1000, 4  # More seeds than these allow would slow the choice.
_FAILED = 3.0  # A failure counts as so many time limits, in what the trees are fitted to.


@dataclass(frozen=True)
class _Solved:
    """One problem, with the (seeds, planners) seconds until each run had a path."""

    name: str
    scene: str
    features: list[float]
    seconds: Array


def fit_selector(results: Results, seed: int, names: Any, command: str) -> Selector:
    pool = {
        name: own
        for name, own in recorded.chosen(results, names).items()
        if own["planner"] != registry.ENSEMBLE and "selector" not in own
    }
    if not 2 <= len(pool) <= MOST_PLANNERS:
        raise InputError(f"a selector needs 2 to {MOST_PLANNERS} planners, and has {len(pool)}")
    budget, kinds, report = recorded.longest_budget(results, [*pool]), {}, dict[str, Any]()
    arrays: dict[str, np.ndarray] = {}
    for kind, problems in _by_kind(results, pool, budget).items():
        useful: Any = np.isfinite(np.vstack([own.seconds for own in problems])).any(axis=0)
        if len(problems) < recorded.LEAST or not useful.any():
            report[kind] = {"problems": len(problems), "left_out": "too few, or none solved"}
            continue
        problems = [_Solved(p.name, p.scene, p.features, p.seconds[:, useful]) for p in problems]
        kinds[kind] = list(itertools.compress(pool, useful))
        arrays |= _fitted(kind, problems, budget[0], seed)
        report[kind] = _held_out(kind, kinds[kind], problems, budget[0], seed)
    if not kinds:
        raise InputError(
            f"{results.folder}: a selector needs {recorded.LEAST} problems of one kind that every "
            "planner has run, and some of them solved"
        )
    used, portable = {name for own in kinds.values() for name in own}, results.portable
    planners = {
        name: own if name in portable else None for name, own in pool.items() if name in used
    }
    return Selector(arrays, {"planners": planners, "kinds": kinds, "report": report}, command)


def _seconds(outcome: Outcome, options: dict[str, Any]) -> float:
    """A run that stops at its first path shows also how long it then takes to hand it over."""
    whole = outcome.solved and options.get("target_cost") == math.inf
    return outcome.seconds if whole else outcome.first_seconds


def _by_kind(results: Results, pool: dict[str, Any], budget: tuple) -> dict[str, list[_Solved]]:
    known, kinds = {own.name: own for own in results.problems()}, dict[str, list[_Solved]]()
    seeds = max(_MOST_ROWS // len(known), _FEWEST_SEEDS)
    for name, runs in itertools.groupby(results.runs(budget=budget), lambda run: run.problem):
        rows, problem = dict[int, dict[str, float]](), known[name]
        for run in runs:
            if run.planner in pool:
                unsuited = run.outcome.status == UNSUITED
                seconds = math.inf if unsuited else _seconds(run.outcome, pool[run.planner])
                rows.setdefault(run.seed, {})[run.planner] = seconds
        whole = [[row[own] for own in pool] for row in rows.values() if len(row) == len(pool)]
        if whole and problem.kind and problem.features:
            solved = _Solved(name, problem.scene, problem.features, np.array(whole[:seeds]))
            kinds.setdefault(problem.kind, []).append(solved)
    return kinds


def _fitted(kind: str, problems: list[_Solved], limit: float, seed: int) -> dict[str, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    x = np.array([own.features for own in problems])
    y = np.array([np.log(own.seconds.clip(1e-6, _FAILED * limit)).mean(axis=0) for own in problems])
    leaf = min(_LEAF, max(len(problems) // 8, 1))
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, random_state=seed % 2**32)
    arrays = arrays_of(forest.fit(x, y if y.shape[1] > 1 else y[:, 0]), kind)
    leaves = (forest.apply(x) + arrays[f"{kind}.roots"]).ravel()
    sizes = np.bincount(leaves, minlength=len(arrays[f"{kind}.cuts"]))
    return arrays | {
        f"{kind}.firsts": np.append(0, sizes.cumsum()).astype(np.int32),
        f"{kind}.members": (np.argsort(leaves, kind="stable") // _TREES).astype(np.int32),
        f"{kind}.spans": np.cumsum([0, *(len(own.seconds) for own in problems)], dtype=np.int32),
        f"{kind}.bins": bins_of(np.vstack([own.seconds for own in problems])),
    }


def _held_out(
    kind: str, names: list[str], problems: list[_Solved], limit: float, seed: int
) -> dict[str, Any]:
    """Return the shares solved, with the recorded runs cut to the slices that are chosen."""
    limits, solved = (limit, limit / 10), np.zeros((2, len(problems)))
    groups = [own.scene for own in problems], [own.name for own in problems]
    for learn, test in recorded.folds(*groups, _FOLDS, seed):
        memory = RecordedRuns(_fitted(kind, [problems[k] for k in learn], limit, seed), kind, names)
        for (at, seconds), k in itertools.product(enumerate(limits), test):
            picks = dict(memory.picks(np.array(problems[k].features), seconds))
            slices = np.array([picks.get(name, 0.0) for name in names])
            slices *= seconds / (slices.sum() or 1.0)
            solved[at, k] = (problems[k].seconds <= slices).any(axis=1).mean()
    report: dict[str, Any] = {"problems": len(problems)}
    for seconds, own in zip(limits, solved, strict=True):
        chances = np.array([(problem.seconds <= seconds).mean(axis=0) for problem in problems])
        report[f"solved within {seconds:g} s"] = {
            "best_single": float(chances.mean(axis=0).max()),
            "selector_held_out": float(own.mean()),
            "oracle": float(chances.max(axis=1).mean()),
        }
    return report

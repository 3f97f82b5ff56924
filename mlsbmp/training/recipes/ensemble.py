"""The recipe for ``ensemble``: a ``Selector``, fitted to an experiment's results."""

import itertools
import math
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.experiments import generated
from mlsbmp.experiments.outcome import UNSUITED, Outcome
from mlsbmp.experiments.results import Results
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import arrays_of
from mlsbmp.selection.schedule import MOST_PLANNERS, bins_of
from mlsbmp.selection.selector import RecordedRuns, Selector
from mlsbmp.training import recorded
from mlsbmp.training.recipe import Recipe, TrainingRun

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


class SelectorRecipe(Recipe):
    """Fits a forest for each kind of problem. Without results, it runs a generated experiment."""

    name = Selector.name
    keywords = ("planners", "scheduler")
    sources = ("--results",)
    needs_source = False
    planners: Any = None

    def fit(self, run: TrainingRun) -> Selector:
        if self.source is not None:
            return _selector(recorded.results_of(self.source), self.planners, self.seed)
        with tempfile.TemporaryDirectory() as folder:
            experiment = generated.experiment(self.seed)
            results = experiment.run(folder, run.place.workers, run.place.scheduler, export=False)
            return _selector(results, self.planners, self.seed)


def _selector(results: Results, names: Any, seed: int) -> Selector:
    ran = recorded.chosen(results, names)
    singles = (name for name in ran if ran[name]["planner"] != Selector.name)
    pool = {name: ran[name] for name in singles if "selector" not in ran[name]}
    if not 2 <= len(pool) <= MOST_PLANNERS:
        raise InputError(f"a selector needs 2 to {MOST_PLANNERS} planners, and has {len(pool)}")
    budget, kinds, report = recorded.longest_budget(results, [*pool]), {}, dict[str, Any]()
    arrays: dict[str, np.ndarray] = {}
    for kind, problems in _by_kind(results, pool, budget).items():
        useful: Any = np.isfinite(np.vstack([p.seconds for p in problems])).any(axis=0)
        if len(problems) < recorded.LEAST or not useful.any():
            report[kind] = {"problems": len(problems), "left_out": "too few, or none solved"}
            continue
        problems = [_Solved(p.name, p.scene, p.features, p.seconds[:, useful]) for p in problems]
        kinds[kind] = list(itertools.compress(pool, useful))
        arrays |= _fitted(kind, problems, budget[0], seed)
        report[kind] = _held_out(kind, kinds[kind], problems, budget[0], seed)
    if not kinds:
        needed = f"{recorded.LEAST} problems of one kind that every planner has run"
        raise InputError(f"{results.folder}: a selector needs {needed}, and some of them solved")
    used, portable = set().union(*kinds.values()), results.portable
    planners = {name: pool[name] if name in portable else None for name in pool if name in used}
    return Selector(arrays, {"planners": planners, "kinds": kinds, "report": report}, "")


def _seconds(outcome: Outcome, options: dict[str, Any]) -> float:
    """Return the time until a path. If the run stopped there, the time to return it counts too."""
    whole = outcome.solved and options.get("target_cost") == math.inf
    return outcome.seconds if whole else outcome.first_seconds


def _by_kind(results: Results, pool: dict[str, Any], budget: tuple) -> dict[str, list[_Solved]]:
    known, kinds = {p.name: p for p in results.problems()}, dict[str, list[_Solved]]()
    seeds = max(_MOST_ROWS // len(known), _FEWEST_SEEDS)
    for name, runs in itertools.groupby(results.runs(budget=budget), lambda run: run.problem):
        rows, problem = dict[int, dict[str, float]](), known[name]
        for run in runs:
            if run.planner in pool:
                unsuited = run.outcome.status == UNSUITED
                seconds = math.inf if unsuited else _seconds(run.outcome, pool[run.planner])
                rows.setdefault(run.seed, {})[run.planner] = seconds
        whole = [[row[key] for key in pool] for row in rows.values() if len(row) == len(pool)]
        if whole and problem.kind and problem.features:
            solved = _Solved(name, problem.scene, problem.features, np.array(whole[:seeds]))
            kinds.setdefault(problem.kind, []).append(solved)
    return kinds


def _fitted(kind: str, problems: list[_Solved], limit: float, seed: int) -> dict[str, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    x = np.array([p.features for p in problems])
    y = np.array([np.log(p.seconds.clip(1e-6, _FAILED * limit)).mean(axis=0) for p in problems])
    leaf = min(_LEAF, max(len(problems) // 8, 1))
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, random_state=seed % 2**32)
    arrays = arrays_of(forest.fit(x, y if y.shape[1] > 1 else y[:, 0]), kind)
    leaves = (forest.apply(x) + arrays[f"{kind}.roots"]).ravel()
    sizes = np.bincount(leaves, minlength=len(arrays[f"{kind}.cuts"]))
    return arrays | {
        f"{kind}.firsts": np.append(0, sizes.cumsum()).astype(np.int32),
        f"{kind}.members": (np.argsort(leaves, kind="stable") // _TREES).astype(np.int32),
        f"{kind}.spans": np.cumsum([0, *(len(p.seconds) for p in problems)], dtype=np.int32),
        f"{kind}.bins": bins_of(np.vstack([p.seconds for p in problems])),
    }


def _held_out(
    kind: str, names: list[str], problems: list[_Solved], limit: float, seed: int
) -> dict[str, Any]:
    """Return the shares solved, with the recorded runs cut to the slices that are chosen."""
    limits, solved = (limit, limit / 10), np.zeros((2, len(problems)))
    groups = [p.scene for p in problems], [p.name for p in problems]
    for learn, test in recorded.folds(*groups, _FOLDS, seed):
        memory = RecordedRuns(_fitted(kind, [problems[k] for k in learn], limit, seed), kind, names)
        for (at, seconds), k in itertools.product(enumerate(limits), test):
            picks = dict(memory.picks(np.array(problems[k].features), seconds))
            slices = np.array([picks.get(name, 0.0) for name in names])
            slices *= seconds / (slices.sum() or 1.0)
            solved[at, k] = (problems[k].seconds <= slices).any(axis=1).mean()
    report: dict[str, Any] = {"problems": len(problems)}
    for seconds, shares in zip(limits, solved, strict=True):
        chances = np.array([(problem.seconds <= seconds).mean(axis=0) for problem in problems])
        single, oracle = float(chances.mean(axis=0).max()), float(chances.max(axis=1).mean())
        row = {"best_single": single, "selector_held_out": float(shares.mean()), "oracle": oracle}
        report[f"solved within {seconds:g} s"] = row
    return report

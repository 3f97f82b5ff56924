"""The recipe for ``ensemble``: a ``Selector``, fitted to an experiment's results.

Whether and when to probe a query is settled on held-out scenes, by replaying their recorded runs.
So is whether to choose at all: unless that is clearly sooner, the best single planner is used.
"""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.experiments import generated, scores
from mlsbmp.experiments.results import Results
from mlsbmp.problem.probing import LONG, SHORT
from mlsbmp.selection.recorded_runs import RecordedRuns
from mlsbmp.selection.schedule import MOST_PLANNERS
from mlsbmp.selection.selector import Selector
from mlsbmp.training import recorded
from mlsbmp.training.recipe import Recipe, TrainingRun
from mlsbmp.training.recipes.ensemble.examples import TimedProblem, by_kind
from mlsbmp.training.recipes.ensemble.forests import fitted
from mlsbmp.training.recipes.ensemble.replay import replayed

_FOLDS = 5
_WAITS = (SHORT, 0), (LONG, 0), (LONG, 2)  # A probe, and when: in multiples of its own time.


class SelectorRecipe(Recipe):
    """Fits a selector for each kind of problem. Without results, it runs a generated experiment."""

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
    kinds, policies, report, user_features = {}, {}, dict[str, Any](), {}
    arrays: dict[str, np.ndarray] = {}
    for kind, problems in by_kind(results, pool).items():
        useful: Any = np.isfinite(seconds := np.vstack([p.seconds for p in problems])).any(axis=0)
        if len(seconds) < recorded.LEAST or not useful.any():
            report[kind] = {"problems": len(problems), "left_out": "too few, or none solved"}
            continue
        problems = [replace(p, seconds=p.seconds[:, useful]) for p in problems]
        kinds[kind] = list(itertools.compress(pool, useful))
        policies[kind], report[kind] = _policy(kind, kinds[kind], problems, seed)
        arrays |= fitted(kind, problems, _probes_of([policies[kind]]), seed)
        user_features[kind] = [*(problems[0].stored.user_features or ())]
    if not kinds:
        needed = f"{recorded.LEAST} runs of every planner on the same problems of one kind"
        raise InputError(f"{results.folder}: a selector needs {needed}, and some of them solved")
    used, portable = set().union(*kinds.values()), results.portable
    planners = {name: pool[name] if name in portable else None for name in pool if name in used}
    details = {"planners": planners, "kinds": kinds, "policies": policies, "report": report}
    return Selector(arrays, details | {"user_features": user_features}, "")


def _policy(
    kind: str, names: list[str], problems: list[TimedProblem], seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings of ``RecordedRuns`` that do best on held-out scenes, and the report."""
    singles = np.array([scores.penalised(p.seconds, p.limit).mean(axis=0) for p in problems])
    best = int(singles.mean(axis=0).argmin())
    policy: dict[str, Any] = {"width": len(problems[0].features)}
    policy["limit"] = max(problem.limit for problem in problems)
    report: dict[str, Any] = {"problems": len(problems), "best_single": names[best]}
    if len(problems) < recorded.LEAST:
        verdict = f"fewer than {recorded.LEAST} problems cannot show that choosing pays"
        report["verdict"] = f"{verdict}, so it always runs {names[best]!r}"
        return policy | {"single": names[best]}, report

    candidates = [policy | way for way in ({}, *_ways_to_probe(problems))]
    scenes = [p.stored.scene for p in problems]
    held_out = _held_out(kind, names, problems, candidates, seed)
    losses = [[_loss(runs[k], p) for k, p in enumerate(problems)] for runs in held_out]
    chosen = int(np.mean(losses, axis=1).argmin())
    gain, low, high = scores.mean_by_scene(singles[:, best] - losses[chosen], scenes)
    report["mean_seconds"] = {
        "best_single": float(singles[:, best].mean()),
        "selector_held_out": float(np.mean(losses[chosen])),
        "oracle": _oracle(problems),
        "gain_interval": [low, high],
    }
    report |= _shares_solved(held_out[chosen], problems)
    if low <= 0:
        verdict = "on held-out scenes, choosing was not clearly sooner than the best planner"
        report["verdict"] = f"{verdict}, so it always runs {names[best]!r}"
        return policy | {"single": names[best]}, report
    share = gain / singles[:, best].mean()
    report["verdict"] = f"on held-out scenes, choosing saved {share:.0%} of the best planner's time"
    report["probe"] = candidates[chosen].get("probe")
    report["probes_after_seconds"] = candidates[chosen].get("probe_after")
    return candidates[chosen], report


def _ways_to_probe(problems: Sequence[TimedProblem]) -> Iterator[dict[str, Any]]:
    for probe, wait in _WAITS:
        if all(probe in p.stored.probes for p in problems):
            features, seconds = zip(*(p.stored.probes[probe] for p in problems), strict=True)
            way = {"probe": probe, "probe_after": wait * float(np.median(seconds))}
            yield way | {"check_speed": float(np.median(features, axis=0)[-1])}


def _probes_of(policies: Sequence[dict[str, Any]]) -> set[str]:
    return {policy["probe"] for policy in policies if "probe" in policy}


def _held_out(
    kind: str, names: list[str], problems: list[TimedProblem], candidates: list[dict], seed: int
) -> list[dict[int, RecordedRuns]]:
    """Return, for each candidate's settings and each problem, a model that never saw its scene."""
    models = [dict[int, RecordedRuns]() for _ in candidates]
    groups = [p.stored.scene for p in problems], [p.stored.name for p in problems]
    for learn, test in recorded.folds(*groups, _FOLDS, seed):
        arrays = fitted(kind, [problems[k] for k in learn], _probes_of(candidates), seed)
        for by_problem, settings in zip(models, candidates, strict=True):
            by_problem |= dict.fromkeys(test, RecordedRuns(arrays, kind, names, **settings))
    return models


def _loss(runs: RecordedRuns, problem: TimedProblem) -> float:
    return float(scores.penalised(replayed(runs, problem, problem.limit), problem.limit).mean())


def _oracle(problems: Sequence[TimedProblem]) -> float:
    losses = (scores.penalised(p.seconds, p.limit) for p in problems)
    return float(np.mean([scores.oracle(rows) for rows in losses]))


def _shares_solved(held_out: dict[int, RecordedRuns], problems: list[TimedProblem]) -> dict:
    """Return the shares that are solved within the time limit, and within a tenth of it."""
    longest, rows = max(p.limit for p in problems), {}
    for limit in (longest, longest / 10):
        missed = [(p.seconds > limit).astype(float) for p in problems]
        ours = [np.mean(replayed(held_out[k], p, limit) <= limit) for k, p in enumerate(problems)]
        rows[f"solved within {limit:g} s"] = {
            "best_single": 1 - float(np.mean([m.mean(axis=0) for m in missed], axis=0).min()),
            "selector_held_out": float(np.mean(ours)),
            "oracle": 1 - float(np.mean([scores.oracle(m) for m in missed])),
        }
    return rows

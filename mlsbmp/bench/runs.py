"""Timing planners on the same problems, and judging their paths with FCL."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.progress import track
from mlsbmp.api import plan
from mlsbmp.bench.baseline import plan_stock
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.errors import InputError, unknown
from mlsbmp.experiments.outcome import INVALID, Outcome
from mlsbmp.geometry.shapes import Primitive
from mlsbmp.planners.core import methods as registry
from mlsbmp.planners.core.answers import unsolved
from mlsbmp.planners.core.tree_search import STAGES
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result, Status
from mlsbmp.scenes.scene import Scene
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.verify.check import check

STOCK, CROWDED = "stock", "clearance-rrt-x10"
"""The python-fcl baseline, and ``clearance-rrt`` among ten times the obstacles."""

_JUDGE_STEP = 0.01  # Radians.


class TimedRun(NamedTuple):
    """One planner on one problem, and FCL's verdict."""

    outcome: Outcome
    collides: bool


def check_names(planners: Sequence[str]) -> None:
    for name in planners:
        if name not in (choices := [STOCK, CROWDED, *registry.METHODS]):
            raise unknown("planner", name, choices)


def run_all(
    planner: str, problems: Mapping[str, Problem], time_limit: float, seed: int, site: SuiteRunner
) -> list[TimedRun]:
    """Run a planner once on each problem. FCL judges afterwards, when it slows no planner."""
    cases = {name: Case(problem, k) for k, (name, problem) in enumerate(problems.items())}
    runner = _run_stock if planner == STOCK else functools.partial(_run_own, planner)
    runs, outcomes = [], site.run(cases, {planner: runner}, time_limit, [seed])[planner]
    for problem, own in track(list(zip(problems.values(), outcomes, strict=True)), "Judging"):
        judge = FclChecker(problem.robot, problem.scene)
        runs.append(TimedRun(own, not judge.path_free(own.path, _JUDGE_STEP)))
    return runs


def _run_own(planner: str, case: Case, limit: float, seed: int) -> Outcome:
    problem = case.problem
    if planner == CROWDED:
        planner, problem = "clearance-rrt", replace(problem, scene=_crowded(problem.scene))
    began = perf_counter()
    result = plan(problem, planner, limit, seed + case.number)
    return Outcome.of(result, perf_counter() - began)


def _run_stock(case: Case, limit: float, seed: int) -> Outcome:
    problem = case.problem
    outcome = Outcome.of(plan_stock(problem, limit, seed + case.number))
    if outcome.solved and (fault := check(problem.robot, problem.scene, outcome.path)):
        return replace(outcome, status=INVALID, message=fault.reason)
    return outcome


def as_result(problem: Problem, outcome: Outcome) -> Result:
    """Return a run's path, valid or not, in the form that ``Result.save`` writes."""
    result = unsolved(problem, Status.NO_PATH, outcome.message, outcome.stats)
    status = Status.SOLVED if outcome.solved else result.status  # As its verifier found.
    return replace(result, status=status, path=outcome.path, cost=outcome.cost)


def _crowded(scene: Scene) -> Scene:
    """Put nine slightly smaller shapes in each obstacle: as free as before, and all in the way."""
    crowded = scene.copy()
    for body in scene.bodies:
        if not isinstance(shape := body.shape, Primitive):
            raise InputError(f"{CROWDED} takes primitives only, and {body.name!r} is a mesh")
        for scale in np.linspace(0.99, 0.91, 9).tolist():
            x, y, z = (scale * side for side in shape.half)
            crowded.add(
                replace(body, shape=Primitive(shape.kind, (x, y, z), scale * shape.rounding))
            )
    return crowded


def summary(runs: Sequence[TimedRun], baseline: Sequence[TimedRun] | None) -> dict[str, Any]:
    """Return a planner's figures. Failures count with the time that they took."""
    outcomes = [run.outcome for run in runs]
    stats, paths = [own.stats for own in outcomes], [own.path for own in outcomes if len(own.path)]
    costs = [float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum()) for path in paths]
    figures: dict[str, Any] = {
        "problems": len(runs),
        "solved": len(costs),
        "collides": sum(run.collides for run in runs),
        "mean_length": math.fsum(costs) / len(costs) if costs else None,
        "repaired": sum(s.repairs > 0 for s in stats),
        "fell_back": sum(s.fallbacks > 0 for s in stats),
        "exact_checks": sum(s.exact_checks for s in stats),
        "total_seconds": math.fsum(own.seconds for own in outcomes),
    }
    for name, share in (("median", 0.5), ("p95", 0.95)):
        seconds = figures[f"{name}_seconds"] = float(
            np.quantile([own.seconds for own in outcomes], share)
        )
        stock = np.quantile([run.outcome.seconds for run in baseline], share) if baseline else None
        figures[f"{name}_speedup"] = None if stock is None else float(stock / seconds)
    for name, average in (("median", np.median), ("mean", np.mean)):
        figures[f"{name}_stages"] = {
            stage: float(average([s.stages.get(stage, 0.0) for s in stats])) for stage in STAGES
        }
    return figures


def summaries(runs: dict[str, list[TimedRun]]) -> dict[str, dict[str, Any]]:
    return {planner: summary(own, runs.get(STOCK)) for planner, own in runs.items()}

"""Timing planners on the same problems, and judging their paths with FCL."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp import registry
from mlsbmp.api import plan
from mlsbmp.bench.baseline import FclChecker, FclRobot, plan_stock
from mlsbmp.errors import InputError, unknown
from mlsbmp.geometry.shapes import Primitive
from mlsbmp.planners.search import STAGES
from mlsbmp.problem import Problem
from mlsbmp.progress import track
from mlsbmp.result import Result
from mlsbmp.scenes.scene import Scene

STOCK, CROWDED = "stock", "clearance-rrt-x10"
"""The python-fcl baseline, and ``clearance-rrt`` among ten times the obstacles."""

_JUDGE_STEP = 0.01  # Radians.


@dataclass(frozen=True)
class Run:
    """One planner on one problem: its result, the wall time of its call, and FCL's verdict."""

    result: Result
    seconds: float
    collides: bool


def check_names(planners: Sequence[str]) -> None:
    for name in planners:
        if name not in (choices := [STOCK, CROWDED, *registry.METHODS]):
            raise unknown("planner", name, choices)


def run_all(planner: str, problems: Sequence[Problem], time_limit: float, seed: int) -> list[Run]:
    """Run a planner once on each problem, after one untimed call for each robot."""
    if planner == CROWDED:
        planner, problems = "clearance-rrt", [replace(p, scene=_crowded(p.scene)) for p in problems]
    fcl_robot, timed = functools.cache(FclRobot), []
    if planner != STOCK:
        for problem in {p.robot: p for p in problems}.values():
            plan(problem, planner, time_limit, iterations=1)
    for index, problem in track(list(enumerate(problems)), planner):
        if planner == STOCK:
            result = plan_stock(problem, fcl_robot(problem.robot), time_limit, seed + index)
            timed.append((result, result.stats.seconds))
        else:
            began = perf_counter()
            result = plan(problem, planner, time_limit, seed + index)
            timed.append((result, perf_counter() - began))
    runs = []
    for problem, (result, seconds) in track(list(zip(problems, timed, strict=True)), "  judging"):
        judge = FclChecker(fcl_robot(problem.robot), problem.scene)
        runs.append(Run(result, seconds, not judge.path_free(result.path, _JUDGE_STEP)))
    return runs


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


def summary(runs: Sequence[Run], baseline: Sequence[Run] | None) -> dict[str, Any]:
    """Return a planner's figures. Failures count with the time that they took."""
    stats, costs = [r.result.stats for r in runs], [r.result.cost for r in runs if r.result]
    figures: dict[str, Any] = {
        "problems": len(runs),
        "solved": len(costs),
        "collides": sum(run.collides for run in runs),
        "mean_length": math.fsum(costs) / len(costs) if costs else None,
        "repaired": sum(s.repairs > 0 for s in stats),
        "fell_back": sum(s.fallbacks > 0 for s in stats),
        "exact_checks": sum(s.exact_checks for s in stats),
        "total_seconds": math.fsum(run.seconds for run in runs),
    }
    for name, share in (("median", 0.5), ("p95", 0.95)):
        seconds = figures[f"{name}_seconds"] = float(np.quantile([r.seconds for r in runs], share))
        stock = np.quantile([run.seconds for run in baseline], share) if baseline else None
        figures[f"{name}_speedup"] = None if stock is None else float(stock / seconds)
    for name, average in (("median", np.median), ("mean", np.mean)):
        figures[f"{name}_stages"] = {
            stage: float(average([s.stages.get(stage, 0.0) for s in stats])) for stage in STAGES
        }
    return figures


def summaries(runs: dict[str, list[Run]]) -> dict[str, dict[str, Any]]:
    return {planner: summary(own, runs.get(STOCK)) for planner, own in runs.items()}

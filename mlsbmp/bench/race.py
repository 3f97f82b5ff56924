"""Timing planners until their cost reaches a target, without simplification."""

import math
import statistics
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.api import plan
from mlsbmp.bench.site import Case
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded, stock_setup
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.problem.base import Problem
from mlsbmp.result import Improvement, Stats, Status

STOCK = ("RRTstar", "InformedRRTstar", "BITstar")


def planned(case: Case, limit: float, seed: int, **options: Any) -> Outcome:
    """Time the whole call of ``plan``, with any of its options."""
    began = perf_counter()
    result = plan(case.problem, time_limit=limit, seed=seed + case.number, **options)
    return Outcome.of(result, perf_counter() - began)


def run_own(
    problem: Problem, planner: str, target: float, limit: float, seed: int, **parts: Any
) -> Outcome:
    """Time the whole call of ``plan``."""
    began = perf_counter()
    result = plan(problem, planner, limit, seed, target_cost=target, simplify=False, **parts)
    seconds = perf_counter() - began
    return Outcome.of(result, seconds, reached=result.solved and result.cost <= target * (1 + 1e-9))


def run_stock(
    problem: Problem,
    planner: str,
    target: float,
    limit: float,
    seed: int,
    watch: bool = False,
    **parts: Any,
) -> Outcome:
    """Time only ``solve`` of a bare stock planner on our verifier, or of one with components.

    To ``watch`` its cost takes a call into Python for each iteration.
    """
    validator, progress = problem.validator(0.0, lambda: False), list[Improvement]()
    with seeded(seed):
        setup = stock_setup(
            planner, problem.space, np.array([problem.start, problem.goal]), validator, target
        )
        if parts:
            attach(setup, seed=seed, **parts)
        own, began = setup.getPlanner(), perf_counter()

        def watching() -> bool:
            seconds, cost = perf_counter() - began, own.bestCost().value()
            if cost < (progress[-1].cost if progress else math.inf):
                progress.append(Improvement(seconds, 0, 0, cost))
            return seconds > limit

        # Unlike solve(seconds), this starts no thread and is not rounded to its period.
        until = (
            ob.PlannerTerminationCondition(watching)
            if watch
            else ob.timedPlannerTerminationCondition(limit)
        )
        setup.solve(until)
        seconds, si = perf_counter() - began, setup.getSpaceInformation()
        watching()
        path = np.empty((0, problem.space.dimension))
        if setup.haveExactSolutionPath():
            path = Layout(si).from_path(setup.getSolutionPath())
        cost = problem.space.length(path) if len(path) else math.inf
        reached = bool(len(path)) and cost <= target * (1 + 1e-9)
        # Its vertices are not counted: BITstar's getPlannerData never frees them.
        stats = Stats(seconds, own.numIterations(), progress=progress)
    status = Status.SOLVED if len(path) else Status.TIMEOUT
    return Outcome(status, seconds, "", cost, stats, path, extra={"reached": reached})


def summary(laps: Sequence[Outcome], collides: int) -> dict[str, Any]:
    """Return medians over all laps, in which one that missed its target counts as it ended."""

    def median(key: str) -> float:
        return statistics.median(getattr(lap.stats, key) for lap in laps)

    return {
        "queries": len(laps),
        "reached": sum(lap.extra["reached"] for lap in laps),
        "collide": collides,
        "median_ms": 1e3 * statistics.median(lap.seconds for lap in laps),
        "median_iterations": median("iterations"),
        "median_vertices": median("vertices") or None,
    }

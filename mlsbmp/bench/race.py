"""Timing optimal planners until their cost reaches a case's target, without simplification."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bench.runner import Case, Figures, timed_plan
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded, stock_setup
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.result import Improvement, Stats, Status

STOCK = ("RRTstar", "InformedRRTstar", "BITstar")


def _marked(outcome: Outcome, case: Case) -> Outcome:
    reached = outcome.solved and outcome.cost <= case.target * (1 + 1e-9)
    return replace(outcome, extra={"reached": reached})


def race_ours(planner: str, case: Case, limit: float, seed: int, **components: Any) -> Outcome:
    """Time the whole call of ``plan``."""
    options = {"planner": planner, "target_cost": case.target, "simplify": False}
    return _marked(timed_plan(case, limit, seed, **options, **components), case)


def race_stock(
    name: str, case: Case, limit: float, seed: int, watch: bool = False, **components: Any
) -> Outcome:
    """Time only ``solve`` of one of OMPL's planners on our validator, with any components attached.

    To ``watch`` its cost takes a call into Python for each iteration.
    """
    problem, progress, seed = case.problem, list[Improvement](), seed + case.number
    validator, ends = problem.validator(0.0, lambda: False), np.array([problem.start, problem.goal])
    with seeded(seed):
        setup = stock_setup(name, problem.space, ends, validator, case.target)
        if components:
            attach(setup, seed=seed, **components)
        planner, began = setup.getPlanner(), perf_counter()

        def watching() -> bool:
            seconds, cost = perf_counter() - began, planner.bestCost().value()
            if cost < (progress[-1].cost if progress else math.inf):
                progress.append(Improvement(seconds, 0, 0, cost))
            return seconds > limit

        # Unlike solve(seconds), these start no thread and are not rounded to its period.
        if watch:
            setup.solve(ob.PlannerTerminationCondition(watching))
        else:
            setup.solve(ob.timedPlannerTerminationCondition(limit))
        seconds = perf_counter() - began
        watching()
        # Its vertices are not counted: BITstar's getPlannerData never frees them.
        stats = Stats(seconds, planner.numIterations(), progress=progress)
        if not setup.haveExactSolutionPath():
            return _marked(Outcome(Status.TIMEOUT, seconds, stats=stats), case)
        path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    cost = problem.space.length(path)
    return _marked(Outcome(Status.SOLVED, seconds, "", cost, stats, path), case)


def summary(runs: Sequence[Outcome], collisions: int) -> Figures:
    """Return medians over all runs, in which one that missed its target counts as it ended."""
    return {
        "queries": len(runs),
        "reached": sum(run.extra["reached"] for run in runs),
        "collide": collisions,
        "median_ms": 1e3 * statistics.median(run.seconds for run in runs),
        "median_iterations": statistics.median(run.stats.iterations for run in runs),
        "median_vertices": statistics.median(run.stats.vertices for run in runs) or None,
    }

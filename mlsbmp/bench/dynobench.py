"""Dynobench's problems, beside OMPL's control RRT and the best stored trajectories."""

import functools
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import control as oc

from mlsbmp._support.values import number
from mlsbmp._support.yaml_file import read_message
from mlsbmp.api import plan
from mlsbmp.bench.site import SuiteRunner
from mlsbmp.bridge.control import control_setup
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.problem.base import Problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.result import Stats, Status
from mlsbmp.testing.judges import judge

VEHICLES = ("unicycle1_v0", "unicycle2_v0", "car1_v0")
DEFAULT, STOCK, STOCK_TOLERANCE = "default", "stock", 0.3
_SHIFT, _TURN = 0.15, 0.3  # The most that an end is moved along x and y, and turned.


@dataclass(frozen=True)
class DynobenchCase:
    problem: VehicleProblem
    best: float | None
    """The least duration among the stored solutions."""


def read_cases(data: Path, vehicles: Sequence[str]) -> dict[str, DynobenchCase]:
    cases = {}
    for vehicle in vehicles:
        model = data / "dynobench" / "models" / f"{vehicle}.yaml"
        files = [
            f
            for f in sorted(data.glob(f"dynobench/envs/{vehicle}/*.yaml"))
            if "robots" in read_message(f)
        ]
        if not files:
            raise InputError(f"{data}: holds no problem in dynobench/envs/{vehicle}")
        for file in files:
            costs = [
                number(read_message(own)["cost"], "cost")
                for own in file.with_suffix("").glob("*.yaml")
            ]
            problem = Problem.from_dynobench(file, model)
            cases[f"{vehicle} {file.stem}"] = DynobenchCase(problem, min(costs, default=None))
    return cases


def moved(problem: VehicleProblem, rng: np.random.Generator) -> VehicleProblem:
    """Return a problem whose start and goal are each shifted and turned, and still valid."""
    validator, ends = problem.validator(), []
    for end in (problem.start, problem.goal):
        while True:
            state = end.copy()
            state[:2] += rng.uniform(-_SHIFT, _SHIFT, 2)
            state[list(problem.robot.angles)] += rng.uniform(-_TURN, _TURN)
            if validator.state_fault(state) is None:
                ends.append(state)
                break
    return replace(problem, start=ends[0], goal=ends[1])


def control_rrt(problem: VehicleProblem, limit: float, seed: int) -> tuple[Any, float]:
    """Run OMPL's control RRT, and return its setup and the seconds that it took."""
    with seeded(seed):
        setup = control_setup(problem)
        setup.setPlanner(oc.RRT(setup.getSpaceInformation()))
        setup.setup()
        began = perf_counter()
        setup.solve(ob.timedPlannerTerminationCondition(limit))
        return setup, perf_counter() - began


def first_seconds(outcome: Outcome, limit: float) -> float:
    """Return when a query had its first trajectory. A failure takes the limit."""
    return outcome.first_seconds if outcome.solved else limit


def run_stock(problem: VehicleProblem, limit: float, seed: int) -> Outcome:
    """OMPL's control RRT checks each state that it propagates, so its checks count its steps."""
    setup, seconds = control_rrt(problem, limit, seed)
    checks = setup.getSpaceInformation().getStateValidityChecker().checks
    if not setup.haveExactSolutionPath():
        return Outcome(Status.TIMEOUT, seconds, stats=Stats(seconds, exact_checks=checks))
    message = f"within {problem.tolerance:g} of the goal"
    duration = setup.getSolutionPath().length()
    return Outcome(Status.SOLVED, seconds, message, duration, Stats(seconds, exact_checks=checks))


def stock_seconds(problem: VehicleProblem, limit: float, seed: int) -> float:
    """Return how long OMPL's control RRT takes to meet the loose tolerance, up to a limit."""
    return run_stock(replace(problem, tolerance=STOCK_TOLERANCE), limit, seed).seconds


def measure(
    cases: dict[str, DynobenchCase],
    planners: Sequence[str],
    seeds: range,
    limit: float,
    move: bool,
    settings: dict[str, Any],
    site: SuiteRunner,
) -> dict[str, Any]:
    """Return each planner's medians for each problem, for each vehicle, and for all."""
    runners = {planner: functools.partial(_run, planner, move, settings) for planner in planners}
    found = site.run(
        {name.replace(" ", "/"): own for name, own in cases.items()}, runners, limit, seeds
    )
    runs: dict[str, list[Outcome]] = defaultdict(list)
    for label in (str, lambda name: name.split()[0], lambda name: "all"):
        for (k, name), planner in itertools.product(enumerate(cases), planners):
            runs[f"{label(name)} {planner}"] += found[planner][k * len(seeds) :][: len(seeds)]
    return {"variants": {name: _summary(own, limit) for name, own in runs.items()}}


def _run(
    planner: str, move: bool, settings: dict[str, Any], case: DynobenchCase, limit: float, seed: int
) -> Outcome:
    problem = moved(case.problem, np.random.default_rng(seed)) if move else case.problem
    if planner == STOCK:
        return run_stock(replace(problem, tolerance=STOCK_TOLERANCE), limit, seed)
    own = {**settings, "steering": None} if planner == "kino-rrt" else settings
    result = plan(problem, None if planner == DEFAULT else planner, limit, seed, **own)
    rejected = bool(judge(problem, result))
    ratio = {"times_best": result.cost / case.best} if case.best and result else {}
    return Outcome.of(result, None, rejected=rejected, **ratio)


def median(values: Iterable[float]) -> float | None:
    """Return that of the numbers that are known, if it is finite."""
    known = [value for value in values if not math.isnan(value)]
    return middle if known and math.isfinite(middle := statistics.median(known)) else None


def _summary(runs: list[Outcome], limit: float) -> dict[str, Any]:
    """A failure is endless. Stock's durations are to another tolerance, and are left out."""
    ours = [run for run in runs if "rejected" in run.extra]
    ratios = (run.extra.get("times_best", math.nan) if run.solved else math.inf for run in ours)
    return {
        "runs": len(runs),
        "solved": sum(run.solved for run in runs),
        "rejected": sum(run.extra["rejected"] for run in ours),
        "first_ms": median(1e3 * first_seconds(run, limit) for run in runs),
        "all_ms": median(1e3 * run.seconds for run in runs),
        "duration": median(run.cost for run in ours),
        "times_best": median(ratios),
    }

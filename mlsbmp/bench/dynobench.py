"""Dynobench's problems, beside OMPL's control RRT and the best stored trajectories."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from ompl import base as ob
from ompl import control as oc

from mlsbmp.api import plan
from mlsbmp.bench.vehicle_judge import VehicleJudge
from mlsbmp.bridge.control import control_setup
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError
from mlsbmp.problem import Problem, VehicleProblem
from mlsbmp.progress import track
from mlsbmp.result import Result
from mlsbmp.values import number
from mlsbmp.yaml_file import read_message

VEHICLES = ("unicycle1_v0", "unicycle2_v0", "car1_v0")
DEFAULT, STOCK, STOCK_TOLERANCE = "default", "stock", 0.3
_SHIFT, _TURN = 0.15, 0.3  # The most that an end is moved along x and y, and turned.


@dataclass(frozen=True)
class Case:
    problem: VehicleProblem
    judge: VehicleJudge
    best: float | None
    """The least duration among the stored solutions."""


def read_cases(data: Path, vehicles: Sequence[str]) -> dict[str, Case]:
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
            cases[f"{vehicle} {file.stem}"] = Case(
                problem, VehicleJudge(file, model), min(costs, default=None)
            )
    return cases


def moved(problem: VehicleProblem, rng: np.random.Generator) -> VehicleProblem:
    """Return a problem whose start and goal are each shifted and turned, and still valid."""
    truth, ends = problem.verifier(), []
    for end in (problem.start, problem.goal):
        while True:
            state = end.copy()
            state[:2] += rng.uniform(-_SHIFT, _SHIFT, 2)
            state[list(problem.robot.angles)] += rng.uniform(-_TURN, _TURN)
            if truth.state_fault(state) is None:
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


def first_seconds(result: Result, limit: float) -> float:
    """Return when a query had its first trajectory. A failure takes the limit."""
    return result.stats.progress[0].seconds if result else limit


def stock_seconds(problem: VehicleProblem, limit: float, seed: int) -> float:
    """Return how long OMPL's control RRT takes to meet the loose tolerance, up to a limit."""
    return control_rrt(replace(problem, tolerance=STOCK_TOLERANCE), limit, seed)[1]


class _Run(NamedTuple):
    """A failure takes the limit, and is endless."""

    first: float
    seconds: float
    solved: bool
    rejected: bool = False
    duration: float = math.nan
    ratio: float = math.nan


def measure(
    cases: dict[str, Case],
    planners: Sequence[str],
    seeds: range,
    limit: float,
    move: bool,
    settings: dict[str, Any],
) -> dict[str, Any]:
    """Return each planner's medians for each problem, for each vehicle, and for all."""
    runs: dict[str, list[_Run]] = defaultdict(list)
    for name, case in cases.items():
        for seed in track(seeds, name):
            problem = moved(case.problem, np.random.default_rng(seed)) if move else case.problem
            for planner in planners:
                runs[f"{name} {planner}"].append(
                    _run(case, problem, planner, limit, seed, settings)
                )
    for name, planner in itertools.product(cases, planners):
        runs[f"{name.split()[0]} {planner}"] += runs[f"{name} {planner}"]
    for name, planner in itertools.product(cases, planners):
        runs[f"all {planner}"] += runs[f"{name} {planner}"]
    return {"variants": {name: _summary(own) for name, own in runs.items()}}


def _run(
    case: Case,
    problem: VehicleProblem,
    planner: str,
    limit: float,
    seed: int,
    settings: dict[str, Any],
) -> _Run:
    if planner == STOCK:
        return _Run(seconds := stock_seconds(problem, limit, seed), seconds, seconds < limit)
    own = {**settings, "steering": None} if planner == "kino-rrt" else settings
    result = plan(problem, None if planner == DEFAULT else planner, limit, seed, **own)
    assert result.controls is not None
    return _Run(
        first_seconds(result, limit),
        result.stats.seconds,
        result.solved,
        result.solved and not case.judge.accepts(problem.start, problem.goal, result.controls),
        result.cost,
        result.cost / case.best if case.best else math.nan,
    )


def median(values: Iterable[float]) -> float | None:
    """Return that of the numbers that are known, if it is finite."""
    known = [value for value in values if not math.isnan(value)]
    return middle if known and math.isfinite(middle := statistics.median(known)) else None


def _summary(runs: list[_Run]) -> dict[str, Any]:
    return {
        "runs": len(runs),
        "solved": sum(run.solved for run in runs),
        "rejected": sum(run.rejected for run in runs),
        "first_ms": median(1e3 * run.first for run in runs),
        "all_ms": median(1e3 * run.seconds for run in runs),
        "duration": median(run.duration for run in runs),
        "times_best": median(run.ratio for run in runs),
    }

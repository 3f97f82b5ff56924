"""Dynobench's problems, beside OMPL's control RRT and the best stored trajectories."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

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
from mlsbmp.values import number
from mlsbmp.yaml_file import read_message

VEHICLES = ("unicycle1_v0", "unicycle2_v0", "car1_v0")
STOCK_TOLERANCE = 0.3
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


def stock_seconds(problem: VehicleProblem, limit: float, seed: int) -> float:
    """Return how long OMPL's control RRT takes to meet the loose tolerance, up to a limit."""
    with seeded(seed):
        setup = control_setup(replace(problem, tolerance=STOCK_TOLERANCE))
        setup.setPlanner(oc.RRT(setup.getSpaceInformation()))
        setup.setup()
        began = perf_counter()
        setup.solve(ob.timedPlannerTerminationCondition(limit))
        return perf_counter() - began


def measure(
    cases: dict[str, Case], planner: str, seeds: range, limit: float, move: bool
) -> dict[str, Any]:
    """Return medians for each problem and for all. A failure takes the limit, and is endless."""
    runs: dict[str, list[tuple[float, ...]]] = {}
    for name, case in cases.items():
        plan(case.problem, planner, iterations=1)
        for seed in track(seeds, name):
            problem = moved(case.problem, np.random.default_rng(seed)) if move else case.problem
            result = plan(problem, planner, limit, seed)
            assert result.controls is not None
            rejected = result.solved and not case.judge.accepts(
                problem.start, problem.goal, result.controls
            )
            first = result.stats.progress[0].seconds if result else limit
            ratio = result.cost / case.best if case.best else math.nan
            runs.setdefault(name, []).append(
                (
                    result.solved,
                    rejected,
                    first,
                    stock_seconds(problem, limit, seed),
                    result.cost,
                    ratio,
                )
            )
    runs["all"] = [run for own in runs.values() for run in own]
    return {"variants": {name: _summary(own) for name, own in runs.items()}}


def _summary(runs: list[tuple[float, ...]]) -> dict[str, Any]:
    solved, rejected, first, stock, durations, ratios = zip(*runs, strict=True)

    def median(values: Sequence[float]) -> float | None:
        known = [value for value in values if not math.isnan(value)]
        return middle if known and math.isfinite(middle := statistics.median(known)) else None

    return {
        "runs": len(runs),
        "solved": sum(solved),
        "rejected": sum(rejected),
        "first_ms": 1e3 * statistics.median(first),
        "stock_ms": 1e3 * statistics.median(stock),
        "duration": median(durations),
        "times_best": median(ratios),
    }

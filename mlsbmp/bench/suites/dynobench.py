"""Dynobench's problems, beside OMPL's control RRT and the best stored trajectories."""

import functools
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from ompl import control as oc
from typer import Option

from mlsbmp._support.values import number
from mlsbmp._support.yaml_file import read_message
from mlsbmp.api import plan
from mlsbmp.bench.command import Data, Weights, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.bench.scripts import timed_solve
from mlsbmp.bridge.control import control_setup
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome, group_of
from mlsbmp.models.model import load_model
from mlsbmp.problem.base import Problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.result import Stats, Status
from mlsbmp.testing.judges import judge

VEHICLES = ("unicycle1_v0", "unicycle2_v0", "car1_v0")
DEFAULT, STOCK, STOCK_TOLERANCE = "default", "stock", 0.3
_SHIFT, _TURN = 0.15, 0.3  # The most that an end is moved along x and y, and turned.


@dataclass(frozen=True)
class DynobenchCase:
    """A problem, and the least duration among its stored solutions, if it has any."""

    problem: VehicleProblem
    best: float | None


def read_cases(data: Path, vehicles: Sequence[str]) -> dict[str, DynobenchCase]:
    """Return the vehicles' problems, by ``vehicle/name``."""
    cases = {}
    for vehicle in vehicles:
        model = data / "dynobench" / "models" / f"{vehicle}.yaml"
        found = sorted(data.glob(f"dynobench/envs/{vehicle}/*.yaml"))
        if not (files := [file for file in found if "robots" in read_message(file)]):
            raise InputError(f"{data}: holds no problem in dynobench/envs/{vehicle}")
        for file in files:
            solutions = file.with_suffix("").glob("*.yaml")
            best = min((number(read_message(s)["cost"], "cost") for s in solutions), default=None)
            problem = Problem.from_dynobench(file, model)
            cases[f"{vehicle}/{file.stem}"] = DynobenchCase(problem, best)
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


def first_seconds(outcome: Outcome, limit: float) -> float:
    """Return when a query had its first trajectory. A failure takes the limit."""
    return outcome.first_seconds if outcome.solved else limit


def run_stock(problem: VehicleProblem, limit: float, seed: int) -> Outcome:
    """Time OMPL's control RRT. It checks each state that it reaches, so checks count its steps."""
    with seeded(seed):
        setup = control_setup(problem)
        setup.setPlanner(oc.RRT(setup.getSpaceInformation()))
        seconds = timed_solve(setup, limit)
    checks = setup.getSpaceInformation().getStateValidityChecker().checks
    if not setup.haveExactSolutionPath():
        return Outcome(Status.TIMEOUT, seconds, stats=Stats(seconds, exact_checks=checks))
    message = f"within {problem.tolerance:g} of the goal"
    duration = setup.getSolutionPath().length()
    return Outcome(Status.SOLVED, seconds, message, duration, Stats(seconds, exact_checks=checks))


def run_stock_loosely(problem: VehicleProblem, limit: float, seed: int) -> Outcome:
    """Time OMPL's control RRT to ``STOCK_TOLERANCE``: it would hardly ever meet the problem's."""
    return run_stock(replace(problem, tolerance=STOCK_TOLERANCE), limit, seed)


@suite(time_limit=10.0)
def command(
    runner: SuiteRunner,
    data: Data,
    vehicle: Annotated[list[str] | None, Option(help="Such as quad2d_v0. Repeatable.")] = None,
    planner: Annotated[list[str] | None, Option(help="A name, or 'default'. Repeatable.")] = None,
    weights: Weights = None,
    simplify: Annotated[bool, Option(help="Quicken the trajectories.")] = True,
    stock: Annotated[bool, Option(help="Run OMPL's control RRT too.")] = True,
    seeds: Annotated[int, Option(min=1, help="Runs of each problem.")] = 10,
    move: Annotated[bool, Option("--move", help="Shift and turn the ends at random.")] = False,
) -> Figures:
    """Run Dynobench's problems, beside OMPL's control RRT and the best stored trajectories."""
    cases = read_cases(data, vehicle or VEHICLES)
    settings = {"simplify": simplify, "steering": weights and load_model(weights)}
    planners = [*(planner or [DEFAULT]), *[STOCK] * stock]
    variants = {name: functools.partial(_run, name, move, settings) for name in planners}
    found = runner.run(cases, variants, seeds=range(runner.seed, runner.seed + seeds))
    rows: dict[str, list[Outcome]] = defaultdict(list)
    for label in (lambda case: case.replace("/", " "), group_of, lambda case: "all"):
        for (k, case), name in itertools.product(enumerate(cases), planners):
            rows[f"{label(case)} {name}"] += found[name][k * seeds :][:seeds]
    return {"variants": {name: _summary(runs, runner.time_limit) for name, runs in rows.items()}}


def _run(
    planner: str, move: bool, settings: dict[str, Any], case: DynobenchCase, limit: float, seed: int
) -> Outcome:
    problem = moved(case.problem, np.random.default_rng(seed)) if move else case.problem
    if planner == STOCK:
        return run_stock_loosely(problem, limit, seed)
    options = {**settings, "steering": None} if planner == "kino-rrt" else settings
    result = plan(problem, None if planner == DEFAULT else planner, limit, seed, **options)
    rejected = bool(judge(problem, result))
    ratio = {"times_best": result.cost / case.best} if case.best and result else {}
    return Outcome.of(result, None, rejected=rejected, **ratio)


def median(values: Iterable[float]) -> float | None:
    """Return that of the numbers that are known, if it is finite."""
    known = [value for value in values if not math.isnan(value)]
    return middle if known and math.isfinite(middle := statistics.median(known)) else None


def _summary(runs: list[Outcome], limit: float) -> Figures:
    """Count a failure as endless. Leave out stock's durations, which are to another tolerance."""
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

"""An OMPL script on a black-box checker, before and after a ClearanceNet is attached."""

import functools
import statistics
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.bench.command import Data, ModelFile, Queries, suite
from mlsbmp.bench.mbm_problems import read_robot
from mlsbmp.bench.models import loaded_or_trained
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, numbered
from mlsbmp.bench.work_cell import WorkCell
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded
from mlsbmp.collision.clearance_net import ClearanceNet
from mlsbmp.experiments.outcome import INVALID, Outcome
from mlsbmp.planners.ompl_classes import ClearanceRRT
from mlsbmp.protocols import Array
from mlsbmp.result import Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.training.cell import Cell

VARIANTS = ("stock", "attached", "no learning")
"""The unchanged script; that with the proxy attached; and our planner on the checker alone."""

_UNSEEN = 7  # Training's streams of random numbers are numbered 0 to 3.


cell_of = functools.cache(WorkCell)
"""FCL's objects cannot be sent to a cluster, so each process makes its own."""


def training_source(cell: WorkCell) -> Cell:
    """Return the cell as a black box that answers free or blocked, and no more."""
    draws: dict[str, Any] = {"draw_poses": cell.draw_poses, "draw_query": cell.draw_query}
    return Cell(cell.checker.is_free, cell.robot.bounds, move=cell.checker.move, **draws)


def _queries(cell: WorkCell, count: int, seed: int) -> Iterator[tuple[Array, list[Array]]]:
    """Yield new arrangements, each with a free start and goal."""
    for index in range(count):
        rng = np.random.default_rng([seed, _UNSEEN, index])
        while True:
            cell.checker.move(poses := cell.draw_poses(rng))
            if all(map(cell.checker.is_free, ends := cell.draw_query(rng))):
                yield poses, ends
                break


def _run(
    robot: Robot, variant: str, model: ClearanceNet, case: Case, limit: float, seed: int
) -> Outcome:
    (poses, ends), cell = case.problem, cell_of(robot)
    cell.checker.move(poses)
    with seeded(seed + case.number):
        return _timed(cell, ends, variant, model.at(poses), limit)


def _timed(cell: WorkCell, ends: list, variant: str, proxy: ClearanceNet, limit: float) -> Outcome:
    """Time a script from ``attach`` to its simplified path."""
    setup, checker = cell.script(*ends), cell.checker
    si = setup.getSpaceInformation()
    checks, spent, began = checker.calls, cell.checker_seconds, perf_counter()
    if variant == "attached":
        attach(setup, proxy=proxy)
    elif variant == "no learning":
        setup.setPlanner(ClearanceRRT(si, parameters={"lazy": False}))
    setup.solve(limit)
    if (solved := setup.haveExactSolutionPath()) and variant != "no learning":
        setup.simplifySolution()
    stats = Stats(perf_counter() - began, exact_checks=checker.calls - checks)
    extra = {"checker_seconds": cell.checker_seconds - spent}
    if not solved:
        return Outcome(Status.TIMEOUT, stats.seconds, stats=stats, extra=extra)
    path = setup.getSolutionPath()
    waypoints = Layout(si).from_path(path)
    status = Status.SOLVED if path.check() and np.allclose(waypoints[[0, -1]], ends) else INVALID
    extra["length"] = path.length()
    return Outcome(status, stats.seconds, "", path.length(), stats, waypoints, extra=extra)


@suite(time_limit=10.0)
def command(
    runner: SuiteRunner, data: Data, model: ModelFile = None, queries: Queries = 100
) -> Figures:
    """Train a ClearanceNet for a Panda among movable obstacles, and attach it to a stock script."""
    cell, seed = cell_of(read_robot(data, "panda")), runner.seed
    line = f"mlsbmp bench cell --seed {seed}"
    proxy = loaded_or_trained(model, "clearance-net", training_source(cell), seed, command=line)
    return measure(cell, proxy, queries, runner)


def measure(cell: WorkCell, model: ClearanceNet, count: int, runner: SuiteRunner) -> Figures:
    """Return the figures of all variants on the same queries, and the model's accuracy there."""
    cases = numbered(_queries(cell, count, runner.seed))
    variants = {name: functools.partial(_run, cell.robot, name, model) for name in VARIANTS}
    runs = runner.run(cases, variants)
    right: dict[str, list[bool]] = {"overall": [], "near_paths": []}
    for case, run in zip(cases.values(), runs["stock"], strict=True):
        cell.checker.move(poses := case.problem[0])
        proxy, rng = model.at(poses), np.random.default_rng([runner.seed, _UNSEEN + 1, case.number])
        states = {"overall": model.space.sample(100, rng)}
        if len(run.path):
            along = rng.choice(np.concatenate(np.linspace(run.path[:-1], run.path[1:], 8)), 100)
            states["near_paths"] = model.space.clipped(along + rng.normal(0, 0.05, along.shape))
        for kind, q in states.items():
            right[kind] += list((proxy.clearance(q) > 0) == [*map(cell.checker.is_free, q)])
    figures = {name: _summary(row) for name, row in runs.items()}
    stock, ours = figures["stock"], figures["attached"]
    saved = stock["mean_seconds"] - ours["mean_seconds"]
    checking = sum(run.extra["checker_seconds"] for run in runs["stock"])
    return {
        "variants": figures,
        "median_speedup": stock["median_seconds"] / ours["median_seconds"],
        "median_checks_ratio": stock["median_checks"] / ours["median_checks"],
        "accuracy": {kind: float(np.mean(hits)) if hits else None for kind, hits in right.items()},
        "training_seconds": model.report["seconds"],
        "queries_to_pay_back": model.report["seconds"] / saved if saved > 0 else None,
        "check_microseconds": 1e6 * checking / sum(r.stats.exact_checks for r in runs["stock"]),
        "break_even_microseconds": _break_even(runs["stock"], runs["attached"]),
    }


def _summary(runs: list[Outcome]) -> Figures:
    solved, seconds = [run for run in runs if len(run.path)], [run.seconds for run in runs]
    return {
        "queries": len(runs),
        "solved": len(solved),
        "invalid": sum(not run.solved for run in solved),
        "mean_length": statistics.fmean(run.extra["length"] for run in solved) if solved else None,
        "median_seconds": statistics.median(seconds),
        "mean_seconds": statistics.fmean(seconds),
        "p95_seconds": float(np.quantile(seconds, 0.95)),
        "median_checks": statistics.median(run.stats.exact_checks for run in runs),
    }


def _break_even(stock: list[Outcome], ours: list[Outcome]) -> float | None:
    """Return the cost of a check at which the medians would meet, with all else as measured."""

    def median(runs: list[Outcome], cost: float) -> float:
        overheads = [(r.seconds - r.extra["checker_seconds"], r.stats.exact_checks) for r in runs]
        return statistics.median(seconds + checks * cost for seconds, checks in overheads)

    costs = np.geomspace(0.1, 1e4, 500).tolist()
    return next((us for us in costs if median(ours, us / 1e6) < median(stock, us / 1e6)), None)

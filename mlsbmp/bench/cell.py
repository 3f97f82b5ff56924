"""An OMPL script on a black-box checker, before and after a ClearanceNet is attached."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.bench.work_cell import WorkCell
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded
from mlsbmp.collision.clearance_net import ClearanceNet
from mlsbmp.planners.attach import attach
from mlsbmp.planners.ompl_planners import ClearanceRRT
from mlsbmp.progress import track
from mlsbmp.protocols import Array
from mlsbmp.training.cell import Cell

VARIANTS = {
    "stock": "the unchanged script",
    "attached": "the same with the proxy attached",
    "no learning": "our planner and shortening, on the checker alone",
}
_UNSEEN = 7  # Training's streams of random numbers are numbered 0 to 3.


@dataclass(frozen=True)
class _Run:
    seconds: float
    checker_seconds: float
    checks: int
    path: Array | None
    valid: bool
    length: float


def training_source(cell: WorkCell) -> Cell:
    """Return the cell as a black box that answers free or blocked, and no more."""
    checker = cell.checker
    return Cell(
        checker.is_free,
        cell.robot.bounds,
        draw_poses=cell.draw_poses,
        move=checker.move,
        draw_query=cell.draw_query,
    )


def _queries(cell: WorkCell, count: int, seed: int) -> Iterator[tuple[Array, list[Array]]]:
    """Yield new arrangements, each with a free start and goal."""
    for index in track(range(count), "Planning"):
        rng = np.random.default_rng([seed, _UNSEEN, index])
        while True:
            cell.checker.move(poses := cell.draw_poses(rng))
            if all(map(cell.checker.is_free, ends := cell.draw_query(rng))):
                yield poses, ends
                break


def _run(
    cell: WorkCell, ends: list[Array], variant: str, proxy: ClearanceNet, limit: float
) -> _Run:
    setup, checker = cell.script(*ends), cell.checker
    si = setup.getSpaceInformation()
    checks, spent, began = checker.calls, cell.checker_seconds, perf_counter()
    if variant == "attached":
        attach(setup, proxy=proxy)
    elif variant == "no learning":
        setup.setPlanner(ClearanceRRT(si))
    setup.solve(limit)
    if (solved := setup.haveExactSolutionPath()) and variant != "no learning":
        setup.simplifySolution()
    figures = perf_counter() - began, cell.checker_seconds - spent, checker.calls - checks
    if not solved:
        return _Run(*figures, None, False, 0.0)
    path = setup.getSolutionPath()
    waypoints = Layout(si).from_path(path)
    valid = path.check() and np.allclose(waypoints[[0, -1]], ends)
    return _Run(*figures, waypoints, bool(valid), path.length())


def measure(
    cell: WorkCell, model: ClearanceNet, count: int, limit: float, seed: int
) -> dict[str, Any]:
    """Return the figures of all variants on the same queries, and the model's accuracy there."""
    runs: dict[str, list[_Run]] = {variant: [] for variant in VARIANTS}
    right: dict[str, list[bool]] = {"overall": [], "near_paths": []}
    for index, (poses, ends) in enumerate(_queries(cell, count, seed)):
        proxy, rng = model.at(poses), np.random.default_rng([seed, _UNSEEN + 1, index])
        for variant in VARIANTS:
            with seeded(seed + index):
                if not index:  # Compiling is reported apart.
                    _run(cell, [ends[0], ends[0]], variant, proxy, limit)
                runs[variant].append(_run(cell, ends, variant, proxy, limit))
        states = {"overall": model.space.sample(100, rng)}
        if (path := runs["stock"][-1].path) is not None:
            along = np.concatenate(np.linspace(path[:-1], path[1:], 8))
            states["near_paths"] = model.space.clipped(
                rng.choice(along, 100) + rng.normal(0, 0.05, (100, along.shape[1]))
            )
        for kind, q in states.items():
            right[kind] += [
                (c > 0) == cell.checker.is_free(s)
                for s, c in zip(q, proxy.clearance(q), strict=True)
            ]
    figures = {variant: _summary(own) for variant, own in runs.items()}
    stock, ours = figures["stock"], figures["attached"]
    saved = stock["mean_seconds"] - ours["mean_seconds"]
    return {
        "variants": figures,
        "median_speedup": stock["median_seconds"] / ours["median_seconds"],
        "median_checks_ratio": stock["median_checks"] / ours["median_checks"],
        "accuracy": {kind: float(np.mean(own)) if own else None for kind, own in right.items()},
        "training_seconds": model.report["seconds"],
        "queries_to_pay_back": model.report["seconds"] / saved if saved > 0 else None,
        "check_microseconds": 1e6
        * sum(r.checker_seconds for r in runs["stock"])
        / sum(r.checks for r in runs["stock"]),
        "break_even_microseconds": _break_even(runs["stock"], runs["attached"]),
    }


def _summary(runs: list[_Run]) -> dict[str, Any]:
    solved, seconds = [run for run in runs if run.path is not None], [run.seconds for run in runs]
    return {
        "queries": len(runs),
        "solved": len(solved),
        "invalid": sum(not run.valid for run in solved),
        "mean_length": statistics.fmean(run.length for run in solved) if solved else None,
        "median_seconds": statistics.median(seconds),
        "mean_seconds": statistics.fmean(seconds),
        "p95_seconds": float(np.quantile(seconds, 0.95)),
        "median_checks": statistics.median(run.checks for run in runs),
    }


def _break_even(stock: list[_Run], ours: list[_Run]) -> float | None:
    """Return the cost of a check at which the medians would meet, with all else as measured."""

    def median(runs: list[_Run], cost: float) -> float:
        return statistics.median(r.seconds - r.checker_seconds + r.checks * cost for r in runs)

    costs = np.geomspace(0.1, 1e4, 500).tolist()
    return next((us for us in costs if median(ours, us / 1e6) < median(stock, us / 1e6)), None)

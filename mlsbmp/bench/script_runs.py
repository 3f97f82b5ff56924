"""Running a user's script with and without ``attach``, and comparing the runs."""

import math
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from mlsbmp.bench.runner import Figures
from mlsbmp.bench.scripts import ScriptQuery, UserScript
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded

STOCK, CHEAP = "stock", "stock, reduceVertices"
"""The rows of RRTConnect with ``simplifySolution``, and with OMPL's cheapest shortcutter."""


class ScriptRun(NamedTuple):
    """What a script spent on one query, and what it got.

    Attributes:
        solved: Whether it reported an exact solution.
        invalid: Whether that path fails ``check()`` on a fresh setup, or misses an end.
        floor: The checks of that path alone.
    """

    solve_checks: int
    solve_seconds: float
    simplify_checks: int = 0
    simplify_seconds: float = 0.0
    solved: bool = False
    invalid: bool = False
    length: float = 0.0
    floor: int = 0

    @property
    def checks(self) -> int:
        return self.solve_checks + self.simplify_checks

    @property
    def seconds(self) -> float:
        return self.solve_seconds + self.simplify_seconds


def _solved(script: UserScript, until: Any, attaching: Mapping[str, Any] | None) -> ScriptRun:
    """Time ``solve``, and before it ``attach`` with some options, unless those are None."""
    began = perf_counter()
    if attaching is not None:
        mlsbmp.attach(script.setup, **attaching)
    script.setup.solve(until)
    seconds = perf_counter() - began
    return ScriptRun(script.checker.calls, seconds, solved=script.setup.haveExactSolutionPath())


def _simplified(run: ScriptRun, script: UserScript, simplify: Any, *arguments: Any) -> ScriptRun:
    checks, began = script.checker.calls, perf_counter()
    simplify(*arguments)
    seconds = perf_counter() - began
    return run._replace(simplify_checks=script.checker.calls - checks, simplify_seconds=seconds)


def _judged(run: ScriptRun, query: ScriptQuery, script: UserScript, path: Any) -> ScriptRun:
    space = Layout(script.setup.getSpaceInformation())
    waypoints = space.from_path(path)
    valid, floor = query.judge(waypoints)
    joins = np.allclose(space.embedded(waypoints[[0, -1]]), space.embedded(query.ends))
    return run._replace(invalid=not (valid and joins), length=path.length(), floor=floor)


def run_stock(query: ScriptQuery, limit: float, seed: int) -> list[ScriptRun]:
    """Return the runs of ``STOCK`` and ``CHEAP``, which shorten the path of one ``solve``."""
    with seeded(seed):
        script = query.script()
        if not (run := _solved(script, limit, None)).solved:
            return [run, run]
        setup = script.setup
        rough = og.PathGeometric(setup.getSolutionPath())
        full = _simplified(run, script, setup.simplifySolution)
        shortcutter = og.PathSimplifier(setup.getSpaceInformation())
        cheap = _simplified(run, script, shortcutter.reduceVertices, rough)
        paths = (full, setup.getSolutionPath()), (cheap, rough)
        return [_judged(run, query, script, path) for run, path in paths]


def run_attached(
    query: ScriptQuery, planner: str | None, limit: float, seed: int, **attaching: Any
) -> ScriptRun:
    """Run the same script with one line more: ``attach(setup, **attaching)``."""
    with seeded(seed):
        script = query.script(planner)
        if not (run := _solved(script, limit, attaching)).solved:
            return run
        run = _simplified(run, script, script.setup.simplifySolution)
        return _judged(run, query, script, script.setup.getSolutionPath())


def _minimising(query: ScriptQuery, planner: str, threshold: float) -> UserScript:
    script = query.script(planner)
    objective = ob.PathLengthOptimizationObjective(script.setup.getSpaceInformation())
    objective.setCostThreshold(ob.Cost(threshold))
    script.setup.setOptimizationObjective(objective)
    return script


def run_stock_optimal(
    query: ScriptQuery, planner: str, budget: int, limit: float, seed: int
) -> ScriptRun:
    """Run an optimal planner for a budget of checks; charge it only until its last improvement."""
    with seeded(seed):
        script, best = _minimising(query, planner, 0.0), math.inf
        search, spent, began = script.setup.getPlanner(), (0, 0.0), perf_counter()

        def is_done() -> bool:
            nonlocal best, spent
            seconds = perf_counter() - began
            if (cost := search.bestCost().value()) < best:
                best, spent = cost, (script.checker.calls, seconds)
            return script.checker.calls >= budget or seconds > limit

        if not (run := _solved(script, ob.PlannerTerminationCondition(is_done), None)).solved:
            return run
        is_done()  # The last iteration may have improved the path.
        return _judged(
            ScriptRun(*spent, solved=True), query, script, script.setup.getSolutionPath()
        )


def run_attached_optimal(
    query: ScriptQuery, planner: str, budget: int, cost: float, limit: float, seed: int
) -> ScriptRun:
    """Run it attached, until it returns a path of at most a cost, or has spent its budget."""
    threshold = cost * (1 + 1e-9)  # The same path may be summed in another order.
    with seeded(seed):
        script, deadline = _minimising(query, planner, threshold), perf_counter() + limit
        until = ob.PlannerTerminationCondition(
            lambda: script.checker.calls >= budget or perf_counter() > deadline
        )
        if (run := _solved(script, until, {})).solved:
            run = _judged(run, query, script, script.setup.getSolutionPath())
        return run._replace(solved=run.solved and run.length <= threshold)


def median(runs: Sequence[ScriptRun], field: str = "checks") -> float:
    return float(np.median([getattr(run, field) for run in runs]))


def comparison(rows: Mapping[str, Sequence[ScriptRun]]) -> Figures:
    """Return three tables of runs on the same queries, among which are ``STOCK`` and ``CHEAP``."""
    paths = {name: _paths(runs, rows[STOCK]) for name, runs in rows.items()}
    checks = {name: _costs(runs, rows, "checks", 1) for name, runs in rows.items()}
    times = {name: _costs(runs, rows, "seconds", 1e3) for name, runs in rows.items()}
    tables = {"paths": paths, "checks": checks, "milliseconds": times}
    return {title: {"variants": table} for title, table in tables.items()}


def _paths(runs: Sequence[ScriptRun], stock: Sequence[ScriptRun]) -> Figures:
    solved = [run for run in runs if run.solved]
    both = [(a.length, b.length) for a, b in zip(runs, stock, strict=True) if a.solved and b.solved]
    return {
        "queries": len(runs),
        "solved": len(solved),
        "invalid": sum(run.invalid for run in runs),
        "length_to_stock": float(np.divide(*np.sum(both, axis=0))) if both else None,
        "floor": median(solved, "floor") if solved else None,
    }


def _costs(
    runs: Sequence[ScriptRun], rows: Mapping[str, Sequence[ScriptRun]], field: str, scale: float
) -> Figures:
    """Return checks or times, and the gains: a baseline's figure divided by this row's."""
    spent, stock = (np.array([getattr(run, field) for run in row]) for row in (runs, rows[STOCK]))
    middle, tail = np.quantile(spent, (0.5, 0.9)).tolist()
    return {
        "solving": scale * median(runs, f"solve_{field}"),
        "simplifying": scale * median(runs, f"simplify_{field}"),
        "median": scale * middle,
        "p90": scale * tail,
        "gain_median": median(rows[STOCK], field) / middle,
        "gain_p90": float(np.quantile(stock, 0.9) / tail),
        "gain_mean": float(stock.mean() / spent.mean()),
        "gain_on_cheap": median(rows[CHEAP], field) / middle,
        "gain_on_solving": median(rows[STOCK], f"solve_{field}") / middle,
    }

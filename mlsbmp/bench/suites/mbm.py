"""MotionBenchMaker's arm problems, beside OMPL's RRTConnect and simplifier on python-fcl."""

import collections
import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from time import perf_counter
from typing import Annotated

import numpy as np
from rich.console import Console
from typer import Option

from mlsbmp._support import files
from mlsbmp._support.progress import track
from mlsbmp.bench.command import Data, chosen, suite
from mlsbmp.bench.mbm_problems import read_problems, robots_in
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, Variant, timed_plan
from mlsbmp.bench.scripts import arm_script
from mlsbmp.bench.tables import new_table
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import INVALID, Outcome
from mlsbmp.geometry.shapes import Primitive
from mlsbmp.planners.core.query import STAGES
from mlsbmp.problem.base import Problem
from mlsbmp.registry import PLANNERS
from mlsbmp.result import FORMAT_VERSION, Stats, Status
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.verify.check import check

STOCK, CROWDED = "stock", "clearance-rrt-x10"
"""The python-fcl baseline, and ``clearance-rrt`` among ten times the obstacles."""

_DEFAULT_PLANNERS = ["clearance-rrt", "rrt-connect", CROWDED, STOCK]


def _run_stock(case: Case, limit: float, seed: int) -> Outcome:
    """Plan and simplify as a stock script would. Its setup and our proof are not timed."""
    problem = case.problem
    checker = FclChecker(problem.robot, problem.scene)
    with seeded(seed + case.number):
        setup = arm_script(problem.space.bounds, problem.start, problem.goal, checker.is_free)
        setup.setup()
        began = perf_counter()
        setup.solve(limit)
        searched, solved = perf_counter(), setup.haveExactSolutionPath()
        if solved:
            setup.simplifySolution()
        ended = perf_counter()
    stages = {"search": searched - began, "shortcut": ended - searched}
    stats = Stats(ended - began, 0, checker.calls, stages=stages)
    if not solved:
        return Outcome(Status.TIMEOUT, stats.seconds, "no path found", stats=stats)
    path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    fault = check(problem.robot, problem.scene, path)
    status, message = (INVALID, fault.reason) if fault else (Status.SOLVED, "")
    return Outcome(status, stats.seconds, message, setup.getSolutionPath().length(), stats, path)


def _run_crowded(case: Case, limit: float, seed: int) -> Outcome:
    """Put nine slightly smaller shapes in each obstacle: as free as before, and all in the way."""
    scene = case.problem.scene.copy()
    for body in case.problem.scene.bodies:
        if not isinstance(shape := body.shape, Primitive):
            raise InputError(f"{CROWDED} takes primitives only, and {body.name!r} is a mesh")
        for scale in np.linspace(0.99, 0.91, 9).tolist():
            x, y, z = (scale * side for side in shape.half)
            scene.add(replace(body, shape=Primitive(shape.kind, (x, y, z), scale * shape.rounding)))
    crowded = Case(replace(case.problem, scene=scene), case.number)
    return timed_plan(crowded, limit, seed, planner="clearance-rrt")


def run_all(planner: str, problems: Mapping[str, Problem], runner: SuiteRunner) -> list[Outcome]:
    """Run a planner once on each problem. FCL judges afterwards, when it slows no planner."""
    cases = {name: Case(problem, k) for k, (name, problem) in enumerate(problems.items())}
    special: dict[str, Variant] = {STOCK: _run_stock, CROWDED: _run_crowded}
    variant = special.get(planner, functools.partial(timed_plan, planner=planner))
    judged, runs = [], runner.run(cases, {planner: variant})[planner]
    for problem, run in track(list(zip(problems.values(), runs, strict=True)), "Judging"):
        free = FclChecker(problem.robot, problem.scene).path_free(run.path)
        judged.append(replace(run, extra={"collides": not free}))
    return judged


def _summary(runs: Sequence[Outcome], baseline: Sequence[Outcome] | None) -> Figures:
    """Return a planner's figures. Failures count with the time that they took."""
    stats, paths = [run.stats for run in runs], [run.path for run in runs if len(run.path)]
    lengths = [float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum()) for path in paths]
    figures: Figures = {
        "problems": len(runs),
        "solved": len(lengths),
        "collides": sum(run.extra["collides"] for run in runs),
        "mean_length": math.fsum(lengths) / len(lengths) if lengths else None,
        "repaired": sum(s.repairs > 0 for s in stats),
        "fell_back": sum(s.fallbacks > 0 for s in stats),
        "exact_checks": sum(s.exact_checks for s in stats),
        "total_seconds": math.fsum(run.seconds for run in runs),
    }
    for name, share in (("median", 0.5), ("p95", 0.95)):
        seconds = float(np.quantile([run.seconds for run in runs], share))
        stock = np.quantile([run.seconds for run in baseline], share) if baseline else None
        figures[f"{name}_seconds"] = seconds
        figures[f"{name}_speedup"] = None if stock is None else float(stock / seconds)
    for name, average in (("median", np.median), ("mean", np.mean)):
        figures[f"{name}_stages"] = {
            stage: float(average([s.stages.get(stage, 0.0) for s in stats])) for stage in STAGES
        }
    return figures


def summaries(runs: Mapping[str, list[Outcome]]) -> Figures:
    """Return each planner's figures on the same problems, with its speed-up over ``stock``."""
    return {planner: _summary(row, runs.get(STOCK)) for planner, row in runs.items()}


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.{3 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def print_summaries(tables: Figures) -> None:
    """Print ``summaries``, each under its title."""
    times = "median\nms", "p95\nms", "median\nspeed-up", "p95\nspeed-up"
    by_stage = "Median ms by stage, and queries that needed help"
    for title, figures in tables.items():
        totals = new_table(title, "planner", "solved", "collide", "mean\nlength", *times)
        stages = new_table(by_stage, "planner", *STAGES, "repaired", "fell\nback")
        for planner, row in figures.items():
            solved = f"{row['solved']}/{row['problems']}"
            length = f"{row['mean_length']:.2f}" if row["solved"] else ""
            seconds = (_ms(row[f"{at}_seconds"]) for at in ("median", "p95"))
            gains = (f"{x:,.0f}x" if x else "" for x in (row["median_speedup"], row["p95_speedup"]))
            totals.add_row(planner, solved, str(row["collides"]), length, *seconds, *gains)
            medians = (_ms(x) if x else "" for x in row["median_stages"].values())
            stages.add_row(planner, *medians, str(row["repaired"]), str(row["fell_back"]))
        Console().print(totals, stages)
        if stock := figures.get(STOCK):
            each = stock["total_seconds"] / max(stock["exact_checks"], 1) * 1e6
            print(f"stock: OMPL's RRTConnect and simplifier on python-fcl, {each:.0f} us a state.")
        print("collide: paths in which FCL finds a contact.\n")


def _write_path(problem: Problem, run: Outcome, file: Path) -> None:
    """Write a run's path for ``mlsbmp check``, with the run's status: the stock one may collide."""
    content = {"format_version": FORMAT_VERSION, "solved": run.solved, "status": run.status}
    content |= {"message": run.message, "cost": run.cost if run.solved else None}
    content |= {"joint_names": problem.robot.joint_names, "held": dict(problem.robot.held)}
    content |= {"stats": asdict(run.stats), "waypoints": run.path.tolist()}
    files.write(file, (json.dumps(content, indent=2) + "\n").encode())


@suite(time_limit=10.0, show=print_summaries)
def command(
    runner: SuiteRunner,
    data: Data,
    robot: Annotated[list[str] | None, Option(help="Only this robot. Repeatable.")] = None,
    scenario: Annotated[list[str] | None, Option(help="Only this scenario. Repeatable.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Problems from each scenario.")] = None,
    planner: Annotated[
        list[str], Option(help="'stock' is OMPL with python-fcl. Repeatable.")
    ] = _DEFAULT_PLANNERS,
    paths: Annotated[Path | None, Option(help="Write each path under this folder.")] = None,
) -> Figures:
    """Run the MotionBenchMaker arm problems. The stock baseline takes most of the time."""
    chosen("planner", planner, [STOCK, CROWDED, *PLANNERS])
    robots = robot or robots_in(data)
    sets = {name: read_problems(data, name, scenario or (), limit) for name in robots}
    figures, pooled = {}, collections.defaultdict[str, list[Outcome]](list)
    for name, problems in sets.items():
        named = {f"{name}/{key}": problem for key, problem in problems.items()}
        found = {method: run_all(method, named, runner) for method in planner}
        figures[name] = summaries(found)
        for method, runs in found.items():
            pooled[method] += runs
            for (key, problem), run in zip(named.items(), runs, strict=True):
                if paths and len(run.path):
                    _write_path(problem, run, paths / method.replace(":", "-") / f"{key}.json")
    return figures | ({"all robots": summaries(pooled)} if len(sets) > 1 else {})

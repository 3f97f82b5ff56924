"""Plain OMPL scripts, before and after the one line ``attach(setup)``."""

import functools
import itertools
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

import mlsbmp
from mlsbmp._support import extras
from mlsbmp.bench import script_runs
from mlsbmp.bench.arm_scripts import FclArm, MujocoArm, arm_queries, cell_queries
from mlsbmp.bench.body_scripts import body_queries
from mlsbmp.bench.command import chosen, suite
from mlsbmp.bench.mbm_problems import read_problems, read_robot
from mlsbmp.bench.runner import Case, Figures, SuiteRunner
from mlsbmp.bench.script_runs import CHEAP, STOCK, ScriptRun, comparison, median
from mlsbmp.bench.scripts import ScriptQuery
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import INVALID, Outcome, group_of
from mlsbmp.result import Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.viz.checks_picture import draw_checks
from mlsbmp.viz.saving import picture_format

Cases = dict[str, Case]
Rows = dict[str, list[ScriptRun]]

PARTS = ("arms", "mujoco", "experience", "bodies", "optimal")
_PLANNERS = {"RRTConnect": "RRTConnect", "ours": None}  # What the script sets, by the row's name.
_ROBOTS = ["panda", "ur5"]
_OFF = ", learning off"
_LAST = 5  # An experience is judged on this many queries of each scenario.
_MESHES, _CHEAP_SCENES = ("clutter", "window", "piano"), ("cheap-se3", "cheap-plane", "cheap-slit")
_MORE_IF_CHEAP = 10  # Times the queries: a difference of a tenth shows only in many.
_ARM_BUDGET, _PLANE_BUDGET = 10_000, 5_000  # Checks that a stock optimal planner gets.


def _packed(runs: Sequence[ScriptRun]) -> Outcome:
    """Return runs as one outcome, which the runner can store. Its status is the first's."""
    first = runs[0]
    status = INVALID if first.invalid else Status.SOLVED if first.solved else Status.TIMEOUT
    extra = {f"{key} {k}": x for k, run in enumerate(runs) for key, x in run._asdict().items()}
    stats = Stats(first.seconds, exact_checks=first.checks)
    cost = first.length if status == Status.SOLVED else math.inf
    return Outcome(status, first.seconds, "", cost, stats, extra=extra)


def _unpacked(outcome: Outcome, k: int = 0) -> ScriptRun:
    return ScriptRun._make(outcome.extra[f"{key} {k}"] for key in ScriptRun._fields)


def _stock(case: Case, limit: float, seed: int) -> Outcome:
    return _packed(script_runs.run_stock(case.problem, limit, seed + case.number))


def _attached(row: str, case: Case, limit: float, seed: int) -> Outcome:
    options = {"experience": mlsbmp.Experience(capacity=0)} if row.endswith(_OFF) else {}
    planner, seed = _PLANNERS[row.removesuffix(_OFF)], seed + case.number
    return _packed([script_runs.run_attached(case.problem, planner, limit, seed, **options)])


def _cases(queries: Mapping[str, ScriptQuery]) -> Cases:
    return {name: Case(query, k) for k, (name, query) in enumerate(queries.items())}


def _scenarios(cases: Cases) -> dict[str, list[str]]:
    return {scenario: list(names) for scenario, names in itertools.groupby(cases, group_of)}


def _last(cases: Cases, count: int) -> Cases:
    """Return the last cases of each scenario."""
    return {name: cases[name] for names in _scenarios(cases).values() for name in names[-count:]}


def _first_queries(
    runner: SuiteRunner, part: str, cases: Cases, attached: Sequence[str], stock: bool = True
) -> Rows:
    """Run each case on a fresh setup. Runs that are stored under ``part`` are not made again."""
    variants: dict[str, Any] = {STOCK: _stock} if stock else {}
    variants |= {f"attach, {row}": functools.partial(_attached, row) for row in attached}
    outcomes = runner.run(cases, variants, part)
    rows = {name: [*map(_unpacked, row)] for name, row in outcomes.items()}
    if not stock:
        return rows
    return {STOCK: rows[STOCK], CHEAP: [_unpacked(run, 1) for run in outcomes[STOCK]]} | rows


def _pooled(groups: Sequence[Rows]) -> Rows:
    return {name: [run for rows in groups for run in rows[name]] for name in groups[0]}


def _tables(runner: SuiteRunner, groups: Mapping[str, Cases], pool: Sequence[str]) -> Figures:
    """Compare first queries in each group of cases, and in some of the groups together."""
    attached = [*_PLANNERS, "RRTConnect" + _OFF]
    rows = {name: _first_queries(runner, name, cases, attached) for name, cases in groups.items()}
    if len(pool) > 1:
        rows[" and ".join(pool)] = _pooled([rows[name] for name in pool])
    figures = {name: comparison(runs) for name, runs in rows.items()}
    for name, runs in rows.items():  # The simplifier does little but check.
        checks = sum(run.simplify_checks for run in runs[STOCK])
        seconds = sum(run.simplify_seconds for run in runs[STOCK])
        figures[name]["paths"]["microseconds_a_check"] = 1e6 * seconds / checks if checks else None
    return figures


def _in_order(planner: str | None, most: int, case: Case, limit: float, seed: int) -> Outcome:
    """Run a scenario with one experience, and then other queries with a copy of it each.

    The time limit is for all of ``most`` queries, so that the runner sees no hang in a long run.
    """
    (sequence, others), experience = case.problem, mlsbmp.Experience()

    def run(case: Case, known: Any) -> ScriptRun:
        query, number = case.problem, seed + case.number
        return script_runs.run_attached(query, planner, limit / most, number, experience=known)

    runs = [run(case, experience) for case in sequence]
    with tempfile.TemporaryDirectory() as folder:
        experience.save(file := Path(folder) / "experience.safetensors")
        return _packed(runs + [run(case, mlsbmp.load_model(file)) for case in others])


def _experience(runner: SuiteRunner, robot: str, cases: Cases) -> tuple[Rows, Rows, dict]:
    """Return the rows on the last queries, those of another scene, and all checks in order."""
    last, scenarios = _last(cases, _LAST), _scenarios(cases)
    if len(scenarios) < 2:
        raise InputError(f"the part experience needs two scenarios; {robot} has {[*scenarios]}")
    rows = _first_queries(runner, robot, last, [*_PLANNERS, *(row + _OFF for row in _PLANNERS)])
    fresh = _first_queries(runner, robot, cases, [*_PLANNERS], stock=False)
    orders = [[cases[name] for name in names] for names in scenarios.values()]
    following = [order[-_LAST:] for order in orders[1:] + orders[:1]]
    jobs = dict(zip(scenarios, map(Case, zip(orders, following, strict=True)), strict=True))
    most = max(map(len, orders)) + _LAST
    variants = {row: functools.partial(_in_order, name, most) for row, name in _PLANNERS.items()}
    limit = runner.time_limit * most
    foreign: Rows = {}
    curves = {}
    for row, outcomes in runner.run(jobs, variants, f"{robot}-in-order", limit=limit).items():
        kept, moved = [], []
        for outcome, order, others in zip(outcomes, orders, following, strict=True):
            kept.append([_unpacked(outcome, k) for k in range(len(order))])
            moved += [_unpacked(outcome, len(order) + k) for k in range(len(others))]
        anew = fresh[f"attach, {row}"]
        rows[f"attach, {row}, experience"] = [run for runs in kept for run in runs[-_LAST:]]
        foreign[f"{row}, fresh"] = [anew[case.number] for others in following for case in others]
        foreign[row] = moved
        curves[f"{row}, one experience"] = kept
        curves[f"{row}, a fresh one each query"] = [[anew[c.number] for c in o] for o in orders]
    return rows, foreign, curves


def _foreign_table(rows: Rows) -> Figures:
    table = {}
    for name in _PLANNERS:
        runs, fresh = rows[name], rows[f"{name}, fresh"]
        table[f"attach, {name}"] = {
            "queries": len(runs),
            "solved": sum(run.solved for run in runs),
            "solved_fresh": sum(run.solved for run in fresh),
            "invalid": sum(run.invalid for run in runs),
            "checks_to_fresh": median(runs) / median(fresh),
            "time_to_fresh": median(runs, "seconds") / median(fresh, "seconds"),
        }
    return {"variants": table}


def _experiences(runner: SuiteRunner, arms: Mapping[str, Cases], plot: Path | None) -> Figures:
    found = {robot: _experience(runner, robot, cases) for robot, cases in arms.items()}
    lasts, foreigns, curves = zip(*found.values(), strict=True)
    figures = {robot: comparison(rows) for robot, rows in zip(arms, lasts, strict=True)}
    last = _pooled(lasts)
    if len(arms) > 1:
        figures[" and ".join(arms)] = comparison(last)
    if plot:
        lines = {}
        for name in curves[0]:
            by_query = itertools.zip_longest(*(runs for curve in curves for runs in curve[name]))
            lines[name] = [median([*filter(None, runs)]) for runs in by_query]
        levels = {name: median(last[name]) for name in (STOCK, CHEAP, f"attach, RRTConnect{_OFF}")}
        if solved := [run for run in last["attach, RRTConnect, experience"] if run.solved]:
            levels["the final path alone"] = median(solved, "floor")
        draw_checks(lines, levels, plot)
    return figures | {"from another scenario": _foreign_table(_pooled(foreigns))}


def _stock_optimal(planner: str, budget: int, case: Case, limit: float, seed: int) -> Outcome:
    query, seed = case.problem, seed + case.number
    return _packed([script_runs.run_stock_optimal(query, planner, budget, limit, seed)])


def _attached_optimal(planner: str, budget: int, case: Case, limit: float, seed: int) -> Outcome:
    goal = budget, case.target, limit, seed + case.number
    return _packed([script_runs.run_attached_optimal(case.problem, planner, *goal)])


def _optimal(runner: SuiteRunner, name: str, cases: Cases, planner: str, budget: int) -> Figures:
    """Return the checks for an equal cost. An attached run that misses the cost has no gain."""

    def run(variant: Any, on: Cases, checks: int) -> dict[str, ScriptRun]:
        label = variant.__name__.strip("_")
        variants = {label: functools.partial(variant, planner, checks)}
        outcomes = runner.run(on, variants, f"{name}-{planner}-{label}")[label] if on else []
        return dict(zip(on, map(_unpacked, outcomes), strict=True))

    stock = {key: done for key, done in run(_stock_optimal, cases, budget).items() if done.solved}
    targets = {key: replace(cases[key], target=done.length) for key, done in stock.items()}
    before, after = [*stock.values()], [*run(_attached_optimal, targets, 2 * budget).values()]
    gains = [a.checks / b.checks if b.solved else 0.0 for a, b in zip(before, after, strict=True)]
    return {
        "queries": len(cases),
        "stock_solved": len(before),
        "cost_reached": sum(done.solved for done in after),
        "invalid": sum(done.invalid for done in after),
        "stock_checks": median(before) if gains else None,
        "attached_checks": median(after) if gains else None,
        "median_gain": float(np.median(gains)) if gains else None,
        "stock_ms": 1e3 * median(before, "seconds") if gains else None,
        "attached_ms": 1e3 * median(after, "seconds") if gains else None,
    }


def _optimals(runner: SuiteRunner, panda: Robot, queries: int) -> Figures:
    # On MotionBenchMaker's problems, stock RRTstar seldom has any path within such a budget.
    cell = _cases(cell_queries(panda, math.ceil(queries / 2), runner.seed))
    plane = _cases(body_queries("polygons", queries, runner.seed))
    sets = ("panda", cell, _ARM_BUDGET), ("polygons", plane, _PLANE_BUDGET)
    pairs = itertools.product(sets, ("RRTstar", "BITstar"))
    rows = {f"{n}, {p}": _optimal(runner, n, on, p, budget) for (n, on, budget), p in pairs}
    return {"variants": rows}


def _bodies(runner: SuiteRunner, queries: int) -> Figures:
    counts = dict.fromkeys([*_MESHES, "thin-wall"], queries)
    counts |= dict.fromkeys(_CHEAP_SCENES, _MORE_IF_CHEAP * queries)
    groups = {scene: _cases(body_queries(scene, n, runner.seed)) for scene, n in counts.items()}
    return _tables(runner, groups, _MESHES)


@suite(time_limit=10.0)
def command(
    runner: SuiteRunner,
    data: Annotated[Path | None, Option(envvar="MLSBMP_DATA", help="The public data.")] = None,
    part: Annotated[list[str] | None, Option(help=f"{', '.join(PARTS)}. Repeatable.")] = None,
    robot: Annotated[list[str], Option(help="An arm of the data. Repeatable.")] = _ROBOTS,
    limit: Annotated[int, Option(min=1, help="First queries from each arm scenario.")] = 10,
    queries: Annotated[int, Option(min=1, help="Queries for each generated scene.")] = 30,
    plot: Annotated[Path | None, Option(help="Draw an experience's checks by query here.")] = None,
) -> Figures:
    """Count a script's checks and time with and without attach, which is inside the timed part."""
    parts = chosen("part", part, PARTS)
    if plot:
        picture_format(plot)
        if "experience" not in parts:
            raise InputError("--plot draws the part experience; add --part experience")
    if "mujoco" in parts:
        extras.imported("mujoco")
    if data is None and {*parts} != {"bodies"}:
        raise InputError("the arms need --data; only --part bodies runs without it")
    folder = data or Path()
    problems = functools.cache(functools.partial(read_problems, folder))

    @functools.cache
    def arms(checker: Any) -> dict[str, Cases]:
        return {name: _cases(arm_queries(problems(name), checker)) for name in robot}

    def first_queries(checker: Any, count: int, suffix: str = "") -> Figures:
        groups = {name + suffix: _last(cases, count) for name, cases in arms(checker).items()}
        return _tables(runner, groups, [*groups])

    measures = {
        "arms": lambda: first_queries(FclArm, limit),
        "mujoco": lambda: first_queries(MujocoArm, math.ceil(limit / 2), "-mujoco"),
        "experience": lambda: _experiences(runner, arms(FclArm), plot),
        "bodies": lambda: _bodies(runner, queries),
        "optimal": lambda: _optimals(runner, read_robot(folder, "panda"), queries),
    }
    return {name: measures[name]() for name in parts}

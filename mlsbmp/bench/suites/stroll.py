"""Edge checks of the lazy roadmap planners: on images of obstacles, and for an arm under FCL."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.bench.command import MODELS, Data, Effort, Models, chosen, suite
from mlsbmp.bench.map_queries import files_in
from mlsbmp.bench.mbm_problems import read_robot
from mlsbmp.bench.models import ModelCache
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, milliseconds, numbered, timed_plan
from mlsbmp.bench.scripts import timed_solve
from mlsbmp.bench.work_cell import WorkCell
from mlsbmp.bridge.stock import seeded
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.lazy.loop import RULES
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.maps.map import Map
from mlsbmp.planners.ompl_classes import LazyPRM, StrOLL
from mlsbmp.problem.base import Problem
from mlsbmp.result import Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.training.recipes.stroll.recipe import oracles_checks
from mlsbmp.training.recipes.stroll.worlds import world_of

FIXED, IMITATION, STOCK = RULES[:3], "stroll, imitation", "OMPL RRTConnect"
_LIMIT, _CELL_WORLDS, _FIXED_QUERIES, _DRAWS = 30.0, 160, 4, 200


def _selectors(models: ModelCache, name: str, source: Any) -> dict[str, Any]:
    """Return the fixed rules, and policies learned in both ways on the same roadmap."""
    found: dict[str, Any] = {rule: rule for rule in RULES}
    for learning in ("imitation", "q-learning"):
        label, options = f"stroll {name} {learning}", {"learning": learning}
        policy = models.model(EdgePolicy.name, label, 4000, 400, source, options=options)
        found[f"stroll, {learning}"] = policy
    found["stroll, shipped"] = EdgePolicy.shipped()
    found["random"] = SimpleNamespace(score=lambda features: np.sin(1e4 * features.sum(axis=1)))
    return found


def _table(found: Mapping[str, list[Outcome]]) -> Figures:
    """Compare on the problems that have a path. A cost is optimal if forward gets the same."""
    known = [k for k, run in enumerate(found["forward"]) if run.status != Status.NO_PATH]
    rows: dict[str, Any] = {}
    for name, row in found.items():
        runs, lazy = [row[k] for k in known], name != STOCK
        same = (math.isclose(row[k].cost, found["forward"][k].cost, rel_tol=1e-9) for k in known)
        rows[name] = {
            "solved": sum(run.solved for run in runs),
            "optimal": sum(same) if lazy else None,
            "mean_edges": float(np.mean([run.stats.iterations for run in runs])) if lazy else None,
            "mean_ms": float(milliseconds(runs).mean()),
            "median_ms": float(np.median(milliseconds(runs))),
            "mean_length": float(np.mean([run.cost for run in runs if run.solved])),
        }
    fewest = min(rows[rule]["mean_edges"] for rule in FIXED)
    for row in rows.values():
        row["edges_saved"] = row["mean_edges"] and 1 - row["mean_edges"] / fewest
    return {"variants": rows, "problems": len(known)}


def _corner_to_corner(folder: Path) -> list[Problem]:
    worlds = map(Map.load, files_in(folder, "*.png"))
    return [Problem.on_map(w, (0.5, w.height - 0.5), (w.width - 0.5, 0.5)) for w in worlds]


def _on_map(selector: Any, policy: EdgePolicy, case: Case, limit: float, seed: int) -> Outcome:
    options: dict[str, Any] = {"planner": "stroll", "edge_selector": selector}
    if isinstance(selector, str):
        options = {"planner": "lazy-prm", "parameters": {"selector": selector}}
    return timed_plan(case, limit, seed, roadmap=policy.roadmap, **options)


def on_maps(data: Path, families: list[str], models: ModelCache, runner: SuiteRunner) -> Figures:
    """Train on each family's training maps, and plan on its validation maps."""
    folders, tables = {folder.name: folder for folder in files_in(data, "mp201/*/")}, {}
    for name in chosen("family", families, folders):
        selectors = _selectors(models, name, _corner_to_corner(folders[name] / "train"))
        policy = selectors[IMITATION]
        variants = {key: functools.partial(_on_map, selectors[key], policy) for key in selectors}
        other = [*folders][[*folders].index(name) - 1]
        wrong = _selectors(models, other, _corner_to_corner(folders[other] / "train"))[IMITATION]
        variants["stroll, of another family"] = functools.partial(_on_map, wrong, wrong)
        cases = numbered(_corner_to_corner(folders[name] / "validation"), name)
        tables[name] = _table(runner.run(cases, variants, name, limit=_LIMIT))
    return tables


def _in_script(
    cell: WorkCell, selector: Any, policy: EdgePolicy, case: Case, limit: float, seed: int
) -> Outcome:
    """Time ``solve`` of a user's script, until its first path."""
    poses, ends = case.problem
    cell.checker.move(poses)
    with seeded(seed + case.number):
        setup = cell.script(*ends)
        if selector is not None:
            kind = LazyPRM if isinstance(selector, str) else StrOLL
            options: dict[str, Any] = {"roadmap": policy.roadmap, "seed": seed, "simplify": False}
            setup.setPlanner(kind(setup.getSpaceInformation(), selector, **options))
        seconds = timed_solve(setup, limit)
    stats = Stats() if selector is None else setup.getPlanner().stats
    if not setup.haveExactSolutionPath():
        return Outcome(Status.TIMEOUT, seconds, stats=stats)
    return Outcome(Status.SOLVED, seconds, "", setup.getSolutionPath().length(), stats)


def _queries(cell: WorkCell, seed: list[int], count: int, fixed: Any) -> list[Any]:
    """Return arrangements, each with free ends that no straight line joins."""
    rng, found, checker = np.random.default_rng(seed), list[Any](), cell.checker
    for _ in range(_DRAWS * count):
        checker.move(poses := cell.draw_poses(rng))
        ends = np.array(cell.draw_query(rng)) if fixed is None else fixed
        if all(map(checker.is_free, ends)) and not checker.path_free(ends, 0.05):
            found.append((poses, ends))
        if len(found) == count:
            break
    return found


def _in_cell(
    cell: WorkCell, name: str, fixed: Any, count: int, models: ModelCache, runner: SuiteRunner
) -> tuple[dict[str, list[Outcome]], list[int]]:
    """Return each selector's outcomes, and the oracle's checks."""

    def problems(queries: list[Any]) -> list[Problem]:
        return [Problem.for_arm(cell.robot, cell.scene(poses), *ends) for poses, ends in queries]

    def training_problems() -> list[Problem]:
        return problems(_queries(cell, [runner.seed, 0], _CELL_WORLDS, fixed))

    selectors = _selectors(models, name, training_problems)
    policy, tests = selectors[IMITATION], _queries(cell, [runner.seed, 1], count, fixed)
    rivals = selectors | {STOCK: None}
    variants = {key: functools.partial(_in_script, cell, rivals[key], policy) for key in rivals}
    found = runner.run(numbered(tests, name), variants, name, limit=_LIMIT)
    solved = (p for p, run in zip(problems(tests), found["forward"], strict=True) if run.solved)
    return found, [oracles_checks(world_of(p), policy.roadmap, runner.seed) for p in solved]


def in_work_cell(robot: Robot, count: int, models: ModelCache, runner: SuiteRunner) -> Figures:
    """Train on our own geometry, and plan in new arrangements behind the python-fcl checker.

    In the paper a policy is for one start and goal. The first table pools several such.
    """
    cell, tables = WorkCell(robot), {}
    fixed = [ends for _, ends in _queries(cell, [runner.seed, 2], _FIXED_QUERIES, None)]
    share = math.ceil(count / len(fixed))
    one = [_in_cell(cell, f"query-{k}", e, share, models, runner) for k, e in enumerate(fixed)]
    many = [_in_cell(cell, "any-query", None, count, models, runner)]
    for title, parts in {"arm, one query": one, "arm, any query": many}.items():
        found, checks = zip(*parts, strict=True)
        pooled = {name: [run for runs in found for run in runs[name]] for name in found[0]}
        saved = [_table(runs)["variants"][IMITATION]["edges_saved"] for runs in found]
        tables[title] = _table(pooled) | {
            "oracle's mean edges": float(np.concatenate(checks).mean()),
            "saved by imitation": {str(k): share for k, share in enumerate(saved)},
        }
    return tables


@suite()
def command(
    runner: SuiteRunner,
    data: Data,
    family: Annotated[list[str] | None, Option(help="One of mp201, or arm. Repeatable.")] = None,
    models: Models = MODELS,
    queries: Annotated[int, Option(min=1, help="For the arm.")] = 100,
    effort: Effort = 1.0,
) -> Figures:
    """Count the edges that each selector checks on a lazy roadmap, and time it under python-fcl."""
    cache, figures = ModelCache(models, effort, runner.seed), Figures()
    if (maps := [name for name in family or () if name != "arm"]) or not family:
        figures |= on_maps(data, maps, cache, runner)
    if not family or "arm" in family:
        figures |= in_work_cell(read_robot(data, "panda"), queries, cache, runner)
    return figures

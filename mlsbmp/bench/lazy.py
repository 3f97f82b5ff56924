"""Edge checks of the lazy roadmap planners: on images of obstacles, and for an arm under FCL."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bench.race import planned
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.bench.trained import ModelCache
from mlsbmp.bench.work_cell import WorkCell
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError, unknown
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.lazy.loop import RULES
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.maps.map import Map
from mlsbmp.planners.ompl_lazy import LazyPRM, StrOLL
from mlsbmp.problem.base import Problem
from mlsbmp.result import Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.training.recipes.stroll.recipe import oracles_checks
from mlsbmp.training.recipes.stroll.worlds import world_of

FIXED, IMITATION, STOCK = RULES[:3], "stroll, imitation", "OMPL RRTConnect"
_LIMIT, _CELL_WORLDS, _FIXED_QUERIES, _DRAWS = 30.0, 160, 4, 200


def _selectors(shelf: ModelCache, name: str, source: Any, **options: Any) -> dict[str, Any]:
    """Return the rules, and the policies of both kinds. Those have the same roadmap."""
    found: dict[str, Any] = {rule: rule for rule in RULES}
    for learning in ("imitation", "q-learning"):
        own = {"learning": learning, **options}
        label = f"stroll {name} {learning}"
        found[f"stroll, {learning}"] = shelf.model(
            EdgePolicy.name, label, 4000, 400, source, options=own
        )
    found["stroll, shipped"] = EdgePolicy.shipped()
    found["random"] = SimpleNamespace(score=lambda features: np.sin(1e4 * features.sum(axis=1)))
    return found


def _table(found: Mapping[str, list[Outcome]]) -> dict[str, Any]:
    """Compare on the problems that have a path. A cost is optimal if forward gets the same."""
    known = [k for k, own in enumerate(found["forward"]) if own.status != Status.NO_PATH]
    rows: dict[str, Any] = {}
    for name, row in found.items():
        own, lazy = [row[k] for k in known], name != STOCK
        same = (math.isclose(row[k].cost, found["forward"][k].cost, rel_tol=1e-9) for k in known)
        rows[name] = {
            "solved": sum(run.solved for run in own),
            "optimal": sum(same) if lazy else None,
            "mean_edges": float(np.mean([run.stats.iterations for run in own])) if lazy else None,
            "mean_ms": 1e3 * float(np.mean([run.seconds for run in own])),
            "median_ms": 1e3 * float(np.median([run.seconds for run in own])),
            "mean_length": float(np.mean([run.cost for run in own if run.solved])),
        }
    fewest = min(rows[rule]["mean_edges"] for rule in FIXED)
    for row in rows.values():
        row["edges_saved"] = row["mean_edges"] and 1 - row["mean_edges"] / fewest
    return {"variants": rows, "problems": len(known)}


def _corner_to_corner(folder: Path) -> list[Problem]:
    worlds = [Map.load(file) for file in sorted(folder.glob("*.png"))]
    if not worlds:
        raise InputError(f"{folder}: holds no images; see docs/reference/benchmarks.md")
    sizes = [world.occupancy.shape for world in worlds]
    return [
        Problem.on_map(world, (0.5, height - 0.5), (width - 0.5, 0.5))
        for world, (height, width) in zip(worlds, sizes, strict=True)
    ]


def _on_map(selector: Any, policy: EdgePolicy, case: Case, limit: float, seed: int) -> Outcome:
    options: dict[str, Any] = {"planner": "stroll", "edge_selector": selector}
    if isinstance(selector, str):
        options = {"planner": "lazy-prm", "parameters": {"selector": selector}}
    return planned(case, limit, seed, roadmap=policy.roadmap, **options)


def on_maps(
    data: Path, families: list[str] | None, shelf: ModelCache, site: SuiteRunner
) -> dict[str, Any]:
    """Train on each family's training maps, and plan on its validation maps."""
    folders = {own.name: own for own in sorted(data.glob("mp201/*/"))}
    if not folders:
        raise InputError(f"{data}: has no mp201 folder; see docs/reference/benchmarks.md")
    tables = {}
    for name in families or folders:
        if name not in folders:
            raise unknown("family", name, folders)
        selectors = _selectors(shelf, name, _corner_to_corner(folders[name] / "train"))
        problems = _corner_to_corner(folders[name] / "validation")
        runners = {
            label: functools.partial(_on_map, own, selectors[IMITATION])
            for label, own in selectors.items()
        }
        other = [*folders][[*folders].index(name) - 1]
        wrong = _selectors(shelf, other, _corner_to_corner(folders[other] / "train"))[IMITATION]
        runners["stroll, of another family"] = functools.partial(_on_map, wrong, wrong)
        cases = {f"{name}/{k}": Case(own, k) for k, own in enumerate(problems)}
        tables[name] = _table(site.run(cases, runners, _LIMIT, [shelf.seed], name))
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
        setup.setup()
        began = perf_counter()
        setup.solve(ob.timedPlannerTerminationCondition(limit))
        seconds = perf_counter() - began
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
    cell: WorkCell, name: str, fixed: Any, count: int, shelf: ModelCache, site: SuiteRunner
) -> tuple[dict[str, list[Outcome]], list[int]]:
    """Return each selector's outcomes, and the oracle's checks."""

    def problems(queries: list[Any]) -> list[Problem]:
        return [Problem.for_arm(cell.robot, cell.scene(poses), *ends) for poses, ends in queries]

    selectors = _selectors(
        shelf, name, lambda: problems(_queries(cell, [shelf.seed, 0], _CELL_WORLDS, fixed))
    )
    policy, tests = selectors[IMITATION], _queries(cell, [shelf.seed, 1], count, fixed)
    runners = {
        label: functools.partial(_in_script, cell, own, policy)
        for label, own in {**selectors, STOCK: None}.items()
    }
    cases = {f"{name}/{k}": Case(own, k) for k, own in enumerate(tests)}
    found = site.run(cases, runners, _LIMIT, [shelf.seed], name)
    solved = (own for own, run in zip(problems(tests), found["forward"], strict=True) if run.solved)
    return found, [oracles_checks(world_of(own), policy.roadmap, shelf.seed) for own in solved]


def in_work_cell(robot: Robot, count: int, shelf: ModelCache, site: SuiteRunner) -> dict[str, Any]:
    """Train on our own geometry, and plan in new arrangements behind the python-fcl checker.

    In the paper a policy is for one start and goal. The first table pools several such.
    """
    cell = WorkCell(robot)
    fixed = [ends for _, ends in _queries(cell, [shelf.seed, 2], _FIXED_QUERIES, None)]
    share = math.ceil(count / len(fixed))
    parts = {
        "arm, one query": [
            _in_cell(cell, f"query-{k}", own, share, shelf, site) for k, own in enumerate(fixed)
        ],
        "arm, any query": [_in_cell(cell, "any-query", None, count, shelf, site)],
    }
    tables = {}
    for title, own in parts.items():
        pooled = {name: [run for found, _ in own for run in found[name]] for name in own[0][0]}
        tables[title] = _table(pooled)
        tables[title]["oracle's mean edges"] = float(
            np.mean([n for _, checks in own for n in checks])
        )
        tables[title]["saved by imitation"] = {
            str(k): _table(found)["variants"][IMITATION]["edges_saved"]
            for k, (found, _) in enumerate(own)
        }
    return tables

"""``Problem.for_body`` beside a stock script on python-fcl, in generated worlds.

Each query has a world of its own. The script is RRTConnect and ``simplifySolution`` with OMPL's
defaults, on two meshes whose trees are built before the clock starts. We get the same meshes, and
the same shapes as boxes. A first query also pays for the distance field of its obstacles' mesh.
"""

import functools
import itertools
from dataclasses import replace
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp import api
from mlsbmp.bench.body_scripts import FclBody, box_triangles
from mlsbmp.bench.body_worlds import WORLDS, BodyWorld
from mlsbmp.bench.command import Queries, chosen, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.bench.scripts import ScriptQuery, timed_solve
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded
from mlsbmp.geometry.se3 import SE3Space
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.scenes.scene import Scene
from mlsbmp.testing.judges import judge

_SHARE = 0.1  # Of the time limit, which our planners get.


@suite(time_limit=20.0)
def command(
    runner: SuiteRunner,
    world: Annotated[list[str] | None, Option(help=f"One of {', '.join(WORLDS)}.")] = None,
    queries: Queries = 30,
) -> Figures:
    """Plan for a rigid body in offices, mazes and walls with holes; we get a tenth of the time."""
    figures = {}
    for name in chosen("world", world, WORLDS):
        rng, rows = np.random.default_rng([runner.seed, *name.encode()]), []
        for seed in range(runner.seed, runner.seed + queries):
            rows.append(_race(*query_in(WORLDS[name](rng), rng), seed, runner.time_limit))
        figures[name] = {"variants": {key: _summary(rows, key) for key in rows[0]}}
    return figures


def as_mesh(name: str, boxes: Array) -> Scene:
    """Return a scene with one mesh, of (n, 2, 3) boxes."""
    corners = box_triangles(*boxes).reshape(-1, 3)
    return Scene().add_mesh(name, (corners, np.arange(len(corners)).reshape(-1, 3)))


def as_boxes(name: str, boxes: Array) -> Scene:
    """Return a scene of (n, 2, 3) boxes."""
    scene = Scene()
    for low, high in boxes:
        scene.add_box(name, high - low, (low + high) / 2)
    return scene


def query_in(world: BodyWorld, rng: np.random.Generator) -> tuple[BodyWorld, Any]:
    """Return a world with a problem between two random free poses."""
    body, scene = as_mesh("body", world.body), as_mesh("walls", world.obstacles)
    upright = [*world.bounds[:, 0], 0, 0, 0, 1]
    validator = Problem.for_body(body, scene, upright, upright, world.bounds).validator()
    drawn = (
        (SE3Space(box, 1.0).sample(1, rng)[0] for _ in itertools.count()) for box in world.ends
    )
    start, goal = [next(itertools.filterfalse(validator.state_fault, states)) for states in drawn]
    return world, Problem.for_body(body, scene, start, goal, world.bounds)


def _race(world: BodyWorld, problem: Any, seed: int, limit: float) -> dict[str, tuple]:
    """Return each planner's seconds, length and whether its path has a contact."""
    rows = {"stock": _stock(world, problem, seed, limit)}
    shapes = as_boxes("body", world.body), as_boxes("walls", world.obstacles)
    boxes: Any = Problem.for_body(*shapes, problem.start, problem.goal, problem.bounds)
    variants: dict[str, tuple[Problem, dict[str, Any]]] = {
        "meshes, first query": (problem, {}),
        "meshes": (problem, {}),
        "boxes, first query": (boxes, {}),
        "boxes": (boxes, {}),
        "boxes, no sliding": (boxes, {"parameters": {"slides": False}}),
        "boxes, no proxy": (boxes, {"planner": "rrt-connect"}),
    }
    for form in (problem, boxes):  # Compiling and the body's fit are paid for once, and not here.
        api.plan(replace(form, scene=as_mesh("floor", world.obstacles[:1])), iterations=1)
    for name, (form, options) in variants.items():
        began = perf_counter()
        result = api.plan(form, time_limit=_SHARE * limit, seed=seed, **options)
        rows[name] = perf_counter() - began, result.cost, bool(judge(form, result))
    return rows


def _stock(world: BodyWorld, problem: Any, seed: int, limit: float) -> tuple[float, float, bool]:
    meshes = box_triangles(*world.body), box_triangles(*world.obstacles)
    checker = functools.partial(FclBody, lambda: meshes)
    with seeded(seed):
        setup, _ = ScriptQuery(
            checker, world.bounds, np.array([problem.start, problem.goal])
        ).script()
        solving, began = timed_solve(setup, limit), perf_counter()
        if not setup.haveExactSolutionPath():
            return solving, np.inf, False
        setup.simplifySolution()
        seconds = solving + perf_counter() - began
    path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    return seconds, problem.space.length(path), bool(problem.validator().fault(path))


def _summary(rows: list[dict[str, tuple]], name: str) -> Figures:
    (seconds, lengths, touching), stock = (
        np.array([r[k] for r in rows]).T for k in (name, "stock")
    )
    both = np.isfinite(lengths + stock[1])
    return {
        "solved": int(np.isfinite(lengths).sum()),
        "touching": int(touching.sum()),
        "median_ms": 1e3 * float(np.median(seconds)),
        "mean_ms": 1e3 * float(seconds.mean()),
        "gain_at_median": float(np.median(stock[0]) / np.median(seconds)),
        "gain_in_mean": float(stock[0].mean() / seconds.mean()),
        "length_to_stock": float(np.mean(lengths[both] / stock[1][both])) if both.any() else None,
    }

"""``learned-astar``'s tables beside the Euclidean heuristic, in the same compiled search.

A time covers the distances, the network and the search. The lattice and the ways onto it are the
same for all, and are left out. Queries without a path on the lattice are drawn again.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.values import instance
from mlsbmp.bench.command import MODELS, Effort, Models, MoreData, QueriesEach, Weights, suite
from mlsbmp.bench.map_queries import car_queries
from mlsbmp.bench.models import ModelCache
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, numbered
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.maps.map import Map
from mlsbmp.models.model import load_model
from mlsbmp.planners.grid.learned_astar import LearnedAStarPlanner
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.result import Stats, Status
from mlsbmp.search.cost_table import TableNet, table_for, table_search
from mlsbmp.search.primitives import Primitives
from mlsbmp.testing.models import Noise
from mlsbmp.training.map_source import MapSource
from mlsbmp.training.recipes.learned_astar import LOSSES, random_robot

PLAIN, SCALED, SHIPPED = "Euclidean", "Euclidean x 1.5", "shipped"
TABLES_WEIGHT = LearnedAStarPlanner.weight
BOUND = 1.1

_PAPER = dict(zip(LOSSES, (1.939, 1.014, 0.383, 0.179, 0.081, 0.109), strict=False))
_PAPER[SCALED] = 0.265
_STEPS, _SCENES, _POINTS, _PAIRS = 700, 400, 64, 5


class _NoNetwork:
    def table(self, free: np.ndarray, distances: np.ndarray, goal: Any) -> np.ndarray:
        return np.broadcast_to(distances, free.shape)


def _model_for_each_loss(models: ModelCache) -> Figures:
    """Return a model for each loss, and one with the paper's input, all trained for as long."""
    options = {loss: {"loss": loss} for loss in LOSSES}
    options["piecewise, the paper's input"] = {"loss": "piecewise", "input": "map"}
    return {
        name: models.model(TableNet.name, f"table {k}", _STEPS, _SCENES, None, options=changes)
        for k, (name, changes) in zip((*LOSSES, "map"), options.items(), strict=True)
    }


def _on_lattice(problem: MapProblem) -> tuple[Primitives, np.ndarray | None]:
    primitives = Primitives(problem.validator())
    return primitives, primitives.entries(problem.start, problem.goal)


def solvable(problems: Iterator[MapProblem], count: int) -> list[MapProblem]:
    """Return the first ``count`` problems that have a path on their lattice."""

    def has_path(problem: MapProblem) -> bool:
        primitives, ends = _on_lattice(problem)
        return ends is not None and primitives.search(*ends).run().found >= 0

    return list(itertools.islice(filter(has_path, problems), count))


def _far_apart(world: Map, robot: Any, rng: np.random.Generator) -> MapProblem:
    places = world.to_world(np.argwhere(~world.grid.blocked)[:, ::-1] + 0.5)
    pairs = rng.choice(places, (_PAIRS, 2))
    ends = pairs[np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1).argmax()]
    return MapProblem(robot, world, *np.column_stack([ends, rng.uniform(-np.pi, np.pi, 2)]))


def generated(rng: np.random.Generator) -> Iterator[MapProblem]:
    """Yield cars of all kinds, each on a map of four times the area that training sees."""
    while True:
        if (robot := random_robot(rng, pitch := int(rng.integers(2, 7)))).car:
            blocked = MapSource(None).draw(rng, _POINTS * pitch)[0].blocked
            yield _far_apart(Map.from_array(occupied=blocked), robot, rng)


def on_streets(files: Sequence[Path], rng: np.random.Generator) -> Iterator[MapProblem]:
    """Yield cars of all kinds, on the maps of some files in turn."""
    for world in itertools.cycle([Map.load(file) for file in files]):
        if (robot := random_robot(rng, int(rng.integers(2, 4)))).car:
            yield _far_apart(world, robot, rng)


def sets_in(data: Path | None, count: int, seed: int) -> dict[str, list[MapProblem]]:
    """Return generated problems and, with the public data, some on street and ROS maps."""
    rng = np.random.default_rng([seed, 9])  # No seed of training has two parts but [seed, 0].
    sets = {"generated": solvable(generated(rng), count)}
    if files := sorted(data.glob("movingai/street/*.map")) if data else []:
        sets["street"] = solvable(on_streets(files, rng), count)
    if data:
        sets["ros"] = solvable((q.problem for q in car_queries(data, 2 * count, seed)), count)
    return sets


def _run(model: Any, weight: float, bound: float, case: Case, limit: float, seed: int) -> Outcome:
    primitives, ends = _on_lattice(case.problem)
    assert ends is not None
    began = perf_counter()
    if model is None:
        search = primitives.search(*ends)
    else:
        search = table_search(table_for(model, primitives, ends), primitives, ends)
    search.ratio, search.bound = 1 / (1 + weight), bound
    stats = Stats(0.0, search.run().expansions)
    return Outcome(Status.SOLVED, perf_counter() - began, cost=search.cost, stats=stats)


@suite()
def command(
    runner: SuiteRunner,
    data: MoreData = None,
    weights: Weights = None,
    losses: Annotated[bool, Option(help="Also compare a model for each loss.")] = True,
    models: Models = MODELS,
    queries: QueriesEach = 130,
    effort: Effort = 1.0,
) -> Figures:
    """Count learned-astar's expansions and its time, beside A* with the Euclidean heuristic."""
    model = load_model(weights) if weights else TableNet.shipped()
    shipped = {SHIPPED: instance(model, TableNet, "--weights")}
    sets = sets_in(data, queries, runner.seed)
    trained = _model_for_each_loss(ModelCache(models, effort, runner.seed)) if losses else {}
    compared = {name: (trained if name == "generated" else {}) | shipped for name in sets}
    return {name: _measure(name, sets[name], compared[name], runner) for name in sets}


def _measure(name: str, problems: list, models: Mapping[str, Any], runner: SuiteRunner) -> Figures:
    """Return each query's expansions over Euclidean A*'s by their quantiles, and other ratios."""
    settings: dict[str, tuple] = {PLAIN: (None, 1, 0), SCALED: (None, 1.5, 0)}
    for key, model in {"distances, no network": _NoNetwork(), **models}.items():
        settings |= {key: (model, 1, 0), f"{key} x {TABLES_WEIGHT}": (model, TABLES_WEIGHT, 0)}
    settings[f"{SHIPPED}, w = {BOUND}"] = models[SHIPPED], TABLES_WEIGHT, BOUND
    settings[f"random, w = {BOUND}"] = Noise(), 1, BOUND
    variants = {key: functools.partial(_run, *settings[key]) for key in settings}
    figures = {
        key: np.array([(run.stats.iterations, run.cost, run.seconds) for run in runs]).T
        for key, runs in runner.run(numbered(problems, name), variants, seeds=[0]).items()
    }
    rows = {}
    for key, measured in figures.items():
        fewer, cost, time = measured / figures[PLAIN]
        quantiles = np.quantile(fewer, [0.25, 0.5, 0.75, 0.95]).tolist()
        rows[key] = dict(zip(("q25", "median", "q75", "q95"), quantiles, strict=True)) | {
            "published_median": _PAPER.get(key, ""),
            "fewer_than_scaled": int((measured[0] < figures[SCALED][0]).sum()),
            "median_cost": float(np.median(cost)),
            "worst_cost": float(cost.max()),
            "ms": 1e3 * float(np.median(measured[2])),
            "times_sooner": float(np.median(1 / time)),
        }
    return {"variants": rows, "queries": len(problems)}

"""LoHA* beside weighted A* at the same w, in the same compiled search, on unseen maps."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.values import instance
from mlsbmp.bench.command import Data, QueriesEach, Weights, suite
from mlsbmp.bench.map_queries import files_in, of_scenarios
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, milliseconds, numbered
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.map import Map
from mlsbmp.models.model import load_model
from mlsbmp.result import Stats, Status
from mlsbmp.search import car
from mlsbmp.search.car import SPEEDS
from mlsbmp.search.escapes import Escapes, true_escape
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.loha import CROWDING, EscapeNet, car_search
from mlsbmp.testing.models import with_random_weights

WEIGHTS = [2.0, 8.0, 32.0, 128.0]
FILES = {
    "random20": "random/random512-20-*",
    "random30": "random/random512-30-*",
    "Denver": "street/Denver_*",
}

_PAPER = {
    "random20": (3.57, 6.94, 10.46, 12.67),
    "random30": (1.68, 7.71, 13.59, 16.55),
    "Denver": (1.43, 8.43, 28.16, 30.73),
}
_BASELINE, _LEARNED = "weighted A*", "loha"
_NEAR, _BOUND = (20, 50), 1.25  # Cells between which plain A* can find the optimum; a w.


def _drivable(queries: Iterator[tuple], count: int) -> list[tuple]:
    """Return the first ``count`` queries that have a path for the car."""
    found = (q for q in queries if _weighted(q[0].grid, q[1], q[2], 8).run().found >= 0)
    return list(itertools.islice(found, count))


def _long(files: Sequence[Path], seed: int) -> Iterator[tuple]:
    """Yield a map and two cells: the longest tenth of each file's scenarios, the files in turn."""
    for stream in itertools.cycle([of_scenarios(file, seed) for file in files]):
        problem = next(stream).problem
        yield problem.map, problem.start.astype(int).tolist(), problem.goal.astype(int).tolist()


def _near(world: Map, rng: np.random.Generator) -> Iterator[tuple]:
    graph = world.grid.portals
    places = graph.cells_of(int(np.bincount(graph.region_table["part"]).argmax())).astype(int)
    while True:
        start, goal = rng.choice(places, 2).tolist()
        if _NEAR[0] <= math.dist(start, goal) <= _NEAR[1]:
            yield world, start, goal


def _weighted(grid: Grid, start: Any, goal: Any, weight: float) -> GuidedSearch:
    return car_search(grid, start, goal, weight, bounded=False)


def _uninformed(grid: Grid, start: Any, goal: Any, weight: float) -> GuidedSearch:
    return car_search(grid, start, goal, weight).lazily(0.0, CROWDING)


def _informed(grid: Grid, start: Any, goal: Any, weight: float) -> GuidedSearch:
    search = car_search(grid, start, goal, weight)
    return search.with_heuristic(true_escape, Escapes.toward(grid, goal))


def _run(
    make: Callable[..., GuidedSearch], w: float, case: Case, limit: float, seed: int
) -> Outcome:
    (world, start, goal), began = case.problem, perf_counter()
    search = make(world.grid, start, goal, w).run(lambda: perf_counter() > began + limit)
    stats = Stats(perf_counter() - began, search.expansions)
    status = Status.SOLVED if search.found >= 0 else Status.TIMEOUT
    return Outcome(status, stats.seconds, cost=search.cost, stats=stats)


@suite(time_limit=10.0)
def command(
    runner: SuiteRunner,
    data: Data,
    weights: Weights = None,
    queries: QueriesEach = 30,
    w: Annotated[list[float], Option("--w", help="A bound on the cost. Repeatable.")] = WEIGHTS,
    true: Annotated[bool, Option("--true", help="Also use the true escapes, slowly.")] = False,
) -> Figures:
    """Count LoHA*'s expansions and its time, as medians of each query's ratio to weighted A*."""
    if not all(1 <= bound < math.inf for bound in w):
        raise InputError(f"--w must be at least 1, got {w}")
    car.car()  # The lattice is built now, and not in each worker.
    model = load_model(weights) if weights else EscapeNet.shipped()
    model = instance(model, EscapeNet, "--weights")
    parts: dict[str, Any] = {"network_alone": functools.partial(model.search, crowding=0.0)}
    parts |= {"crowding_alone": _uninformed} | ({"true_escapes_alone": _informed} if true else {})
    searches, rows, worst = {_BASELINE: _weighted, _LEARNED: model.search} | parts, {}, {}
    random = with_random_weights(model, runner.seed)
    rivals = {f"{name}, w = {bound:g}": (searches[name], bound) for name in searches for bound in w}
    variants = {label: functools.partial(_run, *rivals[label]) for label in rivals}
    for family, pattern in FILES.items():
        long = _drivable(_long(files_in(data, f"movingai/{pattern}.scen"), runner.seed), queries)
        found = runner.run(numbered(long, family), variants, seeds=[0])
        for bound in w:
            runs = {name: found[f"{name}, w = {bound:g}"] for name in searches}
            rows[f"{family}, w = {bound:g}"] = {
                "published": dict(zip(WEIGHTS, _PAPER[family], strict=True)).get(bound),
                **_row(runs.pop(_BASELINE), runs.pop(_LEARNED), runs, long),
            }
        near = _drivable(_near(long[0][0], np.random.default_rng(runner.seed)), queries)
        worst[family] = max(_over_optimum(random, *query) for query in near)
    return {"variants": rows, f"a random model's worst cost over the optimum, w = {_BOUND}": worst}


def _row(plain: list[Outcome], ours: list[Outcome], parts: dict, queries: list[tuple]) -> dict:
    """Return a row, in which a search that was cut short counts as it stood.

    The ceiling is the ratio of a search that expands only a straight drive at full speed.
    """
    fewest = [math.dist(start, goal) / SPEEDS[-1] for _, start, goal in queries]
    costs = [a.cost / b.cost for a, b in zip(ours, plain, strict=True) if a.solved and b.solved]
    return {
        "fewer_expansions": _ratio(plain, ours, "iterations"),
        **{name: _ratio(plain, runs, "iterations") for name, runs in parts.items()},
        "ceiling": float(np.median(np.divide([run.stats.iterations for run in plain], fewest))),
        "times_sooner": _ratio(plain, ours, "seconds"),
        "ms": float(np.median(milliseconds(ours))),
        "solved": sum(run.solved for run in ours),
        "cost_over_weighted": float(np.median(costs)) if costs else None,
    }


def _over_optimum(model: EscapeNet, world: Map, start: Any, goal: Any) -> float:
    least = _weighted(world.grid, start, goal, 1).run().cost
    return model.search(world.grid, start, goal, _BOUND).run().cost / least


def _ratio(plain: Sequence[Outcome], ours: Sequence[Outcome], key: str) -> float:
    a, b = ([getattr(run.stats, key) for run in outcomes] for outcomes in (plain, ours))
    return float(np.median(np.divide(a, b)))

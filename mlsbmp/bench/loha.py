"""LoHA* beside weighted A* at the same w, in the same compiled search, on unseen maps."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.bench.map_queries import of_scenarios
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.map import Map
from mlsbmp.result import Stats, Status
from mlsbmp.search.car import SPEEDS
from mlsbmp.search.escapes import Escapes, true_escape
from mlsbmp.search.guided import Guided
from mlsbmp.search.loha import CROWDING, EscapeNet, searching

WEIGHTS: tuple[float, ...] = (2, 8, 32, 128)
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


def with_random_weights(model: EscapeNet, seed: int) -> EscapeNet:
    rng = np.random.default_rng(seed)
    return EscapeNet(
        {k: rng.normal(0, 0.2, own.shape) for k, own in model.arrays.items()}, model.details, ""
    )


def _drivable(queries: Iterator[tuple]) -> Iterator[tuple]:
    return (own for own in queries if _weighted(own[0].grid, own[1], own[2], 8).run().found >= 0)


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


def _weighted(grid: Grid, start: Any, goal: Any, weight: float) -> Guided:
    return searching(grid, start, goal, weight, bounded=False)


def _uninformed(grid: Grid, start: Any, goal: Any, weight: float) -> Guided:
    return searching(grid, start, goal, weight).lazily(0.0, CROWDING)


def _informed(grid: Grid, start: Any, goal: Any, weight: float) -> Guided:
    return searching(grid, start, goal, weight).with_heuristic(
        true_escape, Escapes.toward(grid, goal)
    )


def _run(make: Callable[..., Guided], w: float, case: Case, limit: float, seed: int) -> Outcome:
    (world, start, goal), began = case.problem, perf_counter()
    search = make(world.grid, start, goal, w).run(lambda: perf_counter() > began + limit)
    stats = Stats(perf_counter() - began, search.expansions)
    status = Status.SOLVED if search.found >= 0 else Status.TIMEOUT
    return Outcome(status, stats.seconds, cost=search.cost, stats=stats)


def measure(
    data: Path,
    model: EscapeNet,
    count: int,
    weights: Sequence[float],
    true: bool,
    limit: float,
    seed: int,
    site: SuiteRunner,
) -> dict[str, Any]:
    """Return medians of each query's ratio. A search that was cut short counts as it stood."""
    parts: dict[str, Any] = {"network_alone": functools.partial(model.search, crowding=0.0)}
    parts |= {"crowding_alone": _uninformed} | ({"true_escapes_alone": _informed} if true else {})
    searches, rows, worst = {_BASELINE: _weighted, _LEARNED: model.search} | parts, {}, {}
    random = with_random_weights(model, seed)
    runners = {
        f"{name}, w = {w:g}": functools.partial(_run, own, w)
        for name, own in searches.items()
        for w in weights
    }
    for family, pattern in FILES.items():
        if not (files := sorted(data.glob(f"movingai/{pattern}.scen"))):
            raise InputError(f"{data}: holds no movingai/{pattern}.scen")
        queries = list(itertools.islice(_drivable(_long(files, seed)), count))
        cases = {f"{family}/{k}": Case(own) for k, own in enumerate(queries)}
        found, published = site.run(cases, runners, limit, [0]), _PAPER[family]
        for w in weights:
            own = {name: found[f"{name}, w = {w:g}"] for name in searches}
            rows[f"{family}, w = {w:g}"] = {
                "published": dict(zip(WEIGHTS, published, strict=True)).get(w),
                **_row(own.pop(_BASELINE), own.pop(_LEARNED), own, queries),
            }
        near = itertools.islice(_drivable(_near(queries[0][0], np.random.default_rng(seed))), count)
        worst[family] = max(_over_optimum(random, *own) for own in near)
    return {"variants": rows, f"a random model's worst cost over the optimum, w = {_BOUND}": worst}


def _row(plain: list[Outcome], ours: list[Outcome], parts: dict, queries: list[tuple]) -> dict:
    """No search can expand fewer states than a straight drive at full speed has moves."""
    fewest = [math.dist(start, goal) / SPEEDS[-1] for _, start, goal in queries]
    costs = [a.cost / b.cost for a, b in zip(ours, plain, strict=True) if a.solved and b.solved]
    return {
        "fewer_expansions": _ratio(plain, ours, "iterations"),
        **{name: _ratio(plain, own, "iterations") for name, own in parts.items()},
        "ceiling": float(np.median(np.divide([own.stats.iterations for own in plain], fewest))),
        "times_sooner": _ratio(plain, ours, "seconds"),
        "ms": 1e3 * float(np.median([own.seconds for own in ours])),
        "solved": sum(own.solved for own in ours),
        "cost_over_weighted": float(np.median(costs)) if costs else None,
    }


def _over_optimum(model: EscapeNet, world: Map, start: Any, goal: Any) -> float:
    least = _weighted(world.grid, start, goal, 1).run().cost
    return model.search(world.grid, start, goal, _BOUND).run().cost / least


def _ratio(plain: Sequence[Outcome], ours: Sequence[Outcome], key: str) -> float:
    a, b = ([getattr(own.stats, key) for own in outcomes] for outcomes in (plain, ours))
    return float(np.median(np.divide(a, b)))

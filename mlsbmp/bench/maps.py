"""The planners on maps, beside stock OMPL's on the same compiled motion check.

Each run of a learned planner gets a map of its own, so it pays for all that it derives from one.
"""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlsbmp.bench.map_judge import MapJudge
from mlsbmp.bench.map_queries import MapQuery
from mlsbmp.bench.race import STOCK, Lap, run_own, run_stock, summary
from mlsbmp.errors import unknown
from mlsbmp.heuristics.map_cost import MapCostNet, MapCostToGo
from mlsbmp.problem import MapProblem
from mlsbmp.progress import track
from mlsbmp.samplers.corridor import CELLS, CONTEXT
from mlsbmp.samplers.neural import NeuralSampler
from mlsbmp.samplers.path_net import PathNet
from mlsbmp.search.best_first import GridSearch

Runner = Callable[[MapQuery, float, int], Lap]
NEURAL, LEARNED = "neural-rrtstar", "learned-informed-rrtstar"

_judge = functools.cache(MapJudge)


def _own(planner: str, fresh: bool = False, **parts: Callable[[MapProblem], Any]) -> Runner:
    def run(query: MapQuery, limit: float, seed: int) -> Lap:
        problem = query.anew() if fresh else query.problem
        if not fresh:
            problem.is_cut_off()
        return run_own(
            problem,
            planner,
            query.optimum,
            limit,
            seed,
            **{k: make(problem) for k, make in parts.items()},
        )

    return run


def _stock(planner: str, **parts: Callable[[MapProblem], Any]) -> Runner:
    def run(query: MapQuery, limit: float, seed: int) -> Lap:
        problem = query.anew() if parts else query.problem
        return run_stock(
            problem,
            planner,
            query.optimum,
            limit,
            seed,
            **{k: make(problem) for k, make in parts.items()},
        )

    return run


def _predicting(predict: Callable[[np.ndarray], np.ndarray]) -> Callable[[MapProblem], Any]:
    return lambda problem: NeuralSampler(problem, SimpleNamespace(predict=predict))


def _corridor_alone(inputs: np.ndarray) -> np.ndarray:
    """Return the same chance for all cells of a region, by how good its best route is."""
    return np.broadcast_to(0.01 * inputs[:, None, CONTEXT, None], (len(inputs), 2, CELLS))


def _uncorrected(problem: MapProblem) -> MapCostToGo:
    shipped = MapCostNet.shipped()
    return MapCostToGo(
        problem, MapCostNet({k: 0 * a for k, a in shipped.arrays.items()}, shipped.details, "")
    )


def _inflated(problem: MapProblem) -> Any:
    good = MapCostToGo(problem)
    return SimpleNamespace(estimate=lambda q, goal: 10 * good.estimate(q, goal))


RUNNERS: dict[str, Runner] = {
    NEURAL: _own(NEURAL, True),
    "neural, no network": _own(NEURAL, True, sampler=_predicting(_corridor_alone)),
    LEARNED: _own(LEARNED, True),
    "learned, no network": _own(LEARNED, True, cost_to_go=_uncorrected),
    **{name: _own(name) for name in ("rrtstar", "informed-rrtstar", "astar")},
    **{f"ompl:{name}": _stock(name) for name in STOCK},
    "ompl:RRTstar + sampler": _stock("RRTstar", sampler=NeuralSampler),
    "ompl:RRTstar + cost-to-go": _stock("RRTstar", cost_to_go=MapCostToGo),
    "ompl:BITstar + cost-to-go": _stock("BITstar", cost_to_go=MapCostToGo),
}
BAD_MODELS: dict[str, tuple[str, Runner]] = {
    "inverted prediction": (
        "rrtstar",
        _own(NEURAL, sampler=_predicting(lambda x: 1 - PathNet.shipped().predict(x))),
    ),
    "NaN prediction": (
        "rrtstar",
        _own(NEURAL, sampler=_predicting(lambda x: np.full((len(x), 2, CELLS), np.nan))),
    ),
    "cost-to-go times 10": ("informed-rrtstar", _own(LEARNED, cost_to_go=_inflated)),
}
"""Each with the uniform planner that it is held against."""


def taut(query: MapQuery) -> MapQuery:
    """Return a query whose target is the length of an any-angle A*'s path."""
    problem = query.problem
    start, goal = problem.map.to_cells([problem.start, problem.goal])
    path = (
        GridSearch(problem.map.grid_for(problem.robot.radius), start, True).run(goal).path_to(goal)
    )
    assert path is not None
    return replace(query, optimum=problem.space.length(problem.map.to_world(path)) * (1 + 1e-12))


def _laps(
    name: str, run: Runner, queries: Sequence[MapQuery], limit: float, seed: int
) -> tuple[list[Lap], int]:
    """Return a lap for each query, after an untimed one, and how many paths touch something."""
    run(queries[0], 0.02, seed)
    laps = [run(query, limit, seed + k) for k, query in track(list(enumerate(queries)), name)]
    found = (
        (query.problem, lap.path) for query, lap in zip(queries, laps, strict=True) if len(lap.path)
    )
    return laps, sum(_judge(problem.map).touches(problem, path) for problem, path in found)


def race(
    queries: Sequence[MapQuery], names: Sequence[str], limit: float, seed: int
) -> dict[str, Any]:
    """Return each planner's figures, and the ratios between their medians."""
    for name in names:
        if name not in RUNNERS:
            raise unknown("planner", name, RUNNERS)
    rows = {name: summary(*_laps(name, RUNNERS[name], queries, limit, seed)) for name in names}
    stock = [rows[name]["median_ms"] for name in rows if name.removeprefix("ompl:") in STOCK]
    figures: dict[str, Any] = {"variants": rows}
    if NEURAL in rows and stock:
        figures["neural_sooner_than_stock"] = min(stock) / rows[NEURAL]["median_ms"]
    for label, ours, plain, key in (
        ("neural_fewer_iterations", NEURAL, "rrtstar", "median_iterations"),
        ("learned_fewer_vertices", LEARNED, "informed-rrtstar", "median_vertices"),
        ("learned_sooner", LEARNED, "informed-rrtstar", "median_ms"),
    ):
        if ours in rows and plain in rows and rows[ours][key]:
            figures[label] = rows[plain][key] / rows[ours][key]
    return figures


def survive(queries: Sequence[MapQuery], limit: float, seed: int) -> dict[str, Any]:
    """Return the costs with bad models, as multiples of a uniform planner's in the same time."""
    endless, rows = [replace(query, optimum=0.0) for query in queries], {}
    plain = {
        name: _laps(name, RUNNERS[name], endless, limit, seed)[0]
        for name in ("rrtstar", "informed-rrtstar")
    }
    for name, (rival, run) in BAD_MODELS.items():
        laps, collides = _laps(name, run, endless, limit, seed)
        ratios = [
            own.cost / other.cost
            for own, other in zip(laps, plain[rival], strict=True)
            if len(other.path)
        ]
        finite = [ratio for ratio in ratios if ratio < np.inf]
        rows[name] = {
            "solved": sum(len(lap.path) > 0 for lap in laps),
            "uniform_solved": len(ratios),
            "collide": collides,
            "within_2%": sum(ratio <= 1.02 for ratio in ratios),
            "median_ratio": statistics.median(finite) if finite else None,
            "worst_ratio": max(finite, default=None),
        }
    return {"variants": rows}

"""The planners on maps, beside stock OMPL's on the same compiled motion check.

The graph of portals belongs to the map, and is made once, like the bits of the motion check. Only
the row "neural, first query" pays for it.
"""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlsbmp.bench.map_queries import MapQuery
from mlsbmp.bench.race import STOCK, run_own, run_stock, summary
from mlsbmp.bench.site import Runner, SuiteRunner
from mlsbmp.errors import unknown
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.heuristics.map_cost import MapCostNet, MapCostToGo
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.samplers.neural.corridor import CELLS
from mlsbmp.samplers.neural.patches import CONTEXT
from mlsbmp.samplers.neural.path_net import PathNet
from mlsbmp.samplers.neural.sampler import NeuralSampler
from mlsbmp.search.best_first import GridSearch
from mlsbmp.testing.map_judge import MapJudge

NEURAL, LEARNED = "neural-rrtstar", "learned-informed-rrtstar"

_judge = functools.cache(MapJudge)


def _runner(
    timed: Callable[..., Outcome],
    planner: str,
    fresh: bool = False,
    **parts: Callable[[MapProblem], Any],
) -> Runner:
    def run(query: MapQuery, limit: float, seed: int) -> Outcome:
        problem = query.anew() if fresh else query.again()
        components = {role: make(problem) for role, make in parts.items()}
        return timed(problem, planner, query.optimum, limit, seed + query.number, **components)

    return run


_own, _stock = functools.partial(_runner, run_own), functools.partial(_runner, run_stock)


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
    NEURAL: _own(NEURAL),
    "neural, first query": _own(NEURAL, fresh=True),
    "neural, no network": _own(NEURAL, sampler=_predicting(_corridor_alone)),
    LEARNED: _own(LEARNED),
    "learned, no network": _own(LEARNED, cost_to_go=_uncorrected),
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
    runners: Mapping[str, Runner],
    queries: Sequence[MapQuery],
    limit: float,
    seed: int,
    site: SuiteRunner,
    group: str,
) -> dict[str, tuple[list[Outcome], int]]:
    """Return each runner's laps, and how many of its paths touch something."""
    cases = {
        f"{group}/{q.name} {k}".lstrip("/"): replace(q, number=k) for k, q in enumerate(queries)
    }
    turns, found = site.run(cases, runners, limit, [seed]), {}
    for name, laps in turns.items():
        paths = (
            (q.problem, lap.path) for q, lap in zip(queries, laps, strict=True) if len(lap.path)
        )
        found[name] = laps, sum(_judge(own.map).touches(own, path) for own, path in paths)
    return found


def race(
    queries: Sequence[MapQuery],
    names: Sequence[str],
    limit: float,
    seed: int,
    site: SuiteRunner,
    group: str = "",
) -> dict[str, Any]:
    """Return each planner's figures, and the ratios between their medians."""
    for name in names:
        if name not in RUNNERS:
            raise unknown("planner", name, RUNNERS)
    found = _laps({name: RUNNERS[name] for name in names}, queries, limit, seed, site, group)
    rows = {name: summary(*own) for name, own in found.items()}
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


def survive(
    queries: Sequence[MapQuery], limit: float, seed: int, site: SuiteRunner, group: str
) -> dict[str, Any]:
    """Return the costs with bad models, as multiples of a uniform planner's in the same time."""
    endless, rows = [replace(query, optimum=0.0) for query in queries], {}
    runners = {rival: RUNNERS[rival] for rival, _ in BAD_MODELS.values()}
    found = _laps(
        runners | {name: own[1] for name, own in BAD_MODELS.items()},
        endless,
        limit,
        seed,
        site,
        group,
    )
    for name, (rival, _) in BAD_MODELS.items():
        laps, collides = found[name]
        ratios = [
            own.cost / other.cost
            for own, other in zip(laps, found[rival][0], strict=True)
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

"""The planners on maps, beside stock OMPL's on the same compiled motion check.

The graph of portals belongs to the map, and is made once, like the bits of the motion check. Only
the row "neural, first query" pays for it.
"""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.bench.command import Data, QueriesEach, chosen, suite
from mlsbmp.bench.map_queries import MapQuery, families_in, long_queries
from mlsbmp.bench.race import STOCK, race_ours, race_stock, summary
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, Variant
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.heuristics.map_cost import MapCostNet, MapCostToGo
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.samplers.neural.corridor import CELLS
from mlsbmp.samplers.neural.patches import CONTEXT
from mlsbmp.samplers.neural.sampler import NeuralSampler, PathNet
from mlsbmp.search.best_first import GridSearch
from mlsbmp.testing.map_judge import map_judge

NEURAL, LEARNED = "neural-rrtstar", "learned-informed-rrtstar"


def _variant(
    timed: Callable[..., Outcome], planner: str, fresh: bool = False, **makers: Callable
) -> Variant:
    """Return a variant whose components are made for each problem, before the clock starts."""

    def run(query: MapQuery, limit: float, seed: int) -> Outcome:
        problem = query.anew() if fresh else query.again()
        components = {role: make(problem) for role, make in makers.items()}
        return timed(planner, Case(problem, query.number, query.optimum), limit, seed, **components)

    return run


_ours, _stock = functools.partial(_variant, race_ours), functools.partial(_variant, race_stock)


def _predicting(predict: Callable[[np.ndarray], np.ndarray]) -> Callable[[MapProblem], Any]:
    return lambda problem: NeuralSampler(problem, SimpleNamespace(predict=predict))


def _corridor_alone(inputs: np.ndarray) -> np.ndarray:
    """Return the same chance for all cells of a region, by how good its best route is."""
    return np.broadcast_to(0.01 * inputs[:, None, CONTEXT, None], (len(inputs), 2, CELLS))


def _uncorrected(problem: MapProblem) -> MapCostToGo:
    shipped = MapCostNet.shipped()
    zeros = {name: 0 * array for name, array in shipped.arrays.items()}
    return MapCostToGo(problem, MapCostNet(zeros, shipped.details, ""))


def _inflated(problem: MapProblem) -> Any:
    good = MapCostToGo(problem)
    return SimpleNamespace(estimate=lambda q, goal: 10 * good.estimate(q, goal))


VARIANTS: dict[str, Variant] = {
    NEURAL: _ours(NEURAL),
    "neural, first query": _ours(NEURAL, fresh=True),
    "neural, no network": _ours(NEURAL, sampler=_predicting(_corridor_alone)),
    LEARNED: _ours(LEARNED),
    "learned, no network": _ours(LEARNED, cost_to_go=_uncorrected),
    **{name: _ours(name) for name in ("rrtstar", "informed-rrtstar", "astar")},
    **{f"ompl:{name}": _stock(name) for name in STOCK},
    "ompl:RRTstar + sampler": _stock("RRTstar", sampler=NeuralSampler),
    "ompl:RRTstar + cost-to-go": _stock("RRTstar", cost_to_go=MapCostToGo),
    "ompl:BITstar + cost-to-go": _stock("BITstar", cost_to_go=MapCostToGo),
}
_INVERTED = _predicting(lambda inputs: 1 - PathNet.shipped().predict(inputs))
_NAN = _predicting(lambda inputs: np.full((len(inputs), 2, CELLS), np.nan))
BAD_MODELS: dict[str, tuple[str, Variant]] = {
    "inverted prediction": ("rrtstar", _ours(NEURAL, sampler=_INVERTED)),
    "NaN prediction": ("rrtstar", _ours(NEURAL, sampler=_NAN)),
    "cost-to-go times 10": ("informed-rrtstar", _ours(LEARNED, cost_to_go=_inflated)),
}
"""Each variant with a bad model, after the uniform planner that it is compared with."""


def _taut(query: MapQuery) -> MapQuery:
    """Return a query whose target is the length of an any-angle A*'s path."""
    problem = query.problem
    start, goal = problem.map.to_cells([problem.start, problem.goal])
    grid = problem.map.grid_for(problem.robot.radius)
    path = GridSearch(grid, start, True).run(goal).path_to(goal)
    assert path is not None
    return replace(query, optimum=problem.space.length(problem.map.to_world(path)) * (1 + 1e-12))


def _judged_runs(
    variants: Mapping[str, Variant], queries: Sequence[MapQuery], runner: SuiteRunner, group: str
) -> dict[str, tuple[list[Outcome], int]]:
    """Return each variant's runs, and how many of its paths touch something."""
    cases = {
        f"{group}/{q.name} {k}".lstrip("/"): replace(q, number=k) for k, q in enumerate(queries)
    }
    found, problems = {}, [query.problem for query in queries]
    for name, runs in runner.run(cases, variants).items():
        paths = ((p, run.path) for p, run in zip(problems, runs, strict=True) if len(run.path))
        found[name] = runs, sum(map_judge(p.map).touches(p, path) for p, path in paths)
    return found


def race(
    queries: Sequence[MapQuery], names: Sequence[str] | None, runner: SuiteRunner, group: str = ""
) -> Figures:
    """Return the figures of some of ``VARIANTS``, or of all, and ratios between their medians."""
    variants = {name: VARIANTS[name] for name in chosen("planner", names, VARIANTS)}
    found = _judged_runs(variants, queries, runner, group)
    rows = {name: summary(runs, collisions) for name, (runs, collisions) in found.items()}
    stock = [rows[name]["median_ms"] for name in rows if name.removeprefix("ompl:") in STOCK]
    figures: Figures = {"variants": rows}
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


def survive(queries: Sequence[MapQuery], runner: SuiteRunner, group: str) -> Figures:
    """Return the costs with bad models, as multiples of a uniform planner's in the same time."""
    endless, rows = [replace(query, optimum=0.0) for query in queries], {}
    variants = {rival: VARIANTS[rival] for rival, _ in BAD_MODELS.values()}
    variants |= {name: variant for name, (_, variant) in BAD_MODELS.items()}
    found = _judged_runs(variants, endless, runner, group)
    for name, (rival, _) in BAD_MODELS.items():
        runs, collides = found[name]
        pairs = zip(runs, found[rival][0], strict=True)
        ratios = [run.cost / uniform.cost for run, uniform in pairs if len(uniform.path)]
        finite = [ratio for ratio in ratios if ratio < np.inf]
        rows[name] = {
            "solved": sum(len(run.path) > 0 for run in runs),
            "uniform_solved": len(ratios),
            "collide": collides,
            "within_2%": sum(ratio <= 1.02 for ratio in ratios),
            "median_ratio": statistics.median(finite) if finite else None,
            "worst_ratio": max(finite, default=None),
        }
    return {"variants": rows}


@suite(time_limit=2.0)
def command(
    runner: SuiteRunner,
    data: Data,
    family: Annotated[list[str] | None, Option(help="Such as street. Repeatable.")] = None,
    planner: Annotated[list[str] | None, Option(help="Only this row. Repeatable.")] = None,
    queries: QueriesEach = 24,
    taut: Annotated[bool, Option("--taut", help="Race to an any-angle A*'s length.")] = False,
    bad_models: Annotated[bool, Option("--bad-models", help="Use broken models.")] = False,
) -> Figures:
    """Race to the 8-connected optimum on MovingAI and ROS maps."""
    names = family or families_in(data)
    sets = {name: long_queries(data, name, queries, runner.seed) for name in names}
    if bad_models:
        return {name: survive(found, runner, name) for name, found in sets.items()}
    if taut:
        sets = {name: [*map(_taut, found)] for name, found in sets.items()}
    return {name: race(found, planner, runner, name) for name, found in sets.items()}

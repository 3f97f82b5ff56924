"""Neural A* and its variants by the paper's protocol, beside the published rows."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.api import plan
from mlsbmp.bench import grid_sets
from mlsbmp.bench.command import MODELS, Data, Effort, Models, QueriesEach, chosen, suite
from mlsbmp.bench.grid_sets import REPEATED, Sets
from mlsbmp.bench.map_queries import ROS_DISC, families_in, long_queries
from mlsbmp.bench.models import ModelCache
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, numbered
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.result import Status
from mlsbmp.search import scores
from mlsbmp.search.guidance import GuidanceNet
from mlsbmp.search.homotopy import distinct
from mlsbmp.search.lattice import cells
from mlsbmp.testing.models import Noise
from mlsbmp.training.recipes.neural_astar.demonstrations import TERRAIN
from mlsbmp.training.recipes.neural_astar.recipe import PAPERS_MOVES, PUBLISHED
from mlsbmp.training.recipes.neural_astar.report import planner_of

_PARTS = ("mp", "tiled", "city", "variants", "terrain", "clock")
_BOUND, _LOOSE_BOUND = 1.05, 1.1  # The suboptimality of the bounded variants on the clock.

# Opt, Exp and Hmean: of Yonetani et al. (2021), and of the report that reproduced it.
_PAPER = {
    "mp": {
        "Neural A*": (87.7, 40.1, 52.0),
        "Neural BF": (75.5, 45.9, 52.0),
        "weighted A*": (68.4, 35.8, 40.4),
        "best-first": (65.8, 44.1, 44.8),
    },
    "tiled": {"Neural A*": (63.0, 55.8, 54.2), "Neural A*, reproduced": (74.84, 48.86, 55.66)},
    "city": {"Neural A*, on other cuts": (73.5, 37.6, 43.6)},
}
_VARIANTS: dict[str, dict[str, Any]] = {
    "as published": {},
    "Neural BF": {"g_ratio": 0},
    "map alone": {"input": "m"},
    "with distances": {"input": "m+d"},
    "light CNN": {"encoder": "cnn"},
    "residual": {"encoder": "resnet"},
    "U-Net++": {"encoder": "unet++"},
    "learned temperature": {"learn_temperature": True},
    "dropout": {"routes": "dropout"},
    "generator": {"routes": "gan"},
    "loss on the path": {"loss": "path"},
}
_BEST = {"input": "m+d", "width": 16, **PAPERS_MOVES}  # It has no search behind its input.
_WIDE = {"widen": True}
_STEPS = {"best": 7000, "mixed": 2500, "family": 700, "tiled": 1000, "wide": 2000, "city": 500}
_STEPS |= {"variant": 500, TERRAIN: 600}
_RESAMPLES, _DRAWS, _ROUTED_MAPS = 10_000, 8, 100


def _moves() -> Any:
    return cells(1.0, True)


def baselines() -> dict[str, scores.MapPlanner]:
    """Return the searches that have no model."""
    ratios = {"A*": 0.5, "weighted A*": 0.2, "best-first": 0.0}
    return {name: functools.partial(_plain, ratio) for name, ratio in ratios.items()}


def _plain(ratio: float, queries: scores.Queries) -> Sequence[Any]:
    return scores.plain(_moves(), ratio)(queries)


def _run(planner: scores.MapPlanner, queries: scores.Queries, limit: float, seed: int) -> Outcome:
    """Score all of one map's queries, as one run."""
    began = perf_counter()
    searches = planner(queries)
    seconds, figures = perf_counter() - began, scores.scored(_moves(), queries, searches)
    costs = [search.cost for search in searches if search.found >= 0]
    extra = {**figures, "ms": 1e3 * seconds / len(searches)}
    return Outcome(Status.SOLVED if costs else Status.TIMEOUT, seconds, "", sum(costs), extra=extra)


def _run_plan(options: dict[str, Any], case: Case, limit: float, seed: int) -> Outcome:
    result = plan(case.problem.again(), time_limit=limit, simplify=False, **options)
    return Outcome(result.status, result.stats.seconds, cost=result.cost, stats=result.stats)


def queries_of(sets: Sets) -> list[scores.Queries]:
    """Return the queries of each test map that has any."""
    return [queries for queries in scores.drawn(_moves(), *sets["test"]) if len(queries.ends)]


def row(outcomes: Sequence[Outcome]) -> Figures:
    """Return the means over the maps, with pivotal bootstrap intervals as the paper has them."""
    figures, rng = dict[str, Any](), np.random.default_rng(0)
    for key in (*scores.KEYS, "ms"):
        values = np.array([run.extra[key] for run in outcomes if key in run.extra])
        figures[key] = mean = float(values.mean()) if len(values) else None
        if key in scores.KEYS[:3] and mean is not None:
            batch = _RESAMPLES // 20, len(values)  # In twenty batches, to spare memory.
            means = [rng.choice(values, batch).mean(axis=1) for _ in range(20)]
            figures[f"{key}_interval"] = (2 * mean - np.quantile(means, [0.975, 0.025])).tolist()
    return figures


@dataclass(frozen=True)
class GridSuite:
    """The parts of the suite, as methods that each return a table."""

    data: Path
    models: ModelCache
    runner: SuiteRunner

    def _model(
        self, name: str, steps: str, source: Any, options: Mapping, pretrained: Any = None
    ) -> GuidanceNet:
        source = source if source == TERRAIN else grid_sets.as_source(source)
        settings = {"options": options, "pretrained": pretrained}
        count = _STEPS[steps]
        return self.models.model(GuidanceNet.name, name, count, 4 * count, source, **settings)

    def _published(self) -> GuidanceNet:
        return self._model("mixed", "mixed", grid_sets.mixed(self.data), PUBLISHED)

    def _best(self) -> GuidanceNet:
        return self._model("best", "best", grid_sets.mixed(self.data), _BEST)

    def _outcomes(self, group: str, sets: Sets, planners: Mapping) -> dict[str, list[Outcome]]:
        cases = {f"{group}/{k}": queries for k, queries in enumerate(queries_of(sets))}
        variants = {name: functools.partial(_run, planner) for name, planner in planners.items()}
        return self.runner.run(cases, variants, seeds=[0], prefix=f"{group} ")

    def mp(self) -> Figures:
        """Score the MP dataset. As published, each family's model goes on from one for all."""
        whole, best, found = self._published(), self._best(), {}
        for name in grid_sets.families_in(self.data):
            sets = grid_sets.family(self.data, name)
            models = {"Neural A*": self._model(name, "family", sets, {}, whole)}
            models |= {"Neural A*, one for all": whole, "best variant": best}
            planners = {key: planner_of(model) for key, model in models.items()}
            found[name] = self._outcomes(name, sets, baselines() | planners)
        rows = {}
        for label, left_out in (("", ()), (", no repeated maps", REPEATED)):
            families = [runs for name, runs in found.items() if name not in left_out]
            for planner in families[0] if families else ():
                rows[planner + label] = row([run for runs in families for run in runs[planner]])
        return _with_published("mp", rows)

    def larger(self, name: str) -> Figures:
        """Score ``tiled`` or ``city``, whose maps have 64 by 64 cells."""
        sets = grid_sets.tiled(self.data) if name == "tiled" else grid_sets.cities(self.data)
        planners = baselines()
        if name == "tiled":
            model = self._model("tiled as published", "wide", sets, _WIDE, self._published())
            planners["Neural A*"] = planner_of(model)
        planners["best variant"] = planner_of(self._model(name, name, sets, {}, self._best()))
        found = self._outcomes(name, sets, planners)
        return _with_published(name, {key: row(runs) for key, runs in found.items()})

    def variants(self, family: str) -> Figures:
        """Train each variant for as long, from nothing; and count the distinct routes it draws."""
        sets = grid_sets.family(self.data, family)
        options = {name: PUBLISHED | changes for name, changes in _VARIANTS.items()}
        models = {n: self._model(f"{family} {n}", "variant", sets, options[n]) for n in options}
        planners = {name: planner_of(model) for name, model in models.items()}
        planners["as published, under weighted A*"] = planner_of(models["as published"], ratio=0.2)
        planners["as published, under a beam of 16"] = planner_of(models["as published"], beam=16)
        rows = {}
        for name, runs in self._outcomes(f"variants {family}", sets, planners).items():
            varies = name in models and models[name].variant.routes != "one"
            routes = _routes(models[name], queries_of(sets)) if varies else 1
            rows[name] = row(runs) | {"routes": routes}
        return {"variants": rows}

    def terrain(self) -> Figures:
        """Return the report of a model that learns costs from pictures of terrain."""
        options = {"loss": "search", "width": 16, "g_ratio": 0.8}
        return {"variants": {TERRAIN: self._model(TERRAIN, TERRAIN, TERRAIN, options).report}}

    def clock(self, count: int) -> Figures:
        """Time whole calls of ``plan`` on the public maps, as ratios to ``astar`` on each query."""
        ours, rows = {"planner": "neural-astar"}, {}
        options: dict[str, dict] = {"astar": {"planner": "astar"}, "neural-astar": ours}
        options["bounded"] = ours | {"suboptimality": _BOUND}
        options["random"] = options["bounded"] | {"heuristic": Noise()}
        options["loose"] = ours | {"suboptimality": _LOOSE_BOUND}
        variants = {name: functools.partial(_run_plan, options[name]) for name in options}
        for family in (name for name in families_in(self.data) if name != ROS_DISC):
            cases = numbered(long_queries(self.data, family, count, self.runner.seed), family)
            plain, learned, bounded, random, loose = (
                np.array([(run.stats.iterations, run.cost, run.seconds) for run in runs]).T
                for runs in self.runner.run(cases, variants, "clock", limit=10, seeds=[0]).values()
            )
            expansions, cost, time = np.median(learned / plain, axis=1).tolist()
            rows[family] = {
                "astar_ms": 1e3 * float(np.median(plain[2])),
                "ms": 1e3 * float(np.median(learned[2])),
                "times_sooner": 1 / time,
                "expansions": expansions,
                "cost": cost,
                "worst_cost": float((learned[1] / plain[1]).max()),
                "bounded_times_sooner": float(np.median(plain[2] / bounded[2])),
                "bounded_worst_cost": float((bounded[1] / plain[1]).max()),
                "loose_times_sooner": float(np.median(plain[2] / loose[2])),
                "loose_expansions": float(np.median(loose[0] / plain[0])),
                "random_model_worst_cost": float((random[1] / plain[1]).max()),
            }
        return {"variants": rows, "bound": _BOUND, "loose_bound": _LOOSE_BOUND}


def _routes(model: GuidanceNet, maps: Sequence[scores.Queries]) -> float:
    """Return the mean number of homotopy classes among a model's paths for one query of a map."""
    planner, counts = planner_of(model, np.random.default_rng(0)), []
    for queries in maps[:_ROUTED_MAPS]:
        searches = planner(scores.Queries(queries.free, queries.ends[:1].repeat(_DRAWS, 0)))
        paths = (path for search in searches if (path := search.path()) is not None)
        counts.append(len(distinct(~queries.free, paths)))
    return float(np.mean(counts))


def _with_published(name: str, rows: Figures) -> Figures:
    blank = dict.fromkeys(next(iter(rows.values())), "")
    for key, values in _PAPER.get(name, {}).items():
        rows[f"published: {key}"] = blank | dict(zip(scores.KEYS, values, strict=False))
    return {"variants": rows}


@suite()
def command(
    runner: SuiteRunner,
    data: Data,
    models: Models = MODELS,
    part: Annotated[list[str] | None, Option(help=f"Of {', '.join(_PARTS)}. Repeatable.")] = None,
    family: Annotated[str, Option(help="The family of MP for the variants.")] = "bugtrap_forest",
    queries: QueriesEach = 30,
    effort: Effort = 1.0,
) -> Figures:
    """Score Neural A* and its variants by the protocol of its paper, and time it beside A*."""
    grid = GridSuite(data, ModelCache(models, effort, runner.seed), runner)
    parts: dict[str, Callable[[], Figures]] = {
        "mp": grid.mp,
        "tiled": lambda: grid.larger("tiled"),
        "city": lambda: grid.larger("city"),
        "variants": lambda: grid.variants(family),
        "terrain": grid.terrain,
        "clock": lambda: grid.clock(queries),
    }
    return {name: parts[name]() for name in chosen("part", part, _PARTS)}

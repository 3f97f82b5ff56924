"""Neural A* and its variants by the paper's protocol, beside the published rows."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.bench import grid_sets
from mlsbmp.bench.grid_sets import REPEATED, Sets
from mlsbmp.bench.site import SuiteRunner
from mlsbmp.bench.trained import ModelCache
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.result import Status
from mlsbmp.search import scores
from mlsbmp.search.guidance import GuidanceNet
from mlsbmp.search.homotopy import distinct
from mlsbmp.search.lattice import cells
from mlsbmp.training.recipes.neural_astar.demonstrations import TERRAIN
from mlsbmp.training.recipes.neural_astar.recipe import PAPERS_MOVES, PUBLISHED
from mlsbmp.training.recipes.neural_astar.report import planner_of

Rows = dict[str, dict[str, Any]]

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
_STEPS = {
    "best": 7000,
    "mixed": 2500,
    "family": 700,
    "tiled": 1000,
    "wide": 2000,
    "city": 500,
    "variant": 500,
    TERRAIN: 600,
}
_RESAMPLES, _DRAWS, _ROUTED_MAPS = 10_000, 8, 100


def _moves() -> Any:
    return cells(1.0, True)


def baselines() -> dict[str, scores.MapPlanner]:
    ratios = {"A*": 0.5, "weighted A*": 0.2, "best-first": 0.0}
    return {name: functools.partial(_plain, ratio) for name, ratio in ratios.items()}


def _plain(ratio: float, queries: scores.Queries) -> Sequence[Any]:
    return scores.plain(_moves(), ratio)(queries)


def _run(planner: scores.MapPlanner, queries: scores.Queries, limit: float, seed: int) -> Outcome:
    """A run is all of one map's queries."""
    began = perf_counter()
    searches = planner(queries)
    seconds, figures = perf_counter() - began, scores.scored(_moves(), queries, searches)
    costs = [own.cost for own in searches if own.found >= 0]
    status = Status.SOLVED if costs else Status.TIMEOUT
    return Outcome(
        status, seconds, cost=sum(costs), extra={**figures, "ms": 1e3 * seconds / len(searches)}
    )


def queries_of(sets: Sets) -> list[scores.Queries]:
    return [own for own in scores.drawn(_moves(), *sets["test"]) if len(own.ends)]


def row(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return the means over the maps, with pivotal bootstrap intervals as the paper has them."""
    figures, rng = dict[str, Any](), np.random.default_rng(0)
    for key in (*scores.KEYS, "ms"):
        values = np.array([own.extra[key] for own in outcomes if key in own.extra])
        figures[key] = mean = float(values.mean()) if len(values) else None
        if key in scores.KEYS[:3] and mean is not None:
            means = [
                rng.choice(values, (_RESAMPLES // 20, len(values))).mean(axis=1) for _ in range(20)
            ]
            figures[f"{key}_interval"] = (2 * mean - np.quantile(means, [0.975, 0.025])).tolist()
    return figures


@dataclass(frozen=True)
class GridSuite:
    data: Path
    shelf: ModelCache
    site: SuiteRunner

    def _model(
        self, name: str, steps: str, source: Any, options: Mapping, pretrained: Any = None
    ) -> GuidanceNet:
        source = source if source == TERRAIN else grid_sets.as_source(source)
        settings = {"options": options, "pretrained": pretrained}
        count = _STEPS[steps]
        return self.shelf.model(GuidanceNet.name, name, count, 4 * count, source, **settings)

    def _published(self) -> GuidanceNet:
        return self._model("mixed", "mixed", grid_sets.mixed(self.data), PUBLISHED)

    def _best(self) -> GuidanceNet:
        return self._model("best", "best", grid_sets.mixed(self.data), _BEST)

    def _outcomes(
        self, group: str, sets: Sets, planners: Mapping[str, scores.MapPlanner]
    ) -> dict[str, list[Outcome]]:
        cases = {f"{group}/{k}": own for k, own in enumerate(queries_of(sets))}
        runners = {
            f"{group} {name}": functools.partial(_run, own) for name, own in planners.items()
        }
        return dict(zip(planners, self.site.run(cases, runners, 60.0, [0]).values(), strict=True))

    def mp(self) -> dict[str, Any]:
        """The published method has a model for each family, which goes on from one for all."""
        whole, best, found = self._published(), self._best(), {}
        for name in grid_sets.families_in(self.data):
            sets = grid_sets.family(self.data, name)
            models = {
                "Neural A*": self._model(name, "family", sets, {}, whole),
                "Neural A*, one for all": whole,
                "best variant": best,
            }
            planners = {key: planner_of(own) for key, own in models.items()}
            found[name] = self._outcomes(name, sets, baselines() | planners)
        rows = {}
        for label, left_out in (("", ()), (", no repeated maps", REPEATED)):
            for planner in next(iter(found.values())) if set(found) - set(left_out) else ():
                rows[planner + label] = row(
                    [o for name, own in found.items() if name not in left_out for o in own[planner]]
                )
        return _with_published("mp", rows)

    def larger(self, name: str) -> dict[str, Any]:
        sets = grid_sets.tiled(self.data) if name == "tiled" else grid_sets.cities(self.data)
        planners = baselines()
        if name == "tiled":
            model = self._model("tiled as published", "wide", sets, _WIDE, self._published())
            planners["Neural A*"] = planner_of(model)
        planners["best variant"] = planner_of(self._model(name, name, sets, {}, self._best()))
        found = self._outcomes(name, sets, planners)
        return _with_published(name, {key: row(own) for key, own in found.items()})

    def variants(self, family: str) -> dict[str, Any]:
        """Each has the same steps, from nothing. Routes are of distinct kinds, in some draws."""
        sets = grid_sets.family(self.data, family)
        models = {
            name: self._model(f"{family} {name}", "variant", sets, PUBLISHED | own)
            for name, own in _VARIANTS.items()
        }
        planners, usual = (
            {name: planner_of(own) for name, own in models.items()},
            models["as published"],
        )
        planners["as published, under weighted A*"] = planner_of(usual, ratio=0.2)
        planners["as published, under a beam of 16"] = planner_of(usual, beam=16)
        rows = {
            name: row(own)
            for name, own in self._outcomes(f"variants {family}", sets, planners).items()
        }
        for name, own in rows.items():
            varies = name in models and models[name].variant.routes != "one"
            own["routes"] = _routes(models[name], queries_of(sets)) if varies else 1
        return {"variants": rows}

    def terrain(self) -> dict[str, Any]:
        options = {"loss": "search", "width": 16, "g_ratio": 0.8}
        return {"variants": {TERRAIN: self._model(TERRAIN, TERRAIN, TERRAIN, options).report}}


def _routes(model: GuidanceNet, maps: Sequence[scores.Queries]) -> float:
    planner, counts = planner_of(model, np.random.default_rng(0)), []
    for own in maps[:_ROUTED_MAPS]:
        paths = (
            search.path()
            for search in planner(scores.Queries(own.free, own.ends[:1].repeat(_DRAWS, 0)))
        )
        counts.append(len(distinct(~own.free, (path for path in paths if path is not None))))
    return float(np.mean(counts))


def _with_published(name: str, rows: Rows) -> dict[str, Any]:
    blank = dict.fromkeys(next(iter(rows.values())), "")
    paper = _PAPER.get(name, {}).items()
    for key, own in paper:
        rows[f"published: {key}"] = blank | dict(zip(scores.KEYS, own, strict=False))
    return {"variants": rows}

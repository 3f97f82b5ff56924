"""The default planner on costmaps: discs beside pyastar2d, cars beside a lattice, and replans.

A time of ours covers making the problem and the whole call of ``plan``.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from scipy import ndimage
from typer import Option

from mlsbmp._support import extras
from mlsbmp._support.progress import track
from mlsbmp.api import plan
from mlsbmp.bench.car_lattice import CarLattice
from mlsbmp.bench.command import Data, QueriesEach, chosen, suite
from mlsbmp.bench.costmap_queries import (
    INFLATION,
    LEAST_APART,
    RADIUS,
    Site,
    cost_on,
    disc_queries,
    large_parts,
    sites_in,
    weights_of,
)
from mlsbmp.bench.map_queries import CAR
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.maps.map import Map
from mlsbmp.maps.poses import CARS
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.testing.map_judge import map_judge

_PARTS = "disc", "room", "dubins", "reeds-shepp", "replan"
_DISC: dict[str, Any] = {"radius": RADIUS, "inflation": INFLATION}
_PALLET = 1.2, 0.8
_CAR_SHARE, _MOST_DRAWS = 3, 5  # A car has a third of the queries, and so many draws for each.


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = perf_counter()
    outcome = work()
    return 1e3 * (perf_counter() - began), outcome


def _planned(world: Map, ends: Array, **options: Any) -> tuple[float, Result]:
    return _timed(lambda: plan(Problem.on_map(world, *ends, **options)))


def _touches(world: Map, ends: Array, result: Result, **options: Any) -> bool:
    problem = Problem.on_map(world, *ends, **options)
    return bool(result) and map_judge(world).touches(problem, result.path)


@dataclass(frozen=True)
class _SiteRuns:
    """The parts of the suite on one map."""

    site: Site
    count: int
    seed: int

    @functools.cached_property
    def world(self) -> Map:
        return self.site.load()

    @functools.cached_property
    def weights(self) -> np.ndarray:
        return weights_of(self.world)

    @functools.cached_property
    def queries(self) -> list[tuple[np.ndarray, Array, float]]:
        """For each: the rows and columns of its ends, those in the map's frame, and the optimum."""
        found = disc_queries(self.site, self.world, self.weights, self.count, self.seed)
        queries = [
            (cells, self.world.to_world(cells[:, ::-1] + 0.5), cost) for cells, cost in found
        ]
        _planned(self.site.load(), queries[0][1], **_DISC)  # For the work of first use.
        return queries

    def disc(self) -> Figures:
        """Each query runs once, in turn, on a map that nothing has been planned on before."""
        astar_path, world, rows = extras.imported("pyastar2d").astar_path, self.site.load(), []
        for cells, ends, optimum in self.queries:
            search = functools.partial(astar_path, self.weights, *map(tuple, cells), True)
            theirs, _ = _timed(search)
            ours, result = _planned(world, ends, **_DISC)
            cost = cost_on(self.weights, world, result.path) if result else math.inf
            rows.append((ours, theirs, cost / optimum, _touches(world, ends, result, **_DISC)))
        ours, theirs, ratios, touching = np.transpose(rows)
        return {
            "median_ms": np.median(ours),
            "pyastar2d_median_ms": np.median(theirs),
            "median_speed-up": np.median(theirs) / np.median(ours),
            "mean_speed-up": theirs.mean() / ours.mean(),
            "median_cost_ratio": np.median(ratios),
            "worst_cost_ratio": ratios.max(),
            "collide": int(touching.sum()),
        }

    def room(self) -> Figures:
        """Without any option, beside the near-shortest paths of ``neural-rrtstar``."""
        gaps = (
            ndimage.distance_transform_edt(~self.world.grid.blocked) - 0.5
        ) * self.world.resolution
        is_near, rows = (gaps < RADIUS + 0.1).astype(np.float32), []
        for _, ends, _ in (self.queries[0], *self.queries):
            for options in (
                {},
                {"sampler": Problem.on_map(self.world, *ends).default_component("sampler")},
            ):
                problem = Problem.on_map(self.world, ends[0], ends[1], RADIUS)
                ms, result = _timed(functools.partial(plan, problem, **options))
                rows.append((ms, result.cost, cost_on(is_near, self.world, result.path)))
        ours, shortest = np.reshape(rows, (-1, 2, 3))[1:].transpose(1, 2, 0)
        return {
            "median_ms": np.median(ours[0]),
            "neural-rrtstar_median_ms": np.median(shortest[0]),
            "median_length_ratio": np.median(ours[1] / shortest[1]),
            "percent_within_10_cm": 100 * ours[2].sum() / ours[1].sum(),
            "neural-rrtstar_percent": 100 * shortest[2].sum() / shortest[1].sum(),
        }

    def _car_queries(self, options: dict[str, Any]) -> Iterator[tuple[Array, float]]:
        """Yield random poses of the lattice between which it has a path, with the least cost."""
        problem = Problem.on_map(self.world, (0, 0, 0), (0, 0, 0), **options)
        lattice, validator = CarLattice(problem), problem.validator()
        rng, border = np.random.default_rng(self.seed), self.site.border
        inner = np.s_[border : -border or None, border : -border or None]
        parts = np.zeros_like(self.weights, int)
        parts[inner] = large_parts(self.weights)[inner]
        points = np.argwhere(parts := parts[:: lattice.pitch, :: lattice.pitch])
        for _ in range(_MOST_DRAWS * self.count):
            (a, b), headings = rng.choice(points, 2), rng.integers(16, size=2)
            states = [(x, y, heading) for (y, x), heading in zip((a, b), headings, strict=True)]
            ends = np.array([lattice.pose(state) for state in states])
            is_far = parts[*a] == parts[*b] and math.dist(*ends[:, :2]) >= LEAST_APART
            is_valid = is_far and not any(map(validator.state_fault, ends))
            if is_valid and (optimum := lattice.optimum(*states)) < math.inf:
                yield ends, optimum

    def car(self, kind: str) -> Figures:
        """The disc and the car each have a map of their own, on which they run each query once."""
        options, rows = CAR | {"car": kind, "inflation": INFLATION}, []
        queries = [*itertools.islice(self._car_queries(options), -(-self.count // _CAR_SHARE))]
        _planned(self.site.load(), queries[0][0], **options)  # For the work of first use.
        for_disc, for_car = self.site.load(), self.site.load()
        for ends, optimum in queries:
            # The disc is wider than the car. It has no time where it does not fit at an end.
            of_disc, passed = _planned(for_disc, ends[:, :2], **_DISC)
            ms, result = _planned(for_car, ends, **options)
            touches = _touches(for_car, ends, result, **options)
            of_disc = of_disc if passed else math.nan
            rows.append((ms, of_disc, result.cost / optimum, _longest_reverse(result), touches))
        ours, disc, ratios, reversing, touching = np.transpose(rows)
        return {
            "queries": len(rows),
            "median_ms": np.median(ours),
            "median_over_disc": np.median(ours) / np.nanmedian(disc),
            "mean_over_disc": ours.mean() / np.nanmean(disc),
            "median_cost_ratio": np.median(ratios),
            "worst_cost_ratio": ratios.max(),
            "longest_reverse_m": reversing.max(),
            "collide": int(touching.sum()),
        }

    def replan(self) -> Figures:
        """A pallet appears halfway along the first path. One that leaves no way is not counted."""
        pallet = np.ones(np.ceil(np.divide(_PALLET, self.world.resolution)).astype(int), bool)
        rows: list[tuple] = []
        limit = np.subtract((self.world.width, self.world.height), pallet.shape[::-1])
        for _, ends, _ in self.queries:
            first, old = _planned(world := self.site.load(), ends, **_DISC)
            lengths = np.append(0, np.hypot(*np.diff(old.path, axis=0).T).cumsum())
            middle = [np.interp(lengths[-1] / 2, lengths, column) for column in old.path.T]
            corner = np.clip(world.to_cells(middle) - np.divide(pallet.shape[::-1], 2), 0, limit)
            update, changed = _timed(functools.partial(world.updated, corner, occupied=pallet))
            ms, new = _planned(changed, ends, **_DISC, previous=old)
            again, anew = _planned(world, ends, **_DISC)[0], _planned(changed, ends, **_DISC)[1]
            if new:
                touches = _touches(changed, ends, new, **_DISC) if len(rows) < 3 else False
                rows.append((first, again, update + ms, new.cost / anew.cost, touches))
        firsts, agains, replans, ratios, touching = np.transpose(rows)
        return {
            "queries": len(rows),
            "median_ms": np.median(replans),
            "over_a_first_query": np.median(replans / firsts),
            "over_a_repeated_query": np.median(replans / agains),
            "worst_cost_over_a_new_plan": ratios.max(),
            "collide": int(touching.sum()),
        }


def _longest_reverse(result: Result) -> float:
    steps = np.hypot(*np.diff(result.path[:, :2], axis=0).T)
    gears = () if result.gears is None else result.gears
    legs = itertools.groupby(zip(gears, steps, strict=True), lambda edge: edge[0])
    return max((sum(step for _, step in leg) for gear, leg in legs if gear < 0), default=0.0)


@suite()
def command(
    runner: SuiteRunner,
    data: Data,
    queries: QueriesEach = 60,
    part: Annotated[list[str] | None, Option(help=f"Of {', '.join(_PARTS)}. Repeatable.")] = None,
    site: Annotated[list[str] | None, Option("--map", help="Only this map. Repeatable.")] = None,
) -> Figures:
    """Plan on costmaps: discs beside pyastar2d, cars beside an optimal lattice, and replans."""
    sites = sites_in(data)
    tables = {name: dict[str, Figures]() for name in chosen("part", part, _PARTS)}
    for name in track(chosen("map", site, sites), "Planning"):
        runs = _SiteRuns(sites[name], queries, runner.seed)
        for key, rows in tables.items():
            rows[name] = runs.car(key) if key in CARS else getattr(runs, key)()
    return {key: {"variants": rows} for key, rows in tables.items()}

"""The density sampler in mostly blocked spaces, whose only way is a narrow passage."""

import functools
import itertools
import math
import statistics
from time import perf_counter
from typing import Any

import numpy as np
from ompl import geometric as og

from mlsbmp.bench.command import Queries, suite
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, numbered
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.stock import box_setup, seeded
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.result import Stats, Status
from mlsbmp.samplers.density import DensitySampler

PLANNERS = ("PRM", "RRTConnect", "RRT", "BITstar")
_ROOMS, _ROOM, _CORRIDOR, _PASSAGE = 4, 0.07, 0.025, 0.006  # The last three are half widths.


class Tunnels:
    """Square rooms in solid rock, joined in a chain by bent corridors, of which one is narrow."""

    def __init__(self, rng: np.random.Generator) -> None:
        xs = np.linspace(0.1, 0.9, _ROOMS)
        self.rooms = np.column_stack([xs, rng.uniform(0.1, 0.9, _ROOMS)])
        boxes = [(*(room - _ROOM), *(room + _ROOM)) for room in self.rooms]
        narrow = rng.integers(_ROOMS - 1)
        for k, ((x, y), (next_x, next_y)) in enumerate(itertools.pairwise(self.rooms)):
            across, (low, high) = _PASSAGE if k == narrow else _CORRIDOR, sorted((y, next_y))
            boxes.append((x, y - across, next_x, y + across))
            left, right = next_x - _CORRIDOR, next_x + _CORRIDOR
            boxes.append((left, low - _CORRIDOR, right, high + _CORRIDOR))
        self._boxes = np.array(boxes).tolist()
        self.checks = self.hits = 0

    def is_free(self, state: Any) -> bool:
        x, y = state[0], state[1]
        free = any(a <= x <= c and b <= y <= d for a, b, c, d in self._boxes)
        self.checks += 1
        self.hits += not free
        return free


def _run(name: str, learning: bool, case: Case, limit: float, seed: int) -> Outcome:
    seed += case.number
    world = Tunnels(np.random.default_rng(seed))
    with seeded(seed):
        setup = box_setup(np.array([[0.0, 1.0], [0.0, 1.0]]), world.rooms[0], world.rooms[-1])
        setup.setStateValidityChecker(world.is_free)
        setup.getSpaceInformation().setStateValidityCheckingResolution(0.003)
        setup.setPlanner(planner := getattr(og, name)(setup.getSpaceInformation()))
        if name == "BITstar":
            planner.setStopOnSolnImprovement(True)
        if learning:
            attach(setup, DensitySampler(setup))
        began = perf_counter()
        setup.solve(limit)
        seconds, checks, hits = perf_counter() - began, world.checks, world.hits
        solved = setup.haveExactSolutionPath() and setup.getSolutionPath().check()
        cost = setup.getSolutionPath().length() if solved else math.inf
    status, stats = Status.SOLVED if solved else Status.TIMEOUT, Stats(seconds, exact_checks=checks)
    return Outcome(status, seconds, "", cost, stats, extra={"hits": hits})


@suite(time_limit=10.0)
def command(runner: SuiteRunner, queries: Queries = 50) -> Figures:
    """Count the checks that hit obstacles until a first path, with and without the sampler."""
    settings = itertools.product(PLANNERS, ("uniform", "density"))
    variants = {f"{n}, {by}": functools.partial(_run, n, by == "density") for n, by in settings}
    figures = {
        name: {
            "queries": queries,
            "solved": sum(run.solved for run in runs),
            "median_hits": statistics.median(run.extra["hits"] for run in runs),
            "median_checks": statistics.median(run.stats.exact_checks for run in runs),
            "median_seconds": statistics.median(run.seconds for run in runs),
        }
        for name, runs in runner.run(numbered(["tunnels"] * queries), variants).items()
    }
    worlds = [Tunnels(np.random.default_rng(runner.seed + k)) for k in range(queries)]
    points = np.random.default_rng(0).random((1000, 2))
    blocked = 1 - statistics.fmean(world.is_free(point) for world in worlds for point in points)
    return {"variants": figures, "blocked_share": blocked}

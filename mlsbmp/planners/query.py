"""One query: the steps that every planner is made of, with their times and counts."""

import math
from collections.abc import Callable
from time import perf_counter

from mlsbmp.native.calls import Clock, MotionCheck
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.connect import connect
from mlsbmp.planners.shortcut import shorten
from mlsbmp.planners.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array, Proxy
from mlsbmp.result import Stats, path_length
from mlsbmp.verify.truth import Fault, Truth

KERNELS = (connect, shorten)
STAGES = ("prepare", "search", "shortcut", "repair", "proof")

_ROUNDABOUT = 1.2  # Times the straight line.
_SECOND_SAMPLES = 384
_ASTRAY = Fault("the path does not lead from a start to a goal")


class Query:
    """A search between valid states. Use it in a ``with`` block, once ``KERNELS`` are loaded.

    Args:
        truth: What decides validity.
        bounds: The (d, 2) box to sample.
        ends: The (n, d) starts, then the goals.
        starts: How many of them are starts.
        budget: When to give up.
        seed: Seeds the samples.
        simplify: Whether paths are shortened.
        proxy: The proxy, for planners that use one.
        began: When work on the query began, by ``perf_counter``.
    """

    def __init__(
        self,
        truth: Truth,
        bounds: Array,
        ends: Array,
        starts: int,
        budget: Budget,
        seed: int,
        simplify: bool,
        proxy: Proxy | None,
        began: float,
    ) -> None:
        self.truth, self.bounds, self.ends, self.starts = truth, bounds, ends, starts
        self.budget, self.seed, self.simplify, self.proxy = budget, seed, simplify, proxy
        self.proxy_check: MotionCheck | None = None
        self.repairs = self.fallbacks = 0
        self._stages = dict.fromkeys(STAGES, 0.0)
        self._began = self._lap = began
        self._clock = Clock.asking(budget.spent)
        self._workspace = Workspace.borrow(len(bounds), seed)

    def __enter__(self) -> "Query":
        return self

    def __exit__(self, *exception: object) -> None:
        self._workspace.give_back()

    @property
    def samples_left(self) -> int:
        return self.budget.iterations - self._workspace.samples

    @property
    def exhausted(self) -> bool:
        return self.samples_left <= 0 or self.budget.spent()

    def count_sample(self) -> None:
        self._workspace.samples += 1

    def lap(self, stage: str) -> None:
        """Count the time since the last lap toward a stage."""
        now = perf_counter()
        self._stages[stage] += now - self._lap
        self._lap = now

    def search(
        self, check: MotionCheck, samples: int, between: Array | None = None
    ) -> Array | None:
        """Return a path that a check accepts: between the query's ends, or two given states."""
        workspace = self._workspace
        ends, starts = (self.ends, self.starts) if between is None else (between, 1)
        samples = min(samples, self.samples_left)
        found = connect(workspace, check, self._clock, self.bounds, ends, starts, samples)
        path = workspace.take_path() if found else None
        self.lap("search" if between is None else "repair")
        return path

    def improved(self, check: MotionCheck, path: Array) -> Array:
        """Shorten a path. If it stays roundabout and checks are cheap, try another way round."""
        path = self.shortened(check, path)
        if self.simplify and check.compiled and len(path) > 2:
            cost = path_length(path)
            if cost > _ROUNDABOUT * math.dist(path[0], path[-1]):
                other = self.search(check, _SECOND_SAMPLES)
                if other is not None and path_length(other := self.shortened(check, other)) < cost:
                    return other
        return path

    def shortened(self, check: MotionCheck, path: Array, stage: str = "shortcut") -> Array:
        if self.simplify and 2 < len(path) <= MOST_WAYPOINTS:
            shorten(self._workspace, check, self._clock, path)
            path = self._workspace.take_path()
            self.lap(stage)
        return path

    def fault(self, path: Array) -> Fault | None:
        """Verify a whole path. A planner returns a path only straight after this found nothing."""
        ends = self.ends.tolist()
        fault: Fault | None = _ASTRAY
        if path[0].tolist() in ends[: self.starts] and path[-1].tolist() in ends[self.starts :]:
            fault = self.truth.path_fault(path)
        self.lap("proof")
        return fault

    def stats(self) -> Stats:
        return Stats(
            perf_counter() - self._began,
            self._workspace.samples,
            self.truth.checks,
            self.proxy_check.calls if self.proxy_check else 0,
            self.repairs,
            self.fallbacks,
            self._stages,
        )


Strategy = Callable[[Query], Array | None]
"""A planner's logic: it returns a verified path, or None once the query is exhausted."""

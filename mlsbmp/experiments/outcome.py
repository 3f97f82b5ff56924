"""What one run came to."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.result import Improvement, Result, Stats, Status

INVALID, LATE, UNSUITED = str(Status.INVALID_PATH), "late", "unsuited"
APPROXIMATE, UNKNOWN = "approximate", "unknown"  # Only a run from a log ends so.
BROKEN = (INVALID, "error", "crashed", "hung", "memory")
IMPORTED = "log_of"
"""The fact that only the machine of an imported run has: the library that wrote the log."""
COUNTS = (
    *("iterations", "exact_checks", "proxy_checks", "repairs", "fallbacks", "vertices"),
    "learned_samples",
)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A run's record.

    Attributes:
        status: A ``Status``, or one of the further words above.
        seconds: The whole call, with the proof.
        cost: Infinite unless it is solved, and if it comes from a log that does not tell it.
        extra: Further numbers that a built-in suite measures, or that a log has.
        cpu_seconds: The processor's time over ``seconds``, in all threads; None if not measured.
        uncounted: Those of ``COUNTS`` that were not recorded. ``stats`` has 0 for them.
    """

    status: str
    seconds: float
    message: str = ""
    cost: float = math.inf
    stats: Stats = field(default_factory=Stats)
    path: Array = field(default_factory=lambda: np.empty((0, 0)))
    controls: Array | None = None
    extra: Mapping[str, float] = field(default_factory=dict)
    cpu_seconds: float | None = None
    uncounted: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Result, seconds: float | None = None, **extra: float) -> Self:
        seconds = result.stats.seconds if seconds is None else seconds
        found = result.cost, result.stats, result.path, result.controls
        return cls(str(result.status), seconds, result.message, *found, extra)

    def count(self, name: str) -> int | None:
        """Return one of ``COUNTS``, or None if it was not recorded."""
        return None if name in self.uncounted else int(getattr(self.stats, name))

    @property
    def solved(self) -> bool:
        return self.status == Status.SOLVED

    @property
    def first_seconds(self) -> float:
        """When it first had a path, or infinity."""
        if not self.solved:
            return math.inf
        return self.stats.progress[0].seconds if self.stats.progress else self.seconds

    @property
    def curve(self) -> list[Improvement]:
        """Each better path, and the one that it returned."""
        if not self.solved:
            return []
        steps, stats = self.stats.progress, self.stats
        last = Improvement(self.seconds, stats.iterations, stats.vertices, self.cost)
        return steps if steps and math.isclose(steps[-1].cost, self.cost) else [*steps, last]


@dataclass(frozen=True)
class Run:
    """An outcome, with what was run, and the number of the machine that ran it."""

    problem: str
    planner: str
    time_limit: float
    iteration_limit: int | None
    seed: int
    machine: int
    outcome: Outcome

    @property
    def budget(self) -> tuple[float, int | None]:
        return self.time_limit, self.iteration_limit


def budget_name(seconds: float, iterations: int | None) -> str:
    return f"{seconds:g} s" + (f" or {iterations:,} iterations" if iterations else "")


def finite(value: float) -> float | None:
    """Return a number as tables and JSON hold it: None for infinity and NaN."""
    return float(value) if math.isfinite(value) else None


def group_of(problem: str) -> str:
    """Return what comes before the last slash of a problem's name."""
    return problem.rpartition("/")[0]


@dataclass(frozen=True)
class Measured:
    """A built-in suite's planner: ``run(case, time_limit, seed)`` times and judges itself.

    That lets a suite time a stock script as its users would, and run cases that are no ``Problem``.
    Each worker calls it once beforehand with next to no time, which takes care of first use.
    """

    run: Callable[[Any, float, int], Outcome]


def longest(budgets: Iterable[tuple[float, int | None]]) -> tuple[float, int | None]:
    """Return the longest of some limits on seconds and iterations. One on seconds alone wins."""
    return max(budgets, key=lambda budget: (budget[1] is None, budget))

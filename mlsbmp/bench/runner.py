"""Running a built-in suite: it is an experiment whose variants time and judge themselves."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.errors import Error
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.outcome import BROKEN, INVALID, Measured, Outcome
from mlsbmp.experiments.results import Results
from mlsbmp.experiments.store import FILE

Variant = Callable[[Any, float, int], Outcome]
"""One row of a suite's table: it takes a case, a time limit and a seed, and makes one run."""

Figures = dict[str, Any]
"""What a suite has measured, as JSON can hold it. A table's rows stand under ``variants``."""

_WARM_UP, _HANG_AFTER = 0.005, 120.0  # Seconds.


@dataclass(frozen=True)
class Case:
    """A problem, with its number in the suite, which is added to the seed; and a cost to reach."""

    problem: Any
    number: int = 0
    target: float = 0.0


def numbered(problems: Iterable[Any], group: str = "") -> dict[str, Case]:
    """Return cases by the names ``group/0``, ``group/1`` and so on."""
    return {f"{group}/{k}".lstrip("/"): Case(problem, k) for k, problem in enumerate(problems)}


def timed_plan(case: Case, limit: float, seed: int, **options: Any) -> Outcome:
    """Time a call of ``plan``, with any options. Like the baselines, it prefers no clearance."""
    options = {"clearance": 0.0} | options
    began = perf_counter()
    result = plan(case.problem, time_limit=limit, seed=seed + case.number, **options)
    return Outcome.of(result, perf_counter() - began)


def milliseconds(outcomes: Iterable[Outcome]) -> np.ndarray:
    """Return how long each run took."""
    return 1e3 * np.array([outcome.seconds for outcome in outcomes])


@dataclass(frozen=True)
class SuiteRunner:
    """Runs a suite's experiments with the settings that its command was given.

    Attributes:
        folder: Where the runs are stored.
        time_limit: Seconds for each run, where a suite names no other limit.
        seed: The first seed.
        workers: As for ``Experiment.run``, and so is ``scheduler``.
    """

    folder: Path
    time_limit: float = 60.0
    seed: int = 0
    workers: int | None = None
    scheduler: Any = None

    @classmethod
    @contextlib.contextmanager
    def at(cls, out: Path | None = None, **settings: Any) -> Iterator["SuiteRunner"]:
        """Yield a runner that keeps its runs and a report in ``out``, or else keeps nothing."""
        with tempfile.TemporaryDirectory() as scratch:
            yield cls(out or Path(scratch), **settings)
        for file in (*out.glob(FILE), *out.glob(f"*/{FILE}")) if out else ():
            Results(file.parent).export()

    def results(self, experiment: Experiment, part: str = "") -> Results:
        """Run an experiment, in a subfolder if it is a ``part``."""
        return experiment.run(self.folder / part, self.workers, self.scheduler, export=False)

    def outcomes(self, experiment: Experiment, part: str = "") -> dict[str, list[Outcome]]:
        """Run an experiment of one budget. Return each planner's outcomes, by problem and seed."""
        rows = experiment.outcomes(self.results(experiment, part))
        for name, row in rows.items():  # A suite's figures must not take a bug for a timeout.
            if broken := next((o for o in row if o.status in BROKEN and o.status != INVALID), None):
                raise Error(f"{name}: a run ended as {broken.status}: {broken.message}")
        return rows

    def run(
        self,
        cases: Mapping[str, Any],
        variants: Mapping[str, Variant],
        part: str = "",
        *,
        limit: float | None = None,
        seeds: Iterable[int] = (),
        prefix: str = "",
    ) -> dict[str, list[Outcome]]:
        """Return the ``outcomes`` of all variants on all cases.

        The ``prefix`` is stored before each variant's name, for suites in which one name stands
        for different models in different groups of cases.
        """
        limit = self.time_limit if limit is None else limit
        planners = {prefix + name: Measured(variant) for name, variant in variants.items()}
        patience = _HANG_AFTER + 12 * limit
        experiment = Experiment(cases, planners, seeds or [self.seed], limit, hang_after=patience)
        for variant in variants.values():  # So that first use happens here, not in each worker.
            variant(next(iter(cases.values())), min(limit, _WARM_UP), 0)
        return dict(zip(variants, self.outcomes(experiment, part).values(), strict=True))

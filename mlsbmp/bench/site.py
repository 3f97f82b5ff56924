"""Where the built-in suites run: each is an experiment, whose planners time themselves."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlsbmp.errors import Error
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.outcome import BROKEN, INVALID, Measured, Outcome
from mlsbmp.experiments.results import Results
from mlsbmp.experiments.store import FILE

Runner = Callable[[Any, float, int], Outcome]
"""Takes a case, a time limit and a seed."""

_WARM_UP, _HANG_AFTER = 0.005, 120.0


@dataclass(frozen=True)
class Case:
    """A problem, with its number in the suite, which is added to the seed; and a cost to reach."""

    problem: Any
    number: int = 0
    target: float = 0.0


@dataclass(frozen=True)
class SuiteRunner:
    """A folder, and the workers or the scheduler of ``Experiment.run``."""

    folder: Path
    workers: int | None = None
    scheduler: Any = None

    @classmethod
    @contextlib.contextmanager
    def at(
        cls, out: Path | None = None, workers: int | None = None, scheduler: Any = None
    ) -> Iterator["SuiteRunner"]:
        """Yield one that keeps its runs and reports on them, or else forgets them afterwards."""
        with tempfile.TemporaryDirectory() as scratch:
            yield cls(out or Path(scratch), workers, scheduler)
        for file in (*out.glob(FILE), *out.glob(f"*/{FILE}")) if out else ():
            Results(file.parent).export()

    def results(self, experiment: Experiment, part: str = "") -> Results:
        """Run an experiment, in a subfolder if it is a ``part``."""
        return experiment.run(self.folder / part, self.workers, self.scheduler, export=False)

    def outcomes(self, experiment: Experiment, part: str = "") -> dict[str, list[Outcome]]:
        """Return each planner's, by problem and then by seed. The experiment has one budget."""
        (budget,), found = experiment.budgets, {}
        for run in self.results(experiment, part).runs(budget=budget):
            found[run.planner, run.problem, run.seed] = run.outcome
        wanted = {
            planner: [
                found[planner, name, seed]
                for name in experiment.problems
                for seed in experiment.seeds
            ]
            for planner in experiment.planners
        }
        for planner, own in wanted.items():  # A suite's figures must not take a bug for a timeout.
            if broken := next((o for o in own if o.status in BROKEN and o.status != INVALID), None):
                raise Error(f"{planner}: a run ended as {broken.status}: {broken.message}")
        return wanted

    def run(
        self,
        cases: Mapping[str, Any],
        runners: Mapping[str, Runner],
        limit: float,
        seeds: Iterable[int],
        part: str = "",
    ) -> dict[str, list[Outcome]]:
        """Return ``outcomes`` of runners on cases."""
        planners = {name: Measured(run) for name, run in runners.items()}
        experiment = Experiment(cases, planners, seeds, limit, hang_after=_HANG_AFTER + 12 * limit)
        for run in runners.values():  # So that first use happens here, and not in each worker.
            run(next(iter(cases.values())), min(limit, _WARM_UP), 0)
        return self.outcomes(experiment, part)

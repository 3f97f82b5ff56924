"""``Results``: an experiment's runs, with their statistics, tables and report."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from mlsbmp._support.files import FilePath, as_path
from mlsbmp.errors import InputError, shown, unknown
from mlsbmp.experiments import tidy
from mlsbmp.experiments.comparison import Contest, paired
from mlsbmp.experiments.logs import writer
from mlsbmp.experiments.outcome import longest
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.experiments.summary import Summary
from mlsbmp.experiments.terminal import print_summaries
from mlsbmp.experiments.tuning import record

_Budget = tuple[float, int | None]


class Results(StoredRuns):
    """The runs in an experiment's folder. ``len`` counts them, and ``runs`` yields them.

    They are read as they are asked for, also while the experiment is still adding more.

    Args:
        folder: The ``out`` of ``Experiment.run``, or of ``mlsbmp bench run``.

    Raises:
        InputError: If the folder holds no results that this version can read.
    """

    _summarised: tuple[int, list[Summary]] = (0, [])  # How many runs there were, and the summaries.

    @classmethod
    def from_ompl_logs(
        cls,
        files: FilePath | Iterable[FilePath],
        out: FilePath,
        problems: Mapping[str, Any] | None = None,
        *,
        export: bool = True,
    ) -> Self:
        """Add the runs of OMPL's or MoveIt's benchmark logs to a folder, and return all it holds.

        A run that the folder already holds is not added again.

        Args:
            files: Logs of at most 256 MB each, or folders of ``.log`` files.
            out: A new folder, or one of earlier results to add to.
            problems: The ``Problem`` of each experiment, by its name. A log does not hold it, and
                a selector needs it to tell problems apart.
            export: Whether to write the tidy data, OMPL's logs and the report.

        Raises:
            InputError: If a log is cut short or of another format. Nothing is added then.
        """
        from mlsbmp.experiments.logs.importer import import_logs

        import_logs(files, as_path(out), problems)
        results = cls(out)
        if export:
            results.export()
        return results

    def frame(self, progress: bool = False) -> Any:
        """Return the runs as a pandas ``DataFrame``, with the columns of ``runs.csv``.

        Args:
            progress: Give a row to each better path of each run instead, as ``progress.csv`` does.
        """
        import pandas

        columns, rows = tidy.progress_rows(self) if progress else tidy.run_rows(self)
        return pandas.DataFrame(rows, columns=columns)

    def summary(self) -> list[dict[str, Any]]:
        """Return each planner's figures at each budget as a dict, with 95% intervals."""
        return [row for summary in self._summaries() for row in summary.figures()]

    def compare(self, planner: str, baseline: str, budget: _Budget | None = None) -> dict[str, Any]:
        """Return how a planner differs from another, on the problems and seeds that both have run.

        Args:
            planner: Its name.
            baseline: The other's name.
            budget: One of ``budgets``; by default the longest at which both have run.

        Returns:
            The numbers of ``pairs`` and ``problems``, and three figures. ``success_difference`` is
            the planner's share of solved runs less the baseline's. ``time_ratio`` is the geometric
            mean of its time to a path over the baseline's, where a failure counts as twice the
            time limit. ``cost_ratio`` is that of the costs, where both have a path. Each has its
            95% interval beside it, as in ``time_ratio_interval``. What is not known is None.
        """
        for name in (planner, baseline):
            if name not in [*self.planners]:
                raise unknown("planner", name, self.planners)
        return paired(self._summary(budget, planner, baseline), planner, baseline)

    def wins(self, budget: _Budget | None = None) -> dict[str, Any]:
        """Return where each planner is the quickest, on the problems that all have run on.

        Args:
            budget: One of ``budgets``; by default the longest.

        Returns:
            ``problems`` and ``groups`` map each name to its winner, or to None for a tie or a lead
            within the noise. ``wins`` counts each planner's problems. ``best`` is the planner with
            the least mean time, ``best_seconds``, with failures as in ``compare``. An oracle
            that chooses a planner for each problem takes ``oracle_seconds``, which is less by
            ``gap_seconds``, within ``gap_seconds_interval``. ``held_out`` says whether there were
            seeds enough for it to choose on others than it is scored on.
        """
        return Contest(self._summary(budget)).figures()

    def show(self) -> None:
        """Print the summary as a table, and what any tuning has found."""
        print_summaries(self._summaries(), self.imported)
        for line in record.described(self.folder):
            print(line)

    def export(self) -> None:
        """Write ``runs.csv``, ``progress.csv``, OMPL's logs and ``report.html`` into the folder."""
        from mlsbmp.experiments import report  # Importing matplotlib takes half a second.

        tidy.write(self)
        writer.write(self)
        report.write(self, self._summaries())

    def _summary(self, budget: _Budget | None, *planners: str) -> Summary:
        """Return the summary of a budget, or else of the longest one, that has some planners."""
        found = {s.budget: s for s in self._summaries() if s.columns.keys() >= {*planners}}
        if not found or budget not in (None, *found):
            whose = f" of both {' and '.join(planners)}" * bool(planners)
            where = f"at {shown(budget)}, only at {[*found]}" if found else "at any budget"
            raise InputError(f"{self.folder}: has no runs{whose} {where}")
        return found[budget or longest(found)]

    def _summaries(self) -> list[Summary]:
        if self._summarised[0] != (count := len(self)):
            self._summarised = count, [Summary(self, budget) for budget in self.budgets]
        return self._summarised[1]

"""``Results``: an experiment's runs, with their statistics, tables and report."""

from typing import Any

from mlsbmp.experiments import ompl_log, tidy
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.experiments.summary import Summary
from mlsbmp.experiments.terminal import print_summaries


class Results(StoredRuns):
    """The runs in an experiment's folder. ``len`` counts them, and ``runs`` yields them.

    They are read as they are asked for, also while the experiment is still adding more.

    Args:
        folder: The ``out`` of ``Experiment.run``, or of ``mlsbmp bench run``.

    Raises:
        InputError: If the folder holds no results that this version can read.
    """

    _summarised: tuple[int, list[Summary]] = (0, [])  # How many runs there were, and the summaries.

    def frame(self, progress: bool = False) -> Any:
        """Return the runs as a pandas ``DataFrame``, with the columns of ``runs.csv``.

        Args:
            progress: Give a row to each better path of each run instead, as ``progress.csv`` does.
        """
        import pandas

        columns, rows = tidy.progress_rows(self) if progress else tidy.run_rows(self)
        return pandas.DataFrame(rows, columns=columns)

    def summary(self) -> list[dict[str, Any]]:
        """Return each planner's figures at each budget as a dict, with 95% bootstrap intervals."""
        return [row for summary in self._summaries() for row in summary.figures()]

    def show(self) -> None:
        """Print the summary as a table."""
        print_summaries(self._summaries())

    def export(self) -> None:
        """Write ``runs.csv``, ``progress.csv``, OMPL's logs and ``report.html`` into the folder."""
        from mlsbmp.experiments import report  # Importing matplotlib takes half a second.

        tidy.write(self)
        ompl_log.write(self)
        report.write(self, self._summaries())

    def _summaries(self) -> list[Summary]:
        if self._summarised[0] != (count := len(self)):
            self._summarised = count, [Summary(self, budget) for budget in self.budgets]
        return self._summarised[1]

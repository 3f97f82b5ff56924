"""``mlsbmp bench run``, ``import`` and ``report``, for a user's experiment."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mlsbmp.cli import options
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.results import Results


def run(
    experiment: Annotated[Path, Argument(help="A YAML file of problems, planners and budgets.")],
    out: Annotated[
        Path | None, Option(help="The results' folder; by default NAME.results.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Run an experiment. If it is interrupted, the same command resumes."""
    out = out or Path(f"{experiment.stem}.results")
    _print(Experiment.load(experiment).run(out, workers, scheduler), as_json)


def import_logs(
    logs: Annotated[list[Path], Argument(help="Benchmark logs, or folders of .log files.")],
    out: Annotated[Path, Option(help="A new folder, or one of earlier results to add to.")],
    as_json: options.Json = False,
) -> None:
    """Make results of OMPL's or MoveIt's benchmark logs, and write their report."""
    _print(Results.from_ompl_logs(logs, out), as_json)


def report(
    folder: Annotated[Path, Argument(help="An experiment's results, finished or not.")],
    as_json: options.Json = False,
) -> None:
    """Print the table, and write the report, the tidy data and OMPL's logs again."""
    (results := Results(folder)).export()
    _print(results, as_json)


def _print(results: Results, as_json: bool) -> None:
    if as_json:
        print(json.dumps(results.summary(), indent=2))
    else:
        results.show()
        print(f"wrote report.html, runs.csv, progress.csv and ompl/ in {results.folder}")

"""``mlsbmp bench``: running an experiment, and what the commands of the built-in suites share."""

import functools
import inspect
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mlsbmp.bench.site import SuiteRunner
from mlsbmp.cli import options
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.results import Results

app = typer.Typer(
    help="Run an experiment of yours, or a built-in suite beside stock OMPL.", rich_markup_mode=None
)

Data = Annotated[Path, Option(envvar="MLSBMP_DATA", help="The folder with the public data.")]
Models = Annotated[
    Path, Option(help="Use the models here; train and write those that are missing.")
]
Effort = Annotated[float, Option(help="Times the usual steps of training.")]
_Kept = Annotated[Path | None, Option(help="Keep the runs and a report here, and resume from it.")]


def with_run_implied(arguments: Sequence[str]) -> list[str]:
    """Let ``bench FILE.yaml`` stand for ``bench run FILE.yaml``."""
    match arguments:
        case ["bench", file, *rest] if file.lower().endswith((".yaml", ".yml")):
            return ["bench", "run", file, *rest]
    return list(arguments)


@app.command()
def run(
    experiment: Annotated[
        Path, Argument(help="A YAML file of problems, planners, seeds and budgets.")
    ],
    out: Annotated[
        Path | None, Option(help="The folder for the results; by default NAME.results.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Run an experiment. If it is interrupted, the same command resumes."""
    out = out or Path(f"{experiment.stem}.results")
    _tell(Experiment.load(experiment).run(out, workers, scheduler), as_json)


@app.command()
def report(
    folder: Annotated[Path, Argument(help="An experiment's results, finished or not.")],
    as_json: options.Json = False,
) -> None:
    """Print the table, and write the report, the tidy data and OMPL's logs again."""
    (results := Results(folder)).export()
    _tell(results, as_json)


def _tell(results: Results, as_json: bool) -> None:
    if as_json:
        print(json.dumps(results.summary(), indent=2))
    else:
        results.show()
        print(f"wrote report.html, runs.csv, progress.csv and ompl/ in {results.folder}")


def suite_command(function: Callable[..., None]) -> Callable[..., None]:
    """Add a command whose first argument, a ``SuiteRunner``, comes from three further options."""

    @functools.wraps(function)
    def command(out: Path | None, workers: int | None, scheduler: str | None, **rest: Any) -> None:
        with SuiteRunner.at(out, workers, scheduler) as site:
            function(site, **rest)

    added = {"out": _Kept, "workers": options.Workers, "scheduler": options.Scheduler}
    own = list(inspect.signature(function).parameters.values())[1:]
    own += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in added.items()
    ]
    vars(command)["__signature__"] = inspect.Signature(own)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return app.command()(command)


def show(figures: dict[str, Any], as_json: bool) -> None:
    from mlsbmp.bench.report import print_variants

    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        print_variants(figures)


def show_each(figures: dict[str, Any], as_json: bool) -> None:
    """Show several tables under their names, or all as one piece of JSON."""
    if as_json:
        show(figures, True)
        return
    for name, own in figures.items():
        print(f"\n{name}")
        show(own, False)

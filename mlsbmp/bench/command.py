"""Making a suite a command, and the options that several suites have."""

import functools
import inspect
import json
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mlsbmp._support.values import non_negative
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.bench.tables import print_figures
from mlsbmp.cli import options
from mlsbmp.errors import unknown

Data = Annotated[Path, Option(envvar="MLSBMP_DATA", help="The folder with the public data.")]
MoreData = Annotated[Path | None, Option(envvar="MLSBMP_DATA", help="Test on the public data too.")]
Queries = Annotated[int, Option(min=1, help="How many queries to run.")]
QueriesEach = Annotated[int, Option(min=1, help="Queries for each kind of map.")]
Weights = Annotated[Path | None, Option(help="A model in place of the shipped one.")]
ModelFile = Annotated[Path | None, Option(help="Use this model; if it is missing, train it.")]
Models = Annotated[Path, Option(help="Use the models here; train those that are missing.")]
Effort = Annotated[float, Option(help="Times the usual steps of training.")]
Release = Annotated[Path | None, Option(help="A checkout of the release to compare with.")]
_Out = Annotated[Path | None, Option(help="Keep the runs and a report here, and resume from it.")]

MODELS = Path("bench-models")


def suite(
    time_limit: float | None = None, show: Callable[[Figures], None] = print_figures
) -> Callable[[Callable[..., Figures]], Callable[..., None]]:
    """Make a command of a function that takes a ``SuiteRunner`` first, and returns its figures.

    The command has the function's other parameters as options, and those that make the runner.

    Args:
        time_limit: The default of ``--time-limit``. Without one, there is no such option.
        show: Prints the figures, unless ``--json`` is given.
    """
    settings: dict[str, tuple] = (
        {"time_limit": (options.TimeLimit, time_limit)} if time_limit else {}
    )
    settings |= {"seed": (options.Seed, 0), "out": (_Out, None)}
    settings |= {"workers": (options.Workers, None), "scheduler": (options.Scheduler, None)}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in (settings | {"as_json": (options.Json, False)}).items()
    ]

    def decorate(measure: Callable[..., Figures]) -> Callable[..., None]:
        @functools.wraps(measure)
        def command(as_json: bool, **given: Any) -> None:
            chosen = {name: given.pop(name) for name in settings}
            non_negative(chosen.get("time_limit", 0), "--time-limit")
            with SuiteRunner.at(**chosen) as runner:
                figures = measure(runner, **given)
                print(json.dumps(figures, indent=2)) if as_json else show(figures)

        _, *parameters = inspect.signature(measure).parameters.values()
        return options.with_signature(command, [*parameters, *added])

    return decorate


def chosen(kind: str, given: Sequence[str] | None, known: Collection[str]) -> list[str]:
    """Return the values of a repeatable option, or all known ones if it was not given."""
    for name in given or ():
        if name not in known:
            raise unknown(kind, name, known)
    return list(given or known)

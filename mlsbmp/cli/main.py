"""The ``mlsbmp`` command. Exit status: 0 solved or valid, 1 not, 2 bad input."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated

import typer

from mlsbmp.cli import (  # noqa: F401  Importing a module of suites adds their commands.
    bench,
    check,
    demo,
    hard_suites,
    plan,
    searches,
    selection,
    suites,
    train,
    view,
)
from mlsbmp.cli.map_options import with_ends_joined
from mlsbmp.errors import Error
from mlsbmp.planners.core import methods as registry

app = typer.Typer(
    help="Learned components for OMPL motion planning, with verified paths.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(plan.plan)
app.command()(check.check)
app.command()(train.train)
app.command()(view.view)
app.add_typer(bench.app, name="bench")


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    if version:
        print(metadata.version("mlsbmp"))
        raise typer.Exit


@app.command("list")
def list_planners(
    name: Annotated[str | None, typer.Argument(help="Show this one's parameters.")] = None,
) -> None:
    """List the planners."""
    if name is not None:
        method = registry.find(name)[1]
        print(method.summary, f"It takes: {', '.join(method.components) or 'no components'}.")
        for key, parameter in method.parameters.items():
            print(f"{key:40}{parameter.wanted}")
        return
    defaults = {
        registry.ARM_DEFAULT: " The default for arms.",
        registry.MAP_DEFAULT: " The default on maps.",
        "rogue": " The default for vehicles.",
        "l2rrt": " The default for systems.",
        "kino-rrt": " The default for vehicles without a model.",
    }
    for key, method in registry.METHODS.items():
        print(f"{key:26}{method.summary}{defaults.get(key, '')}")


def _show_warning(message: Warning | str, *_place: object, **_more: object) -> None:
    """Print a warning as one line, without the line of our source that Python would add."""
    print("mlsbmp: warning:", " ".join(str(message).splitlines()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A user's names may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    given = with_ends_joined(
        bench.with_run_implied(sys.argv[1:] if arguments is None else arguments)
    )
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return app(given or ["--help"], prog_name="mlsbmp", standalone_mode=False) or 0
    except Error as error:
        reason = str(error)
    except typer.TyperException as error:
        reason = getattr(error, "format_message", error.__str__)()
    print("mlsbmp:", " ".join(reason.splitlines()), file=sys.stderr)
    return 2

"""The ``mlsbmp`` command. Exit status: 0 solved or valid, 1 not, 2 bad input.

Importing takes most of a short command's time, so only the module of the command that runs is
imported. The others are listed in the help from the tables here.
"""

import gc
import io
import pkgutil
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import mlsbmp
from mlsbmp.errors import Error

# For each command, its function below ``mlsbmp``, and its line in the help.
_COMMANDS = {
    "demo": ("cli.demo:demo", "Plan for a built-in robot, beside stock OMPL."),
    "plan": ("cli.plan:plan", "Plan a verified path for an arm, on a map, or for a vehicle."),
    "check": ("cli.check:check", "Prove a path or a trajectory valid, or say where it fails."),
    "train": ("cli.train:train", "Train a model."),
    "view": ("cli.view:view", "Show an arm, its scene and a path in the browser."),
    "list": ("cli.listing:list_planners", "List the methods, or one's parameters."),
}
_SUITES = {
    "mbm": "MotionBenchMaker's arm problems.",
    "guide": "Default arm queries beside a release, and what the guide adds.",
    "reach": "Pose goals, held objects, meshes and point clouds.",
    "tails": "The slowest arm queries, with the arm sampler.",
    "terms": "A user's sampler beside ours, and beside none.",
    "stroll": "Edge checks on lazy roadmaps.",
    "upright": "Carrying a can upright.",
    "motion": "Quick motions, beside an earlier release.",
    "poses": "How near the goal states are that pose goals end in.",
    "mujoco": "Arms from MJCF files, among objects that move.",
    "bodies": "Rigid bodies in offices, mazes and walls with holes.",
    "meshes": "How soon a large mesh is ready.",
    "attach": "Stock scripts, before and after attach(setup).",
    "cell": "A ClearanceNet attached to a stock script.",
    "density": "The density sampler in narrow passages.",
    "maps": "Optimal planners on MovingAI and ROS maps.",
    "car": "A Reeds-Shepp car on the ROS maps.",
    "cost-to-go": "A learned cost-to-go for an arm.",
    "costmaps": "Discs, cars and replans on costmaps, against grid A* and a lattice.",
    "dynobench": "Dynobench's vehicle problems.",
    "roadmaps": "A vehicle's roadmaps, kept between queries.",
    "latent": "Planning in a learned latent space.",
    "grid": "Neural A* and its variants.",
    "lattice": "Learned heuristics on a car's lattice.",
    "loha": "LoHA* beside weighted A*.",
    "ensemble": "Choosing planners for each query.",
    "selection": "Choosing planners within one kind of problem.",
    "tuning": "Stock RRTConnect, tuned for a family of problems.",
    "stopping": "Learning when to stop.",
    "harness": "The cost of the experiment tool itself.",
}
_BENCH = {
    "run": ("cli.experiment:run", "Run or resume an experiment of yours."),
    "import": ("cli.experiment:import_logs", "Make results of OMPL's or MoveIt's benchmark logs."),
    "report": ("cli.experiment:report", "Print an experiment's table, and write its report."),
    **{n: (f"bench.suites.{n.replace('-', '_')}:command", line) for n, line in _SUITES.items()},
}
_LISTS = ("--start", "--goal", "--pose", "--retreat", "--approach")
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,eE+-]*")


def _version(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    if version:
        print(mlsbmp.__version__)
        raise typer.Exit


def _group(text: str, commands: dict[str, tuple[str, str]], running: list[str]) -> typer.Typer:
    """Return a group of commands, in which all but the one that is ``running`` are empty."""
    plain: dict[str, Any] = {"pretty_exceptions_enable": False, "rich_markup_mode": None}
    settings = {"help_option_names": ["-h", "--help"]}
    group = typer.Typer(help=text, add_completion=False, context_settings=settings, **plain)
    for name, (address, line) in commands.items():
        function = pkgutil.resolve_name(f"mlsbmp.{address}") if name in running else lambda: None
        group.command(name, short_help=line)(function)
    return group


def _application(arguments: Sequence[str]) -> typer.Typer:
    names = [word for word in arguments if not word.startswith("-")]
    text = "Learned components for OMPL motion planning, with verified paths."
    application = _group(text, _COMMANDS, names[:1])
    application.callback(invoke_without_command=True)(_version)
    text = "Run an experiment of yours, or a built-in suite."
    bench = _group(text, _BENCH, names[1:2] if names[:1] == ["bench"] else [])
    application.add_typer(bench, name="bench")
    return application


def _in_full(arguments: Sequence[str]) -> list[str]:
    """Put ``run`` into ``bench FILE.yaml``, and make one value of ``--start 1 -2``."""
    words: list[str] = []
    for word in arguments:
        if words == ["bench"] and word.lower().endswith((".yaml", ".yml")):
            words.append("run")
        if len(words) > 1 and words[-2] in _LISTS and _NUMBER.fullmatch(word):
            words[-1] += f" {word}"
        else:
            words.append(word)
    return words or ["--help"]


def _show_warning(message: Warning | str, *_place: object, **_more: object) -> None:
    """Print a warning as one line, without the line of our source that Python would add."""
    print("mlsbmp: warning:", " ".join(str(message).splitlines()), file=sys.stderr)


def _run(application: typer.Typer, arguments: list[str]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return application(arguments, prog_name="mlsbmp", standalone_mode=False) or 0
    except Error as error:
        reason = str(error)
    except typer.TyperException as error:
        reason = getattr(error, "format_message", error.__str__)()
    print("mlsbmp:", " ".join(reason.splitlines()), file=sys.stderr)
    return 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's own, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A user's names may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = _in_full(sys.argv[1:] if arguments is None else arguments)
    if arguments is not None:
        return _run(_application(words), words)
    # Imports make many objects that live as long as the process. Letting the garbage collector
    # scan them again and again, and at the exit, would take a fifth of a short command's time.
    gc.disable()
    application = _application(words)
    gc.freeze()
    gc.enable()
    try:
        return _run(application, words)
    finally:  # OMPL's bindings warn of a leak unless their objects are collected at the exit.
        gc.unfreeze() if "ompl" in sys.modules else gc.freeze()

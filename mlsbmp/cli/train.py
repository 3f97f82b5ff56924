"""``mlsbmp train``."""

import functools
import json
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import mlsbmp
from mlsbmp._support.option_text import read_parameters
from mlsbmp._support.scripts import Scripts
from mlsbmp.cli import map_options, options
from mlsbmp.errors import InputError, located
from mlsbmp.registry import RECIPES


def train(
    method: Annotated[str, Argument(help="A recipe that 'mlsbmp list' shows.")],
    out: Annotated[Path, Option(help="The model file to write.")],
    source: Annotated[
        str | None,
        Option(
            metavar="FILE.py:NAME",
            help="What to learn from, such as a SimpleSetup, in a script of yours; or a function "
            "without arguments that returns it.",
        ),
    ] = None,
    maps: Annotated[
        list[Path] | None,
        Option("--map", help="Learn on this map; the samplers' models are fine-tuned. Repeatable."),
    ] = None,
    vehicle: options.VehicleModel = None,
    data: Annotated[
        list[str] | None,
        Option(
            help="For l2rrt: an .npz of transitions, or pictures or snake. For neural-astar: an "
            ".npz of maps, which is repeatable, or of images; or terrain."
        ),
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="One of the recipe's. Repeatable.")
    ] = None,
    pretrained: Annotated[
        Path | None, Option(help="For neural-astar and arm-guide: a model to go on from.")
    ] = None,
    results: Annotated[
        Path | None, Option(help="For ensemble and stopping: an experiment's folder.")
    ] = None,
    planner: Annotated[
        list[str] | None, Option(help="Learn from this planner's results only. Repeatable.")
    ] = None,
    trade: Annotated[
        float | None, Option(help="For stopping: the share of the cost that a second is worth.")
    ] = None,
    latent_size: Annotated[int | None, Option(min=1, help="The length of l2rrt's codes.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Gradient steps.")] = None,
    experience: Annotated[
        int | None, Option(min=1, help="A policy's decisions, or the transitions to collect.")
    ] = None,
    scenes: Annotated[int | None, Option(min=1, help="Scenes to generate.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: Annotated[str, Option(help="Where torch learns, such as cuda.")] = "cpu",
    checkpoint: Annotated[Path | None, Option(help="By default OUT.checkpoints.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a model. If it is interrupted, the same command resumes."""
    scripts = Scripts(Path.cwd())
    with located("--source"):
        script = scripts.file(source) if source else Path()
    if source and method not in RECIPES:
        scripts[source]  # The script may register the recipe.
    recipe = RECIPES[method]
    sources = {
        "--source": source,
        "--model": vehicle,
        "--data": data[0] if data and len(data) == 1 else data,
        "--results": results,
        "--map": maps,
    }
    named = {flag: value for flag, value in sources.items() if value}
    if len(named) > 1 or set(named) - set(recipe.sources) or (recipe.needs_source and not named):
        raise InputError(f"{method} learns from one source: {' or '.join(recipe.sources)}")
    _refuse_input_as(out, [script, vehicle, pretrained, *(data or ())], maps, results)
    settings = {
        "--option": option,
        "--pretrained": pretrained,
        "--planner": planner,
        "--trade": trade,
        "--latent-size": latent_size,
        "--out": out,
        "--seed": seed,
        "--steps": steps,
        "--scenes": scenes,
        "--experience": experience,
    }
    model = mlsbmp.train(
        method,
        functools.partial(scripts.made, source) if source else next(iter(named.values()), None),
        seed,
        steps=steps,
        experience=experience,
        latent_size=latent_size,
        scenes=scenes,
        planners=planner,
        trade=trade,
        options=read_parameters(option, "--option"),
        pretrained=pretrained and mlsbmp.load_model(pretrained),
        workers=workers,
        scheduler=scheduler,
        device=device,
        checkpoint=checkpoint or out.with_name(f"{out.name}.checkpoints"),
        out=out,
        command=_command(method, named | settings),
    )
    from mlsbmp.bench.tables import print_values
    from mlsbmp.models.file import to_json

    report = to_json(getattr(model, "report", {}), "the report")
    if as_json:
        print(report)
    else:
        print_values(json.loads(report))
        print(f"wrote {out}")


def _refuse_input_as(out: Path, files: list, maps: list[Path] | None, results: Path | None) -> None:
    """Refuse to write the model over a folder, or over a file that the training reads."""
    from mlsbmp.experiments.store import FILE

    files = [*files, results and results / FILE]
    files += [file for path in maps or () for file in map_options.map_files(path)]
    if out.is_dir() or out.resolve() in {Path(file).resolve() for file in files if file}:
        raise InputError(f"{out}: cannot take the model; name a new file")


def _command(method: str, given: dict[str, Any]) -> str:
    """Return the command line with some options, of which one with a list of values is repeated."""
    words = ["mlsbmp", "train", method]
    for flag, value in given.items():
        for item in value if isinstance(value, list) else [value]:
            words += [] if item is None else [flag, str(item)]
    return shlex.join(words)

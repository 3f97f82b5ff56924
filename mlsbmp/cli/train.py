"""``mlsbmp train``."""

import functools
import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mlsbmp._support.scripts import Scripts
from mlsbmp.api import load_model
from mlsbmp.cli import options
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.experiments.store import FILE
from mlsbmp.training import train as training

_SOURCES = {
    "--map": training.ON_MAPS,
    "--model": training.FOR_VEHICLES,
    "--data": ("l2rrt", "neural-astar"),
    "--results": training.FROM_RESULTS,
}
_NEED_NONE = (*training.ON_MAPS, "ensemble", "stroll")


def train(
    method: Annotated[str, Argument(help=", ".join(training.METHODS))],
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
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Of neural-astar, learned-astar or stroll. Repeatable."),
    ] = None,
    pretrained: Annotated[
        Path | None, Option(help="For neural-astar: a model to go on from.")
    ] = None,
    results: Annotated[
        Path | None, Option(help="For ensemble and stopping: an experiment's folder.")
    ] = None,
    planner: Annotated[
        list[str] | None, Option(help="Only this planner of those. Repeatable.")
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
    if method not in training.METHODS:
        raise unknown("method", method, training.METHODS)
    sources = {
        "--source": source,
        "--map": maps,
        "--model": vehicle,
        "--data": data,
        "--results": results,
    }
    named, allowed = (
        [key for key, value in sources.items() if value],
        ["--source"] * (method not in training.FROM_RESULTS),
    )
    allowed += [key for key, methods in _SOURCES.items() if method in methods]
    if len(named) > 1 or not set(named) <= set(allowed) or not (named or method in _NEED_NONE):
        raise InputError(f"{method} learns from one source: {' or '.join(allowed)}")
    with located("--source"):
        script = Scripts().file(source) if source else Path()
    inputs = [
        vehicle or (results / FILE if results else script),
        *map(Path, (*(data or ()), pretrained or "")),
        *(file for path in maps or () for file in options.map_files(path)),
    ]
    if out.is_dir() or out.resolve() in {file.resolve() for file in inputs}:
        raise InputError(f"{out}: cannot take the model; name a new file")
    given: list[tuple[str, object]] = [
        ("--source", source),
        ("--model", vehicle),
        *(("--data", own) for own in data or ()),
        *(("--option", own) for own in option or ()),
        ("--pretrained", pretrained),
        ("--results", results),
        *(("--planner", name) for name in planner or ()),
        ("--trade", trade),
        ("--latent-size", latent_size),
        *(("--map", path) for path in maps or ()),
        ("--out", out),
    ]
    given += [
        ("--seed", seed),
        ("--steps", steps),
        ("--scenes", scenes),
        ("--experience", experience),
    ]
    words = [str(word) for pair in given if pair[1] is not None for word in pair]
    model = training.train(
        method,
        functools.partial(Scripts(Path.cwd()).made, source)
        if source
        else vehicle or (data[0] if data and len(data) == 1 else data) or maps or results,
        seed,
        steps=steps,
        experience=experience,
        latent_size=latent_size,
        scenes=scenes,
        planners=planner,
        trade=trade,
        options=options.read_parameters(option, "--option") or None,
        pretrained=pretrained and load_model(pretrained),
        workers=workers,
        scheduler=scheduler,
        device=device,
        checkpoint=checkpoint or out.with_name(f"{out.name}.checkpoints"),
        out=out,
        command=shlex.join(["mlsbmp", "train", method, *words]),
    )
    if as_json:
        print(json.dumps(model.report))
        return
    from mlsbmp.bench.tables import print_values

    print_values(model.report)
    print(f"wrote {out}")

"""``mlsbmp train``."""

import json
import runpy
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mlsbmp.cli import options
from mlsbmp.errors import InputError, unknown
from mlsbmp.training import train as training

_SOURCES = {"--map": training.ON_MAPS, "--model": training.FOR_VEHICLES, "--data": ("l2rrt",)}


def train(
    method: Annotated[str, Argument(help=", ".join(training.RECIPES))],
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
        Option("--map", help="Fine-tune the shipped map model on this map. Repeatable."),
    ] = None,
    vehicle: options.VehicleModel = None,
    data: Annotated[
        str | None, Option(help="For l2rrt: an .npz of transitions, or pictures or snake.")
    ] = None,
    latent_size: Annotated[int | None, Option(min=1, help="The length of l2rrt's codes.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Gradient steps.")] = None,
    experience: Annotated[
        int | None, Option(min=1, help="A policy's decisions, or the transitions to collect.")
    ] = None,
    scenes: Annotated[int | None, Option(min=1, help="Scenes to generate.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes; by default one a core.")] = None,
    device: Annotated[str, Option(help="Where torch learns, such as cuda.")] = "cpu",
    checkpoint: Annotated[Path | None, Option(help="By default OUT.checkpoints.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a model. If it is interrupted, the same command resumes."""
    if method not in training.RECIPES:
        raise unknown("method", method, training.RECIPES)
    sources = {"--source": source, "--map": maps, "--model": vehicle, "--data": data}
    named, allowed = [option for option, value in sources.items() if value], ["--source"]
    allowed += [option for option, methods in _SOURCES.items() if method in methods]
    if len(named) > 1 or not set(named) <= set(allowed) or not (named or "--map" in allowed):
        raise InputError(f"{method} learns from one source: {' or '.join(allowed)}")
    script, _, name = (source or "").rpartition(":")
    if source and not (script and Path(script).is_file()):
        raise InputError(f"--source must be FILE.py:NAME with a file that exists, got {source!r}")
    inputs = [
        vehicle or Path(data or script),
        *(file for path in maps or () for file in options.map_files(path)),
    ]
    if out.is_dir() or out.resolve() in {file.resolve() for file in inputs}:
        raise InputError(f"{out}: cannot take the model; name a new file")
    given: list[tuple[str, object]] = [
        ("--source", source),
        ("--model", vehicle),
        ("--data", data),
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
    words = [str(word) for option in given if option[1] is not None for word in option]
    model = training.train(
        method,
        _from_script(script, name) if source else vehicle or data or maps or None,
        seed,
        steps=steps,
        experience=experience,
        latent_size=latent_size,
        scenes=scenes,
        workers=workers,
        device=device,
        checkpoint=checkpoint or out.with_name(f"{out.name}.checkpoints"),
        out=out,
        command=shlex.join(["mlsbmp", "train", method, *words]),
    )
    if as_json:
        print(json.dumps(model.report))
        return
    from mlsbmp.bench.report import print_values  # Kept off the start-up of other commands.

    print_values(model.report)
    print(f"wrote {out}")


def _from_script(script: str, name: str) -> Any:
    sys.path.insert(0, str(Path(script).resolve().parent))  # As when Python runs it.
    names = runpy.run_path(script)
    if name not in names:
        raise InputError(f"{script}: {unknown('name', name, [n for n in names if n[0] != '_'])}")
    return names[name]() if callable(names[name]) else names[name]

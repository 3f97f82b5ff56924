"""An experiment as a YAML file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlsbmp._support import yaml_file
from mlsbmp._support.scripts import Scripts
from mlsbmp._support.yaml_file import typed
from mlsbmp.errors import InputError, located
from mlsbmp.experiments.problem_entries import ProblemReader
from mlsbmp.models.model import load_model
from mlsbmp.planners.core.components import ROLES

_SETTINGS = (
    "seeds",
    "time_limit",
    "iterations",
    "hang_after",
    "memory",
    "tuning_trials",
    "tuning_share",
)
# The roles whose value is a model's file, or FILE.py:NAME. The others are plain values.
_COMPONENTS = [r for r in ROLES if r not in ("confidence", "fallback", "suboptimality", "roadmap")]


def read_arguments(path: Path) -> dict[str, Any]:
    """Return the arguments of ``Experiment``."""
    message, scripts = yaml_file.read_message(path), Scripts(path.parent)
    yaml_file.only(message, " ".join(("problems", "planners", "features", *_SETTINGS)))
    planners = []
    for place, entry in enumerate(_entries(message, "planners", "planner")):
        with located(f"entry {place + 1} of planners"):
            planners.append(_planner(entry, path.parent, scripts))
    problems, reader = dict[str, Any](), ProblemReader(path.parent, scripts)
    for place, entry in enumerate(_entries(message, "problems", "source")):
        with located(f"entry {place + 1} of problems"):
            for name, problem in reader.read(entry, place):
                if problems.setdefault(name, problem) is not problem:
                    raise InputError(f"two problems are named {name!r}; give each its own name")
    settings = {key: typed(message[key]) for key in _SETTINGS if message.get(key) is not None}
    if message.get("features") is not None:
        with located("features"):
            settings["features"] = scripts[yaml_file.text(message["features"], "it")]
    return {"problems": problems, "planners": planners, **settings}


def _entries(message: yaml_file.Message, key: str, plain: str) -> list[dict[str, Any]]:
    """Take a list or a mapping from names, in which text stands for ``{plain: text}``."""
    given = message.get(key)
    if isinstance(given, Mapping):
        pairs = [({"name": name}, entry) for name, entry in given.items()]
    else:
        listed = [given] if isinstance(given, str) else yaml_file.items(message, key)
        pairs = [({}, entry) for entry in listed if entry is not None]
    entries = [name | (dict(e) if isinstance(e, Mapping) else {plain: e}) for name, e in pairs]
    return [{key: value for key, value in e.items() if value is not None} for e in entries]


def _planner(entry: dict[str, Any], home: Path, scripts: Scripts) -> dict[str, Any]:
    if "name" in entry:  # Which may be all that says which planner it is.
        entry = {"planner": entry["name"], **entry}
    options = {key: typed(value) for key, value in entry.items()}
    if "name" in entry:
        options["name"] = yaml_file.text(entry["name"], "name")
    for key in ("planner", *_COMPONENTS):
        if key in entry and ".py:" in (reference := yaml_file.text(entry[key], key)):
            options[key] = scripts[reference]
        elif key in entry:
            file = home / os.path.expanduser(reference)
            options[key] = reference if key == "planner" else load_model(file)
    return options

"""``tuning/tuned.json``: what an experiment's folder keeps of its tuning.

Its keys are ``split``, which is "scene", "problem" or "seed"; ``problems``, the scene of each one
that was set aside; and ``planners``, with what was ``asked`` for each, what it was tuned ``for``,
and its ``variants``.
"""

import json
from pathlib import Path
from typing import Any

from mlsbmp._support import files
from mlsbmp.errors import InputError

FOLDER, _FILE = "tuning", "tuned.json"
_SPLITS = {
    "scene": "took {}, in scenes on which no tuned planner is tested",
    "problem": "took {} on which no tuned planner is tested, but all are in one scene",
    "seed": "had only {}, so the tuned planners are tested on it too, with other seeds",
}


def read(results: Path) -> dict[str, Any]:
    """Return the record in a folder of results. It is empty if nothing has been tuned."""
    if not (file := results / FOLDER / _FILE).is_file():
        return {}
    try:
        record = json.loads(file.read_bytes())
        return {key: record[key] for key in ("split", "problems", "planners")}
    except (ValueError, LookupError, TypeError) as error:
        cure = "delete it, and the search is repeated from its stored runs"
        raise InputError(f"{file}: is damaged ({error!r}); {cure}") from error


def described(results: Path) -> list[str]:
    """Return sentences on what has been tuned for a folder of results, and on what."""
    if not (record := read(results)):
        return []
    count = len(record["problems"])
    lines = [f"Tuning {_SPLITS[record['split']].format(f'{count:,} problem' + 's' * (count > 1))}."]
    for planner, tuned in record["planners"].items():
        for place, values in enumerate(tuned["variants"]):
            found = ", ".join(f"{key}={value}" for key, value in values.items())
            found = found or f"nothing was better than {planner}"
            lines.append(f"{variant_name(planner, place)}, for {tuned['for']}: {found}.")
    return lines


def variant_name(planner: str, place: int) -> str:
    """Return the name of a planner with its best parameters, at place 0, or with further ones."""
    return f"{planner} tuned" + f" {place + 1}" * bool(place)


def write(results: Path, record: dict[str, Any]) -> None:
    """Replace the record in one step."""
    files.write(results / FOLDER / _FILE, json.dumps(record, indent=1).encode())

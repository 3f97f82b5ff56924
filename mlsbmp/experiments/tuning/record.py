"""``tuning/tuned.json``: what an experiment's folder keeps of its tuning.

Its keys are ``split``, which is "scene", "problem" or "seed"; ``problems``, the scene of each one
that was set aside; and ``planners``, with what was ``asked`` for each and its ``variants``.
"""

import json
from pathlib import Path
from typing import Any

from mlsbmp._support import files
from mlsbmp.errors import InputError

FOLDER, _FILE = "tuning", "tuned.json"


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


def write(results: Path, record: dict[str, Any]) -> None:
    """Replace the record in one step."""
    files.write(results / FOLDER / _FILE, json.dumps(record, indent=1).encode())

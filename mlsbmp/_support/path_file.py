"""Reading a path from JSON, as ``Result.save`` and ``mlsbmp plan --json`` write it."""

import json
from typing import Any

from mlsbmp._support import files
from mlsbmp._support.rounding import rounding_error
from mlsbmp._support.values import FARTHEST, number, numbers
from mlsbmp.errors import InputError, located
from mlsbmp.protocols import Array
from mlsbmp.result import FORMAT_VERSION

MAX_MEGABYTES = 64


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(content := dict(pairs)) < len(pairs):
        raise InputError("a key is repeated")
    return content


def read_json(path: files.FilePath) -> Any:
    """Return a JSON file's content. A repeated key, which would hide a value, is refused."""
    if str(path).lower().endswith(".csv"):
        raise InputError("CSV is only written; save the trajectory as .json to read it again")
    try:
        return json.loads(files.read(path, MAX_MEGABYTES), object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from error


def _content(path: files.FilePath) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict) or not content.keys() & {"waypoints", "path"}:
        raise InputError('must be an object with "joint_names" and "waypoints"')
    if number(content.get("format_version", FORMAT_VERSION), "format_version") != FORMAT_VERSION:
        raise InputError(f"has format_version {content['format_version']!r}; upgrade mlsbmp")
    return content


def read_controls(path: files.FilePath, dt: float) -> Any:
    """Return the controls in a saved result, and refuse them unless its time step is ``dt``."""
    with located(path):
        if not isinstance(controls := (content := _content(path)).get("controls"), list):
            raise InputError('holds no "controls"')
        if abs(number(content.get("dt", dt), "dt") - dt) > rounding_error(dt):
            raise InputError(f"has steps of {content['dt']} s, but the vehicle's are {dt:g} s")
        return controls


def read_path(path: files.FilePath) -> tuple[list[str], Array, dict[str, float]]:
    """Return the joint names, the (n, d) waypoints in their order, and any held joints."""
    with located(path):
        content = _content(path)
        names = content.get("joint_names")
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise InputError('"joint_names" must be a list of names')
        rows = content.get("waypoints", content.get("path"))
        if not (isinstance(rows, list) and rows):
            raise InputError("holds no waypoints")
        for index, row in enumerate(rows):
            numbers(row, (len(names),), f"waypoint {index}", FARTHEST)
        if not isinstance(held := content.get("held") or {}, dict):
            raise InputError('"held" must map joint names to values')
        held = {name: number(value, f"the held value of {name}") for name, value in held.items()}
        waypoints = numbers(rows, (None, len(names)), "waypoints", FARTHEST)
        return [name.strip() for name in names], waypoints, held

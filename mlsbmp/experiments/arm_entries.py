"""An arm's entry in an experiment's file, turned into the options of ``mlsbmp plan``."""

import re
from collections.abc import Mapping
from typing import Any

from mlsbmp._support import yaml_file
from mlsbmp._support.option_text import words
from mlsbmp._support.values import number
from mlsbmp._support.yaml_file import Message, typed
from mlsbmp.errors import InputError, shown
from mlsbmp.problem.arm_query import ArmGoal, CellFiles, Described
from mlsbmp.problem.base import Problem

_ROWS = (
    "joints",
    "joint_weights",
    "position_tolerance",
    "orientation_tolerance",
    "retreat",
    "approach",
)
_LENGTHS = ("point_radius", "padding")
_NAMES = ("group", "tip", "link")
ARM_KEYS = (
    "name",
    "mappings",
    "keyframe",
    "exempt",
    "hold",
    "start",
    "goal",
    "pose",
    *_NAMES,
    *_ROWS,
    *_LENGTHS,
)
"""Those that name no files."""
_OPTION = re.compile(r"(?<!\S)--([a-z][a-z-]*)\b")


class ArmReader:
    """Makes the problems of entries. Each robot is read once."""

    def __init__(self) -> None:
        self._robots: dict[str, Described] = {}

    def problem(self, entry: Message, files: dict[str, Any]) -> Problem:
        """Return the problem that an entry makes with some of its files, given by their keys."""
        cell, names = _cell(entry, files), [key for key in _NAMES if key in entry]
        aim = ArmGoal(
            pose=_rows(entry, "pose"),
            **{key: yaml_file.text(entry[key], key) for key in names},
            **{key: _row(entry.get(key), key) for key in _ROWS},
        )
        start, goal = (_row(entry.get(key), key) for key in ("start", "goal"))
        try:
            cell.check()
            read_by = cell.urdf, cell.srdf, cell.packages, cell.mappings, cell.exempt, cell.limits
            key = repr((read_by, cell.keyframe, aim.group, aim.joints, aim.tip, aim.joint_weights))
            if key not in self._robots:
                self._robots[key] = aim.read(cell)
            return aim.problem(cell, start, goal, self._robots[key])
        except InputError as error:
            in_keys = _OPTION.sub(lambda option: option[1].replace("-", "_"), str(error))
            raise InputError(in_keys) from error.__cause__


def _cell(entry: Message, files: dict[str, Any]) -> CellFiles:
    given: dict[str, Any] = {key: files.get(key) for key in ("srdf", "scene", "request", "limits")}
    given |= {key: _listed(files[key]) for key in ("mesh", "cloud") if key in files}
    given |= {key: number(typed(entry[key]), key) for key in _LENGTHS if key in entry}
    given |= {key: yaml_file.text(entry[key], key) for key in ["keyframe"] if key in entry}
    hold = []
    for item in _listed(entry.get("hold", [])):
        is_values = isinstance(item, Mapping)
        hold += (
            [f"{k}={v}" for k, v in item.items()] if is_values else [yaml_file.text(item, "hold")]
        )
    return CellFiles(
        files["robot"],
        packages=[f"{name}={folder}" for name, folder in files.get("packages", {}).items()],
        mappings=[f"{k}={v or ''}" for k, v in yaml_file.part(entry, "mappings").items()],
        exempt=[_row(pair, "a pair of exempt") or "" for pair in yaml_file.items(entry, "exempt")],
        hold=hold,
        **given,
    )


def _listed(given: Any) -> list[Any]:
    return [item for item in given if item is not None] if isinstance(given, list) else [given]


def _row(given: Any, key: str) -> str | None:
    """Return a list of numbers or names as the text of an option."""
    if given is None or isinstance(given, str):
        return given
    if not (isinstance(given, list) and all(isinstance(item, str) for item in given)):
        raise InputError(f"{key} must be a list such as [0.1, 0, 0.3], got {shown(given)}")
    return ",".join(given)


def _rows(entry: Message, key: str) -> list[str] | None:
    """Return one such list, or each of a list of them."""
    items = _listed(entry.get(key, []))
    is_one = all(isinstance(item, str) and len(words(item)) == 1 for item in items)
    return [_row(row, key) or "" for row in ([items] if is_one else items)] if items else None

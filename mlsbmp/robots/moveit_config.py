"""The files of a MoveIt configuration package, found as MoveIt's own launch files find them."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mlsbmp._support import yaml_file
from mlsbmp._support.yaml_file import Message
from mlsbmp.errors import InputError, located
from mlsbmp.robots.packages import PackageFinder

_SETTINGS = ".setup_assistant"
_CURE = "give the URDF in place of the folder, with srdf= and limits="


class MoveitConfig(NamedTuple):
    """A robot's files, and the arguments that the Setup Assistant gave to xacro."""

    urdf: Path
    srdf: Path
    limits: Path | None
    mappings: dict[str, str]


def read_config(folder: Path, packages: Mapping[str, Path]) -> MoveitConfig:
    """Take a package that the Setup Assistant has made, or the folder ``config`` in it."""
    folder = folder.absolute()
    home = folder.parent if folder.name == "config" else folder
    limits = home / "config" / "joint_limits.yaml"
    with located(home / _SETTINGS):
        settings = _settings(home / _SETTINGS)
        stated, srdf = settings.get("urdf", {}), _path(settings.get("srdf", {}))
        mappings = _mappings(str(stated.get("xacro_args") or ""))
    with located(folder):
        file = home / srdf if srdf else _only_srdf(home)
        name = file.name.partition(".srdf")[0]
        # The Setup Assistant writes this one around the original, and MoveIt prefers it.
        if not (urdf := home / "config" / f"{name}.urdf.xacro").is_file():
            urdf = home / (_path(stated) or f"config/{name}.urdf")
            if package := stated.get("package"):
                finder = PackageFinder(home / _SETTINGS, packages)
                urdf = finder.folder(yaml_file.text(package, "package")) / _path(stated)
        if not urdf.is_file():
            raise InputError(f"its URDF would be {urdf}, which is missing; {_CURE}")
    return MoveitConfig(urdf, file, limits if limits.is_file() else None, mappings)


def _settings(file: Path) -> dict[str, Message]:
    """Return the sections on the URDF and the SRDF. ROS 1 writes their keys in capitals."""
    if not file.is_file():
        return {}
    sections = yaml_file.part(yaml_file.read_message(file), "moveit_setup_assistant_config")
    keys = (key for key in sections if str(key).lower() in ("urdf", "srdf"))
    return {key.lower(): yaml_file.part(sections, key) for key in keys}


def _path(section: Message) -> str:
    given = section.get("relative_path")
    return yaml_file.text(given, "relative_path") if given else ""


def _mappings(arguments: str) -> dict[str, str]:
    """Read a command line for xacro. Its options, such as --inorder, have no effect any more."""
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise InputError(f"xacro_args: {error}") from error
    return {name: value for name, sign, value in (w.partition(":=") for w in words) if sign}


def _only_srdf(home: Path) -> Path:
    found = sorted(file for end in ("srdf", "srdf.xacro") for file in home.glob(f"config/*.{end}"))
    if len(found) != 1:
        has = f"has the SRDFs {', '.join(file.name for file in found)}" if found else "has no SRDF"
        raise InputError(f"as a MoveIt configuration, its folder 'config' {has}; {_CURE}")
    return found[0]

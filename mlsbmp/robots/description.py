"""The documents that the arguments of ``Robot.from_urdf`` stand for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mlsbmp._support.files import as_path
from mlsbmp._support.values import names
from mlsbmp.errors import InputError, located, shown
from mlsbmp.robots.moveit_config import read_config
from mlsbmp.robots.xml_file import Document


class Description(NamedTuple):
    """A robot's URDF, with its SRDF and the ``joint_limits.yaml`` of its MoveIt configuration."""

    urdf: Document
    srdf: Document | None
    limits: Path | None


def description_of(urdf: Any, srdf: Any, packages: Any, mappings: Any) -> Description:
    """Check the arguments. What they say outweighs what a MoveIt configuration does."""
    with located("packages"):
        folders = {name: as_path(folder) for name, folder in _by_name(packages, "folders").items()}
    with located("mappings"):
        values = {name: _as_text(value) for name, value in _by_name(mappings, "values").items()}
    arguments, limits = None if mappings is None else values, None
    if not Document(urdf).text and os.path.isdir(folder := as_path(urdf)):
        config = read_config(folder, folders)
        urdf, limits, arguments = config.urdf, config.limits, config.mappings | values
        srdf = config.srdf if srdf is None else srdf
    semantics = None if srdf is None else Document(srdf, folders, arguments)
    return Description(Document(urdf, folders, arguments), semantics, limits)


def _by_name(given: Any, what: str) -> dict[str, Any]:
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f"must map names to {what}, got {shown(given)}")
    return {name: given[name] for name in names(given, "its keys")}


def _as_text(value: Any) -> str:
    if value is None:
        raise InputError("a value is None; leave it out to have the default")
    return str(value).lower() if isinstance(value, bool) else str(value)

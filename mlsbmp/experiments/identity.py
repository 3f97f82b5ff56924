"""Telling whether a problem or a planner is still the one that earlier results were made with."""

import contextlib
import dataclasses
import functools
import inspect
import os
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np

from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.models.file import digest
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

_DEEPEST = 6


def fingerprint(value: Any) -> str:
    return digest(described(value))


def described(value: Any, depth: int = 0) -> Any:
    """Return values that JSON can hold. Code and arrays come as a name and a fingerprint.

    Of a function that is its own source and what it closes over, but not what it calls; of another
    object, its class's source and its public attributes.
    """
    inner = functools.partial(described, depth=depth + 1)
    match value:
        case None | bool() | str():
            return value
        case int() | float() | np.number():
            return int(value) if float(value).is_integer() else float(value)
        case os.PathLike():
            return os.fspath(value)
        case np.ndarray():
            return _stamp("array", value if value.dtype.kind != "O" else value.shape)
        case Map():
            return _stamp("Map", value.fingerprint)
        case Robot():
            return _stamp(value.name, value.fingerprint, value.joint_names, dict(value.held))
        case Scene():
            bodies = [(b.name, b.shape.fingerprint, b.pose.tobytes()) for b in value.bodies]
            return _stamp("Scene", bodies)
        case MobileRobot():
            return repr(value)
        case _ if depth > _DEEPEST:
            return type(value).__name__
        case Mapping():
            return {str(key): inner(value[key]) for key in sorted(value, key=str)}
        case list() | tuple():
            return [inner(item) for item in value]
        case functools.partial():
            return [inner(value.func), inner(value.args), inner(value.keywords)]
        case FunctionType():
            held = [inner(_content(cell)) for cell in value.__closure__ or ()]
            defaults = inner((value.__defaults__, value.__kwdefaults__))
            return _stamp(value.__qualname__, _source(value), held, defaults)
        case type():
            return _stamp(value.__qualname__, _methods(value))
        case _ if inspect.ismethod(value):
            return [inner(value.__self__), value.__name__]
    if dataclasses.is_dataclass(value):
        public = {
            own.name: getattr(value, own.name) for own in dataclasses.fields(value) if own.init
        }
    else:
        public = {k: item for k, item in getattr(value, "__dict__", {}).items() if k[0] != "_"}
    kind = type(value)
    if hasattr(value, "arrays"):  # Its other attributes are caches, which come with use.
        public = {"arrays": value.arrays, "planners": getattr(value, "planners", None)}
    if hasattr(value, "state_dict"):
        public = {key: item.tolist() for key, item in value.state_dict().items()}
        return _stamp(kind.__name__, public)
    ours = kind.__module__.startswith("mlsbmp.") or isinstance(value, Vehicle)
    return _stamp(kind.__name__, None if ours else _methods(kind), inner(public))


def _stamp(name: str, *parts: Any) -> str:
    return f"{name} #{digest(*parts)[:16]}"


def _content(cell: Any) -> Any:
    with contextlib.suppress(ValueError):
        return cell.cell_contents


def _methods(kind: type) -> list:
    return [_source(item) for item in vars(kind).values() if isinstance(item, FunctionType)]


def _source(function: FunctionType) -> Any:
    try:
        return inspect.getsource(function)
    except (OSError, SyntaxError):  # It was typed at a prompt.
        code = function.__code__
        return code.co_code, code.co_names, [c for c in code.co_consts if not inspect.iscode(c)]

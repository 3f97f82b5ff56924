"""Telling whether a problem or a planner is still the one that earlier results were made with."""

import contextlib
import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.models.file import digest
from mlsbmp.problem.base import Problem
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

_DEEPEST = 12
# Fields that count only where they are set. Stored results have fingerprints from before them.
_OPTIONAL = ("constraint", "axes")


def fingerprint(value: Any) -> str:
    return digest(described(value))


def described(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Return values that JSON can hold. Code and arrays come as a name and a fingerprint.

    The user's code counts with its source, its attributes and the globals that it names. Installed
    code counts by its name, and its objects by their public attributes: the rest are caches.
    """
    inner = functools.partial(described, within=(*within, id(value)))
    match value:
        case None | bool() | str():
            return value
        case int() | np.integer():
            return int(value)
        case float() | np.floating():
            return int(value) if float(value).is_integer() else float(value)
        case os.PathLike():
            return os.fspath(value)
        case np.ndarray():
            return _stamp("array", value if value.dtype.kind != "O" else value.shape)
        case Map():
            return _stamp("Map", value.fingerprint)
        case Robot():
            parts: list = [value.fingerprint, value.joint_names, dict(value.held)]
            if value.ranges != value.skeleton.limits:  # The fingerprint has the URDF's <limit>s.
                parts.append(dict(value.ranges))
            return _stamp(value.name, *parts)
        case Scene():
            shapes = [(b.name, b.shape.fingerprint, b.pose.tobytes()) for b in value.bodies]
            forbidden = [("not", *sorted(pair)) for pair in value.contents.forbidden]
            return _stamp("Scene", shapes, *sorted(map(sorted, value.allowed)), *sorted(forbidden))
        case Problem() if not _is_told_by_fields(type(value)):
            return _stamp(type(value).__name__, inner(value.definition()))
        case MobileRobot() | bytes() | range() | complex():
            return repr(value)
        case ModuleType():
            return value.__name__
        case _ if id(value) in within or len(within) > _DEEPEST:
            return type(value).__name__
        case Mapping():
            return {str(key): inner(value[key]) for key in sorted(value, key=str)}
        case list() | tuple():
            return [inner(item) for item in value]
        case set() | frozenset():
            return sorted(map(inner, value), key=repr)
        case functools.partial():
            return inner((value.func, value.args, value.keywords))
        case staticmethod() | classmethod():
            return inner(value.__func__)
        case property():
            return inner(value.fget)
        case FunctionType():
            return _stamp(value.__qualname__, inner(_parts_of_function(value)))
        case type():
            users = [kind for kind in value.__mro__ if not _is_installed(kind)]
            members = [{k: v for k, v in vars(kind).items() if _counts(k, v)} for kind in users]
            return _stamp(value.__qualname__, inner(members))
        case _ if inspect.ismethod(value):
            return inner((value.__self__, value.__name__))
    return _stamp(type(value).__name__, inner(type(value)), inner(_state(value)))


def _is_told_by_fields(kind: Any) -> bool:
    """Say whether a class of problems is an installed dataclass with no definition of its own."""
    plain = kind.definition is Problem.definition and dataclasses.is_dataclass(kind)
    return plain and _is_installed(kind)


def _stamp(name: str, *parts: Any) -> str:
    return f"{name} #{digest(*parts)[:16]}"


def _counts(name: str, member: Any) -> bool:
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))


def _is_installed(item: Any) -> bool:
    return _is_installed_module(item.__module__ or "")


def _is_installed_module(name: str) -> bool:
    libraries = ("mlsbmp", "ompl", *sys.stdlib_module_names)
    if name.partition(".")[0] in libraries and name != "__main__":
        return True
    return "-packages" in (getattr(sys.modules.get(name), "__file__", None) or "")


def _state(value: Any) -> Any:
    if hasattr(value, "state_dict"):
        return {key: np.array(item.tolist()) for key, item in value.state_dict().items()}
    state = dict(getattr(value, "__dict__", {}))
    if not _is_installed(type(value)):
        slots = inspect.getmembers(type(value), inspect.ismemberdescriptor)
        return state | {name: getattr(value, name, None) for name, _ in slots}
    if "arrays" in state:
        return state["arrays"], state.get("planners")
    if dataclasses.is_dataclass(value):
        state = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {
            key: item for key, item in state.items() if item is not None or key not in _OPTIONAL
        }
    return {key: item for key, item in state.items() if key[0] != "_" or key == "__wrapped__"}


def _parts_of_function(function: FunctionType) -> list:
    parts: list = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            parts.append(cell.cell_contents)
    if _is_installed(function):
        return parts
    # Its code and not its file, which may have been edited since it was loaded.
    for code in _codes(function.__code__):
        constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
        namespace = function.__globals__
        named = {name: namespace[name] for name in code.co_names if name in namespace}
        parts += code.co_code, code.co_names, constants, named
        parts += _through_modules(named.values(), code.co_names, set())
    return parts


def _through_modules(values: Iterable[Any], names: tuple[str, ...], seen: set[str]) -> list[dict]:
    """Return what code with some names can reach as attributes of the user's own modules."""
    found = []
    for module in (value for value in values if isinstance(value, ModuleType)):
        if module.__name__ not in seen and not _is_installed_module(module.__name__):
            seen.add(module.__name__)
            if members := {name: vars(module)[name] for name in names if name in vars(module)}:
                found += [members, *_through_modules(members.values(), names, seen)]
    return found


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)

"""Telling whether a problem or a planner is still the one that earlier results were made with."""

import collections
import contextlib
import dataclasses
import functools
import inspect
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.models.file import digest
from mlsbmp.problem.base import Problem
from mlsbmp.problem.goal_tolerance import GoalTolerance
from mlsbmp.robots.rigid_body import RigidBody
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

_DEEPEST, _MOST_ITEMS = 12, 256
# Fields that count only where they are set. Stored results have fingerprints from before them.
_OPTIONAL = ("constraint", "axes", "inflation", "tolerance", "previous")


class Inventory:
    """The variables that ``described`` comes upon, each by its place, such as ``/0/calls``.

    Args:
        left_out: The places that are not to be described.

    Attributes:
        values: A stamp of what each place holds. That of a container leaves out its items.
        gauges: For each container, a function that returns its present size.
        meets_library: Whether it has come upon a library that may hide a scene, as FCL does.
    """

    def __init__(self, left_out: Iterable[str] = ()) -> None:
        self.left_out, self.values = frozenset(left_out), dict[str, str]()
        self.gauges: list[Callable[[], int]] = []
        self._most_items, self.meets_library = math.inf, False

    @classmethod
    def of(cls, value: Any) -> "Inventory":
        """Take that of a value. Of a large container it has only the size."""
        (inventory := cls())._most_items = _MOST_ITEMS
        described(value, inventory=inventory)
        return inventory

    def enters(self, value: Any, at: str) -> bool:
        """Take note of a value, and say whether it is to be described."""
        if at in self.left_out:
            return False
        is_module = isinstance(value, ModuleType)
        self.meets_library |= _is_library(value.__name__ if is_module else type(value).__module__)
        if isinstance(value, functools._lru_cache_wrapper):
            self.gauges.append(lambda: value.cache_info().misses)
        if not isinstance(value, Mapping | list | tuple | set | collections.deque):
            return True
        self.gauges.append(value.__len__)
        is_small = len(value) <= self._most_items
        is_record = is_small and isinstance(value, Mapping) and all(map(_is_name, value))
        self.values[at] = "record" if is_record else f"{len(value)} items"
        return is_small

    def changed_in(self, later: "Inventory") -> list[str]:
        """Return the outermost places that hold something else in a later inventory."""
        changed = {at for at, _ in self.values.items() ^ later.values.items()}
        return sorted(at for at in changed if changed.isdisjoint(_places_around(at)))


@functools.cache
def _is_library(module: str) -> bool:
    plain = ("mlsbmp", "ompl", "numpy", "nanobind", *sys.stdlib_module_names)
    return module.partition(".")[0] not in plain and _is_installed_module(module)


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isidentifier()


def _places_around(at: str) -> Iterator[str]:
    return (at[:end] for end, letter in enumerate(at) if letter == "/")


def fingerprint(value: Any) -> str:
    return digest(described(value))


def described(
    value: Any, within: tuple[int, ...] = (), inventory: Inventory | None = None, at: str = ""
) -> Any:
    """Return values that JSON can hold. Code and arrays come as a name and a fingerprint.

    The user's code counts with its source, its attributes and the globals that it names. Installed
    code counts by its name, and its objects by their public attributes: the rest are caches.

    Args:
        value: Anything.
        within: The ids of the objects that it is a part of.
        inventory: Takes note of its variables, and leaves some out.
        at: Its place in that.
    """
    if inventory is None:
        return _described(value, within, None, at)
    count = len(inventory.values)
    if not inventory.enters(value, at):
        return None
    description = _described(value, within, inventory, at)
    if len(inventory.values) == count:  # It has no parts.
        inventory.values[at] = repr(description)
    return description


def _described(value: Any, within: tuple[int, ...], inventory: Inventory | None, at: str) -> Any:
    inside, left_out = (*within, id(value)), inventory.left_out if inventory else ()

    def inner(part: Any, step: object = None) -> Any:
        return described(part, inside, inventory, at if step is None else f"{at}/{step}")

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
            masks = [mask for mask in value.masks if mask is not None]
            costs = [value.cell_costs[value.cells.array.view(np.uint8)]] if value.is_graded else []
            return _stamp("Map", value.fingerprint, *costs, *masks)
        case Robot():
            parts: list = [value.fingerprint, value.joint_names, dict(value.held)]
            if value.ranges != value.skeleton.limits:  # The fingerprint has the URDF's <limit>s.
                parts.append(dict(value.ranges))
            if value.is_weighted:
                parts.append(value.weights.tolist())
            return _stamp(value.name, *parts)
        case RigidBody():
            return _stamp("RigidBody", value.fingerprint)
        case Scene():
            shapes = [(b.name, b.fingerprint, b.pose.tobytes()) for b in value.bodies]
            forbidden = [("not", *sorted(pair)) for pair in value.contents.forbidden]
            return _stamp("Scene", shapes, *sorted(map(sorted, value.allowed)), *sorted(forbidden))
        case Problem() if not is_told_by_fields(type(value)):
            return _stamp(type(value).__name__, inner(value.definition()))
        case MobileRobot() | bytes() | range() | complex():
            return repr(value)
        case ModuleType():
            return value.__name__
        case _ if id(value) in within or len(within) > _DEEPEST + 4 * bool(inventory):
            return type(value).__name__
        case Mapping():
            keys = (key for key in sorted(value, key=str) if f"{at}/{key}" not in left_out)
            return {str(key): inner(value[key], str(key)) for key in keys}
        case list() | tuple():
            return [inner(item, place) for place, item in enumerate(value)]
        case set() | frozenset():
            return sorted((described(item, inside) for item in value), key=repr)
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
    state = (inventory and _geometry_in(value)) or _state(value)
    return _stamp(type(value).__name__, inner(type(value), "__class__"), inner(state))


def _geometry_in(value: Any) -> Any:
    """Return what FCL and MuJoCo show of the objects in which a checker keeps its scene."""
    match type(value).__module__.partition(".")[0], type(value).__name__:
        case "fcl", "CollisionObject":
            return [int(value.getNodeType()), value.getTranslation(), value.getRotation()]
        case "fcl", "DynamicAABBTreeCollisionManager":
            return value.getObjects()
        case "mujoco", "MjModel":
            return [
                value.geom_type,
                value.geom_size,
                value.geom_pos,
                value.geom_quat,
                value.body_pos,
            ]
    return None


def is_told_by_fields(kind: Any) -> bool:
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
        return {key: item for key, item in state.items() if key not in _OPTIONAL or _is_set(item)}
    return {key: item for key, item in state.items() if key[0] != "_" or key == "__wrapped__"}


def _is_set(item: Any) -> bool:
    return item is not None and not (isinstance(item, GoalTolerance) and not any(item))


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

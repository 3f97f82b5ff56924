"""What can be tuned about a planner, and the check of a user's values."""

import functools
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ompl import base as ob
from ompl import geometric as og

from mlsbmp.errors import InputError, unknown


@dataclass(frozen=True)
class Parameter:
    """The type and range of a parameter; for one of OMPL's, also the method that sets it."""

    kind: type
    least: float = 0.0
    most: float = 1.0
    setter: str = ""
    choices: tuple[str, ...] = ()

    @classmethod
    def among(cls, *choices: str) -> "Parameter":
        return cls(str, choices=choices)

    @property
    def wanted(self) -> str:
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.kind is bool:
            return "true or false"
        return (
            f"{'a whole' if self.kind is int else 'a'} number from {self.least:g} to {self.most:g}"
        )

    def value(self, given: Any, name: str) -> Any:
        if isinstance(given, str) and given.lower() in self.choices:
            return given.lower()
        fits = isinstance(given, Real) and not given < self.least and given <= self.most
        if not fits or isinstance(given, bool) != (self.kind is bool) or self.kind(given) != given:
            raise InputError(f"{name} must be {self.wanted}, got {reprlib.repr(given)}")
        return self.kind(given)


_STEP = Parameter(float, 1e-4)
TWO_TREES = {"step": _STEP, "local_share": Parameter(float, most=0.99)}
ONE_TREE = {"step": _STEP, "uniform_share": Parameter(float, 0.01, 0.99)}
OPTIMISER = {"waypoints": Parameter(int, 3, 256), "bend": Parameter(float)}

_SHARE, _MAY_BE_ZERO = re.compile("bias|fraction|threshold|score"), re.compile("bias|prune|range")
# PRMstar refuses its setter, and ordered samples that are not informed crash OMPL.
_UNUSABLE = re.compile(r"PRMstar |\w+ ordered_sampling|SORRTstar (focus_search|informed_sampling)")


@functools.cache
def of_stock(name: str) -> dict[str, Parameter]:
    """Return what a stock planner has setters for: ``setGoalBias`` is ``goal_bias``.

    The bindings' ``params()`` cannot be called, so the setters' signatures are read.
    """
    found, kind = {}, getattr(og, name)
    for setter in sorted(set(dir(kind)) - set(dir(ob.Planner))):
        signature = re.match(
            r"set(\w+)\(self, \w+: (bool|int|float)\)", getattr(kind, setter).__doc__ or ""
        )
        if signature:
            key = "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+", signature[1])).lower()
            least, most = 0 if _MAY_BE_ZERO.search(key) else 1e-9, 1 if _SHARE.search(key) else 1e9
            found[key] = {
                "bool": Parameter(bool, setter=setter),
                "int": Parameter(int, 1, 10**6, setter),
                "float": Parameter(float, least, most, setter),
            }[signature[2]]
    return {key: own for key, own in found.items() if not _UNUSABLE.match(f"{name} {key}")}


def checked(given: Any, allowed: Mapping[str, Parameter], planner: str) -> dict[str, Any]:
    """Return a user's parameters, or refuse one that the planner lacks or that is out of range."""
    if not isinstance(given, Mapping):
        raise InputError(f"parameters must be a mapping, got {reprlib.repr(given)}")
    for name in given:
        if name not in allowed:
            raise unknown(f"parameter of {planner}", name, allowed)
    return {name: allowed[name].value(value, name) for name, value in given.items()}

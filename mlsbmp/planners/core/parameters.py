"""What can be tuned about a planner, and the check of a user's values."""

import dataclasses
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mlsbmp._support.values import names, reals
from mlsbmp.errors import InputError, shown, unknown


@dataclass(frozen=True)
class Parameter:
    """The values that a parameter may have.

    Attributes:
        kind: bool, int, float or str; or object, for any value.
        least: The smallest number.
        most: The largest number.
        choices: The texts to choose from, if there is such a list.
    """

    kind: type
    least: float = 0.0
    most: float = 1.0
    choices: tuple[str, ...] = ()

    @classmethod
    def among(cls, *choices: str) -> "Parameter":
        return cls(str, choices=choices)

    @classmethod
    def like(cls, default: Any, annotation: Any = None) -> "Parameter":
        """Return one that takes any value of the same type as a default."""
        kind = type(default) if type(default) in (bool, int, float, str) else object
        kind = float if kind is int and annotation in (float, "float") else kind
        return cls(kind, -math.inf, math.inf)

    @property
    def wanted(self) -> str:
        """The allowed values, in words."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.kind not in (int, float):
            return {bool: "true or false", str: "text"}.get(self.kind, "any value")
        limits = f" from {self.least:g} to {self.most:g}"
        if math.isinf(self.most):
            limits = f" of at least {self.least:g}" if math.isfinite(self.least) else ""
        return f"{'a whole' if self.kind is int else 'a'} number{limits}"

    def value(self, given: Any, name: str) -> Any:
        """Return a value as the parameter's type, or refuse it."""
        if self.kind is object or (
            self.kind is str and isinstance(given, str) and not self.choices
        ):
            return given
        if isinstance(given, str) and given.lower() in self.choices:
            return given.lower()
        if self.kind is bool and isinstance(given, bool | np.bool_):
            return bool(given)
        is_number = isinstance(given, Real) and not isinstance(given, bool)
        in_range = (
            is_number
            and not given < self.least
            and given <= self.most
            and abs(given) <= sys.float_info.max
        )
        if not (in_range and (self.kind is float or (self.kind is int and given % 1 == 0))):
            raise InputError(f"{name} must be {self.wanted}, got {shown(given)}")
        return self.kind(given)


def parameter(
    default: Any,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    choices: tuple[str, ...] = (),
    kind: type | None = None,
) -> Any:
    """Declare a field of a ``Planner`` whose values are limited.

    Args:
        default: The value unless another is given.
        least: The smallest number that it may be.
        most: The largest.
        choices: For text, the allowed values in lower case.
        kind: Its type, if the default is None.
    """
    default = default.item() if isinstance(default, np.generic) else default
    kind = type(default) if kind is None else kind
    limits = reals([least, most], "the limits")
    if not any(kind is known for known in (bool, int, float, str)) or limits.shape != (2,):
        raise InputError("a parameter is a bool, int, float or str, and its limits are numbers")
    allowed = Parameter(kind, float(limits[0]), float(limits[1]), tuple(names(choices, "choices")))
    if default is not None:
        allowed.value(default, "the default")
    return dataclasses.field(default=default, metadata={"allowed": allowed})


def checked(given: Any, allowed: Mapping[str, Parameter], planner: str) -> dict[str, Any]:
    """Return a user's parameters, or refuse one that the planner lacks or that is out of range."""
    if not isinstance(given, Mapping):
        raise InputError(f"parameters must be a mapping, got {shown(given)}")
    for name in given:
        if name not in allowed:
            raise unknown(f"parameter of {planner}", name, allowed)
    return {name: allowed[name].value(value, name) for name, value in given.items()}

"""What the key ``tune`` of a planner asks to be searched."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import is_list
from mlsbmp.errors import InputError, shown, unknown
from mlsbmp.planners.core.choice import Entry, choose, is_default
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.problem.base import Problem

_LENGTHS = {"range": (0.003, 0.5)}  # OMPL's parameters that are distances, as shares of the extent.
_LEAST_STEP, _MOST_SHARE = 0.003, 0.95


class Range(NamedTuple):
    """The values to try for one parameter: its ``choices``, or else the numbers between two."""

    low: Any = None
    high: Any = None
    choices: tuple = ()

    def suggested(self, trial: Any, name: str) -> Any:
        """Return the value for one of Optuna's trials. A range of ten times is searched in logs."""
        if self.choices:
            return trial.suggest_categorical(name, self.choices)
        wide = 0 < 10 * self.low <= self.high
        if isinstance(self.low, int):
            return trial.suggest_int(name, self.low, self.high, log=wide)
        value = trial.suggest_float(name, self.low, self.high, log=wide)
        return min(max(float(f"{value:.3g}"), self.low), self.high)


def with_parameters(entry: Entry, values: Mapping[str, Any]) -> Entry:
    """Return an entry in which some parameters have other values."""
    return Entry.of(
        {**entry.options, "parameters": {**entry.options.get("parameters", {}), **values}}
    )


def ranges_of(asked: Any, entry: Entry, problems: Iterable[Problem]) -> dict[str, Range]:
    """Read True, names of parameters, or a mapping from names to [low, high] or to choices."""
    if is_default(planner := entry.options["planner"]):
        raise InputError("the default planner differs between problems; name the one to tune")
    if isinstance(planner, type) and planner.__module__.startswith("ompl."):
        raise InputError(f"OMPL's classes take no parameters; tune 'ompl:{planner.__name__}'")
    declared = {} if entry.is_foreign else choose(planner, {}, None).parameters
    extent = float(np.median([problem.space.extent for problem in problems])) or 1.0
    usual = {key: found for key in declared if (found := _usual(key, declared[key], extent))}
    if asked is True:
        fixed = entry.options.get("parameters", {})
        asked = [key for key in usual if not usual[key].choices and key not in fixed]
        if not asked:
            raise InputError("it has no range or share to tune; say tune: {NAME: [LOW, HIGH]}")
    if not isinstance(asked, Mapping):
        names = asked if is_list(asked) else [asked]
        if not all(isinstance(name, str) for name in names):
            wanted = "true, names of parameters, or a mapping from names to [low, high]"
            raise InputError(f"tune must be {wanted}; got {shown(asked)}")
        asked = dict.fromkeys(names)
    if not asked:
        raise InputError("tune names no parameter")
    ranges = {}
    for key, given in asked.items():
        if not entry.is_foreign and key not in declared:
            raise unknown("parameter to tune", key, declared)
        if given is None and key not in usual:
            raise InputError(f"{key} has no usual values; say tune: {{{key}: [LOW, HIGH]}}")
        ranges[key] = found = usual[key] if given is None else _given(key, given, declared.get(key))
        for value in found.choices or found[:2]:
            with_parameters(entry, {key: value})
    return ranges


def _usual(name: str, allowed: Parameter, extent: float) -> Range | None:
    if allowed.choices or allowed.kind is bool:
        return Range(choices=allowed.choices or (False, True))
    if allowed.kind is float and name in _LENGTHS and allowed.most > 1:
        low, high = (float(f"{share * extent:.3g}") for share in _LENGTHS[name])
        return Range(low, high)
    if allowed.kind is float and 0 <= allowed.least < allowed.most <= 1:
        least = float(allowed.least and max(allowed.least, min(_LEAST_STEP, allowed.most / 10)))
        return Range(least, max(min(float(allowed.most), _MOST_SHARE), least))
    return None


def _given(name: str, given: Any, allowed: Parameter | None) -> Range:
    values = list(given) if is_list(given) and not isinstance(given, Mapping) else []
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if len(values) < 2 or not all(isinstance(value, Real | str) for value in values):
        raise InputError(f"{name} needs [low, high], or a list of choices; got {shown(given)}")
    if len(values) > 2 or any(isinstance(value, bool | str) for value in values):
        return Range(choices=tuple(values))
    if not -math.inf < values[0] < values[1] < math.inf:
        raise InputError(f"{name} needs a low below its high, both finite; got {shown(given)}")
    known = allowed is not None and allowed.kind in (int, float)
    whole = (
        allowed.kind is int if allowed and known else all(isinstance(v, Integral) for v in values)
    )
    low, high = map(int if whole else float, values)
    return Range(low, high)

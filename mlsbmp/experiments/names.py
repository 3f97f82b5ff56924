"""The names of an experiment's problems and planners."""

import collections
import functools
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from mlsbmp._support.values import is_list
from mlsbmp.errors import InputError, shown
from mlsbmp.experiments.identity import fingerprint
from mlsbmp.planners.core.choice import by_name

LONGEST_NAME = 200
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def named(given: Any, what: str) -> dict[str, Any]:
    """Return the ``problem``s or ``planner``s of a mapping or a list, by their names."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        items = list(given) if is_list(given) else [given]
        pairs = list(enumerate(items)) if what == "problem" else _with_names(items)
    found: dict[str, Any] = {}
    for name, item in pairs:
        name = str(name) if isinstance(name, Integral) else name
        if not (isinstance(name, str) and name.strip()) or CONTROLS.search(name):
            raise InputError(f"a {what}'s name must be a line of text, got {shown(name)}")
        if len(name) > LONGEST_NAME:
            raise InputError(f"{shown(name)} is longer than the limit of {LONGEST_NAME}")
        if name in found:
            raise InputError(f"two {what}s are named {name!r}; give each a name of its own")
        found[name] = item
    if not found:
        raise InputError(f"there must be at least one {what}")
    return found


def _with_names(planners: list[Any]) -> list[tuple[Any, Any]]:
    """Name planners that have no name. Only those that would share one get a longer one."""
    entries = [by_name(p if isinstance(p, Mapping) else {"planner": p}) for p in planners]
    given = {place: entry.pop("name") for place, entry in enumerate(entries) if "name" in entry}
    short = {k: _short_name(entry, k) for k, entry in enumerate(entries) if k not in given}
    uses = collections.Counter([*short.values(), *map(str, given.values())])
    names, variants = dict(given), collections.defaultdict[str, list[int]](list)
    for place, name in short.items():
        if uses[name] > 1:
            name = " ".join([name, *_options_in_words(entries[place])])
        earlier = variants[name]
        # An entry that is there twice stays a mistake.
        if earlier and not any(_are_alike(entries[place], entries[k]) for k in earlier):
            name = f"{name} #{len(earlier) + 1}"
        earlier.append(place)
        names[place] = name
    plain = (p if not isinstance(p, Mapping) else e for p, e in zip(planners, entries, strict=True))
    return [(names[place], planner) for place, planner in enumerate(plain)]


def _are_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return one.get("planner") == other.get("planner") and fingerprint(one) == fingerprint(other)


def _short_name(entry: dict[str, Any], place: int) -> str:
    planner, settings = entry.get("planner", place), entry.get("parameters")
    if hasattr(planner, "registered_as"):
        planner = planner.name
    words = [planner if isinstance(planner, str) else str(getattr(planner, "__name__", place))]
    if isinstance(settings, Mapping):
        words += [f"{key}={value}" for key, value in settings.items()]
    return " ".join(words)


def _options_in_words(entry: dict[str, Any]) -> list[str]:
    """Return what else was given for a planner, or set on its object, such as ``margin=0.1``."""
    options = {key: value for key, value in entry.items() if key not in ("planner", "parameters")}
    if hasattr(planner := entry.get("planner"), "registered_as") and not isinstance(planner, type):
        usual = functools.partial(getattr, type(planner))
        fields = {key: value for key, value in vars(planner).items() if key[0] != "_"}
        options |= {k: v for k, v in fields.items() if _word(v) != _word(usual(k, None))}
    return [f"{key}={_word(value)}" for key, value in options.items() if value is not None]


def _word(value: Any) -> str:
    return str(value) if isinstance(value, bool | int | float | str) else type(value).__name__

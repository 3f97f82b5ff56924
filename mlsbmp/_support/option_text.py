"""Reading the lists and pairs that a user types as an option's value."""

import re
from typing import Any

from mlsbmp._support.yaml_file import typed
from mlsbmp.errors import InputError


def words(text: str) -> list[str]:
    """Return the items of a list, however it is typed."""
    return re.findall(r"[^\s,;()\[\]]+", text)


def split_pairs(values: list[str] | None, separator: str, form: str) -> list[tuple[str, str]]:
    """Split each value of a repeatable option in two. ``form`` shows how it is to be typed."""
    pairs = []
    for value in values or ():
        first, _, second = (part.strip() for part in value.partition(separator))
        if not (first and second):
            raise InputError(f"expected {form}, got {value!r}")
        pairs.append((first, second))
    return pairs


def read_parameters(values: list[str] | None, option: str = "--parameter") -> dict[str, Any]:
    """Return the ``NAME=VALUE`` pairs of a repeatable option, with their values as YAML's."""
    return typed(dict(split_pairs(values, "=", f"{option} NAME=VALUE")))

"""Checks on the arguments that users hand in.

Each function returns the value in a normal form, or raises an error. Its argument ``what`` names
the value in that error's message.
"""

import math
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from mlsbmp.errors import InputError, ModelError, shown, unknown
from mlsbmp.protocols import Array

T = TypeVar("T")

LARGEST = 1e6
"""No length (metres) or angle (radians) is larger; single precision could not hold the sums."""
FARTHEST = 2e7
"""The largest coordinate on a map, which leaves room for maps in UTM."""


def reals(value: Any, what: str) -> Array:
    """Return a copy of any array, list or torch tensor of real numbers. Masked ones become NaN."""
    try:
        array = np.array(value.detach().tolist() if hasattr(value, "detach") else value, order="C")
        if array.dtype.kind in "cmM":  # numpy would take the real parts, or count time's ticks.
            raise TypeError
        array = array.astype(float, copy=False)
        if hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray):
            array[np.ma.getmaskarray(value)] = np.nan
        return array
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise InputError(f"{what} must be numeric, got {shown(value)}") from None


def numbers(value: Any, shape: tuple[int | None, ...], what: str, most: float = LARGEST) -> Array:
    """Return a finite copy of ``value`` with the given shape, in which None is any length."""
    array = reals(value, what)
    if array.shape != shape and not _fits(array.shape, shape):
        wanted = " x ".join("n" if length is None else str(length) for length in shape)
        count = f"{wanted} values" if shape else "one value"
        raise InputError(f"{what} must have {count}, got {shown(value)}")
    # The sum of a few numbers is quicker to take than anything of numpy's, and keeps a NaN.
    is_small = array.size <= 16 and sum(map(abs, array.ravel().tolist())) <= most
    if not (is_small or (np.abs(array) <= most).all()):
        raise InputError(f"{what} must be finite and within {most:g}, got {shown(value)}")
    return array


def _fits(sizes: tuple[int, ...], shape: tuple[int | None, ...]) -> bool:
    pairs = zip(shape, sizes, strict=False)
    return len(sizes) == len(shape) and all(wanted in (None, size) for wanted, size in pairs)


def answer(value: Any, what: str) -> Array:
    """Return a component's answer, which may be a torch tensor, as an array."""
    try:
        plain = value.detach().tolist() if hasattr(value, "detach") else value
        return np.asarray(plain, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{what} must be an array of numbers: {error}") from error


def shaped_answer(value: Any, shape: tuple[int, ...], what: str) -> Array:
    """Return a component's answer, which must have a shape. A trailing axis of 1 is dropped."""
    array = answer(value, what)
    if array.shape not in (shape, (*shape, 1)):
        raise ModelError(f"{what} must have the shape {shape}, got {array.shape}")
    return array.reshape(shape)


def number(value: Any, what: str) -> float:
    """Return one finite number. Text such as "1e-4", which YAML leaves a string, is read."""
    return float(numbers(value, (), what))


def non_negative(value: Any, what: str, most: float = LARGEST) -> float:
    """Return an option that has to lie between 0 and ``most``."""
    try:
        result = float(value) if type(value) in (float, int) else float(reals(value, what))
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not 0 <= result <= most:
        raise InputError(f"{what} must be a number from 0 to {most:g}, got {shown(value)}")
    return result


def whole(value: Any, what: str) -> int:
    """Return an option that has to be a count."""
    if not isinstance(value, int | Integral) or not 0 <= int(value) < 2**63:
        raise InputError(f"{what} must be a whole number from 0 to 2^63 - 1, got {shown(value)}")
    return int(value)


def flag(value: Any, what: str) -> bool:
    """Return an option that has to be true or false. The text "false" would count as true."""
    if not (isinstance(value, int | np.bool_ | np.integer) and value in (0, 1)):
        raise InputError(f"{what} must be True or False, got {shown(value)}")
    return bool(value)


def one_of(name: Any, choices: Iterable[str], what: str) -> str:
    """Return a name that has to be among some choices."""
    if not (isinstance(name, str) and name in choices):
        raise unknown(what, name, choices)
    return name


def is_list(value: Any) -> bool:
    """Say whether an argument holds several items, as a list, an array or a generator does."""
    return np.iterable(value) and not isinstance(value, str | bytes)


def names(value: Any, what: str) -> list[str]:
    """Return an argument that has to be a list of names."""
    listed = [*value] if is_list(value) else [None]
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f"{what} must be a list of names, got {shown(value)}")
    return [*map(str, listed)]


def generator(value: Any) -> np.random.Generator:
    """Return an argument that has to be numpy's random generator."""
    if not isinstance(value, np.random.Generator):
        raise InputError(f"rng must come from numpy.random.default_rng, got {shown(value)}")
    return value


def instance(value: Any, kind: type[T], what: str) -> T:
    """Return an argument that has to be an instance of one of mlsbmp's classes."""
    if not isinstance(value, kind):
        raise InputError(f"{what} must be an mlsbmp.{kind.__name__}, got {shown(value)}")
    return value


def shallow_copy(item: T, **changes: Any) -> T:
    """Return an object with the same attributes but some, without running its constructor."""
    copied = object.__new__(type(item))
    vars(copied).update(vars(item), **changes)
    return copied


def is_name(value: Any) -> bool:
    """Say whether a value is text that is meant as a name, and not as numbers."""
    first = value.lstrip()[:1] if isinstance(value, str) else ""
    return (first.isalpha() or first == "_") and not re.match(r"(?i)\s*(nan|inf)\b", value)

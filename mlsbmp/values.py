"""Checks on the numbers that users hand in."""

import math
import reprlib
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from mlsbmp.errors import InputError, ModelError
from mlsbmp.protocols import Array

T = TypeVar("T")

LARGEST = 1e6
"""No length (metres) or angle (radians) is larger; single precision could not hold the sums."""
FARTHEST = 1e7
"""The largest coordinate on a map, which leaves room for maps in UTM."""


def numbers(value: Any, shape: tuple[int | None, ...], what: str, most: float = LARGEST) -> Array:
    """Return a finite copy of ``value`` with the given shape, in which None is any length."""
    try:
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numeric, got {reprlib.repr(value)}") from None
    if array.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    ):
        wanted = " x ".join("n" if length is None else str(length) for length in shape)
        count = f"{wanted} values" if shape else "one value"
        raise InputError(f"{what} must have {count}, got {reprlib.repr(value)}")
    if not (np.abs(array) <= most).all():
        raise InputError(f"{what} must be finite and within {most:g}, got {reprlib.repr(value)}")
    return array


def answer(value: Any, what: str) -> Array:
    """Return a component's answer, which may be a torch tensor, as an array."""
    try:
        return np.asarray(
            value.detach().tolist() if hasattr(value, "detach") else value, dtype=float
        )
    except (TypeError, ValueError) as error:
        raise ModelError(f"{what} must be an array of numbers: {error}") from error


def number(value: Any, what: str) -> float:
    """Return one finite number. Text such as "1e-4", which YAML leaves a string, is read."""
    return float(numbers(value, (), what))


def non_negative(value: Any, what: str, most: float = LARGEST) -> float:
    """Return an option that has to lie between 0 and ``most``."""
    try:
        result = float(value)
    except (TypeError, ValueError):
        result = math.nan
    if not 0 <= result <= most:
        raise InputError(f"{what} must be a number from 0 to {most:g}, got {value!r}")
    return result


def whole(value: Any, what: str) -> int:
    """Return an option that has to be a count."""
    if not isinstance(value, int | Integral) or not 0 <= int(value) < 2**63:
        raise InputError(f"{what} must be a whole number from 0 to 2^63 - 1, got {value!r}")
    return int(value)


def instance(value: Any, kind: type[T], what: str) -> T:
    """Return an argument that has to be one of our objects."""
    if not isinstance(value, kind):
        raise InputError(f"{what} must be an mlsbmp.{kind.__name__}, got {reprlib.repr(value)}")
    return value

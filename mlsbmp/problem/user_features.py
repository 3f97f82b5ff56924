"""A user's own features of a problem, for an experiment and for the selector that it trains."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import reals
from mlsbmp.errors import InputError, shown
from mlsbmp.problem.base import Problem

MOST = 1000
_LARGEST = 1e30  # The trees compare in single precision.


def checked_function(given: Any) -> Callable[[Problem], Any] | None:
    """Return what was given as ``features``, or refuse it."""
    if given is not None and not callable(given):
        raise InputError(f"features must be a function that takes a problem, got {shown(given)}")
    return given


def user_features(function: Callable[[Problem], Any], problem: Problem) -> dict[str, float]:
    """Call a function that returns a number, several, or a mapping from names to numbers.

    Returns:
        The numbers in the order of their names. Those without names go by their places.
    """
    found = function(problem)
    names = sorted(found, key=str) if isinstance(found, Mapping) else None
    x = np.ravel(reals(found if names is None else [found[key] for key in names], "the features"))
    if not (0 < len(x) <= MOST and (np.abs(x) < _LARGEST).all() and len(x) == len(names or x)):
        raise InputError(f"the features must be 1 to {MOST:,} finite numbers, got {shown(found)}")
    return dict(zip(map(str, names or range(len(x))), x.tolist(), strict=True))

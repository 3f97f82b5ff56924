"""A user's own features of a problem, for an experiment and for the selector that it trains."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import reals
from mlsbmp.errors import InputError, shown
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array

MOST = 1000
_LARGEST = 1e30  # The trees compare in single precision.


def checked_function(given: Any) -> Callable[[Problem], Any] | None:
    """Return what was given as ``features``, or refuse it."""
    if given is not None and not callable(given):
        raise InputError(f"features must be a function that takes a problem, got {shown(given)}")
    return given


def user_features(function: Callable[[Problem], Any], problem: Problem) -> Array:
    """Call a function that returns a number, several, or a mapping from names to numbers."""
    found = function(problem)
    if isinstance(found, Mapping):
        found = [found[key] for key in sorted(found, key=str)]
    x = np.ravel(reals(found, "the features"))
    if not (0 < len(x) <= MOST and (np.abs(x) < _LARGEST).all()):
        raise InputError(f"the features must be 1 to {MOST:,} finite numbers, got {shown(found)}")
    return x

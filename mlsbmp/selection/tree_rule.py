"""Stopping rules of decision trees, as the model files of version 0.7 hold them."""

import bisect
import math
from collections.abc import Mapping

import numpy as np

from mlsbmp.protocols import SoFar
from mlsbmp.selection.forest import Forest

INPUTS, VALUES = "curve-features-1", "gain.values"
"""The layout that their files name, and an array that only they have."""

_WIDTH = 15
_UNEXPECTED = [-0.5, -15.0]
"""The last two features where there is no expected cost. They lie below any real values."""

_BACK = (0.85, 0.7, 0.5, 0.25)  # Shares of the time so far at which the cost is compared.
_TINY = 1e-12
_LONG = 0.03  # The share by which the expected costs that they learned from were too long.
_ROUGH = 1.02  # Those were of routes that had not been pulled taut.


def _features(so_far: SoFar) -> list[float]:
    """Return the features of a run's cost curve. No map's scale changes them."""
    times, costs, now, direct, expected = so_far
    cost, now = max(costs[-1], _TINY), max(now, _TINY)
    earlier = [max(bisect.bisect(times, share * now) - 1, 0) for share in _BACK]
    gains = [math.log(max(costs[k] / cost, 1.0)) for k in (*earlier, 0)]
    slack = min(math.log(max(cost / max(direct, _TINY), 1.0)), 10.0)
    rates = now, now / max(times[0], _TINY), gains[2] / now, slack / now
    counts = len(times) - earlier[2] + 1, len(times)
    row = [math.log(value + 1e-4) for value in (*rates, *gains, *counts)]
    row += max(now - times[-1], 0.0) / now, slack
    if math.isnan(expected):
        return row + _UNEXPECTED
    gap = min(max(math.log(cost / (_ROUGH * expected)), -0.2), 1.0)
    return [*row, gap, math.log(max(gap + _LONG, 1e-3) / now)]


class TreeRule:
    """Trees that vote on whether going on gains."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._forest = Forest(arrays, "gain", _WIDTH)
        self._values = arrays[VALUES].reshape(self._forest.size)

    def should_stop(self, so_far: SoFar) -> bool:
        leaves = self._forest.leaves(np.array(_features(so_far)))
        return bool(self._values.take(leaves).sum() <= 0)

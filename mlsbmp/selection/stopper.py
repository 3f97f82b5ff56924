"""Learning when to stop (Sung, Kaelbling and Lozano-Pérez 2021).

What is learned: from a run's cost curve so far, whether going on gains more than the time that it
takes is worth. A wrong model stops with a longer path or at the time limit: it is not asked
before there is a path.

The utility of stopping is ``-log(cost) - trade * seconds``. Differences of logarithms need no
optimal cost to normalise by, which the paper predicts with a network. On maps the length of a route
through the map's graph stands in for that prediction, as one of the features.
"""

import bisect
import functools
import math

import numpy as np

from mlsbmp.models.network import Network
from mlsbmp.protocols import SoFar
from mlsbmp.selection.forest import Forest

WIDTH = 15
UNEXPECTED = [-0.5, -15.0]
"""The last two features where there is no expected cost. They lie below any real values."""

_BACK = (0.85, 0.7, 0.5, 0.25)  # Shares of the time so far at which the cost is compared.
_TINY = 1e-12
_LONG = 0.03  # The share by which an expected cost tends to be too long.


def curve_features(so_far: SoFar) -> list[float]:
    """Return the ``WIDTH`` features of a run's cost curve. No map's scale changes them."""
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
        return row + UNEXPECTED
    gap = min(max(math.log(cost / expected), -0.2), 1.0)
    return [*row, gap, math.log(max(gap + _LONG, 1e-3) / now)]


class Stopper(Network):
    """A rule for when to stop improving a path, from ``train("stopping", results, trade=...)``.

    ``plan`` and ``attach`` take it as ``stop=``.
    """

    name = "stopping"
    role = "stop"
    inputs = "curve-features-1"

    @property
    def trade(self) -> float:
        """The share of the path's cost that one second of planning is worth."""
        return float(self.details["trade"])

    @functools.cached_property
    def _forest(self) -> Forest:
        return Forest(self.arrays, "gain", WIDTH)

    def try_out(self) -> None:
        self.arrays["gain.values"].reshape(self._forest.size)
        self.should_stop(SoFar(np.ones(1), np.ones(1), 1.0, self.trade, math.nan))

    def should_stop(self, so_far: SoFar) -> bool:
        """Say whether going on is expected to gain less than its time is worth.

        Args:
            so_far: The costs of the paths that the query has found, and when it found them.
        """
        leaves = self._forest.leaves(np.array(curve_features(so_far)))
        return bool(self.arrays["gain.values"].take(leaves).sum() <= 0)

"""Learning when to stop (Sung, Kaelbling and Lozano-Pérez 2021).

What is learned: from a run's cost curve so far, how much is to be gained by going on, once the time
that takes is paid for. A wrong model stops with a longer path or at the time limit: it is not asked
before there is a path.

The utility of stopping is ``-log(cost) - trade * seconds``. We depart from the paper, which predicts
the optimal cost to normalise by: differences of logarithms need none.
"""

import bisect
import functools
import math

import numpy as np

from mlsbmp.models.network import Network
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import Forest

WIDTH = 12

_BACK = (0.85, 0.7, 0.5, 0.25)  # Shares of the time so far at which the cost is compared.
_TINY = 1e-12


def curve_features(times: Array, costs: Array, now: float, direct: float) -> list[float]:
    """Describe a curve that has at least one path, in units that no map's scale changes."""
    cost, first = max(costs[-1], _TINY), max(times[0], _TINY)
    earlier = [max(bisect.bisect(times, share * now) - 1, 0) for share in _BACK]
    gains = [math.log(max(costs[k], _TINY) / cost) for k in (*earlier, 0)]
    idle, slack = max(now - times[-1], 0.0) / now, math.log(cost / max(direct, _TINY))
    counts = len(times) - earlier[2], len(times)
    return [now, now / first, idle, min(slack, 10.0), gains[2] / now, *gains, *counts]


class Stopper(Network):
    """What ``train("stopping", results, trade=...)`` returns.

    Attributes:
        trade: The share of the cost that one second is worth.
    """

    method, inputs = "stopping", "curve-features-1"

    @property
    def trade(self) -> float:
        return float(self.details["trade"])

    @functools.cached_property
    def _forest(self) -> Forest:
        return Forest(self.arrays, "gain", WIDTH)

    def try_out(self) -> None:
        self.arrays["gain.values"].reshape(self._forest.size)
        self.should_stop(np.ones(1), np.ones(1), 1.0, self.trade)

    def should_stop(self, times: Array, costs: Array, now: float, direct: float) -> bool:
        leaves = self._forest.leaves(np.array(curve_features(times, costs, now, direct)))
        return bool(self.arrays["gain.values"].take(leaves).sum() <= 0)

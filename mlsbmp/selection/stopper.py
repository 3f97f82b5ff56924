"""Learning when to stop (Sung, Kaelbling and Lozano-Pérez 2021).

What is learned: from a run's cost curve so far, whether going on gains more than the time that it
takes is worth. A wrong model stops with a longer path or at the time limit: it is not asked
before there is a path.

The utility of stopping is ``-log(cost) - trade * seconds``. Differences of logarithms need no
optimal cost to normalise by, which the paper predicts with a network. On maps the length of a taut
route through the map's graph stands in for that prediction, in two of the features.
"""

import bisect
import functools
import math
import operator
from typing import Any, Self

import numpy as np

from mlsbmp.models.file import ModelFile
from mlsbmp.models.network import Network
from mlsbmp.protocols import SoFar
from mlsbmp.selection import tree_rule

FROM_CURVE, WITH_EXPECTED, FIXED_SECONDS = "from_curve", "with_expected", "fixed_seconds"
"""The names of a rule's arrays: weights without the expected cost and with it, or else a time."""
WIDTHS = {FROM_CURVE: 12, WITH_EXPECTED: 14}
"""How many of the ``curve_features`` each array of weights is for."""

_BACK = (0.85, 0.7, 0.5, 0.25)  # Shares of the time so far at which the cost is compared.
_MOMENT, _TRIFLE = 1e-4, 3e-4  # Seconds, and a share of the cost, below which all is alike.
_NEAR, _FAR = 0.003, 0.05  # Shares by which a cost may differ from the expected one.
_TINY = 1e-12


def curve_features(so_far: SoFar) -> list[float]:
    """Return a constant 1 and the features of a run's cost curve. No map's scale changes them.

    Most are logarithms, so that a weighted sum can compare a rate of gain with the price of time.
    The last two are there only if an expected cost is.
    """
    times, costs, now, direct, expected = so_far
    log, cost, first = math.log, max(float(costs[-1]), _TINY), float(times[0])
    now = max(now, first, _TINY)
    moments = *(share * now for share in _BACK), (first + now) / 2
    earlier = [max(bisect.bisect(times, moment) - 1, 0) for moment in moments]
    row = [1.0, log(now + _MOMENT), log(now / max(first, _TINY)), log(now - first + 3 * _MOMENT)]
    row += [log(log(max(float(costs[k]) / cost, 1.0)) + _TRIFLE) for k in earlier]
    slack = log(max(cost / direct, 1.0)) if direct > 0 else 0.0
    row += log(len(times) - earlier[2]), 1 - float(times[-1]) / now, log(slack + 3 * _TRIFLE)
    if expected > 0:
        excess = log(cost / expected)
        row += math.asinh(excess / _NEAR), math.asinh(excess / _FAR)
    return row


class Stopper(Network):
    """A rule for when to stop improving a path, from ``train("stopping", results, trade=...)``.

    ``plan`` and ``attach`` take it as ``stop=``. Where learning did not clearly pay, the rule is a
    fixed time. ``report["verdict"]`` says which it is.
    """

    name = "stopping"
    role = "stop"
    inputs = "curve-features-2"

    @classmethod
    def fixed(cls, seconds: float, details: dict[str, Any]) -> Self:
        """Return the rule that stops after some seconds, or at the first path if that is later."""
        return cls({FIXED_SECONDS: np.array([seconds])}, details)

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        model = cls(file.arrays, file.details, file.command)
        with cls.reading(file, model.to_file().fits):
            model.try_out()
        return model

    def to_file(self) -> ModelFile:
        inputs = tree_rule.INPUTS if tree_rule.VALUES in self.arrays else self.inputs
        return ModelFile(self.name, inputs, self.command, self.arrays, self.details)

    @property
    def trade(self) -> float:
        """The share of the path's cost that one second of planning is worth."""
        return float(self.details["trade"])

    @functools.cached_property
    def fixed_seconds(self) -> float | None:
        """The time at which it stops, if it is a fixed time."""
        return float(self.arrays[FIXED_SECONDS].item()) if FIXED_SECONDS in self.arrays else None

    @property
    def not_before(self) -> float:
        """The seconds until which it need not be asked."""
        return self.fixed_seconds or 0.0

    @property
    def uses_expected(self) -> bool:
        """Whether it looks at ``SoFar.expected``."""
        return WITH_EXPECTED in self.arrays or self._trees is not None

    @functools.cached_property
    def _trees(self) -> tree_rule.TreeRule | None:
        return tree_rule.TreeRule(self.arrays) if tree_rule.VALUES in self.arrays else None

    @functools.cached_property
    def _weights(self) -> tuple[list[float], list[float]]:
        """Those for a query without an expected cost, and with one."""
        names = FROM_CURVE, WITH_EXPECTED if self.uses_expected else FROM_CURVE
        without, with_it = (self.arrays[name].reshape(WIDTHS[name]).tolist() for name in names)
        return without, with_it

    def try_out(self) -> None:
        self.should_stop(SoFar(np.ones(1), np.ones(1), 1.0, self.trade, math.nan))

    def should_stop(self, so_far: SoFar) -> bool:
        """Say whether going on is expected to gain less than its time is worth.

        Args:
            so_far: The costs of the paths that the query has found, and when it found them.
        """
        if self.fixed_seconds is not None:
            return bool(so_far.now >= self.fixed_seconds)
        if self._trees:
            return self._trees.should_stop(so_far)
        weights = self._weights[bool(so_far.expected > 0)]
        return sum(map(operator.mul, weights, curve_features(so_far))) <= 0

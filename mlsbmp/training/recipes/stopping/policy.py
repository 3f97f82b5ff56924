"""Fitting a stopping rule's weights to cost curves, by policy iteration.

What going on is worth depends on when the rule will stop later. So a logistic regression is fitted,
several times over, to whether going on gained under the last rule. Each case weighs as much as it
gained or lost, so the rule goes on where the expected gain exceeds the expected loss.
"""

from collections.abc import Sequence

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.training.recipes.stopping.curves import Curve

_ROUNDS = 6
_PENALTY = 0.5  # On the squared weights, beside a loss that sums to about 1 for each curve.
_SHIFTS, _BLUR = np.linspace(-2, 2, 41), 0.2


def fitted_weights(curves: Sequence[Curve], trade: float, width: int) -> Array:
    """Return weights for the first ``width`` features. Where their sum is positive, go on."""
    from sklearn.linear_model import LogisticRegression

    x = np.concatenate([curve.features[:, 1:width] for curve in curves])
    # A feature that never varied, as an unknown distance does not, must get no weight.
    mean, spread = x.mean(axis=0), np.maximum(x.std(axis=0), 1e-3)
    # Two cases of no account see to it that both answers occur.
    x = np.vstack([(x - mean) / spread, np.zeros((2, width - 1))])
    utilities = [-c.excess(c.questions) - trade * c.seconds_with_rule(False) for c in curves]
    in_hindsight = [np.maximum.accumulate(u[::-1])[::-1] <= u for u in utilities]
    gains = np.concatenate([*map(_gains, utilities, in_hindsight)])
    model = LogisticRegression(C=len(curves) / _PENALTY, solver="newton-cholesky")
    for turn in range(_ROUNDS):
        stakes = np.append(np.abs(gains) / np.abs(gains).sum(), [1e-6, 1e-6])
        model.fit(x, np.append(gains > 0, [True, False]), stakes)
        slopes = model.coef_[0] / spread
        weights = np.append(model.intercept_[0] - slopes @ mean, slopes)
        stops = [answers(curve, weights) for curve in curves]
        kept = 0.5 if turn else 0.0  # Else the rule swings between stopping early and late.
        gains = kept * gains + (1 - kept) * np.concatenate([*map(_gains, utilities, stops)])
    weights[0] += _best_shift(curves, utilities, weights)
    return weights


def _best_shift(curves: Sequence[Curve], utilities: Sequence[Array], weights: Array) -> float:
    """Return what to add to the constant weight for the highest utility.

    The penalty makes the regression wait too long where early gains dwarf all else.
    """
    total = np.zeros(len(_SHIFTS))
    for curve, utility in zip(curves, utilities, strict=True):
        lowest = np.minimum.accumulate(curve.features[:, : len(weights)] @ weights)
        total += utility[np.searchsorted(-lowest, _SHIFTS)]
    blur = np.exp(-0.5 * ((_SHIFTS[:, None] - _SHIFTS) / _BLUR) ** 2)  # Against one lucky curve.
    return _SHIFTS[(blur @ total / blur.sum(axis=1)).argmax()]


def answers(curve: Curve, weights: Array) -> np.ndarray:
    """Return whether a rule stops at each of a curve's questions. At the last, it has to."""
    return np.append(curve.features[:, : len(weights)] @ weights <= 0, True)


def _gains(utility: Array, stops: np.ndarray) -> Array:
    """Return, for each question but the last, what going on until the next stop adds."""
    places = np.flatnonzero(stops)
    return utility[places[np.searchsorted(places, np.arange(1, len(utility)))]] - utility[:-1]

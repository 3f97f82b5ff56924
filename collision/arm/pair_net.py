"""A small network for the clearance of two links, as a function of the joints between them.

Its inputs are the sines and cosines that the kinematics have already computed. It has one hidden
layer of ``HIDDEN`` rectified units. Its weights are, for each unit, one per input, the bias and
the output weight; then the output's bias.
"""

from collections.abc import Callable

import numpy as np

from mlsbmp.native.kernels import inline
from mlsbmp.native.lanes import Lanes, maximum, splat
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array

HIDDEN = 24

SIGHT = 0.016
"""The greatest distance that a network is taught, as a share of the robot's span."""

_LEVELS = SIGHT * np.array([0, 1 / 8, 1 / 4, 1 / 2, 0.99])
_WORTH = np.array([1, 0.5, 0.5, 0.25, 0.1])  # Of being right about each level.
_CAUTION = np.array([8, 4, 3, 2, 2])  # How much worse it is to see too much room than too little.
_BLUR, _GAIN = 0.0005, 2.0  # The share of the span for a logit; and the logits for an output of 1.
_ROUNDS = 250
_DECAY = 2e-7
_EXAMPLES = 3000  # At most so many free states, and as many touching ones.


@inline
def net_clearance(weights: Ptr, slots: Ptr, count: int, placed: Ptr) -> Lanes:
    """Evaluate a network on the ``count`` numbers at ``slots`` in the placed frames."""
    total = splat(weights[HIDDEN * (count + 2)])
    for unit in range(0, HIDDEN, 2):  # Two at a time, to share loads and hide latency.
        u, v = weights + unit * (count + 2), weights + (unit + 1) * (count + 2)
        first, second = splat(u[count]), splat(v[count])
        for k in range(count):
            value = placed[slots[k]]
            first += value * u[k]
            second += value * v[k]
        total += maximum(first, 0.0) * u[count + 1] + maximum(second, 0.0) * v[count + 1]
    return total


def fit_net(
    inputs: Array, free: np.ndarray, distances: Callable[[np.ndarray], Array], span: float
) -> Array:
    """Return weights whose output is the distance in metres, as far as ``SIGHT``.

    Args:
        inputs: (n, k) examples.
        free: Whether the links are apart in each.
        distances: Returns their distances in some examples, given by their indices.
        span: The robot's.
    """
    from scipy.optimize import minimize
    from scipy.special import expit
    from threadpoolctl import threadpool_limits

    touching, apart = (np.flatnonzero(free == label)[:_EXAMPLES] for label in (False, True))
    counts = len(touching), len(apart)
    weight = np.repeat(np.divide((1 - free.mean(), free.mean()), counts), counts)[:, None]
    x = np.column_stack([inputs, np.ones(len(inputs))])[[*touching, *apart]].astype(np.float32)
    # For each level, the network has to tell whether the distance is above it.
    is_above = np.append(np.zeros(len(touching)), distances(apart))[:, None] > _LEVELS * span
    sign, levels = np.where(is_above, 1, -1).astype(np.float32), _LEVELS / _BLUR
    weight = (weight * np.where(is_above, 1.0, _CAUTION) * _WORTH).astype(np.float32)

    def loss(weights: Array) -> tuple[float, Array]:
        units = weights[:-1].reshape(HIDDEN, -1).astype(np.float32)
        hidden = np.maximum(x @ units[:, :-1].T, 0.0)
        output = _GAIN * (hidden @ units[:, -1] + float(weights[-1]))
        right = expit(sign * (output[:, None] - levels.astype(np.float32)).clip(-60, 60))
        error = _GAIN * (weight * sign * (right - 1)).sum(axis=1)
        inner = (np.sign(hidden).T @ (error[:, None] * x)) * units[:, -1:]
        gradient = np.append(np.column_stack([inner, hidden.T @ error]), error.sum())
        value = -np.sum(weight * np.log(right), dtype=float) + _DECAY * weights @ weights
        return value, gradient + 2 * _DECAY * weights

    start = np.random.default_rng(0).normal(0.0, 0.5, HIDDEN * (x.shape[1] + 1) + 1)
    with threadpool_limits(1):  # numpy's and scipy's thread pools would fight over the cores.
        weights = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ROUNDS}).x
    units, scale = weights[:-1].reshape(HIDDEN, -1), _GAIN * _BLUR * span
    units[:, -1] *= scale
    return np.append(units, weights[-1] * scale)

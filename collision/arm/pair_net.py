"""A small network for the clearance of two links, as a function of the joints between them.

Its inputs are the sines and cosines that the kinematics have already computed. It has one hidden
layer of ``HIDDEN`` rectified units. Its weights are, for each unit, one per input, the bias and
the output weight; then the output's bias.
"""

import numpy as np

from mlsbmp.native.kernels import inline
from mlsbmp.native.lanes import Lanes, maximum, splat
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array

HIDDEN = 24

_CAUTION = 8.0  # How much worse a missed contact is than a false alarm.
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


def fit_net(inputs: Array, free: np.ndarray, lever: float) -> Array:
    """Return weights that tell free from touching (n, k) inputs.

    The output is scaled to rise by about ``lever`` metres a radian across the boundary.
    """
    from scipy.optimize import minimize
    from scipy.special import expit
    from threadpoolctl import threadpool_limits

    picked = [np.flatnonzero(free == label)[:_EXAMPLES] for label in (False, True)]
    shares = _CAUTION * (1 - free.mean()), free.mean()
    counts = [len(indices) for indices in picked]
    weight = np.repeat(np.divide(shares, counts), counts)
    rows = np.concatenate(picked)
    x = np.column_stack([inputs[rows], np.ones(len(rows))]).astype(np.float32)
    sign = np.where(free[rows], 1.0, -1.0)

    def forward(weights: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        units = weights[:-1].reshape(HIDDEN, -1).astype(np.float32)
        hidden = np.maximum(x @ units[:, :-1].T, 0.0)
        return units, hidden, hidden @ units[:, -1] + weights[-1]

    def loss(weights: Array) -> tuple[float, Array]:
        units, hidden, output = forward(weights)
        error = (-weight * sign * expit(-sign * output)).astype(np.float32)
        inner = (np.sign(hidden).T @ (error[:, None] * x)) * units[:, -1:]
        gradient = np.append(np.column_stack([inner, hidden.T @ error]), error.sum())
        value = weight @ np.logaddexp(0.0, -sign * output) + _DECAY * weights @ weights
        return value, gradient + 2 * _DECAY * weights

    start = np.random.default_rng(0).normal(0.0, 0.5, HIDDEN * (x.shape[1] + 1) + 1)
    with threadpool_limits(1):  # numpy's and scipy's thread pools would fight over the cores.
        weights = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 250}).x
    units, hidden, output = forward(weights)
    near = np.argsort(np.abs(output))[:200]
    slope = np.linalg.norm(((hidden[near] > 0) * units[:, -1]) @ units[:, :-2], axis=1).mean()
    scale = lever / max(slope, 1.0)
    units[:, -1] *= scale
    return np.append(units, weights[-1] * scale)

"""95% intervals for means over runs, of which those on one problem are not independent.

They hold for further problems like the ones that were run; with only one problem, for further runs
on it. Each function returns the estimate, the lower end and the upper end.
"""

import math

import numpy as np
from scipy import special

from mlsbmp.protocols import Array

TAIL = 0.025


def units_of(problems: np.ndarray) -> np.ndarray:
    """Number the independent unit of each run: its problem, or itself if there is only one."""
    units = np.unique(problems, return_inverse=True)[1]
    return units if units.any() else np.arange(len(units))


def share_interval(values: np.ndarray, units: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of values from 0 to 1, with an interval that never shrinks to a point.

    This is Gaffke's bound (2005), in which each end allows for one more unit that is as bad, or as
    good, as can be. For units that are all 0 or 1 it equals Clopper and Pearson's.
    """
    runs = np.bincount(units)
    shares = np.bincount(units, values) / runs
    return float(np.mean(values)), _lower_end(shares, runs), 1 - _lower_end(1 - shares, runs)


def _lower_end(shares: Array, runs: np.ndarray) -> float:
    """Return a low quantile of the mean of the shares and a 0, under Dirichlet weights.

    A beta distribution with the same range, mean and variance stands in for that of the mean.
    """
    if (top := shares.max()) == 0:
        return 0.0
    shares, weights = np.append(shares / top, 0), np.append(runs, runs @ runs / runs.sum())
    weights /= weights.sum()
    mean = weights @ shares
    variance = weights**2 @ (shares - mean) ** 2 * len(shares) / (len(shares) + 1)
    size = mean * (1 - mean) / variance - 1
    return float(top * special.betaincinv(mean * size, (1 - mean) * size, TAIL))


def mean_interval(
    values: Array, units: np.ndarray | None = None, tail: float = TAIL
) -> tuple[float, float, float]:
    """Return a mean with Student's interval. What is not known is NaN.

    Args:
        values: What to take the mean of.
        units: The number of each one's independent unit; by default they are all independent.
        tail: The chance that the true mean is beyond one given end.
    """
    mean = float(np.mean(values)) if len(values) else math.nan
    errors = values - mean if units is None else np.bincount(units, values - mean)
    if (count := len(errors)) < 2:
        return mean, math.nan, math.nan
    error = math.sqrt(errors @ errors * count / (count - 1)) / len(values)
    half = float(error * special.stdtrit(count - 1, 1 - tail))
    return mean, mean - half, mean + half

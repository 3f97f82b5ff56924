"""When to be where on a path: its quickest timing, sampled, and smoothed for the limits on jerk.

The samples become the control points of a uniform cubic B-spline. Its velocity, acceleration and
jerk are averages of their differences, so they are within the limits at every instant.
"""

import math
from typing import NamedTuple

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.native.kernels import FLOAT, INT, OUT_ROWS, ROW, ROWS, inline, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.timing.grid import PathGrid, value
from mlsbmp.timing.reachability import quickest

MAX_POINTS = 1_000_000
NARROWER = 0.8


class Schedule(NamedTuple):
    """A motion from rest to rest.

    Attributes:
        controls: The (m, d) control points. Each end comes three times, which makes it a rest.
        places: For each of them, its position along the path, counted in waypoints.
        window: The width in periods of the moving average that has smoothed them.
    """

    controls: Array
    places: Array
    window: int


def schedule_of(
    path: Array,
    grid: PathGrid,
    rates: Array,
    torques: tuple[Array, Array],
    period: float,
    slower: float = 1.0,
    widest: int = 0,
) -> Schedule:
    """Time a path.

    Args:
        path: The (n, d) waypoints.
        grid: Their intervals.
        rates: The joints' (3, d) greatest velocities, accelerations and jerks.
        torques: The terms and the efforts that ``quickest`` takes; or no terms.
        period: The seconds between two control points.
        slower: The factor by which to stretch the quickest timing.
        widest: The most periods that the moving average may span; 0 for any number.
    """
    allowed, d = rates.copy(), path.shape[1]
    window, count = _time(grid, path, allowed, *torques, period, widest)
    count, excess = count * slower, 1.0
    while excess >= 1 - 1e-7:  # Between its grid points the solver can be a little too fast.
        if not count * excess + window <= MAX_POINTS:
            cure = "give a longer period"
            raise InputError(f"the trajectory would have more than {MAX_POINTS:,} points; {cure}")
        count = max(math.ceil(count * excess), int(count) + 1)
        samples = np.empty((count + 1, d + 1))
        excess = _sample(grid, path, allowed, period, samples)
    rows = np.empty((count + window + 4, d + 1))
    window = _smooth(samples, rates, period, window, rows)
    rows = rows[: count + window + 4]
    return Schedule(rows[:, :d].copy(), rows[:, d], window)


@routine
def _alone(travel: Ptr, rates: Ptr, d: int, seconds: float, pushes: Ptr) -> float:
    """Write the accelerations that a window allows, and return a straight move's time with them."""
    longest = 0.0
    for k in range(d):
        pushes[k] = min(rates[d + k], rates[2 * d + k] * seconds / 2)
        speed = min(rates[k], math.sqrt(travel[k] * pushes[k])) + 1e-300
        longest = max(longest, travel[k] / speed + speed / pushes[k])
    return longest + seconds


@kernel(PathGrid, ROWS, OUT_ROWS, ROWS, ROW, FLOAT, INT)
def _time(
    grid: Ptr, path: Array, rates: Array, torques: Array, efforts: Array, period: float, window: int
) -> tuple[int, float]:
    """Choose a window, lower the accelerations to suit it, and return it and the periods taken.

    An acceleration may swing from one limit to the other within the window. A longer one allows
    more, and adds its own length. The best is sought from the given one downward.
    """
    d, limits, seconds = path.shape[1], data(rates), 0.0
    travel, pushes, count = stack_doubles(d), stack_doubles(d), d if len(torques) else 0
    for k in range(d):
        travel[k] = 0.0
        for i in range(1, len(path)):
            travel[k] += abs(path[i, k] - path[i - 1, k])
        # For a lone move, (2 travel / jerk) ** (1 / 3) is the best.
        lone = 2 * (2 * travel[k] / rates[2, k]) ** (1 / 3)
        seconds = max(seconds, min(2 * rates[1, k] / rates[2, k], lone))
    window = window or max(math.ceil(min(seconds / period, MAX_POINTS) - 1e-9), 1)
    best, least, solved, before = window, math.inf, 0, math.inf
    while window:
        alone = _alone(travel, limits, d, window * period, pushes)
        if not alone < before:
            break
        total = quickest(grid, pushes, data(torques), data(efforts), count) + window * period
        solved, before = window, alone
        if not total < least:
            break
        best, least, window = window, total, int(NARROWER * window)
    _alone(travel, limits, d, best * period, pushes)
    if solved != best:
        quickest(grid, pushes, data(torques), data(efforts), count)
    for k in range(d):
        rates[1, k] = pushes[k]
    return best, least / period - best


@inline
def _change(rows: Array, i: int, k: int) -> float:
    """Return the second difference of samples that rest before their first and after their last."""
    last = len(rows) - 1
    if not 0 <= i <= last:
        return 0.0
    return (rows[min(i + 1, last), k] - rows[i, k]) - (rows[i, k] - rows[max(i - 1, 0), k])


@kernel(PathGrid, ROWS, ROWS, FLOAT, OUT_ROWS)
def _sample(grid: Ptr, path: Array, rates: Array, period: float, rows: Array) -> float:
    """Write states and places at even times. Return by what factor they are too fast."""
    d, last, at, began = grid.dimension, len(rows) - 1, 0, 0.0
    total = grid.intervals[grid.count - 1].seconds
    for i in range(last + 1):
        while at < grid.count - 1 and grid.intervals[at].seconds < total * i / last:
            at, began = at + 1, grid.intervals[at].seconds
        interval, since = grid.intervals + at, total * i / last - began
        first, then = math.sqrt(interval.rates[0]), math.sqrt(interval.rates[1])
        push = (then * then - first * first) / (2 * (interval.ends[1] - interval.ends[0]))
        where = min(interval.ends[0] + since * (first + since * push / 2), interval.ends[1])
        for k in range(d):
            rows[i, k] = value(grid.pieces + 3 * d * interval.piece, d, k, where)
        rows[i, d] = interval.place
    for k in range(d):
        rows[0, k], rows[last, k] = path[0, k], path[-1, k]
    excess = 0.0
    for k in range(d):
        step = change = 0.0
        for i in range(last + 1):
            step = max(step, abs(rows[i, k] - rows[max(i - 1, 0), k]))
            change = max(change, abs(_change(rows, i, k)))
        excess = max(excess, step / rates[0, k], math.sqrt(change / rates[1, k]))
    return excess / period


@inline
def _keeps_jerks(samples: Array, rates: Array, period: float, window: int) -> bool:
    for k in range(rates.shape[1]):
        most = rates[2, k] * period**3 * window
        for i in range(len(samples) + window):
            if abs(_change(samples, i, k) - _change(samples, i - window, k)) > most:
                return False
    return True


@kernel(ROWS, ROWS, FLOAT, INT, OUT_ROWS)
def _smooth(samples: Array, rates: Array, period: float, widest: int, rows: Array) -> int:
    """Write a moving average, which spreads out each change of acceleration. Return its window.

    The widest one is sure to keep the jerks. Half of it does, unless an acceleration swings over.
    """
    window, last = (widest + 1) // 2, len(samples) - 1
    while window < widest and not _keeps_jerks(samples, rates, period, window):
        window = min(window + 1 + window // 16, widest)
    for k in range(samples.shape[1]):
        mean, lost = samples[0, k], 0.0
        for i in range(-2, last + window + 2):
            step = samples[min(max(i, 0), last), k] - samples[min(max(i - window, 0), last), k]
            step = step / window - lost  # Kahan's sum, so that it ends where the samples do.
            mean, lost = mean + step, (mean + step - mean) - step
            rows[i + 2, k] = samples[last, k] if i >= last + window - 1 else mean
    return window


KERNELS = (_time, _sample, _smooth)

"""Choosing the next planner and its slice of time, from the recorded runs of similar problems.

Each training problem has a weight, which says how like the query it is, and for each planner a
distribution of the time to a path. The next slice is the one with the least expected loss if the
best single planner gets all the time after it. That is one step of policy improvement by rollout
(Bertsekas), so by the model it is never worse than one planner. It finds both the restarts that cut
a heavy tail and the pairs of planners that fail on different problems.
"""

import math

import numpy as np
from scipy.special import ndtr

from mlsbmp.native.kernels import FLOAT, OUT_ROW, OUT_ROWS, ROW, SINGLES, kernel, load, routine
from mlsbmp.protocols import Array

EDGES = 1e-4 * 2 ** (np.arange(112) / 4)
"""The longest time in each bin, in seconds. One more bin holds the runs that found no path."""
MOST_PLANNERS = 128
SWITCH = 1e-4
"""About the seconds that it takes to choose a planner and to start it."""

_FAILED = 4.0  # Having no path at the end is as bad as waiting so many more times as long.
_BEYOND = 4.0  # Runs without a path are taken to need so many times the time that they had.
_LEAST_GAIN = 0.02  # A planner is interrupted only if that saves this share of the loss.
_MOST_PROBLEMS = 96  # One choice looks at no more than these.


def bins_of(seconds: np.ndarray) -> np.ndarray:
    """Return the bin of each time; an infinite one is in the last."""
    return np.searchsorted(EDGES, seconds).astype(np.uint8)


@routine
def _add_losses(
    table: Array, after: Array, weight: float, penalty: float, rest: Array, sums: Array
) -> None:
    """Add one problem's losses, by the slice and its planner, and then by the planner after it.

    Args:
        table: The problem's (times, 2 * planners) part of ``Runtimes``' table.
        after: (slices,) the time that is left after each slice, as a place among the times.
        weight: The problem's.
        penalty: The loss of ending without a path.
        rest: (planners,) scratch space.
        sums: (slices * planners, planners).
    """
    count = len(rest)
    for s in range(len(after)):
        low = min(int(after[s]), len(table) - 2)
        for q in range(count):
            below = table[low, count + q] + penalty * table[low, q]
            above = table[low + 1, count + q] + penalty * table[low + 1, q]
            rest[q] = below + (after[s] - low) * (above - below) + SWITCH
        for p in range(count):
            unsolved, waited = weight * table[s, p], weight * table[s, count + p]
            for q in range(count):
                sums[s * count + p, q] += waited + unsolved * rest[q]


@kernel(SINGLES, ROW, ROW, ROW, FLOAT, FLOAT, OUT_ROW, OUT_ROW, OUT_ROWS)
def least_loss(
    table: Array,
    times: Array,
    weights: Array,
    barred: Array,
    seconds: float,
    least: float,
    after: Array,
    rest: Array,
    sums: Array,
) -> tuple[int, int]:
    """Return a planner, and its slice as a place among the times; or 0 for all of the seconds.

    The last three arrays are zeros, to work in. See ``Runtimes.best_slice`` for the others.
    """
    count, slices, low = len(barred), 1, len(times) - 2
    while times[slices] < 0.9 * seconds:
        slices += 1
    for s in range(slices):
        while times[low] > seconds - times[s]:
            low -= 1
        after[s] = low + (seconds - times[s] - times[low]) / (times[low + 1] - times[low])
    total, weight = 0.0, 0.0
    for problem in range(len(weights)):
        total += weights[problem]
    for problem in range(len(weights)):
        weight += weights[problem] / total
        if weight * _MOST_PROBLEMS >= 1:  # Systematic resampling: a light one passes its weight on.
            rows = table[problem * len(times) : (problem + 1) * len(times)]
            _add_losses(rows, after[:slices], weight, _FAILED * seconds, rest, sums)
            weight = 0.0
    best, planner, place = math.inf, 0, 0
    for q in range(count):  # After a slice of no time, a planner has all of it.
        if sums[0, q] + barred[q] < best:
            best, planner = sums[0, q], q
    for s in range(1, slices):
        for p in range(count if times[s] >= least else 0):
            for q in range(count):
                loss = (sums[s * count + p, q] + SWITCH) * (1 + _LEAST_GAIN) + barred[p] + barred[q]
                if loss < best:
                    best, planner, place = loss, p, s
    return planner, place


class Runtimes:
    """The distribution of each planner's time on each training problem.

    A few seeds say little about a distribution, so each recorded time is spread by a log-normal
    kernel. For each planner there is also one imagined problem that only it solves. Those have
    little weight at first, and make the others get a turn once a query is unlike all recorded ones.

    Args:
        bins: (runs, planners) the bin of each time.
        spans: (problems + 1,) where each problem's runs begin.
        limit: The runs' time limit, or 0 if it is not known.

    Attributes:
        times: (times,) the seconds at which the distributions are known, from 0 up.
    """

    def __init__(self, bins: np.ndarray, spans: np.ndarray, limit: float) -> None:
        solved, count = bins < len(EDGES), bins.shape[1]
        longest = max(EDGES[bins[solved].max(initial=0)], 0.0 if solved.all() else limit)
        self.times = np.append(0.0, EDGES[::2][EDGES[::2] <= 1.5 * _BEYOND * longest])
        centres = np.log(np.append(EDGES * 2**-0.125, _BEYOND * longest))
        unsolved = np.ones((len(spans) - 1 + count, count, len(self.times)))
        for planner, column in enumerate(bins.T):
            widths = np.append(np.full(len(EDGES), _width(centres[column], spans)), 0.5)
            later = ndtr((centres[:, None] - np.log(self.times[1:])) / widths[:, None])
            sums = np.add.reduceat(later[column], spans[:-1])
            unsolved[:-count, planner, 1:] = sums / np.diff(spans)[:, None]
            unsolved[planner - count, planner] = np.linspace(1, 0, len(self.times))
        steps = (unsolved[..., 1:] + unsolved[..., :-1]) / 2 * np.diff(self.times)
        waited = np.insert(steps.cumsum(axis=2), 0, 0.0, axis=2)
        # By problem and time: each planner's chance of no path yet, and then its expected wait.
        self._table = np.ascontiguousarray(np.hstack([unsolved, waited]).swapaxes(1, 2), np.float32)
        load(least_loss)

    @property
    def horizon(self) -> float:
        """The longest time that the recorded runs say anything about."""
        return float(self.times[-1])

    def unsolved(self, seconds: float) -> np.ndarray:
        """Return the (problems, planners) chances of having no path after some seconds."""
        place = self.times.searchsorted(seconds, "right") - 1
        return self._table[:, place, : self._table.shape[2] // 2]

    def best_slice(
        self, weights: Array, left: float, least: float, barred: Array
    ) -> tuple[int, float]:
        """Return a planner and its seconds, which are ``left`` if it should have them all.

        Args:
            weights: (problems,) how like the query each one is.
            left: The seconds in which a path is wanted.
            least: No slice is shorter.
            barred: (planners,) infinite for one that must not be chosen, and else 0.
        """
        count, times, seconds = len(barred), self.times, min(left, self.horizon)
        given = self._table.reshape(-1, 2 * count), times, weights, barred, seconds, least
        scratch = np.zeros(len(times)), np.zeros(count), np.zeros((len(times) * count, count))
        planner, place = least_loss(*given, *scratch)
        return planner, float(times[place]) if place else left


def _width(logs: Array, spans: np.ndarray) -> float:
    """Return a kernel's width in log seconds, from how much a problem's seeds differ."""
    means = np.add.reduceat(logs, spans[:-1]) / np.diff(spans)
    squares = np.square(logs - means.repeat(np.diff(spans))).sum()
    repeats = len(logs) - len(means)
    return min(max(0.7 * math.sqrt(squares / repeats), 0.2), 0.7) if repeats else 0.5

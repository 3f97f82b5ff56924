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

from mlsbmp.native.kernels import FLOAT, OUT_ROW, OUT_ROWS, ROW, ROWS, kernel, load, routine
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
def _at(values: Array, place: float) -> float:
    """Interpolate between values, of which the first is for place 0."""
    low = min(int(place), len(values) - 2)
    return values[low] + (place - low) * (values[low + 1] - values[low])


@kernel(ROWS, ROWS, ROW, ROW, FLOAT, OUT_ROWS, OUT_ROWS, OUT_ROW)
def add_losses(
    unsolved: Array,
    waited: Array,
    weights: Array,
    after: Array,
    penalty: float,
    then: Array,
    rest: Array,
    first: Array,
) -> None:
    """Add up the expected losses of running one planner for a slice, and another after it.

    Args:
        unsolved: (problems * planners, times) chances of having no path by each time.
        waited: The same shape: the expected seconds until a path, or until that time.
        weights: (problems,) which add up to 1.
        after: (slices,) the time that is left after each slice, as a place among the times.
        penalty: The loss of ending without a path.
        then: (planners * planners, slices) the loss after the slice, by first and second planner.
        rest: (planners, slices) scratch space.
        first: (planners * slices,) the loss within the slice.
    """
    planners, slices, weight = len(rest), len(after), 0.0
    for problem in range(len(weights)):
        weight += weights[problem]
        if weight * _MOST_PROBLEMS < 1:  # Systematic resampling: it passes its weight on.
            continue
        row = problem * planners
        for q in range(planners):
            for s in range(slices):
                rest[q, s] = _at(waited[row + q], after[s])
                rest[q, s] += penalty * _at(unsolved[row + q], after[s]) + SWITCH
        for p in range(planners):
            for s in range(slices):
                first[p * slices + s] += weight * waited[row + p, s]
            for q in range(planners):
                for s in range(slices):
                    then[p * planners + q, s] += weight * unsolved[row + p, s] * rest[q, s]
        weight = 0.0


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
        self._unsolved = np.ones((len(spans) - 1 + count, count, len(self.times)))
        for planner, column in enumerate(bins.T):
            widths = np.append(np.full(len(EDGES), _width(centres[column], spans)), 0.5)
            later = ndtr((centres[:, None] - np.log(self.times[1:])) / widths[:, None])
            sums = np.add.reduceat(later[column], spans[:-1])
            self._unsolved[:-count, planner, 1:] = sums / np.diff(spans)[:, None]
            self._unsolved[planner - count, planner] = np.linspace(1, 0, len(self.times))
        means = (self._unsolved[..., 1:] + self._unsolved[..., :-1]) / 2
        self._waited = np.zeros_like(self._unsolved)
        self._waited[..., 1:] = np.cumsum(means * np.diff(self.times), axis=2)
        self._places = np.arange(len(self.times), dtype=float)
        load(add_losses)

    @property
    def horizon(self) -> float:
        """The longest time that the recorded runs say anything about."""
        return float(self.times[-1])

    def unsolved(self, seconds: float) -> Array:
        """Return the (problems, planners) chances of having no path after some seconds."""
        return self._unsolved[..., np.searchsorted(self.times, seconds, "right") - 1]

    def best_slice(
        self, weights: Array, left: float, least: float, barred: Array
    ) -> tuple[int, float]:
        """Return a planner and its seconds, which are ``left`` if it should have them all.

        Args:
            weights: (problems,) which add up to 1.
            left: The seconds in which a path is wanted.
            least: No slice is shorter.
            barred: (planners,) infinite for one that must not be chosen, and else 0.
        """
        seconds, count = min(left, self.horizon), len(barred)
        slices = max(int(np.searchsorted(self.times, 0.9 * seconds)), 1)
        after = np.interp(seconds - self.times[:slices], self.times, self._places)
        then, first = np.zeros((count * count, slices)), np.zeros(count * slices)
        tables = (table.reshape(-1, len(self.times)) for table in (self._unsolved, self._waited))
        penalty, scratch = _FAILED * seconds, np.empty((count, slices))
        add_losses(*tables, weights, after, penalty, then, scratch, first)
        losses = (then.reshape(count, count, slices) + barred[:, None]).min(axis=1)
        losses += first.reshape(count, slices) + SWITCH
        losses *= 1 + _LEAST_GAIN
        losses[:, self.times[:slices] < least] = np.inf
        losses[:, 0] = then[:count, 0]  # After a slice of no time, each planner has all of it.
        planner, place = divmod(int((losses + barred[:, None]).argmin()), slices)
        return planner, float(self.times[place]) if place else left


def _width(logs: Array, spans: np.ndarray) -> float:
    """Return a kernel's width in log seconds, from how much a problem's seeds differ."""
    means = np.add.reduceat(logs, spans[:-1]) / np.diff(spans)
    squares = np.square(logs - means.repeat(np.diff(spans))).sum()
    repeats = len(logs) - len(means)
    return min(max(0.7 * math.sqrt(squares / repeats), 0.2), 0.7) if repeats else 0.5

"""The greedy choice of planners and their slices of time (Streeter and Golovin 2008).

It works on recorded runs. A row is one seed of one training problem: a weight that says how like
the query it is, and for each planner the bin of time in which that solved it. Each step adds the
slice that solves the most new weight per second, so planners that fail alike are not both picked.
"""

import numpy as np

from mlsbmp.native.kernels import (
    FLOAT,
    INDEX_ROW,
    INDEX_ROWS,
    OUT_ROW,
    OUT_ROWS,
    ROW,
    kernel,
    routine,
)
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_integers
from mlsbmp.protocols import Array

EDGES = 1e-4 * 2 ** (np.arange(112) / 4)
"""The longest time in each bin, in seconds. One more bin holds the runs that found no path."""
MOST_PLANNERS = 128

_BINS = len(EDGES)
_MOST_STEPS, _LEAST_GAIN = 6, 0.01
_DISCOUNT = 0.2  # A path at the very end of the time is worth so much less than one at once.


def bins_of(seconds: np.ndarray) -> np.ndarray:
    """Return the bin of each time; an infinite one is in the last."""
    return np.searchsorted(EDGES, seconds).astype(np.uint8)


@routine
def _best_step(
    bins: Array,
    rows: Array,
    weights: Ptr,
    edges: Array,
    given: Ptr,
    left: float,
    seconds: float,
    by_rate: bool,
) -> tuple[int, int]:
    """Return the planner to give more time, and up to which bin; or -1 if none would gain."""
    gains, best, planner, last = stack_doubles(_BINS + 1), 0.0, -1, 0
    for p in range(bins.shape[1]):
        for k in range(_BINS + 1):
            gains[k] = 0.0
        for i in range(len(rows)):
            gains[bins[rows[i], p]] += weights[i]
        gain, had = 0.0, edges[given[p]] if given[p] >= 0 else 0.0
        for k in range(given[p] + 1, _BINS):
            if edges[k] - had > left:
                break
            gain += gains[k] * (1.0 if by_rate else 1 - _DISCOUNT * edges[k] / seconds)
            score = gain / (edges[k] - had) if by_rate else gain
            if gain >= _LEAST_GAIN and score > best:
                best, planner, last = score, p, k
    return planner, last


@kernel(INDEX_ROWS, INDEX_ROW, ROW, ROW, FLOAT, OUT_ROWS, OUT_ROW)
def choose(
    bins: Array, rows: Array, weights: Array, edges: Array, seconds: float, out: Array, todo: Array
) -> float:
    """Write each planner's seconds and its place in the order; return the weight that they solve.

    Short slices can crowd out a long one that solves more. So the greedy steps are also tried after
    the planner that does best in all of the time, in three quarters, and in half of it. Of two
    attempts that solve about as much, the one that does so sooner is preferred. ``todo`` is scratch
    space, for each row's weight that is still unsolved.
    """
    given, places, most = stack_integers(MOST_PLANNERS), stack_integers(MOST_PLANNERS), -1.0
    share = 0.0
    for attempt in range(4):
        left, solved, worth, spent = seconds, 0.0, 0.0, 0.0
        for p in range(bins.shape[1]):
            given[p], places[p] = -1, _MOST_STEPS
        for i in range(len(rows)):
            todo[i] = weights[i]
        for step in range(_MOST_STEPS):
            forced = attempt > 0 and step == 0
            allowed = left * (5 - attempt) / 4 if forced else left
            p, k = _best_step(bins, rows, data(todo), edges, given, allowed, seconds, not forced)
            if p < 0:
                break
            had = edges[given[p]] if given[p] >= 0 else 0.0
            given[p], places[p] = k, min(places[p], step)
            for i in range(len(rows)):
                if bins[rows[i], p] <= k:
                    at = spent + max(edges[bins[rows[i], p]] - had, 0.0)
                    worth += todo[i] * (1 - _DISCOUNT * at / seconds)
                    solved, todo[i] = solved + todo[i], 0.0
            left, spent = left - (edges[k] - had), spent + edges[k] - had
        if worth > most + _LEAST_GAIN / 2:
            most, share = worth, solved
            for p in range(bins.shape[1]):
                out[0, p], out[1, p] = edges[given[p]] if given[p] >= 0 else 0.0, places[p]
        if most > 1 - _LEAST_GAIN:
            break
    return share

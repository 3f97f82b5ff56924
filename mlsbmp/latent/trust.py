"""Which latent steps may be taken: those that the classifier passes, away from known crashes."""

import math

import numpy as np

from mlsbmp.latent.compiled import LatentNets, free_logit
from mlsbmp.latent.model import LatentView
from mlsbmp.native.kernels import FLOAT, INDEX_ROW, SINGLES, inline, kernel, load
from mlsbmp.native.structs import Ptr, data

_AVOID = 0.7  # Step lengths to keep from a code at which the true system has collided.


@inline
def _squares(a: Ptr, b: Ptr, d: int) -> float:
    total = 0.0
    for k in range(d):
        total += (a[k] - b[k]) ** 2
    return total


@kernel(LatentNets, SINGLES, SINGLES, FLOAT, FLOAT, INDEX_ROW, INDEX_ROW)
def trusted(
    nets: Ptr,
    runs: np.ndarray,
    crashes: np.ndarray,
    avoid: float,
    least: float,
    escaping: np.ndarray,
    steps: np.ndarray,
) -> int:
    """Cut each run's number of steps to those that are trusted; return how many were judged."""
    d, n, judged = nets.size, len(steps), 0
    for run in range(n):
        a, good, before = data(runs) + run * d, 0, -math.inf if escaping[run] else math.inf
        for t in range(steps[run]):
            b = a + n * d
            logit, judged = free_logit(nets, a, b), judged + 1
            clear = logit >= least or logit > before
            for k in range(len(crashes)):
                crash = data(crashes) + k * d
                clear = clear and _squares(b, crash, d) > min(avoid * avoid, _squares(a, crash, d))
            if not clear:
                break
            a, before = b, logit
            if logit >= least:
                good, before = t + 1, math.inf
        steps[run] = good
    return judged


class Trust:
    """The classifier with its threshold, and the collisions that the true system has had."""

    def __init__(self, view: LatentView, threshold: float) -> None:
        load(trusted)
        with np.errstate(divide="ignore"):
            self._view, self._least = view, float(np.log(threshold) - np.log1p(-threshold))
        self._crashes, self.checks = np.empty((0, view.nets.size), np.float32), 0

    def distrust(self, code: np.ndarray) -> None:
        """Keep later steps away from a code at which the true system has collided."""
        self._crashes = np.vstack([self._crashes, code])

    def steps(self, runs: np.ndarray, wanted: np.ndarray, escaping: np.ndarray) -> np.ndarray:
        """Return how many of the (n,) wanted first steps of (t + 1, n, d) runs are trusted.

        The true system may stand where the classifier is in doubt. A run that is ``escaping`` from
        there may begin below the threshold, if its steps get ever surer until they pass it.
        """
        nets, steps = self._view.nets, np.minimum(wanted, len(runs) - 1)
        rows = np.ascontiguousarray(runs).reshape(-1, nets.size)
        avoid, escaping = _AVOID * self._view.step_length, escaping.astype(int)
        self.checks += trusted(nets, rows, self._crashes, avoid, self._least, escaping, steps)
        return steps

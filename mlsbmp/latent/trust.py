"""Which latent steps may be taken."""

import math

import numpy as np

from mlsbmp.latent.compiled import Nets, free_logit
from mlsbmp.latent.model import LatentView
from mlsbmp.native.kernels import FLOAT, INDEX_ROW, SINGLES, inline, kernel, load
from mlsbmp.native.structs import Ptr, data

_AVOID = 0.7  # Paces around a code at which the true system has collided.


@inline
def _squares(a: Ptr, b: Ptr, d: int) -> float:
    total = 0.0
    for k in range(d):
        total += (a[k] - b[k]) ** 2
    return total


@kernel(Nets, SINGLES, SINGLES, FLOAT, FLOAT, INDEX_ROW, INDEX_ROW)
def trusted(
    nets: Ptr,
    runs: np.ndarray,
    crashes: np.ndarray,
    avoid: float,
    least: float,
    escaping: np.ndarray,
    steps: np.ndarray,
) -> int:
    """Lower each run's steps to those that are trusted, and return how many were judged."""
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
    """The classifier past a threshold, and what the true system has shown to be wrong with it."""

    def __init__(self, view: LatentView, threshold: float) -> None:
        load(trusted)
        with np.errstate(divide="ignore"):
            self._view, self._least = view, float(np.log(threshold) - np.log1p(-threshold))
        self._crashes, self.checks = np.empty((0, view.nets.size), np.float32), 0

    def distrust(self, code: np.ndarray) -> None:
        self._crashes = np.vstack([self._crashes, code])

    def steps(self, runs: np.ndarray, wanted: np.ndarray, escaping: np.ndarray) -> np.ndarray:
        """Return how many of the (n,) wanted first steps of (t + 1, n, d) runs are trusted.

        The true system may stand where the classifier is in doubt. A run that is ``escaping`` from
        there may begin below the threshold, with ever surer steps, if it then gets past it.
        """
        view, steps = self._view, np.minimum(wanted, len(runs) - 1)
        rows = np.ascontiguousarray(runs).reshape(-1, view.nets.size)
        self.checks += trusted(
            view.nets,
            rows,
            self._crashes,
            _AVOID * view.step_length,
            self._least,
            escaping.astype(int),
            steps,
        )
        return steps

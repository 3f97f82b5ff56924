"""Tracking a latent plan with feedback, by model-predictive control.

From each observed code, it rolls out some controls in the latent space, and takes the trusted run
that gets farthest along the plan. That corrects drift, and cuts the detours that random controls
have left in the plan.
"""

import numpy as np

from mlsbmp.latent.model import LatentView
from mlsbmp.latent.tree import LatentPlan, random_controls, slopes
from mlsbmp.latent.trust import Trust

_HORIZON, _COMMIT = 10, 8  # Steps that are looked ahead, and taken before looking again.
_AIMS = np.array([1, 2, 4, 7, 11, 16, 23, 33, 47])  # How many steps ahead on the plan it aims.
_RANDOM, _FIRST = 5, 4  # Runs of random controls; the best runs, which are judged first.
_REFRESH = 2  # Decisions for which the effect of the controls is taken to hold.
_ASIDE = 2.5  # What one step length of distance from the plan costs, in steps along it.
_OFF = 3.5  # The step lengths from a code of the plan within which it can be joined there.
_RIDGE = 0.05
_PATIENCE = 6  # Decisions without progress, after which it gives up.


class Tracker:
    """Chooses the controls that follow one plan to the code of the goal."""

    def __init__(
        self,
        view: LatentView,
        trust: Trust,
        plan: LatentPlan,
        goal: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._view, self._trust, self._rng = view, trust, rng
        self._codes = np.vstack([plan.codes, goal])
        idle = np.zeros((_HORIZON + 2, view.width), np.float32)
        self._controls = np.vstack([plan.controls, idle])
        lengths = np.linalg.norm(np.diff(self._codes, axis=0, append=goal[None]), axis=1)
        self._to_go = np.cumsum(lengths[::-1])[::-1] / view.step_length
        self._at, self._least, self._idle, self._decisions = 0, np.inf, 0, 0

    def back_up(self, code: np.ndarray) -> None:
        """Go on from the earlier point of the plan that is nearest to a code."""
        self._at = int(np.square(self._codes[: self._at + 1] - code).sum(axis=1).argmin())
        self._least, self._idle = np.inf, 0

    def decide(self, code: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return some controls and the codes expected after each; None once it has diverged."""
        (value,), (nearest,) = self._values(code[None])
        self._idle = 0 if value < self._least - 0.2 else self._idle + 1
        self._at, self._least = self._at + nearest, min(value, self._least)
        self._decisions += 1
        if self._idle > _PATIENCE:
            return None
        randoms = random_controls(self._rng, (_RANDOM, self._view.width))
        held = np.vstack([self._pursuits(code), randoms])
        planned = self._controls[self._at : self._at + _HORIZON, None]
        controls = np.concatenate([np.broadcast_to(held, (_HORIZON, *held.shape)), planned], 1)
        runs = self._view.rolled(np.broadcast_to(code, (controls.shape[1], len(code))), controls)
        steps = np.arange(1, _HORIZON + 1)[:, None]
        to_go, _ = self._values(runs[1:].reshape(-1, len(code)))
        values = to_go.reshape(_HORIZON, -1) + 0.3 * steps
        order, wanted = values.min(axis=0).argsort(), values.argmin(axis=0) + 1
        for some in (order[:_FIRST], order[_FIRST:]):
            trusted = self._trust.steps(runs[:, some], wanted[some], wanted[some] > 0)
            values[:, some] = np.where(steps > trusted, np.inf, values[:, some])
            if values[:, some].min() == values.min():  # The others cannot do better.
                break
        last, run = divmod(int(values.argmin()), len(order))
        if values[last, run] == np.inf:
            return None
        count = min(last + 1, _COMMIT)
        return controls[:count, run], runs[1 : count + 1, run]

    def _values(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each code's steps to the goal by way of the plan, and how far on it joins that."""
        ahead = slice(self._at, self._at + _AIMS[-1] + 1)
        plan, others = self._codes[ahead] - self._codes[self._at], codes - self._codes[self._at]
        squares = np.square(others).sum(1)[:, None] - 2 * others @ plan.T + np.square(plan).sum(1)
        gaps = np.sqrt(np.maximum(squares, 0)) / self._view.step_length
        # A later part of the plan that is farther off may be behind a wall.
        values = _ASIDE * gaps + np.where(gaps < _OFF, self._to_go[ahead], self._to_go[self._at])
        return values.min(axis=1), values.argmin(axis=1)

    def _pursuits(self, code: np.ndarray) -> np.ndarray:
        """Return controls that head for codes along the plan, at full speed and at less."""
        if self._decisions % _REFRESH == 1:
            effect = slopes(self._view, code[None])[1][0].astype(float)
            normal = effect.T @ effect
            ridge = _RIDGE * np.trace(normal) / len(normal) + 1e-12
            self._inverse = np.linalg.solve(normal + ridge * np.eye(len(normal)), effect.T).T
        errors = self._codes[np.minimum(self._at + _AIMS, len(self._codes) - 1)] - code
        wishes = errors @ self._inverse
        exact = wishes / np.maximum(np.abs(wishes).max(axis=1, keepdims=True), 1)
        return np.vstack([exact, (1.6 * exact).clip(-1, 1)]).astype(np.float32)

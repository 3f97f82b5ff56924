"""A tree in the latent space, grown by batches of random controls (Ichter and Pavone 2019)."""

from dataclasses import dataclass

import numpy as np

from mlsbmp.latent.model import LatentView
from mlsbmp.latent.trust import Trust

BATCH, CAPACITY = 32, 8192
_CANDIDATES, _HOLD = 24, 12  # Random controls to choose from; the most steps that one is held.
_ANY = 4  # One in so many extensions takes any of its candidates.
_GOAL_BIAS = 0.1
_OVERDRIVE = 2.0  # Controls are drawn from so many times their range and clipped: half saturate.
_NEAR, _ARRIVED = 2.0, 2.5  # Near a target, by the metric; at the goal, in step lengths.
_FLOOR = 0.5  # This share of the Gramian's mean eigenvalue is added, so that it has an inverse.
_NUDGE = 2e-3


@dataclass(frozen=True, eq=False)
class LatentPlan:
    """(k + 1, d) codes, and the (k, m) controls between them."""

    codes: np.ndarray
    controls: np.ndarray


def random_controls(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return controls from -1 to 1, of which half lie at a limit."""
    return (_OVERDRIVE * (2 * rng.random(shape, np.float32) - 1)).clip(-1, 1)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", vectors, vectors)


def slopes(view: LatentView, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a step's Jacobians at zero control: (n, d, d) by code, and (n, d, m) by control."""
    (n, d), m = codes.shape, view.width
    nudges = _NUDGE * np.eye(1 + d + m, d + m, -1, np.float32)
    given = (np.hstack([codes, np.zeros((n, m), np.float32)])[:, None] + nudges).reshape(-1, d + m)
    after = view.rolled(given[:, :d], given[None, :, d:])[1].reshape(n, -1, d)
    both = (after[:, 1:] - after[:, :1]).swapaxes(1, 2) / _NUDGE
    return both[..., :d], both[..., d:]


class LatentTree:
    """An RRT of codes. Its metric is e' G^-1 e, with the Gramian G = A B B' A' at each node."""

    def __init__(
        self,
        view: LatentView,
        trust: Trust,
        root: np.ndarray,
        goal: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._view, self._trust, self._goal, self._rng, d = view, trust, goal, rng, len(root)
        self.codes, self.parents = np.empty((CAPACITY, d), np.float32), np.empty(CAPACITY, int)
        self._controls = np.empty((CAPACITY, view.width), np.float32)
        self._holds = np.empty(CAPACITY, int)
        self._costs, self._penalties = np.empty((2, CAPACITY), np.float32)
        self._forms, self.count = np.empty((CAPACITY, (d + 1) ** 2), np.float32), 0
        self._effects, self._costs[0] = np.empty((CAPACITY, d, view.width), np.float32), 0
        self._add(root[None], np.zeros(1, int), np.zeros((1, view.width)), np.zeros(1, int))

    @property
    def has_room(self) -> bool:
        return self.count + BATCH <= CAPACITY

    def edges(self) -> np.ndarray:
        """Return the (n, 2, d) codes of each node's parent and of the node."""
        return np.stack([self.codes[self.parents[1 : self.count]], self.codes[1 : self.count]], 1)

    def grow(self, samples: int) -> LatentPlan | None:
        """Extend toward up to ``BATCH`` targets. Return a plan if a run ends near the goal."""
        view, rng, rows = self._view, self._rng, np.arange(samples)
        targets = view.targets[rng.integers(len(view.targets), size=samples)]
        targets[rng.random(samples) < _GOAL_BIAS] = self._goal
        nodes = self._nodes_for(targets)
        candidates = random_controls(rng, (samples, _CANDIDATES, view.width))
        roots = self.codes[nodes]
        moves = candidates @ self._effects[nodes].swapaxes(1, 2)
        gains = (moves @ (targets - roots)[..., None])[..., 0]
        # Half take the candidate that goes farthest toward the target, a quarter the best aimed,
        # and a quarter any. Only the last two kinds get through a narrow gap.
        gains[1::2] /= np.sqrt(_squares(moves[1::2])) + 1e-12
        gains[3::_ANY] = 0
        controls = candidates[rows, gains.argmax(axis=1)]
        runs = view.rolled(roots, controls[None].repeat(_HOLD, 0))
        wanted = _squares(runs[1:] - targets).argmin(axis=0) + 1
        near = _squares(runs - self._goal) < (_ARRIVED * view.step_length) ** 2
        aims = near.any(axis=0)
        wanted = np.where(aims, near.argmax(axis=0), wanted)
        trusted = self._trust.steps(runs, wanted, nodes == 0)
        holds, arrives = trusted - (trusted < wanted) * (trusted > 1), aims & (trusted == wanted)
        np.add.at(self._penalties, nodes[holds < np.minimum(wanted, 3)], 1.0)
        kept, first = (holds > 1) | arrives | ((holds > 0) & (nodes == 0)), self.count
        self._add(runs[holds, rows][kept], nodes[kept], controls[kept], holds[kept])
        if not arrives.any():
            return None
        ends = first + np.flatnonzero(arrives[kept])
        return self._plan(ends[self._costs[ends].argmin()])

    def _nodes_for(self, targets: np.ndarray) -> np.ndarray:
        """Return for each target the cheapest node near it, or else the nearest.

        A node whose extensions have failed counts as farther away.
        """
        lifted = np.hstack([targets, np.ones((len(targets), 1), np.float32)])
        products = (lifted[:, :, None] * lifted[:, None]).reshape(len(lifted), -1)
        squares = products @ self._forms[: self.count].T
        np.maximum(squares, _NEAR**2, out=squares)
        squares *= self._penalties[: self.count] * (1 + 1e-4 * self._costs[: self.count])
        return squares.argmin(axis=1)

    def _add(
        self, codes: np.ndarray, parents: np.ndarray, controls: np.ndarray, holds: np.ndarray
    ) -> None:
        if not len(codes):
            return
        new, d = slice(self.count, self.count + len(codes)), codes.shape[1]
        self.codes[new] = codes
        self.parents[new] = parents
        self._controls[new] = controls
        self._holds[new] = holds
        self._costs[new] = self._costs[parents] + holds
        self._penalties[new] = 1
        self.count = new.stop
        reach = self._effects[new] = np.matmul(*slopes(self._view, codes), dtype=float)
        gramian = reach @ reach.swapaxes(1, 2)
        floor = _FLOOR * np.trace(gramian, axis1=1, axis2=2) / d
        floor += (0.1 * self._view.step_length) ** 2
        lift = np.concatenate([np.broadcast_to(np.eye(d), gramian.shape), -codes[..., None]], 2)
        regular = gramian + floor[:, None, None] * np.eye(d)
        forms = lift.swapaxes(1, 2) @ np.linalg.solve(regular, lift)
        self._forms[new] = forms.reshape(len(codes), -1)

    def _plan(self, node: int) -> LatentPlan:
        chain = [node]
        while chain[-1]:
            chain.append(self.parents[chain[-1]])
        nodes = np.array(chain[::-1])
        controls, holds = self._controls[nodes[1:]], self._holds[nodes[1:]]
        held = np.broadcast_to(controls, (_HOLD, *controls.shape))
        runs = self._view.rolled(self.codes[nodes[:-1]], held)
        codes = [self.codes[:1], *(runs[1 : 1 + hold, k] for k, hold in enumerate(holds))]
        return LatentPlan(np.concatenate(codes), controls.repeat(holds, 0))

"""Scoring planners on recorded runs, as tuning and the selector do."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from mlsbmp.protocols import Array


def penalised(seconds: Array, limit: float) -> Array:
    """Return times in which a run without a path counts as twice the limit. That is PAR2."""
    return np.where(np.isfinite(seconds), np.minimum(seconds, 2 * limit), 2 * limit)


def oracle(losses: Array) -> float:
    """Return a problem's mean loss if its best planner is known, from (seeds, planners) losses.

    Each seed is scored with the planner that did best on the others, so that luck does not count.
    Ties share the score. With one seed, it is the least loss, and so has its luck.
    """
    others = losses.sum(axis=0) - losses if len(losses) > 1 else losses
    best = np.isclose(others, others.min(axis=1, keepdims=True), rtol=1e-9, atol=0)
    return float(np.mean((losses * best).sum(axis=1) / best.sum(axis=1)))


def mean_by_scene(values: Array, scenes: Sequence[str], level: float = 0.9) -> tuple[float, ...]:
    """Return the mean of problems' values, and the ends of Student's interval for it.

    Problems of one scene are not independent, so the scenes are the units. If there are fewer than
    five, the problems are.
    """
    units = np.unique(scenes, return_inverse=True)[1]
    units = units if units.max() >= 4 else np.arange(len(units))
    mean, count = float(np.mean(values)), units.max() + 1
    squares = np.square(np.bincount(units, values - mean)).sum() * count / max(count - 1, 1)
    half = float(stdtrit(max(count - 1, 1), (1 + level) / 2)) * math.sqrt(squares) / len(units)
    return mean, mean - half, mean + half

"""Scoring planners on recorded runs, as tuning and the selector do."""

from collections.abc import Sequence

import numpy as np

from mlsbmp.experiments.intervals import mean_interval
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


def mean_by_scene(values: Array, scenes: Sequence[str]) -> tuple[float, float, float]:
    """Return the mean of problems' values, and the ends of its 90% interval.

    Problems of one scene are not independent, so the scenes are the units. If there are fewer than
    five, the problems are.
    """
    units = np.unique(scenes, return_inverse=True)[1]
    return mean_interval(values, units if units.max() >= 4 else None, tail=0.05)

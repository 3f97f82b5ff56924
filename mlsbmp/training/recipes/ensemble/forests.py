"""Fitting the forests that find the training problems which are like a query."""

from collections.abc import Iterable, Sequence

import numpy as np

from mlsbmp.experiments import scores
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import arrays_of
from mlsbmp.selection.schedule import bins_of
from mlsbmp.training.recipes.ensemble.examples import TimedProblem

_TREES, _LEAF, _BAGGED_LEAF = 48, 6, 10
_HARDNESS = 0.1  # How much it counts that a problem is hard for all planners alike.


def fitted(
    kind: str, problems: Sequence[TimedProblem], probes: Iterable[str], seed: int
) -> dict[str, np.ndarray]:
    """Return the arrays of ``RecordedRuns``, with a further forest for each of some probes.

    The trees are fitted to square roots of times. Logarithms would mind the quick problems as much
    as those that take most of the time, and the times themselves are mostly the noise of failures.
    """
    roots = [np.sqrt(scores.penalised(p.seconds, p.limit)).mean(axis=0) for p in problems]
    y = np.array([row - (1 - _HARDNESS) * row.mean() for row in roots])
    arrays = _forest(kind, np.array([p.features for p in problems]), y, seed)
    for probe in probes:
        x = np.array([[*p.features, *p.stored.probes[probe].features] for p in problems])
        arrays |= _forest(f"{kind}.{probe}", x, y, seed)
    return arrays | {
        f"{kind}.spans": np.cumsum([0, *(len(p.seconds) for p in problems)], dtype=np.int32),
        f"{kind}.bins": bins_of(np.vstack([p.seconds for p in problems])),
    }


def _forest(name: str, x: Array, y: Array, seed: int) -> dict[str, np.ndarray]:
    """Random cuts suit features that all count a little; the best cuts find one that decides."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    x = x if x.size else np.zeros((len(x), 1))  # Without features, each tree is one leaf.
    trees = []
    for kind, leaf in ((ExtraTreesRegressor, _LEAF), (RandomForestRegressor, _BAGGED_LEAF)):
        leaf = min(leaf, max(len(x) // 8, 1))
        forest = kind(_TREES // 2, min_samples_leaf=leaf, random_state=seed % 2**32)
        trees += forest.fit(x, y if y.shape[1] > 1 else y[:, 0]).estimators_
    arrays = arrays_of(trees, name)
    leaves = (np.column_stack([tree.apply(x) for tree in trees]) + arrays[f"{name}.roots"]).ravel()
    sizes = np.bincount(leaves, minlength=len(arrays[f"{name}.cuts"]))
    return arrays | {
        f"{name}.firsts": np.append(0, sizes.cumsum()).astype(np.int32),
        f"{name}.members": (np.argsort(leaves, kind="stable") // _TREES).astype(np.int32),
    }

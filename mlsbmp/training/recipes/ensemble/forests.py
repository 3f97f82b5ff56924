"""Fitting the forests that find the training problems which are like a query."""

from collections.abc import Sequence

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.selection.forest import arrays_of
from mlsbmp.selection.schedule import bins_of
from mlsbmp.training.recipes.ensemble.examples import TimedProblem

_TREES, _LEAF = 48, 6
_FAILED = 3.0  # A failure counts as so many time limits, in what the trees are fitted to.
_HARDNESS = 0.1  # How much it counts that a problem is hard for all planners alike.


def fitted(
    kind: str, problems: Sequence[TimedProblem], probed: bool, seed: int
) -> dict[str, np.ndarray]:
    """Return the arrays of ``RecordedRuns``; with a forest for probed queries too, if asked."""
    logs = [np.log(p.seconds.clip(1e-6, _FAILED * p.limit)).mean(axis=0) for p in problems]
    y = np.array([row - (1 - _HARDNESS) * row.mean() for row in logs])
    arrays = _forest(kind, np.array([p.features for p in problems]), y, seed)
    if probed:
        x = np.array([[*p.features, *(p.stored.probe or ())] for p in problems])
        arrays |= _forest(f"{kind}.probed", x, y, seed)
    return arrays | {
        f"{kind}.spans": np.cumsum([0, *(len(p.seconds) for p in problems)], dtype=np.int32),
        f"{kind}.bins": bins_of(np.vstack([p.seconds for p in problems])),
    }


def _forest(name: str, x: Array, y: Array, seed: int) -> dict[str, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    x = x if x.size else np.zeros((len(x), 1))  # Without features, each tree is one leaf.
    leaf = min(_LEAF, max(len(x) // 8, 1))
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, random_state=seed % 2**32)
    arrays = arrays_of(forest.fit(x, y if y.shape[1] > 1 else y[:, 0]), name)
    leaves = (forest.apply(x) + arrays[f"{name}.roots"]).ravel()
    sizes = np.bincount(leaves, minlength=len(arrays[f"{name}.cuts"]))
    return arrays | {
        f"{name}.firsts": np.append(0, sizes.cumsum()).astype(np.int32),
        f"{name}.members": (np.argsort(leaves, kind="stable") // _TREES).astype(np.int32),
    }

"""Telling apart routes that pass obstacles on different sides."""

from collections.abc import Iterable

import numpy as np

from mlsbmp.protocols import Array


def distinct(blocked: np.ndarray, paths: Iterable[Array]) -> list[Array]:
    """Return the first of each kind among paths of x and y with the same ends, in cells' numbers.

    Two are of a kind if they wind equally far around every obstacle.
    """
    from scipy import ndimage  # Kept off the start-up.

    labels = ndimage.label(blocked)[0].ravel()
    y, x = np.divmod(
        np.unique(labels, return_index=True)[1][int(labels.min() == 0) :], blocked.shape[1]
    )
    marks, kinds = x + 1j * y, list[tuple[Array, Array]]()
    for path in paths:
        seen = (path[:, 0] + 1j * path[:, 1])[:, None] - marks
        winding = np.angle(seen[1:] / seen[:-1]).sum(axis=0)
        if all(np.abs(winding - other).max(initial=0) > np.pi for other, _ in kinds):
            kinds.append((winding, path))
    return [path for _, path in kinds]

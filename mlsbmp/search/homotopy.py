"""Telling apart routes that pass obstacles on different sides."""

from collections.abc import Iterable

import numpy as np

from mlsbmp.protocols import Array


def distinct(blocked: np.ndarray, paths: Iterable[Array]) -> list[Array]:
    """Return the first path of each homotopy class.

    Two paths are in one class if they wind equally far around every obstacle.

    Args:
        blocked: ``[y, x]``, true for a blocked cell.
        paths: Each is the (n, 2) x and y of cells. All have the same start and goal.
    """
    from scipy import ndimage  # Kept off the start-up.

    labels = ndimage.label(blocked)[0].ravel()
    firsts = np.unique(labels, return_index=True)[1][int(labels.min() == 0) :]
    y, x = np.divmod(firsts, blocked.shape[1])  # One cell of each obstacle.
    obstacles, classes = x + 1j * y, list[tuple[Array, Array]]()
    for path in paths:
        offsets = (path[:, 0] + 1j * path[:, 1])[:, None] - obstacles
        winding = np.angle(offsets[1:] / offsets[:-1]).sum(axis=0)
        if all(np.abs(winding - other).max(initial=0) > np.pi for other, _ in classes):
            classes.append((winding, path))
    return [path for _, path in classes]

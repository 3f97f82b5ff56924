"""A state as the input of a network."""

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array


def state_features(space: Space, q: Array) -> np.ndarray:
    """Return (n, f) network inputs for (n, d) states.

    Real columns are scaled to [-1, 1]. They also get a sine and a cosine, as they may be joint
    angles.
    """
    low, high = space.bounds[space.reals].T
    reals, angles = q[:, space.reals], q[:, list(space.angles)]
    turning = np.concatenate([reals, angles], axis=1)
    scaled = (2 * reals - low - high) / np.maximum(high - low, 1e-12)
    parts = [scaled, np.sin(turning), np.cos(turning)]
    for k in space.rotations:  # Products, since q and -q are the same rotation.
        parts.append((q[:, k : k + 4, None] * q[:, None, k : k + 4]).reshape(-1, 16))
    return np.concatenate(parts, axis=1, dtype=np.float32)

"""Generated aerial pictures of ground that is more or less costly to cross."""

import numpy as np
from scipy import ndimage

from mlsbmp.protocols import Array

_GROUND = [  # Red, green, blue, and the cost of a cell.
    (60, 100, 170, 12),  # Water.
    (200, 185, 130, 2),  # Sand.
    (110, 165, 80, 1),  # Grass.
    (40, 100, 55, 4),  # Forest.
    (130, 125, 120, 8),  # Rock.
]
_SHARES = (0.2, 0.3, 0.65, 0.85)  # The quantiles of height at which the kind of ground changes.


def terrain(rng: np.random.Generator, size: int) -> tuple[np.ndarray, Array]:
    """Return a picture ``[y, x, channel]`` of bytes, and the costs ``[y, x]`` that it hides."""
    height = ndimage.gaussian_filter(rng.normal(size=(size, size)), rng.uniform(1.5, 3.5))
    land = np.array(_GROUND)[np.searchsorted(np.quantile(height, _SHARES), height)]
    picture = land[..., :3] * rng.uniform(0.8, 1.2) + rng.normal(0, 12, (size, size, 3))
    return picture.clip(0, 255).astype(np.uint8), land[..., 3].astype(float)

"""The space of a rigid body's poses."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from mlsbmp.geometry.product import REALS, ROTATION, Factor, Product, answer_in_product
from mlsbmp.geometry.space import Space
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array

NAMES = ("x", "y", "z", "qx", "qy", "qz", "qw")


class SE3Space(Space):
    """Positions and unit quaternions, with the motions of OMPL's ``SE3StateSpace``.

    A body's origin moves along a straight line, while the body turns the short way round a fixed
    axis. The length of that motion is the line's, plus ``radius`` for each radian.

    Args:
        bounds: (3, 2) limits of x, y and z.
        radius: The length that a radian of turning counts as.
    """

    rotations, flat, is_product, straight = (3,), False, True, 3
    parts = (0, 3, 7)

    def __init__(self, bounds: Array, radius: float) -> None:
        super().__init__(np.vstack([bounds, [(-1.0, 1.0)] * 4]))
        self.radius = radius
        self.weights[3:] = 2 * radius  # The arc between two quaternions is half the angle.

    @functools.cached_property
    def compiled(self) -> tuple[Any, Any]:  # type: ignore[override]
        load(answer_in_product)
        turning = Factor(ROTATION, 3, 4, 2 * self.radius, 2 * self.radius)
        return answer_in_product, Product.of([Factor(REALS, 0, 3, 1.0, 1.0), turning])

    @functools.cached_property
    def extent(self) -> float:
        return math.hypot(*np.ptp(self.bounds[:3], axis=1)) + math.pi * self.radius

    def distance(self, a: Array, b: Array) -> float:
        return self.length(np.array([a, b]))

    def length(self, path: Array) -> float:
        edges = itertools.pairwise(path.tolist())
        return sum(
            (math.dist(a[:3], b[:3]) + 2 * self.radius * _arc(a[3:], b[3:]) for a, b in edges), 0.0
        )

    def interpolate(self, a: Array, b: Array, fractions: Any) -> Array:
        t, arc = np.reshape(fractions, (-1, 1)), _arc(a[3:], b[3:])
        states = a + t * (b - a)
        # sin(t arc) / sin(arc), in a form that holds for an arc of zero too.
        first, second = (s * np.sinc(s * arc / np.pi) / np.sinc(arc / np.pi) for s in (1 - t, t))
        states[:, 3:] = first * a[3:] + second * b[3:] * (-1 if a[3:] @ b[3:] < 0 else 1)
        return states

    def __reduce__(self) -> tuple:
        return SE3Space, (self.bounds[:3], self.radius)


def _arc(a: Any, b: Any) -> float:
    """Return half the angle between two rotations. Unlike an arc cosine, it is precise near 0."""
    near, far = sorted((math.dist(a, b), math.dist(a, [-x for x in b])))
    return 2 * math.atan2(near, far)

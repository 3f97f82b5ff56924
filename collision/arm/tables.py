"""The rows of an arm proxy's tables."""

from typing import Any

import numpy as np

from mlsbmp.native.structs import F32, I32, Struct


class Sphere(Struct):
    _fields_ = (("centre", F32 * 3), ("radius", F32))


class Cluster(Struct):
    """Neighbouring spheres of one frame; or, as a *group*, all clusters of a link or a load."""

    _fields_ = (
        *((name, I32) for name in ("frame", "first", "count")),
        ("bound", Sphere),
        ("column", I32),  # In the table of what may touch an obstacle.
    )


class PairRule(Struct):
    """The couples of spheres that keep frames a and b apart, and each side's bounding sphere."""

    _fields_ = (
        *((name, I32) for name in ("a", "b", "first", "count")),
        ("bound_a", Sphere),
        ("bound_b", Sphere),
        ("margin", F32),
        ("heads", I32),  # If not 0, it has no couples, but its spheres hold so many rules after it.
    )


class PairNet(Struct):
    """The network that keeps frames a and b apart: where its slots and its weights are."""

    _fields_ = (*((name, I32) for name in ("a", "b", "first", "count", "weights")), ("margin", F32))


def sphere_around(spheres: Any) -> Sphere:
    """Return a sphere that holds some others, given as rows of centre and radius."""
    centres, radii = np.hsplit(np.array(spheres), [3])
    middle = ((centres - radii).min(axis=0) + (centres + radii).max(axis=0)) / 2
    return Sphere(tuple(middle), (np.linalg.norm(centres - middle, axis=1) + radii[:, 0]).max())

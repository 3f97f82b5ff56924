"""Random numbers in compiled code."""

import numpy as np

from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import U64, Ptr, Struct


class Random(Struct):
    _fields_ = (("state", U64),)


@inline
def uniform(random: Ptr) -> float:
    """Return a number in [0, 1), by SplitMix64."""
    random.state += np.uint64(0x9E3779B97F4A7C15)
    z = random.state
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def normal(random: Ptr) -> float:
    """Return a nearly normal number of mean 0 and variance 1: a sum of three uniform ones."""
    return 2 * (uniform(random) + uniform(random) + uniform(random)) - 3

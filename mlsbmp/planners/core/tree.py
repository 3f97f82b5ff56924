"""The tree that sampling planners grow."""

import math

import numpy as np

from mlsbmp.native.kernels import routine
from mlsbmp.native.lanes import WIDTH, first_bit, lane, ramp, smallest, splat, where
from mlsbmp.native.structs import (
    F64,
    I32,
    I64,
    POINTER,
    F32x16,
    Ptr,
    Struct,
    floats,
    stack_lanes,
    view,
)
from mlsbmp.planners.core.metric import copy, embedded

CAPACITY = 1 << 16
"""The most nodes in a tree, which bounds the memory of a search."""


class Tree(Struct):
    """States with their parents, and their embeddings of ``width`` numbers."""

    _fields_ = (
        ("width", I64),
        ("count", I64),
        ("proposed", I64),  # How many of the nodes a sampler's extensions have added.
        ("states", POINTER(F64)),
        ("parents", POINTER(I32)),  # -1 for a root.
        ("uses", POINTER(I64)),  # How many samples were drawn around each node.
        ("blocks", POINTER(F32x16)),  # The embeddings less the origin, sixteen at a time.
        ("origin", POINTER(F64)),  # The first root's embedding, so that singles are precise enough.
    )

    @classmethod
    def empty(cls, dimension: int, width: int, capacity: int = CAPACITY) -> "Tree":
        """Reserve memory, which the system only provides as nodes are added."""
        return cls(
            width,
            0,
            0,
            view(F64, np.empty(capacity * dimension)),
            view(I32, np.empty(capacity, np.int32)),
            view(I64, np.empty(capacity, np.int64)),
            view(F32x16, np.empty(capacity * width, np.float32)),
            view(F64, np.empty(width)),
        )


@routine
def add_node(tree: Ptr, metric: Ptr, state: Ptr, parent: int) -> int:
    """Add a node to a tree that is not full, and return its index."""
    i, d, point = tree.count, metric.dimension, embedded(metric, state)
    copy(state, d, tree.states + i * d)
    if i == 0:
        copy(point, tree.width, tree.origin)
        tree.proposed = 0
    for k in range(tree.width):
        block = tree.blocks + (i // WIDTH * tree.width + k)
        if i % WIDTH == 0:
            block[0] = splat(math.inf)
        floats(block)[i % WIDTH] = point[k] - tree.origin[k]
    tree.parents[i], tree.uses[i], tree.count = parent, 0, i + 1
    return i


@routine
def nearest(tree: Ptr, metric: Ptr, state: Ptr) -> int:
    """Return the node whose embedding is nearest to that of a state."""
    d, point = tree.width, embedded(metric, state)
    spread = stack_lanes(d)
    for k in range(d):
        spread[k] = splat(point[k] - tree.origin[k])
    best, index, at = splat(math.inf), splat(0.0), ramp()
    for first in range(0, (tree.count + WIDTH - 1) // WIDTH * d, d):
        total = splat(0.0)
        for k in range(d):
            offset = tree.blocks[first + k] - spread[k]
            total += offset * offset
        better = total < best
        best, index = where(better, total, best), where(better, at, index)
        at += WIDTH
    return int(lane(index, first_bit(best <= smallest(best)) & (WIDTH - 1)))

"""The k nearest nodes of a tree: a k-d tree whose leaves are scanned sixteen points at once."""

import math

import numpy as np

from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import WIDTH, first_bit, lane, largest, smallest, splat
from mlsbmp.native.structs import (
    F32,
    I32,
    I64,
    POINTER,
    F32x16,
    Ptr,
    Struct,
    floats,
    reserve,
    stack_doubles,
    stack_lanes,
    view,
)
from mlsbmp.planners.core.metric import embedded


class Split(Struct):
    """An inner node of the k-d tree. Each side is a split's index, or ``~leaf``."""

    _fields_ = (("value", F32), ("axis", I32), ("below", I32), ("above", I32))


class PendingBranch(Struct):
    """A side that a search has yet to visit, and a lower bound on its squared distance."""

    _fields_ = (("bound", F32), ("part", I32))


class Index(Struct):
    """A k-d tree of points with ``width`` numbers, each of which stands for a node."""

    _fields_ = (
        ("width", I64),
        ("most_leaves", I64),
        ("splits", POINTER(Split)),
        ("points", POINTER(F32x16)),
        ("members", POINTER(I32)),
        ("sizes", POINTER(I32)),
        ("pending", POINTER(PendingBranch)),
        ("leaves", I64),  # One more than there are splits.
    )

    @classmethod
    def empty(cls, width: int, capacity: int) -> "Index":
        """Reserve memory for about ``capacity`` points. ``clear`` it before the first insertion."""
        leaves = capacity // 4
        points = view(F32x16, np.empty(leaves * width * WIDTH, np.float32))
        members, sizes = reserve(I32, leaves * WIDTH - 1), reserve(I32, leaves - 1)
        splits, pending = reserve(Split, leaves - 1), reserve(PendingBranch, leaves - 1)
        return cls(width, leaves, splits, points, members, sizes, pending)


@inline
def _empty_leaf(index: Ptr, leaf: int) -> None:
    index.sizes[leaf] = 0
    for k in range(index.width):
        index.points[leaf * index.width + k] = splat(math.inf)


@routine
def clear(index: Ptr) -> None:
    index.leaves = 1
    _empty_leaf(index, 0)


@routine
def _put(index: Ptr, leaf: int, point: Ptr, stride: int, node: int) -> None:
    at = index.sizes[leaf]
    for k in range(index.width):
        floats(index.points + (leaf * index.width + k))[at] = point[k * stride]
    index.members[leaf * WIDTH + at], index.sizes[leaf] = node, at + 1


@routine
def _divide(index: Ptr, leaf: int) -> bool:
    """Share a full leaf's points with a new leaf, across their widest extent, if they have one."""
    old, split, widest = stack_lanes(index.width), index.splits + (index.leaves - 1), 0.0
    for k in range(index.width):
        old[k] = index.points[leaf * index.width + k]
        low, high = smallest(old[k]), largest(old[k])
        middle = np.float32((low + high) / 2)
        if high - low > widest and low < middle:
            split.value, split.axis, widest = middle, k, high - low
    if widest == 0:
        return False
    split.below, split.above, index.leaves = ~leaf, ~index.leaves, index.leaves + 1
    _empty_leaf(index, leaf)
    _empty_leaf(index, ~split.above)
    for i in range(WIDTH):
        side = split.below if lane(old[split.axis], i) < split.value else split.above
        _put(index, ~side, floats(old) + i, WIDTH, index.members[leaf * WIDTH + i])
    return True


@routine
def insert(index: Ptr, point: Ptr, stride: int, node: int) -> None:
    """Add a node, unless the index is full, or sixteen others are at the very same point."""
    part, parent = 0 if index.leaves > 1 else -1, index.splits + 0
    while part >= 0 or index.sizes[~part] == WIDTH:
        if part < 0:
            if index.leaves == index.most_leaves or not _divide(index, ~part):
                return
            if index.leaves > 2 and parent.below == part:
                parent.below = index.leaves - 2
            elif index.leaves > 2:
                parent.above = index.leaves - 2
            part = index.leaves - 2
        parent = index.splits + part
        part = parent.below + 0 if point[parent.axis * stride] < parent.value else parent.above + 0
    _put(index, ~part, point, stride, node)


@routine
def find(index: Ptr, point: Ptr, most: int, nodes: Ptr, squares: Ptr) -> int:
    """Write the nearest nodes in order, with their squared distances, and return how many."""
    width, pending, waiting, count, limit = index.width, index.pending, 1, 0, math.inf
    pending[0].bound, pending[0].part = 0.0, 0 if index.leaves > 1 else -1
    while waiting:
        waiting -= 1
        bound, part = pending[waiting].bound, pending[waiting].part + 0
        if bound >= limit:
            continue
        while part >= 0:
            split = index.splits + part
            offset = np.float32(point[split.axis]) - split.value
            part = split.below + 0 if offset < 0 else split.above + 0
            other = split.above if offset < 0 else split.below
            pending[waiting].bound, pending[waiting].part = max(bound, offset * offset), other
            waiting += 1
        total = splat(0.0)
        for k in range(width):
            gap = index.points[~part * width + k] - point[k]
            total += gap * gap
        nearer = total < limit
        while nearer:
            i = first_bit(nearer)
            square, at, nearer = lane(total, i), min(count, most - 1), nearer & (nearer - 1)
            if square < limit:
                while at and squares[at - 1] > square:
                    squares[at], nodes[at], at = squares[at - 1], nodes[at - 1], at - 1
                squares[at] = square
                nodes[at] = index.members[~part * WIDTH + i]
                count = min(count + 1, most)
                limit = squares[most - 1] if count == most else math.inf
    return count


@routine
def enlist(index: Ptr, tree: Ptr, node: int) -> None:
    """Add a node of a ``Tree`` to the index."""
    insert(index, floats(tree.blocks + node // WIDTH * tree.width) + node % WIDTH, WIDTH, node)


@routine
def find_nodes(
    index: Ptr, tree: Ptr, metric: Ptr, state: Ptr, most: int, nodes: Ptr, squares: Ptr
) -> int:
    """Write the enlisted nodes of a tree that are nearest to a state, as ``find`` does."""
    point, embedding = stack_doubles(tree.width), embedded(metric, state)
    for k in range(tree.width):
        point[k] = embedding[k] - tree.origin[k]
    return find(index, point, most, nodes, squares)

"""Whether a solid keeps its distance from every point of a cloud.

The solid lies behind each plane that separates it from one point, so that plane clears all points
in front of it, sixteen or sixteen boxes at a time. A few such planes clear a whole surface.
"""

import math

from mlsbmp.geometry.distance import nested, solid_gap
from mlsbmp.geometry.gjk import piece_gap
from mlsbmp.geometry.solids import BOX, HULL, LEVELS, MESH, Solid
from mlsbmp.geometry.vectors import Vector, dot, fetch, minus, put
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import WIDTH, absolute, first_bit, lane, where
from mlsbmp.native.structs import F32, Ptr, stack, stack_doubles, stack_integers

_PLANES, _SPOTS = 48, 32
_NEAR = 0.25  # When erasing, a point within this share of the distance takes its neighbours along.
_stack_solids, _stack_floats = stack(Solid), stack(F32)


@inline
def _extent(a: Ptr, poses: Ptr, count: int, normal: Vector) -> tuple[float, float]:
    """Return how far the solid's box reaches along a direction, backward and forward."""
    low, high = math.inf, -math.inf
    for i in range(count):
        pose, half = poses + 12 * i, a.rounding
        for k in range(3):
            half += a.half[k] * abs(dot(normal, (pose[k], pose[4 + k], pose[8 + k])))
        middle = dot(normal, (pose[3], pose[7], pose[11]))
        low, high = min(low, middle - half), max(high, middle + half)
    return low, high


@inline
def _behind(tree: Ptr, level: int, block: int, planes: Ptr, first: int, last: int) -> int:
    """Return a bit for each point or box of a block that reaches into all of some slabs.

    A slab is the space between two parallel planes: a normal, its middle and its half thickness.
    """
    bits = (1 << WIDTH) - 1
    lanes = tree.boxes + 6 * (tree.starts[level] + block) if level else tree.leaves + 3 * block
    for p in range(first, last):
        plane = planes + 5 * p
        x, y, z = fetch(plane)
        off = absolute(lanes[0] * x + lanes[1] * y + lanes[2] * z - plane[3])
        if level:
            off -= lanes[3] * abs(x) + lanes[4] * abs(y) + lanes[5] * abs(z)
        bits &= off <= plane[4]
        if not bits:
            break
    return bits


@inline
def _set_slab(plane: Ptr, normal: Vector, low: float, high: float) -> None:
    put(plane, normal)
    plane[3], plane[4] = (low + high) / 2, (high - low) / 2


@routine
def _touches(a: Ptr, ball: Ptr, poses: Ptr, count: int, need: float, way: Ptr, clock: Ptr) -> bool:
    if solid_gap(a, ball, poses, count, need, need, False, way, clock) < need:
        return True
    return count == 1 and nested(a, ball, poses)


@inline
def _erase_around(leaf: Ptr, spots: Ptr, count: int, radius: float) -> int:
    """Erase a block's points that are near any of some spots. Return a bit for each that stays."""
    for i in range(count):
        apart = minus(fetch(leaf), fetch(spots + 3 * i))
        leaf[0] = where(dot(apart, apart) <= radius * radius, math.nan, leaf[0])
    return leaf[0] < math.inf


@routine
def cloud_clear(
    a: Ptr, b: Ptr, poses: Ptr, count: int, need: float, hulls_only: bool, erase: bool, clock: Ptr
) -> bool:
    """Say whether the solid ``a`` is at least ``need`` away from the cloud ``b``.

    ``poses``, ``count`` and ``hulls_only`` are as in ``solid_gap``. With one pose, a point inside
    the solid counts as too near. With ``erase``, the points that are too near are removed from the
    cloud instead.
    """
    tree, planes, room = b.cloud, _stack_floats(5 * _PLANES), need + b.rounding
    for k in range(6):  # The slabs of the solid's bounding box, on its axes and on the cloud's.
        normal = 1.0 * (k == 3), 1.0 * (k == 4), 1.0 * (k == 5)
        if k < 3:
            normal = poses[k], poses[4 + k], poses[8 + k]
        low, high = _extent(a, poses, count, normal)
        _set_slab(planes + 5 * k, normal, low - room, high + room)
    ball, shifted, way = _stack_solids(1), stack_doubles(24), stack_doubles(3)
    ball.kind, ball.rounding, ball.pieces = BOX, b.rounding, b.pieces
    ball.seeds, ball.seed_count = b.seeds, 1
    put(ball.half, (0.0, 0.0, 0.0))
    for k in range(12 * count):
        shifted[k] = poses[k]
    # For each level: the block, its untested lanes, and the planes that it has been tried on.
    blocks, left, tried = stack_integers(LEVELS), stack_integers(LEVELS), stack_integers(LEVELS)
    level, known, spots, spotted = tree.depth, 6, _stack_floats(3 * _SPOTS), 0
    blocks[level], left[level], tried[level] = 0, (1 << WIDTH) - 1, 0
    while level <= tree.depth:
        if left[level] and tried[level] < known:
            left[level] &= _behind(tree, level, blocks[level], planes, tried[level], known)
            tried[level] = known
        if not left[level]:
            level += 1
            continue
        k = first_bit(left[level])
        left[level] &= left[level] - 1
        if level:
            level -= 1
            blocks[level] = WIDTH * blocks[level + 1] + k
            left[level], tried[level] = (1 << WIDTH) - 1, 0
            if spotted and not level:
                leaf = tree.leaves + 3 * blocks[0]
                left[0] = _erase_around(leaf, spots, min(spotted, _SPOTS), (1 - _NEAR) * room)
            continue
        spend(clock, 1)
        if clock.stopped:
            return False
        leaf = tree.leaves + 3 * blocks[0]
        point = lane(leaf[0], k) * 1.0, lane(leaf[1], k) * 1.0, lane(leaf[2], k) * 1.0
        for i in range(0, 12 * count, 4):
            shifted[i + 3] = poses[i + 3] - point[i // 4 % 3]
        size = math.sqrt(shifted[3] ** 2 + shifted[7] ** 2 + shifted[11] ** 2)
        put(way, (1.0, 0.0, 0.0))
        if size > 1e-9:
            put(way, (shifted[3] / size, shifted[7] / size, shifted[11] / size))
        gap = piece_gap(a, a.pieces, ball, ball.pieces, shifted, count, math.inf, need, way)
        if not gap > need and a.pieces.children == 1:
            hull = a.pieces + HULL
            gap = piece_gap(a, hull, ball, ball.pieces, shifted, count, math.inf, need, way)
        if gap > need:
            if known == _PLANES:  # Later planes serve the points that are yet to come better.
                known = 6
                for i in range(level, tree.depth + 1):
                    tried[i] = min(tried[i], known)
            low = dot(fetch(way), point) + gap - need
            high = _extent(a, poses, count, fetch(way))[1] + room
            _set_slab(planes + 5 * known, fetch(way), low, high)
            known += 1
        elif erase:
            if _touches(a, ball, shifted, count, _NEAR * room - b.rounding, way, clock):
                spot, spotted = spots + 3 * (spotted % _SPOTS), spotted + 1
                put(spot, point)
                left[0] &= _erase_around(leaf, spot, 1, (1 - _NEAR) * room)
            elif _touches(a, ball, shifted, count, need, way, clock):
                leaf[0] = where(1 << k, math.nan, leaf[0])
        elif hulls_only or a.kind != MESH or _touches(a, ball, shifted, count, need, way, clock):
            return False
    return True

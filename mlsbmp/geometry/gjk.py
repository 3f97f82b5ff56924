"""A certified lower bound on the distance between two convex pieces, by GJK.

The bound is the gap between the pieces along one direction. That is true for any direction, so
rounding in the search for a good one can cost time, but cannot call touching pieces apart.
"""

import math

from mlsbmp.geometry import vectors
from mlsbmp.geometry.solids import BOX, MESH
from mlsbmp.geometry.vectors import Vector, advance, cross, dot, fetch, minus, put, transform
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import WIDTH, first_bit, lane, largest, ramp, splat, where
from mlsbmp.native.structs import Ptr, load_lanes, stack_doubles

_MOST_STEPS = 64


@routine
def support(solid: Ptr, piece: Ptr, d: Vector) -> Vector:
    """Return the piece's farthest point along ``d``, without its padding or rounding."""
    if solid.kind == MESH:
        points, stride = solid.points + piece.start, solid.stride
        x, y, z = splat(d[0]), splat(d[1]), splat(d[2])
        best, index, at = splat(-math.inf), splat(0.0), ramp()
        for i in range(0, piece.count, WIDTH):
            run = points + i
            reach = x * load_lanes(run) + y * load_lanes(run + stride)
            reach += z * load_lanes(run + 2 * stride)
            better = (reach > best) & (at < piece.count)
            best, index = where(better, reach, best), where(better, at, index)
            at += WIDTH
        found = points + int(lane(index, first_bit(best >= largest(best)) & (WIDTH - 1)))
        return found[0] * 1.0, found[stride] * 1.0, found[2 * stride] * 1.0
    half = solid.half
    end = math.copysign(half[2], d[2])
    if solid.kind == BOX:
        return math.copysign(half[0], d[0]), math.copysign(half[1], d[1]), end
    scale = half[0] / math.sqrt(d[0] * d[0] + d[1] * d[1] + 1e-200)
    return d[0] * scale, d[1] * scale, end


@inline
def _nearest_on_segment(a: Vector, b: Vector) -> tuple[Vector, int]:
    """Return a segment's point nearest the origin, and 0 if that is the end ``a``, otherwise 1."""
    edge = minus(b, a)
    along, length = -dot(a, edge), dot(edge, edge)
    if along <= 0.0:
        return a, 0
    return advance(a, edge, min(along / length, 1.0)), 1


@routine
def _reduce(simplex: Ptr, count: int, newest: Vector) -> tuple[Vector, int]:
    """Add a point to up to three others, and keep those that span the point nearest the origin.

    That point always involves the newest, so only the edges and faces at it are searched.
    """
    best, size, keep = newest, dot(newest, newest), 0
    for i in range(count):
        point, used = _nearest_on_segment(newest, fetch(simplex + 3 * i))
        if used and dot(point, point) < size:
            best, size, keep = point, dot(point, point), 1 << i
    inside = count == 3
    for i in range(3 if count == 3 else count // 2):
        j = i + 1 if i < 2 else 0
        u, v = minus(fetch(simplex + 3 * i), newest), minus(fetch(simplex + 3 * j), newest)
        normal = cross(u, v)
        area, height = dot(normal, normal), dot(normal, newest)
        if inside:
            opposite = minus(fetch(simplex + 3 * (3 - i - j)), newest)
            inside = height * dot(normal, opposite) < 0.0
        s, t = dot(normal, cross(v, newest)), dot(normal, cross(newest, u))
        if s > 0.0 and t > 0.0 and s + t <= area * (1.0 + 1e-9) and height * height < size * area:
            best = advance((0.0, 0.0, 0.0), normal, height / area)
            size, keep = dot(best, best), (1 << i) | (1 << j)
    if inside:
        return (0.0, 0.0, 0.0), 0
    kept = 0
    for i in range(count):
        if keep >> i & 1:
            put(simplex + 3 * kept, fetch(simplex + 3 * i))
            kept += 1
    put(simplex + 3 * kept, newest)
    return best, kept + 1


@routine
def piece_gap(
    a: Ptr,
    piece_a: Ptr,
    b: Ptr,
    piece_b: Ptr,
    poses: Ptr,
    pose_count: int,
    enough: float,
    hopeless: float,
    direction: Ptr,
) -> float:
    """Return a lower bound on the distance between two pieces.

    Args:
        a: The first solid.
        piece_a: The convex piece of ``a``.
        b: The second solid, in whose coordinates all is given.
        piece_b: The convex piece of ``b``.
        poses: Poses of ``a``. With two, the bound holds for the convex hull of both placements.
        pose_count: 1 or 2.
        enough: Stop as soon as the bound exceeds this.
        hopeless: Stop as soon as the distance is known to be less than this.
        direction: In, a guess at the unit vector from b to a; out, the one that gave the bound.
    """
    simplex = stack_doubles(9)
    padding = a.rounding + piece_a.padding + b.rounding + piece_b.padding
    unit, bound, upper, count = fetch(direction), -math.inf, math.inf, 0
    precision = min(1e-7, 1e-5 * a.radius)
    for _ in range(_MOST_STEPS):
        back = (-unit[0], -unit[1], -unit[2])
        near = transform(poses, support(a, piece_a, vectors.unrotate(poses, back)))
        if pose_count == 2:
            other = transform(poses + 12, support(a, piece_a, vectors.unrotate(poses + 12, back)))
            if dot(other, unit) < dot(near, unit):
                near = other
        point = minus(near, support(b, piece_b, unit))
        gap = dot(point, unit) - padding
        if gap > bound:
            bound = gap
            put(direction, unit)
        if bound > enough or upper - bound < precision:
            break
        nearest, count = _reduce(simplex, count, point)
        length = math.sqrt(dot(nearest, nearest))
        if not (length > 0.01 * precision and hopeless <= length - padding < upper):
            break
        upper = length - padding
        unit = advance((0.0, 0.0, 0.0), nearest, 1.0 / length)
    return bound

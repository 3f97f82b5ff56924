"""Distance and containment between two solids, down to their triangles.

Throughout, ``poses`` place solid ``a`` in the coordinates of solid ``b``.
"""

import math

from mlsbmp.geometry.gjk import piece_gap
from mlsbmp.geometry.solids import DEEPEST, HULL, MESH, MODULUS
from mlsbmp.geometry.vectors import Vector, cross, dot, fetch, minus, transform, untransform
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_integers

PRECISION = 0.9
"""``solid_gap`` returns at least this share of the true distance."""

_STACK = 4 * DEEPEST  # A depth-first walk holds one pair of pieces for each level of either tree.
# A unit vector that no edge of a drawn mesh lines up with.
_RAY = (0.4376219354158264, 0.6183427190573411, 0.6527931088124105)


@routine
def aim(b: Ptr, poses: Ptr, direction: Ptr) -> None:
    """Guess the direction from b to a: from the nearest point of b's box to a's origin."""
    size = 0.0
    for k in range(3):
        at = poses[4 * k + 3]
        # The small term decides when a's origin is inside the box.
        direction[k] = at - min(max(at, -b.half[k]), b.half[k]) + math.copysign(1e-9, at)
        size += direction[k] * direction[k]
    for k in range(3):
        direction[k] /= math.sqrt(size)


@routine
def solid_gap(
    a: Ptr,
    b: Ptr,
    poses: Ptr,
    pose_count: int,
    enough: float,
    hopeless: float,
    hulls_only: bool,
    direction: Ptr,
    clock: Ptr,
) -> float:
    """Return a lower bound on the distance between two solids, which misses only containment.

    Between ``hopeless`` and ``enough`` the bound is at least ``PRECISION`` of the distance.
    Above, it is ``enough``; below, and when the clock stops, some value under ``hopeless``. With
    ``hulls_only`` a mesh stands for its convex hull. The other arguments are ``piece_gap``'s.
    """
    stack = stack_integers(_STACK)
    stack[0], stack[1], size, best = 0, 0, 2, enough
    while size:
        size -= 2
        i, j = stack[size], stack[size + 1]
        piece_a, piece_b = a.pieces + i, b.pieces + j
        open_a = piece_a.children == 1 or (piece_a.children == 2 and not hulls_only)
        open_b = piece_b.children == 1 or (piece_b.children == 2 and not hulls_only)
        floor = best if open_a or open_b else hopeless
        gap = piece_gap(a, piece_a, b, piece_b, poses, pose_count, best, floor, direction)
        if gap >= best:
            continue
        spend(clock, 1)
        if clock.stopped:
            return -math.inf
        if not (open_a or open_b):
            if gap < hopeless:
                return gap
            best = PRECISION * gap
            continue
        split_a = open_a and (not open_b or piece_a.radius > piece_b.radius)
        piece = piece_a if split_a else piece_b
        child, count = piece.child + 0, piece.children
        nearer = 0  # It goes on the stack last, so that a contact ends the walk early.
        if count == 2:
            if split_a:
                other = untransform(poses, _nearest_in_box(b, piece_b, poses, piece_a))
                first = a.pieces + child
            else:
                other, first = transform(poses, fetch(piece_a.centre)), b.pieces + child
            u, v = minus(fetch(first.centre), other), minus(fetch(first[1].centre), other)
            nearer = int(dot(v, v) < dot(u, u))
        for k in range(count):
            index = child + ((count - 1 - k) ^ nearer)
            stack[size], stack[size + 1] = (index, j) if split_a else (i, index)
            size += 2
    return best


@inline
def _nearest_in_box(b: Ptr, piece_b: Ptr, poses: Ptr, piece_a: Ptr) -> Vector:
    """Return a point of b's piece that is roughly the nearest to a's piece."""
    if b.kind == MESH:
        return piece_b.centre[0] * 1.0, piece_b.centre[1] * 1.0, piece_b.centre[2] * 1.0
    x, y, z = transform(poses, fetch(piece_a.centre))
    hx, hy, hz = fetch(b.half)
    return min(max(x, -hx), hx), min(max(y, -hy), hy), min(max(z, -hz), hz)


@inline
def _corner(mesh: Ptr, index: int, origin: Vector) -> Vector:
    point = mesh.points + index
    return point[0] - origin[0], point[mesh.stride] - origin[1], point[2 * mesh.stride] - origin[2]


@routine
def _holds(mesh: Ptr, point: Vector) -> bool:
    """Say whether a point is inside the closed parts of a mesh.

    The weights of the triangles that a ray crosses are added up, as ``geometry.interior`` explains.
    """
    stack = stack_integers(_STACK)
    for k in range(3):
        if abs(point[k]) > mesh.half[k]:
            return False
    stack[0], size, total = HULL, 1, 0
    while size:
        size -= 1
        piece = mesh.pieces + stack[size]
        offset = cross(minus(fetch(piece.centre), point), _RAY)
        if math.sqrt(dot(offset, offset)) > piece.radius * 1.001 + 1e-6:
            continue
        if piece.children:
            stack[size], stack[size + 1] = piece.child, piece.child + 1
            size += 2
        elif piece.weight:
            p = _corner(mesh, piece.start + 0, point)
            q, r = _corner(mesh, piece.start + 1, point), _corner(mesh, piece.start + 2, point)
            volume = dot(p, cross(q, r))
            sides = dot(_RAY, cross(p, q)), dot(_RAY, cross(q, r)), dot(_RAY, cross(r, p))
            if sides[0] * volume > 0.0 and sides[1] * volume > 0.0 and sides[2] * volume > 0.0:
                total += piece.weight if volume > 0.0 else -piece.weight
    return total % MODULUS != 0


@routine
def nested(a: Ptr, b: Ptr, pose: Ptr) -> bool:
    """Say whether part of either solid is inside the other, given that no surfaces meet.

    Convex solids are solid to ``solid_gap`` already; only concave meshes are left to test.
    """
    if b.kind == MESH and b.pieces[HULL].children:
        for i in range(a.seed_count):
            if _holds(b, transform(pose, fetch(a.seeds + 3 * i))):
                return True
    if a.kind == MESH and a.pieces[HULL].children:
        for i in range(b.seed_count):
            if _holds(a, untransform(pose, fetch(b.seeds + 3 * i))):
                return True
    return False

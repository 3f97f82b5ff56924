"""The structures in which compiled code sees a shape."""

from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, F32x16, Struct

BOX, CYLINDER, MESH, CLOUD = range(4)
HULL = 1
"""The index of a mesh's convex hull among its pieces. Piece 0 is a cheaper, looser hull."""
DEEPEST = 40
"""More levels than a mesh's tree of pieces can have."""
MODULUS = 2**31 - 1
"""The prime modulo which the weights of triangles add up; see ``geometry.interior``."""


class Piece(Struct):
    """A convex set that encloses part of a mesh: the hull of some points, grown by ``padding``."""

    _fields_ = (
        ("start", I32),
        ("count", I32),
        ("child", I32),  # The first of its children, which are adjacent.
        ("children", I32),  # 0 for a triangle, and for the hull of a convex mesh.
        ("centre", F32 * 3),
        ("radius", F32),  # The sphere about ``centre`` with this radius holds the points.
        ("padding", F32),
        ("weight", I32),  # For a triangle: 0 unless it is part of a closed surface.
    )


LEVELS = 8
"""More levels than a ``PointTree`` can have."""


class PointTree(Struct):
    """A point cloud in blocks of sixteen neighbours, under levels of sixteen bounding boxes.

    An unused lane holds NaN.
    """

    _fields_ = (
        ("leaves", POINTER(F32x16)),  # For each block x, y, z.
        ("boxes", POINTER(F32x16)),  # For each block the centres, then the half sides.
        ("starts", I64 * LEVELS),  # The first block of each level of boxes, from 1 upward.
        ("depth", I64),  # The level that has one block.
    )


class Solid(Struct):
    """A shape fixed to one of the robot's frames. Obstacles are fixed to frame 0."""

    _fields_ = (
        ("pose", F64 * 12),  # From the shape to its frame: the top three rows of the matrix.
        ("half", F64 * 3),  # Half the sides of its box. A cylinder has radius, radius, length / 2.
        ("rounding", F64),  # A sphere is a rounded box of no size, and a capsule of no width.
        ("kind", I32),
        ("frame", I32),
        ("centre", F32 * 3),  # An enclosing sphere, in the frame.
        ("radius", F32),
        ("pieces", POINTER(Piece)),
        ("points", POINTER(F32)),  # All x, then all y, then all z, ``stride`` apart.
        ("stride", I64),
        ("seeds", POINTER(F32)),  # One point of each connected part: x, y, z.
        ("seed_count", I64),
        ("cloud", POINTER(PointTree)),  # Its points are balls with the radius ``rounding``.
    )

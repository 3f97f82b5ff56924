"""Three-vectors as tuples, of scalars or of lanes, for compiled code.

A pose is a pointer to the twelve numbers in the top three rows of its matrix.
"""

from typing import Any, TypeAlias

from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import Ptr

Vector: TypeAlias = tuple[Any, Any, Any]


@inline
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def advance(a: Vector, direction: Vector, t: Any) -> Vector:
    """Return ``a + t * direction``."""
    return a[0] + direction[0] * t, a[1] + direction[1] * t, a[2] + direction[2] * t


@inline
def fetch(p: Ptr) -> Vector:
    """Read three consecutive numbers as a vector."""
    return p[0], p[1], p[2]


@inline
def put(p: Ptr, v: Vector) -> None:
    """Write a vector to three consecutive numbers."""
    p[0], p[1], p[2] = v


@inline
def copy(source: Ptr, target: Ptr, count: int) -> None:
    """Copy ``count`` consecutive numbers."""
    for k in range(count):
        target[k] = source[k]


@inline
def rotate(pose: Ptr, v: Vector) -> Vector:
    x, y, z = v
    return (
        pose[0] * x + pose[1] * y + pose[2] * z,
        pose[4] * x + pose[5] * y + pose[6] * z,
        pose[8] * x + pose[9] * y + pose[10] * z,
    )


@inline
def unrotate(pose: Ptr, v: Vector) -> Vector:
    """Apply the inverse of a pose's rotation."""
    x, y, z = v
    return (
        pose[0] * x + pose[4] * y + pose[8] * z,
        pose[1] * x + pose[5] * y + pose[9] * z,
        pose[2] * x + pose[6] * y + pose[10] * z,
    )


@inline
def transform(pose: Ptr, v: Vector) -> Vector:
    x, y, z = v
    return (
        pose[3] + pose[0] * x + pose[1] * y + pose[2] * z,
        pose[7] + pose[4] * x + pose[5] * y + pose[6] * z,
        pose[11] + pose[8] * x + pose[9] * y + pose[10] * z,
    )


@inline
def untransform(pose: Ptr, v: Vector) -> Vector:
    """Apply the inverse of a pose to a point."""
    return unrotate(pose, (v[0] - pose[3], v[1] - pose[7], v[2] - pose[11]))

"""Distances and motions in a product of R^n, SO2 and SO3, compiled, as OMPL defines them."""

import math
from collections.abc import Sequence

from mlsbmp.geometry.space import BLEND, DISTANCE
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, table
from mlsbmp.protocols import Array

REALS, ANGLE, ROTATION = range(3)
_SAME_ROTATION = 1 - 1e-9  # Above this dot product, OMPL takes two quaternions for one.


class Factor(Struct):
    """One subspace: its kind, its columns, and the weights of its distance and its embedding."""

    _fields_ = (("kind", I64), ("first", I64), ("size", I64), ("weight", F64), ("scale", F64))


class Product(Struct):
    """The subspaces of a space, whose embedding has ``width`` numbers."""

    _fields_ = (
        ("factors", POINTER(Factor)),
        ("count", I64),
        ("dimension", I64),
        ("width", I64),
        ("takes_largest", I64),  # If set, a distance is the largest of the factors', not their sum.
    )

    @classmethod
    def of(cls, factors: Sequence[Factor]) -> "Product":
        width = sum((factor.size, 2, 9)[factor.kind] for factor in factors)
        return cls(table(Factor, factors), len(factors), sum(f.size for f in factors), width)

    def in_equal_steps(self, bounds: Array, turning: float) -> "Product":
        """Return one in which each factor has the extent 1, and only the longest move counts.

        In its embedding, angles and rotations count by a further factor, ``turning``.
        """
        factors = [Factor.from_buffer_copy(self.factors[k]) for k in range(self.count)]
        for factor in factors:
            low, high = bounds[factor.first : factor.first + factor.size].T.tolist()
            factor.weight = 1 / ((math.dist(low, high) or 1.0), math.pi, math.pi / 2)[factor.kind]
            factor.scale = factor.weight * (1.0 if factor.kind == REALS else turning)
        product = self.of(factors)
        product.takes_largest = True
        return product


@inline
def _turn(a: float, b: float) -> float:
    """Return the signed angle of the short way from a to b."""
    turn = b - a
    return turn if abs(turn) <= math.pi else turn - math.copysign(2 * math.pi, turn)


@inline
def _dot(a: Ptr, b: Ptr) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@routine
def _distance(factor: Ptr, a: Ptr, b: Ptr) -> float:
    if factor.kind == ANGLE:
        return abs(_turn(a[0], b[0]))
    if factor.kind == ROTATION:
        cosine = abs(_dot(a, b))
        return 0.0 if cosine > _SAME_ROTATION else math.acos(cosine)
    total = 0.0
    for k in range(factor.size):
        total += (a[k] - b[k]) * (a[k] - b[k])
    return math.sqrt(total)


@routine
def _blend(factor: Ptr, a: Ptr, b: Ptr, t: float, out: Ptr) -> None:
    if factor.kind == ANGLE:
        angle = a[0] + t * _turn(a[0], b[0])
        out[0] = angle - 2 * math.pi * (int(angle >= math.pi) - int(angle < -math.pi))
    elif factor.kind == REALS:
        for k in range(factor.size):
            out[k] = a[k] + (b[k] - a[k]) * t
    else:
        first, second, scale = 1.0, 0.0, 1.0
        arc = _distance(factor, a, b)
        if arc > 0:
            first, scale = math.sin((1 - t) * arc), 1 / math.sin(arc)
            second = math.copysign(math.sin(t * arc), _dot(a, b))
        for k in range(4):
            out[k] = (a[k] * first + b[k] * second) * scale


@routine
def _embed(factor: Ptr, a: Ptr, out: Ptr) -> int:
    """Write a point whose small distances are the factor's own, and return its size."""
    weight = factor.scale
    if factor.kind == REALS:
        for k in range(factor.size):
            out[k] = weight * a[k]
        return factor.size
    if factor.kind == ANGLE:
        out[0], out[1] = weight * math.cos(a[0]), weight * math.sin(a[0])
        return 2
    scale = weight / math.sqrt(2)  # The rotation's matrix, less a constant, over 2 * sqrt(2).
    for k in range(3):
        x, y, z = a[k], a[(k + 1) % 3], a[(k + 2) % 3]
        out[3 * k] = scale * (y * y + z * z)
        out[3 * k + 1], out[3 * k + 2] = scale * (x * y + z * a[3]), scale * (x * y - z * a[3])
    return 9


@kernel(Product, STATE, STATE)
def answer_in_product(product: Ptr, message: Ptr, reply: Ptr) -> bool:
    """Answer a compiled planner's request: a distance, an interpolation or an embedding.

    ``message`` holds the kind of request (see ``geometry.space``), a fraction, and two states.
    """
    total, written = 0.0, 0
    for i in range(product.count):
        factor = product.factors + i
        a, b = message + (2 + factor.first), message + (2 + product.dimension + factor.first)
        if message[0] == DISTANCE:
            part = factor.weight * _distance(factor, a, b)
            reply[0] = total = max(total, part) if product.takes_largest else total + part
        elif message[0] == BLEND:
            _blend(factor, a, b, message[1], reply + factor.first)
        else:
            written += _embed(factor, a, reply + written)
    return True

"""SIMD vectors for compiled code: sixteen single-precision numbers, or *lanes*, as one value.

The type is LLVM's ``<16 x float>``: one AVX-512 register, two of AVX2, four of SSE or NEON.
Arithmetic mixes freely with scalars. A comparison gives an integer with one bit per lane, so ``if a
< b`` asks whether any lane is less, and a NaN lane compares false.

``splat`` copies a scalar to all lanes. ``absolute``, ``root``, ``minimum`` and ``maximum`` work
lane by lane, and ``smallest`` and ``largest`` reduce the lanes to one number.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any
WIDTH = 16

VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_BITS = ir.IntType(WIDTH)
_WORD = ir.IntType(64)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, VECTOR)


LANES = LanesType()


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INDICES(order))


def _widen(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == LANES:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return lower


def _binary(functions: list[Any], result: Any, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        known = all(isinstance(x, LanesType | types.Number) for x in (a, b))
        return result if known and LANES in (a, b) else None

    for function in functions:
        type_callable(function)(lambda context: typer)
        for pair in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(function, *pair)(_lowering(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    # Fusing a multiply with an add is the only liberty: infinity and NaN keep their meaning.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.zext(
        builder.bitcast(builder.fcmp_ordered(symbol, a, b), _BITS), _WORD
    )


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


_binary([operator.add, operator.iadd], LANES, _arithmetic("fadd"))
_binary([operator.sub, operator.isub], LANES, _arithmetic("fsub"))
_binary([operator.mul, operator.imul], LANES, _arithmetic("fmul"))
_binary([operator.truediv, operator.itruediv], LANES, _arithmetic("fdiv"))
_binary([operator.lt], types.int64, _comparison("<"))
_binary([operator.le], types.int64, _comparison("<="))
_binary([operator.gt], types.int64, _comparison(">"))
_binary([operator.ge], types.int64, _comparison(">="))


def _function(name: str, result: Any, emit: Callable[..., Any], arity: int = 1) -> Any:
    def unary(context: Any, a: Any) -> Any:
        return result(a), _lowering(emit)

    def binary(context: Any, a: Any, b: Any) -> Any:
        return result(a, b), _lowering(emit)

    definition = unary if arity == 1 else binary
    definition.__name__ = name
    return intrinsic(definition)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        kind = ir.FunctionType(VECTOR, [VECTOR])
        callee = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(callee, [a])

    return emit


def _reduction(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        for distance in (8, 4, 2, 1):
            a = _choice(symbol)(builder, a, _shuffle(builder, a, [i ^ distance for i in range(16)]))
        return builder.extract_element(a, _WORD(0))

    return emit


splat = _function("splat", LANES, lambda builder, a: a)
absolute = _function("absolute", LANES, _llvm("fabs"))
root = _function("root", LANES, _llvm("sqrt"))
minimum = _function("minimum", LANES, _choice("<"), arity=2)
maximum = _function("maximum", LANES, _choice(">"), arity=2)
smallest = _function("smallest", types.float32, _reduction("<"))
largest = _function("largest", types.float32, _reduction(">"))
following = _function(
    "following", LANES, lambda builder, a: _shuffle(builder, a, [*range(1, WIDTH), WIDTH - 1])
)
"""Shifts the lanes down by one: lane k takes the value of lane k + 1, and the last is unchanged."""


@intrinsic
def ramp(context: Any) -> Any:
    """Return 0, 1, ..., 15."""
    return LANES(), lambda *_: VECTOR([float(i) for i in range(WIDTH)])


@intrinsic
def lane(context: Any, vector: Any, index: Any) -> Any:
    """Return one lane."""
    return types.float32(LANES, types.int64), lambda _, builder, __, args: builder.extract_element(
        *args
    )


@intrinsic
def where(context: Any, bits: Any, a: Any, b: Any) -> Any:
    """Take ``a`` in the lanes whose bit is set, and ``b`` in the others."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.trunc(args[0], _BITS), ir.VectorType(ir.IntType(1), WIDTH))
        return builder.select(
            mask, _widen(context, builder, args[1], a), _widen(context, builder, args[2], b)
        )

    return LANES(types.int64, a, b), lower


@intrinsic
def first_bit(context: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.false_bit
    )


@intrinsic
def leading_zeros(context: Any, bits: Any) -> Any:
    """Return how many bits lie above the highest one that is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctlz(
        args[0], cgutils.false_bit
    )


@intrinsic
def count_bits(context: Any, bits: Any) -> Any:
    """Return how many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])

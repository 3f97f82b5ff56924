"""Reading the time in compiled code."""

import time
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def seconds_now(context: Any) -> Any:
    """Return the seconds from some moment."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, whole = ir.IntType(32), ir.IntType(64)
        moment = cgutils.alloca_once(builder, ir.ArrayType(whole, 2))
        kind = ir.FunctionType(word, [word, moment.type])
        read = cgutils.get_or_insert_function(builder.module, kind, "clock_gettime")
        builder.call(read, [word(time.CLOCK_MONOTONIC), moment])
        parts = cgutils.unpack_tuple(builder, builder.load(moment), 2)
        seconds, nanoseconds = (builder.sitofp(part, ir.DoubleType()) for part in parts)
        return builder.fadd(seconds, builder.fmul(nanoseconds, ir.DoubleType()(1e-9)))

    return types.float64(), lower

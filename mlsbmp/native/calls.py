"""Calls that leave a kernel: to a motion check chosen at run time, and back to Python.

A callback takes the GIL, if its kernel has released it. An exception in it, KeyboardInterrupt
included, unwinds the kernels and reaches the Python caller as itself.
"""

import ctypes
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import as_numba_type, intrinsic

from mlsbmp.native import bounds
from mlsbmp.native.kernels import ROW, inline, kernel, load
from mlsbmp.native.structs import F64, I64, POINTER, Pointer, Ptr, Struct, data, view
from mlsbmp.protocols import Array, never

STATE = Pointer(F64)
_MICROSECONDS_BETWEEN_POLLS = 256
RUNNING: ContextVar[Callable[[], bool]] = ContextVar("running", default=never)
"""Holds a function that says whether the running query has to stop. Slow components poll it."""


class MotionCheck(Struct):
    """A pointer to a kernel ``(subject, a, b) -> bool``, with the structure that is its subject.

    The kernel says whether the motion from a valid state ``a`` to ``b`` is free. Calling through
    this pointer lets one compiled planner serve every kind of geometry.
    """

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("subject", ctypes.c_void_p),
        ("cost", I64),  # Rough microseconds a call, which paces the polling of the clock.
        ("directed", I64),  # If set, it checks ``a`` too, and may differ on the way back.
        ("calls", I64),
    )

    parts: tuple["MotionCheck", ...] = ()  # The checks that this one combines, if any.

    @classmethod
    def of(cls, function: Any, subject: Struct, cost: int, directed: bool = False) -> "MotionCheck":
        """Bind a loaded kernel to the structure that is its first argument."""
        check = cls(function.address, ctypes.addressof(subject), cost, directed)
        check.owner = subject
        return check

    @property
    def compiled(self) -> bool:
        """Whether it runs without calling back to Python."""
        calls_python = getattr(self.owner, "calls_python", False)
        return not calls_python and all(part.compiled for part in self.parts)


class Clock(Struct):
    """Lets a kernel ask Python now and then whether to stop, which also delivers Ctrl-C."""

    _fields_ = (("should_stop", ctypes.py_object), ("credit", I64), ("stopped", I64))

    @classmethod
    def asking(cls, should_stop: Callable[[], bool]) -> "Clock":
        """Return a clock that polls ``should_stop``."""
        return cls(should_stop, _MICROSECONDS_BETWEEN_POLLS)

    def restart(self, should_stop: Callable[[], bool]) -> None:
        """Poll another function from now on, as a new clock would."""
        self.should_stop, self.credit, self.stopped = should_stop, _MICROSECONDS_BETWEEN_POLLS, 0


@intrinsic
def call_python(context: Any, function: Any) -> Any:
    """Call a Python object without arguments, and return the truth of its result."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        result = python.call_function_objargs(builder.bitcast(args[0], python.pyobj), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        truth = python.object_istrue(result)
        python.decref(result)
        python.gil_release(gil)
        with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, truth)):
            context.call_conv.return_exc(builder)
        return cgutils.is_not_null(builder, truth)

    return types.boolean(types.voidptr), lower


def _call(context: Any, builder: Any, address: Any, result: Any, kinds: Any, values: Any) -> Any:
    callee = builder.bitcast(
        address, context.call_conv.get_function_type(result, kinds).as_pointer()
    )
    status, value = context.call_conv.call_function(builder, callee, result, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return value


@intrinsic
def call_kernel(context: Any, function: Any, subject: Any, a: Any, b: Any) -> Any:
    """Call a kernel ``(subject, a, b) -> bool`` by its address."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = bounds.pointer_to(builder, args[1]), *args[2:]
        return _call(context, builder, args[0], types.boolean, (STATE, STATE, STATE), values)

    return types.boolean(types.voidptr, types.voidptr, STATE, STATE), lower


def by_address(callee: Any) -> Any:
    """Return a function for compiled code that takes a kernel's address and a tuple of arguments.

    A plain call would compile the kernel into its caller once more. The kernel's annotation has to
    be the type that it returns.
    """
    kinds = callee.declared
    result = as_numba_type(callee.py_func.__annotations__["return"] or type(None))

    @intrinsic
    def call(context: Any, address: Any, arguments: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, args[1]), arguments, kinds, strict=True)
            values = [context.cast(builder, *conversion) for conversion in given]
            return _call(context, builder, args[0], result, kinds, values)

        return result(types.voidptr, arguments), lower

    return call


@inline
def spend(clock: Ptr, microseconds: int) -> None:
    """Count some microseconds of work, and poll the clock once enough have added up."""
    clock.credit -= microseconds
    if clock.credit < 0:
        clock.credit = _MICROSECONDS_BETWEEN_POLLS
        if call_python(clock.should_stop):
            clock.stopped = 1


@inline
def motion_free(check: Ptr, clock: Ptr, a: Ptr, b: Ptr) -> bool:
    """Run a motion check. Once the clock has stopped, every motion counts as blocked."""
    spend(clock, check.cost)
    if clock.stopped:
        return False
    check.calls += 1
    return call_kernel(check.function, check.subject, a, b)


class _Callback(Struct):
    """A Python function without arguments, and the buffer through which it gets its states."""

    _fields_ = (("function", ctypes.py_object), ("ends", POINTER(F64)), ("dimension", I64))
    calls_python = True


@kernel(_Callback, STATE, STATE)
def ask_python(callback: Ptr, a: Ptr, b: Ptr) -> bool:
    """Copy two states into a callback's buffer, and return the callback's verdict."""
    for k in range(callback.dimension):
        callback.ends[k], callback.ends[callback.dimension + k] = a[k], b[k]
    return call_python(callback.function)


@kernel(_Callback, STATE, STATE)
def let_python_move(callback: Ptr, state: Ptr, unused: Ptr) -> bool:
    """Let a callback change a state in place, and return whether it succeeded."""
    for k in range(callback.dimension):
        callback.ends[k] = state[k]
    moved = call_python(callback.function)
    for k in range(callback.dimension):
        state[k] = callback.ends[k]
    return moved


def python_move(move: Callable[[Array], bool], dimension: int) -> MotionCheck:
    """Wrap a Python function that changes a (d,) state, and says whether that worked."""
    load(let_python_move)
    state = np.empty(dimension)
    callback = _Callback(lambda: move(state), view(F64, state), dimension)
    return MotionCheck.of(let_python_move, callback, _MICROSECONDS_BETWEEN_POLLS + 1)


@kernel(MotionCheck, ROW, ROW)
def run_check(check: Ptr, a: Array, b: Array) -> bool:
    """Run a motion check from Python, on two (d,) states."""
    return call_kernel(check.function, check.subject, data(a), data(b))


def python_check(is_free: Callable[[Array, Array], bool], dimension: int) -> MotionCheck:
    """Wrap a Python test of the motion between two (d,) states, which it must not keep."""
    load(ask_python)
    ends = np.empty((2, dimension))
    callback = _Callback(lambda: is_free(*ends), view(F64, ends), dimension)
    return MotionCheck.of(ask_python, callback, _MICROSECONDS_BETWEEN_POLLS + 1, directed=True)

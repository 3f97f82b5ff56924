"""The decorators that compile functions, and the call that loads them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from mlsbmp._support import first_use
from mlsbmp._support.garbage import uncollected
from mlsbmp._support.progress import track
from mlsbmp.native import kernel_cache
from mlsbmp.native.bounds import CHECKED, address_of
from mlsbmp.native.compiler import KernelCompiler, RoutineCompiler
from mlsbmp.native.structs import Pointer

INT, FLOAT, BOOL = types.int64, types.float64, types.boolean
ROWS = types.Array(types.float64, 2, "C", readonly=True)
INDEX_ROWS = types.Array(types.int64, 2, "C", readonly=True)
ROW = types.Array(types.float64, 1, "C", readonly=True)
INDEX_ROW, OUT_INDEX_ROWS = types.int64[::1], types.int64[:, ::1]
SINGLES = types.float32[:, ::1]
OUT_ROW, OUT_ROWS = types.float64[::1], types.float64[:, ::1]

_Callable = TypeVar("_Callable", bound=Callable[..., Any])

_helpers: Any = None

# Kernels never allocate, so they need no reference counting.
_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_OPTIONS["boundscheck"] = CHECKED


class _Function(CPUDispatcher):
    def get_call_template(self, args: Any, keywords: Any) -> Any:
        # Otherwise every constant argument compiles one more copy of the callee.
        return super().get_call_template([types.unliteral(a) for a in args], keywords)


class _Routine(_Function):
    def __init__(self, function: Callable[..., Any], inlined: bool) -> None:
        options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": inlined}
        super().__init__(function, targetoptions=options, pipeline_class=RoutineCompiler)

    def add_overload(self, compiled: Any) -> None:
        self.overloads[tuple(compiled.signature.args)] = compiled

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"only compiled code can call {self.py_func.__name__}")


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into each kernel that calls it."""
    return _Routine(function, inlined=True)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls."""
    return _Routine(function, inlined=False)


def shared(function: _Callable) -> _Callable:
    """Let compiled code call a function that Python calls too, as it is."""
    return register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function)


def kernel(*arguments: Any, releases_gil: bool = False) -> Callable[[Any], Any]:
    """Declare a compiled function that Python calls. ``load`` it before the first call.

    It then also has an ``address``; and ``unchecked``, which spares a call the microseconds that
    numba needs to recognise each structure, and has to be given exactly the declared types.

    Args:
        *arguments: The type of each argument: a ``Struct`` class, or a numba type such as ``ROWS``
            (a read-only 2-D array of doubles) or ``OUT_ROW`` (a writable 1-D one).
        releases_gil: Whether other threads run meanwhile. It must then write only to memory that
            belongs to one query.
    """

    def declare(function: Any) -> Any:
        options = {**_OPTIONS, "forceinline": False, "nogil": releases_gil}
        dispatcher = _Function(function, targetoptions=options, pipeline_class=KernelCompiler)
        dispatcher.declared = tuple(Pointer(a) if isinstance(a, type) else a for a in arguments)
        dispatcher.address = 0
        return dispatcher

    return declare


@intrinsic
def rows_at(context: Any, first: Any, rows: Any, columns: Any) -> Any:
    """Return an array over the doubles at a pointer. It is 1-D if ``columns`` is None."""
    kind = OUT_ROW if columns == types.none else OUT_ROWS

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, shape = context.make_array(kind)(context, builder), args[1 : 1 + kind.ndim]
        size = cgutils.intp_t(8)
        strides = [builder.mul(shape[1], size), size] if kind.ndim == 2 else [size]
        start = builder.bitcast(address_of(builder, args[0]), array.data.type)
        populate_array(array, start, shape, strides, size, meminfo=None)
        return array._getvalue()

    return kind(first, INT, INT if kind.ndim == 2 else types.none), lower


def load(*kernels: Any) -> None:
    """Make kernels callable: from the cache, or by compiling them under a progress bar."""
    if not (missing := [k for k in kernels if not k.address]):
        return
    typeof(np.empty(0))  # It imports numpy.ma, which would otherwise hold up the first query.
    with compiling(*missing):
        waiting = [entry for entry in dict.fromkeys(missing) if not entry.overloads]
        for _ in track(range(len(waiting)), "Compiling (first use only)"):
            if entry := next((k for k in waiting if _helpers.claim(k)), None):
                build(entry)
            else:
                _helpers.wait_for(entry := waiting[-1])
                _read(entry)
                build(entry)
            waiting.remove(entry)
        for entry in missing:
            entry.disable_compile()
            compiled = entry.overloads[entry.declared]
            entry.unchecked = compiled.entry_point
            entry.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@contextlib.contextmanager
def compiling(*kernels: Any) -> Iterator[None]:
    """Let other cores compile kernels that a block of first-use work is going to ``load``."""
    global _helpers
    with first_use.working(), global_compiler_lock:
        for entry in kernels:
            _read(entry)
        if _helpers or not (missing := [k for k in dict.fromkeys(kernels) if not k.overloads]):
            yield
            return
        from mlsbmp.native.helpers import Helpers  # A warm start does without it.

        with contextlib.closing(Helpers(missing)) as _helpers:
            try:
                yield
            finally:
                _helpers = None


def is_compiled(*kernels: Any) -> bool:
    """Say whether loading some kernels would take only a moment."""
    with compiling():
        for entry in kernels:
            _read(entry)
    return all(entry.overloads for entry in kernels)


def _read(entry: Any) -> None:
    if not entry.overloads and (cached := kernel_cache.read(entry)):
        entry.add_overload(cached)


def build(entry: Any) -> None:
    """Compile a kernel and store it in the cache, unless it has been compiled or read."""
    if entry.overloads:
        return
    with uncollected():
        entry.compile(entry.declared)
    kernel_cache.write(entry)

"""The decorators that compile functions, and the cache that keeps them."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from mlsbmp import first_use
from mlsbmp.native.structs import Pointer
from mlsbmp.progress import track

INT, FLOAT, BOOL = types.int64, types.float64, types.boolean
ROWS = types.Array(types.float64, 2, "C", readonly=True)
INDEX_ROWS = types.Array(types.int64, 2, "C", readonly=True)
ROW = types.Array(types.float64, 1, "C", readonly=True)
INDEX_ROW, OUT_INDEX_ROWS = types.int64[::1], types.int64[:, ::1]
SINGLES = types.float32[:, ::1]
OUT_ROW, OUT_ROWS = types.float64[::1], types.float64[:, ::1]

# Kernels never allocate, so they need no reference counting.
_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_sources = {str(file) for file in Path(__file__).parent.glob("*.py")}


@functools.cache
def _digest(sources: frozenset[str]) -> str:
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in sorted(sources))).hexdigest()


def _files_behind(function: Any, seen: set[Any]) -> set[str]:
    """Return the files of a compiled function and of all that it calls."""
    seen.add(function)
    files = {function.__code__.co_filename}
    for name in function.__code__.co_names:
        callee = getattr(function.__globals__.get(name), "py_func", None)
        if callee is not None and callee not in seen:
            files |= _files_behind(callee, seen)
    return files


def _files_declaring(ctype: Any) -> set[str]:
    """Return the files that declare a structure and those that it points to."""
    if hasattr(ctype, "_fields_"):
        inner = (_files_declaring(field) for _, field in ctype._fields_)
        return {inspect.getfile(ctype)}.union(*inner)
    element = getattr(ctype, "_type_", None)
    return _files_declaring(element) if isinstance(element, type) else set()


class _Cache(FunctionCache):
    """numba notices edits to a kernel's own file only; this cache covers all that it uses."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, which takes a third of a second.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        files = _sources | _files_behind(self._py_func, set())
        for argument in signature:
            if isinstance(argument, Pointer):
                files |= _files_declaring(argument.target)
        # Text, because an index that pickles our classes breaks when one of them is renamed.
        return str(signature), codegen.magic_tuple(), _digest(frozenset(files))


class _Function(CPUDispatcher):
    def get_call_template(self, args: Any, keywords: Any) -> Any:
        # Otherwise every constant argument compiles one more copy of the callee.
        return super().get_call_template([types.unliteral(a) for a in args], keywords)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into each kernel that calls it."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return _Function(function, targetoptions=options)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": False}
    return _Function(function, targetoptions=options)


def kernel(*arguments: Any) -> Callable[[Any], Any]:
    """Declare an entry point by its argument types. ``load`` it before the first call."""

    def declare(function: Any) -> Any:
        dispatcher = _Function(function, targetoptions={**_OPTIONS, "forceinline": False})
        dispatcher._cache = _Cache(function)
        dispatcher.declared = tuple(Pointer(a) if isinstance(a, type) else a for a in arguments)
        dispatcher.address = 0
        return dispatcher

    return declare


def load(*kernels: Any) -> None:
    """Make kernels callable: from the cache, or by compiling them under a progress bar."""
    missing = [k for k in kernels if not k.address]
    if not missing:
        return
    typeof(np.empty(0))  # It imports numpy.ma, which would otherwise hold up the first query.
    with first_use.working(), global_compiler_lock:
        for entry in missing:
            cached = entry.overloads or entry._cache.load_overload(entry.declared, entry.targetctx)
            if cached and not entry.overloads:
                entry.add_overload(cached)
        for entry in track([k for k in missing if not k.overloads], "Compiling (first use only)"):
            entry.compile(entry.declared)
        for entry in missing:
            entry.disable_compile()
            compiled = entry.overloads[entry.declared]
            entry.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

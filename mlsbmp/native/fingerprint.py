"""A fingerprint of all that decides a kernel's machine code.

numba freezes into a kernel the functions that it calls, the constants that it reads and the layouts
of its structures, from whichever file they were imported. So these are described by value, as they
are in memory. Files would not do: they may have changed since they were imported.
"""

import ctypes
import enum
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from mlsbmp.native.structs import Pointer

# The compiler's extensions are registered with numba, so no kernel refers to them by name.
_MODULES = "bounds", "compiler", "kernels", "lanes", "structs"
_SOURCES = [Path(__file__).with_name(f"{name}.py") for name in _MODULES]
_EXTENSIONS = hashlib.sha256(b"".join(file.read_bytes() for file in _SOURCES)).hexdigest()
_LIBRARIES = ("builtins", "ctypes", "llvmlite", "math", "numba", "numpy", "operator")
_CTYPE = ctypes.Structure.__mro__[1]  # The base of all ctypes types.
_VALUES = bool | int | float | complex | str | bytes | np.generic | None


def fingerprint(kernel: Any) -> str:
    """Return a digest of a kernel, its argument types, and all that those refer to."""
    parts, seen = [_EXTENSIONS], set[tuple]()
    _describe((kernel, kernel.declared), (), parts, seen)
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _describe(value: Any, attributes: tuple[str, ...], parts: list[str], seen: set[tuple]) -> None:
    """Append a description of a value to ``parts``.

    Of a module or a class, only the ``attributes`` that the referring code names are described.
    """
    inner: Any = ()
    if isinstance(value, _VALUES):
        parts.append(repr(value))
    elif isinstance(value, np.ndarray):
        parts.append(repr((value.dtype, value.shape, value.tobytes())))
    elif isinstance(value, tuple | list):
        parts.append(repr((len(value), getattr(value, "_fields", None))))
        inner = value
    elif isinstance(value, enum.Enum):
        inner = value.name, value.value
    elif isinstance(value, Pointer):
        inner = (value.target,)
    elif isinstance(value, Dispatcher):
        inner = value.py_func, sorted(value.targetoptions.items())
    elif isinstance(value, _Intrinsic):
        inner = (value._defn,)
    elif isinstance(value, type) and issubclass(value, _CTYPE):
        # ctypes shares its array and pointer types, and gives each the module that made it first.
        parts.append(value.__name__ + (value.__module__ if hasattr(value, "_fields_") else ""))
        _describe_members(value, (), parts, seen)
    elif isinstance(value, FunctionType | ModuleType | type):
        name = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        parts.append(f"{name}.{value.__name__}")
        if name.partition(".")[0] not in _LIBRARIES:
            _describe_members(value, attributes, parts, seen)
    elif isinstance(value, types.Type):
        parts.append(value.name)
    else:  # A library's function, or something that compiled code cannot read.
        parts.append(getattr(value, "__name__", type(value).__name__))
    for item in inner:
        _describe(item, attributes, parts, seen)


def _describe_members(
    owner: Any, attributes: tuple[str, ...], parts: list[str], seen: set[tuple]
) -> None:
    """Append what is inside a function, a ctypes type, a module or another class."""
    key = owner, () if isinstance(owner, FunctionType) else attributes
    if key in seen:
        return
    seen.add(key)
    if isinstance(owner, FunctionType):
        text, attributes = _code_of(owner.__code__)
        cells = [cell.cell_contents for cell in owner.__closure__ or ()]
        members = [text, owner.__defaults__, cells, _named(owner.__globals__, attributes)]
    elif isinstance(owner, type) and issubclass(owner, _CTYPE):
        members = [getattr(owner, name, None) for name in ("_fields_", "_type_", "_length_")]
    else:
        members = _named(vars(owner), attributes)
    _describe(members, attributes, parts, seen)


def _named(namespace: Any, names: tuple[str, ...]) -> list[Any]:
    return [(name, namespace[name]) for name in names if name in namespace]


@functools.cache
def _code_of(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """Return a digest of some bytecode, and the names of the globals and attributes it uses."""
    blocks = [*_blocks(code)]
    text = repr([(b.co_code, b.co_argcount, b.co_names, _constants(b)) for b in blocks])
    names = dict.fromkeys(name for block in blocks for name in block.co_names)
    return hashlib.sha256(text.encode()).hexdigest(), tuple(names)


def _constants(code: CodeType) -> list[Any]:
    return [constant for constant in code.co_consts if not isinstance(constant, CodeType)]


def _blocks(code: CodeType) -> Iterator[CodeType]:
    """Yield some code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)

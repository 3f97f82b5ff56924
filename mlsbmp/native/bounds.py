"""Index checks for compiled code, which ``MLSBMP_CHECK_INDICES=1`` turns on before the import.

Kernels read memory through plain pointers, so a wrong index would go unnoticed. With the switch on,
a pointer carries the ends of the memory that it was made from, and reading or writing outside them
raises ``IndexError``. A structure keeps the ends of each of its pointers in two hidden fields.
Memory that reaches a kernel as a bare address has no known ends, and is not checked.

With the switch off, each function here leaves the generated code as it is.
"""

import ctypes
import os
from typing import Any

from llvmlite import ir
from numba.core import cgutils

CHECKED = os.environ.get("MLSBMP_CHECK_INDICES", "") not in ("", "0")

_WORD = ir.IntType(64)
_ANYWHERE = 0, 2**63 - 1

POINTER_VALUE = (
    ir.LiteralStructType([cgutils.voidptr_t, _WORD, _WORD]) if CHECKED else cgutils.voidptr_t
)
"""LLVM's type of a pointer: its address and, if checked, the ends of its memory."""


def end_fields(field: str) -> tuple[str, str]:
    """Return the names of the hidden fields that hold the ends of a pointer field's memory."""
    return f"{field} begins", f"{field} ends"


class _WithEndFields(type(ctypes.Structure)):  # type: ignore[misc]
    def __new__(cls, name: str, bases: tuple, namespace: dict[str, Any]) -> Any:
        if fields := namespace.get("_fields_"):
            pointers = [field for field, kind in fields if issubclass(kind, ctypes._Pointer)]
            hidden = [(end, ctypes.c_int64) for field in pointers for end in end_fields(field)]
            namespace["_fields_"] = (*fields, *hidden)
        return super().__new__(cls, name, bases, namespace)


class CheckedStructure(ctypes.Structure, metaclass=_WithEndFields):
    """A structure that notes the ends of whatever is assigned to its pointer fields."""

    def __setattr__(self, field: str, value: Any) -> None:
        super().__setattr__(field, value)
        if hasattr(type(self), end_fields(field)[0]):
            for name, end in zip(end_fields(field), _ends_of(value), strict=True):
                super().__setattr__(name, end)


def _ends_of(value: Any) -> tuple[int, int]:
    """Return the ends of a ctypes array, or of what a ctypes pointer leads to."""
    if isinstance(value, ctypes.Array):
        return ctypes.addressof(value), ctypes.addressof(value) + ctypes.sizeof(value)
    if not value:
        return 0, 0
    if isinstance(holder := value._b_base_, CheckedStructure):  # It was read from a field.
        offset = ctypes.addressof(value) - ctypes.addressof(holder)
        field = next(f for f, *_ in holder._fields_ if getattr(type(holder), f).offset == offset)
        begins, ends = (getattr(holder, name) for name in end_fields(field))
        return begins, ends
    if isinstance(target := (value._objects or {}).get("1"), ctypes.Structure):  # ctypes.pointer
        return ctypes.addressof(target), ctypes.addressof(target) + ctypes.sizeof(target)
    return _ANYWHERE


def pointer_between(builder: Any, address: Any, begins: Any, ends: Any) -> Any:
    """Emit a checked pointer from its address and the ends of its memory, given as words."""
    return cgutils.make_anonymous_struct(builder, [address, begins, ends], POINTER_VALUE)


def pointer_to(builder: Any, address: Any, size: Any = None) -> Any:
    """Emit a pointer to ``size`` bytes, a number or LLVM's value; None if that is not known."""
    if not CHECKED:
        return address
    if size is None:
        return pointer_between(builder, address, *map(_WORD, _ANYWHERE))
    begins, size = builder.ptrtoint(address, _WORD), _WORD(size) if isinstance(size, int) else size
    return pointer_between(builder, address, begins, builder.add(begins, size))


def address_of(builder: Any, pointer: Any) -> Any:
    """Emit a pointer's bare address."""
    return builder.extract_value(pointer, 0) if CHECKED else pointer


def advanced(builder: Any, pointer: Any, offset: Any) -> Any:
    """Emit a pointer into the same memory, some bytes on."""
    if not CHECKED:
        return builder.gep(pointer, [offset], inbounds=True)
    return builder.insert_value(pointer, builder.gep(address_of(builder, pointer), [offset]), 0)


def accessed(context: Any, builder: Any, pointer: Any, size: int) -> Any:
    """Emit the address at which ``size`` bytes are about to be read or written."""
    address = address_of(builder, pointer)
    if CHECKED:
        first = builder.ptrtoint(address, _WORD)
        before = builder.icmp_signed("<", first, builder.extract_value(pointer, 1))
        last = builder.sub(builder.extract_value(pointer, 2), _WORD(size))
        outside = builder.or_(before, builder.icmp_signed(">", first, last))
        with cgutils.if_unlikely(builder, outside):
            message = f"{context.fndesc.qualname} reached outside the memory of a pointer"
            context.call_conv.return_user_exc(builder, IndexError, (message,))
    return address

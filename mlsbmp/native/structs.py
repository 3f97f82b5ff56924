"""ctypes structures as the data of compiled code.

A robot, a scene or a tree is a dozen arrays. As numba arguments they would be copied word by word
at every call, which costs more than a collision check and multiplies the compile time. So kernels
take one pointer to a ``Struct``, and read it with the syntax that ctypes has in Python:
``arm.frames[i].parent``. ``pointer + n`` steps over n elements. ctypes keeps alive whatever is
assigned to a pointer field. Like numba's own arrays, pointers have no bounds checks, unless
``bounds`` turns them on: the Python class that owns a structure validates whatever it puts there.
"""

import ctypes
import functools
import operator
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_setattr_generic
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from mlsbmp.native import bounds
from mlsbmp.native.lanes import LANES, WIDTH

Ptr: TypeAlias = Any

F32, F64 = ctypes.c_float, ctypes.c_double
U8, I32, I64, U64 = ctypes.c_uint8, ctypes.c_int32, ctypes.c_int64, ctypes.c_uint64
POINTER = ctypes.POINTER
_ZEROED_BYTES = 1 << 16  # Up to here, ctypes' own memory is the quicker to get.


class F32x16(ctypes.Array):
    """Memory that compiled code reads and writes as ``Lanes``."""

    _type_ = F32
    _length_ = WIDTH


_VALUES = {
    U8: types.uint8,
    F32: types.float32,
    F64: types.float64,
    I32: types.int32,
    I64: types.int64,
    U64: types.uint64,
    F32x16: LANES,
    ctypes.c_void_p: types.voidptr,
    ctypes.py_object: types.voidptr,
}


class Pointer(types.Type):
    """The numba type of a pointer to a ctypes type."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Pointer[{target.__module__}.{target.__name__}]")

    @property
    def key(self) -> Any:
        """The identity of the type for numba. A name would confuse a class with a reloaded one."""
        return self.target


if TYPE_CHECKING or not bounds.CHECKED:
    from ctypes import Structure
else:
    Structure = bounds.CheckedStructure


class Struct(Structure):
    """A structure that can be passed to a kernel, which receives its address."""

    def copy(self) -> Self:
        """Return one with the same fields, which keeps alive what they point to."""
        other = type(self).from_buffer_copy(self)
        other.original = self
        return other


@typeof_impl.register(Struct)
def _typeof(struct: Struct, context: Any) -> Pointer:
    return Pointer(type(struct))


@functools.lru_cache(maxsize=256)
def array_type(element: Any, count: int) -> Any:
    """Return ``element * count``, which ctypes itself is slow to make and quick to forget."""
    return element * count


def table(element: Any, rows: Any) -> Any:
    """Return a ctypes array of the given structures or numbers."""
    return array_type(element, len(rows))(*rows)


def view(element: Any, array: np.ndarray) -> Any:
    """Return a ctypes array over the memory of a contiguous numpy array."""
    return array_type(element, array.nbytes // ctypes.sizeof(element)).from_buffer(array)


def _reserved_type(element: Any, count: int) -> Any:
    # Rounded up, since every new length costs ctypes a new type; but not to hide a wrong index.
    return array_type(element, int(count) + 1 if bounds.CHECKED else 1 << int(count).bit_length())


def reserve(element: Any, count: int) -> Any:
    """Return memory for more than ``count`` elements, whose content is not defined."""
    kind = _reserved_type(element, count)
    if (size := ctypes.sizeof(kind)) <= _ZEROED_BYTES:
        return kind()
    return kind.from_buffer(np.empty(size, np.uint8))  # The system provides it as it is used.


def as_table(pointer: Any, count: int) -> np.ndarray:
    """Return a numpy view of the first ``count`` elements of memory from ``reserve``."""
    memory = _reserved_type(pointer._type_, count).from_address(ctypes.addressof(pointer.contents))
    memory.owner = pointer
    return np.frombuffer(memory, _dtype(pointer._type_), count)


@functools.cache
def _dtype(element: Any) -> np.dtype:
    return np.dtype(element)


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Pointer) -> None:
        super().__init__(manager, numba_type, bounds.POINTER_VALUE)


@unbox(Pointer)
def _unbox(numba_type: Pointer, struct: Any, c: Any) -> NativeValue:
    buffer = c.pyapi.alloca_buffer()
    failed = cgutils.is_not_null(c.builder, c.pyapi.get_buffer(struct, buffer))
    address = c.builder.load(c.builder.bitcast(buffer, cgutils.voidptr_t.as_pointer()))
    c.pyapi.release_buffer(buffer)
    pointer = bounds.pointer_to(c.builder, address, ctypes.sizeof(numba_type.target))
    return NativeValue(pointer, is_error=failed)


def _value_type(ctype: Any) -> Any:
    if ctype in _VALUES:
        return _VALUES[ctype]
    return Pointer(ctype if issubclass(ctype, ctypes.Structure) else ctype._type_)


def _slot(context: Any, builder: Any, pointer: Any, ctype: Any) -> Any:
    """Emit the typed address at which a number, lanes or a bare address is read or written."""
    kind = context.get_value_type(_VALUES.get(ctype, types.voidptr))
    address = bounds.accessed(context, builder, pointer, ctypes.sizeof(ctype))
    return builder.bitcast(address, kind.as_pointer())


def _load(context: Any, builder: Any, pointer: Any, ctype: Any) -> Any:
    if ctype not in _VALUES and issubclass(ctype, ctypes.Structure | ctypes.Array):
        return pointer
    return builder.load(_slot(context, builder, pointer, ctype), align=ctypes.alignment(ctype))


def _store(context: Any, builder: Any, pointer: Any, ctype: Any, value: Any, given: Any) -> None:
    value = context.cast(builder, value, given, _value_type(ctype))
    value = value if ctype in _VALUES else bounds.address_of(builder, value)
    builder.store(value, _slot(context, builder, pointer, ctype), align=ctypes.alignment(ctype))


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    size = index.type(ctypes.sizeof(signature.args[0].target))
    return bounds.advanced(builder, args[0], builder.mul(index, size, flags=["nsw"]))


def _field(builder: Any, struct: Any, kind: Pointer, name: str) -> tuple[Any, Any]:
    offset = cgutils.intp_t(getattr(kind.target, name).offset)
    return bounds.advanced(builder, struct, offset), dict(kind.target._fields_)[name]


def _end_fields(builder: Any, struct: Any, kind: Pointer, name: str) -> list[tuple[Any, Any]]:
    """Return the fields with the ends of a pointer field's memory, if indices are checked."""
    hidden = [end for end in bounds.end_fields(name) if hasattr(kind.target, end)]
    return [_field(builder, struct, kind, end) for end in hidden]


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        ctype = dict(getattr(pointer.target, "_fields_", ())).get(name)
        return None if ctype is None else _value_type(ctype)


@lower_getattr_generic(Pointer)
def _get_field(context: Any, builder: Any, kind: Pointer, struct: Any, name: str) -> Any:
    field, ctype = _field(builder, struct, kind, name)
    value = _load(context, builder, field, ctype)
    if ends := [_load(context, builder, *end) for end in _end_fields(builder, struct, kind, name)]:
        return bounds.pointer_between(builder, value, *ends)
    if ctype not in _VALUES and issubclass(ctype, ctypes.Array):
        size = ctypes.sizeof(ctype)
        return bounds.pointer_to(builder, bounds.accessed(context, builder, field, size), size)
    return value


@lower_setattr_generic(Pointer)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (kind, given), (struct, value) = signature.args, args
    _store(context, builder, *_field(builder, struct, kind, name), value, given)
    for k, (end, ctype) in enumerate(_end_fields(builder, struct, kind, name), start=1):
        _store(context, builder, end, ctype, builder.extract_value(value, k), types.int64)


def _indexing(function: Any, result: Any) -> None:
    @templates.infer_global(function)
    class Template(templates.AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if isinstance(args[0], Pointer) and isinstance(args[1], types.Integer):
                return result(args[0])(args[0], types.int64, *args[2:])
            return None


_indexing(operator.add, lambda pointer: pointer)
_indexing(operator.iadd, lambda pointer: pointer)
_indexing(operator.getitem, lambda pointer: _value_type(pointer.target))
_indexing(operator.setitem, lambda pointer: types.none)
lower_builtin(operator.add, Pointer, types.Integer)(_element)
lower_builtin(operator.iadd, Pointer, types.Integer)(_element)


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _element(context, builder, signature, args)
    return _load(context, builder, address, signature.args[0].target)


@lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _element(context, builder, signature, args)
    _store(context, builder, address, signature.args[0].target, args[2], signature.args[2])
    return context.get_dummy_value()


def stack(ctype: Any) -> Any:
    """Return a function for compiled code that allocates some ``ctype`` elements on the stack."""

    @intrinsic
    def allocate(context: Any, count: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            size = ctypes.sizeof(ctype)
            if isinstance(count, types.IntegerLiteral):
                size *= count.literal_value
                with builder.goto_entry_block():
                    memory = builder.alloca(ir.IntType(8), size)
            else:
                size = builder.mul(args[0], args[0].type(size))
                memory = builder.alloca(ir.IntType(8), size)
            memory.align = 64 if ctype is F32x16 else 8
            return bounds.pointer_to(builder, memory, size)

        return Pointer(ctype)(types.int64), lower

    allocate.prefer_literal = True
    return allocate


def at_address(ctype: Any) -> Any:
    """Return a function for compiled code that takes the address and the count of some elements."""

    @intrinsic
    def point(context: Any, address: Any, count: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            size = builder.mul(args[1], args[1].type(ctypes.sizeof(ctype)))
            return bounds.pointer_to(builder, builder.inttoptr(args[0], cgutils.voidptr_t), size)

        return Pointer(ctype)(types.int64, types.int64), lower

    return point


# Scratch on the stack, until the calling function returns. Never allocate inside a loop.
stack_lanes = stack(F32x16)
stack_doubles = stack(F64)
stack_integers = stack(I64)


@intrinsic
def data(context: Any, array: Any) -> Any:
    """Return a pointer to the first element of a contiguous array."""
    ctype = next(key for key, value in _VALUES.items() if value == array.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = context.make_array(array)(context, builder, args[0])
        start = builder.bitcast(parts.data, cgutils.voidptr_t)
        return bounds.pointer_to(builder, start, builder.mul(parts.nitems, parts.itemsize))

    return Pointer(ctype)(array), lower


@intrinsic
def load_lanes(context: Any, pointer: Any) -> Any:
    """Read sixteen consecutive floats."""
    return LANES(Pointer(F32)), lambda context, builder, _, args: _load(
        context, builder, args[0], F32x16
    )


_INDEXED_FLOAT = types.float32(Pointer(F32), types.int64)


@intrinsic
def gather(context: Any, pointer: Any, indices: Any) -> Any:
    """Read ``pointer[index]`` for each lane's index, which is a whole number below 2^24."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, result = builder.fptosi(args[1], ir.VectorType(ir.IntType(32), WIDTH)), args[1]
        for k in map(ir.IntType(32), range(WIDTH)):  # The processors' own gathers are no quicker.
            index = builder.sext(builder.extract_element(whole, k), cgutils.intp_t)
            element = _element(context, builder, _INDEXED_FLOAT, (args[0], index))
            result = builder.insert_element(result, _load(context, builder, element, F32), k)
        return result

    return LANES(Pointer(F32), LANES), lower


@intrinsic
def floats(context: Any, pointer: Any) -> Any:
    """View lanes in memory as single floats."""
    return Pointer(F32)(Pointer(F32x16)), lambda _, __, ___, args: args[0]


@intrinsic
def store_lanes(context: Any, pointer: Any, lanes: Any) -> Any:
    """Write sixteen consecutive floats."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _store(context, builder, args[0], F32x16, args[1], LANES)
        return context.get_dummy_value()

    return types.none(Pointer(F32), LANES), lower


@intrinsic
def address(context: Any, pointer: Any) -> Any:
    """Return a pointer without its type."""
    return types.voidptr(pointer), lambda _, builder, __, args: bounds.address_of(builder, args[0])

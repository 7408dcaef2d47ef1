"""C's pointers in compiled code, and their types in ctypes."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import address, array_at, at, constant, keep, put, refuse, restride
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError
from oxjit.lib._register import implements
from oxjit.lib.numpy.attributes import Ctypes
from oxjit.types._pointers import CPointer, RawPointer, voidptr
from oxjit.types._typeof import as_dtype, from_dtype

#: Stands as the owner of memory that C owns.
ANCHOR = np.zeros(1, np.uint8)


def _pointee(pointer: RawPointer) -> types.Type:
    if pointer.dtype is None:
        message = "a `voidptr` does not say what it points to"
        raise TypingError(message, help="give `carray` a dtype, as in `carray(pointer, shape, np.float64)`")
    pointee: types.Type = pointer.dtype
    return pointee


def _points_to_pointers(pointer: RawPointer) -> bool:
    return isinstance(pointer.dtype, RawPointer)


def _check_pointee(pointer: RawPointer, given: Any) -> None:
    """`given` is a pointer's type or an array's."""
    if pointer.dtype is not None and given.dtype is not None and pointer.dtype != given.dtype:
        raise TypingError(f"a pointer to {pointer.dtype} is needed here, but this points to {given.dtype}")


class Pointer(Struct):
    _noun = "a pointer"
    _address: Any
    _kind: Any

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        kind: types.Type = members[1].value
        return kind

    @classmethod
    def _to_python(cls, *fields: Any) -> Any:
        return fields[0] if fields[1] == voidptr else ctypes.cast(fields[0], to_ctypes(fields[1]))

    @classmethod
    def _fields_adopted(cls, address: int) -> tuple[Any, ...]:
        return address, None

    def _adopted(self, value):
        return _lasting_pointer_to(value, self._kind)

    def __getitem__(self, index):
        pointee = constant(_pointee, self)
        if constant(_points_to_pointers, self):
            return Pointer(at(_array(self._address + 8 * index, (1,), np.int64, "C"), 0), pointee)
        return _array(self._address + pointee.itemsize * index, (1,), pointee, "C")[0]

    def __setitem__(self, index, value):
        pointee = constant(_pointee, self)
        if constant(_points_to_pointers, self):
            put(_array(self._address + 8 * index, (1,), np.int64, "C"), 0, _lasting_pointer_to(value, pointee)._address)
        else:
            _array(self._address + pointee.itemsize * index, (1,), pointee, "C")[0] = value

    def __array__(self, dtype=None):
        return np.asarray(self._address, dtype)

    def __index__(self):
        return int(self._address)

    def __bool__(self):
        return self._address != 0


def pointer_to(value, kind):
    """What C makes of a value where it takes a pointer of this type."""
    if isinstance(value, Ctypes):
        return pointer_to(value.array, kind)
    if value is None:
        return Pointer(np.int64(0), kind)
    if isinstance(value, (int, np.integer)):
        return Pointer(np.int64(value), kind)
    if not isinstance(value, (Pointer, np.ndarray)):
        refuse("a pointer is needed here", "pass a pointer, an array's `.ctypes`, an address or None", value)
    constant(_check_pointee, kind, value)
    return Pointer(value._address if isinstance(value, Pointer) else np.int64(address(value)), kind)


def _lasting_pointer_to(value, kind):
    """For a pointer that compiled code holds, which may be used after the last use of its array."""
    if isinstance(value, Ctypes):
        return _lasting_pointer_to(value.array, kind)
    if isinstance(value, np.ndarray):
        keep(value)
    return pointer_to(value, kind)


def _struct_of_array(dtype: Any) -> Any:
    return getattr(from_dtype(dtype), "_array_class", None)


def _array(start, shape, dtype, order):
    wrap = constant(_struct_of_array, dtype)
    if wrap is None:
        return restride(array_at(start, ANCHOR), dtype, 0, shape, order)
    if dtype.kind in "mM":
        return wrap(_array(start, shape, np.int64, order), dtype)
    if order == "F":
        return _array(start, shape[::-1], dtype, "C").T
    return wrap(_array(start, shape + (dtype.itemsize,), np.uint8, "C"), dtype)


def _viewed(ptr, shape, dtype, order):
    if not isinstance(ptr, Pointer):
        refuse("`carray` and `farray` take a pointer", "declare the parameter as `CPointer(...)` or `voidptr`", ptr)
    element = constant(_pointee, ptr) if dtype is None else constant(np.dtype, dtype)
    constant(_check_element, ptr, element)
    extents = shape if isinstance(shape, tuple) else (shape,)
    for extent in extents:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return _array(ptr._address, extents, element, order)


def _check_element(pointer: RawPointer, dtype: Any) -> None:
    if isinstance(dtype, RawPointer):
        raise TypingError("an array cannot hold pointers", help="index the pointer instead")
    _check_pointee(pointer, CPointer(dtype))


def _view_in_python(ptr: Any, shape: Any, dtype: Any, order: Any) -> np.ndarray[Any, Any]:
    if not isinstance(ptr, (ctypes.c_void_p, ctypes._Pointer)):
        raise TypeError(f"`carray` and `farray` take a ctypes pointer, not {ptr!r}")
    kind = from_ctypes(type(ptr))
    element = _pointee(kind) if dtype is None else types._checked(dtype)
    _check_element(kind, element)
    size = int(np.prod(shape)) * as_dtype(element).itemsize
    memory = (ctypes.c_char * size).from_address(ctypes.cast(ptr, ctypes.c_void_p).value or 0)
    return np.ndarray(shape, as_dtype(element), memoryview(memory), order=order)


def carray(ptr: Any, shape: Any, dtype: Any = None) -> np.ndarray[Any, Any]:
    """A C-ordered view of the memory at a pointer. A `voidptr` needs the dtype."""
    return _view_in_python(ptr, shape, dtype, "C")


def farray(ptr: Any, shape: Any, dtype: Any = None) -> np.ndarray[Any, Any]:
    """As `carray`, in Fortran's order."""
    return _view_in_python(ptr, shape, dtype, "F")


implements(carray)(lambda ptr, shape, dtype=None: _viewed(ptr, shape, dtype, "C"))
implements(farray)(lambda ptr, shape, dtype=None: _viewed(ptr, shape, dtype, "F"))


def to_ctypes(typ: types.Type) -> Any:
    if isinstance(typ, RawPointer):
        is_plain = isinstance(typ.dtype, (types.Integer, types.Float, types.Boolean, RawPointer))
        return ctypes.POINTER(to_ctypes(typ.dtype)) if is_plain else ctypes.c_void_p
    if isinstance(typ, (types.Integer, types.Float, types.Boolean)):
        return np.ctypeslib.as_ctypes_type(as_dtype(typ))
    if typ != types.none:
        raise TypeError(f"C cannot pass {typ} by value; use real numbers, `CPointer` and `voidptr`")
    return None


def from_ctypes(ctype: Any) -> Any:
    if ctype is None:
        return types.none
    if getattr(ctype, "_dtype_", None) is not None:  # From `np.ctypeslib.ndpointer`.
        return CPointer(from_dtype(ctype._dtype_))
    letter = getattr(ctype, "_type_", None)
    if isinstance(ctype, type) and issubclass(ctype, ctypes._Pointer):
        try:
            return CPointer(from_ctypes(letter))
        except TypeError:
            return voidptr
    if letter in ("P", "z") or (isinstance(ctype, type) and issubclass(ctype, ctypes._CFuncPtr)):  # type: ignore[attr-defined]
        return voidptr
    if letter not in tuple("?cbBhHiIlLqQfd"):
        raise TypeError(f"compiled code cannot pass a `{getattr(ctype, '__name__', ctype)}` to or from C")
    return from_dtype("b" if letter == "c" else letter)

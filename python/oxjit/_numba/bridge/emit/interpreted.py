"""What a translated `box` or `unbox` calls. Here a Python object's pointer has a `Held` for its base."""

import ctypes
import operator
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit._interop.pointers import ANCHOR, to_ctypes

Pointer = tuple[Any, Any]
_BYTE = np.dtype(np.uint8)


class Held:
    def __init__(self, value: Any) -> None:
        self.value = value


def raw(start: Any) -> Pointer:
    return None, np.int64(start)


def hold(value: Any) -> Pointer:
    return Held(value), 0


def held(pointer: Pointer) -> Any:
    if isinstance(pointer[0], Held):
        return pointer[0].value
    if not (start := location(pointer)):
        raise ValueError("a library's `box` or `unbox` uses a null object")
    return ctypes.cast(int(start), ctypes.py_object).value


def location(pointer: Pointer) -> np.int64:
    base, offset = pointer
    if isinstance(base, np.ndarray):
        return np.int64(base.__array_interface__["data"][0] + offset)
    return np.int64(offset + (0 if base is None else id(base.value if isinstance(base, Held) else base)))


address_of = location


def view(pointer: Pointer, dtype: Any, shape: Any, strides: Any, owner: Any = None) -> Any:
    base, offset = pointer
    shape, is_order = tuple(map(int, shape)), isinstance(strides, str)
    if isinstance(base, np.ndarray) and (offset, base.dtype, base.shape) == (0, dtype, shape):
        if base.flags[strides] if is_order else base.strides == tuple(strides):
            return base
    is_writable = not isinstance(base, np.ndarray) or base.flags.writeable
    geometry = shape, None if is_order else tuple(map(int, strides)), np.dtype(dtype), is_order and strides == "F"
    return _native.array_at(np.ndarray, int(location(pointer)), *geometry, is_writable, (base, owner))


def read_only(array: Any) -> Any:
    frozen = array.view()
    frozen.flags.writeable = False
    return frozen


def load(pointer: Pointer, dtype: Any) -> Any:
    return view(pointer, dtype, (), "C")[()]


def store(pointer: Pointer, value: Any) -> None:
    view(pointer, value.dtype, (), "C")[()] = value


def memory(size: int) -> Pointer:
    return np.zeros(size, np.uint8), 0


def global_memory(vector: Any) -> Pointer:
    return vector, 0


def owner_and_offset(pointer: Pointer) -> Pointer:
    if not (start := int(location(pointer))):
        return ANCHOR, -location((ANCHOR, 0))
    return _native.array_at(np.ndarray, start, (1,), None, _BYTE, False, True, (pointer[0],)), np.int64(0)


def raw_address(value: Any, kind: types.Type) -> np.int64:
    return np.int64(value if isinstance(value, int) else ctypes.cast(value, ctypes.c_void_p).value or 0)


def made_pointer(start: Any, kind: types.Type) -> Any:
    return ctypes.cast(int(start), to_ctypes(kind))


def converted(declared: types.Type, value: Any) -> Any:
    return value


def call_c(entry: Any, result: Any, *args: Any) -> Any:
    """It keeps the GIL, and raises what the function leaves set, as Python's own functions need."""
    params = [np.ctypeslib.as_ctypes_type(arg.dtype) for arg in args]
    prototype = ctypes.PYFUNCTYPE(result and np.ctypeslib.as_ctypes_type(result), *params)
    outcome = prototype(int(entry))(*(arg.item() for arg in args))
    return result and result(outcome)


def copy_bytes(target: Pointer, source: Pointer, count: Any) -> None:
    ctypes.memmove(int(location(target)), int(location(source)), int(count))


def fill_bytes(target: Pointer, value: Any, count: Any) -> None:
    ctypes.memset(int(location(target)), int(value), int(count))


def apply(operation: str, *operands: Any) -> Any:
    with np.errstate(all="ignore"):
        return (getattr(operator, operation, None) or getattr(np, operation))(*operands)


def select(condition: Any, then: Any, otherwise: Any) -> Any:
    return then if condition else otherwise


def bitcast(scalar: Any, dtype: Any) -> Any:
    return scalar.view(dtype)

"""What a translated body calls when it is compiled, besides the primitives. `interpreted.py` has the same."""

import numpy as np

from oxjit._frontend.primitives import (
    address,
    allocate,
    array_at,
    at,
    device,
    keep,
    put,
    restride,
    runtime,
)
from oxjit._interop.foreign import CFunction
from oxjit._interop.pointers import ANCHOR, Pointer, pointer_to


def raw(start):
    """A pointer with no owner. Its start stays apart from what is added to it, so that a loop sees one base."""
    return np.int64(start), np.int64(0)


def view(pointer, dtype, shape, strides, owner=None):
    base, offset = pointer
    if isinstance(base, np.ndarray):
        return restride(base, dtype, offset, shape, strides)
    if isinstance(owner, np.ndarray):
        return restride(owner, dtype, location(pointer) - address(owner), shape, strides)
    if base is None:
        return restride(array_at(offset, ANCHOR), dtype, 0, shape, strides)
    return restride(array_at(base, ANCHOR), dtype, offset, shape, strides)


def load(pointer, dtype):
    return at(view(pointer, dtype, (), "C"), ())


def store(pointer, value):
    put(view(pointer, value.dtype, (), "C"), (), value)


def atomic(operation, pointer, dtype, *operands):
    return device("atomic", operation, view(pointer, dtype, (), "C"), *operands)


def location(pointer):
    """Its address, for comparing."""
    base, offset = pointer
    if isinstance(base, np.ndarray):
        return np.int64(offset + address(base))
    return np.int64(offset + (0 if base is None else base if isinstance(base, np.int64) else 1))


def address_of(pointer):
    """Its address, which can be used until the function returns."""
    base, offset = pointer
    if base is None or isinstance(base, np.int64):
        return location(pointer)
    keep(base)
    return np.int64(address(base) + offset)


def memory(size):
    return allocate(size, np.uint8, True), np.int64(0)


def global_memory(vector):
    return array_at(address(vector), vector), np.int64(0)


def owner_and_offset(pointer):
    base, offset = pointer
    if base is None or isinstance(base, np.int64):
        return array_at(address(ANCHOR), ANCHOR), location(pointer) - address(ANCHOR)
    return restride(base, np.uint8, 0, 1, "C"), np.int64(offset)


def raw_address(value, kind):
    return at(value._address, 0) if isinstance(value, CFunction) else np.int64(pointer_to(value, kind)._address)


def made_pointer(start, kind):
    return Pointer(start, kind)


def in_vector(number):
    vector = allocate(1, np.int64, False)
    put(vector, 0, number)
    return vector


def call_c(entry, result, *args):
    if entry == 0:
        raise ValueError("this C function is a null pointer")
    return runtime(entry, result, args)


def prefetch(pointer):
    runtime("oxjit_prefetch", None, location(pointer))


def copy_bytes(target, source, count):
    view(target, np.uint8, count, "C")[:] = view(source, np.uint8, count, "C")


def fill_bytes(target, value, count):
    view(target, np.int8, count, "C")[:] = value

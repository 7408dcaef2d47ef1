"""Numba's helpers for tuples and strings, which libraries import from its `unsafe` and `cpython` modules."""

from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import address, allocate, array_at, code_points, keep, put, text
from oxjit.lib.builtins.buffers import Buffer

__all__ = """
    _codepoint_to_kind _empty_string _get_code_point _nonoptional _set_code_point bytes_type
    to_fixed_tuple tuple_setitem
""".split()

bytes_type = Buffer._type((types.Array(types.uint8, 1, "C", readonly=True), types.Function(bytes)))


def tuple_setitem(tup, idx, val):
    if not 0 <= idx < len(tup):
        raise IndexError(f"index {idx} is out of bounds for a tuple of {len(tup)} items")
    changed: Any = ()
    for position in literal_unroll(range(len(tup))):
        changed += (val if position == idx else tup[position],)
    return changed


def to_fixed_tuple(array, length):
    items: Any = ()
    for position in literal_unroll(range(length)):
        items += (array[position],)
    return items


def _nonoptional(value):
    if value is None:
        raise TypeError("this value is None")
    return value


def _codepoint_to_kind(code):
    return np.int32(1 if code < 2**8 else 2 if code < 2**16 else 4)


def _empty_string(kind, length, is_ascii=0):
    return text(allocate(length, np.uint32, True))


def _get_code_point(string, position):
    return code_points(string)[position]


def _set_code_point(string, position, code):
    points = code_points(string)
    if not 0 <= position < len(points):
        raise IndexError("string index out of range")
    keep(points)
    put(array_at(address(points), _POINTS), position, code)


_POINTS = np.zeros(1, np.uint32)

"""Keeps a uint64 of 2**63 or more from turning negative where it meets Python's ints, which are int64s."""

import operator
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import apply, constant, python_int
from oxjit.lib._arguments import is_constant, kind_of


def is_uint64(x):
    return kind_of(x) == "scalar" and x.dtype == np.uint64


def _is_signed(x):
    return kind_of(x) == "scalar" and x.dtype.kind == "i"


def is_signed_with_uint64(a, b):
    """Arithmetic on such a pair gives an int64."""
    return (_is_signed(a) and is_uint64(b)) or (is_uint64(a) and _is_signed(b))


def whole(n):
    """As `operator.index`, but a uint64 keeps its value."""
    return n if is_uint64(n) else operator.index(n)


def magnitude(n):
    """The absolute value of an integer as a uint64, which holds every one."""
    return np.uint64(n if n.dtype.kind != "i" else apply("abs", np.int64(n)))


def _holds_uint64s(container: Any) -> bool:
    item = getattr(container, "dtype", None)
    return isinstance(item, types.Integer) and item.name == "uint64" and not item._weak


def running_start(start, iterable):
    """What a sum or a product starts from. As in NumPy, that of uint64s is a uint64."""
    is_natural = is_constant(start) and _is_signed(start) and start >= 0
    return np.uint64(start) if is_natural and constant(_holds_uint64s, iterable) else start


def call_users(function, *args):
    """Calls a function that the user passed in. A plain call of `int` from the library would not keep its value."""
    if (function is int or function is operator.index) and len(args) == 1 and is_uint64(args[0]):
        return python_int(args[0])
    return function(*args)

"""NumPy's sorted order, in which NaN comes last, and how to call the precompiled routines that follow it."""

import numpy as np

from oxjit._frontend.primitives import constant, runtime, select


def ordering(routine, result, a, *args):
    """Calls a routine of `oxjit-sort`. Each starts with an array, its number of dimensions and its dtype."""
    return runtime(routine, result, a, a.ndim, constant(ord, a.dtype.kind), a.itemsize, *args)


def require_memory(was_enough):
    if not was_enough:
        raise MemoryError("there is not enough memory to sort this array")


def precedes(x, y):
    """Whether one scalar sorts before another of its dtype."""
    if x.dtype.kind == "c":
        x_class, y_class = _nan_class(x), _nan_class(y)
        by_parts = precedes(x.real, y.real) | (precedes(x.imag, y.imag) & (not precedes(y.real, x.real)))
        return select(x_class == y_class, by_parts, x_class < y_class)
    return (x < y) | ((y != y) & (x == x)) if x.dtype.kind == "f" else x < y


def _nan_class(z):
    return 2 * np.int64(z.real != z.real) + np.int64(z.imag != z.imag)

"""The arguments that the routines of `scipy.linalg` share."""

import numpy as np

from oxjit._frontend.primitives import refuse
from oxjit.lib.numpy._precompiled import result_dtype


def finite(value, check_finite):
    return np.asarray_chkfinite(value) if check_finite else np.asarray(value)


def matrix(value, check_finite):
    a = finite(value, check_finite)
    if a.ndim != 2:
        refuse("in compiled code, this takes one matrix", "loop over a stack, or add an axis with `[:, None]`", value)
    return a


def square(value, check_finite):
    a = matrix(value, check_finite)
    if a.shape[0] != a.shape[1]:
        raise ValueError(f"expected a square matrix, but its shape is {a.shape}")
    return a


def right_side(value, rows, dtype, check_finite):
    """A copy to solve in place, in the dtype of the solution."""
    b = finite(value, check_finite)
    if b.ndim not in (1, 2):
        refuse("the right-hand side is a vector or a matrix", "reshape it", value)
    if len(b) != rows:
        raise ValueError(f"a system of {rows} equations does not fit a right-hand side of shape {b.shape}")
    return np.array(b, result_dtype(dtype, b.dtype), order="C")


def subtract_row(target, factor, source):
    """`target -= factor * source`, for rows that do not overlap."""
    for column in range(len(target)):
        target[column] -= factor * source[column]


def swap_rows(a, first, second):
    for column in range(a.shape[1]):
        a[first, column], a[second, column] = a[second, column], a[first, column]


def size_for_pivoting(x):
    """LAPACK's measure, so that the same rows are chosen."""
    return abs(x.real) + abs(x.imag)

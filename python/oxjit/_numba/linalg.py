"""What libraries take from Numba's linear algebra."""

from typing import Any

import numpy as np

from oxjit._numba.unavailable import unavailable

__all__ = ["cross2d"]


def cross2d(a, b):
    """The z component of the cross product of vectors in the plane."""
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] != 2 or b.shape[-1] != 2:
        raise ValueError(f"cross2d takes vectors of 2 components, not of {a.shape[-1]} and {b.shape[-1]}")
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _solve_in_place(kind, n, columns, a, a_stride, pivots, b, b_stride):
    """LAPACK's `gesv`, given the `ctypes` of contiguous arrays: `a` becomes its LU factors, and `b` the solution."""
    a, pivots, b = _memory(a.array), _memory(pivots.array), _memory(b.array)
    singular = 0
    for k in range(n):
        column = a[k * a_stride : k * a_stride + n]
        p = k + np.argmax(np.abs(column[k:].real) + np.abs(column[k:].imag))
        pivots[k] = p + 1
        if column[p] == 0:
            singular = singular or k + 1
            continue
        for start in range(0, n * a_stride, a_stride):
            a[start + k], a[start + p] = a[start + p], a[start + k]
        for i in range(k + 1, n):
            column[i] /= column[k]
        for start in range((k + 1) * a_stride, n * a_stride, a_stride):
            for i in range(k + 1, n):
                a[start + i] -= column[i] * a[start + k]
    if singular:
        return singular
    for start in range(0, columns * b_stride, b_stride):
        x = b[start : start + n]
        for k in range(n):
            x[k], x[pivots[k] - 1] = x[pivots[k] - 1], x[k]
        for k in range(n):
            for i in range(k + 1, n):
                x[i] -= a[k * a_stride + i] * x[k]
        for k in range(n - 1, -1, -1):
            x[k] /= a[k * a_stride + k]
            for i in range(k):
                x[i] -= a[k * a_stride + i] * x[k]
    return 0


def _memory(array):
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise ValueError("LAPACK takes contiguous arrays")
    return array.ravel() if array.flags.c_contiguous else array.T.ravel()


class LAPACK:
    """Numba's private access to LAPACK, of which the linear solver is here."""

    def numba_xgesv(self, dtype: Any) -> Any:
        return _solve_in_place

    def __getattr__(self, name: str) -> Any:
        return getattr(unavailable("numba.np.linalg._LAPACK"), name)

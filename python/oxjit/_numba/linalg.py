"""What libraries take from Numba's linear algebra."""

import importlib
from typing import Any

import numpy as np

from oxjit._numba.unavailable import unavailable
from oxjit.errors import TypingError

__all__ = ["_copy_to_fortran_order", "_get_inner_prod", "cross2d", "ensure_blas", "ensure_lapack", "get_blas_kind"]


def ensure_lapack() -> None:
    """For libraries that go on to call SciPy's."""
    importlib.import_module("scipy.linalg.cython_lapack")


ensure_blas = ensure_lapack


def get_blas_kind(dtype: Any, func_name: str = "this function") -> str:
    kinds = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
    if str(dtype) not in kinds:
        raise TypingError(f"{func_name} takes float or complex arrays, not {dtype}", code="argument-types")
    return kinds[str(dtype)]


def _copy_to_fortran_order(a):
    """Each matrix of a stack is in that order."""
    return a.copy() if a.ndim < 2 else a.T.copy().T if a.ndim == 2 else a.mT.copy().mT


def _get_inner_prod(dta: Any, dtb: Any) -> Any:
    return _inner_product


def _inner_product(a, b):
    return (a * b).sum()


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

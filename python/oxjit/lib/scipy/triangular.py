"""Triangular systems, and the Cholesky and LU factors that lead to them."""

import warnings

import numpy as np
import scipy.linalg
from numpy.linalg import LinAlgError

from oxjit.lib._register import implements
from oxjit.lib.numpy._precompiled import adjoint, result_dtype
from oxjit.lib.scipy._matrices import matrix, right_side, size_for_pivoting, square, subtract_row, swap_rows

#: Beyond this many rows, most of the work goes into matrix products.
_BLOCK = 32


def _substitute(a, x, lower, unit_diagonal):
    """Solves in place."""
    n = len(a)
    for step in range(n):
        row = step if lower else n - 1 - step
        start, stop = (0, row) if lower else (row + 1, n)
        if x.ndim == 1:
            x[row] -= (a[row, start:stop] * x[start:stop]).sum()
        else:
            for k in range(start, stop):
                subtract_row(x[row], a[row, k], x[k])
        if not unit_diagonal:
            x[row] /= a[row, row]


def _solve_in_place(a, x, lower, unit_diagonal):
    if x.ndim == 1:
        _substitute(a, x, lower, unit_diagonal)
        return x
    n = len(a)
    for done in range(0, n, _BLOCK):
        start, stop = (done, min(done + _BLOCK, n)) if lower else (max(n - done - _BLOCK, 0), n - done)
        first, last = (0, start) if lower else (stop, n)
        if done:
            x[start:stop] -= a[start:stop, first:last] @ x[first:last]
        _substitute(a[start:stop, start:stop], x[start:stop], lower, unit_diagonal)
    return x


def _transposition(trans):
    """0 for none, 1 for the transpose, and 2 for the conjugate transpose."""
    code = "NTC".find(trans) if isinstance(trans, str) else trans
    if not 0 <= code <= 2:
        raise ValueError("trans must be 0, 1, 2, 'N', 'T' or 'C'")
    return code


def _solve_transposed(a, x, code, lower, unit_diagonal):
    if code == 0:
        return _solve_in_place(a, x, lower, unit_diagonal)
    return _solve_in_place(a.T if code == 1 else adjoint(a), x, not lower, unit_diagonal)


@implements(scipy.linalg.solve_triangular)
def solve_triangular(a, b, trans=0, lower=False, unit_diagonal=False, overwrite_b=False, check_finite=True):
    a = square(a, check_finite)
    x = right_side(b, len(a), a.dtype, check_finite)
    for row in range(0 if unit_diagonal else len(a)):
        if a[row, row] == 0:
            raise LinAlgError(f"singular matrix: resolution failed at diagonal {row}")
    return _solve_transposed(a, x, _transposition(trans), lower, unit_diagonal)


@implements(scipy.linalg.cholesky)
def cholesky(a, lower=False, overwrite_a=False, check_finite=True):
    a = square(a, check_finite)
    return np.linalg.cholesky(a) if lower else adjoint(np.linalg.cholesky(adjoint(a)))


@implements(scipy.linalg.cho_factor)
def cho_factor(a, lower=False, overwrite_a=False, check_finite=True):
    return cholesky(a, lower, False, check_finite), lower


@implements(scipy.linalg.cho_solve)
def cho_solve(c_and_lower, b, overwrite_b=False, check_finite=True):
    c, lower = square(c_and_lower[0], check_finite), c_and_lower[1]
    x = _solve_transposed(c, right_side(b, len(c), c.dtype, check_finite), 0 if lower else 2, lower, False)
    return _solve_transposed(c, x, 2 if lower else 0, lower, False)


def _factor_panel(a, pivots, start, stop):
    for k in range(start, stop):
        best = k
        for row in range(k + 1, len(a)):
            if size_for_pivoting(a[row, k]) > size_for_pivoting(a[best, k]):
                best = row
        pivots[k] = best
        swap_rows(a, k, best)
        for row in range(k + 1, len(a) if a[k, k] != 0 else 0):
            a[row, k] /= a[k, k]
            subtract_row(a[row, k + 1 : stop], a[row, k], a[k, k + 1 : stop])


def _factored(given):
    a = np.array(given, result_dtype(given.dtype), order="C")
    pivots = np.empty(min(a.shape), np.int32)
    for start in range(0, len(pivots), _BLOCK):
        stop = min(start + _BLOCK, len(pivots))
        _factor_panel(a, pivots, start, stop)
        if stop < a.shape[1]:
            _substitute(a[start:stop, start:stop], a[start:stop, stop:], True, True)
            a[stop:, stop:] -= a[stop:, start:stop] @ a[start:stop, stop:]
    return a, pivots


@implements(scipy.linalg.lu_factor)
def lu_factor(a, overwrite_a=False, check_finite=True):
    factors, pivots = _factored(matrix(a, check_finite))
    if (np.diagonal(factors) == 0).any():
        warnings.warn("A diagonal number is exactly zero. Singular matrix.", scipy.linalg.LinAlgWarning, 2)
    return factors, pivots


@implements(scipy.linalg.lu)
def lu(a, permute_l=False, overwrite_a=False, check_finite=True):
    factors, pivots = _factored(matrix(a, check_finite))
    lower = np.tril(factors[:, : len(pivots)], -1) + np.eye(len(factors), len(pivots), dtype=factors.dtype)
    permuted = lower if permute_l else np.eye(len(factors), dtype=factors.real.dtype)
    for row in range(len(pivots) - 1, -1, -1):
        swap_rows(permuted, row, pivots[row])
    upper = np.triu(factors[: len(pivots)])
    return (permuted, upper) if permute_l else (permuted, lower, upper)


@implements(scipy.linalg.lu_solve)
def lu_solve(lu_and_piv, b, trans=0, overwrite_b=False, check_finite=True):
    factors, pivots, code = square(lu_and_piv[0], False), lu_and_piv[1], _transposition(trans)
    x = right_side(b, len(factors), factors.dtype, check_finite)
    columns = x[:, None] if x.ndim == 1 else x
    for row in range(len(x) if code == 0 else 0):
        swap_rows(columns, row, pivots[row])
    _solve_transposed(factors, x, code, code == 0, code == 0)
    _solve_transposed(factors, x, code, code != 0, code != 0)
    for row in range(len(x) - 1 if code else -1, -1, -1):
        swap_rows(columns, row, pivots[row])
    return x

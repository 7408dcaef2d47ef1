"""The matrix exponential, special matrices, and the routines of `scipy.linalg` that NumPy has too."""

import math

import numpy as np
import scipy.linalg

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import at, refuse, tabulate
from oxjit.lib._arguments import conjugated, promoted
from oxjit.lib._register import implements
from oxjit.lib.numpy._precompiled import adjoint, as_promised, in_double, narrowed
from oxjit.lib.scipy._matrices import finite, matrix, square
from oxjit.lib.scipy.triangular import cho_factor, cho_solve


def _pade(degree: int) -> tuple[float, ...]:
    return tuple(math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1))


#: Each approximant is exact to double precision up to this norm (Higham, SIAM J. Matrix Anal. Appl. 26, 1179, 2005).
_SHORT, _SHORT_NORM, _LONG, _LONG_NORM = _pade(7), 0.95, _pade(13), 5.37


@implements(scipy.linalg.expm)
def expm(A):
    given = square(A, False)
    a = in_double(given)
    norm = np.abs(a).sum(axis=0).max(initial=0.0)
    if not norm < np.inf:
        return narrowed(a * np.nan, given.dtype)
    squarings = int(np.ceil(np.log2(norm / _LONG_NORM))) if norm > _LONG_NORM else 0
    a, one = a * 2.0**-squarings, np.eye(len(a))
    second = a @ a
    fourth = second @ second
    sixth = fourth @ second

    def combined(c):
        return c[0] * second + c[1] * fourth + c[2] * sixth

    if norm <= _SHORT_NORM:
        even, odd = one + combined(_SHORT[2::2]), _SHORT[1] * one + combined(_SHORT[3::2])
    else:
        even = one + combined(_LONG[2::2]) + sixth @ combined(_LONG[8::2])
        odd = _LONG[1] * one + combined(_LONG[3::2]) + sixth @ combined(_LONG[9::2])
    odd = a @ odd
    result = np.linalg.solve(even - odd, even + odd)
    for _ in range(squarings):
        result = result @ result
    return narrowed(result, given.dtype)


@implements(scipy.linalg.solve)
def solve(a, b, lower=False, overwrite_a=False, overwrite_b=False, check_finite=True, assume_a=None):
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower, False, check_finite), b, False, check_finite)
    a = square(a, check_finite)
    if assume_a in ("her", "hermitian") or (assume_a in ("sym", "symmetric") and a.dtype.kind != "c"):
        return np.linalg.solve(as_promised(a if lower else adjoint(a), True), finite(b, check_finite))
    if assume_a not in (None, "gen", "general"):
        refuse("in compiled code, `assume_a` is for a general, Hermitian or positive definite matrix", "leave it out")
    return np.linalg.solve(a, finite(b, check_finite))


@implements(scipy.linalg.inv)
def inv(a, overwrite_a=False, check_finite=True):
    return np.linalg.inv(finite(a, check_finite))


@implements(scipy.linalg.det)
def det(a, overwrite_a=False, check_finite=True):
    return np.linalg.det(in_double(finite(a, check_finite)))


@implements(scipy.linalg.norm)
def norm(a, ord=None, axis=None, keepdims=False, check_finite=True):
    return np.linalg.norm(finite(a, check_finite), ord, axis, keepdims)


@implements(scipy.linalg.pinv)
def pinv(a, *, rtol=None, check_finite=True):
    a = matrix(a, check_finite)
    return np.linalg.pinv(
        a, max(a.shape) * np.finfo(narrowed(np.zeros(1), a.dtype).dtype).eps if rtol is None else rtol
    )


@implements(scipy.linalg.svd)
def svd(a, full_matrices=True, compute_uv=True, overwrite_a=False, check_finite=True):
    return np.linalg.svd(matrix(a, check_finite), full_matrices)[:] if compute_uv else svdvals(a, False, check_finite)


@implements(scipy.linalg.svdvals)
def svdvals(a, overwrite_a=False, check_finite=True):
    return np.linalg.svd(matrix(a, check_finite), compute_uv=False)


@implements(scipy.linalg.eigh)
def eigh(a, b=None, *, lower=True, eigvals_only=False, check_finite=True):
    a = square(a, check_finite)
    a = as_promised(a if lower else adjoint(a), True)
    if b is None:
        return np.linalg.eigvalsh(a) if eigvals_only else np.linalg.eigh(a)[:]
    b = square(b, check_finite)
    whitening = np.linalg.inv(np.linalg.cholesky(b if lower else adjoint(b)))
    values, vectors = np.linalg.eigh(whitening @ a @ adjoint(whitening))
    return values if eigvals_only else (values, adjoint(whitening) @ vectors)


@implements(scipy.linalg.eigvalsh)
def eigvalsh(a, b=None, *, lower=True, check_finite=True):
    return eigh(a, b, lower=lower, eigvals_only=True, check_finite=check_finite)


@implements(scipy.linalg.toeplitz)
def toeplitz(c, r=None):
    column = np.asarray(c)
    row = conjugated(column) if r is None else np.asarray(r)
    if column.ndim != 1 or row.ndim != 1:
        refuse("in compiled code, `toeplitz` takes vectors", "flatten them with `.ravel()`")
    dtype = promoted(column, row)
    return tabulate(
        (len(column), len(row)),
        lambda index: (
            dtype(at(column, index[0] - index[1])) if index[0] >= index[1] else dtype(at(row, index[1] - index[0]))
        ),
    )


@implements(scipy.linalg.block_diag)
def block_diag(*arrs):
    blocks = tuple(np.atleast_2d(np.asarray(block)) for block in arrs)
    rows, columns = sum(block.shape[0] for block in blocks), sum(block.shape[1] for block in blocks)
    out, row, column = np.zeros((rows, columns), promoted(*blocks)), 0, 0
    for block in literal_unroll(blocks):
        out[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return out

"""The routines of `oxjit-linalg` for one matrix on a GPU. Each takes the same arrays, and gives a failure or 0.

cuSOLVER works in place and by columns, so a matrix here is the transpose of an array in C order.
"""

import numpy as np

from oxjit._frontend.primitives import allocate, at, constant, select, tabulate
from oxjit.lib.numpy import _nvidia
from oxjit.lib.numpy._failures import NO_CONVERGENCE, NOT_FINITE, NOT_POSITIVE_DEFINITE, SINGULAR

_LOWER = _AS_GIVEN = 0
_COMPLEX_NAMES = {"syevd": "heevd", "orgqr": "ungqr"}


def _function(name: str, kind: str) -> str:
    return f"Z{_COMPLEX_NAMES.get(name, name)}" if kind == "c" else f"D{name}"


def _by_columns(a):
    made = allocate(a.shape[::-1], a.dtype, False).T
    made[...] = a
    return made


def _workspace(name, a, *operands):
    count = _nvidia.queued(_nvidia.workspace, constant(_function, name, a.dtype.kind), a, *operands) if a.size else 0
    return allocate(max(count, 1), a.dtype, False)


def _run(name, a, *operands):
    """Gives the array that will hold LAPACK's `info`."""
    info = allocate(1, np.int32, True)
    if a.size:
        _nvidia.queued(_nvidia.solve, constant(_function, name, a.dtype.kind), a, *operands, info)
    return info


def _factors(a):
    lu, n = _by_columns(a), len(a)
    pivots = allocate(n, np.int32, False)
    return lu, pivots, _run("getrf", lu, n, n, lu, n, _workspace("getrf", lu, n, n, lu, n), pivots)


def _solve(a, b, x):
    (lu, pivots, info), columns, n = _factors(a), _by_columns(b), len(a)
    if at(info, 0):
        return SINGULAR
    _run("getrs", columns, _AS_GIVEN, n, columns.shape[1], lu, n, pivots, columns, n)
    x[...] = columns
    return 0


def _inverse(a, x):
    return _solve(a, np.eye(len(a), dtype=a.dtype), x)


def _determinant(a, out):
    """With room for two results, they are the sign and the logarithm."""
    lu, pivots, _ = _factors(a)
    signed = tabulate(len(a), lambda i: at(lu, (i[0], i[0])) * select(at(pivots, i) == i[0] + 1, 1, -1))
    if len(out) == 1:
        out[0, 0] = signed.prod()
    else:
        sizes = np.abs(signed)
        out[0, 0], out[1, 0] = np.where(sizes == 0, 0, signed / sizes).prod(), np.log(sizes).sum()
    return 0


def _cholesky(a, out):
    factor, n = _by_columns(a), len(a)
    work = _workspace("potrf", factor, _LOWER, n, factor, n)
    info = _run("potrf", factor, _LOWER, n, factor, n, work, len(work))
    out[...] = np.tril(factor)
    return NOT_POSITIVE_DEFINITE if at(info, 0) else 0


def _eigh(a, values, vectors):
    if not np.isfinite(np.tril(a)).all():
        return NOT_FINITE
    matrix, found, n = _by_columns(a), allocate(len(a), np.float64, False), len(a)
    operands = vectors.size > 0, _LOWER, n, matrix, n, found
    work = _workspace("syevd", matrix, *operands)
    info = _run("syevd", matrix, *operands, work, len(work))
    values[:, 0], vectors[...] = found, matrix[:, : vectors.shape[1]]
    return NO_CONVERGENCE if at(info, 0) else 0


def _job(wanted, most):
    return ord("N") if wanted == 0 else ord("A") if wanted == most else ord("S")


def _svd(a, u, s, vh):
    """cuSOLVER takes no matrix that is wider than it is tall, so that is done as its transpose."""
    if not np.isfinite(a).all():
        return NOT_FINITE
    tall, left, right = (a, u, vh) if a.shape[0] >= a.shape[1] else (a.T, vh.T, u.T)
    matrix, (m, n) = _by_columns(tall), tall.shape
    own_left, own_right = _by_columns(np.eye(*left.shape, dtype=a.dtype)), _by_columns(np.eye(n, dtype=a.dtype))
    found, spare = allocate(n, np.float64, False), allocate(max(n, 1), np.float64, False)
    work, jobs = _workspace("gesvd", matrix, m, n), (_job(left.shape[1], m), _job(len(right), n))
    info = _run("gesvd", matrix, *jobs, m, n, matrix, m, found, own_left, m, own_right, n, work, len(work), spare)
    left[...], s[:, 0], right[...] = own_left, found, own_right[: len(right)]
    return NO_CONVERGENCE if at(info, 0) else 0


def _qr(a, q, r):
    (m, n), wanted = a.shape, q.shape[1]
    matrix, scales = allocate((max(n, wanted), m), a.dtype, True).T, allocate(max(min(m, n), 1), a.dtype, False)
    matrix[:, :n] = a
    work = _workspace("geqrf", matrix[:, :n], m, n, matrix, m)
    _run("geqrf", matrix[:, :n], m, n, matrix, m, scales, work, len(work))
    r[...] = np.triu(matrix[: len(r), :n])
    operands = m, wanted, min(m, n), matrix, m, scales
    work = _workspace("orgqr", matrix[:, :wanted], *operands)
    _run("orgqr", matrix[:, :wanted], *operands, work, len(work))
    q[...] = matrix[:, :wanted]
    return 0


_ROUTINES = {f"oxjit{each.__name__}": each for each in (_solve, _inverse, _determinant, _cholesky, _eigh, _svd, _qr)}


def in_place_of(routine: str) -> object:
    """None if cuSOLVER lacks it, or is not installed."""
    return _ROUTINES[routine] if routine in _ROUTINES and _nvidia.has_library("cusolver") else None

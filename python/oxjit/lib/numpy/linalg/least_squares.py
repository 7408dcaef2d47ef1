"""What is found by dropping small singular values, and the fitting and factoring of polynomials."""

import operator

import numpy as np
from numpy.linalg import LinAlgError

from oxjit._frontend.primitives import allocate, differentiation, held_constant, refuse
from oxjit.lib._arguments import conjugated
from oxjit.lib._changes import change
from oxjit.lib._register import implements
from oxjit.lib.numpy._precompiled import (
    adjoint,
    as_promised,
    in_double,
    matrices,
    narrowed,
    precompiled_product,
    real_dtype,
    result_dtype,
)
from oxjit.lib.numpy.linalg._perturbations import polynomial_roots, pseudo_inverse_factors, singular_values
from oxjit.lib.numpy.linalg.decompositions import thin_factors

_EPSILON = 2.0**-52


def _per_matrix(tolerance):
    return tolerance if np.ndim(tolerance) == 0 else np.asarray(tolerance)[..., None]


def _rounding_level(a):
    return max(a.shape[-2:]) * np.finfo(real_dtype(a.dtype)).eps


def _are_large(s, relative):
    """The singular values come largest first."""
    return s > _per_matrix(relative) * s[..., :1]


def _reciprocals(s, are_large):
    """Of the large values, with zero for the others."""
    return are_large / (s * are_large + ~are_large)


@implements(np.linalg.matrix_rank)
def matrix_rank(A, tol=None, hermitian=False, *, rtol=None):
    if tol is not None and rtol is not None:
        refuse("`tol` and `rtol` cannot both be given", "keep one of them")
    a = np.asarray(A)
    if a.ndim < 2:
        return int(a.any())
    s = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (s > _per_matrix(tol)).sum(-1)
    return _are_large(s, _rounding_level(a) if rtol is None else rtol).sum(-1)


@implements(np.linalg.pinv)
def pinv(a, rcond=None, hermitian=False, *, rtol=1e-15):
    a = matrices(as_promised(a, hermitian))
    wide = in_double(a)
    u, s, vh = thin_factors(wide)
    relative = rcond if rcond is not None else rtol if rtol is not None else _rounding_level(a)
    weights = _reciprocals(s, _are_large(s, relative))
    if differentiation() != "":
        right, left = pseudo_inverse_factors(change(wide), u, s, vh, weights)
        return narrowed(right @ left, a.dtype)
    return narrowed(precompiled_product(adjoint(vh), adjoint(u * weights[..., None, :])), a.dtype)


def _least_squares(a, b, rcond):
    """For matrices in double precision."""
    m, n = a.shape
    u, s, vh = thin_factors(a)
    are_large = _are_large(s, rcond if 0 < rcond < 1 else _EPSILON / 2)
    weights = _reciprocals(s, are_large)
    if differentiation() != "":
        moved = change(a)
        right, left = pseudo_inverse_factors(moved, u, s, vh, weights)
        x, s = right @ (left @ b), singular_values(moved, u, s, vh)
    else:
        x = precompiled_product(adjoint(vh), precompiled_product(adjoint(u), b) * weights[:, None])
    rank = are_large.sum()
    residuals = allocate(b.shape[1] if rank == n and m > n else 0, np.float64, False)
    if residuals.size:
        errors = precompiled_product(a, x) - b
        residuals[:] = (errors * conjugated(errors)).real.sum(0)
    return x, residuals, rank, s


@implements(np.linalg.lstsq)
def lstsq(a, b, rcond=None):
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        refuse(
            "`lstsq` takes a matrix, and a vector or a matrix", "solve one system at a time", b if a.ndim == 2 else a
        )
    if len(a) != len(b):
        raise LinAlgError(f"Incompatible dimensions: shapes {a.shape} and {b.shape}")
    dtype, rcond = result_dtype(a.dtype, b.dtype), _EPSILON * max(a.shape) if rcond is None else rcond
    columns = in_double(b[:, None] if b.ndim == 1 else b, dtype)
    x, residuals, rank, s = _least_squares(in_double(a, dtype), columns, rcond)
    return narrowed(x.ravel() if b.ndim == 1 else x, dtype), narrowed(residuals, dtype), rank, narrowed(s, dtype)


@implements(np.polyfit)
def polyfit(x, y, deg, rcond=None, full=False, w=None):
    x, y, count = np.asarray(x), np.asarray(y), operator.index(deg) + 1
    if x.ndim != 1:
        refuse("`polyfit` takes a vector for `x`", "flatten it with `.ravel()`", x)
    if count < 1:
        raise ValueError(f"expected deg >= 0, not {deg}")
    if len(x) == 0 or len(x) != len(y):
        raise TypeError(f"expected x and y to have one length, and not be empty: shapes {x.shape} and {y.shape}")
    if w is not None and np.shape(w) != x.shape:
        raise TypeError(f"expected w and x to have one shape, not {np.shape(w)} and {x.shape}")
    rcond, x = len(x) * np.finfo(real_dtype(x.dtype)).eps if rcond is None else rcond, in_double(x)
    # The weighted powers of `x`, scaled to length 1 so that none is lost beside the others.
    powers = allocate((count, len(x)), x.dtype, False)
    powers[-1] = 1.0 if w is None else np.asarray(w)
    for k in range(count - 2, -1, -1):
        powers[k] = powers[k + 1] * x
    lengths = np.linalg.norm(powers, axis=1)
    scaled, residuals, rank, s = lstsq(powers.T / lengths, y if w is None else (y.T * np.asarray(w)).T, rcond)
    coefficients = scaled / (lengths if y.ndim == 1 else lengths[:, None])
    return (coefficients, residuals, rank, s, rcond) if full else coefficients


@implements(np.roots)
def roots(p):
    p = np.atleast_1d(p)
    if p.ndim != 1:
        refuse("`roots` takes a vector of coefficients", "pass one polynomial at a time", p)
    if differentiation() != "":
        # The zeros that are dropped below have derivatives too.
        p = np.asarray(p, result_dtype(p.dtype))
        return polynomial_roots(p, held_constant(roots, p))
    first, last = 0, len(p) - 1
    while first < last and p[first] == 0:
        first += 1
    while first < last and p[last] == 0:
        last -= 1
    p, degree = np.asarray(p, result_dtype(p.dtype)), max(last - first, 0)
    companion = np.zeros((degree, degree), p.dtype)
    companion[:1] = -p[first + 1 : last + 1] / p[first : first + 1]
    for k in range(1, degree):
        companion[k, k - 1] = 1
    found = np.zeros(max(len(p) - 1 - first, 0), p.dtype)
    found[:degree] = np.linalg.eigvals(companion)
    return found

"""The QR, eigenvalue and singular value decompositions."""

from typing import Any, NamedTuple

import numpy as np

from oxjit._frontend.operations import operation
from oxjit._frontend.primitives import allocate, differentiation, held_constant, refuse
from oxjit.lib._changes import change, held
from oxjit.lib._register import implements
from oxjit.lib.numpy._failures import COMPLEX_EIGENVALUES, NO_CONVERGENCE, NOT_FINITE
from oxjit.lib.numpy._precompiled import adjoint, as_promised, in_double, matrices, narrowed, on_stacks, square_matrices
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.linalg import _perturbations

_ITERATIVE = (NOT_FINITE, NO_CONVERGENCE)


class QRResult(NamedTuple):
    Q: Any
    R: Any


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _new(like, *extents):
    return allocate((*like.shape[:-2], *extents), like.dtype, False)


def _new_reals(like, count):
    return allocate((*like.shape[:-2], count), np.float64, False)


@implements(np.linalg.qr)
def qr(a, mode="reduced"):
    if mode not in ("reduced", "complete", "r"):
        refuse("`mode` must be 'reduced', 'complete' or 'r'", "leave it out for the reduced form")
    return _qr(matrices(a), mode)


@operation("qr")
def _qr(a, mode):
    wide, (m, n) = in_double(a), a.shape[-2:]
    inner = m if mode == "complete" else min(m, n)
    q, r = _new(wide, m, 0 if mode == "r" else inner), _new(wide, inner, n)
    on_stacks("oxjit_qr", (), wide, q, r)
    return narrowed(r, a.dtype) if mode == "r" else QRResult(narrowed(q, a.dtype), narrowed(r, a.dtype))


@_qr.differentiated
def _differentiable_qr(a, mode):
    wide = in_double(a)
    factors = _perturbations.complete_qr_factors if mode == "complete" else _perturbations.qr_factors
    q, r = held_constant(lambda a: _qr(a, "complete" if mode == "complete" else "reduced"), wide)
    q, r = factors(change(wide), held(wide), q, r)
    return narrowed(r, a.dtype) if mode == "r" else QRResult(narrowed(q, a.dtype), narrowed(r, a.dtype))


def _eigen(routine, failures, a, is_hermitian, with_vectors):
    wide, n = in_double(a), a.shape[-1]
    values = _new_reals(wide, n) if is_hermitian else _new(wide, n)
    vectors = _new(wide, n, n if with_vectors else 0)
    on_stacks(routine, failures, wide, values[..., None], vectors)
    values = narrowed(values, a.dtype)
    return EigResult(values, narrowed(vectors, a.dtype)) if with_vectors else values


def _hermitian(a, triangle, with_vectors):
    if triangle not in ("L", "U", "l", "u"):
        refuse("`UPLO` must be 'L' or 'U'", "leave it out to read the lower triangle")
    a = square_matrices(a)
    return _hermitian_eigen(a if triangle in ("L", "l") else adjoint(a), with_vectors)


@operation("eigh")
def _hermitian_eigen(a, with_vectors):
    return _eigen("oxjit_eigh", _ITERATIVE, a, True, with_vectors)


@operation("eig")
def _general(a, with_vectors):
    return _eigen("oxjit_eig", (*_ITERATIVE, COMPLEX_EIGENVALUES), a, False, with_vectors)


def _differentiable_eigen(decompose, a, is_hermitian, with_vectors):
    wide = in_double(a)
    values, vectors = held_constant(lambda a: decompose(a, True), wide)
    moved = as_promised(change(wide), is_hermitian)
    found = _perturbations.eigenpairs(moved, values, vectors, is_hermitian, with_vectors)
    if with_vectors:
        return EigResult(narrowed(found[0], a.dtype), narrowed(found[1], a.dtype))
    return narrowed(found, a.dtype)


_hermitian_eigen.differentiated(lambda a, with_vectors: _differentiable_eigen(_hermitian_eigen, a, True, with_vectors))
_general.differentiated(lambda a, with_vectors: _differentiable_eigen(_general, a, False, with_vectors))


@implements(np.linalg.eigh)
def eigh(a, UPLO="L"):
    return _hermitian(a, UPLO, True)


@implements(np.linalg.eigvalsh)
def eigvalsh(a, UPLO="L"):
    return _hermitian(a, UPLO, False)


@implements(np.linalg.eig)
def eig(a):
    return _general(square_matrices(a), True)


@implements(np.linalg.eigvals)
def eigvals(a):
    return _general(square_matrices(a), False)


@operation("svd")
def singular_factors(wide, left, right):
    """The decomposition of a stack in double precision, with this many vectors on each side."""
    m, n = wide.shape[-2:]
    u, s, vh = _new(wide, m, left), _new_reals(wide, min(m, n)), _new(wide, right, n)
    on_stacks("oxjit_svd", _ITERATIVE, wide, u, s[..., None], vh)
    return u, s, vh


@singular_factors.differentiated
def _differentiable_singular_factors(wide, left, right):
    return _perturbations.singular_factors(change(wide), *held_constant(singular_factors, wide, left, right))


def thin_factors(wide):
    """These count as constants in a derivative."""
    if differentiation() != "":
        return held_constant(thin_factors, wide)
    size = min(wide.shape[-2:])
    return singular_factors(wide, size, size)


@implements(numpy_function("linalg.svdvals"))
def svdvals(x):
    x = matrices(x)
    wide = in_double(x)
    if differentiation() != "":
        return narrowed(_perturbations.singular_values(change(wide), *thin_factors(wide)), x.dtype)
    return narrowed(singular_factors(wide, 0, 0)[1], x.dtype)


@implements(np.linalg.svd)
def svd(a, full_matrices=True, compute_uv=True, hermitian=False):
    a = as_promised(a, hermitian)
    if not compute_uv:
        return svdvals(a)
    a = matrices(a)
    m, n = a.shape[-2:]
    u, s, vh = singular_factors(in_double(a), m if full_matrices else min(m, n), n if full_matrices else min(m, n))
    return SVDResult(narrowed(u, a.dtype), narrowed(s, a.dtype), narrowed(vh, a.dtype))

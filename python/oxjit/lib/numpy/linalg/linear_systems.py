"""Solutions, inverses, determinants and Cholesky factors of square matrices."""

from typing import Any, NamedTuple

import numpy as np

from oxjit._frontend.operations import operation
from oxjit._frontend.primitives import allocate, broadcast_shapes, broadcast_to, held_constant, map_elements, refuse
from oxjit.lib._register import implements
from oxjit.lib.numpy._failures import NOT_POSITIVE_DEFINITE, SINGULAR
from oxjit.lib.numpy._precompiled import in_double, narrowed, on_stacks, result_dtype, square_matrices
from oxjit.lib.numpy.linalg import _derivatives, _perturbations


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


@implements(np.linalg.solve)
def solve(a, b):
    a, right = square_matrices(a), np.asarray(b)
    if right.ndim == 0:
        refuse("`solve` takes a vector or matrices on its right", "wrap the number in `np.array([...])`", b)
    columns = right[:, None] if right.ndim == 1 else right
    if columns.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: a matrix of shape {a.shape} does not fit a right-hand side of shape {right.shape}")
    return _solve(a, right)


@operation("solve")
def _solve(a, right):
    columns = right[:, None] if right.ndim == 1 else right
    dtype, stack = result_dtype(a.dtype, right.dtype), broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    a = broadcast_to(in_double(a, dtype), (*stack, *a.shape[-2:]))
    columns = broadcast_to(in_double(columns, dtype), (*stack, *columns.shape[-2:]))
    x = allocate(columns.shape[:-1] if right.ndim == 1 else columns.shape, a.dtype, False)
    on_stacks("oxjit_solve", (SINGULAR,), a, columns, x[..., None] if right.ndim == 1 else x)
    return narrowed(x, dtype)


def _same_shaped(routine, failure, a):
    wide = in_double(a)
    out = allocate(a.shape, wide.dtype, False)
    on_stacks(routine, (failure,), wide, out)
    return narrowed(out, a.dtype)


@operation("inverse")
def _inverse(a):
    return _same_shaped("oxjit_inverse", SINGULAR, a)


@implements(np.linalg.inv)
def inv(a):
    return _inverse(square_matrices(a))


@operation("cholesky")
def _lower_factor(a):
    return _same_shaped("oxjit_cholesky", NOT_POSITIVE_DEFINITE, a)


@implements(np.linalg.cholesky)
def cholesky(a, *, upper=False):
    a = square_matrices(a)
    lower = _lower_factor(a.mT if upper else a)
    return lower.mT.copy() if upper else lower


@implements(np.linalg.det)
def det(a):
    return _determinant(square_matrices(a))


@operation("determinant")
def _determinant(a):
    wide = in_double(a)
    out = allocate(a.shape[:-2], wide.dtype, False)
    on_stacks("oxjit_determinant", (), wide, out[..., None, None])
    return narrowed(out[()] if out.ndim == 0 else out, a.dtype)


@implements(np.linalg.slogdet)
def slogdet(a):
    return _log_determinant(square_matrices(a))


@operation("log_determinant")
def _log_determinant(a):
    wide = in_double(a)
    out = allocate((2, *a.shape[:-2]), wide.dtype, False)
    on_stacks("oxjit_determinant", (), wide, np.moveaxis(out, 0, -1)[..., None])
    return SlogdetResult(narrowed(out[0], a.dtype), narrowed(map_elements(lambda z: z.real, out[1]), a.dtype))


_solve.differentiated(_derivatives.solution)
_inverse.differentiated(_derivatives.inverse)
_lower_factor.differentiated(_derivatives.lower_factor)


@_determinant.differentiated
def _differentiable_determinant(a):
    wide = in_double(a)
    return narrowed(_perturbations.determinant(wide, held_constant(_determinant, wide)), a.dtype)


@_log_determinant.differentiated
def _differentiable_log_determinant(a):
    sign, logarithm = held_constant(_log_determinant, a)
    change = _derivatives.change_of_log_determinant(a, _derivatives.fixed_inverse(a))
    return SlogdetResult(sign * np.exp(1j * change.imag) if a.dtype.kind == "c" else sign, logarithm + change.real)

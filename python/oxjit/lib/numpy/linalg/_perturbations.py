"""How the decompositions move when a stack of matrices in double precision does.

Each function takes the routine's factors as constants, and `moved`, which is zero with the matrices' derivatives. As in
`_derivatives`, each step makes one more order exact. What the matrix leaves open does not turn: the phase of a complex
vector, and the basis of a complement.
"""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import allocate, at, held_constant, indices, map_elements, select, tabulate
from oxjit.lib._arguments import conjugated
from oxjit.lib._changes import change, order, steep
from oxjit.lib.numpy._precompiled import adjoint, on_stacks
from oxjit.lib.numpy.linalg._derivatives import change_of_log_determinant, cholesky_of_near_identity, fixed_inverse

#: For each row of a matrix, the relative size of what may be only rounding.
_ROUNDING = 2.0**-50


def _column_products(a, b):
    return (conjugated(a) * b).sum(-2)


def _unit_columns(fixed, shift):
    growth = _column_products(2 * fixed + shift, shift).real
    return (fixed + shift) / np.sqrt(1 + growth)[..., None, :]


def _reciprocal_gaps(values, others, is_wanted):
    """`1 / (values[j] - others[i])` at `[i, j]`. It is infinite at a tie, and zero where it is not wanted."""
    ties = _ROUNDING * values.shape[-1] * np.abs(values).max(-1, initial=0.0, keepdims=True)

    def element(index):
        stack, (i, j) = index[:-2], index[-2:]
        gap = at(values, (*stack, j)) - at(others, (*stack, i))
        return select(is_wanted(index), select(abs(gap) <= at(ties, (*stack, 0)), np.inf, 1 / gap), 0)

    return tabulate((*others.shape, values.shape[-1]), element)


def _scaled(zeros, factors):
    return map_elements(lambda zero, factor: zero * factor if np.isfinite(factor) else steep(zero), zeros, factors)


def _condition(a, inverse):
    """A measure that the scales of the columns do not change."""
    return (np.abs(a).max(0, initial=0.0) * np.abs(inverse).max(1, initial=0.0)).sum()


def _inverses(a):
    """With ones for a matrix that has none, and a factor for each matrix, which is then infinite."""
    inverses, factors = allocate(a.shape, a.dtype, False), np.ones((*a.shape[:-2], 1, 1))
    for index in indices(a.shape[:-2]):
        matrix, inverse = a[(*index, ...)], inverses[(*index, ...)]
        if on_stacks("oxjit_inverse", (), matrix, inverse) != 0 or not _condition(matrix, inverse) * _ROUNDING < 0.25:
            inverse[...], factors[(*index, 0, 0)] = 1, np.inf
    return inverses, factors


def _completed(fixed, leading):
    """The orthonormal columns `fixed`, of which the first have moved to `leading`. The rest give way to those."""
    count = leading.shape[-1]
    whole = fixed.copy()
    whole[..., :count] = leading
    if count < fixed.shape[-1]:
        rest = fixed[..., count:]
        overlap = adjoint(leading - fixed[..., :count]) @ rest
        term = rest - leading @ overlap
        whole[..., count:] = term
        # The series for the inverse square root of the columns' inner products.
        for k in literal_unroll(range(1, order() // 2 + 1)):
            term = (term @ adjoint(overlap)) @ overlap * (1 - 0.5 / k)
            whole[..., count:] += term
    return whole


def eigenpairs(moved, values, vectors, is_hermitian, with_vectors):
    if is_hermitian:
        duals = vectors
    else:
        inverses, factors = held_constant(_inverses, vectors)
        duals, moved = adjoint(inverses), _scaled(moved, factors)
    pushed = moved @ vectors
    rise = _column_products(duals, pushed)
    steps = order() if with_vectors else order() - 1
    if steps:
        gaps = held_constant(lambda w: _reciprocal_gaps(w, w, lambda index: index[-2] != index[-1]), values)
        shift = vectors @ _scaled(adjoint(duals) @ pushed, gaps)
    for step in literal_unroll(range(1, order())):
        pushed = moved @ (vectors + shift)
        rise = _column_products(duals, pushed)
        if step < steps:
            shift = vectors @ _scaled(adjoint(duals) @ (pushed - shift * rise[..., None, :]), gaps)
    values = values + (rise.real if is_hermitian else rise)
    return (values, _unit_columns(vectors, shift)) if with_vectors else values


def _singular_gaps(s, is_complex, is_wanted):
    """The reciprocals of the values' differences, of their sums, and of themselves."""
    differences = _reciprocal_gaps(s, s, lambda index: is_wanted(index) & (index[-2] != index[-1]))
    sums = _reciprocal_gaps(s, -s, lambda index: is_wanted(index) & (is_complex | (index[-2] != index[-1])))
    return differences, sums, _reciprocal_gaps(s, np.zeros((*s.shape[:-1], 1)), lambda index: True)


def _singular_shifts(u, v, gaps, on_u, on_v):
    """How far the vectors give way to a push on each. The pairs `(u, v)` and `(u, -v)` act as eigenvectors."""
    within_u, within_v = adjoint(u) @ on_u, adjoint(v) @ on_v
    together, apart = _scaled((within_u + within_v) / 2, gaps[0]), _scaled((within_u - within_v) / 2, gaps[1])

    def shift(vectors, mixing, push, within):
        is_tall = vectors.shape[-2] > vectors.shape[-1]
        outward = np.where(is_tall, gaps[2], 0.0)
        return vectors @ (mixing - _scaled(within, outward)) + _scaled(push, outward)

    return shift(u, together + apart, on_u, within_u), shift(v, together - apart, on_v, within_v)


def _singular_triples(moved, u, s, v, with_vectors):
    on_u = moved @ v
    rise = _column_products(u, on_u).real
    steps = order() if with_vectors else order() - 1
    if steps:
        gaps = held_constant(lambda s: _singular_gaps(s, u.dtype.kind == "c", lambda index: True), s)
        du, dv = _singular_shifts(u, v, gaps, on_u, adjoint(moved) @ u)
    for step in literal_unroll(range(1, order())):
        on_u, on_v = moved @ (v + dv), adjoint(moved) @ (u + du)
        rise = (_column_products(u, on_u) + _column_products(v, on_v)).real / 2
        if step < steps:
            du, dv = _singular_shifts(u, v, gaps, on_u - du * rise[..., None, :], on_v - dv * rise[..., None, :])
    return (_unit_columns(u, du), s + rise, _unit_columns(v, dv)) if with_vectors else s + rise


def singular_values(moved, u, s, vh):
    return _singular_triples(moved, u, s, adjoint(vh), False)


def singular_factors(moved, u, s, vh):
    count, v = s.shape[-1], adjoint(vh).copy()
    left, values, right = _singular_triples(moved, u[..., :count].copy(), s, v[..., :count].copy(), True)
    return _completed(u, left), values, adjoint(_completed(v, right)).copy()


def _inverse_gaps(s, weights):
    def is_wanted(index):
        return (at(weights, index[:-1]) == 0) & (at(weights, (*index[:-2], index[-1])) != 0)

    differences, sums, _ = _singular_gaps(s, False, is_wanted)
    return differences, sums, weights[..., None, :]


def pseudo_inverse_factors(moved, u, s, vh, weights):
    """`right` and `left`, where the inverse is `right @ left`. The `weights` are `1 / s`, or zero for what is dropped.

    It follows the spaces that the kept vectors span, and not each vector, so the kept values may be equal.
    """
    v, gaps, are_kept = adjoint(vh), held_constant(_inverse_gaps, s, weights), (weights != 0)[..., None, :]
    kept_u, kept_v = u * are_kept, v * are_kept

    def shifts(on_u, on_v):
        return _singular_shifts(u, v, gaps, on_u, on_v)

    on_u = moved @ kept_v
    core = adjoint(kept_u) @ on_u
    du, dv = shifts(on_u, adjoint(moved) @ kept_u)
    for _ in literal_unroll(range(1, order())):
        on_u, on_v = moved @ (kept_v + dv), adjoint(moved) @ (kept_u + du)
        core = adjoint(kept_u) @ on_u
        du, dv = shifts(on_u - du @ core, on_v - dv @ (adjoint(kept_v) @ on_v))
    # Between the two spaces the matrix is `diag(s) + core`, and the left basis has the inner products `1 + du* du`.
    right, left = (kept_v + dv) * weights[..., None, :], adjoint(kept_u + du)
    for _ in literal_unroll(range(order())):
        right = (kept_v + dv - right @ core) * weights[..., None, :]
    for _ in literal_unroll(range(order() // 2)):
        left = adjoint(kept_u + du) - (adjoint(du) @ du) @ left
    return right, left


def qr_factors(moved, fixed, q, r):
    """The leading columns, seen through the inverse of `r`, are nearly orthonormal. A Cholesky factor makes them so."""
    count = min(moved.shape[-2:])
    thin = q[..., :count].copy()
    inverses, factors = held_constant(_inverses, r[..., :count, :count])
    pushed = _scaled(moved[..., :count], factors) @ inverses
    overlap = adjoint(thin if order() == 1 else thin + pushed / 2) @ pushed
    excess = adjoint(cholesky_of_near_identity(overlap + adjoint(overlap)))
    shift = pushed - thin @ excess
    for _ in literal_unroll(range(1, order())):
        shift = pushed - (thin + shift) @ excess
    upper = r.copy()
    upper[..., :count, :] += np.triu(adjoint(shift) @ fixed + adjoint(thin if order() == 1 else thin + shift) @ moved)
    return thin + shift, upper


def complete_qr_factors(moved, fixed, q, r):
    leading, upper = qr_factors(moved, fixed, q, r)
    return _completed(q, leading), upper


def _cofactors(a):
    """The singular vectors, and at `[i, j]` the determinant with those singular values left out."""
    u, s, vh = np.linalg.svd(np.where(np.isfinite(a), a, 0))
    phases = np.where(np.isfinite(a).all((-2, -1)), np.linalg.det(u) * np.linalg.det(vh), np.nan)

    def element(index):
        product = at(phases, index[:-2])
        for k in range(s.shape[-1]):
            product *= select((k == index[-2]) | (k == index[-1]), 1.0, at(s, (*index[:-2], k)))
        return product

    return adjoint(u), adjoint(vh), tabulate(a.shape, element)


def determinant(a, value):
    """A singular matrix is diagonal between its singular vectors, where its minors give two derivatives."""
    if order() > 2:
        return value * np.exp(change_of_log_determinant(a, fixed_inverse(a)))
    inverses, factors = held_constant(_inverses, a)
    if np.isfinite(factors).all():
        return value * np.exp(change_of_log_determinant(a, inverses))
    left, right, cofactors = held_constant(_cofactors, a)
    moved = left @ change(a) @ right
    diagonal = np.diagonal(moved, 0, -2, -1)
    value = value + (np.diagonal(cofactors, 0, -2, -1) * diagonal).sum(-1)
    if order() == 1:
        return value
    return value + (cofactors * (diagonal[..., None] * diagonal[..., None, :] - moved * moved.mT)).sum((-2, -1)) / 2


def polynomial_roots(p, roots):
    """By Newton's method, with constant slopes."""
    factors, found = held_constant(lambda p, roots: -1 / np.polyval(np.polyder(p), roots), p, roots), roots
    for _ in literal_unroll(range(order())):
        found = found + _scaled(change(np.polyval(p, found)), factors)
    return found

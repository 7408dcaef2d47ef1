"""Norms of vectors and matrices, and condition numbers."""

import numpy as np

from oxjit._frontend.primitives import allocate, apply, differentiation, refuse, tabulate
from oxjit.lib._arguments import is_constant, kind_of
from oxjit.lib._axes import reduce_along, with_axes
from oxjit.lib._register import implements
from oxjit.lib.numpy._failures import SINGULAR
from oxjit.lib.numpy._precompiled import in_double, matrices, on_stacks, real_dtype, square_matrices
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.reductions.basic import fold


def _size(x):
    return apply("abs", np.complex128(x) if x.dtype.kind == "c" else np.float64(x))


def _squared_size(x):
    if x.dtype.kind == "c":
        return _squared_size(x.real) + _squared_size(x.imag)
    return np.float64(x) * np.float64(x)


def _sum_of(a, term):
    return fold(a, "add", np.float64(0), term)


def _length(a):
    return apply("sqrt", _sum_of(a, _squared_size))


def _extreme_size(a, is_largest):
    if is_largest:
        return fold(a, "maximum", np.float64(0), _size)
    if a.size == 0:
        raise ValueError("zero-size array to reduction operation minimum which has no identity")
    return fold(a, "minimum", np.float64(np.inf), _size)


def _of_vector(a, ord):
    if ord is not None and kind_of(ord) != "scalar":
        refuse("the order of a vector's norm must be a number", "use 1, 2 or `np.inf`", ord)
    may_vary = differentiation() != "" and not is_constant(ord)
    if ord is None or (not may_vary and ord == 2):
        return _length(a)
    if not may_vary and ord == 1:
        return _sum_of(a, _size)
    if ord == np.inf or ord == -np.inf:
        return _extreme_size(a, ord > 0)
    if ord == 0:
        return _sum_of(a, lambda x: x != 0)
    power = np.float64(ord)
    return apply("pow", _sum_of(a, lambda x: apply("pow", _size(x), power)), apply("truediv", 1.0, power))


def _of_matrix(a, ord):
    if kind_of(ord) != "scalar":
        if ord not in (None, "fro", "f", "nuc"):
            refuse("the order of a matrix's norm must be a number, 'fro' or 'nuc'", "leave it out for 'fro'", ord)
        return _sum_of(np.linalg.svd(a, compute_uv=False), _size) if ord == "nuc" else _length(a)
    if ord == 2 or ord == -2:
        return _extreme_size(np.linalg.svd(a, compute_uv=False), ord > 0)
    if ord == 1 or ord == -1:
        return _extreme_size(_row_sums(a.T), ord > 0)
    if ord == np.inf or ord == -np.inf:
        return _extreme_size(_row_sums(a), ord > 0)
    raise ValueError(f"Invalid norm order for matrices: {ord}")


def _row_sums(a):
    return tabulate(len(a), lambda index: _sum_of(a[index[0]], _size))


def _measured(a, axis, keepdims, measure):
    return reduce_along(a, axis, keepdims, lambda part: real_dtype(a.dtype)(measure(part)))


@implements(numpy_function("linalg.vector_norm"))
def vector_norm(x, *, axis=None, keepdims=False, ord=2):
    return _measured(np.asarray(x), axis, keepdims, lambda part: _of_vector(part, ord))


@implements(numpy_function("linalg.matrix_norm"))
def matrix_norm(x, *, keepdims=False, ord="fro"):
    return norm(matrices(x), ord, (-2, -1), keepdims)


@implements(np.linalg.norm)
def norm(x, ord=None, axis=None, keepdims=False):
    a = np.asarray(x)
    if ord is None and axis is None:
        return _measured(a, None, keepdims, _length)

    def along(axes):
        if len(axes) == 1:
            return _measured(a, axes, keepdims, lambda part: _of_vector(part, ord))
        if len(axes) != 2:
            refuse("a norm of a given order goes along one axis or two", "name them with `axis=`", x)
        is_turned = a.ndim == 2 and axes[0] == 1
        return _measured(a, axes, keepdims, lambda part: _of_matrix(part.T if is_turned else part, ord))

    return with_axes(axis, a.ndim, along)


def _condition(a, p):
    if p is None or p == 2 or p == -2:
        s = np.linalg.svd(a, compute_uv=False)
        ratio = np.float64(apply("truediv", s[-1], s[0]) if p == -2 else apply("truediv", s[0], s[-1]))
    else:
        wide = in_double(square_matrices(a))
        inverse = allocate(a.shape, wide.dtype, False)
        is_singular = on_stacks("oxjit_inverse", (), wide, inverse) == SINGULAR
        if is_singular:
            size = np.float64(np.inf)
        else:
            size = _of_matrix(inverse if differentiation() == "" else np.linalg.inv(wide), p)
        ratio = _of_matrix(wide, p) * size
    return np.float64(np.inf) if ratio != ratio and not np.isnan(a).any() else ratio


@implements(np.linalg.cond)
def cond(x, p=None):
    a = matrices(x)
    if 0 in a.shape[-2:]:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    return _measured(a, (-2, -1), False, lambda part: _condition(part, p))

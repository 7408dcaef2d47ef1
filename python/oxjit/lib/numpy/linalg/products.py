"""Products of vectors, matrices and stacks of matrices."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    apply,
    at,
    broadcast_shapes,
    broadcast_to,
    common_dtype,
    differentiation,
    independent,
    is_expression,
    read_only,
    refuse,
    restride,
    select,
    tabulate,
    with_rule,
)
from oxjit.lib._arguments import as_dtype, as_operand, at_least_single, axes_last, conjugated, deliver, kind_of
from oxjit.lib._register import implements
from oxjit.lib.numpy._precompiled import precompiled_product, precompiled_vector_product
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.linalg._cublas import library_product
from oxjit.lib.numpy.linalg._tiled import fills_tiles, tiled_product

#: Up to this many multiplications for each matrix, a product is done before the precompiled routine has begun.
_SMALL_PRODUCT = 100
#: A matrix of this many elements times a vector is worth threads, unless a side is shorter than `_LEAST_SIDE`.
_LARGE_MATRIX, _LEAST_SIDE = 2**18, 16
_ZERO_OF_FLOAT32, _ZERO_OF_FLOAT64 = np.frombuffer(bytes(4), np.float32), np.frombuffer(bytes(8), np.float64)


def reshaped(a, shape):
    """The elements in C order, in another shape of the same size."""
    return restride(np.asarray(a, None, "C"), a.dtype, 0, shape, "C")


def _flat(a):
    return a if a.ndim == 1 else reshaped(a, (a.size,))


def _sum_of_products(a, b, terms, total):
    dtype = total.dtype
    for index in independent((terms,)):
        total = apply("add", total, apply("mul", dtype(at(a, index)), dtype(at(b, index))))
    return total


def inner_product(a, b, dtype):
    """The sum of the products of two vectors of one length."""
    return dtype(_sum_of_products(a, b, len(a), at_least_single(dtype)(0)))


def _row_by_row(a, vector, dtype):
    if a.ndim == 1:
        return inner_product(a, vector, dtype)
    return tabulate(a.shape[:-1], lambda index: inner_product(a[(*index, ...)], vector, dtype))


@operation("vector_product")
def _along_rows(a, vector, dtype, may_fuse):
    """The inner product of a vector with each row of an array. One that `may_fuse` need never be stored."""
    return _row_by_row(a, vector, dtype)


@_along_rows.form(Placement.HOST)
def _along_rows_on_threads(a, vector, dtype, may_fuse):
    if a.ndim != 2 or dtype.kind != "f" or a.dtype != at_least_single(dtype) or a.dtype != dtype or may_fuse:
        return _row_by_row(a, vector, dtype)
    (rows, depth), (down, across) = a.shape, a.strides
    is_large = (a.size >= _LARGE_MATRIX) & (min(rows, depth) >= _LEAST_SIDE) & (min(down, across) == a.itemsize)
    zero = _ZERO_OF_FLOAT32 if dtype == np.float32 else _ZERO_OF_FLOAT64
    ready = read_only(precompiled_vector_product(a, np.asarray(vector, dtype))) if is_large else zero
    # One map with no branch serves both sizes, so that a small product still fuses, and is interchanged or jammed.
    step, terms = np.int64(is_large), select(is_large, 0, depth)
    return tabulate((rows,), lambda i: _sum_of_products(a[(*i, ...)], vector, terms, at(ready, i[0] * step)))


_along_rows.differentiated(_along_rows.general)


def _columns(b):
    """The view in which the axis that a product sums over is last."""
    return b if b.ndim == 1 else axes_last(b, (b.ndim - 2,))


def _by_inner_products(a, b, dtype):
    shape, columns = (*a.shape[:-1], b.shape[-1]), _columns(b)
    return tabulate(shape, lambda i: inner_product(a[(*i[:-1], ...)], columns[(*i[:-2], i[-1], ...)], dtype))


@operation("matrix_product")
def matrix_product(a, b, dtype):
    """The products of two stacks of matrices. The stacks have one shape, and the inner extents agree."""
    return _by_inner_products(a, b, dtype)


@matrix_product.form(Placement.HOST)
def _product_by_routine(a, b, dtype):
    if dtype.kind in "fc" and a.shape[-2] * a.shape[-1] * b.shape[-1] > _SMALL_PRODUCT:
        wide = at_least_single(dtype)
        return np.asarray(precompiled_product(np.asarray(a, wide), np.asarray(b, wide)), dtype)
    return _by_inner_products(a, b, dtype)


@matrix_product.differentiated
def _differentiable_product(a, b, dtype):
    """A rule serves only reverse mode, and only once."""
    if differentiation() != "r" or a.dtype != b.dtype or a.dtype != dtype or dtype.kind not in "fc":
        return _by_inner_products(a, b, dtype)
    return with_rule(lambda pair: (pair[0] @ pair[1], pair), _cotangents_of_product, (a, b))


def _cotangents_of_product(pair, cotangent):
    return cotangent @ conjugated(pair[1]).mT, conjugated(pair[0]).mT @ cotangent


@matrix_product.form(Placement.BESIDE_GPU)
def _product_on_a_gpu(a, b, dtype):
    if at_least_single(dtype) != dtype:
        return matrix_product(a.astype(np.float32), b.astype(np.float32), np.dtype(np.float32)).astype(dtype)
    out = allocate((*a.shape[:-1], b.shape[-1]), dtype, False)
    if dtype.kind in "fc" and library_product(a, b, out):
        return out
    if dtype.kind != "b" and fills_tiles(a, b):
        tiled_product(a, b, out)
    else:
        out[...] = _by_inner_products(a, b, dtype)
    return out


def _check_aligned(name, a, b, a_axis, b_axis):
    if a.shape[a_axis] != b.shape[b_axis]:
        raise ValueError(
            f"{name}: shapes {a.shape} and {b.shape} not aligned: "
            f"{a.shape[a_axis]} (dim {a_axis}) != {b.shape[b_axis]} (dim {b_axis})"
        )


def _product(name, a, b, dtype):
    _check_aligned(name, a, b, a.ndim - 1, max(b.ndim - 2, 0))
    if b.ndim == 1:
        return _along_rows(a, b, dtype, is_expression(a))
    if a.ndim == 1:
        return _along_rows(_columns(b), a, dtype, is_expression(b))
    if a.ndim == 2 and b.ndim == 2:
        return matrix_product(a, b, dtype)
    stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return matrix_product(broadcast_to(a, (*stack, *a.shape[-2:])), broadcast_to(b, (*stack, *b.shape[-2:])), dtype)


@implements(np.matmul, numpy_function("linalg.matmul"), operator.matmul)
def matmul(x1, x2, out=None, *, dtype=None):
    a, b = np.asarray(x1), np.asarray(x2)
    if a.ndim == 0 or b.ndim == 0:
        refuse("a matrix product takes arrays of one or more dimensions", "scale with `*`", x1 if a.ndim == 0 else x2)
    return deliver(_product("matmul", a, b, as_dtype(dtype, common_dtype(a, b))), out)


@implements(operator.imatmul)
def imatmul(a, b):
    if kind_of(a) != "array":
        return matmul(a, b)
    if np.ndim(b) < 2:
        refuse("`@=` needs a matrix on its right", "write `a = a @ b`", b)
    result = matmul(a, b)
    if result.ndim != a.ndim or result.shape != a.shape:
        raise ValueError(f"`@=` cannot store a product of shape {result.shape} in an array of shape {a.shape}")
    return deliver(result, a)


def size_of(shape):
    return 1 if not shape else shape[0] * size_of(shape[1:])


def contracted(a, b, count):
    """Sums over the last `count` axes of `a` and the first of `b`, whose extents agree."""
    kept_a, kept_b, summed = a.shape[: a.ndim - count], b.shape[count:], size_of(b.shape[:count])
    a = _grouped(a, (size_of(kept_a), summed) if kept_a else (summed,), count == 1)
    b = _grouped(b, (summed, size_of(kept_b)) if kept_b else (summed,), count == 1)
    result = _product("dot", a, b, common_dtype(a, b))
    return result if len(kept_a) < 2 and len(kept_b) < 2 else reshaped(result, (*kept_a, *kept_b))


def _grouped(a, shape, has_one_summed_axis):
    return a if has_one_summed_axis and a.ndim == len(shape) else reshaped(a, shape)


def _scaled(a, b):
    """Unlike a ufunc, a product takes a Python number as int64 or float64."""
    return np.multiply(a, b, dtype=common_dtype(a.dtype, b.dtype))


@implements(np.dot, method="dot", on=types.Array)
def dot(a, b, out=None):
    a, b = as_operand(a), as_operand(b)
    if a.ndim == 0 or b.ndim == 0:
        return deliver(_scaled(a, b), out)
    if min(a.ndim, b.ndim) == 1 or b.ndim == 2 and a.ndim == 2:
        result = _product("dot", a, b, common_dtype(a, b))
    else:
        _check_aligned("dot", a, b, a.ndim - 1, b.ndim - 2)
        result = contracted(a, axes_last(b, (*range(b.ndim - 2), b.ndim - 1)), 1)
    if out is not None and np.shape(out) != np.shape(result):
        raise ValueError(f"dot: `out` has the shape {np.shape(out)}, but the product has {np.shape(result)}")
    return deliver(result, out)


@implements(np.inner)
def inner(a, b):
    a, b = as_operand(a), as_operand(b)
    if a.ndim == 0 or b.ndim == 0:
        return _scaled(a, b)
    _check_aligned("inner", a, b, a.ndim - 1, b.ndim - 1)
    if b.ndim == 1:
        return _along_rows(a, b, common_dtype(a, b), is_expression(a))
    return contracted(a, axes_last(b, tuple(range(b.ndim - 1))), 1)


@implements(np.vdot)
def vdot(a, b):
    a, b = np.asarray(a), np.asarray(b)
    if a.size != b.size:
        raise ValueError(f"vdot: shapes {a.shape} and {b.shape} have different sizes")
    return _along_rows(conjugated(_flat(a)), _flat(b), common_dtype(a, b), True)


@implements(np.outer, numpy_function("linalg.outer"))
def outer(a, b, out=None):
    a, b = _flat(np.asarray(a)), _flat(np.asarray(b))
    return deliver(np.multiply(a[:, None], b), out)

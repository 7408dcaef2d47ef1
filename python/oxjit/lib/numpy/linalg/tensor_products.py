"""Products over chosen axes, repeated products, and Kronecker and cross products."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend.operations import operation
from oxjit._frontend.primitives import (
    apply,
    at,
    broadcast_shapes,
    broadcast_to,
    common_dtype,
    permuted,
    refuse,
    select,
    tabulate,
)
from oxjit.lib._arguments import always_array, axes_last, conjugated, deliver, is_constant, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import integers, mapped, tuple_of
from oxjit.lib.numpy._precompiled import square_matrices
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.linalg.products import contracted, inner_product, matrix_product, reshaped


def _axes_first(a, axes):
    kept = a.ndim - len(axes)
    return permuted(axes_last(a, axes), (*range(kept, a.ndim), *range(kept)))


@implements(np.tensordot, numpy_function("linalg.tensordot"))
def tensordot(a, b, axes=2):
    a, b = np.asarray(a), np.asarray(b)
    if kind_of(axes) == "scalar":
        if not is_constant(axes):
            refuse("the number of axes to sum over must be a constant", "write it in the call", axes)
        return tensordot(a, b, (tuple(range(-axes, 0)), tuple(range(axes))))

    def over(of_a, of_b):
        if len(of_a) != len(of_b):
            refuse("`axes` must name as many axes of one array as of the other", "pair each axis with another")
        left, right = axes_last(a, of_a), _axes_first(b, of_b)
        if left.shape[a.ndim - len(of_a) :] != right.shape[: len(of_b)]:
            raise ValueError(f"shape-mismatch for sum: axes {of_a} of {a.shape} and axes {of_b} of {b.shape}")
        return always_array(contracted(left, right, len(of_a)))

    first, second = axes
    return with_axes(
        integers(first), a.ndim, lambda of_a: with_axes(integers(second), b.ndim, lambda of_b: over(of_a, of_b))
    )


@implements(numpy_function("vecdot"), numpy_function("linalg.vecdot"))
def vecdot(x1, x2, out=None, *, axis=-1):
    a, b = np.moveaxis(conjugated(np.asarray(x1)), axis, -1), np.moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: the vectors have the lengths {a.shape[-1]} and {b.shape[-1]}")
    shape, dtype = broadcast_shapes(a.shape, b.shape), common_dtype(a, b)
    if len(shape) == 1:
        return deliver(_row_products(a, b, dtype), out)
    return deliver(_row_products(broadcast_to(a, shape), broadcast_to(b, shape), dtype), out)


@operation("row_products")
def _row_products(a, b, dtype):
    """The inner products of corresponding rows, in two arrays of one shape."""
    if a.ndim == 1:
        return inner_product(a, b, dtype)
    return tabulate(a.shape[:-1], lambda i: inner_product(a[(*i, ...)], b[(*i, ...)], dtype))


@implements(np.trace, method="trace", on=types.Array)
def trace(a, offset=0, axis1=0, axis2=1, dtype=None, out=None):
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


@implements(numpy_function("linalg.trace"))
def trace_of_matrices(x, *, offset=0, dtype=None):
    return trace(x, offset, -2, -1, dtype)


@implements(numpy_function("linalg.diagonal"))
def diagonal_of_matrices(x, *, offset=0):
    return np.diagonal(x, offset, -2, -1)


@implements(np.kron)
def kron(a, b):
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return np.multiply(a, b, dtype=common_dtype(a.dtype, b.dtype))
    ndim = max(a.ndim, b.ndim)
    a, b = a[(None,) * (ndim - a.ndim)], b[(None,) * (ndim - b.ndim)]
    blocks = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return reshaped(blocks, tuple_of(ndim, lambda axis: a.shape[axis] * b.shape[axis]))


def _crossed(a, b):
    """Along the last axis, where a vector of two components has zero as its third."""
    stack, dtype = broadcast_shapes(a.shape[:-1], b.shape[:-1]), common_dtype(a, b)
    a, b = broadcast_to(a, (*stack, a.shape[-1])), broadcast_to(b, (*stack, b.shape[-1]))

    def element(index):
        def component(vectors, k):
            last = vectors.shape[-1] - 1
            return select(k <= last, dtype(at(vectors, (*index[:-1], min(k, last)))), dtype(0))

        after, before = select(index[-1] == 2, 0, index[-1] + 1), select(index[-1] == 0, 2, index[-1] - 1)
        forward = apply("mul", component(a, after), component(b, before))
        return apply("sub", forward, apply("mul", component(a, before), component(b, after)))

    return tabulate((*stack, 3), element)


def _vectors(value, axis):
    a = np.asarray(value)
    if a.ndim == 0:
        refuse("a cross product takes vectors", "scale with `*`", value)
    return a if is_constant(axis) and axis == -1 else np.moveaxis(a, axis, -1)


@implements(np.cross)
def cross(a, b, axisa=-1, axisb=-1, axisc=-1, axis=None):
    if axis is not None:
        return cross(a, b, axis, axis, axis)
    a, b = _vectors(a, axisa), _vectors(b, axisb)
    if (min(a.shape[-1], b.shape[-1]) < 2) | (max(a.shape[-1], b.shape[-1]) != 3):
        raise ValueError(
            f"a cross product takes a vector of 3 components and one of 2 or 3, not of {a.shape[-1]} and {b.shape[-1]}"
        )
    return _crossed(a, b) if is_constant(axisc) and axisc == -1 else np.moveaxis(_crossed(a, b), -1, axisc)


@implements(numpy_function("linalg.cross"))
def cross_in_space(x1, x2, *, axis=-1):
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError(f"both arrays must have vectors of 3 components: shapes {np.shape(x1)} and {np.shape(x2)}")
    return cross(x1, x2, axis, axis, axis)


def _power(a, exponent):
    if exponent == 0:
        return tabulate(a.shape, lambda index: a.dtype(index[-2] == index[-1]))
    result = a.copy()
    for bit in range(62 - np.int64(apply("leading_zeros", exponent)), -1, -1):
        result = matrix_product(result, result, a.dtype)
        if exponent >> bit & 1:
            result = matrix_product(result, a, a.dtype)
    return result


@implements(np.linalg.matrix_power)
def matrix_power(a, n):
    a, n = square_matrices(a), operator.index(n)
    if a.dtype.kind in "fc" or is_constant(n):
        return _power(np.linalg.inv(a) if n < 0 else a, np.uint64(-n if n < 0 else n))
    if n < 0:
        raise ValueError(f"an integer matrix has no integer power {n}: pass it as `a.astype(np.float64)`")
    return _power(a, np.uint64(n))


def _chained(arrays):
    """From a vector if there is one, and otherwise from the left, with the last three in the cheaper order."""
    if len(arrays) == 2:
        return np.dot(*arrays)
    if arrays[-1].ndim == 1 or len(arrays) == 3 and arrays[0].ndim == 2 and _is_cheaper_from_the_right(*arrays):
        return _chained((*arrays[:-2], np.dot(arrays[-2], arrays[-1])))
    return _chained((np.dot(arrays[0], arrays[1]), *arrays[2:]))


def _is_cheaper_from_the_right(a, b, c):
    (rows, first), (second, columns) = a.shape, c.shape
    return first * columns * (rows + second) <= rows * second * (first + columns)


def _listed(arrays):
    if len(arrays) < 2:
        raise ValueError(f"Expecting at least two arrays, not {len(arrays)}")
    if arrays[0].ndim != 2:
        refuse("a list built at run time must hold matrices", "use a tuple for a chain with vectors", arrays)
    result = arrays[0]
    for k in range(1, len(arrays)):
        result = np.dot(result, arrays[k])
    return result


@implements(np.linalg.multi_dot)
def multi_dot(arrays, *, out=None):
    if kind_of(arrays) == "list":
        return deliver(_listed(arrays), out)
    arrays = mapped(np.asarray, tuple(arrays))
    ranks = mapped(np.ndim, arrays)
    if len(ranks) < 2 or len(ranks) > 2 and (ranks[1:-1] != (2,) * (len(ranks) - 2) or max(ranks) > 2 or 0 in ranks):
        refuse("`multi_dot` takes two or more matrices, with vectors only at the ends", "use `@`")
    return deliver(_chained(arrays), out)

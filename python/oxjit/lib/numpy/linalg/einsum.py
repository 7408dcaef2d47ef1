"""Sums of products in Einstein's notation."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import (
    apply,
    at,
    broadcast_to,
    common_dtype,
    constant,
    independent,
    permuted,
    restride,
    tabulate,
)
from oxjit.lib._arguments import as_dtype, deliver
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped, tuple_of
from oxjit.lib.numpy.linalg._subscripts import as_matrix_product, distinct, first_pair, parse, places, positions
from oxjit.lib.numpy.linalg.products import matrix_product


def _extent(operands, axes):
    """The extent of a label. An extent of 1 is broadcast between operands, but not within one."""
    found = operands[axes[0][0]].shape[axes[0][1]]
    for k in literal_unroll(range(1, len(axes))):
        (operand, axis), (previous, previous_axis) = axes[k], axes[k - 1]
        extent = operands[operand].shape[axis]
        if operand == previous:
            differs = extent != operands[operand].shape[previous_axis]
        else:
            differs = (extent != found) & (extent != 1) & (found != 1)
        if differs:
            shape = operands[operand].shape
            raise ValueError(f"einsum: axis {axis} of operand {operand}, of shape {shape}, must have extent {found}")
        found = extent if found == 1 else found
    return found


def _picked(items, term, labels):
    return mapped(lambda position: items[position], constant(positions, term, labels))


def _rearranged(a, term, wanted):
    return permuted(a, constant(positions, wanted, term))


def _view(a, term, output, shape):
    """Nothing is summed, so the result is a transpose or a diagonal."""
    if len(term) == len(output):
        return _rearranged(a, term, output)

    def stride(axes):
        return 0 if not axes else a.strides[axes[0][1]] + stride(axes[1:])

    return restride(a, a.dtype, 0, shape, mapped(stride, constant(places, output, term)))


def _contracted(operands, terms, output, dtype):
    labels, kept = constant(distinct, output, *terms), len(output)
    extents = mapped(lambda axes: _extent(operands, axes), constant(places, labels, *terms))
    if len(operands) == 1 and len(labels) == kept > 0 and dtype == operands[0].dtype:
        return _view(operands[0], terms[0], output, extents)
    factors = tuple_of(len(terms), lambda k: broadcast_to(operands[k], _picked(extents, terms[k], labels)))
    product = constant(as_matrix_product, terms, output)
    if product is not None:
        a, b = _rearranged(factors[0], terms[0], product[0]), _rearranged(factors[1], terms[1], product[1])
        return _rearranged(matrix_product(a, b, dtype), product[2], output)

    def summand(index):
        value = dtype(at(factors[0], _picked(index, terms[0], labels)))
        for k in literal_unroll(range(1, len(terms))):
            value = apply("mul", value, dtype(at(factors[k], _picked(index, terms[k], labels))))
        return value

    def element(outer):
        total = dtype(0)
        for inner in independent(extents[kept:]):
            total = apply("add", total, summand(outer + inner))
        return total

    compute = summand if len(labels) == kept else element
    return tabulate(extents[:kept], compute) if kept else compute(())


def _pairwise(operands, terms, output, dtype):
    if len(operands) < 3:
        return _contracted(operands, terms, output, dtype)
    term = constant(first_pair, terms, output)
    pair = np.asarray(_contracted(operands[:2], terms[:2], term, dtype))
    return _pairwise((pair, *operands[2:]), (term, *terms[2:]), output, dtype)


@implements(np.einsum)
def einsum(subscripts, *operands, out=None, dtype=None, optimize=False):
    arrays = mapped(np.asarray, operands)
    terms, output = constant(parse, subscripts, *mapped(np.ndim, arrays))
    contract = _pairwise if optimize else _contracted
    return deliver(contract(arrays, terms, output, as_dtype(dtype, common_dtype(*mapped(_dtype_of, arrays)))), out)


def _dtype_of(a):
    return a.dtype

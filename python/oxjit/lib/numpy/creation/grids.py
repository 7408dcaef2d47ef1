"""Evenly spaced numbers, coordinate grids, and conversions between flat and n-d positions."""

import operator

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import broadcast_to, common_dtype, list_append, map_elements, refuse, select, tabulate
from oxjit.lib._arguments import as_dtype, as_operand, kind_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import check_order, checked_shape, mapped, product, tuple_of, unravelled
from oxjit.lib.numpy.indexing._positions import span
from oxjit.lib.numpy.shape.reshaping import flattened


def _sampled(kernel, num, axis, *operands):
    """`kernel(k, *elements)` for each `k` below `num`, along a new axis."""
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    ndim = max(mapped(np.ndim, operands))
    counter = tabulate((num, *(1,) * ndim), lambda index: index[0])
    return np.moveaxis(map_elements(kernel, counter, *operands), 0, axis)


def _working_type(*operands):
    dtype = common_dtype(*operands)
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def _interpolator(num, endpoint, working):
    """The function of a position and the two ends that gives a sample, rounded as NumPy rounds it."""
    intervals = num - int(bool(endpoint))
    last, divisor = select(bool(endpoint) & (num > 1), num - 1, -1), working(max(intervals, 1)).real

    def sample(k, start, stop):
        start, stop = working(start), working(stop)
        distance = stop - start
        step, count = _divided(distance, divisor), working(k).real
        # A step that underflows is applied as a fraction of the whole distance.
        offset = count * select(step != 0, divisor.dtype(1), _divided(divisor.dtype(1), divisor))
        offset *= select(step != 0, step, distance)
        return select(k == last, stop, working(offset + start))

    return sample


def _divided(distance, divisor):
    return distance.dtype(distance / divisor)


@implements(np.linspace)
def linspace(start, stop, num=50, endpoint=True, retstep=False, dtype=None, axis=0):
    start, stop, num = as_operand(start), as_operand(stop), operator.index(num)
    working = _working_type(start, stop)
    dtype, sample = as_dtype(dtype, working), _interpolator(num, endpoint, working)

    def kernel(k, start, stop):
        value = sample(k, start, stop)
        return dtype(np.floor(value) if dtype.kind in "iu" else value)

    samples = _sampled(kernel, num, axis, start, stop)
    if not retstep:
        return samples
    intervals = num - int(bool(endpoint))
    divisor = working(intervals if intervals > 0 else np.nan).real
    return samples, map_elements(lambda start, stop: _divided(working(stop) - working(start), divisor), start, stop)


@implements(np.logspace)
def logspace(start, stop, num=50, endpoint=True, base=10.0, dtype=None, axis=0):
    start, stop, base, num = as_operand(start), as_operand(stop), as_operand(base), operator.index(num)
    working = _working_type(start, stop)
    dtype, sample = as_dtype(dtype, common_dtype(working, base)), _interpolator(num, endpoint, working)
    return _sampled(lambda k, a, b, base: dtype(np.power(base, sample(k, a, b))), num, axis, start, stop, base)


@implements(np.geomspace)
def geomspace(start, stop, num=50, endpoint=True, dtype=None, axis=0):
    start, stop, num = as_operand(start), as_operand(stop), operator.index(num)
    if not (np.all(start) and np.all(stop)):
        raise ValueError("Geometric sequence cannot include zero")
    working = _working_type(np.asarray(start), np.asarray(stop), as_dtype(dtype, np.float64))
    dtype, sample = as_dtype(dtype, working), _interpolator(num, endpoint, working)

    def kernel(k, start, stop):
        sign = np.sign(working(start))
        first, last = working(start) / sign, working(stop) / sign
        value = np.power(10.0, sample(k, np.log10(first), np.log10(last)))
        return dtype(sign * select(k == 0, first, select(bool(endpoint) & (k == num - 1), last, value)))

    return _sampled(kernel, num, axis, start, stop)


def _on_axis(vector, axis, ndim):
    return vector[tuple_of(ndim, lambda k: slice(None) if k == axis else None)]


@implements(np.meshgrid)
def meshgrid(*xi, copy=True, sparse=False, indexing="xy"):
    if indexing not in ("xy", "ij"):
        refuse("`indexing` must be 'xy' or 'ij'", "leave it out for 'xy'")
    vectors, ndim = mapped(flattened, xi), len(xi)
    axes = tuple_of(ndim, lambda k: 1 - k if indexing == "xy" and k < 2 <= ndim else k)
    shape = mapped(lambda axis: len(vectors[axis]), axes)

    def grid(k):
        view = _on_axis(vectors[k], axes[k], ndim)
        view = view if sparse else broadcast_to(view, shape)
        return view.copy() if copy else view

    return tuple_of(ndim, grid)


@implements(np.indices)
def indices(dimensions, dtype=int, sparse=False):
    shape, dtype = checked_shape(dimensions), as_dtype(dtype)
    if sparse:
        return tuple_of(len(shape), lambda axis: _on_axis(np.arange(shape[axis], dtype=dtype), axis, len(shape)))
    return tabulate((len(shape), *shape), lambda index: dtype(index[1:][index[0]] if shape else 0))


@implements(np.fromfunction)
def fromfunction(function, shape, *, dtype=float):
    shape, dtype = checked_shape(shape), as_dtype(dtype)
    return function(*tuple_of(len(shape), lambda axis: tabulate(shape, lambda index: dtype(index[axis]))))


@implements(np.fromiter)
def fromiter(iter, dtype, count=-1):
    dtype, items = as_dtype(dtype), []
    if count != 0:
        for item in iter:
            list_append(items, dtype(item))
            if len(items) == count:
                break
    if len(items) < count:
        raise ValueError(f"iterator too short: Expected {count} but iterator had only {len(items)} items.")
    return np.array(items, dtype)


def _whole(values):
    values = as_operand(values)
    if values.dtype.kind not in "biu":
        refuse("only integers are positions", "convert them with `.astype(np.int64)`", values)
    return values


def _check_within(positions, extent):
    low, high = span(np.asarray(positions))
    if low < 0 or high >= extent:
        raise ValueError(f"index {low if low < 0 else high} is out of bounds for array with size {extent}")


@implements(np.unravel_index)
def unravel_index(indices, shape, order="C"):
    check_order(order, ("C", "F"))
    positions, shape = _whole(indices), checked_shape(shape)
    if order == "F":
        return unravel_index(positions, shape[::-1])[::-1]
    _check_within(positions, product(shape))
    return tuple_of(
        len(shape), lambda axis: map_elements(lambda k: np.int64(unravelled(int(k), shape)[axis]), positions)
    )


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index, dims, mode="raise", order="C"):
    check_order(order, ("C", "F"))
    shape, flat = checked_shape(dims), np.int64(0)
    if len(multi_index) != len(shape):
        raise ValueError(f"parameter multi_index must be a sequence of length {len(shape)}")
    for axis in literal_unroll(tuple(range(len(shape)))[:: 1 if order == "C" else -1]):
        positions, rule = _whole(multi_index[axis]), mode[axis] if kind_of(mode) == "tuple" else mode
        if rule not in ("raise", "wrap", "clip"):
            refuse("`mode` must be 'raise', 'wrap' or 'clip'", "leave it out to have positions checked")
        if rule == "raise" or shape[axis] == 0:
            _check_within(positions, shape[axis])
        flat = map_elements(_extended, flat, positions, shape[axis], rule)
    return flat


def _extended(flat, position, extent, mode):
    position = np.int64(position)
    return flat * extent + (position % extent if mode == "wrap" else max(min(position, extent - 1), 0))

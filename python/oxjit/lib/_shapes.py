"""Tuples of extents and strides, and what they say about an array's memory."""

import operator

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import address, constant, refuse, restride
from oxjit.lib._arguments import is_constant, kind_of, layout_of
from oxjit.lib._axes import _normalised


def tuple_of(count, item):
    """`(item(0), item(1), ...)`, for a constant count."""
    items = ()
    for position in literal_unroll(range(count)):
        items += (item(position),)
    return items


def mapped(function, items):
    return tuple_of(len(items), lambda position: function(items[position]))


def replaced(items, position, item):
    """The tuple with another item at a constant position."""
    return (*items[:position], item, *items[position + 1 :])


def removed(items, position):
    return items[:position] + items[position + 1 :]


def product(extents):
    total = 1
    for extent in literal_unroll(extents):
        total *= extent
    return total


def integers(values):
    """An integer or a sequence of them, as a tuple of Python integers."""
    return mapped(operator.index, (values,) if kind_of(values) == "scalar" else tuple(values))


def spread(arguments):
    """The integers of a `*shape` parameter, which may be given one by one or as one sequence."""
    return integers(arguments[0] if len(arguments) == 1 else arguments)


def checked_shape(shape):
    shape = integers(shape)
    for extent in literal_unroll(shape):
        if extent < 0:
            raise ValueError(f"negative dimensions are not allowed: {shape}")
    return shape


def axis_position(axis, ndim):
    """An axis as a position that is not negative. It is a constant if the axis is."""
    if is_constant(axis):
        return constant(_normalised, (axis,), ndim)[0]
    axis = operator.index(axis)
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis + ndim if axis < 0 else axis


def along(axis, subscript):
    """The index that applies a subscript to a constant axis."""
    return (*(slice(None),) * axis, subscript, ...)


def position_of(index, shape):
    """The place of an index in C order."""
    position = 0
    for axis in literal_unroll(range(len(shape))):
        position = position * shape[axis] + index[axis]
    return position


def unravelled(position, shape):
    """The index of a position in C order, which must be in range."""
    index = ()
    for extent in literal_unroll(shape[:0:-1]):
        outer = int(np.uint64(position) // np.uint64(extent))
        position, index = outer, (position - outer * extent, *index)
    return (position, *index) if shape else ()


def flat_index(position, shape):
    """The index of a position in C order, which is checked and may count from the end."""
    position, size = operator.index(position), product(shape)
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for size {size}")
    return unravelled(position + size if position < 0 else position, shape)


def cell(a, index):
    """An element as a view, at an index that is in range."""
    offset = 0
    for axis in literal_unroll(range(a.ndim)):
        offset += index[axis] * a.strides[axis]
    return restride(a, a.dtype, offset, (), ())


def is_contiguous(a):
    """Whether the elements lie side by side in C order."""
    if layout_of(a) == "C":
        return True
    fits, expected = True, a.itemsize
    for axis in literal_unroll(range(a.ndim - 1, -1, -1)):
        fits &= (a.shape[axis] == 1) | (a.strides[axis] == expected)
        expected *= a.shape[axis]
    return fits | (expected == 0)


def contiguous(a):
    """The array if it is in C order, and otherwise a copy that is."""
    if layout_of(a) == "C":
        return a
    return restride(a, a.dtype, 0, a.shape, "C") if is_contiguous(a) else a.copy()


def flat_view(a):
    """A vector as it is, or an array in C order as a vector over the same memory."""
    return a if a.ndim == 1 else restride(a, a.dtype, 0, a.size, "C")


def _byte_bounds(a):
    low = int(address(a))
    high = low + a.itemsize
    for axis in literal_unroll(range(a.ndim)):
        reach = (a.shape[axis] - 1) * a.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def may_overlap(a, b):
    """Whether the ranges of memory that two arrays span meet."""
    (a_low, a_high), (b_low, b_high) = _byte_bounds(a), _byte_bounds(b)
    return (a_low < b_high) & (b_low < a_high) & (a.size > 0) & (b.size > 0)


def check_order(order, allowed):
    if order not in allowed:
        refuse(f"`order` must be a constant, and one of {allowed}", "leave it out for C order")

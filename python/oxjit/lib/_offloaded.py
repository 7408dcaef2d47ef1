"""What the forms for `target="cuda"` share. There, only a parallel loop may go through an array's elements."""

import numpy as np

from oxjit import literal_unroll
from oxjit._primitives import allocate, at, device, independent, indices, map_elements, put, restride, select
from oxjit.lib._arguments import kind_of


def is_offloaded():
    """Whether this is the host's part of an offloaded function. It is a constant."""
    return device("place") in ("beside gpu", "beside cpu")


def is_offloaded_vector(value):
    return is_offloaded() and kind_of(value) == "array" and value.ndim == 1


def in_any_order(shape):
    """Every index: in parallel if offloaded, and otherwise in order."""
    return independent(shape) if is_offloaded() else indices(shape)


def map_lookups(kernel, x, dtype):
    """`map_elements` for a kernel that loops over a table, which it must do on the device even for one number."""
    if not is_offloaded() or x.ndim:
        return map_elements(kernel, x)
    result, value = allocate(1, dtype, False), x[()] if kind_of(x) == "array" else x
    for index in independent(1):
        put(result, index, kernel(value))
    return at(result, 0)


def position_of(index, shape):
    """The place of an index in C order."""
    position = 0
    for axis in literal_unroll(range(len(shape))):
        position = position * shape[axis] + index[axis]
    return position


def first_where(shape, holds):
    """The first position in C order at whose index a condition holds, or -1."""
    first = none = np.iinfo(np.int64).max
    for index in independent(shape):
        first = min(first, select(holds(index), position_of(index, shape), none))
    return select(first == none, -1, first)


def _cell(a, index):
    """An element as a view, at an index that is in range."""
    offset = 0
    for axis in literal_unroll(range(a.ndim)):
        offset += index[axis] * a.strides[axis]
    return restride(a, a.dtype, offset, (), ())


def tally(totals, shape, entry):
    """For each index, `entry` gives a place in the totals and an amount. A place that starts with -1 is left out."""
    is_shared = is_offloaded()
    if is_shared and totals.itemsize < 4:
        wide = allocate(totals.shape, np.int64, True)
        tally(wide, shape, entry)
        totals[...] = wide
        return
    for index in in_any_order(shape):
        place, amount = entry(index)
        if min(place) < 0:
            continue
        if not is_shared:
            put(totals, place, at(totals, place) + amount)
        elif totals.dtype.kind == "c":
            device("atomic", "add", _cell(totals.real, place), amount.real)
            device("atomic", "add", _cell(totals.imag, place), amount.imag)
        else:
            device("atomic", "add", _cell(totals, place), amount)


def store_each(a, shape, place_of, value_of):
    """Stores a value for each index, in C order, so that the last one for a place is the one that stays."""
    if not is_offloaded():
        for index in indices(shape):
            put(a, place_of(index), value_of(index))
        return
    latest = allocate(a.shape, np.int64, False)
    for index in independent(shape):
        put(latest, place_of(index), -1)
    for index in independent(shape):
        device("atomic", "max", _cell(latest, place_of(index)), position_of(index, shape))
    for index in independent(shape):
        place = place_of(index)
        if at(latest, place) == position_of(index, shape):
            put(a, place, value_of(index))

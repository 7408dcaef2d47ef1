"""Binary search in a sorted vector."""

import numpy as np

from oxjit import types
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, common_dtype, refuse, select
from oxjit.lib._arguments import as_operand, kind_of
from oxjit.lib._index_loops import map_lookups
from oxjit.lib._register import implements
from oxjit.lib.numpy.sorting._ordering import ordering, precedes


def _insertion_point(length, element, value, after_equals):
    """The number of steps depends on the length alone, so no branch depends on the data."""

    def passes(position):
        item = element(position)
        return select(after_equals, not precedes(value, item), precedes(item, value))

    if length == 0:
        return np.int64(0)
    start = 0
    while length > 1:
        half = length >> 1
        start = select(passes(start + half), start + half, start)
        length -= half
    return np.int64(start + int(passes(start)))


def _checked_sorter(sorter, a):
    order = np.asarray(sorter)
    if order.ndim != 1 or order.dtype.kind not in "iu":
        refuse("`sorter` must be a vector of integers", "pass `np.argsort(a)`", sorter)
    if len(order) != len(a):
        raise ValueError(f"`sorter` has {len(order)} elements, but the array has {len(a)}")
    return order


@implements(np.searchsorted, method="searchsorted", on=types.Array)
def searchsorted(a, v, side="left", sorter=None):
    items, values = np.asarray(a), as_operand(v)
    if items.ndim != 1:
        refuse("the array to search must have one dimension", "search one row of it", a)
    if side != "left" and side != "right":
        raise ValueError("search side must be 'left' or 'right'")
    # A Python number counts as a 64-bit one here, as in NumPy, so it is never rounded or wrapped to a narrower type.
    dtype, after_equals = common_dtype(items.dtype, values.dtype), side == "right"
    if kind_of(values) == "array" and values.ndim > 0 and sorter is None and items.dtype == dtype:
        return _search_each(items, values, after_equals)
    return _bisect(items, values, sorter, dtype, after_equals)


@operation("searchsorted")
def _search_each(items, values, after_equals):
    return _bisect(items, values, None, items.dtype, after_equals)


@_search_each.form(Placement.HOST)
def _search_by_routine(items, values, after_equals):
    found = allocate(values.shape, np.int64, False)
    ordering("oxjit_searchsorted", None, np.asarray(values, items.dtype), items, after_equals, found)
    return found


def _bisect(items, values, sorter, dtype, after_equals):
    order = None if sorter is None else _checked_sorter(sorter, items)

    def element(position):
        if order is None:
            return dtype(at(items, position))
        chosen = at(order, position)
        if not 0 <= chosen < len(items):
            raise ValueError(f"sorter index {chosen} is out of range for {len(items)} elements")
        return dtype(at(items, int(chosen)))

    return map_lookups(
        lambda value: _insertion_point(len(items), element, dtype(value), after_equals), values, np.int64
    )

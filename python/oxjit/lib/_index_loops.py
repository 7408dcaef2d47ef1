"""Loops over every index of a shape that run in order on the host, and in parallel in an offloaded function."""

import numpy as np

from oxjit._frontend.loops import prange
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, device, independent, indices, map_elements, put, select
from oxjit.lib._arguments import kind_of
from oxjit.lib._shapes import cell, position_of, product, unravelled


@operation("for_each")
def for_each(shape, visit):
    """Calls `visit(index)` for every index, where any order will do but threads would not pay on the host."""
    for index in indices(shape):
        visit(index)


@for_each.form(Placement.OFFLOADED)
def _for_each_in_parallel(shape, visit):
    for index in independent(shape):
        visit(index)


@operation("update_each")
def update_each(shape, visit):
    """As `for_each`, for visits that may update the same element."""
    for index in indices(shape):
        visit(index)


@update_each.form(Placement.OFFLOADED)
def _update_each_if_safe(shape, visit):
    for position in prange(product(shape)):
        visit(unravelled(position, shape))


def map_lookups(kernel, x, dtype):
    """`map_elements` for a kernel that loops over a table, which must run where the table is even for one number."""
    if x.ndim:
        return map_elements(kernel, x)
    return _look_up(kernel, x[()] if kind_of(x) == "array" else x, dtype)


@operation("look_up")
def _look_up(kernel, value, dtype):
    return kernel(value)


@_look_up.form(Placement.OFFLOADED)
def _look_up_in_a_kernel(kernel, value, dtype):
    result = allocate(1, dtype, False)
    for index in independent(1):
        put(result, index, kernel(value))
    return at(result, 0)


def first_where(shape, holds):
    """The first position in C order at whose index a condition holds, or -1. It tests every index, in any order."""
    first = none = np.iinfo(np.int64).max
    for index in independent(shape):
        first = min(first, select(holds(index), position_of(index, shape), none))
    return select(first == none, -1, first)


@operation("scatter")
def store_each(a, shape, place_of, value_of):
    """Stores a value for each index, in C order, so that the last one for a place is the one that stays."""
    for index in indices(shape):
        put(a, place_of(index), value_of(index))


@store_each.form(Placement.OFFLOADED)
def _store_the_latest(a, shape, place_of, value_of):
    latest = allocate(a.shape, np.int64, False)
    for index in independent(shape):
        put(latest, place_of(index), -1)
    for index in independent(shape):
        device("atomic", "max", cell(latest, place_of(index)), position_of(index, shape))
    for index in independent(shape):
        place = place_of(index)
        if at(latest, place) == position_of(index, shape):
            put(a, place, value_of(index))

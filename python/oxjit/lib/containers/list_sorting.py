"""`sorted` and `list.sort`, which are stable."""

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import (
    allocate,
    at,
    bitcast,
    constant,
    differentiation,
    held_constant,
    list_append,
    put,
    runtime,
    select,
)
from oxjit.lib._register import implements
from oxjit.lib._unsigned import call_users
from oxjit.lib.containers.lists import listed


def _holds_reals(items: types.List) -> bool:
    return isinstance(items.dtype, (types.Boolean, types.Integer, types.Float))


def _rank(number):
    """An int64 in the same order as the number, with NaN last."""
    if number.dtype.kind != "f":
        return int(number) ^ (-(2**63) if number.dtype == np.uint64 else 0)
    bits = bitcast(float(number) + 0.0, np.int64)
    return select(number != number, 2**63 - 1, bits ^ (bits >> 63 & 2**63 - 1))


def _merged_order(keys, reverse):
    """The positions in sorted order, by merging ever longer runs."""
    count = len(keys)
    orders = allocate(2 * count, np.int64, False)
    for position in range(count):
        put(orders, position, position)
    source, run = 0, 1
    while run < count:
        target = count - source
        for start in range(0, count, 2 * run):
            left, middle, stop = start, min(start + run, count), min(start + 2 * run, count)
            right = middle
            for position in range(start, stop):
                takes_right = left == middle
                if not takes_right and right < stop:
                    a, b = at(orders, source + left), at(orders, source + right)
                    takes_right = bool(at(keys, select(reverse, a, b)) < at(keys, select(reverse, b, a)))
                put(orders, target + position, at(orders, source + select(takes_right, right, left)))
                left, right = left + (not takes_right), right + takes_right
        source, run = target, 2 * run
    return orders[source : source + count]


@implements(method="sort", on=types.List, priority=1)
def sort(items, key=None, reverse=False):
    keys = items
    if key is not None:
        keys = []
        for item in items:
            list_append(keys, call_users(key, item))
        if len(keys) != len(items):
            raise ValueError("list modified during sort")
    if constant(_holds_reals, keys):
        ranks = allocate(len(keys), np.int64, False)
        for position in range(len(keys)):
            number = at(keys, position)
            rank = _rank(number) if differentiation() == "" else held_constant(_rank, number)
            put(ranks, position, rank ^ -bool(reverse))
        is_sorted = runtime("oxjit_list_sort", np.int64, items, ranks)
    else:
        is_sorted = runtime("oxjit_list_permute", np.int64, items, _merged_order(keys, bool(reverse)))
    if not is_sorted:
        raise MemoryError("out of memory for sorting a list")


@implements(sorted)
def sorted_items(iterable, key=None, reverse=False):
    items = listed(iterable)
    sort(items, key, reverse)
    return items

"""`heapq`. Items end in the same places as under CPython."""

import heapq

from oxjit._frontend.primitives import at, list_append, put, refuse
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


def _checked(heap):
    if kind_of(heap) != "list":
        refuse("a heap must be a list", "convert it with `list(...)`", heap)
    return heap


def _rise(heap, top, position):
    item = at(heap, position)
    while position > top and item < (parent := at(heap, (position - 1) >> 1)):
        put(heap, position, parent)
        position = (position - 1) >> 1
    put(heap, position, item)


def _sink(heap, top):
    """Most items belong near the bottom, so it goes all the way down before it is compared."""
    item, position, count = at(heap, top), top, len(heap)
    while (child := 2 * position + 1) < count:
        if child + 1 < count:
            child += not at(heap, child) < at(heap, child + 1)
        put(heap, position, at(heap, child))
        position = child
    put(heap, position, item)
    _rise(heap, top, position)


@implements(heapq.heappush)
def heappush(heap, item):
    list_append(_checked(heap), item)
    _rise(heap, 0, len(heap) - 1)


@implements(heapq.heapreplace)
def heapreplace(heap, item):
    least = _checked(heap)[0]
    put(heap, 0, item)
    _sink(heap, 0)
    return least


@implements(heapq.heappop)
def heappop(heap):
    last = _checked(heap).pop()
    return heapreplace(heap, last) if heap else last


@implements(heapq.heappushpop)
def heappushpop(heap, item):
    return heapreplace(heap, item) if _checked(heap) and at(heap, 0) < item else item


@implements(heapq.heapify)
def heapify(heap):
    for top in range(len(_checked(heap)) // 2 - 1, -1, -1):
        _sink(heap, top)


@implements(heapq.nsmallest)
def nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


@implements(heapq.nlargest)
def nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]

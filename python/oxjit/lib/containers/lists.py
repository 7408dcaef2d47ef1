"""The methods and operators of lists. Reading and assigning one item are the front end's."""

import operator
from typing import Any

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import at, list_append, list_like, list_resize, list_shift, put, refuse, slice_positions
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


@implements(list, method="__list__")
def listed(iterable=()):
    if kind_of(iterable) == "list":
        return _run(iterable, 0, 1, len(iterable))
    if kind_of(iterable) == "tuple":
        items = [*iterable]
        return items
    items = []
    for item in iterable:
        list_append(items, item)
    return items


def _run(items, start, step, count):
    run = list_like(items)
    list_resize(run, count)
    for position in range(count):
        put(run, position, at(items, start + position * step))
    return run


def _positions(items, bounds):
    if not isinstance(bounds, slice):
        refuse("a list's index must be an integer or a slice", "for other indices, use `np.array(...)`", bounds)
    return slice_positions(bounds, len(items))


def _position(items, index, message):
    position = len(items) + operator.index(index) if index < 0 else operator.index(index)
    if position < 0 or position >= len(items):
        raise IndexError(message)
    return position


def _clamped(items, index):
    return max(len(items) + operator.index(index), 0) if index < 0 else min(operator.index(index), len(items))


def _find(items, value, start, stop):
    for position in range(start, stop):
        if at(items, position) == value:
            return position
    return -1


def _first_difference(a, b):
    shared = min(len(a), len(b))
    for position in range(shared):
        if at(a, position) != at(b, position):
            return position
    return shared


def _ordering(holds):
    def compare(self, other):
        if kind_of(other) != "list":
            return NotImplemented
        position = _first_difference(self, other)
        if position < len(self) and position < len(other):
            return bool(holds(at(self, position), at(other, position)))
        return holds(len(self), len(other))

    return compare


class ListMethods(list[Any]):
    """Never instantiated: `self` is a list in compiled code."""

    def append(self, item):
        list_append(self, item)

    def extend(self, iterable):
        if kind_of(iterable) == "list":
            # The length is read once, since a list can be extended by itself.
            start, count = len(self), len(iterable)
            list_resize(self, start + count)
            for position in range(count):
                put(self, start + position, at(iterable, position))
        else:
            for item in literal_unroll(iterable) if kind_of(iterable) == "tuple" else iterable:
                list_append(self, item)

    def insert(self, index, item):
        position = _clamped(self, index)
        list_shift(self, position, 1)
        put(self, position, item)

    def pop(self, index=None):
        if len(self) == 0:
            raise IndexError("pop from empty list")
        position = len(self) - 1 if index is None else _position(self, index, "pop index out of range")
        item = at(self, position)
        if index is None:
            list_resize(self, position)
        else:
            list_shift(self, position, -1)
        return item

    def remove(self, value):
        position = _find(self, value, 0, len(self))
        if position < 0:
            raise ValueError("list.remove(x): x not in list")
        list_shift(self, position, -1)

    def index(self, value, start=0, stop=None):
        position = _find(self, value, _clamped(self, start), len(self) if stop is None else _clamped(self, stop))
        if position < 0:
            raise ValueError("list.index(x): x not in list")
        return position

    def count(self, value):
        count = 0
        for position in range(len(self)):
            if at(self, position) == value:
                count += 1
        return count

    def reverse(self):
        last = len(self) - 1
        for position in range(len(self) // 2):
            front, back = at(self, position), at(self, last - position)
            put(self, position, back)
            put(self, last - position, front)

    def clear(self):
        list_resize(self, 0)

    def copy(self):
        return listed(self)

    def __getitem__(self, bounds):
        return self[bounds] if kind_of(bounds) == "scalar" else _run(self, *_positions(self, bounds))

    def __setitem__(self, bounds, iterable):
        start, step, count = _positions(self, bounds)
        new = listed(iterable)
        if step == 1:
            list_shift(self, start, len(new) - count)
        elif len(new) != count:
            raise ValueError(f"attempt to assign sequence of size {len(new)} to extended slice of size {count}")
        for position in range(len(new)):
            put(self, start + position * step, at(new, position))

    def __delitem__(self, index):
        if not isinstance(index, slice):
            list_shift(self, _position(self, index, "list assignment index out of range"), -1)
            return
        start, step, count = _positions(self, index)
        if count == 0:
            return
        if step < 0:
            start, step = start + (count - 1) * step, -step
        kept = start
        for position in range(start, start + (count - 1) * step):
            if (position - start) % step != 0:
                put(self, kept, at(self, position))
                kept += 1
        list_shift(self, kept, -count)

    def __contains__(self, value):
        return _find(self, value, 0, len(self)) >= 0

    def __add__(self, other):
        if kind_of(other) != "list":
            return NotImplemented
        joined = listed(self)
        joined.extend(other)
        return joined

    def __iadd__(self, iterable):
        self.extend(iterable)
        return self

    def __mul__(self, times):
        return listed(self).__imul__(times)

    __rmul__ = __mul__

    def __imul__(self, times):
        count, times = len(self), max(operator.index(times), 0)
        if count * float(times) >= 2.0**60:
            raise MemoryError("out of memory for a list")
        list_resize(self, count * times)
        for position in range(min(count, len(self))):
            item = at(self, position)
            for repeat in range(1, times):
                put(self, repeat * count + position, item)
        return self

    def __eq__(self, other):
        if kind_of(other) != "list":
            return NotImplemented
        return len(self) == len(other) and _first_difference(self, other) == len(self)

    __lt__ = _ordering(operator.lt)
    __le__ = _ordering(operator.le)
    __gt__ = _ordering(operator.gt)
    __ge__ = _ordering(operator.ge)

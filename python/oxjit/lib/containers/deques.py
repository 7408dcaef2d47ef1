"""`collections.deque`: a list, of which the first items may have been taken."""

import collections
import operator
from typing import Any

import numpy as np

from oxjit import typed, types
from oxjit._frontend.overrides import vet_subclass
from oxjit._frontend.primitives import at, list_append, list_like, list_of, list_resize, list_shift, put
from oxjit._frontend.structs import Struct
from oxjit.lib._register import implements

#: The places in `_counts` of the number of items taken, of `maxlen` or -1, and of the number of changes.
_HEAD, _LIMIT, _CHANGES = range(3)
#: Fewer taken items than this are not worth moving the rest for.
_SLACK = 16


class Deque(Struct, stands_for=collections.deque):
    _noun = "a deque"
    _mirroring = "always"

    _counts: Any
    _items: Any

    @classmethod
    def _from_python(cls, value: collections.deque[Any]) -> tuple[Any, ...]:
        vet_subclass(type(value))
        return typed._column(types.int64, [0, -1 if value.maxlen is None else value.maxlen, 0]), list(value)

    @classmethod
    def _copy_to_python(cls, counts: list[int], items: list[Any]) -> collections.deque[Any]:
        return collections.deque(items[counts[_HEAD] :], None if counts[_LIMIT] < 0 else counts[_LIMIT])

    @staticmethod
    def _write_back(value: collections.deque[Any], before: Any, after: collections.deque[Any]) -> None:
        value.clear()
        value.extend(after)

    @property
    def maxlen(self):
        return None if at(self._counts, _LIMIT) < 0 else int(at(self._counts, _LIMIT))

    @property
    def _head(self):
        return int(at(self._counts, _HEAD))

    def _changed(self, head):
        put(self._counts, _HEAD, head)
        put(self._counts, _CHANGES, at(self._counts, _CHANGES) + 1)

    def __len__(self):
        return len(self._items) - self._head

    def _place(self, index):
        position = operator.index(index) + (len(self) if index < 0 else 0)
        if not 0 <= position < len(self):
            raise IndexError("deque index out of range")
        return self._head + position

    def __getitem__(self, index):
        return at(self._items, self._place(index))

    def __setitem__(self, index, item):
        put(self._items, self._place(index), item)

    def __delitem__(self, index):
        list_shift(self._items, self._place(index), -1)
        self._changed(self._head)

    def __iter__(self):
        changes, position = at(self._counts, _CHANGES), self._head
        while position < len(self._items):
            yield at(self._items, position)
            if at(self._counts, _CHANGES) != changes:
                raise RuntimeError("deque mutated during iteration")
            position += 1

    def __reversed__(self):
        return reversed(list(self))

    def __contains__(self, item):
        return any(own == item for own in self)

    def _is_too_long(self):
        return 0 <= at(self._counts, _LIMIT) < len(self)

    def append(self, item):
        list_append(self._items, item)
        self._changed(self._head)
        if self._is_too_long():
            self.popleft()

    def appendleft(self, item):
        head = self._head
        if head == 0:
            head = len(self._items) // 2 + 1
            list_shift(self._items, 0, head)
            for position in range(head):
                put(self._items, position, item)
        put(self._items, head - 1, item)
        self._changed(head - 1)
        if self._is_too_long():
            self.pop()

    def pop(self):
        if len(self) == 0:
            raise IndexError("pop from an empty deque")
        self._changed(self._head)
        return self._items.pop()

    def popleft(self):
        if len(self) == 0:
            raise IndexError("pop from an empty deque")
        item, head = at(self._items, self._head), self._head + 1
        if head > _SLACK and head > len(self):
            list_shift(self._items, 0, -head)
            head = 0
        self._changed(head)
        return item

    def extend(self, iterable):
        for item in list(iterable) if isinstance(iterable, Deque) else iterable:
            self.append(item)

    def extendleft(self, iterable):
        for item in list(iterable) if isinstance(iterable, Deque) else iterable:
            self.appendleft(item)

    def rotate(self, n=1):
        steps = n % max(len(self), 1)
        for _ in range(steps if 2 * steps <= len(self) else 0):
            self.appendleft(self.pop())
        for _ in range(len(self) - steps if 2 * steps > len(self) else 0):
            self.append(self.popleft())

    def reverse(self):
        list_shift(self._items, 0, -self._head)
        self._items.reverse()
        self._changed(0)

    def clear(self):
        list_resize(self._items, 0)
        self._changed(0)

    def copy(self):
        made = _new(list_like(self._items), at(self._counts, _LIMIT))
        made._items.extend(self._items[self._head :])
        return made

    def count(self, item):
        return sum(own == item for own in self)

    def index(self, item):
        return self._items.index(item, self._head) - self._head

    def remove(self, item):
        del self[self.index(item)]

    def __eq__(self, other):
        return list(self) == list(other) if isinstance(other, Deque) else NotImplemented

    def __array__(self, dtype=None):
        return np.array(list(self), dtype)

    def __repr__(self):
        return f"deque({list(self)})" if self.maxlen is None else f"deque({list(self)}, maxlen={self.maxlen})"


def _new(items, limit):
    counts = list_of(np.int64)
    counts.extend((0, limit, 0))
    return Deque(counts, items)


@implements(collections.deque)
def new_deque(iterable=(), maxlen=None):
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    made = _new(list(), -1 if maxlen is None else maxlen)  # noqa: C408
    made.extend(iterable)
    return made

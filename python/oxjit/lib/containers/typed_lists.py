"""`typed.List` in compiled code: a list that Python shares instead of copying."""

import operator
from collections.abc import Callable
from typing import Any

from oxjit import typed, types
from oxjit._frontend.primitives import at, constant, fitted, list_append, list_of
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


def _plain(value):
    return value._items if isinstance(value, TypedList) else value


def _wrapped(result):
    return TypedList(result) if kind_of(result) == "list" else result


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: _wrapped(function(self._items, _plain(other)))


def _backward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: _wrapped(function(other, self._items))


def _extended(items, iterable):
    items.extend(iterable)
    return items


def _item_type(items: types.List) -> types.Type:
    return items.dtype


class _Walk(Struct):
    """A loop over a typed list, which asks for its length before each item."""

    _items: Any
    _length: int

    def __len__(self):
        if len(self._items) != self._length:
            raise RuntimeError("typed.List changed size during iteration")
        return self._length

    def _item(self, position):
        return at(self._items, position)


class TypedList(Struct, stands_for=typed.List):
    _noun = "a typed list"
    _unwraps = True

    _items: Any

    @classmethod
    def _from_python(cls, value: typed.List) -> tuple[Any, ...]:
        return (value._typed_items(),)

    @classmethod
    def _to_python(cls, items: Any) -> typed.List:
        return typed.List._over(items)

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        return types.ListType(members[0].dtype)

    @property
    def _dtype(self):
        return constant(_item_type, self._items)

    def __len__(self):
        return len(self._items)

    def __iter__(self):
        return _Walk(self._items, len(self._items))

    def __getitem__(self, index):
        return TypedList(self._items[index]) if isinstance(index, slice) else self._items[index]

    def __setitem__(self, index, value):
        if isinstance(index, slice):
            self._items[index] = (fitted(self._items, item) for item in value)
        else:
            self._items[index] = fitted(self._items, value)

    def __delitem__(self, index):
        del self._items[index]

    def append(self, item):
        list_append(self._items, fitted(self._items, item))

    def extend(self, iterable):
        # A list may be extended by itself.
        for item in list(iterable) if isinstance(iterable, (list, TypedList)) else iterable:
            self.append(item)

    def insert(self, index, item):
        self._items.insert(index, fitted(self._items, item))

    def pop(self, index=None):
        return self._items.pop(index)

    def index(self, value, start=0, stop=None):
        return self._items.index(value, start, stop)

    def count(self, value):
        return self._items.count(value)

    def remove(self, value):
        self._items.remove(value)

    def reverse(self):
        self._items.reverse()

    def clear(self):
        self._items.clear()

    def sort(self, key=None, reverse=False):
        self._items.sort(key, reverse)

    def copy(self):
        return TypedList(self._items.copy())

    def __contains__(self, item):
        return item in self._items

    def __repr__(self):
        return repr(self._items)

    __add__, __mul__, __imul__, __eq__ = map(_forward, (operator.add, operator.mul, operator.imul, operator.eq))
    __lt__, __le__, __gt__, __ge__ = map(_forward, (operator.lt, operator.le, operator.gt, operator.ge))
    __iadd__ = _extended
    __radd__, __rmul__ = map(_backward, (operator.add, operator.mul))


@implements(typed.List)
def new_list(iterable=()):
    return TypedList(list(iterable))


@implements(typed.List.empty_list)
def empty_list(item_type, allocated=0):
    return TypedList(list_of(item_type))

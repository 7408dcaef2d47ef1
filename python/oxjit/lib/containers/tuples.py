"""The methods of tuples, named tuples and slices, and tuples whose length is known only at run time."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, list_append, slice_positions
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError
from oxjit.lib._register import implements


@implements(method="index", on=types.BaseTuple)
def index(items, value, start=0, stop=None):
    first, _, count = slice_positions(slice(start, stop), len(items))
    for position, item in enumerate(literal_unroll(items[:])):
        if first <= position < first + count and item == value:
            return position
    raise ValueError("tuple.index(x): x not in tuple")


@implements(method="count", on=types.BaseTuple)
def count(items, value):
    total = 0
    for item in literal_unroll(items[:]):
        total += item == value
    return total


def _replaced_places(fields: tuple[str, ...], names: tuple[str, ...]) -> tuple[int | None, ...]:
    from oxjit.errors._suggestions import did_you_mean

    for name in set(names).difference(fields):
        help = did_you_mean(name, fields) or f"its fields are {', '.join(fields)}"
        raise TypingError(f"this named tuple has no field `{name}`", code="unknown-attribute", help=help)
    return tuple(names.index(field) if field in names else None for field in fields)


@implements(method="_replace", on=types.BaseNamedTuple)
def replace(items, /, **changes):
    pairs = changes._pairs
    places = constant(_replaced_places, items._fields, tuple(name for name, _ in pairs))
    return type(items)(
        *(old if place is None else pairs[place][1] for old, place in zip(items[:], places, strict=True))
    )


@implements(method="_asdict", on=types.BaseNamedTuple)
def as_dict(items):
    return dict(tuple(pair for pair in zip(items._fields, items[:], strict=True)))


@implements(method="indices", on=types.SliceType)
def indices(window, length):
    if length < 0:
        raise ValueError("length should not be negative")
    step = 1 if window.step is None else operator.index(window.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clamped(bound, default):
        return default if bound is None else min(max(bound + length if bound < 0 else bound, low), high)

    return clamped(window.start, low if step > 0 else high), clamped(window.stop, high if step > 0 else low), step


def _listed(items):
    return items._items if isinstance(items, LongTuple) else list(items)


def _comparison(holds: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: holds(self._items, _listed(other)) if isinstance(other, tuple) else NotImplemented


class LongTuple(Struct):
    """A list that never changes."""

    _noun = "a tuple whose length is not known when compiling"
    _python_class = tuple

    _items: Any

    @classmethod
    def _to_python(cls, *fields: Any) -> tuple[Any, ...]:
        return tuple(fields[0])

    def __len__(self):
        return len(self._items)

    def __iter__(self):
        return self._items

    def __array__(self, dtype=None):
        return np.array(self._items, dtype)

    def __reversed__(self):
        return reversed(self._items)

    def __getitem__(self, index):
        return LongTuple(self._items[index]) if isinstance(index, slice) else self._items[index]

    def __contains__(self, item):
        return item in self._items

    def index(self, value, start=0, stop=None):
        return self._items.index(value, start, stop)

    def count(self, value):
        return self._items.count(value)

    def __add__(self, other):
        return LongTuple(self._items + _listed(other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other):
        return LongTuple(_listed(other) + self._items) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times):
        return LongTuple(self._items * times)

    def __repr__(self):
        return "(" + ", ".join([repr(item) for item in self]) + (",)" if len(self) == 1 else ")")

    __rmul__ = __mul__
    __eq__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )


@implements(method="__tuple__")
def long_tuple(iterable):
    items = []
    for item in iterable:
        list_append(items, item)
    return LongTuple(items)

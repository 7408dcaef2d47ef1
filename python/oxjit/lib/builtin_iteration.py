"""The builtins that go through an iterable, and what the front end's own do with generators."""

import functools
import operator
from typing import Any

import numpy as np

from oxjit import types
from oxjit._operations import Placement, operation
from oxjit._primitives import at, constant, independent, put, refuse
from oxjit._struct import Struct
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


def _is_vector(value):
    return kind_of(value) == "array" and value.ndim == 1


@implements(sum)
def total(iterable, start=0):
    return (_vector_total if _is_vector(iterable) else _total)(iterable, start)


def _total(iterable, start):
    for item in iterable:
        start = start + item
    return start


@operation("builtin_sum")
def _vector_total(vector, start):
    return _total(vector, start)


@_vector_total.form(Placement.OFFLOADED)
def _total_in_any_order(vector, start):
    for index in independent(vector.shape):
        start = start + at(vector, index)
    return start


@implements(any)
def any_true(iterable):
    if _is_vector(iterable):
        return bool(iterable.any())
    for item in iterable:
        if item:
            return True
    return False


@implements(all)
def all_true(iterable):
    if _is_vector(iterable):
        return bool(iterable.all())
    for item in iterable:
        if not item:
            return False
    return True


@implements(operator.contains, when=lambda numbers: isinstance(numbers, types.RangeType))
def in_range(numbers, value):
    start, stop, step = numbers.start, numbers.stop, numbers.step
    if not (start <= value < stop if step > 0 else stop < value <= start):
        return False
    # The distance may not fit in an int64, so the remainders are compared.
    return bool(int(value) == value and int(value) % step == start % step)


@implements(map)
def mapped(function, *iterables):
    for items in zip(*iterables):  # noqa: B905
        yield function(*items)


@implements(filter)
def filtered(function, iterable):
    for item in iterable:
        if item if function is None else function(item):
            yield item


@implements(functools.reduce)
def reduced(function, iterable, *initial):
    if not initial:
        rest = iter(iterable)
        for value in rest:
            return reduced(function, rest, value)
        raise TypeError("reduce() of empty iterable with no initial value")
    value = initial[0]
    for item in iterable:
        value = function(value, item)
    return value


@implements(method="__enumerate__")
def enumerated(generator, start=0):
    for item in generator:
        yield start, item
        start += 1


@implements(method="__zip__")
def zipped(generator, place, others):
    """`others` is the `zip` of the other iterables, or None, and `place` is the generator's among them."""
    position = 0
    for item in generator:
        if others is not None and position >= len(others):
            return
        rest = () if others is None else at(others, position)
        yield (*rest[:place], item, *rest[place:])
        position += 1


@implements(method="__tuple__")
def as_tuple(generator):
    refuse("a tuple's length must be known when compiling", "collect the items with `list(...)`", generator)


@implements(method="__first__")
def first(generator, *default):
    for item in generator:
        return item
    if not default:
        raise StopIteration
    return default[0]


class Iterator(Struct):
    _noun = "an iterator"

    items: Any
    #: A list of the next position.
    place: list

    def __next__(self, *default):
        return first(self.__iter__(), *default)

    def __iter__(self):
        while (position := at(self.place, 0)) < len(self.items):
            put(self.place, 0, position + 1)
            yield self.items[position] if isinstance(self.items, np.ndarray) else at(self.items, position)


def _walk(typ: object) -> str:
    if isinstance(typ, types.Type) and (typ._methods is Iterator or typ.name == "generator"):
        return "iterator"
    return "generator" if hasattr(getattr(typ, "_methods", None), "__iter__") else "sequence"


@implements(iter)
def iterator(iterable):
    walk = constant(_walk, iterable)
    if walk == "iterator":
        return iterable
    items = list(iterable) if walk == "generator" else iterable
    len(items)
    return Iterator(items, [0])

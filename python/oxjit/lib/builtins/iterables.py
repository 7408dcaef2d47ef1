"""The builtins that go through an iterable, and what the front end's own do with generators."""

import functools
import operator
from collections import abc
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    advance,
    at,
    constant,
    has_item,
    independent,
    item_at,
    iterated,
    list_append,
    positioned,
    put,
)
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements
from oxjit.lib._unsigned import call_users, is_signed_with_uint64, running_start


def _is_vector(value):
    return kind_of(value) == "array" and value.ndim == 1


@implements(sum)
def total(iterable, start=0):
    start = running_start(start, iterable)
    if not _is_vector(iterable):
        return _total(iterable, start)
    zero = iterable.dtype(0)
    if is_signed_with_uint64(start, zero):
        return _plus(start, _vector_total(iterable, zero))
    return _vector_total(iterable, start)


def _plus(a, b):
    if is_signed_with_uint64(a, b) and (min(a, b) >= 0 or int(max(a, b)) < 0):
        return operator.index(np.uint64(a + b))
    return a + b


def _total(iterable, start):
    for item in iterable:
        start = _plus(start, item)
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


@implements(operator.contains, when=lambda numbers: isinstance(numbers, types.RangeType), priority=1)
def in_range(numbers, value):
    if value.dtype.kind == "c":
        return value.imag == 0 and in_range(numbers, value.real)
    start, stop, step = numbers.start, numbers.stop, numbers.step
    if not (start <= value < stop if step > 0 else stop < value <= start):
        return False
    # The distance may not fit in an int64, so the remainders are compared.
    whole = value if value.dtype.kind == "u" else int(value)
    return bool(whole == value and whole % step == start % step)


@implements(map)
def mapped(function, *iterables):
    for items in zip(*iterables):  # noqa: B905
        yield call_users(function, *items)


@implements(filter)
def filtered(function, iterable):
    for item in iterable:
        if item if function is None else function(item):
            yield item


@implements(functools.reduce)
def reduced(function, iterable, *initial):
    if not initial:
        is_empty = True
        for item in iterable:
            value = item if is_empty else function(value, item)  # noqa: F821
            is_empty = False
        if is_empty:
            raise TypeError("reduce() of empty iterable with no initial value")
        return value
    value = initial[0]
    for item in iterable:
        value = function(value, item)
    return value


@implements(method="__enumerate__")
def enumerated(generator, start=0):
    for item in generator:
        yield start, item
        start += 1


def _is_generator(typ: object) -> bool:
    return isinstance(typ, types.Type) and typ.name == "generator"


def _taken(sources, position):
    """One item from each sequence or generator's state in turn, or None as soon as one has ended."""
    items = ()
    for source in literal_unroll(sources):
        if constant(_is_generator, source):
            step = advance(source)
            if step is None:
                return None
            items += step
        elif has_item(source, position):
            items += (item_at(source, position),)
        else:
            return None
    return items


@implements(method="__zip__")
def zipped(before, generator, after):
    position = 0
    left = _taken(before, position)
    if left is None:
        return
    for item in generator:
        right = _taken(after, position)
        if right is None:
            return
        yield left + (item,) + right  # noqa: RUF005
        position += 1
        left = _taken(before, position)
        if left is None:
            return


@implements(method="__leading__")
def leading(generator, count):
    items = []
    for item in generator:
        list_append(items, item)
        if len(items) == count:
            break
    return items


@implements(method="__reaches__")
def reaches(iterator, wanted):
    for item in iterator:  # noqa: SIM110
        if item == wanted:
            return True
    return False


@implements(method="__items__")
def items_of(unrolled):
    items = ()
    for item in unrolled:
        items += (item,)
    return items


def _checking_lengths(iterables):
    sources = tuple(positioned(iter(iterable)) for iterable in iterables)
    while (first := next(((item,) for item in sources[0]), None)) is not None:
        items = first
        for place, source in enumerate(literal_unroll(sources[1:]), 2):
            step = next(((item,) for item in source), None)
            if step is None:
                raise ValueError(f"zip() argument {place} is shorter than argument{constant(_before, place)}")
            items += step
        yield items
    for place, source in enumerate(literal_unroll(sources[1:]), 2):
        for _ in source:
            raise ValueError(f"zip() argument {place} is longer than argument{constant(_before, place)}")


def _before(place: int) -> str:
    return " 1" if place == 2 else f"s 1-{place - 1}"


def _checking_at_end(iterables):
    yield from zip(*iterables)  # noqa: B905
    shortest = len(iterables[0])
    for iterable in literal_unroll(iterables[1:]):
        shortest = min(shortest, len(iterable))
    for place, iterable in enumerate(literal_unroll(iterables[1:]), 2):
        if len(iterable) == shortest < len(iterables[0]):
            raise ValueError(f"zip() argument {place} is shorter than argument{constant(_before, place)}")
        if len(iterable) > shortest == len(iterables[0]):
            raise ValueError(f"zip() argument {place} is longer than argument{constant(_before, place)}")


@implements(method="__strict_zip__")
def strict_zip(iterables, strict):
    are_sequences = are_even_tuples = True
    for iterable in literal_unroll(iterables):
        are_sequences = are_sequences and isinstance(iterable, (np.ndarray, list, tuple, range, str))
        are_even_tuples = are_even_tuples and isinstance(iterable, tuple) and len(iterable) == len(iterables[0])
    if not strict or len(iterables) < 2 or are_even_tuples:
        return zip(*iterables)  # noqa: B905
    return _checking_at_end(iterables) if are_sequences else _checking_lengths(iterables)


@implements(method="__first__")
def first(generator, *default):
    for item in generator:
        return item
    if not default:
        raise StopIteration
    return default[0]


class Iterator(Struct):
    _noun = "an iterator"
    _python_class = abc.Iterator

    items: Any
    #: A list of the next position.
    place: list

    def __next__(self, *default):
        return first(self.__iter__(), *default)

    def __iter__(self):
        while has_item(self.items, position := at(self.place, 0)):
            put(self.place, 0, position + 1)
            yield item_at(self.items, position)
        # It stays used up even if a list grows.
        put(self.place, 0, 2**62)

    def __contains__(self, item):
        return reaches(self, item)


def _has_position(typ: object) -> bool:
    return _is_generator(typ) or getattr(typ, "_methods", None) is Iterator


@implements(iter)
def iterator(iterable):
    if constant(_has_position, iterable):
        return iterable
    items = iterated(iterable)
    return items if constant(_is_generator, items) else Iterator(items, [0])

"""`set`. Going through one follows its slots, so small integers come in ascending order, as they do in CPython."""

from collections.abc import Iterable
from typing import Any

from oxjit import _native, typed, types
from oxjit._frontend.primitives import at, keep_apart, list_like, list_of, put
from oxjit.lib._register import implements
from oxjit.lib.containers._table import FINGER, FIRST_SLOT, MASK, Table, columns_for, in_use, new_table


def _operator(method):
    return lambda self, other: method(self, other) if isinstance(other, set) else NotImplemented


def _in_place(update):
    def change(self, other):
        update(self, other)
        return self

    return _operator(change)


def _as_set(iterable):
    return iterable if isinstance(iterable, set) else set(iterable)


class Set(Table, stands_for=(set, frozenset)):
    _noun = "a set"
    _mirroring = "always"

    @classmethod
    def _from_python(cls, value: Iterable[Any]) -> tuple[Any, ...]:
        return *columns_for(value), None

    @staticmethod
    def _write_back(value: Any, before: frozenset[Any], after: set[Any]) -> None:
        if isinstance(value, set):
            value -= before - after
            value |= after - before
        elif before != after:
            raise TypeError("compiled code has changed its copy of a frozenset, which cannot change; pass a set")

    @classmethod
    def _view(cls, *columns: _native.SharedList) -> Any:
        return typed.Set._over(columns)

    @classmethod
    def _copy_to_python(cls, slots: Any, hashes: list[int], keys: list[Any], values: None) -> set[Any]:
        return set(in_use(hashes, keys))

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        return types.Set(members[2].dtype)

    def add(self, item):
        self._store(item, None)

    def discard(self, item):
        entry, slot, _ = self._find(item)
        if entry >= 0:
            self._remove(entry, slot)

    def remove(self, item):
        count = len(self)
        self.discard(item)
        if len(self) == count:
            raise KeyError(item)

    def pop(self):
        if len(self) == 0:
            raise KeyError("pop from an empty set")
        slot = at(self._slots, FINGER)
        while (entry := at(self._slots, FIRST_SLOT + slot)) < 0:
            slot = (slot + 1) & at(self._slots, MASK)
        put(self._slots, FINGER, slot)
        item = at(self._keys, entry)
        self._remove(entry, slot)
        return item

    def __iter__(self):
        count, slot = len(self), FIRST_SLOT
        while slot < len(self._slots):
            if (entry := at(self._slots, slot)) >= 0:
                yield at(self._keys, entry)
                if len(self) != count:
                    raise RuntimeError("Set changed size during iteration")
            slot += 1

    def copy(self):
        return Set(*self._columns_copied())

    def _where(self, other, is_in):
        kept = new_table(Set, list_like(self._keys), None)
        kept.update(item for item in self if (item in other) == is_in)
        return kept

    def update(self, *iterables):
        for iterable in iterables:
            for item in iterable:
                keep_apart(self._keys, item)
                self.add(item)

    def difference_update(self, *iterables):
        for iterable in iterables:
            for item in list(iterable):
                self.discard(item)

    def intersection_update(self, *iterables):
        for iterable in iterables:
            self.difference_update(self._where(_as_set(iterable), False))

    def symmetric_difference_update(self, iterable):
        for item in list(_as_set(iterable)):
            if item in self:
                self.discard(item)
            else:
                self.add(item)

    def union(self, *iterables):
        result = self.copy()
        result.update(*iterables)
        return result

    def difference(self, *iterables):
        if not iterables:
            return self.copy()
        result = self._where(_as_set(iterables[0]), False)
        result.difference_update(*iterables[1:])
        return result

    def intersection(self, *iterables):
        if not iterables:
            return self.copy()
        result = self._where(_as_set(iterables[0]), True)
        result.intersection_update(*iterables[1:])
        return result

    def symmetric_difference(self, iterable):
        result = self.copy()
        result.symmetric_difference_update(iterable)
        return result

    def isdisjoint(self, iterable):
        return not any(item in self for item in iterable)

    def issuperset(self, iterable):
        return all(item in self for item in iterable)

    def issubset(self, iterable):
        return _as_set(iterable).issuperset(self)

    __or__, __ior__ = _operator(union), _in_place(update)
    __and__, __iand__ = _operator(intersection), _in_place(intersection_update)
    __sub__, __isub__ = _operator(difference), _in_place(difference_update)
    __xor__, __ixor__ = _operator(symmetric_difference), _in_place(symmetric_difference_update)
    __le__, __ge__ = _operator(issubset), _operator(issuperset)
    __eq__ = _operator(lambda self, other: len(self) == len(other) and self <= other)
    __lt__ = _operator(lambda self, other: len(self) < len(other) and self <= other)
    __gt__ = _operator(lambda self, other: len(self) > len(other) and self >= other)

    def __repr__(self):
        return "{" + ", ".join([repr(item) for item in self]) + "}" if self else "set()"


@implements(typed.Set.empty)
def empty_set(value_type):
    return new_table(Set, list_of(value_type), None)


@implements(set, typed.Set)
def new_set(iterable=()):
    made = new_table(Set, list(), None)  # noqa: C408
    made.update(iterable)
    return made


def table_of(items):
    made = set(items)
    return Table(made._slots, made._hashes, None, None)


# What a view of a set compiles. An item comes as a list of one, which has converted it to the set's own type.


def has(table, item):
    return item[0] in table


def add(table, item):
    table.add(item[0])


def discard(table, item):
    table.discard(item[0])


def take(table, found):
    if len(table):
        found.append(table.pop())

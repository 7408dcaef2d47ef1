"""`collections.defaultdict` and `collections.Counter`: dicts that have an answer for a missing key."""

import collections
from typing import Any

from oxjit import types
from oxjit._frontend.primitives import at, list_like
from oxjit.lib._register import implements
from oxjit.lib.containers._table import new_table
from oxjit.lib.containers.dicts import Dict


class _Derived(Dict):
    _mirroring = "always"

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        return types._Struct(cls, members)


class DefaultDict(_Derived, stands_for=collections.defaultdict):
    _noun = "a defaultdict"

    default_factory: Any

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return *super()._from_python(value), value.default_factory

    @classmethod
    def _copy_to_python(cls, *fields: Any) -> Any:
        factory = fields[-1]
        return collections.defaultdict(getattr(factory, "type", factory), super()._copy_to_python(*fields))

    def __getitem__(self, key):
        entry = self._find(key)[0]
        if entry >= 0:
            return at(self._values, entry)
        if self.default_factory is None:
            raise KeyError(key)
        self._store(key, self.default_factory())
        return at(self._values, self._find(key)[0])

    def copy(self):
        return DefaultDict(*self._columns_copied(), self.default_factory)


@implements(collections.defaultdict)
def new_default_dict(default_factory=None, items=(), /):
    made = new_table(lambda *columns: DefaultDict(*columns, default_factory), list(), list())  # noqa: C408
    made.update(items)
    return made


class Counter(_Derived, stands_for=collections.Counter):
    _noun = "a Counter"

    @classmethod
    def _copy_to_python(cls, *fields: Any) -> Any:
        return collections.Counter(super()._copy_to_python(*fields))

    def __getitem__(self, key):
        return self.get(key, 0)

    def __delitem__(self, key):
        self.pop(key, None)

    def _count(self, source, sign):
        if isinstance(source, dict):
            for key, count in source.items():
                self[key] += sign * count
        else:
            for key in source:
                self[key] += sign

    def update(self, iterable=()):
        self._count(iterable, 1)

    def subtract(self, iterable=()):
        self._count(iterable, -1)

    def total(self):
        return sum(self.values())

    def most_common(self, n=None):
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def elements(self):
        return (key for key, count in self.items() for _ in range(count))

    def copy(self):
        return Counter(*self._columns_copied())

    def _combined(self, other, combine):
        if not isinstance(other, Counter):
            return NotImplemented
        made = new_table(Counter, list_like(self._keys), list_like(self._values))
        for key in self:
            if (count := combine(self[key], other[key])) > 0:
                made[key] = count
        for key in other:
            if key not in self and (count := combine(0, other[key])) > 0:
                made[key] = count
        return made

    def _become(self, result):
        self.clear()
        self.update(result)
        return self

    def __add__(self, other):
        return self._combined(other, lambda a, b: a + b)

    def __sub__(self, other):
        return self._combined(other, lambda a, b: a - b)

    def __or__(self, other):
        return self._combined(other, max)

    def __and__(self, other):
        return self._combined(other, min)

    def __iadd__(self, other):
        return self._become(self + other)

    def __isub__(self, other):
        return self._become(self - other)

    def __ior__(self, other):
        return self._become(self | other)

    def __iand__(self, other):
        return self._become(self & other)

    def __eq__(self, other):
        if not isinstance(other, Counter):
            return Dict.__eq__(self, other)
        return all(self[key] == other[key] for key in self) and all(self[key] == other[key] for key in other)

    def __repr__(self):
        pairs = ", ".join([repr(key) + ": " + repr(count) for key, count in self.most_common()])
        return "Counter({" + pairs + "})" if self else "Counter()"


@implements(collections.Counter)
def new_counter(iterable=(), /):
    made = new_table(Counter, list(), list())  # noqa: C408
    made.update(iterable)
    return made

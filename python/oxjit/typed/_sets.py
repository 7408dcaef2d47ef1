"""`typed.Set`, which is also how Python sees a set that stays inside a typed container or a field."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, MutableSet
from typing import Any

from oxjit import _hooks, _native, config, typed


def _of_copy(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(set(self), name)(*others)


class Set(MutableSet[Any]):
    """A set whose items have one type: that of the first ones given. What Python derives from it is a plain set."""

    #: As `lib/containers/_table.py` describes them.
    _columns: tuple[Any, ...]

    def __new__(cls, *args: Any) -> Any:
        return set(*args) if config.DISABLE_JIT else super().__new__(cls)

    def __init__(self, iterable: Iterable[Any] = (), /) -> None:
        items = list(iterable)
        self._columns = typed._empty_table(typed._column_for(items), None)
        self.update(items)

    @staticmethod
    def empty(value_type: Any) -> Set:
        """An empty set for items of this type."""
        return Set() if config.DISABLE_JIT else Set._over(typed._empty_table(typed._column(value_type), None))

    @staticmethod
    def _over(columns: tuple[Any, ...]) -> Set:
        made = object.__new__(Set)
        made._columns = columns
        return made

    def _as_compiled_value(self) -> _native.Fields:
        if self._columns[2].item == typed._UNTYPED:
            raise typed._untyped("Set", "`Set.empty(value_type)`")
        return _native.Fields(_hooks.set_struct, self._columns)

    @classmethod
    def _from_iterable(cls, items: Iterable[Any]) -> set[Any]:
        return set(items)

    def __len__(self) -> int:
        count: int = self._columns[0][0]
        return count

    def __iter__(self) -> Iterator[Any]:
        return map(self._columns[2].__getitem__, typed._entries(self._columns, "Set"))

    def __contains__(self, item: object) -> bool:
        single = typed._as_key(self._columns[2], item)
        return single is not None and bool(_hooks.set_routine("has")(self, single))

    def add(self, value: Any) -> None:
        if self._columns[2].item == typed._UNTYPED:
            typed._check_can_take_type(self._columns[2])
            self._columns = typed._empty_table(typed._column_for([value]), None)
        _hooks.set_routine("add")(self, typed._like(self._columns[2], value))

    def discard(self, value: Any) -> None:
        if (single := typed._as_key(self._columns[2], value)) is not None:
            _hooks.set_routine("discard")(self, single)

    def pop(self) -> Any:
        found = _native.SharedList(self._columns[2].item)
        if self:
            _hooks.set_routine("take")(self, found)
        if not len(found):
            raise KeyError("pop from an empty set")
        return found[0]

    def update(self, *others: Iterable[Any]) -> None:
        self |= set().union(*others)

    def difference_update(self, *others: Iterable[Any]) -> None:
        self -= set().union(*others)

    def intersection_update(self, *others: Iterable[Any]) -> None:
        self &= self.intersection(*others)

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        self ^= set(other)

    copy = _of_copy("copy")
    union = _of_copy("union")
    intersection = _of_copy("intersection")
    difference = _of_copy("difference")
    symmetric_difference = _of_copy("symmetric_difference")
    issubset = _of_copy("issubset")
    issuperset = _of_copy("issuperset")

    def __repr__(self) -> str:
        return repr(set(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Set, (list(self),)

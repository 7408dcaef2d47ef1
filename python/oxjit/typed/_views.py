"""A list or a set that stays inside a typed container or a field, as Python sees it. Nothing is copied."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, MutableSet
from typing import Any

from oxjit import _hooks, _native, typed


class ListView(typed.List):
    """To compiled code it is a plain list, and what Python derives from it is one too."""

    def _as_compiled_value(self) -> _native.SharedList:
        return self._items

    def _with(self, values: Iterable[Any]) -> Any:
        return list(values)

    def copy(self) -> Any:
        return list(self)

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __mul__(self, count: int) -> list[Any]:
        return list(self) * count

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


def list_over(items: _native.SharedList) -> ListView:
    view = ListView.__new__(ListView)
    view._items = items
    return view


def _of_copy(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(set(self), name)(*others)


class SetView(MutableSet[Any]):
    """What Python derives from it is a plain set."""

    def __init__(self, columns: tuple[Any, ...]) -> None:
        #: As `lib/containers/_table.py` describes them.
        self._columns = columns

    def _as_compiled_value(self) -> _native.Fields:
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
        return set, (list(self),)

"""A list that stays inside a typed container or a field, as Python sees it. Nothing is copied."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oxjit import _native, typed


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
    view = object.__new__(ListView)
    view._items = items
    return view

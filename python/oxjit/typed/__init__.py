"""Containers that Python and compiled code share. Passing one copies nothing, and each sees the other's changes."""

from __future__ import annotations

import contextlib as _contextlib
import functools as _functools
import operator as _operator
import sys as _sys
import typing as _typing
from collections import abc as _abc

from oxjit import _hooks, _native
from oxjit import config as _config
from oxjit import types as _types
from oxjit.errors import TypingError as _TypingError
from oxjit.types import _library
from oxjit.types._typeof import decode as _decode

__all__ = ["Dict", "List", "Set"]

_Any = _typing.Any
_UNTYPED = ("unbound",)
_MISSING: _Any = object()


def _column(item_type: _Any, values: _abc.Sequence[_Any] = ()) -> _native.SharedList:
    column = _native.SharedList(_library.list_of(_types._checked(item_type)).dtype._code)
    column.insert_all(0, values)
    return column


def _column_for(values: list[_Any]) -> _native.SharedList:
    """An empty list of the type that holds them all."""
    declared = {tuple(each._declared) if isinstance(each, _native.Dispatcher) else () for each in values}  # type: ignore[attr-defined]
    if len(declared) == 1 and len(signatures := declared.pop()) == 1 and signatures[0].return_type is not None:
        return _native.SharedList(_types.FunctionType(signatures[0])._code)
    return _native.SharedList(_native.type_code(values)[1])


def _holds_constants(item: _Any) -> bool:
    return all(each[0] == "object" for each in (item[1] if item[0] == "union" else (item,)))


def _like(column: _native.SharedList, value: _Any) -> _native.SharedList:
    """A list of the one value, converted to the column's type."""
    single = _native.SharedList(column.item)
    single.insert_all(0, (value,))
    return single


def _as_key(column: _native.SharedList, key: _Any) -> _native.SharedList | None:
    """As `_like`, or None if the column cannot hold such a key."""
    try:
        return _like(column, key)
    except (TypeError, OverflowError, _TypingError):
        return None


def _check_can_take_type(column: _native.SharedList) -> None:
    """A container takes a type by replacing its columns, which compiled code would not see."""
    if column.is_held_elsewhere:
        raise TypeError(
            "compiled code puts nothing in this container, so it has no type and cannot be filled from Python; "
            "make it with `List.empty_list(item_type)` or `Dict.empty(key_type, value_type)`"
        )


def _untyped(name: str, remedy: str) -> _TypingError:
    message = f"this typed.{name} is empty and has no type yet"
    return _TypingError(message, code="unsupported-argument", help=f"put an item in it first, or make it with {remedy}")


class List(_abc.MutableSequence[_Any]):
    """A list whose items have one type: that of the first ones that it is given."""

    def __new__(cls, *args: _Any) -> _Any:
        return list(*args) if _config.DISABLE_JIT else super().__new__(cls)

    def __init__(self, iterable: _abc.Iterable[_Any] = (), /) -> None:
        self._items = _native.SharedList(_UNTYPED)
        self.extend(iterable)

    @staticmethod
    def empty_list(item_type: _Any, allocated: int = 0) -> List:
        """An empty list for items of this type."""
        return List() if _config.DISABLE_JIT else List._over(_column(item_type))

    @staticmethod
    def _over(items: _native.SharedList) -> List:
        made = object.__new__(List)
        made._items = items
        return made

    def _typed_items(self) -> _native.SharedList:
        if self._items.item == _UNTYPED:
            raise _untyped("List", "`List.empty_list(item_type)`")
        return self._items

    @property
    def _dtype(self) -> _types.Type:
        return _decode(self._typed_items().item)

    def _with(self, values: _abc.Iterable[_Any]) -> List:
        made = List._over(_native.SharedList(self._items.item))
        made.extend(values)
        return made

    def _insert_all(self, position: int, values: list[_Any]) -> None:
        untyped = self._items
        if untyped.item == _UNTYPED and values:
            _check_can_take_type(untyped)
            items = _column_for(values)
            items.insert_all(0, values)
            # Another thread may have given it a type meanwhile.
            if self._items is untyped:
                self._items = items
                return
        elif _holds_constants(untyped.item) and not untyped.is_held_elsewhere and all(map(callable, values)):
            # Each function is a type of its own, so the list takes a wider one.
            earlier = list(self)
            self._items = _native.SharedList(_native.type_code(earlier + values)[1])
            self._items.insert_all(0, earlier)
        self._items.insert_all(position, values)

    def _change(self, change: _abc.Callable[[list[_Any]], object]) -> None:
        """Has `change` edit the items as a Python list. It starts again if another thread changes them meanwhile."""
        while True:
            earlier = self._items.copy()
            values = [earlier[position] for position in range(len(earlier))]
            change(values)
            if earlier.item == _UNTYPED:
                return self.extend(values)
            if self._items.replace_start(earlier, values):
                return

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: _Any) -> _Any:
        if isinstance(index, slice):
            return self._with(map(self._items.__getitem__, range(len(self))[index]))
        return self._items[index]

    def __setitem__(self, index: _Any, value: _Any) -> None:
        if not isinstance(index, slice):
            self._items[index] = value
            return
        new = list(value)
        self._change(lambda values: values.__setitem__(index, new))

    def __delitem__(self, index: _Any) -> None:
        if isinstance(index, slice):
            return self._change(lambda values: values.__delitem__(index))
        try:
            self._items.pop(index)
        except IndexError:
            raise IndexError("list assignment index out of range") from None

    def pop(self, index: int = -1) -> _Any:
        return self._items.pop(index)

    def remove(self, value: _Any) -> None:
        self._change(lambda values: values.remove(value))

    def reverse(self) -> None:
        self._change(list.reverse)

    def insert(self, index: int, value: _Any) -> None:
        self._insert_all(slice(index, None).indices(len(self))[0], [value])

    def append(self, value: _Any) -> None:
        self._insert_all(_sys.maxsize, [value])

    def extend(self, values: _abc.Iterable[_Any]) -> None:
        self._insert_all(_sys.maxsize, list(values))

    def clear(self) -> None:
        self._items.clear()

    def copy(self) -> List:
        return List._over(self._items.copy())

    def sort(self, key: _Any = None, reverse: bool = False) -> None:
        self._change(lambda values: values.sort(key=key, reverse=reverse))

    def _compared(self, other: object, holds: _abc.Callable[[_Any, _Any], bool]) -> _Any:
        return holds(list(self), list(other)) if isinstance(other, (list, List)) else NotImplemented

    def __eq__(self, other: object) -> _Any:
        return self._compared(other, _operator.eq)

    __lt__, __le__, __gt__, __ge__ = (
        _functools.partialmethod(_compared, holds=_operator.lt),
        _functools.partialmethod(_compared, holds=_operator.le),
        _functools.partialmethod(_compared, holds=_operator.gt),
        _functools.partialmethod(_compared, holds=_operator.ge),
    )

    def __add__(self, other: _abc.Iterable[_Any]) -> List:
        return self._with([*self, *other])

    def __str__(self) -> str:
        return str(list(self))

    def __repr__(self) -> str:
        return f"ListType[{_decode(self._items.item)}]({self})"

    def __reduce__(self) -> tuple[_Any, ...]:
        return List.empty_list, (_decode(self._items.item),), None, iter(self)


def _empty_table(keys: _native.SharedList, values: _Any) -> tuple[_native.SharedList, ...]:
    """The columns that `lib/containers/_table.py` describes."""
    return _column(_types.int64, [0, 0, 0, 7, *[-1] * 8]), _column(_types.int64), keys, values


def _entries(columns: tuple[_native.SharedList, ...], noun: str = "dictionary") -> _abc.Iterator[int]:
    """The rows of a table that are in use."""
    slots, hashes = columns[:2]
    count = slots[0]
    entry = 0
    while entry < len(hashes):
        if hashes[entry] >= 0:
            yield entry
            if slots[0] != count:
                raise RuntimeError(f"{noun} changed size during iteration")
        entry += 1


class Dict(_abc.MutableMapping[_Any, _Any]):
    """A dict, in the order of insertion, whose keys and values each have one type: that of the first ones given."""

    def __new__(cls, /, *args: _Any, **named: _Any) -> _Any:
        return dict(*args, **named) if _config.DISABLE_JIT else super().__new__(cls)

    def __init__(self, items: _Any = (), /, **named: _Any) -> None:
        given = dict(items, **named)
        self._columns = _empty_table(_column_for(list(given)), _column_for(list(given.values())))
        self.update(given)

    @staticmethod
    def empty(key_type: _Any, value_type: _Any, n_keys: int = 0) -> Dict:
        """An empty dict for keys and values of these types."""
        return Dict() if _config.DISABLE_JIT else Dict._over(_empty_table(_column(key_type), _column(value_type)))

    @staticmethod
    def _over(columns: _Any) -> Dict:
        made = object.__new__(Dict)
        made._columns = columns
        return made

    def _is_typed(self) -> bool:
        return self._columns[2].item != _UNTYPED

    def _typed_columns(self) -> tuple[_native.SharedList, ...]:
        if not self._is_typed():
            raise _untyped("Dict", "`Dict.empty(key_type, value_type)`")
        return self._columns

    def _types(self) -> tuple[_Any, ...]:
        return tuple(_decode(column.item) for column in self._columns[2:])

    def _look_up(self, routine: str, key: _Any, default: _Any) -> _Any:
        if (single := _as_key(self._columns[2], key)) is not None:
            found = _native.SharedList(self._columns[3].item)
            _hooks.dict_routine(routine)(self, single, found)
            if len(found):
                return found[0]
        if default is _MISSING:
            raise KeyError(key)
        return default

    def _as_entry(self, key: _Any, value: _Any) -> tuple[_native.SharedList, _native.SharedList]:
        untyped = self._columns
        if untyped[2].item == _UNTYPED:
            _check_can_take_type(untyped[2])
            columns = _empty_table(_column_for([key]), _column_for([value]))
            # Another thread may have given it its types meanwhile.
            if self._columns is untyped:
                self._columns = columns
        return _like(self._columns[2], key), _like(self._columns[3], value)

    def __len__(self) -> int:
        count: int = self._columns[0][0]
        return count

    def __getitem__(self, key: _Any) -> _Any:
        return self._look_up("find", key, _MISSING)

    def __contains__(self, key: _Any) -> bool:
        single = _as_key(self._columns[2], key)
        return single is not None and bool(_hooks.dict_routine("has")(self, single))

    def __setitem__(self, key: _Any, value: _Any) -> None:
        _hooks.dict_routine("store")(self, *self._as_entry(key, value))

    def __delitem__(self, key: _Any) -> None:
        self.pop(key)

    def pop(self, key: _Any, default: _Any = _MISSING) -> _Any:
        return self._look_up("take", key, default)

    def setdefault(self, key: _Any, default: _Any = None) -> _Any:
        with _contextlib.suppress(KeyError):
            return self[key]
        single, value = self._as_entry(key, default)
        _hooks.dict_routine("store_if_new")(self, single, value)
        return value[0]

    def __iter__(self) -> _abc.Iterator[_Any]:
        return map(self._columns[2].__getitem__, _entries(self._columns))

    def values(self) -> _abc.ValuesView[_Any]:
        return _Values(self)

    def items(self) -> _abc.ItemsView[_Any, _Any]:
        return _Items(self)

    def popitem(self) -> tuple[_Any, _Any]:
        keys, values = (_native.SharedList(column.item) for column in self._columns[2:])
        if self:
            _hooks.dict_routine("take_last")(self, keys, values)
        if not len(keys):
            raise KeyError("popitem(): dictionary is empty")
        return keys[0], values[0]

    def clear(self) -> None:
        if self:
            _hooks.dict_routine("clear")(self)

    def copy(self) -> Dict:
        made: Dict = _hooks.dict_routine("copy")(self) if self._is_typed() else Dict()
        return made

    def __str__(self) -> str:
        return str(dict(self.items()))

    def __repr__(self) -> str:
        return "DictType[{}, {}]({})".format(*self._types(), self)

    def __reduce__(self) -> tuple[_Any, ...]:
        return Dict.empty, self._types(), None, None, iter(self.items())


class _Values(_abc.ValuesView[_Any]):
    _mapping: Dict

    def __iter__(self) -> _abc.Iterator[_Any]:
        return map(self._mapping._columns[3].__getitem__, _entries(self._mapping._columns))


class _Items(_abc.ItemsView[_Any, _Any]):
    _mapping: Dict

    def __iter__(self) -> _abc.Iterator[tuple[_Any, _Any]]:
        keys, values = self._mapping._columns[2:]
        return ((keys[entry], values[entry]) for entry in _entries(self._mapping._columns))


def __getattr__(name: str) -> _Any:
    if name != "Set":
        raise AttributeError(f"module 'oxjit.typed' has no attribute {name!r}")
    from oxjit.typed._sets import Set

    return Set


if _typing.TYPE_CHECKING:
    from oxjit.typed._sets import Set

"""`dict` and `typed.Dict`, which are one type in compiled code."""

from typing import Any

from oxjit import typed, types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.overrides import vet_subclass
from oxjit._frontend.primitives import at, constant, keep_apart, list_of
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements
from oxjit.lib.containers._table import Table, columns_for, in_use, new_table


def _store_all(table, other):
    """Not a method, which would be given a list display as a list, with its ints already floats."""
    pairs = other.items() if isinstance(other, dict) else other
    for key, value in literal_unroll(pairs) if kind_of(pairs) == "tuple" else pairs:
        keep_apart(table._values, value)
        table._store(key, value)


class Dict(Table, stands_for=(typed.Dict, dict)):
    _noun = "a dict"
    _python_class = dict
    _mirroring = "sometimes"

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        if isinstance(value, typed.Dict):
            return value._typed_columns()
        vet_subclass(type(value))
        return *columns_for(value), list(value.values())

    @classmethod
    def _copy_to_python(cls, slots: Any, hashes: list[int], keys: list[Any], values: list[Any], *_: Any) -> Any:
        return dict(in_use(hashes, zip(keys, values, strict=True)))

    @staticmethod
    def _write_back(value: dict[Any, Any], before: Any, after: dict[Any, Any]) -> None:
        value.clear()
        for key, item in after.items():
            value[key] = item

    @classmethod
    def _to_python(cls, *columns: Any) -> typed.Dict:
        return typed.Dict._over(columns)

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        return types.DictType(members[2].dtype, members[3].dtype)

    def __getitem__(self, key):
        entry = self._find(key)[0]
        if entry < 0:
            raise KeyError(key)
        return at(self._values, entry)

    def __setitem__(self, key, value):
        self._store(key, value)

    def __delitem__(self, key):
        self.pop(key)

    def get(self, key, default=None):
        entry = self._find(key)[0]
        return default if entry < 0 else at(self._values, entry)

    def setdefault(self, key, default=None):
        if key not in self:
            self._store(key, default)
        return self[key]

    def pop(self, key, *default):
        entry, slot, _ = self._find(key)
        if entry < 0:
            if default:
                return default[0]
            raise KeyError(key)
        value = at(self._values, entry)
        self._remove(entry, slot)
        return value

    def popitem(self):
        if len(self) == 0:
            raise KeyError("popitem(): dictionary is empty")
        key = at(self._keys, len(self._keys) - 1)
        return key, self.pop(key)

    def update(self, other=()):
        _store_all(self, other)

    def copy(self):
        return Dict(*self._columns_copied())

    def keys(self):
        return View(self, "keys")

    def values(self):
        return View(self, "values")

    def items(self):
        return View(self, "items")

    def __iter__(self):
        return self.keys()

    def __reversed__(self):
        return reversed(list(self))

    def __eq__(self, other):
        if not isinstance(other, dict):
            return NotImplemented
        return len(self) == len(other) and all(item in other.items() for item in self.items())

    def __or__(self, other):
        return self.copy().__ior__(other) if isinstance(other, dict) else NotImplemented

    def __ior__(self, other):
        self.update(other)
        return self

    def __repr__(self):
        return "{" + ", ".join([repr(key) + ": " + repr(value) for key, value in self.items()]) + "}"


class View(Struct):
    _noun = "a view of a dict"

    _table: Any
    #: "keys", "values" or "items".
    _part: str

    @classmethod
    def _to_python(cls, table: typed.Dict, part: str) -> Any:
        return getattr(table, part)()

    @classmethod
    def _class_in_python(cls, typ: Any) -> type:
        return type(getattr({}, typ.members["_part"].literal_value)())

    def __len__(self):
        return len(self._table)

    def __contains__(self, item):
        if self._part == "values":
            return any(value == item for value in self)
        if self._part == "keys":
            return item in self._table
        entry = self._table._find(item[0])[0]
        return entry >= 0 and bool(at(self._table._values, entry) == item[1])

    def __iter__(self):
        table, count, entry = self._table, len(self), 0
        while entry < len(table._hashes):
            if at(table._hashes, entry) >= 0:
                if self._part == "items":
                    yield at(table._keys, entry), at(table._values, entry)
                else:
                    yield at(table._keys if self._part == "keys" else table._values, entry)
                if len(table) != count:
                    raise RuntimeError("dictionary changed size during iteration")
            entry += 1


@implements(dict, typed.Dict)
def new_dict(items=(), /, **named):
    made = new_table(Dict, list(), list())  # noqa: C408
    _store_all(made, items)
    made.update(named._pairs)
    return made


@implements(dict.fromkeys)
def from_keys(iterable, value=None, /):
    return {key: value for key in iterable}  # noqa: C420


def _item_type(declared: object) -> object:
    """An element of an array of strings is a string."""
    return (
        types.unicode_type
        if isinstance(declared, types.UnicodeCharSeq) or getattr(declared, "kind", "") == "U"
        else declared
    )


@implements(typed.Dict.empty)
def empty_dict(key_type, value_type, n_keys=0):
    return new_table(Dict, list_of(constant(_item_type, key_type)), list_of(constant(_item_type, value_type)))


# What `typed.Dict` compiles. A key or a value comes as a list of one, which has converted it to the dict's own type.
# Each is one call, so that no other Python thread can come between its steps.


def has(table, key):
    return key[0] in table


def find(table, key, found):
    entry = table._find(key[0])[0]
    if entry >= 0:
        found.append(at(table._values, entry))


def store(table, key, value):
    table._store(key[0], value[0])


def store_if_new(table, key, value):
    value[0] = table.setdefault(key[0], value[0])


def take(table, key, found):
    if key[0] in table:
        found.append(table.pop(key[0]))


def take_last(table, keys, values):
    if len(table):
        key, value = table.popitem()
        keys.append(key)
        values.append(value)


def copy(table):
    return table.copy()


def clear(table):
    table.clear()

"""The hash table behind dicts and sets.

Its entries are the rows of the lists `_hashes`, `_keys` and, for a dict, `_values`, in the order of their insertion. A
removed entry stays, with the hash -1, until the runtime rebuilds the table. `_slots` has four counts and then a power
of two of slots, each the number of an entry, `_EMPTY` or `_REMOVED`. An integer is its own hash, as in CPython.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oxjit import _hooks, types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.overrides import defines
from oxjit._frontend.primitives import (
    at,
    bitcast,
    constant,
    fitted,
    list_like,
    list_of,
    list_resize,
    put,
    runtime,
    select,
)
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError
from oxjit.lib._arguments import kind_of

LIVE, _FILLED, FINGER, MASK, FIRST_SLOT = range(5)
_EMPTY, _REMOVED = -1, -2
_GOLDEN = -0x61C8864680B583EB


def _stirred(bits):
    product = bits * _GOLDEN
    return product ^ product >> 32 & 0xFFFFFFFF


def _has_own_hash(key: Any) -> bool:
    is_type = isinstance(key, types.Type)
    return defines(
        (isinstance(key, types.BaseTuple) and key.instance_class) or (tuple if is_type else type(key)), "__hash__"
    )


def _hash(key):
    """Equal for equal keys of any types, and cheaper than `hash`."""
    if isinstance(key, tuple) and not constant(_has_own_hash, key):
        combined = 0
        for item in literal_unroll(key[:]):
            combined = _stirred(combined + _hash(item) + 1)
        return combined
    if kind_of(key) != "scalar":
        return hash(key)
    if key.dtype.kind == "c":
        return _hash(key.real) + _stirred(_hash(key.imag))
    if key.dtype.kind == "f":
        return select(int(key) == key, int(key), _stirred(int(bitcast(float(key), np.int64))))
    return int(np.int64(key))


def _holds_singles(keys: types.List) -> bool:
    return keys.dtype in (types.float32, types.complex64)


def copied(column):
    copy = list_like(column)
    copy.extend(column)
    return copy


class Table(Struct):
    _slots: Any
    _hashes: Any
    _keys: Any
    #: None in a set.
    _values: Any

    def __len__(self):
        return int(at(self._slots, LIVE))

    def __contains__(self, key):
        return self._find(key)[0] >= 0

    def _find(self, key):
        """The key's entry or a negative number, its slot or the one where it would go, and its hash."""
        if constant(_holds_singles, self._keys) and kind_of(key) == "scalar" and key.dtype.kind == "f":
            key = fitted(self._keys, key)
        hashed = rest = _hash(key) & 2**63 - 1
        mask = at(self._slots, MASK)
        slot = hashed & mask
        while (entry := at(self._slots, FIRST_SLOT + slot)) != _EMPTY:
            if entry != _REMOVED and (kind_of(key) == "scalar" or at(self._hashes, entry) == hashed):
                if at(self._keys, entry) == key:
                    break
            rest >>= 5
            slot = (5 * slot + rest + 1) & mask
        return entry, slot, hashed

    def _store(self, key, value):
        key = fitted(self._keys, key)
        entry, slot, hashed = self._find(key)
        is_new = entry < 0
        if is_new:
            entry = len(self._hashes)
            self._resize(entry + 1)
            put(self._hashes, entry, hashed)
            put(self._keys, entry, key)
        if self._values is not None:
            put(self._values, entry, fitted(self._values, value))
        if is_new:
            put(self._slots, FIRST_SLOT + slot, entry)
            put(self._slots, LIVE, len(self) + 1)
            put(self._slots, _FILLED, filled := at(self._slots, _FILLED) + 1)
            if 5 * filled >= 3 * at(self._slots, MASK):
                self._rebuild()

    def _resize(self, entries):
        list_resize(self._keys, entries)
        if self._values is not None:
            list_resize(self._values, entries)
        list_resize(self._hashes, entries)

    def _rebuild(self):
        values = 0 if self._values is None else self._values
        if not runtime("oxjit_table_rebuild", np.int64, self._slots, self._hashes, self._keys, values):
            raise MemoryError("out of memory for a dict or a set")
        return self

    def _remove(self, entry, slot):
        """The last entry is then one that has not been removed."""
        put(self._slots, FIRST_SLOT + slot, _REMOVED)
        put(self._slots, LIVE, len(self) - 1)
        put(self._hashes, entry, -1)
        entries = len(self._hashes)
        while entries > 0 and at(self._hashes, entries - 1) < 0:
            entries -= 1
        self._resize(entries)

    def clear(self):
        self._resize(0)
        self._rebuild()

    def _columns_copied(self):
        values = None if self._values is None else copied(self._values)
        slots, hashes = list_of(np.int64), list_of(np.int64)
        slots.extend(self._slots)
        hashes.extend(self._hashes)
        return slots, hashes, copied(self._keys), values


def new_table(cls, keys, values):
    return cls(list_of(np.int64), list_of(np.int64), keys, values)._rebuild()


def columns_for(keys: Iterable[Any]) -> tuple[Any, Any, list[Any]]:
    """The slots, hashes and keys of a table with a Python set's or dict's keys, in their order."""
    listed = list(keys)
    table = _hooks.set_routine("table_of")(listed)
    if len(table._hashes) != len(listed):
        message = "two of these keys are equal once they have one type"
        raise TypingError(message, code="unsupported-argument", help="use keys of one type")
    return table._slots, table._hashes, listed


def in_use(hashes: list[int], column: Iterable[Any]) -> Iterator[Any]:
    return (item for hashed, item in zip(hashes, column, strict=True) if hashed >= 0)

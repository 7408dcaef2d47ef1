"""The types of the values that the library builds on `Struct`. `oxjit.types` loads them on first use."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from oxjit import types


class _Library(types._Struct):
    """Rebuilt from `_arguments` when it is unpickled."""

    _arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


class ListType(_Library):
    """A `typed.List`."""

    def __init__(self, itemty: types.Type) -> None:
        from oxjit.lib.containers.typed_lists import TypedList

        super().__init__(TypedList, (items := types.List(itemty),))
        self.dtype = self.item_type = items.dtype
        self.name, self._arguments = f"ListType[{self.dtype}]", (self.dtype,)


_COUNTS = types.List(types.int64)


class DictType(_Library):
    """A `typed.Dict`, or a dict made in compiled code."""

    def __init__(self, keyty: types.Type, valty: types.Type) -> None:
        from oxjit.lib.containers.dicts import Dict

        super().__init__(Dict, (_COUNTS, _COUNTS, keys := types.List(keyty), values := types.List(valty)))
        self._arguments = self.key_type, self.value_type = keys.dtype, values.dtype
        self.name = f"DictType[{self.key_type}, {self.value_type}]"


class Set(_Library):
    """A set."""

    def __init__(self, dtype: types.Type, reflected: bool = False) -> None:
        from oxjit.lib.containers import sets

        super().__init__(sets.Set, (_COUNTS, _COUNTS, items := types.List(dtype), types.none))
        self.dtype = items.dtype
        self.name, self._arguments = f"set({self.dtype})", (self.dtype,)


class EnumMember(_Library):
    """A member of the enum `instance_class`, whose values are of type `dtype`."""

    def __init__(self, cls: type[enum.Enum], dtype: types.Type) -> None:
        from oxjit.lib.stdlib.enum import Member, struct_for

        struct = struct_for(cls)
        key = types.int64 if struct is Member else dtype
        super().__init__(struct, (type(key)(key.name, True), types.Function(cls)))  # type: ignore[call-arg]
        self.instance_class, self.dtype = self._arguments = cls, dtype
        self.name = f"Enum<{dtype}>({cls.__name__})"


class IntEnumMember(EnumMember):
    """A member of an `IntEnum`, which is also an integer."""


_dtypes: dict[np.dtype[Any], np.dtype[Any]] = {}


def interned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The one object that stands for all equal dtypes, since the compiler tells objects apart by identity."""
    return _dtypes.setdefault(dtype, dtype)


class _Element(_Library, types._Indexable):
    """The type of an element of an array whose dtype is not a number."""

    def _describe(self, dtype: np.dtype[Any], scalar: type, array: type, storage: types.Type, name: str) -> None:
        self.__numpy_dtype__, self._array_class = interned(dtype), array
        types._Struct.__init__(self, scalar, (storage, types.Opaque(self.__numpy_dtype__)))
        self.name = name

    def _storage(self, ndim: int, layout: str, readonly: bool) -> types.Array:
        raise NotImplementedError

    def _array_code(self, ndim: int, layout: str, readonly: bool) -> tuple[Any, ...]:
        return "struct", (self._storage(ndim, layout, readonly)._code, self._code[1][1]), self._array_class

    def _identity(self) -> object:
        return self.__numpy_dtype__


class Record(_Element):
    """An element of a structured array, whose NumPy dtype is `dtype`. Make one with `from_dtype`."""

    def __init__(self, dtype: np.dtype[Any], _readonly: bool = False) -> None:
        from oxjit.lib.numpy.dtypes import records

        dtype = np.dtype((np.void, dtype))
        self._describe(dtype, records.Record, records.RecordArray, self._storage(0, "C", _readonly), f"Record({dtype})")
        self.dtype, self.size, self.aligned = self.__numpy_dtype__, dtype.itemsize, dtype.isalignedstruct
        self.fields, self._arguments = dict(dtype.fields or {}), (dtype,)

    def _storage(self, ndim: int, layout: str, readonly: bool) -> types.Array:
        return types.Array(types.uint8, ndim + 1, "C" if layout == "C" else "A", readonly)

    def offset(self, key: str) -> int:
        return int(self.fields[key][1])

    def typeof(self, key: str) -> types.Type:
        from oxjit._typeof import from_dtype

        field = self.fields[key][0]
        return types.Array(from_dtype(field.base), field.ndim, "C") if field.shape else from_dtype(field)


class _Time(_Element):
    _class_name: str

    def __init__(self, unit: str = "") -> None:
        from oxjit.lib.numpy.dtypes import times

        dtype = np.dtype(f"{self._class_name}[{unit}]" if unit else self._class_name)
        self._describe(dtype, times.Time, times.TimeArray, types.int64, dtype.name)
        self.unit, self._arguments = unit, (unit,)

    def _storage(self, ndim: int, layout: str, readonly: bool) -> types.Array:
        return types.Array(types.int64, ndim, layout, readonly)


class NPDatetime(_Time):
    """`np.datetime64` with a unit such as "s"."""

    _class_name = "datetime64"


class NPTimedelta(_Time):
    """`np.timedelta64` with a unit such as "s"."""

    _class_name = "timedelta64"


def element_type(dtype: np.dtype[Any]) -> _Element | None:
    """The type for a structured, datetime64 or timedelta64 dtype."""
    if dtype.names and not dtype.hasobject and dtype.itemsize:
        return Record(dtype)
    if dtype.kind in "mM" and dtype.isnative:
        return (NPDatetime if dtype.kind == "M" else NPTimedelta)(dtype.name.partition("[")[2].rstrip("]"))
    return None

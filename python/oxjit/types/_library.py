"""The types of the values that the library builds on `Struct`. `oxjit.types` loads them on first use."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import Any

import numpy as np

from oxjit import _hooks
from oxjit.types import _core as core


class _Library(core._Struct):
    """Rebuilt from `_arguments` when it is unpickled."""

    _arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


def list_of(item: core.Type) -> core.List:
    """An element of an array of strings is a string."""
    return core.List(core.unicode_type if isinstance(item, UnicodeCharSeq) else item)


class ListType(_Library):
    """A `typed.List`."""

    def __init__(self, itemty: core.Type) -> None:
        super().__init__(_hooks.typed_list_struct, (items := list_of(itemty),))
        self.dtype = self.item_type = items.dtype
        self.name, self._arguments = f"ListType[{self.dtype}]", (self.dtype,)


_COUNTS = core.List(core._SCALARS["int64"])


class DictType(_Library):
    """A `typed.Dict`, or a dict made in compiled code."""

    #: For a display that an overload is given: its pairs, if they are constants, and their types.
    initial_value: dict[Any, Any] | None = None
    literal_value: dict[core.Type, core.Type] | None = None

    def __init__(self, keyty: core.Type, valty: core.Type) -> None:
        super().__init__(_hooks.dict_struct, (_COUNTS, _COUNTS, keys := list_of(keyty), values := list_of(valty)))
        self._arguments = self.key_type, self.value_type = keys.dtype, values.dtype
        self.name = f"DictType[{self.key_type}, {self.value_type}]"


class Set(_Library):
    """A set."""

    def __init__(self, dtype: core.Type, reflected: bool = False) -> None:
        super().__init__(_hooks.set_struct, (_COUNTS, _COUNTS, items := core.List(dtype), core.none))
        self.dtype = items.dtype
        self.name, self._arguments = f"set({self.dtype})", (self.dtype,)


SetType = Set


class EnumMember(_Library):
    """A member of the enum `instance_class`, whose values are of type `dtype`."""

    def __init__(self, cls: type[enum.Enum], dtype: core.Type) -> None:
        struct = _hooks.struct_for_enum(cls)
        key = dtype if struct._key_is_value else core.int64
        super().__init__(struct, (type(key)(key.name, True), core.Function(cls)))  # type: ignore[call-arg]
        self.instance_class, self.dtype = self._arguments = cls, dtype
        self.name = f"Enum<{dtype}>({cls.__name__})"


class IntEnumMember(EnumMember):
    """A member of an `IntEnum`, which is also an integer."""


_dtypes: dict[np.dtype[Any], np.dtype[Any]] = {}


def interned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The one object that stands for all equal dtypes, since the compiler tells objects apart by identity."""
    return _dtypes.setdefault(dtype, dtype)


class _Element(_Library, core._Indexable):
    """The type of an element of an array whose dtype is not a number."""

    def _describe(self, dtype: np.dtype[Any], scalar: type, array: type, storage: core.Type, name: str) -> None:
        self.__numpy_dtype__, self._array_class = interned(dtype), array
        core._Struct.__init__(self, scalar, (storage, core.Opaque(self.__numpy_dtype__)))
        self.name = name

    def _storage(self, ndim: int, layout: str, readonly: bool) -> core.Array:
        return core.Array(core.uint8, ndim + 1, "C" if layout == "C" else "A", readonly)

    def _array_code(self, ndim: int, layout: str, readonly: bool) -> tuple[Any, ...]:
        return "struct", (self._storage(ndim, layout, readonly)._code, self._code[1][1]), self._array_class

    def _identity(self) -> object:
        return self.__numpy_dtype__


class Record(_Element):
    """An element of a structured array, whose NumPy dtype is `dtype`. Make one with `from_dtype`."""

    def __init__(self, dtype: np.dtype[Any], _readonly: bool = False) -> None:
        dtype = np.dtype((np.void, dtype))
        self._describe(
            dtype,
            _hooks.record_struct,
            _hooks.record_array_struct,
            self._storage(0, "C", _readonly),
            f"Record({dtype})",
        )
        self.dtype, self.size, self.aligned = self.__numpy_dtype__, dtype.itemsize, dtype.isalignedstruct
        self.fields, self._arguments = dict(dtype.fields or {}), (dtype,)

    @staticmethod
    def make_c_struct(name_types: Iterable[tuple[str, core.Type]]) -> Record:
        """The record that C would lay out for these fields."""
        return Record(np.dtype([(name, core._checked(typ).__numpy_dtype__) for name, typ in name_types], align=True))  # type: ignore[attr-defined]

    def starts_with(self, other: Record) -> bool:
        """Whether it has each of the other's fields, in the same place."""
        return all(self.fields.get(name) == field for name, field in other.fields.items())

    def offset(self, key: str) -> int:
        return int(self.fields[key][1])

    def typeof(self, key: str) -> core.Type:
        from oxjit.types._typeof import from_dtype

        field = self.fields[key][0]
        return core.Array(from_dtype(field.base), field.ndim, "C") if field.shape else from_dtype(field)


class _Chars(_Element):
    """Reading one from an array gives a string or bytes, so no value has this type."""

    _kind: str

    def __init__(self, count: int) -> None:
        dtype, array = np.dtype(f"{self._kind}{count}"), _hooks.text_array_struct
        self._describe(dtype, array, array, self._storage(0, "C", False), f"{type(self).__name__}({count})")
        self.count, self._arguments = count, (count,)


class CharSeq(_Chars):
    """An element of an array of bytes of a fixed width."""

    _kind = "S"


class UnicodeCharSeq(_Chars):
    """An element of an array of strings of a fixed width."""

    _kind = "U"


class _Time(_Element):
    _class_name: str

    def __init__(self, unit: str = "") -> None:
        dtype = np.dtype(f"{self._class_name}[{unit}]" if unit else self._class_name)
        self._describe(dtype, _hooks.time_struct, _hooks.time_array_struct, core.int64, dtype.name)
        self.unit, self._arguments = unit, (unit,)

    def _storage(self, ndim: int, layout: str, readonly: bool) -> core.Array:
        return core.Array(core.int64, ndim, layout, readonly)


class NPDatetime(_Time):
    """`np.datetime64` with a unit such as "s"."""

    _class_name = "datetime64"


class NPTimedelta(_Time):
    """`np.timedelta64` with a unit such as "s"."""

    _class_name = "timedelta64"


def element_type(dtype: np.dtype[Any]) -> _Element | None:
    """The type for a dtype of records, times or strings."""
    if dtype.kind in "SU" and dtype.isnative and dtype.itemsize:
        return CharSeq(dtype.itemsize) if dtype.kind == "S" else UnicodeCharSeq(dtype.itemsize // 4)
    if dtype.names and not dtype.hasobject and dtype.itemsize:
        return Record(dtype)
    if dtype.kind in "mM" and dtype.isnative:
        return (NPDatetime if dtype.kind == "M" else NPTimedelta)(dtype.name.partition("[")[2].rstrip("]"))
    return None

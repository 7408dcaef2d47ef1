"""Structured arrays and their elements. Each wraps bytes, with one more axis that runs through a record."""

from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, refuse, restride
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import kind_of
from oxjit.lib.numpy.dtypes._wrapped import WrappedArray, as_bytes, index_for_bytes, is_wrapped, take_elements_as_arrays
from oxjit.lib.numpy.dtypes.texts import TextArray
from oxjit.lib.numpy.dtypes.times import TimeArray
from oxjit.types._typeof import dtype_name, is_described


def _field(dtype: Any, key: Any) -> tuple[Any, ...]:
    """A field's dtype and offset, and the shape and strides of the array that it holds."""
    names = dtype.names or ()
    name = names[key] if isinstance(key, int) and -len(names) <= key < len(names) else key
    if isinstance(key, types.Type):
        raise TypingError(
            "a field's name must be a constant",
            code="needs-constant",
            fault=_Fault.NEEDS_CONSTANT,
            help="use `literal_unroll`",
        )
    if name not in dtype.fields:
        from oxjit._diagnostics.messages import listed
        from oxjit.errors._suggestions import did_you_mean

        help = did_you_mean(str(name), names) or f"its fields are {listed(f'`{each}`' for each in names)}"
        raise TypingError(
            f"this record has no field `{name}`", code="unknown-attribute", fault=_Fault.OPERAND, help=help
        )
    field, offset = dtype.fields[name][:2]
    if not (dtype_name(field.base) or is_described(field.base)):
        message = f"the field `{name}` has the dtype {field}, which compiled code cannot read"
        raise TypingError(
            message, code="bad-dtype", help="use a number, a time, a string or a record, in native byte order"
        )
    return field.base, offset, field.shape, np.empty(field.shape, field.base).strides


def _view(records, key):
    """A field of every record, as an array."""
    dtype, offset, shape, strides = constant(_field, records._dtype, key)
    raw = records._raw
    shape, strides = (*raw.shape[:-1], *shape), (*raw.strides[:-1], *strides)
    is_contiguous = raw.ndim == 1
    if dtype.kind in "VSU":
        inner = restride(raw, np.uint8, offset, (*shape, dtype.itemsize), "C" if is_contiguous else (*strides, 1))
        return RecordArray(inner, dtype) if dtype.kind == "V" else TextArray(inner, dtype)
    view = restride(raw, np.int64 if dtype.kind in "mM" else dtype, offset, shape, "C" if is_contiguous else strides)
    return TimeArray(view, dtype) if dtype.kind in "mM" else view


def _bytes_of(value, dtype):
    """What can be assigned to the bytes of records of a dtype."""
    if isinstance(value, (Record, RecordArray)) and value._dtype == dtype:
        return value._raw
    made = np.zeros(value.shape if is_wrapped(value) else (), dtype)
    is_structured = isinstance(value, (Record, RecordArray))
    if (is_structured or kind_of(value) == "tuple") and len(dtype.names) != len(
        value._dtype.names if is_structured else value
    ):
        refuse(f"this record has {len(dtype.names)} fields", "give one value for each", value)
    for place in literal_unroll(range(len(dtype.names))):
        _view(made, place)[...] = (
            _view(value, place) if is_structured else value[place] if kind_of(value) == "tuple" else value
        )
    return made._raw


def _equal(a, b):
    if not isinstance(b, (Record, RecordArray)) or a._dtype.names != b._dtype.names:
        return NotImplemented
    same = True
    for place in literal_unroll(range(len(a._dtype.names))):
        each = _view(a, place) == _view(b, place)
        for _ in literal_unroll(constant(_field, a._dtype, place)[2]):
            each = each.all(axis=-1)
        same = same & each
    return same


def _as_records(raw: np.ndarray[Any, Any], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    return raw.view(dtype)[..., 0]


def _plain(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The elements of an `np.recarray` have a class of their own."""
    return dtype if dtype.type is np.void else np.dtype((np.void, dtype))


class Record(Struct):
    """A view of one element, so assigning a field changes the array."""

    _noun = "a record"
    _python_class = np.void

    _raw: Any
    _dtype: Any

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return as_bytes(value[...]), _plain(value.dtype)

    @classmethod
    def _to_python(cls, raw: Any, dtype: Any) -> Any:
        return _as_records(raw, np.dtype((np.record, dtype)))[()]

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        raw, dtype = members
        if not (isinstance(raw, types.Array) and isinstance(dtype, types.DTypeSpec)):
            return super()._type(members)
        made: types.Type = types.Record(members[1].dtype.dtype, not raw.mutable)
        return made

    def __getitem__(self, key):
        view = _view(self, key)
        return view if view.ndim else view[()]

    def __setitem__(self, key, value):
        view = _view(self, key)
        view[... if view.ndim else ()] = value

    def __getattr__(self, name):
        return self._dtype if name == "dtype" and name not in self._dtype.names else self[name]

    def __setattr__(self, name, value):
        self[name] = value

    def __len__(self):
        return len(self._dtype.names)

    def __iter__(self):
        fields = ()
        for name in literal_unroll(self._dtype.names):
            fields += (self[name],)
        return fields

    def copy(self):
        return Record(self._raw.copy(), self._dtype)

    __eq__ = _equal


take_elements_as_arrays(Record)


class RecordArray(WrappedArray):
    _noun = "a structured array"
    _python_class = np.ndarray

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return as_bytes(value), _plain(value.dtype)

    @classmethod
    def _to_python(cls, raw: Any, dtype: Any) -> Any:
        return _as_records(raw, dtype)

    def __getitem__(self, index):
        if isinstance(index, str):
            return _view(self, index)
        raw = self._raw[index_for_bytes(index)]
        if raw.ndim > 1:
            return RecordArray(raw, self._dtype)
        return Record(restride(raw, np.uint8, 0, self._dtype.itemsize, "C"), self._dtype)

    def __setitem__(self, index, value):
        if isinstance(index, str):
            _view(self, index)[...] = value
        else:
            self._raw[index_for_bytes(index)] = _bytes_of(value, self._dtype)

    def __getattr__(self, name):
        return _view(self, name)

    def __setattr__(self, name, value):
        self[name] = value

    def __eq__(self, other):
        return _equal(self, other)

    def __ne__(self, other):
        same = _equal(self, other)
        return same if same is NotImplemented else ~same

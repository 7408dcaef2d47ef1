"""Arrays whose elements are not numbers. Each wraps an ordinary array, and leaves the work to the library."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, refuse, restride
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import as_shape, kind_of
from oxjit.lib._shapes import flat_index
from oxjit.types._typeof import from_dtype


def _described(spec: Any) -> np.dtype[Any]:
    return np.dtype(spec)


def _class_for(dtype: np.dtype[Any]) -> Any:
    element: Any = from_dtype(dtype)
    return element._array_class


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, types.Array) and value._methods is not None


def is_wrapped(value):
    return constant(_is_wrapped, value)


class Flat(Struct):
    _noun = "an array's `flat`"
    base: Any

    def __len__(self):
        return self.base.size

    def __getitem__(self, position):
        return self.base[flat_index(position, self.base.shape)]

    def __setitem__(self, position, value):
        self.base[flat_index(position, self.base.shape)] = value


class WrappedArray(Struct):
    _raw: Any
    _dtype: Any

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        raw, dtype = members
        if not (isinstance(raw, types.Array) and isinstance(dtype, types.DTypeSpec)):
            return super()._type(members)
        extra = not isinstance(dtype.dtype, (types.NPDatetime, types.NPTimedelta))
        return types.Array(
            dtype.dtype, raw.ndim - extra, "A" if extra and raw.layout == "F" else raw.layout, not raw.mutable
        )

    @property
    def dtype(self):
        return self._dtype

    @property
    def itemsize(self):
        return self._dtype.itemsize

    @property
    def ndim(self):
        return self._raw.ndim - len(_inner(self._dtype))

    @property
    def shape(self):
        return self._raw.shape[: self.ndim]

    @property
    def strides(self):
        return self._raw.strides[: self.ndim]

    @property
    def size(self):
        size = 1
        for extent in self.shape:
            size *= extent
        return size

    @property
    def nbytes(self):
        return self.size * self.itemsize

    @property
    def T(self):
        return self._like(self._raw.transpose(constant(_reversed_axes, self.ndim, self._raw.ndim)))

    @property
    def flat(self):
        return Flat(self)

    def _like(self, raw):
        return constant(_class_for, self._dtype)(raw, self._dtype)

    def __len__(self):
        return self.shape[0]

    def copy(self):
        return self._like(self._raw.copy())

    def reshape(self, *shape):
        return self._like(self._raw.reshape((*as_shape(shape[0] if len(shape) == 1 else shape), *_inner(self._dtype))))

    def ravel(self):
        return self.reshape(self.size)

    def flatten(self):
        return self.copy().ravel()

    def take(self, *args, **named):
        return np.take(self, *args, **named)

    def repeat(self, *args, **named):
        return np.repeat(self, *args, **named)

    def item(self):
        if self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return self.ravel()[0]

    def view(self, dtype):
        flat = (*self.shape[:-1], self.shape[-1] * self.itemsize)
        if self.strides[-1] != self.itemsize and self.shape[-1] > 1:
            raise ValueError("to view these elements as others, the last axis must be contiguous")
        return restride(self._raw, np.uint8, 0, flat, (*self.strides[:-1], 1)).view(dtype)

    def fill(self, value):
        self[...] = value


def _reversed_axes(count: int, total: int) -> tuple[int, ...]:
    return (*reversed(range(count)), *range(count, total))


def _inner(dtype):
    """The extents that one element takes in the ordinary array."""
    return (dtype.itemsize,) if dtype.kind in "VSU" else ()


def as_bytes(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.asarray(array)[..., None].view(np.uint8)


def index_for_bytes(index):
    """The same index, for an array with one more axis that runs through each element."""
    items = index if isinstance(index, tuple) else (index,)
    for item in literal_unroll(items):
        if item is ...:
            return (*items, slice(None))
    return (*items, ..., slice(None))


def _maker(make: Callable[..., Any]) -> Callable[..., Any]:
    def new(shape, dtype):
        dtype = constant(_described, dtype)
        raw = make((*as_shape(shape), *_inner(dtype)), np.uint8 if dtype.kind in "VSU" else np.int64)
        return constant(_class_for, dtype)(raw, dtype)

    return new


def _maker_like(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, dtype=None, shape=None: make(
        a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    )


for _make, _make_like in ((np.empty, np.empty_like), (np.zeros, np.zeros_like)):
    WrappedArray.overrides(_make)(_maker(_make))
    WrappedArray.overrides(_make_like)(_maker_like(_make))

WrappedArray.overrides(np.copy)(lambda a: a.copy())
WrappedArray.overrides(np.ravel)(lambda a: a.ravel())
WrappedArray.overrides(np.reshape)(lambda a, shape: a.reshape(shape))
WrappedArray.overrides(np.shape)(lambda a: a.shape)
WrappedArray.overrides(np.ndim)(lambda a: a.ndim)
WrappedArray.overrides(np.size)(lambda a: a.size)
WrappedArray.overrides(np.ascontiguousarray)(lambda a: a._like(np.ascontiguousarray(a._raw)))


@WrappedArray.overrides("view")
def view_as_wrapped(a, dtype):
    dtype = constant(_described, dtype)
    raw = a.view(np.uint8)
    if raw.shape[-1] % dtype.itemsize:
        raise ValueError(f"the last axis has {raw.shape[-1]} bytes, which is not a whole number of these elements")
    shape, strides = (*raw.shape[:-1], raw.shape[-1] // dtype.itemsize), (*raw.strides[:-1], dtype.itemsize)
    return constant(_class_for, dtype)(restride(raw, np.uint8, 0, (*shape, dtype.itemsize), (*strides, 1)), dtype)


def full(shape, fill_value, dtype=None):
    made = np.empty(shape, fill_value.dtype if dtype is None else dtype)
    made[...] = fill_value
    return made


def _is_element(value: Any) -> bool:
    return isinstance(value, types._Indexable) and value._methods is not None


def _without_axes(element):
    """A record or a time as an array of no dimensions. A record's is a view."""
    return constant(_class_for, element._dtype)(np.asarray(element._raw), element._dtype)


def array(items, dtype=None):
    if constant(_is_element, items):
        return array(_without_axes(items), dtype)
    if is_wrapped(items):
        return items.copy() if dtype is None else items.astype(dtype)
    made = np.empty(len(items), items[0].dtype if dtype is None else dtype)
    for position, item in enumerate(items):
        made[position] = item
    return made


def as_array(a, dtype=None):
    if constant(_is_element, a):
        return as_array(_without_axes(a), dtype)
    return a if is_wrapped(a) and (dtype is None or constant(_described, dtype) == a.dtype) else array(a, dtype)


def take_elements_as_arrays(cls: type[Struct]) -> None:
    """Lets NumPy's functions of an array's shape and dtype take one record or time."""

    def body(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda a, *args, **named: function(as_array(a), *args, **named)

    cls.overrides(np.array)(array)
    cls.overrides(np.asarray)(as_array)
    cls.overrides(np.full)(full)
    for function in (np.empty_like, np.zeros_like, np.full_like, np.copy, np.ravel, np.shape, np.ndim, np.size):
        cls.overrides(function)(body(function))


def _rearranging(function: Callable[..., Any]) -> Callable[..., Any]:
    """The body for a function that only copies elements, which can be done to their positions instead."""
    return lambda a, *args, **named: a.ravel()[function(np.arange(a.size).reshape(a.shape), *args, **named)]


def _joining(function: Callable[..., Any]) -> Callable[..., Any]:
    def join(arrays, *args, **named):
        flat, places, start = [], [] if kind_of(arrays) == "list" else (), 0
        for each in literal_unroll(arrays) if kind_of(arrays) == "tuple" else arrays:
            part = np.asarray(each) if isinstance(each, np.ndarray) else np.full((), each)
            flat.append(part.ravel())
            places += (np.arange(start, start + part.size).reshape(part.shape),)
            start += part.size
        return concatenate(flat)[function(places, *args, **named)]

    return join


def concatenate(arrays, axis=0):
    first, raws = arrays[0], []
    for each in literal_unroll(arrays) if kind_of(arrays) == "tuple" else arrays:
        if each.dtype != first.dtype:
            refuse("these arrays must have one dtype", "convert them with `.astype(...)`")
        raws.append(each._raw)
    if not -first.ndim <= axis < first.ndim:
        raise ValueError(f"axis {axis} is out of bounds for array of dimension {first.ndim}")
    return first._like(np.concatenate(raws, axis % first.ndim))


_joining_two = _joining(lambda pair, axis=None: np.append(pair[0], pair[1], axis))
WrappedArray.overrides(np.full)(full)
WrappedArray.overrides(np.array)(array)
WrappedArray.overrides(np.asarray)(as_array)
WrappedArray.overrides(np.concatenate)(concatenate)
WrappedArray.overrides(np.full_like)(lambda a, fill_value: full(a.shape, fill_value, a.dtype))
WrappedArray.overrides(np.array_equal)(lambda a1, a2: a1.shape == a2.shape and bool(np.all(a1 == a2)))
WrappedArray.overrides(np.ndenumerate)(lambda arr: ((index, arr[index]) for index in np.ndindex(arr.shape)))
WrappedArray.overrides(np.append)(lambda arr, values, axis=None: _joining_two((arr, values), axis))

for _function in (np.take, np.take_along_axis, np.repeat, np.tile, np.roll, np.delete, np.resize):
    WrappedArray.overrides(_function)(_rearranging(_function))
for _join in (np.stack, np.vstack, np.hstack, np.dstack, np.column_stack):
    WrappedArray.overrides(_join)(_joining(_join))

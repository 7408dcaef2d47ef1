"""Arrays from scalars, tuples, lists and other arrays."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import allocate, constant, put, refuse
from oxjit.errors import TypingError
from oxjit.lib._arguments import SCALARS, as_dtype, kind_of, layout_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import axis_position, flat_index, spread
from oxjit.lib.numpy.creation.filled import converted
from oxjit.types._typeof import promote


def _has_large_int(value: object) -> bool:
    """Whether a type holds a Python int that may be 2**63 or more. Beside signed integers it does not make floats."""
    if isinstance(value, types.List):
        return _has_large_int(value.dtype)
    if isinstance(value, types._Union):
        return _has_large_int(value._members)
    if isinstance(value, (tuple, types.BaseTuple)):
        return any(map(_has_large_int, value))
    return isinstance(value, types.Integer) and value._weak and value.name == "uint64"


def _content(value: object) -> tuple[np.dtype, int]:
    """The dtype and the number of dimensions of the array that a constant or a type would make."""
    if isinstance(value, types.Array):
        return np.dtype(value.dtype.name), value.ndim
    if isinstance(value, SCALARS):
        return np.dtype(value.name), 0
    if isinstance(value, (int, float, complex, np.number, np.bool_)):
        return np.asarray(value).dtype, 0
    if isinstance(value, types.RangeType):
        return np.dtype(np.int64), 1
    if isinstance(value, types.List):
        is_empty = isinstance(value.dtype, types._Inner) or value.dtype == types.undefined
        return _content(() if is_empty else (value.dtype,))
    if isinstance(value, types._Union):
        dtype, ndim = _content(value._members)
        return dtype, ndim - 1
    if isinstance(value, (tuple, types.BaseTuple)):
        dtypes, ranks = zip(*map(_content, value), strict=True) if len(value) else ((np.dtype(float),), (0,))
        if len(set(ranks)) == 1:
            common = promote(*((dtype, False) for dtype in dtypes))
            is_whole = all(dtype.kind in "biu" for dtype in dtypes) and _has_large_int(value)
            return np.dtype(np.int64) if is_whole and common.kind == "f" else common, ranks[0] + 1
    message = f"an array cannot be made from {value}"
    raise TypingError(message, code="argument-types", help="use numbers, or equally nested sequences of them")


def _gives_array(value: object) -> bool:
    return hasattr(getattr(value, "_methods", None), "__array__")


def _item_shape(sequence: object, ndim: int) -> tuple[int, ...]:
    """What the type of an empty sequence says about the shape of its items."""
    item, shape = getattr(sequence, "dtype", None), []
    for _ in range(ndim):
        shape.append(len(item) if isinstance(item, types.BaseTuple) else 0)
        item = item[0] if isinstance(item, types.BaseTuple) and len(item) else getattr(item, "dtype", None)
    return tuple(shape)


def _shape_of(value, ndim):
    if kind_of(value) == "array":
        return value.shape
    if ndim == 0:
        return ()
    if len(value) == 0:
        return (0, *constant(_item_shape, value, ndim - 1))
    return (len(value), *_shape_of(value[0], ndim - 1))


def _store(out, index, value):
    if len(index) == out.ndim:
        if out.dtype == np.int64 and constant(_has_large_int, value):
            value = operator.index(value)
        put(out, index, value[()] if kind_of(value) == "array" else value)
        return
    is_array = kind_of(value) == "array"
    if value.shape != out.shape[len(index) :] if is_array else len(value) != out.shape[len(index)]:
        raise ValueError("setting an array element with a sequence: the parts have different shapes")
    if is_array:
        out[index] = value
    else:
        for position, item in enumerate(literal_unroll(value) if kind_of(value) == "tuple" else value):
            _store(out, (*index, position), item)


@implements(np.array)
def array(object, dtype=None, *, copy=True, order="K", ndmin=0):
    if constant(_gives_array, object):
        return array(object.__array__(), dtype, copy=copy, order=order, ndmin=ndmin)
    own, ndim = constant(_content, object)
    dtype = as_dtype(dtype, own)
    if own.kind == "c" and dtype.kind != "c" and kind_of(object) != "array":
        refuse(f"a {dtype} array cannot hold complex numbers", "take `.real`, or use a complex dtype")
    if ndim < ndmin:
        return array(object, dtype, copy=copy, order=order)[(None,) * (ndmin - ndim)]
    if kind_of(object) == "array":
        fits = object.dtype == dtype and (order in ("K", "A") or layout_of(object) == ("C" if ndim < 2 else order))
        return object if fits and not copy else converted(object, dtype, order)
    out = allocate(_shape_of(object, ndim), dtype, False)
    _store(out, (), object)
    return converted(out, dtype, "F") if order == "F" and ndim > 1 else out


@implements(np.asarray, np.asanyarray, method="__array__")
def asarray(a, dtype=None, order=None):
    if kind_of(a) == "array" and dtype is None and order is None:
        return a
    return array(a, dtype, copy=False, order="K" if order is None else order)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a, dtype=None, order=None):
    a = asarray(a, dtype, order)
    if a.dtype.kind in "fc" and not np.isfinite(a).all():
        raise ValueError("array must not contain infs or NaNs")
    return a


@implements(method="item", on=(types.Array, *SCALARS))
def item(a, *args):
    if args:
        a, index = np.asarray(a), spread(args)
        if len(index) not in (1, a.ndim):
            refuse(f"`item` takes one index or {a.ndim}", "give a flat position, or an index for each axis")
        a = a[index] if len(index) == a.ndim else a[flat_index(index[0], a.shape)]
    elif kind_of(a) == "array":
        if a.size != 1:
            raise ValueError(f"only an array of size 1 can be converted to a scalar, not one of shape {a.shape}")
        a = a[(0,) * a.ndim]
    kind = a.dtype.kind
    if a.dtype == np.uint64:
        return a
    return bool(a) if kind == "b" else float(a) if kind == "f" else complex(a) if kind == "c" else int(a)


@implements(method="tolist", on=(types.Array, *SCALARS))
def tolist(a):
    return item(a) if a.ndim == 0 else [tolist(part) for part in a]


@implements(np.iterable)
def iterable(y):
    return y.ndim > 0 if kind_of(y) == "array" else isinstance(y, (tuple, list, range, str, dict, set))


@implements(np.shape, attribute="shape", on=SCALARS)
def shape(a):
    return _shape_of(a, constant(_content, a)[1])


@implements(np.ndim, attribute="ndim", on=SCALARS)
def ndim(a):
    return constant(_content, a)[1]


@implements(np.size, attribute="size", on=SCALARS)
def size(a, axis=None):
    return np.asarray(a).size if axis is None else shape(a)[axis_position(axis, ndim(a))]

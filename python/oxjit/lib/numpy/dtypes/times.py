"""`datetime64` and `timedelta64`, as scalars and arrays. NumPy picks each operation's units while compiling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import apply, constant, map_elements, refuse, select
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import is_constant, kind_of
from oxjit.lib._register import implements
from oxjit.lib.numpy.dtypes._calendar import NOT_A_TIME, converted
from oxjit.lib.numpy.dtypes._wrapped import WrappedArray, take_elements_as_arrays

Body = Callable[..., Any]


def _is_time(value):
    return isinstance(value, (Time, TimeArray))


def _raw(value):
    return value._raw if _is_time(value) else value


def _made(raw, dtype):
    if dtype.kind not in "mM":
        return raw
    return TimeArray(raw, dtype) if kind_of(raw) == "array" else Time(np.int64(raw), dtype)


def _dtype(spec: Any) -> np.dtype[Any]:
    return np.dtype(spec)


def _cast(element, source, target):
    if source.kind in "mM" and target.kind in "mM":
        return converted(element, source, target)
    if target.kind not in "mM":
        return target(element)
    return select(element != element, NOT_A_TIME, np.int64(element))


def _loop(ufunc: np.ufunc, *dtypes: np.dtype[Any]) -> tuple[np.dtype[Any], ...]:
    try:
        return ufunc.resolve_dtypes((*dtypes, None))
    except (TypeError, OverflowError):
        message = f"`np.{ufunc.__name__}` cannot take {' and '.join(map(str, dtypes))}"
        raise TypingError(
            message, code="operand-types", fault=_Fault.OPERATOR, help="convert them with `.astype(...)`"
        ) from None


def _has_gap(a, b, dtypes):
    return (dtypes[0].kind in "mM" and a == NOT_A_TIME) or (dtypes[1].kind in "mM" and b == NOT_A_TIME)


def _from_float(x):
    return select(abs(x) < np.inf, np.int64(x), NOT_A_TIME)


def _combined(name, a, b, dtypes):
    """One element of a binary ufunc's result."""
    has_gap = _has_gap(a, b, dtypes)
    if name in ("lt", "le", "gt", "ge", "eq", "ne"):
        return select(has_gap, name == "ne", apply(name, a, b))
    if name in ("fmin", "fmax"):
        return select(a == NOT_A_TIME, b, select(b == NOT_A_TIME, a, apply(name[1:], a, b)))
    if dtypes[2].kind == "f":
        return select(has_gap, np.nan, apply("truediv", a, b))
    if dtypes[2].kind == "i":
        return select(has_gap, 0, apply("floordiv", a, b))
    if "f" in (dtypes[0].kind, dtypes[1].kind):
        result = _from_float(apply("mul" if name == "mul" else "truediv", a, b))
    elif name in ("truediv", "floordiv"):
        # NumPy rounds this quotient towards zero.
        whole = apply("floordiv", a, b)
        result = select(b == 0, NOT_A_TIME, whole + (whole < 0 and whole * b != a))
    else:
        result = select(name == "mod" and b == 0, NOT_A_TIME, apply(name, a, b))
    return select(has_gap, NOT_A_TIME, result)


def _binary(ufunc: np.ufunc, name: str) -> Body:
    def body(x1, x2):
        if not (_is_time(x1) or kind_of(x1) in ("array", "scalar")) or not (
            _is_time(x2) or kind_of(x2) in ("array", "scalar")
        ):
            return NotImplemented
        dtypes = constant(_loop, ufunc, x1.dtype, x2.dtype)

        def kernel(a, b):
            return _combined(name, _cast(a, x1.dtype, dtypes[0]), _cast(b, x2.dtype, dtypes[1]), dtypes)

        return _made(map_elements(kernel, _raw(x1), _raw(x2)), dtypes[2])

    return body


def _unary(ufunc: np.ufunc, kernel: Body) -> Body:
    return lambda x: _made(map_elements(kernel, x._raw), constant(_loop, ufunc, x.dtype)[1])


def _with_out(body: Body) -> Body:
    def call(x1, x2, out=None):
        if out is None:
            return body(x1, x2)
        out[...] = body(x1, x2)
        return out

    return call


def _swapped(body: Body) -> Body:
    return lambda a, b: body(b, a)


def _in_place(body: Body) -> Body:
    def change(self, other):
        self[...] = body(self, other)
        return self

    return change


class _Times:
    """What scalars and arrays share. The operators are added below."""

    _raw: Any
    _dtype: Any

    def astype(self, dtype):
        target = constant(_dtype, dtype)
        return _made(map_elements(lambda ticks: _cast(ticks, self._dtype, target), self._raw), target)

    def view(self, dtype):
        target = constant(_dtype, dtype)
        return _made(self._raw, target) if target.kind in "mM" else self._raw.view(target)


class Time(_Times, Struct):
    _noun = "a datetime64 or timedelta64 scalar"

    _raw: Any
    _dtype: Any

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return value.view(np.int64), value.dtype

    @classmethod
    def _to_python(cls, ticks: int, dtype: Any) -> Any:
        return np.int64(ticks).view(dtype)

    @classmethod
    def _type(cls, members: tuple[Any, ...]) -> types.Type:
        return members[1].dtype if isinstance(members[1], types.DTypeSpec) else super()._type(members)

    @classmethod
    def _class_in_python(cls, typ: Any) -> type:
        scalar_class: type = typ.__numpy_dtype__.type
        return scalar_class

    @property
    def dtype(self):
        return self._dtype

    def __bool__(self):
        return self._raw != 0

    def __int__(self):
        return int(self._raw)

    def __hash__(self):
        return hash(self._raw)


def _ticks(value, dtype):
    """What is stored for a value in an array of this dtype."""
    if isinstance(value, str):
        return constant(_scalar, dtype.type, value, dtype).astype(dtype)._raw
    return value.astype(dtype)._raw if _is_time(value) else value


def _gaps_last(times):
    """Integers in the order in which NumPy sorts: taking one away wraps "not a time" round to the greatest."""
    return times._raw - 1


class TimeArray(_Times, WrappedArray):
    _noun = "a datetime64 or timedelta64 array"
    _python_class = np.ndarray

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return np.asarray(value).view(np.int64), value.dtype

    @classmethod
    def _to_python(cls, ticks: Any, dtype: Any) -> Any:
        return ticks.view(dtype)

    def __getitem__(self, index):
        return _made(self._raw[index], self._dtype)

    def __setitem__(self, index, value):
        self._raw[index] = _ticks(value, self._dtype)

    def __bool__(self):
        return bool(self._raw)

    def transpose(self, *axes):
        return self._like(self._raw.transpose(*axes))

    def nonzero(self):
        return self._raw.nonzero()

    def min(self, axis=None):
        return _made(self._raw.min(axis), self._dtype)

    def max(self, axis=None):
        return _made(_gaps_last(self).max(axis) + 1, self._dtype)

    def argmin(self, axis=None):
        return self._raw.argmin(axis)

    def argmax(self, axis=None):
        return _gaps_last(self).argmax(axis)

    def argsort(self, axis=-1, kind=None):
        return np.argsort(_gaps_last(self), axis, kind)

    def sort(self, axis=-1):
        self._raw[...] = np.sort(_gaps_last(self), axis) + 1

    def searchsorted(self, v, side="left"):
        dtype = constant(np.promote_types, self._dtype, v.dtype)
        return np.searchsorted(_gaps_last(self.astype(dtype)), _gaps_last(v.astype(dtype)), side)

    def _summed(self, add_up):
        dtype = constant(_loop, np.add, self._dtype, self._dtype)[2]
        gaps, totals = add_up(self._raw == NOT_A_TIME), add_up(self._raw)
        return _made(map_elements(lambda gaps, total: select(gaps, NOT_A_TIME, total), gaps, totals), dtype)

    def sum(self, axis=None):
        return self._summed(lambda a: a.sum(axis))

    def cumsum(self, axis=None):
        return self._summed(lambda a: a.cumsum(axis))

    def mean(self, axis=None):
        return self.sum(axis) / (self.size if axis is None else self.shape[axis])


def _of_one(reduce: Body) -> Body:
    return lambda a: reduce(np.asarray(a).reshape(1))


def _overrides(*functions: Any) -> Callable[[Body], Body]:
    return lambda body: Time.overrides(*functions)(TimeArray.overrides(*functions)(body))


for _ufunc, _name in (
    *zip((np.add, np.subtract, np.multiply, np.divide), ("add", "sub", "mul", "truediv"), strict=True),
    *zip((np.floor_divide, np.remainder, np.equal, np.not_equal), ("floordiv", "mod", "eq", "ne"), strict=True),
    *zip((np.less, np.less_equal, np.greater, np.greater_equal), ("lt", "le", "gt", "ge"), strict=True),
    *((each, each.__name__) for each in (np.minimum, np.maximum, np.fmin, np.fmax)),
):
    _body = _binary(_ufunc, _name)
    _overrides(_ufunc)(_with_out(_body))
    setattr(_Times, f"__{_name}__", _body)
    if _name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
        setattr(_Times, f"__r{_name}__", _swapped(_body))
        setattr(TimeArray, f"__i{_name}__", _in_place(_body))

for _function, _name, _kernel in (
    (np.negative, "neg", lambda ticks: -ticks),
    (np.positive, "pos", lambda ticks: ticks),
    (np.absolute, "abs", lambda ticks: abs(ticks)),
    (np.sign, "", lambda ticks: np.sign(ticks)),
    (np.isnat, "", lambda ticks: ticks == NOT_A_TIME),
    (np.isnan, "", lambda ticks: ticks == NOT_A_TIME),
    (np.isfinite, "", lambda ticks: ticks != NOT_A_TIME),
    (np.isinf, "", lambda ticks: False),
):
    _body = _overrides(_function)(_unary(_function, _kernel))
    if _name:
        setattr(_Times, f"__{_name}__", _body)

for _name in "min max argmin argmax argsort searchsorted sum cumsum mean".split():
    TimeArray.overrides(getattr(np, _name))(getattr(TimeArray, _name))
for _name in "min max amin amax argmin argmax sum cumsum mean median ptp".split():
    Time.overrides(getattr(np, _name))(_of_one(getattr(np, _name)))
TimeArray.overrides(np.amin)(TimeArray.min)
TimeArray.overrides(np.amax)(TimeArray.max)
TimeArray.overrides(np.sort)(lambda a, axis=-1: _made(np.sort(_gaps_last(a), axis) + 1, a.dtype))
TimeArray.overrides(np.unique)(lambda a: _made(np.unique(_gaps_last(a)) + 1, a.dtype))
TimeArray.overrides(np.diff)(lambda a: a[..., 1:] - a[..., :-1])
TimeArray.overrides(np.nonzero)(TimeArray.nonzero)
TimeArray.overrides(np.ones_like)(lambda a: a._like(np.ones_like(a._raw)))
TimeArray.overrides(np.ptp)(lambda a, axis=None: a.max(axis) - a.min(axis))
TimeArray.overrides(np.partition)(lambda a, kth, axis=-1: a._like(np.partition(_gaps_last(a), kth, axis) + 1))
_overrides(np.clip)(lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max))
take_elements_as_arrays(Time)


def _viewing(function: Body) -> Body:
    return lambda a, *args, **named: a._like(function(a._raw, *args, **named))


for _name in "transpose swapaxes moveaxis expand_dims squeeze flip fliplr flipud rot90 broadcast_to".split():
    TimeArray.overrides(getattr(np, _name))(_viewing(getattr(np, _name)))
for _view in (np.atleast_1d, np.atleast_2d, np.atleast_3d, np.asfortranarray):
    TimeArray.overrides(_view)(_viewing(_view))


@Time.overrides(np.arange)
def arange(start, stop, step=1):
    dtype = (start + (stop - start) + step).dtype
    first, last = _ticks(start, dtype), _ticks(stop, dtype)
    stride = _ticks(step, (start.astype(dtype) - stop).dtype)
    if NOT_A_TIME in (first, last, stride):
        raise ValueError("arange: cannot use NaT (not-a-time) datetime values")
    return _made(np.arange(first, last, stride), dtype)


@TimeArray.overrides(np.median)
def median(a):
    ordered = np.sort(a.ravel())
    if a.size == 0 or np.isnat(ordered[-1]):
        return _made(NOT_A_TIME, a.dtype)
    return ordered[(a.size - 1) // 2 : a.size // 2 + 1].mean()


@_overrides(np.isin)
def isin(element, test_elements):
    dtype = constant(np.promote_types, element.dtype, test_elements.dtype)
    return np.isin(_ticks(element, dtype), _ticks(test_elements, dtype)) & ~np.isnat(element)


@_overrides(np.where)
def where(condition, x, y):
    dtype = constant(np.promote_types, x.dtype, y.dtype)
    return _made(np.where(condition, _ticks(x, dtype), _ticks(y, dtype)), dtype)


@TimeArray.overrides("astype")
def numbers_as_times(a, dtype):
    target = constant(_dtype, dtype)
    return _made(map_elements(lambda number: _cast(number, a.dtype, target), a), target)


@TimeArray.overrides("view")
def view_as_times(a, dtype):
    return _made(a.view(np.int64), constant(_dtype, dtype))


def _scalar(cls: Any, value: Any, unit: Any) -> Any:
    unit = np.datetime_data(unit) if isinstance(unit, np.dtype) else unit
    return cls(value) if unit is None else cls(value, unit)


def _constructor(cls: type) -> Body:
    def construct(value, unit=None):
        if is_constant(value):
            return constant(_scalar, cls, value, unit)
        if not (_is_time(value) or (kind_of(value) == "scalar" and value.dtype.kind in "iu")):
            refuse("a time is made from an integer, another time or a constant string", "convert it first", value)
        if unit is None and _is_time(value):
            return value
        dtype = constant(_scalar, cls, 0, unit).dtype
        return value.astype(dtype) if _is_time(value) else _made(value, dtype)

    return construct


implements(np.datetime64)(_constructor(np.datetime64))
implements(np.timedelta64)(_constructor(np.timedelta64))

"""Narrow integers that widen in arithmetic and wrap in stores, as they do in compiled code."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import types as ox


class Widened(np.int64):
    """A narrow integer that computes in 64 bits. Its `dtype` is the narrow one."""

    # Above that of NumPy's scalars, which then leave an operation to it, and below that of arrays.
    __array_priority__ = -1.0

    def __repr__(self) -> str:
        return repr(plain(self))


def _operand(value: Any, other: Any) -> Any:
    """Beside a float or a uint64, an int64 would promote further than the narrow type does."""
    if not isinstance(value, Widened):
        return value
    is_wide = isinstance(other, (int, np.integer, np.bool_)) and not isinstance(other, np.uint64)
    return np.int64(int(value)) if is_wide else plain(value)


def _define(name: str, operation: Callable[[Any, Any], Any]) -> None:
    def forward(left: Any, right: Any) -> Any:
        return operation(_operand(left, right), _operand(right, left))

    setattr(Widened, f"__{name}__", forward)
    setattr(Widened, f"__r{name}__", lambda right, left: forward(left, right))


for _name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split():
    _define(_name, getattr(operator, f"__{_name}__"))


@functools.cache
def _widening(dtype: np.dtype[Any]) -> type[Widened]:
    return type(dtype.name, (Widened,), {"dtype": dtype, "itemsize": dtype.itemsize})


class WideningArray(np.ndarray[Any, Any]):
    """An array of narrow integers."""

    def __getitem__(self, index: Any) -> Any:
        return widened(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, self._wrapped(value))

    def _wrapped(self, value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return [self._wrapped(each) for each in value]
        return cast(value, self.dtype) if isinstance(value, (int, float, np.number)) else value

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        named = {name: plain(value) for name, value in kwargs.items()}
        return widened(getattr(ufunc, method)(*plain(inputs), **named))

    def __repr__(self) -> str:
        return repr(plain(self))


def widened(value: Any) -> Any:
    """What a kernel is given for a narrow integer or an array of them. Anything else is left alone."""
    if isinstance(value, (np.integer, np.ndarray)) and value.dtype.kind in "iu" and value.itemsize < 8:
        return value.view(WideningArray) if isinstance(value, np.ndarray) else _widening(value.dtype)(value)
    return value


def plain(value: Any) -> Any:
    """Undoes `widened`."""
    if isinstance(value, Widened):
        return value.dtype.type(int(value))
    if type(value) is tuple:
        return tuple(map(plain, value))
    return np.asarray(value) if isinstance(value, WideningArray) else value


def cast(value: Any, dtype: np.dtype[Any]) -> Any:
    """A scalar of this dtype. An integer that does not fit wraps."""
    if dtype.kind in "iu" and isinstance(value, (int, np.integer)):
        span = 1 << 8 * dtype.itemsize
        least = -span // 2 if dtype.kind == "i" else 0
        return dtype.type((int(value) - least) % span + least)
    if dtype.kind in "bfc" and type(value) in (dtype.type, bool):
        return dtype.type(value)
    with np.errstate(all="ignore"):
        return np.asarray(value).astype(dtype)[()]


def as_declared(value: Any, typ: Any) -> Any:
    """A value as a kernel sees it where it has this type."""
    return widened(cast(value, typ.__numpy_dtype__) if isinstance(typ, ox._Scalar) else value)

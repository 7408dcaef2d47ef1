"""Shapes, strides and dtypes of arrays that the host cannot read."""

from __future__ import annotations

import math
import operator
from itertools import pairwise
from typing import Any

import numpy as np

from oxjit import _native, types

# NumPy 2 moved it.
byte_bounds = getattr(np.lib, "array_utils", np).byte_bounds

Shape = tuple[int, ...]
#: Shape, strides, dtype, False, and whether it is writable: what `array_at` takes after an address.
Geometry = tuple[Any, Any, Any, bool, bool]


class Phantom(np.ndarray[Any, Any]):
    """An array whose data pointer is a device address. NumPy works out its views; nothing may read its elements."""

    __array_ufunc__: Any = None

    def __repr__(self) -> str:
        return f"<phantom {self.shape} {self.dtype}>"

    __str__ = __repr__


def address_of(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def geometry_of(array: Any) -> Geometry:
    return array.shape, array.strides, array.dtype, False, array.flags.writeable


def as_dtype(dtype: Any) -> np.dtype[Any]:
    checked = np.dtype(dtype.name if isinstance(dtype, types._Scalar) else dtype)
    if checked.hasobject or checked.kind == "T":
        raise TypeError(f"a device cannot hold the dtype {checked}, whose elements point to host memory")
    return checked


def as_shape(shape: Any) -> Shape:
    try:
        extents = tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)
    except TypeError:
        raise TypeError(f"a shape is an integer or a tuple of integers, not {shape!r}") from None
    if extents and min(extents) < 0:
        raise ValueError(f"the shape {extents} has a negative extent")
    return extents


class Plan:
    """What to allocate for a new array."""

    def __init__(self, shape: Any, dtype: Any, strides: Any = None, order: str = "C") -> None:
        if order not in ("C", "F"):
            raise ValueError(f"order is 'C' or 'F', not {order!r}")
        self.shape, self.dtype, self.fortran = as_shape(shape), as_dtype(dtype), order == "F"
        self.strides = None if strides is None else tuple(map(operator.index, np.atleast_1d(strides)))
        low, high = reach(self.shape, self.strides, self.dtype.itemsize)
        self.offset, self.size = -low, high - low
        if self.size >= 2**63:
            raise MemoryError(f"an array of shape {self.shape} would take {self.size} bytes")

    def at(self, cls: type[Any], address: int, owner: object, writable: bool = True) -> Any:
        """The array in an allocation that starts at an address."""
        start = address + self.offset
        return _native.array_at(cls, start, self.shape, self.strides, self.dtype, self.fortran, writable, owner)


def reach(shape: Shape, strides: Shape | None, itemsize: int) -> tuple[int, int]:
    """The offsets of an array's lowest byte, and of the byte after its highest, from its first element."""
    if strides is not None and len(strides) != len(shape):
        raise ValueError(f"the shape {shape} does not match the strides {strides}")
    if strides is None or 0 in shape:
        return 0, math.prod(shape) * itemsize
    spans = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return sum(span for span in spans if span < 0), sum(span for span in spans if span > 0) + itemsize


def order_of(array: Any) -> Any:
    """The order for a contiguous copy of a host array or a phantom."""
    return "F" if array.flags.fnc else "C"


def order_like(array: Any) -> Any:
    """As `order_of`, but a view with gaps keeps its order too, as in `np.empty_like`."""
    steps = [abs(stride) for extent, stride in zip(array.shape, array.strides, strict=True) if extent > 1]
    is_by_columns = len(steps) > 1 and all(0 < inner < outer for inner, outer in pairwise(steps))
    return "F" if is_by_columns else order_of(array)


def as_order(order: Any, array: Any) -> Any:
    """The letter "C" or "F", from any of NumPy's spellings. "A" and "K" follow the array."""
    letter = "C" if order is None else str(order).upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order is 'C', 'F', 'A' or 'K', not {order!r}")
    return order_of(array) if letter in "AK" else letter


def view_strides(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """The strides of the same elements, in C order, in another shape. None if they have none."""
    axes = [axis for axis in zip(shape, strides, strict=True) if axis[0] != 1]
    found: list[int] = []
    # The innermost elements that no new axis has taken yet are `left` in number and `step` apart.
    left, step = 1, 0
    for extent in reversed(new_shape):
        while left % extent:
            more, stride = axes.pop()
            if left > 1 and stride != left * step:
                return None
            left, step = left * more, step if left > 1 else stride
        found.insert(0, step)
        left, step = left // extent, step * extent
    return tuple(found)


def broadcast_strides(array: Any, shape: Shape) -> Shape:
    """The strides with which an array fills a shape, under NumPy's rules for an assignment."""
    own = [*[(1, 0)] * (len(shape) - array.ndim), *zip(array.shape, array.strides, strict=True)]
    wanted = (1,) * (array.ndim - len(shape)) + shape
    if any(extent not in (1, other) for (extent, _), other in zip(own, wanted, strict=True)):
        raise ValueError(f"cannot broadcast an array of shape {array.shape} to the shape {shape}")
    return tuple(0 if extent == 1 else stride for extent, stride in own[len(own) - len(shape) :])


def view_key(key: Any) -> tuple[tuple[Any, ...], bool]:
    """An index that always gives a view, and whether it had no ellipsis, so that NumPy could give a scalar."""
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        if part is not None and part is not ... and not isinstance(part, slice):
            if isinstance(part, bool) or not isinstance(part, (int, np.integer)):
                raise IndexError(
                    f"a device array takes integers, slices, None and ... as indices, not {type(part).__name__}; "
                    "index it in a kernel, or after `copy_to_host()`"
                )
            part = operator.index(part)
        parts.append(part)
    return (tuple(parts), False) if ... in parts else ((*parts, ...), True)

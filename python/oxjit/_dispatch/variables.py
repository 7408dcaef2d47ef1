"""Reads the globals and captured variables of a function, and tells whether one has changed in effect."""

from types import CellType
from typing import Any

from oxjit import types


def current_value(holder: Any, name: str, missing: object) -> Any:
    if not isinstance(holder, CellType):
        return holder.get(name, missing)
    try:
        return holder.cell_contents
    except ValueError:
        return missing


def can_change(array: Any) -> bool:
    """A read-only view can, through its base."""
    while hasattr(array, "flags"):
        if array.flags.writeable:
            return True
        array = array.base
    return array is not None and not isinstance(array, bytes)


def is_equivalent(new: Any, old: Any) -> bool:
    import numpy as np

    if isinstance(old, tuple):
        return isinstance(new, tuple) and len(new) == len(old) and all(map(is_equivalent, new, old))
    numbers = (int, float, complex, np.number, np.bool_)
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        if can_change(new) or can_change(old):
            # Equal elements are not enough: a later store to one would not be seen through the other.
            return bool(new.__array_interface__ == old.__array_interface__)
        return new.dtype == old.dtype and np.array_equal(new, old, equal_nan=old.dtype.kind in "fc")
    if isinstance(old, numbers) and isinstance(new, numbers):
        return bool(new == old or (new != new and old != old))
    # `f = njit(f)` rebinds the name to the same function.
    if getattr(new, "py_func", new) is getattr(old, "py_func", old):
        return True
    return isinstance(old, (str, slice, range, np.dtype, types.Type)) and type(new) is type(old) and new == old

"""What a processor does in one instruction, as plain functions. Python can call them too."""

import threading
from typing import Any

import numpy as np

from oxjit._frontend import primitives
from oxjit._frontend.primitives import address, apply, device, refuse, runtime
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements

__all__ = """
    atomic_add atomic_compare_exchange atomic_exchange atomic_max atomic_min bitcast leading_zeros popcount prefetch
    trailing_zeros
""".split()

_Index = int | tuple[int, ...]
_Array = np.ndarray[Any, Any]
_lock = threading.Lock()


def bitcast(x: Any, dtype: Any) -> Any:
    """The number of another dtype, of the same size, that has the same bits."""
    return np.asarray(x).view(dtype)[()]


def _bits(x: Any) -> str:
    width = 8 * np.asarray(x).itemsize
    return format(int(x) % 2**width, f"0{width}b")


def popcount(x: Any) -> int:
    """How many of an integer's bits are set. A negative one is in two's complement, and a Python int has 64 bits."""
    return _bits(x).count("1")


def leading_zeros(x: Any) -> int:
    """How many bits above the highest set one there are. For 0, all of them."""
    return len(_bits(x).partition("1")[0])


def trailing_zeros(x: Any) -> int:
    """How many bits below the lowest set one there are. For 0, all of them."""
    return len(_bits(x).rpartition("1")[2])


def prefetch(array: _Array, index: _Index) -> None:
    """Starts to bring an element into the cache. An index out of range does no harm."""


def _updated(array: _Array, index: _Index, change: Any) -> Any:
    with _lock:
        old = array[index]
        array[index] = change(old)
        return old


def atomic_add(array: _Array, index: _Index, value: Any) -> Any:
    """Adds to an element in one step that no other thread can divide, and gives what it held."""
    return _updated(array, index, lambda old: old + value)


def atomic_min(array: _Array, index: _Index, value: Any) -> Any:
    """As `atomic_add`, keeping the lesser of two integers."""
    return _updated(array, index, lambda old: min(old, value))


def atomic_max(array: _Array, index: _Index, value: Any) -> Any:
    """As `atomic_add`, keeping the greater of two integers."""
    return _updated(array, index, lambda old: max(old, value))


def atomic_exchange(array: _Array, index: _Index, value: Any) -> Any:
    """As `atomic_add`, replacing an integer."""
    return _updated(array, index, lambda old: value)


def atomic_compare_exchange(array: _Array, index: _Index, expected: Any, value: Any) -> Any:
    """As `atomic_exchange`, but only if the element equals `expected`."""
    return _updated(array, index, lambda old: value if old == expected else old)


@implements(bitcast)
def _bitcast(x, dtype):
    if kind_of(x) != "scalar" or x.dtype.kind == "c" or x.dtype.itemsize != np.dtype(dtype).itemsize:
        refuse("`bitcast` takes a real number of the dtype's size", "convert it first; for an array, use `.view`", x)
    return primitives.bitcast(x, np.dtype(dtype))


def _counted(operation, x):
    if kind_of(x) != "scalar" or x.dtype.kind not in "iu":
        refuse("only an integer's bits can be counted", "get a float's bits with `bitcast`", x)
    return int(apply(operation, x))


implements(popcount)(lambda x: _counted("count_ones", x))
implements(leading_zeros)(lambda x: _counted("leading_zeros", x))
implements(trailing_zeros)(lambda x: _counted("trailing_zeros", x))


def _positions(array, index):
    positions = index if kind_of(index) == "tuple" else (index,)
    if kind_of(array) != "array" or len(positions) != array.ndim:
        refuse("this takes an array and an integer for each of its axes", "put several in a tuple", array)
    return positions


@implements(prefetch)
def _prefetch(array, index):
    offset = sum(position * stride for position, stride in zip(_positions(array, index), array.strides, strict=True))
    runtime("oxjit_prefetch", None, np.int64(address(array) + offset))


def _atomic(operation, array, index, *operands):
    cell = array[(*_positions(array, index), ...)]
    if not (cell.dtype.kind in "iu" or (operation == "add" and cell.dtype.kind == "f" and cell.itemsize > 2)):
        refuse("this atomic needs an array of integers", "only `atomic_add` takes float32 and float64 too", array)
    return device("atomic", operation, cell, *operands)


implements(atomic_add)(lambda array, index, value: _atomic("add", array, index, value))
implements(atomic_min)(lambda array, index, value: _atomic("min", array, index, value))
implements(atomic_max)(lambda array, index, value: _atomic("max", array, index, value))
implements(atomic_exchange)(lambda array, index, value: _atomic("exch", array, index, value))
implements(atomic_compare_exchange)(lambda array, index, expected, value: _atomic("cas", array, index, value, expected))

"""New arrays of a given shape, or of the shape of another."""

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import allocate, at, common_dtype, map_elements, refuse, tabulate
from oxjit.lib._arguments import SCALARS, as_dtype, as_operand, as_shape, kind_of, layout_of
from oxjit.lib._register import implements
from oxjit.lib._unsigned import magnitude
from oxjit.lib.numpy._versions import numpy_function


def _new(shape, dtype, order, zeroed):
    if order not in ("C", "F"):
        refuse("`order` must be 'C' or 'F'", "leave it out for C order")
    shape = as_shape(shape)
    return allocate(shape[::-1], dtype, zeroed).T if order == "F" else allocate(shape, dtype, zeroed)


def _order_like(a, order):
    if order in ("K", "A"):
        return "F" if layout_of(a) == "F" else "C"
    return order


def _new_like(a, dtype, order, shape, zeroed):
    a = np.asarray(a)
    return _new(a.shape if shape is None else shape, as_dtype(dtype, a.dtype), _order_like(a, order), zeroed)


def _filled(array, value):
    array[...] = value
    return array


@implements(np.ndarray)
def ndarray(shape, dtype=None, *, order="C"):
    return np.empty(shape, dtype) if order == "C" else np.empty(shape, dtype, order)


@implements(np.empty)
def empty(shape, dtype=None, order="C"):
    return _new(shape, as_dtype(dtype, np.float64), order, False)


@implements(np.zeros)
def zeros(shape, dtype=None, order="C"):
    return _new(shape, as_dtype(dtype, np.float64), order, True)


@implements(np.ones)
def ones(shape, dtype=None, order="C"):
    return _filled(empty(shape, dtype, order), 1)


@implements(np.full)
def full(shape, fill_value, dtype=None, order="C"):
    value = as_operand(fill_value)
    return _filled(_new(shape, as_dtype(dtype, value.dtype), order, False), value)


@implements(np.empty_like)
def empty_like(prototype, dtype=None, order="K", subok=True, shape=None):
    return _new_like(prototype, dtype, order, shape, False)


@implements(np.zeros_like)
def zeros_like(a, dtype=None, order="K", subok=True, shape=None):
    return _new_like(a, dtype, order, shape, True)


@implements(np.ones_like)
def ones_like(a, dtype=None, order="K", subok=True, shape=None):
    return _filled(_new_like(a, dtype, order, shape, False), 1)


@implements(np.full_like)
def full_like(a, fill_value, dtype=None, order="K", subok=True, shape=None):
    return _filled(_new_like(a, dtype, order, shape, False), as_operand(fill_value))


@implements(method="fill", on=types.Array)
def fill(a, value):
    a[...] = value


def converted(a, dtype, order):
    """A copy that fuses into its readers."""
    if a.ndim == 0:
        return _filled(allocate((), dtype, False), dtype(a[()]))
    if _order_like(a, order) == "F" and a.ndim > 1:
        return converted(a.T, dtype, "C").T
    return tabulate(a.shape, lambda index: dtype(at(a, index)))


@implements(method="copy", on=types.Array)
def copy_method(a, order="C"):
    return converted(a, a.dtype, order)


@implements(np.copy)
def copy(a, order="K"):
    return np.array(a, None, order=order)


@implements(numpy_function("astype"), method="astype", on=(types.Array, *SCALARS))
def astype(a, dtype, order="K", *, copy=True):
    dtype = as_dtype(dtype)
    if kind_of(a) == "scalar":
        return map_elements(dtype, a)
    if a.dtype == dtype and not copy:
        return a
    return converted(a, dtype, order)


@implements(np.arange)
def arange(start, stop=None, step=None, dtype=None):
    if stop is None:
        return arange(0, start, step, dtype)
    if step is None:
        return arange(start, stop, 1, dtype)
    if kind_of(start) != "scalar" or kind_of(stop) != "scalar" or kind_of(step) != "scalar":
        refuse("`np.arange` takes numbers", "pass one element, or use `len(...)`")
    if "c" in (start.dtype.kind, stop.dtype.kind, step.dtype.kind):
        _check_step(step)
        steps = (stop - start) / step
        count = max(min(int(np.ceil(steps.real)), int(np.ceil(steps.imag))), 0)
        dtype = as_dtype(dtype, common_dtype(np.complex128, start, stop, step))
        return tabulate(count, lambda index: dtype(start + index[0] * step))
    is_whole = start.dtype.kind != "f" and stop.dtype.kind != "f" and step.dtype.kind != "f"
    if is_whole and (start.dtype == np.uint64 or stop.dtype == np.uint64 or step.dtype == np.uint64):
        return _unsigned_arange(start, stop, step, dtype)
    dtype = as_dtype(dtype, np.int64 if is_whole else common_dtype(np.int64, start, stop, step))
    _check_step(step)
    if is_whole:
        count = len(range(start, stop, step))
    else:
        length = np.ceil((stop - start) / step)
        if not length < 2.0**62:
            raise ValueError("np.arange cannot compute the length of this range")
        count = max(int(length), 0)
    # NumPy takes the distance between the first two elements as the step, after rounding them to the dtype.
    first = dtype(start)
    distance = dtype(dtype(start + step) - first)
    return tabulate(count, lambda index: dtype(first + dtype(dtype(index[0]) * distance)))


def _check_step(step):
    if step == 0:
        raise ZeroDivisionError("the step of np.arange is zero")


def _unsigned_arange(start, stop, step, dtype):
    """For integers of which one is a uint64, and so may be past what an int64 holds."""
    _check_step(step)
    whole = np.uint64 if start.dtype == np.uint64 else np.int64
    low, high = (np.uint64(start), np.uint64(stop)) if step > 0 else (np.uint64(stop), np.uint64(start))
    count = np.uint64(0)
    if start < stop if step > 0 else stop < start:
        if (start < 0 or stop < 0) and (start >= 0 or stop >= 0) and high - low <= high:
            raise OverflowError("the ends of np.arange are more than 2**64 apart")
        count = (high - low - np.uint64(1)) // magnitude(step) + np.uint64(1)
    if count >= 2**62:
        raise ValueError("np.arange cannot compute the length of this range")

    def element(position):
        return whole(np.uint64(start) + np.uint64(position) * np.uint64(step))

    last = element(count - np.uint64(1))
    result = as_dtype(dtype, whole)
    has_wrapped = count > 0 and (last < start if step > 0 else last > start)
    if has_wrapped and (dtype is None or result.kind not in "iu"):
        raise OverflowError(f"the elements of this np.arange do not fit in {np.dtype(whole)}")
    return tabulate(int(count), lambda index: result(element(index[0])))

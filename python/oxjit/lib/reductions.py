"""Sums, products, means, extremes and truth tests."""

import numpy as np

from oxjit._primitives import apply, at, constant, independent, indices
from oxjit.lib._arguments import NUMERIC, as_dtype, deliver, in_memory_order
from oxjit.lib._axes import reduce_along
from oxjit.lib._register import implements


def _total_type(dtype: np.dtype) -> np.dtype:
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


def _widest(dtype: np.dtype) -> np.dtype:
    """Accumulating in double precision is at least as accurate as NumPy's pairwise sum in single."""
    return np.promote_types(dtype, np.float64) if dtype.kind in "fc" else dtype


def _bound(dtype: np.dtype, upper: bool) -> object:
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if upper else np.iinfo(dtype).min)
    infinity = np.inf if upper else -np.inf
    return dtype.type(upper if dtype.kind == "b" else complex(infinity, infinity) if dtype.kind == "c" else infinity)


def fold(a, operation, start, cast):
    """Combines `start` with every element, in any order, by an associative operation of `apply`."""
    a = in_memory_order(a)
    for index in independent(a.shape):
        start = apply(operation, start, start.dtype(cast(at(a, index))))
    return start


def total(a, dtype):
    """The sum of the elements as `dtype`, in its widest precision."""
    return fold(a, "add", constant(_widest, dtype)(0), dtype)


def total_type(a, dtype):
    return as_dtype(dtype, constant(_total_type, a.dtype))


def mean_type(a, dtype):
    return as_dtype(dtype, a.dtype if a.dtype.kind in "fc" else np.float64)


@implements(np.sum, method="sum", on=NUMERIC)
def sum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None):
    def kernel(part):
        result = total_type(part, dtype)
        return result(total(part, result) if initial is None else total(part, result) + result(initial))

    return deliver(reduce_along(a, axis, keepdims, kernel), out)


@implements(np.prod, method="prod", on=NUMERIC)
def prod(a, axis=None, dtype=None, out=None, keepdims=False, initial=1):
    def kernel(part):
        result = total_type(part, dtype)
        return fold(part, "mul", result(initial), result)

    return deliver(reduce_along(a, axis, keepdims, kernel), out)


@implements(np.mean, method="mean", on=NUMERIC)
def mean(a, axis=None, dtype=None, out=None, keepdims=False):
    def kernel(part):
        result = mean_type(part, dtype)
        return result(total(part, result) / part.size)

    return deliver(reduce_along(a, axis, keepdims, kernel), out)


def _extreme(a, operation, axis, keepdims, initial):
    def kernel(part):
        start = constant(_bound, part.dtype, operation == "minimum") if initial is None else part.dtype(initial)
        return fold(part, operation, start, part.dtype)

    error = f"zero-size array to reduction operation {operation} which has no identity" if initial is None else None
    return reduce_along(a, axis, keepdims, kernel, error)


@implements(np.min, np.amin, method="min", on=NUMERIC)
def min(a, axis=None, out=None, keepdims=False, initial=None):
    return deliver(_extreme(a, "minimum", axis, keepdims, initial), out)


@implements(np.max, np.amax, method="max", on=NUMERIC)
def max(a, axis=None, out=None, keepdims=False, initial=None):
    return deliver(_extreme(a, "maximum", axis, keepdims, initial), out)


def _position_of(a, relation):
    """The first NaN if there is one, as in NumPy."""
    best, found, position = constant(_bound, a.dtype, relation == "lt"), 0, 0
    for index in indices(a.shape):
        item = at(a, index)
        if item != item:
            return np.int64(position)
        if apply(relation, item, best):
            best, found = item, position
        position += 1
    return np.int64(found)


@implements(np.argmin, method="argmin", on=NUMERIC)
def argmin(a, axis=None, out=None, *, keepdims=False):
    error = "attempt to get argmin of an empty sequence"
    return deliver(reduce_along(a, axis, keepdims, lambda part: _position_of(part, "lt"), error), out)


@implements(np.argmax, method="argmax", on=NUMERIC)
def argmax(a, axis=None, out=None, *, keepdims=False):
    error = "attempt to get argmax of an empty sequence"
    return deliver(reduce_along(a, axis, keepdims, lambda part: _position_of(part, "gt"), error), out)


def _has(a, truth):
    a = in_memory_order(a)
    for index in indices(a.shape):
        if bool(at(a, index)) == truth:
            return np.True_
    return np.False_


@implements(np.any, method="any", on=NUMERIC)
def any(a, axis=None, out=None, keepdims=False):
    return deliver(reduce_along(a, axis, keepdims, lambda part: _has(part, True)), out)


@implements(np.all, method="all", on=NUMERIC)
def all(a, axis=None, out=None, keepdims=False):
    return deliver(reduce_along(a, axis, keepdims, lambda part: ~_has(part, False)), out)

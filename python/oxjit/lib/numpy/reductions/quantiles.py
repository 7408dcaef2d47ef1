"""Medians, quantiles and percentiles."""

import numpy as np

from oxjit._frontend.operations import operation
from oxjit._frontend.primitives import allocate, at, bitcast, common_dtype, constant, indices, put, refuse, restride
from oxjit.errors import TypingError
from oxjit.lib._arguments import as_operand, axes_last, deliver
from oxjit.lib._axes import _kept, reduce_along, with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import product
from oxjit.lib.numpy.sorting._ordering import ordering, require_memory

#: In the order of `Method` in `oxjit-sort`. Those before "linear" give one of the elements.
_METHODS = (
    *("inverted_cdf", "closest_observation", "lower", "higher", "nearest", "linear", "midpoint"),
    *("averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased", "normal_unbiased"),
)


def _complex_median(part, skips_nan):
    items = np.sort(part, None)
    count = len(items)
    while count and at(items, count - 1) != at(items, count - 1):
        if not skips_nan:
            return at(items, count - 1)
        count -= 1
    return items[(count - 1) // 2 : count // 2 + 1].mean() if count else part.dtype(np.nan)


@operation("median")
def _median_of(part, skips_nan):
    if part.dtype.kind == "c":
        return _complex_median(part, skips_nan)
    bits = ordering("oxjit_median", np.int64, part, skips_nan)
    require_memory(bits != -1)
    return (part.dtype if part.dtype.kind == "f" else np.float64)(bitcast(bits, np.float64))


def _median(a, axis, out, keepdims, skips_nan):
    return deliver(reduce_along(a, axis, keepdims, lambda part: _median_of(part, skips_nan)), out)


@implements(np.median)
def median(a, axis=None, out=None, overwrite_input=False, keepdims=False):
    return _median(a, axis, out, keepdims, False)


@implements(np.nanmedian)
def nanmedian(a, axis=None, out=None, overwrite_input=False, keepdims=False):
    return _median(a, axis, out, keepdims, True)


def _method_number(method: object) -> int:
    if method not in _METHODS:
        message = f"{method!r} is not a method for quantiles, or is not a constant"
        raise TypingError(message, code="argument-types", help=f"use one of {', '.join(_METHODS)}")
    return _METHODS.index(method)


def _levels(q, whole):
    """A new vector of fractions."""
    given = np.asarray(q)
    levels, position = allocate(given.size, np.float64, False), 0
    for index in indices(given.shape):
        level = np.float64(at(given, index))
        if not 0 <= level <= whole:
            raise ValueError(f"`q` must be in the range [0, {whole}], not {level}")
        put(levels, position, level / whole)
        position += 1
    return levels


@operation("quantiles")
def _store_quantiles(part, levels, method_number, skips_nan, results):
    require_memory(ordering("oxjit_quantiles", np.int64, part, levels, method_number, skips_nan, results))


def _quantiles(a, q, whole, skips_nan, axis, out, method, keepdims):
    a, q, number = np.asarray(a), as_operand(q), constant(_method_number, method)
    if a.dtype.kind == "c" or q.dtype.kind == "c":
        refuse("quantiles need real numbers", "take `.real` or `np.abs(...)`")
    levels, picks = _levels(q, whole), number < constant(_method_number, "linear")
    computed = a.dtype if picks else np.float64
    dtype = common_dtype(a.dtype, q) if a.dtype.kind == "f" and not picks else computed

    def along(axes):
        view = axes_last(a, axes)
        outer = view.shape[: a.ndim - len(axes)]
        if picks and product(view.shape[len(outer) :]) == 0:
            raise IndexError(f"an array of shape {a.shape} has no element to give as a quantile")
        found = allocate((len(levels), *outer), computed, False)
        for index in indices(outer):
            part, results = view[(*index, ...)], found[(slice(None), *index)]
            _store_quantiles(part, levels, number, skips_nan, results)
        result = np.asarray(restride(found, computed, 0, (*q.shape, *outer), "C"), dtype)
        if keepdims and a.ndim:
            return result[(..., *constant(_kept, axes, a.ndim))]
        return result if result.ndim else result[()]

    return deliver(with_axes(axis, a.ndim, along), out)


@implements(np.quantile)
def quantile(a, q, axis=None, out=None, overwrite_input=False, method="linear", keepdims=False):
    return _quantiles(a, q, 1, False, axis, out, method, keepdims)


@implements(np.nanquantile)
def nanquantile(a, q, axis=None, out=None, overwrite_input=False, method="linear", keepdims=False):
    return _quantiles(a, q, 1, True, axis, out, method, keepdims)


@implements(np.percentile)
def percentile(a, q, axis=None, out=None, overwrite_input=False, method="linear", keepdims=False):
    return _quantiles(a, q, 100, False, axis, out, method, keepdims)


@implements(np.nanpercentile)
def nanpercentile(a, q, axis=None, out=None, overwrite_input=False, method="linear", keepdims=False):
    return _quantiles(a, q, 100, True, axis, out, method, keepdims)

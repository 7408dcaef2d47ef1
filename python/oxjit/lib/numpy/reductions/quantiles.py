"""Medians, quantiles and percentiles."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    at,
    bitcast,
    common_dtype,
    constant,
    independent,
    indices,
    put,
    refuse,
    restride,
)
from oxjit.errors import TypingError
from oxjit.lib._arguments import as_operand, axes_last, deliver, kind_of
from oxjit.lib._axes import _kept, reduce_along, with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import product
from oxjit.lib.numpy.reductions._order_statistics import METHODS, median_of_sorted, quantile_of_sorted
from oxjit.lib.numpy.sorting._ordering import ordering, require_memory


def _sorted_rows(view, outer):
    """A new array with one last axis in place of all but the first `outer`, which is sorted."""
    rows = view.copy().reshape((*view.shape[:outer], product(view.shape[outer:])))
    rows.sort()
    return rows


@operation("median")
def _median_of(part, skips_nan):
    if part.dtype.kind == "c":
        return _median_by_sorting(part, skips_nan)
    bits = ordering("oxjit_median", np.int64, part, skips_nan)
    require_memory(bits != -1)
    return (part.dtype if part.dtype.kind == "f" else np.float64)(bitcast(bits, np.float64))


@_median_of.differentiated
@_median_of.form(Placement.KERNEL)
def _median_by_sorting(part, skips_nan):
    return median_of_sorted(_sorted_rows(part, 0), skips_nan)


@operation("medians")
def _medians(a, axis, keepdims, skips_nan):
    return reduce_along(a, axis, keepdims, lambda part: _median_of(part, skips_nan))


@_medians.form(Placement.OFFLOADED)
def _medians_by_sorting(a, axis, keepdims, skips_nan):
    def along(axes):
        rows = _sorted_rows(axes_last(a, axes), a.ndim - len(axes))[None]
        found = allocate(rows.shape[:-1], rows.dtype if rows.dtype.kind in "fc" else np.float64, False)
        for index in independent(found.shape):
            put(found, index, median_of_sorted(rows[(*index, ...)], skips_nan))
        return _with_kept(found[0, ...], axes, a.ndim, keepdims)

    return with_axes(axis, a.ndim, along)


def _with_kept(result, axes, ndim, keepdims):
    if keepdims and ndim:
        return result[(..., *constant(_kept, axes, ndim))]
    return result if result.ndim else result[()]


def _median(a, axis, out, keepdims, skips_nan):
    return deliver(_medians(np.asarray(a), axis, keepdims, skips_nan), out)


@implements(np.median)
def median(a, axis=None, out=None, overwrite_input=False, keepdims=False):
    return _median(a, axis, out, keepdims, False)


@implements(np.nanmedian)
def nanmedian(a, axis=None, out=None, overwrite_input=False, keepdims=False):
    return _median(a, axis, out, keepdims, True)


def _method_number(method: object) -> int:
    if method not in METHODS:
        message = f"{method!r} is not a method for quantiles, or is not a constant"
        raise TypingError(message, code="argument-types", help=f"use one of {', '.join(METHODS)}")
    return METHODS.index(method)


def _level(given, whole):
    if not 0 <= given <= whole:
        raise ValueError(f"`q` must be in the range [0, {whole}], not {np.float64(given)}")
    return np.float64(given) / whole


@operation("quantile_levels")
def _levels(q, whole):
    """A new vector of fractions."""
    given = np.asarray(q)
    levels, position = allocate(given.size, np.float64, False), 0
    for index in indices(given.shape):
        put(levels, position, _level(at(given, index), whole))
        position += 1
    return levels


@_levels.form(Placement.OFFLOADED)
def _levels_from_the_extremes(q, whole):
    if kind_of(q) == "scalar":
        return np.full(1, _level(q, whole))
    _level(q.min(initial=0), whole), _level(q.max(initial=0), whole)
    return np.ravel(q).astype(np.float64) / whole


@operation("quantiles")
def _store_quantiles(view, levels, method_number, skips_nan, found):
    """`found` has an axis for the levels, and then the view's first axes."""
    for index in indices(found.shape[1:]):
        part, results = view[(*index, ...)], found[(slice(None), *index)]
        require_memory(ordering("oxjit_quantiles", np.int64, part, levels, method_number, skips_nan, results))


@_store_quantiles.differentiated
@_store_quantiles.form(Placement.KERNEL | Placement.OFFLOADED)
def _store_quantiles_by_sorting(view, levels, method_number, skips_nan, found):
    rows = _sorted_rows(view, found.ndim - 1)
    for index in independent(found.shape):
        put(found, index, quantile_of_sorted(rows[(*index[1:], ...)], at(levels, index[0]), method_number, skips_nan))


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
        _store_quantiles(view, levels, number, skips_nan, found)
        result = np.asarray(restride(found, computed, 0, (*q.shape, *outer), "C"), dtype)
        return _with_kept(result, axes, a.ndim, keepdims)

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

"""The reductions that pass over NaN."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import apply, at, constant, independent, indices, select
from oxjit.lib._arguments import deliver, in_memory_order, takes_all
from oxjit.lib._axes import reduce_along
from oxjit.lib._register import implements
from oxjit.lib.numpy.reductions.basic import _bound, fold, masked, mean_type
from oxjit.lib.numpy.reductions.moments import double_type, root, spread_type, squared_size
from oxjit.lib.numpy.reductions.scans import without_nan


@implements(np.nansum)
def nansum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    return np.sum(without_nan(a, 0), axis, dtype, out, keepdims, initial, where)


@implements(np.nanprod)
def nanprod(a, axis=None, dtype=None, out=None, keepdims=False, initial=1, where=True):
    return np.prod(without_nan(a, 1), axis, dtype, out, keepdims, initial, where)


def _chosen(a, where):
    """The array with NaN for what `where=` leaves out."""
    return a if takes_all(where) else masked(np.asarray(a, mean_type(a, None)), where, np.nan)


def _mean_and_count(a):
    a, double = in_memory_order(a), double_type(a)
    total, count = double(0), 0
    for index in independent(a.shape):
        item = double(at(a, index))
        total, count = total + select(item == item, item, double(0)), count + int(item == item)
    return total / count, count


@implements(np.nanmean)
def nanmean(a, axis=None, dtype=None, out=None, keepdims=False, *, where=True):
    a = np.asarray(a)
    result = mean_type(a, dtype)
    return deliver(reduce_along(_chosen(a, where), axis, keepdims, lambda part: result(_mean_and_count(part)[0])), out)


def _spread(a, axis, dtype, keepdims, ddof, where, finish):
    a = np.asarray(a)
    result, double = spread_type(a, dtype), double_type(a)

    def kernel(part):
        centre, count = _mean_and_count(part)
        squares = fold(part, "add", np.float64(0), lambda x: select(x == x, squared_size(double(x) - centre), 0.0))
        if a.dtype.kind in "fc" and count <= ddof:
            return result(np.nan)
        return result(finish(squares / apply("maximum", count - ddof, 0)))

    return reduce_along(_chosen(a, where), axis, keepdims, kernel)


@implements(np.nanvar)
def nanvar(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, correction=None):
    return deliver(
        _spread(a, axis, dtype, keepdims, ddof if correction is None else correction, where, np.float64), out
    )


@implements(np.nanstd)
def nanstd(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, correction=None):
    return deliver(_spread(a, axis, dtype, keepdims, ddof if correction is None else correction, where, root), out)


def _extreme(a, combiner, axis, keepdims, initial, where):
    a = np.asarray(a)
    if a.dtype.kind not in "fc":
        return (np.min if combiner == "minimum" else np.max)(a, axis, None, keepdims, initial, where)
    neutral = constant(_bound, a.dtype, combiner == "minimum")
    start = a.dtype(np.nan if initial is None else initial)

    def kernel(part):
        part = in_memory_order(part)
        best, has_number = select(start == start, start, neutral), start == start
        for index in independent(part.shape):
            item = at(part, index)
            best, has_number = apply(combiner, best, select(item == item, item, neutral)), has_number | (item == item)
        return select(has_number, best, start)

    error = f"zero-size array to reduction operation {combiner} which has no identity" if initial is None else None
    return reduce_along(_chosen(a, where), axis, keepdims, kernel, error)


@implements(np.nanmin)
def nanmin(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return deliver(_extreme(a, "minimum", axis, keepdims, initial, where), out)


@implements(np.nanmax)
def nanmax(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return deliver(_extreme(a, "maximum", axis, keepdims, initial, where), out)


def _position_of(a, relation):
    """As in NumPy, a NaN counts as the worst infinity."""
    best, found, position, has_number = constant(_bound, a.dtype, relation == "lt"), 0, 0, False
    for index in indices(a.shape):
        item = at(a, index)
        if item == item and apply(relation, item, best):
            best, found = item, position
        position, has_number = position + 1, has_number | (item == item)
    if not has_number:
        raise ValueError("All-NaN slice encountered")
    return np.int64(found)


@operation("position_of_extreme_number")
def _positions(a, relation, axis, keepdims, error):
    return reduce_along(a, axis, keepdims, lambda part: _position_of(part, relation), error)


@_positions.form(Placement.OFFLOADED)
def _positions_in_any_order(a, relation, axis, keepdims, error):
    a = np.asarray(a)
    numbers = without_nan(a, constant(_bound, a.dtype, relation == "lt"))
    found = (np.argmin if relation == "lt" else np.argmax)(numbers, axis, keepdims=keepdims)
    if a.dtype.kind in "fc" and np.any(np.all(a != a, axis)):
        raise ValueError("All-NaN slice encountered")
    return found


@implements(np.nanargmin)
def nanargmin(a, axis=None, out=None, *, keepdims=False):
    return deliver(_positions(a, "lt", axis, keepdims, "attempt to get argmin of an empty sequence"), out)


@implements(np.nanargmax)
def nanargmax(a, axis=None, out=None, *, keepdims=False):
    return deliver(_positions(a, "gt", axis, keepdims, "attempt to get argmax of an empty sequence"), out)

"""The distinct elements of an array, and arrays as sets."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    at,
    common_dtype,
    independent,
    indices,
    map_elements,
    put,
    refuse,
    tabulate,
)
from oxjit.lib._arguments import always_array, as_dtype, is_constant, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import product, replaced
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.shape.reshaping import flattened

#: A table of members may take as many bytes as the arrays would as int64s.
_TABLE_PLACES_EACH = 8


@operation("select_items")
def _where(items, keeps):
    """The items at the positions that `keeps` accepts."""
    total = 0
    for position in range(len(items)):
        total += int(keeps(position))
    # Storing every item needs no branch, but one spare place for those after the last that is kept.
    result, kept = allocate(total + 1, items.dtype, False), 0
    for position in range(len(items)):
        put(result, min(kept, total), at(items, position))
        kept += int(keeps(position))
    return result[:total]


@_where.form(Placement.OFFLOADED)
def _where_by_mask(items, keeps):
    return items[tabulate(items.shape, lambda index: bool(keeps(index[0])))]


def _taken(items, positions):
    return tabulate(positions.shape, lambda index: at(items, at(positions, index)))


def _differ(x, y, equal_nan):
    return (x != y) & ((x == x) | (y == y) | (not equal_nan))


def _starts_run(ordered, equal_nan):
    return lambda position: (
        (position == 0) | _differ(at(ordered, max(position - 1, 0)), at(ordered, position), equal_nan)
    )


def _groups(order, starts_run):
    """For a stable sorted order: each run's first position, a function for each position's run, and the lengths."""
    starts = _where(np.arange(len(order)), starts_run)
    ends = tabulate(len(starts), lambda run: at(starts, run[0] + 1) if run[0] + 1 < len(starts) else len(order))
    return _taken(order, starts), lambda: _run_numbers(order, starts_run), ends - starts


@operation("run_numbers")
def _run_numbers(order, starts_run):
    runs, run = allocate(len(order), np.int64, False), -1
    for position in range(len(order)):
        run += int(starts_run(position))
        put(runs, at(order, position), run)
    return runs


@_run_numbers.form(Placement.OFFLOADED)
def _run_numbers_by_scan(order, starts_run):
    runs = allocate(len(order), np.int64, False)
    started = np.cumsum(tabulate(order.shape, lambda index: bool(starts_run(index[0]))))
    for position in independent(len(order)):
        put(runs, at(order, position), at(started, position) - 1)
    return runs


def _distinct_slices(a, axis):
    moved = np.moveaxis(a, axis, 0)
    rows = moved.reshape(len(moved), product(moved.shape[1:]))
    order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    first, inverse, counts = _groups(order, lambda k: k == 0 or (rows[order[k - 1]] != rows[order[k]]).any())
    shape = replaced(a.shape, axis, len(first))
    return tabulate(shape, lambda index: at(a, replaced(index, axis, at(first, index[axis])))), first, inverse, counts


def _wanted(found, index, inverse, counts):
    extras = ((found[1],) if index else ()) + ((found[2](),) if inverse else ()) + ((found[3],) if counts else ())
    return (found[0], *extras) if extras else found[0]


@implements(np.unique)
def unique(
    ar, return_index=False, return_inverse=False, return_counts=False, axis=None, *, equal_nan=True, sorted=True
):
    a, wanted = np.asarray(ar), (return_index, return_inverse, return_counts)
    if not is_constant(wanted):
        refuse("the `return_` arguments of `np.unique` decide its type, so they must be constants", "write `True`")
    if axis is not None and kind_of(axis) != "scalar":
        refuse("an axis must be an integer", "use `axis=0` for distinct rows", axis)
    if axis is not None and a.ndim != 1:
        return with_axes(axis, a.ndim, lambda axes: _wanted(_distinct_slices(a, axes[0]), *wanted))
    with_axes(axis, a.ndim, lambda axes: None)
    if return_index or return_inverse:
        items = flattened(a)
        order = np.argsort(items)
        ordered = _taken(items, order).copy()
        first, inverse, counts = _groups(order, _starts_run(ordered, equal_nan))
        return _wanted((_taken(items, first), first, lambda: inverse().reshape(a.shape), counts), *wanted)
    ordered = np.sort(a, None)
    if not return_counts:
        return _where(ordered, _starts_run(ordered, equal_nan))
    first, _, counts = _groups(np.arange(len(ordered)), _starts_run(ordered, equal_nan))
    return _taken(ordered, first), counts


def _found_by_search(sought, known, invert):
    dtype = common_dtype(sought.dtype, known.dtype)
    # int64 and uint64 have only float64 in common, which rounds. They are found as int64 and then compared exactly.
    would_round = dtype.kind == "f" and sought.dtype.kind in "iu" and known.dtype.kind in "iu"
    dtype, compared = as_dtype(np.int64 if would_round else dtype), as_dtype(known.dtype if would_round else dtype)
    ordered = np.sort(known.astype(dtype), None)

    def answer(value, position):
        return (position < len(ordered) and compared(at(ordered, position)) == value) != bool(invert)

    return always_array(map_elements(answer, sought, np.searchsorted(ordered, np.asarray(sought, dtype))))


@operation("membership")
def _integers_found(sought, known, invert):
    return _found_by_search(sought, known, invert)


@_integers_found.form(Placement.HOST)
def _found_by_table(sought, known, invert):
    """Integers that lie close together are marked in a table, whose last place is for all outside their range."""
    if known.size == 0:
        return _found_by_search(sought, known, invert)
    low = np.uint64(known.min())
    beyond = np.uint64(known.max()) - low + np.uint64(1)
    if not 0 < beyond <= _TABLE_PLACES_EACH * (sought.size + known.size):
        return _found_by_search(sought, known, invert)
    table = allocate(int(beyond) + 1, np.bool_, True)
    for index in indices(known.shape):
        put(table, np.uint64(at(known, index)) - low, True)
    return map_elements(lambda value: at(table, min(np.uint64(value) - low, beyond)) != bool(invert), sought)


@implements(np.isin)
def isin(element, test_elements, assume_unique=False, invert=False, *, kind=None):
    sought, known = np.asarray(element), np.asarray(test_elements)
    if sought.ndim and common_dtype(sought.dtype, known.dtype).kind in "iu":
        return _integers_found(sought, known, invert)
    return _found_by_search(sought, known, invert)


# NumPy 2.4 removed it.
@implements(numpy_function("in1d"))
def in1d(ar1, ar2, assume_unique=False, invert=False, *, kind=None):
    return isin(flattened(ar1), ar2, assume_unique, invert)


def _as_set(ar, assume_unique):
    return np.ravel(ar).copy() if assume_unique else unique(ar)


def _merged(ar1, ar2, assume_unique):
    both = np.concatenate((_as_set(ar1, assume_unique), _as_set(ar2, assume_unique)))
    both.sort()
    return both


def _equals_next(ordered):
    last = len(ordered) - 1
    return lambda position: (position < last) & (at(ordered, position) == at(ordered, min(position + 1, last)))


def _with_positions(ar, assume_unique):
    return (np.ravel(ar).copy(), np.arange(np.size(ar))) if assume_unique else unique(ar, True)


@implements(np.intersect1d)
def intersect1d(ar1, ar2, assume_unique=False, return_indices=False):
    if not return_indices:
        ordered = _merged(ar1, ar2, assume_unique)
        return _where(ordered, _equals_next(ordered))
    (left, in_left), (right, in_right) = _with_positions(ar1, assume_unique), _with_positions(ar2, assume_unique)
    both, origins = np.concatenate((left, right)), np.concatenate((in_left, in_right))
    order = np.argsort(both)
    shared = _equals_next(_taken(both, order))
    firsts, seconds = _where(order, shared), _where(order[1:], shared)
    return _taken(both, firsts), _taken(origins, firsts), _taken(origins, seconds)


@implements(np.union1d)
def union1d(ar1, ar2):
    return unique(np.concatenate((flattened(ar1), flattened(ar2))))


@implements(np.setdiff1d)
def setdiff1d(ar1, ar2, assume_unique=False):
    items = _as_set(ar1, assume_unique)
    is_absent = isin(items, ar2, invert=True)
    return _where(items, lambda position: at(is_absent, position))


@implements(np.setxor1d)
def setxor1d(ar1, ar2, assume_unique=False):
    ordered = _merged(ar1, ar2, assume_unique)
    starts_run, repeats = _starts_run(ordered, False), _equals_next(ordered)
    return _where(ordered, lambda position: starts_run(position) & (not repeats(position)))

"""New arrays that repeat, rotate, drop or add to the elements of another."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, broadcast_to, constant, indices, put, refuse, restride
from oxjit.errors import TypingError
from oxjit.lib._arguments import NUMERIC, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import along, checked_shape, integers, replaced, tuple_of
from oxjit.lib.numpy.indexing._positions import as_index_array, check_positions, from_start, gathered, scatter, span
from oxjit.lib.numpy.indexing.masks import compacted
from oxjit.lib.numpy.shape.joining import place
from oxjit.lib.numpy.shape.reshaping import at_least_1d, flattened


def _on_axis(a, axis, action):
    """`action(array, axis)` with a constant axis. Without an axis, the array is flattened."""
    if axis is None:
        return action(flattened(a), 0)
    a = at_least_1d(a)
    return with_axes(axis, a.ndim, lambda axes: action(a, axes[0]))


def _times(extent, count):
    if float(extent) * count >= 2.0**62:
        raise ValueError(f"an axis of {extent} repeated {count} times is too big")
    return extent * count


def _repeated_evenly(a, axis, count):
    result = allocate(replaced(a.shape, axis, _times(a.shape[axis], count)), a.dtype, False)
    split = restride(result, a.dtype, 0, (*a.shape[: axis + 1], count, *a.shape[axis + 1 :]), "C")
    split[...] = a[along(axis + 1, None)]
    return result


def _repeated(a, axis, repeats):
    if repeats.dtype.kind not in "biu" or repeats.ndim > 1:
        refuse("`repeats` must be an integer or a vector of them", "convert it with `int(...)`", repeats)
    low, high = span(repeats)
    if low < 0:
        raise ValueError("repeats may not contain negative values.")
    if repeats.ndim == 0:
        return _repeated_evenly(a, axis, high)
    counts = broadcast_to(repeats, a.shape[axis])
    _times(len(counts), high)
    return _repeated_by(a, axis, counts)


@operation("repeat")
def _repeated_by(a, axis, counts):
    result = allocate(replaced(a.shape, axis, int(counts.sum())), a.dtype, False)
    for outer in indices(a.shape[:axis]):
        slot = 0
        for position, count in enumerate(counts):
            for turn in indices((int(count), *a.shape[axis + 1 :])):
                put(result, (*outer, slot + turn[0], *turn[1:]), at(a, (*outer, position, *turn[1:])))
            slot += int(count)
    return result


@_repeated_by.form(Placement.OFFLOADED)
def _repeated_by_search(a, axis, counts):
    return gathered(a, axis, (np.searchsorted(np.cumsum(counts), np.arange(int(counts.sum())), "right"),))


@implements(np.repeat, method="repeat", on=NUMERIC)
def repeat(a, repeats, axis=None):
    return _on_axis(a, axis, lambda a, axis: _repeated(a, axis, np.asarray(repeats)))


@implements(np.tile)
def tile(A, reps):  # noqa: N803
    a, reps = np.asarray(A), checked_shape(reps)
    ndim = max(a.ndim, len(reps))
    a, reps = a[(*(None,) * (ndim - a.ndim), ...)], (1,) * (ndim - len(reps)) + reps
    result = allocate(tuple_of(ndim, lambda k: _times(a.shape[k], reps[k])), a.dtype, False)
    split = restride(result, a.dtype, 0, tuple_of(2 * ndim, lambda k: (a.shape if k % 2 else reps)[k // 2]), "C")
    split[...] = a[(*(None, slice(None)) * ndim, ...)]
    return result


@implements(np.resize)
def resize(a, new_shape):
    source = flattened(a)
    result = allocate(checked_shape(new_shape), source.dtype, False)
    flat = result.ravel()
    if len(source) == 0:
        flat[...] = 0
    else:
        _fill_cyclically(flat, source)
    return result


@operation("cyclic_fill")
def _fill_cyclically(flat, source):
    for start in range(0, len(flat), len(source)):
        place(flat, 0, start, source[: len(flat) - start])


@_fill_cyclically.form(Placement.OFFLOADED)
def _fill_by_remainders(flat, source):
    flat[...] = gathered(source, 0, (np.arange(len(flat)) % len(source),))


def _rolled(a, axis, shift):
    result, extent = allocate(a.shape, a.dtype, False), a.shape[axis]
    shift %= max(extent, 1)
    place(result, axis, shift, a[along(axis, slice(extent - shift))])
    place(result, axis, 0, a[along(axis, slice(extent - shift, None))])
    return result


def _rolled_along(a, axis, shift):
    return with_axes(axis, a.ndim, lambda axes: _rolled(a, axes[0], shift))


@implements(np.roll)
def roll(a, shift, axis=None):
    a = np.asarray(a)
    if axis is None:
        return roll(flattened(a), shift, 0).reshape(a.shape)
    axes = integers(axis)
    if len(axes) == 1:
        return _rolled_along(a, axes[0], int(shift if kind_of(shift) == "scalar" else np.sum(shift)))
    shifts = np.broadcast_to(shift, len(axes))
    for turn in literal_unroll(range(len(axes))):
        a = _rolled_along(a, axes[turn], int(shifts[turn]))
    return a if axes else a.copy()


def _deleted(a, axis, obj):
    extent = a.shape[axis]
    if kind_of(obj) == "scalar" and obj.dtype.kind != "b":
        check_positions(as_index_array(obj), extent, axis)
        position = from_start(obj, extent)
        return np.concatenate((a[along(axis, slice(position))], a[along(axis, slice(position + 1, None))]), axis)
    dropped = np.arange(extent)[obj] if isinstance(obj, slice) else as_index_array(obj)
    if dropped.dtype.kind == "b":
        if dropped.shape != (extent,):
            raise ValueError(f"a mask of shape {dropped.shape} cannot say what to delete from an axis of {extent}")
        kept = ~dropped
    else:
        kept = np.ones(extent, np.bool_)
        kept[dropped] = False
    return compacted(a, kept) if a.ndim == 1 else gathered(a, axis, (np.flatnonzero(kept),))


@implements(np.delete)
def delete(arr, obj, axis=None):
    return _on_axis(arr, axis, lambda a, axis: _deleted(a, axis, obj))


def _gap(position, extent, axis):
    """A place before an element or after the last."""
    if not -extent <= position <= extent:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
    return from_start(position, extent)


def _inserted_at(a, axis, position, values, count):
    result = allocate(replaced(a.shape, axis, a.shape[axis] + count), a.dtype, False)
    result[along(axis, slice(position, position + count))] = values
    place(result, axis, 0, a[along(axis, slice(position))])
    place(result, axis, position + count, a[along(axis, slice(position, None))])
    return result


def _inserted_among(a, axis, positions, values):
    extent = a.shape[axis]
    # The next free slot before each element, which ends up as the element's own.
    slots = np.zeros(extent + 2, np.int64)
    for position in positions:
        slots[_gap(position, extent, axis) + 1] += 1
    for gap in range(1, extent + 1):
        slots[gap] += slots[gap - 1] + 1
    taken = allocate(len(positions), np.int64, False)
    for turn, position in enumerate(positions):
        taken[turn] = slots[from_start(position, extent)]
        slots[from_start(position, extent)] += 1
    result = allocate(replaced(a.shape, axis, extent + len(positions)), a.dtype, False)
    scatter(result, axis, (taken,), values)
    scatter(result, axis, (slots[:extent],), a)
    return result


def _inserted(a, axis, obj, values):
    extent, values = a.shape[axis], np.array(values, a.dtype, copy=False, ndmin=a.ndim)
    positions = np.arange(extent)[obj] if isinstance(obj, slice) else as_index_array(obj)
    if positions.ndim > 1 or (positions.dtype.kind == "b" and positions.ndim == 0):
        refuse("the places to insert at must be an integer or a vector", "flatten them", obj)
    if positions.dtype.kind == "b":
        positions = np.flatnonzero(positions)
    if positions.ndim == 0:
        values = np.moveaxis(values, 0, axis)
    if positions.size == 1:
        return _inserted_at(a, axis, _gap(positions.item(), extent, axis), values, values.shape[axis])
    return _inserted_among(a, axis, positions, values)


@implements(np.insert)
def insert(arr, obj, values, axis=None):
    return _on_axis(arr, axis, lambda a, axis: _inserted(a, axis, obj, values))


@operation("nonzero_range")
def _nonzero_range(a, axis, trim):
    start, stop = 0, a.shape[axis]
    while start < stop and not a[along(axis, start)].any():
        start += 1
    if start == stop:
        return slice(0, 0)
    while not a[along(axis, stop - 1)].any():
        stop -= 1
    return slice(start if "f" in trim else 0, stop if "b" in trim else a.shape[axis])


@_nonzero_range.form(Placement.OFFLOADED)
def _nonzero_range_in_any_order(a, axis, trim):
    kept = np.flatnonzero(np.moveaxis(a, axis, 0).any(tuple(range(1, a.ndim))))
    if len(kept) == 0:
        return slice(0, 0)
    return slice(kept[0] if "f" in trim else 0, kept[-1] + 1 if "b" in trim else a.shape[axis])


@implements(np.trim_zeros)
def trim_zeros(filt, trim="fb", axis=None):
    a, trim = np.asarray(filt), constant(_sides, trim)

    def trimmed(axes):
        return a[(*tuple_of(a.ndim, lambda k: _nonzero_range(a, k, trim) if k in axes else slice(None)), ...)]

    return with_axes(axis, a.ndim, trimmed)


def _sides(trim: object) -> tuple[str, ...]:
    if not isinstance(trim, str) or trim.lower() not in ("f", "b", "fb", "bf"):
        raise TypingError("`trim` must be 'f', 'b' or 'fb'", code="argument-types", help="leave it out for both ends")
    return tuple(trim.lower())

"""Reading and writing by position, and choosing among arrays."""

import numpy as np

from oxjit import types
from oxjit._frontend import primitives
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import at, broadcast_to, common_dtype, map_elements, refuse, tabulate
from oxjit.lib._arguments import as_operand, deliver, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._index_loops import store_each
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped, replaced, tuple_of, unravelled
from oxjit.lib.numpy.indexing._positions import (
    as_index_array,
    check_positions,
    common_shape,
    detached,
    from_start,
    gathered,
    span,
)
from oxjit.lib.numpy.shape.reshaping import at_least_1d, flattened


def in_range(positions, extent, mode, axis=0):
    """The positions, checked, wrapped or clipped."""
    if mode not in ("raise", "wrap", "clip"):
        refuse("`mode` must be 'raise', 'wrap' or 'clip'", "leave it out to have positions checked")
    if mode == "raise":
        check_positions(positions, extent, axis)
        return positions
    if extent == 0 and positions.size:
        raise IndexError("an empty axis has no position to wrap or clip to")

    def moved(index):
        position = np.int64(at(positions, index))
        return position % extent if mode == "wrap" else max(min(position, extent - 1), 0)

    return tabulate(positions.shape, moved)


def _scalar_if_single(result):
    return result[()] if result.ndim == 0 else result


@implements(np.take, method="take", on=types.Array)
def take(a, indices, axis=None, out=None, mode="raise"):
    if axis is None:
        return take(flattened(a), indices, 0, out, mode)
    a, positions = np.asarray(a), as_index_array(indices)
    result = with_axes(axis, a.ndim, lambda k: gathered(a, k[0], (in_range(positions, a.shape[k[0]], mode, k[0]),)))
    return deliver(_scalar_if_single(result), out)


@implements(np.put, method="put", on=types.Array)
def put(a, ind, v, mode="raise"):
    if kind_of(a) != "array":
        refuse("only an array can be changed in place", "make one with `np.array`", a)
    positions, values = as_index_array(ind).flatten(), at_least_1d(v).flatten()
    if len(values) or a.size == 0:
        checked = in_range(positions, a.size, mode)
        store_each(
            a,
            checked.shape,
            lambda turn: unravelled(from_start(at(checked, turn), a.size), a.shape),
            lambda turn: at(values, turn[0] if turn[0] < len(values) else turn[0] % len(values)),
        )


def _aligned(arr, positions, axis):
    """The array and the checked positions, broadcast together on every other axis."""
    if positions.dtype.kind not in "iu" or positions.ndim != arr.ndim:
        refuse(f"the indices must be an integer array of {arr.ndim} dimensions", "keep the indexed axis", positions)
    shape = common_shape((replaced(arr.shape, axis, 1), positions.shape))
    if 0 not in shape:
        check_positions(positions, arr.shape[axis], axis)
    return broadcast_to(arr, replaced(shape, axis, arr.shape[axis])), broadcast_to(positions, shape)


def _moved(index, axis, positions, arr):
    return replaced(index, axis, from_start(at(positions, index), arr.shape[axis]))


@implements(np.take_along_axis)
def take_along_axis(arr, indices, axis=-1):
    if axis is None:
        return take_along_axis(flattened(arr), indices, 0)

    def along(axes):
        source, positions = _aligned(arr, indices, axes[0])
        return tabulate(positions.shape, lambda index: at(source, _moved(index, axes[0], positions, arr)))

    return with_axes(axis, arr.ndim, along)


@implements(np.put_along_axis)
def put_along_axis(arr, indices, values, axis):
    if axis is None:
        if indices.ndim != 1:
            refuse("with `axis=None` the indices must have one dimension", "name an axis", indices)
        return put(arr, indices, np.broadcast_to(values, indices.shape))

    def along(axes):
        positions = _aligned(arr, detached(indices, arr), axes[0])[1]
        stored = broadcast_to(np.asarray(detached(values, arr)), positions.shape)

        def place_of(index):
            """The array may have been broadcast along the other axes."""
            moved = _moved(index, axes[0], positions, arr)
            return tuple_of(arr.ndim, lambda k: min(moved[k], arr.shape[k] - 1))

        store_each(arr, positions.shape, place_of, lambda index: at(stored, index))

    return with_axes(axis, arr.ndim, along)


@implements(np.ix_)
def ix_(*args):
    def spread_out(axis):
        positions = as_index_array(args[axis]) if kind_of(args[axis]) != "array" else args[axis]
        if positions.ndim != 1:
            refuse("each index of `np.ix_` must have one dimension", "flatten it", positions)
        positions = np.flatnonzero(positions) if positions.dtype.kind == "b" else positions
        return positions[tuple_of(len(args), lambda k: slice(None) if k == axis else None)]

    return tuple_of(len(args), spread_out)


@implements(np.choose, method="choose", on=types.Array)
def choose(a, choices, out=None, mode="raise"):
    a, count = as_index_array(a), len(choices)
    if count == 0:
        raise ValueError("there must be at least one array to choose from")
    if mode == "raise":
        low, high = span(a)
        if low < 0 or high >= count:
            raise ValueError(f"invalid entry {low if low < 0 else high} in choice array, for {count} choices")
    else:
        a = in_range(a, count, mode)
    if kind_of(choices) == "tuple":
        options = mapped(as_operand, choices)
        dtype = common_dtype(*options)
        return deliver(map_elements(lambda k, *items: mapped(dtype, items)[np.int64(k)], a, *options), out)
    stacked = np.asarray(choices)
    shape = primitives.broadcast_shapes(a.shape, stacked.shape[1:])
    stacked = broadcast_to(stacked[(slice(None), *(None,) * (len(shape) + 1 - stacked.ndim))], (count, *shape))
    a = broadcast_to(a, shape)
    return deliver(_scalar_if_single(tabulate(shape, lambda index: at(stacked, (at(a, index), *index)))), out)


def _overlaid(dtype, condition, choice, rest):
    if condition.dtype.kind != "b":
        refuse("each condition of `np.select` must be a boolean array", "compare it with 0", condition)
    return map_elements(lambda holds, x, y: primitives.select(holds, dtype(x), dtype(y)), condition, choice, rest)


@implements(np.select)
def select(condlist, choicelist, default=0):
    count, default = len(condlist), as_operand(default)
    if count != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if count == 0:
        raise ValueError("select with an empty condition list is not possible")
    if "tuple" in (kind_of(condlist), kind_of(choicelist)):
        count = len(condlist) if kind_of(condlist) == "tuple" else len(choicelist)
        choices = tuple_of(count, lambda k: as_operand(choicelist[k]))
        dtype, result = common_dtype(*choices, default), default
        for k in literal_unroll(range(count - 1, -1, -1)):
            result = _overlaid(dtype, as_operand(condlist[k]), choices[k], result)
        return np.asarray(result)
    dtype = common_dtype(as_operand(choicelist[0]), default)
    result = _overlaid(dtype, as_operand(condlist[-1]), as_operand(choicelist[-1]), default)
    for k in range(count - 2, -1, -1):
        result = _overlaid(dtype, as_operand(condlist[k]), as_operand(choicelist[k]), result)
    return np.asarray(result)

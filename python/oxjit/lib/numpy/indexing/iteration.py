"""Loops over every index or element of arrays of any number of dimensions."""

import numpy as np

from oxjit._frontend import loops
from oxjit._frontend.primitives import allocate, at, broadcast_shapes, broadcast_to, indices, permuted
from oxjit.lib._arguments import as_operand, axes_last, kind_of, layout_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import checked_shape, mapped, spread


@implements(np.ndindex)
def ndindex(*shape):
    return indices(checked_shape(spread(shape)))


@implements(loops.pndindex)
def pndindex(*shape):
    shape = checked_shape(spread(shape))
    if not shape:
        yield ()
        return
    for first in loops.prange(shape[0]):
        for rest in indices(shape[1:]):
            yield (first, *rest)


@implements(np.ndenumerate)
def ndenumerate(arr):
    arr = np.asarray(arr)
    for index in indices(arr.shape):
        yield index, at(arr, index)


@implements(np.nditer)
def nditer(op):
    arrays = mapped(np.asarray, op if kind_of(op) == "tuple" else (op,))
    shape = broadcast_shapes(*mapped(np.shape, arrays))
    views = mapped(lambda array: broadcast_to(array, shape), arrays)
    layouts = mapped(lambda array: layout_of(array) if array.ndim > 1 else None, arrays)
    if "F" in layouts and "C" not in layouts and "A" not in layouts:
        views = mapped(lambda view: view.T, views)
    for index in indices(views[0].shape):
        yield _cells(views, index)


def _cells(views, index):
    cells = mapped(lambda view: view[(*index, ...)], views)
    return cells[0] if len(cells) == 1 else cells


@implements(np.apply_along_axis)
def apply_along_axis(func1d, axis, arr, *args):
    arr = np.asarray(arr)

    def along(axes):
        lanes, axis = axes_last(arr, axes), axes[0]
        outer = lanes.shape[:-1]
        if 0 in outer:
            raise ValueError(f"Cannot apply_along_axis when any iteration dimensions are 0: {arr.shape}")
        first = as_operand(func1d(lanes[(0,) * len(outer)], *args))
        result = allocate(outer + first.shape, first.dtype, False)
        result[(0,) * len(outer)] = first
        for index in indices(outer):
            if index != (0,) * len(outer):
                result[index] = func1d(lanes[index], *args)
        return permuted(result, (*range(axis), *range(len(outer), result.ndim), *range(axis, len(outer))))

    return with_axes(axis, arr.ndim, along)

"""The same elements in another shape: a view where the strides allow one, and otherwise a copy."""

from collections.abc import Iterable

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, refuse, restride, select
from oxjit.lib._arguments import NUMERIC, as_dtype, is_constant, layout_of
from oxjit.lib._axes import _kept, with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import (
    check_order,
    contiguous,
    integers,
    is_contiguous,
    mapped,
    product,
    replaced,
    spread,
    tuple_of,
)


def _resolved(shape, size):
    """The shape, with its negative extent, if it has one, worked out from the size."""
    unknown, known, estimate = 0, 1, 1.0
    for extent in literal_unroll(shape):
        unknown += extent < 0
        known *= select(extent < 0, 1, extent)
        estimate *= select(extent < 0, 1, extent)
    missing = size // known
    # The estimate shows whether the product wrapped round.
    fits = select(unknown == 0, known == size, (unknown == 1) & (known != 0) & (known * missing == size))
    if not fits & (estimate < 2.0**63):
        raise ValueError(f"cannot reshape array of size {size} into shape {shape}")
    return mapped(lambda extent: max(select(extent < 0, missing, extent), 0), shape)


def _strides_for(a, shape):
    """Whether a view can have this shape, and its strides.

    The array's axes form runs of evenly spaced elements. A view exists if each run begins where a new axis does.
    """
    blocks = tuple_of(len(shape), lambda axis: product(shape[axis + 1 :]))
    strides = mapped(lambda block: block * a.itemsize, blocks)
    exists, inner, expected = True, 1, a.itemsize
    for axis in literal_unroll(range(a.ndim - 1, -1, -1)):
        extent, stride = a.shape[axis], a.strides[axis]
        begins_run = (extent > 1) & (stride != expected)
        exists &= (not begins_run) | (inner in blocks)
        for new, block in enumerate(literal_unroll(blocks)):
            in_run = begins_run & (block >= inner)
            strides = replaced(strides, new, select(in_run, stride * (block // inner), strides[new]))
        inner, expected = inner * extent, select(extent > 1, stride * extent, expected)
    return exists | (inner == 0), strides


def _is_fortran(a):
    return a.ndim > 1 and not is_contiguous(a) and is_contiguous(a.T)


def _single_axes(shape: Iterable[object]) -> tuple[int, ...]:
    """The axes whose extent is the constant 1."""
    return tuple(axis for axis, extent in enumerate(shape) if getattr(extent, "literal_value", extent) == 1)


def _reshaped(a, shape, order, copy):
    check_order(order, ("C", "F", "A"))
    if order == "A":
        return _reshaped(a, shape, "F", copy) if _is_fortran(a) else _reshaped(a, shape, "C", copy)
    if order == "F":
        return _reshaped(a.T, _resolved(shape, a.size)[::-1], "C", copy).T
    if copy:
        return _reshaped(a.copy(), shape, "C", None)
    resolved = _resolved(shape, a.size)
    singles = constant(_single_axes, shape)
    if a.ndim == 1 and len(singles) == len(shape) - 1:
        # Rows and columns made in this way still fuse.
        return a[constant(_kept, singles, len(shape))]
    if layout_of(a) == "C":
        return restride(a, a.dtype, 0, resolved, "C")
    is_view, strides = _strides_for(a, resolved)
    if a.ndim < 2 or is_view:
        return restride(a, a.dtype, 0, resolved, strides)
    if copy is not None:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return restride(a.copy(), a.dtype, 0, resolved, "C")


@implements(np.reshape)
def reshape(a, shape, order="C", *, copy=None):
    return _reshaped(np.asarray(a), integers(shape), order, copy)


@implements(method="reshape", on=NUMERIC)
def reshape_method(a, *shape, order="C", copy=None):
    if not shape:
        refuse("`reshape` needs a shape", "write `a.reshape(rows, columns)`")
    return _reshaped(np.asarray(a), spread(shape), order, copy)


def _by_falling_stride(a):
    axes = tuple_of(a.ndim, lambda axis: (a.shape[axis], a.strides[axis]))
    for last in literal_unroll(range(a.ndim - 1, 0, -1)):
        for axis in literal_unroll(range(last)):
            outer, inner = axes[axis : axis + 2]
            if outer[0] == 1 or (inner[0] > 1 and 0 < abs(outer[1]) < abs(inner[1])):
                axes = (*axes[:axis], inner, outer, *axes[axis + 2 :])
    return restride(a, a.dtype, 0, mapped(lambda axis: axis[0], axes), mapped(lambda axis: axis[1], axes))


def _flat(a, order, gather):
    check_order(order, ("C", "F", "A", "K"))
    if a.ndim == 1:
        return gather(a)
    if order == "K":
        return _flat(a if layout_of(a) == "C" else _by_falling_stride(a), "C", gather)
    if order == "F" or (order == "A" and _is_fortran(a)):
        return _flat(a.T, "C", gather)
    return restride(gather(a), a.dtype, 0, a.size, "C")


def _is_read_only(a: types.Array) -> bool:
    return not a.mutable


def _packed(a):
    """As `contiguous`, but a copy is writable. It could not be if the result might also be a read-only view."""
    return a.copy() if constant(_is_read_only, a) and layout_of(a) != "C" else contiguous(a)


@implements(np.ravel, method="ravel", on=NUMERIC)
def ravel(a, order="C"):
    return _flat(np.asarray(a), order, _packed)


@implements(method="flatten", on=NUMERIC)
def flatten(a, order="C"):
    return _flat(np.asarray(a), order, lambda a: a.copy())


def flattened(a):
    """The elements in C order, for reading. A vector is not copied, whatever its stride."""
    a = np.asarray(a)
    return a if a.ndim == 1 else ravel(a)


@implements(np.ascontiguousarray)
def ascontiguousarray(a, dtype=None):
    a = at_least_1d(a)
    return _packed(a) if as_dtype(dtype, a.dtype) == a.dtype else a.astype(dtype, "C")


@implements(np.asfortranarray)
def asfortranarray(a, dtype=None):
    return ascontiguousarray(np.asarray(a).T, dtype).T


@implements(np.isfortran)
def isfortran(a):
    return _is_fortran(a)


@implements(np.expand_dims)
def expand_dims(a, axis):
    a = np.asarray(a)
    ndim = a.ndim + len(integers(axis))
    return with_axes(integers(axis), ndim, lambda axes: a[(*constant(_kept, axes, ndim), ...)])


@implements(np.squeeze, method="squeeze", on=NUMERIC)
def squeeze(a, axis=None):
    a = np.asarray(a)

    def without(axes):
        if False in mapped(lambda axis: a.shape[axis] == 1, axes):
            raise ValueError(f"cannot squeeze out axes {axes} of shape {a.shape}, as their size is not 1")
        return a[(*tuple_of(a.ndim, lambda axis: 0 if axis in axes else slice(None)), ...)]

    if axis is not None:
        return with_axes(axis, a.ndim, without)
    known = constant(_single_axes, a.shape)
    if not known and not is_constant(a.shape):
        refuse("the number of dimensions that `squeeze` leaves must be known when compiling", "pass `axis=`")
    result = without(known)
    if 1 in result.shape:
        raise ValueError(f"`squeeze` needs `axis=` for shape {a.shape}, as the number of dimensions was fixed earlier")
    return result


def at_least_1d(a):
    a = np.asarray(a)
    return a[None] if a.ndim == 0 else a


def at_least_2d(a):
    a = at_least_1d(a)
    return a[None] if a.ndim == 1 else a


def at_least_3d(a):
    a = at_least_2d(a)
    return a[..., None] if a.ndim == 2 else a


def _for_each(function, arrays):
    return function(arrays[0]) if len(arrays) == 1 else mapped(function, arrays)


@implements(np.atleast_1d)
def atleast_1d(*arys):
    return _for_each(at_least_1d, arys)


@implements(np.atleast_2d)
def atleast_2d(*arys):
    return _for_each(at_least_2d, arys)


@implements(np.atleast_3d)
def atleast_3d(*arys):
    return _for_each(at_least_3d, arys)

"""Other ways to look at an array's memory: reordered, reversed, broadcast, windowed or as another dtype."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend import primitives
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import address, bitcast, constant, permuted, read_only, refuse, restride, select
from oxjit.lib._arguments import NUMERIC, SCALARS, as_dtype, axes_last, is_constant, kind_of, layout_of
from oxjit.lib._axes import _normalised, with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import (
    axis_position,
    checked_shape,
    integers,
    is_contiguous,
    mapped,
    may_overlap,
    spread,
    tuple_of,
)
from oxjit.lib.numpy._versions import numpy_function


def _positions(axes, ndim):
    """Distinct axes, as positions that are not negative."""
    axes = integers(axes)
    if is_constant(axes):
        return constant(_normalised, axes, ndim)
    axes = mapped(lambda axis: axis_position(axis, ndim), axes)
    for count in literal_unroll(range(1, len(axes))):
        if axes[count] in axes[:count]:
            raise ValueError(f"an axis is repeated in {axes}")
    return axes


def _reordered(a, order):
    if is_constant(order):
        return permuted(a, order)
    return restride(a, a.dtype, 0, mapped(lambda k: a.shape[k], order), mapped(lambda k: a.strides[k], order))


@implements(np.transpose)
def transpose(a, axes=None):
    a = np.asarray(a)
    if axes is None:
        return a.T
    if len(integers(axes)) != a.ndim:
        refuse(f"an array of {a.ndim} dimensions is transposed by as many axes", "name each axis once", axes)
    return _reordered(a, _positions(axes, a.ndim))


@implements(method="transpose", on=NUMERIC)
def transpose_method(a, *axes):
    return transpose(a, None if not axes or axes[0] is None else spread(axes))


@implements(attribute="T", on=SCALARS)
def scalar_transposed(x):
    return x


@implements(np.swapaxes, method="swapaxes", on=types.Array)
def swapaxes(a, axis1, axis2):
    a = np.asarray(a)
    first, second = axis_position(axis1, a.ndim), axis_position(axis2, a.ndim)
    return _reordered(a, tuple_of(a.ndim, lambda k: select(k == first, second, select(k == second, first, k))))


@implements(
    numpy_function("matrix_transpose"), numpy_function("linalg.matrix_transpose"), attribute="mT", on=types.Array
)
def matrix_transpose(x):
    if np.ndim(x) < 2:
        refuse("a matrix transpose needs at least 2 dimensions", "use `.T`", x)
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a, source, destination):
    a = np.asarray(a)
    sources, places = _positions(source, a.ndim), _positions(destination, a.ndim)
    if len(sources) != len(places):
        refuse("`source` and `destination` must name as many axes as each other", "give each axis one place")
    order, unmoved = (), 0
    for place in literal_unroll(range(a.ndim)):
        for _ in literal_unroll(sources):
            unmoved += unmoved in sources
        axis = unmoved
        for moved, target in literal_unroll(zip(sources, places)):  # noqa: B905
            axis = select(target == place, moved, axis)
        order, unmoved = (*order, axis), unmoved + (place not in places)
    return _reordered(a, order)


@implements(np.rollaxis)
def rollaxis(a, axis, start=0):
    ndim = np.ndim(a)
    axis = axis_position(axis, ndim)
    if not -ndim <= start <= ndim:
        raise np.exceptions.AxisError(start, ndim)
    start = start + ndim if start < 0 else start
    return moveaxis(a, axis, start - (axis < start))


@implements(np.flip)
def flip(m, axis=None):
    m = np.asarray(m)
    axes = tuple(range(m.ndim)) if axis is None else _positions(axis, m.ndim)
    return m[tuple_of(m.ndim, lambda k: slice(None, None, select(k in axes, -1, 1)))]


@implements(np.flipud)
def flipud(m):
    return flip(m, 0)


@implements(np.fliplr)
def fliplr(m):
    return flip(m, 1)


@implements(np.rot90)
def rot90(m, k=1, axes=(0, 1)):
    m, turns = np.asarray(m), operator.index(k) % 4
    first, second = _positions(axes, m.ndim)
    if turns == 0:
        return m[...]
    if turns == 2:
        return flip(m, (first, second))
    return swapaxes(flip(m, second if turns == 1 else first), first, second)


@implements(np.broadcast_shapes)
def broadcast_shapes(*args):
    return primitives.broadcast_shapes(*mapped(checked_shape, args))


@implements(np.broadcast_to)
def broadcast_to(array, shape, subok=False):
    array, shape = np.asarray(array), checked_shape(shape)
    if array.ndim > len(shape):
        refuse(f"a shape of {len(shape)} dimensions is too short to broadcast to", "add leading extents", array)
    return read_only(primitives.broadcast_to(array, shape))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args, subok=False):
    arrays = mapped(np.asarray, args)
    shape = primitives.broadcast_shapes(*mapped(np.shape, arrays))
    return mapped(lambda array: primitives.broadcast_to(array, shape), arrays)


@implements(np.diagonal, method="diagonal", on=types.Array)
def diagonal(a, offset=0, axis1=0, axis2=1):
    a, offset = np.asarray(a), operator.index(offset)
    if a.ndim < 2:
        refuse("a diagonal needs at least 2 dimensions", "use `np.diag` to make a matrix of a vector", a)
    return read_only(with_axes((axis1, axis2), a.ndim, lambda axes: last_diagonal(axes_last(a, axes), offset)))


def last_diagonal(a, offset):
    """A diagonal of the last two axes, which can be written to if the array can."""
    corner = a[..., max(-offset, 0) :, max(offset, 0) :]
    shape, strides = corner.shape, corner.strides
    return restride(corner, a.dtype, 0, (*shape[:-2], min(shape[-2:])), (*strides[:-2], strides[-2] + strides[-1]))


def _aligned(view):
    _check_alignment(view)
    return view


@operation("check_alignment")
def _check_alignment(view):
    """A GPU would fault on a misaligned element, and lose its context."""
    bits = int(address(view))
    for axis in literal_unroll(range(view.ndim)):
        bits |= select(view.shape[axis] > 1, view.strides[axis], 0)
    if view.size and bits % view.dtype(0).real.dtype.itemsize:
        raise ValueError("device code cannot use a view whose elements are misaligned; copy the bytes first")


@_check_alignment.form(Placement.HOST)
def _allow_any_alignment(view):
    pass


@implements(np.lib.stride_tricks.as_strided)
def as_strided(x, shape=None, strides=None, subok=False, writeable=True):
    x = np.asarray(x)
    shape = x.shape if shape is None else checked_shape(shape)
    strides = integers(strides) if strides is not None else "C" if layout_of(x) == "C" else x.strides
    if strides != "C" and len(strides) != len(shape):
        refuse("`shape` and `strides` must be equally long", "give one stride for each axis")
    view = _aligned(restride(x, x.dtype, 0, shape, strides))
    return view if writeable else read_only(view)


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x, window_shape, axis=None, *, subok=False, writeable=False):
    x, window = np.asarray(x), checked_shape(window_shape)
    axes = tuple(range(x.ndim)) if axis is None else mapped(lambda k: axis_position(k, x.ndim), integers(axis))
    if len(axes) != len(window):
        refuse(f"the window needs an extent for each of {len(axes)} axes", "name its axes with `axis=`", window_shape)

    def positions(k):
        extent = x.shape[k]
        for place, width in enumerate(literal_unroll(window)):
            if axes[place] == k:
                if width > extent:
                    raise ValueError(f"a window of shape {window} is larger than the array of shape {x.shape}")
                extent -= width - 1
        return extent

    strides = x.strides + mapped(lambda k: x.strides[k], axes)
    view = restride(x, x.dtype, 0, tuple_of(x.ndim, positions) + window, strides)
    return view if writeable else read_only(view)


@implements(method="view", on=types.Array)
def view(a, dtype=None):
    dtype = as_dtype(dtype, a.dtype)
    if dtype == a.dtype:
        return a
    layout = layout_of(a)
    if dtype.itemsize == a.itemsize:
        return _aligned(restride(a, dtype, 0, a.shape, a.strides if layout == "A" else layout))
    if a.ndim == 0:
        refuse("a 0-d array can be viewed only as a dtype of the same size", "reshape it to one element first")
    if layout != "C" and a.shape[-1] != 1 and a.size != 0 and a.strides[-1] != a.itemsize:
        raise ValueError("To change to a dtype of a different size, the last axis must be contiguous")
    length = a.shape[-1] * a.itemsize
    if length % dtype.itemsize:
        raise ValueError(f"the last axis has {length} bytes, which is not a whole number of {dtype} elements")
    strides = "C" if layout == "C" else (*a.strides[:-1], dtype.itemsize)
    return _aligned(restride(a, dtype, 0, (*a.shape[:-1], length // dtype.itemsize), strides))


@implements(method="view", on=SCALARS)
def scalar_view(x, dtype):
    dtype = as_dtype(dtype)
    if dtype.kind in "iuf" and x.dtype.kind in "iuf" and dtype.itemsize == x.itemsize:
        return bitcast(x, dtype)
    return view(np.asarray(x), dtype)[()]


@implements(np.frombuffer)
def frombuffer(buffer, dtype=float, count=-1, offset=0):
    if kind_of(buffer) != "array":
        refuse("the buffer must be an array", "convert it with `np.frombuffer` outside compiled code", buffer)
    if not is_contiguous(buffer):
        raise ValueError("ndarray is not C-contiguous")
    dtype, length = as_dtype(dtype), nbytes(buffer) - offset
    if offset < 0 or length < 0:
        raise ValueError(f"offset must be non-negative and no greater than buffer length ({nbytes(buffer)})")
    if count < 0 and length % dtype.itemsize:
        raise ValueError(f"buffer size, {length}, must be a multiple of element size, {dtype.itemsize}")
    if count > length // dtype.itemsize:
        raise ValueError(f"buffer of {length} bytes is smaller than the {count} elements requested")
    return _aligned(restride(buffer, dtype, offset, length // dtype.itemsize if count < 0 else count, "C"))


@implements(np.may_share_memory)
def may_share_memory(a, b):
    return may_overlap(np.asarray(a), np.asarray(b))


@implements(attribute="nbytes", on=NUMERIC)
def nbytes(a):
    return a.size * a.itemsize

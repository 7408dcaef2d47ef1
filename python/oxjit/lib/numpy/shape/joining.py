"""One array from a tuple or a list of arrays."""

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import allocate, at, common_dtype, constant, independent, put, refuse
from oxjit.errors import TypingError
from oxjit.lib._arguments import as_dtype, deliver, is_constant, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped, removed, replaced
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.creation.conversion import _content
from oxjit.lib.numpy.shape.reshaping import at_least_1d, at_least_2d, at_least_3d, expand_dims, flattened


def _first(arrays, prepare):
    if kind_of(arrays) not in ("tuple", "list", "array"):
        refuse("the arrays to join must be in a tuple or a list", "write them as `(a, b)`", arrays)
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    return prepare(arrays[0])


def _as_it_is(part):
    return part


def _joined(arrays, prepare, axis, dtype=None, out=None):
    """Concatenates `prepare(item)` for each item. `axis` may be a function of the parts' number of dimensions."""
    is_tuple = kind_of(arrays) == "tuple"
    if is_tuple:
        arrays, prepare = mapped(prepare, arrays), _as_it_is
    first = _first(arrays, prepare)
    if first.ndim == 0:
        refuse("zero-dimensional arrays cannot be concatenated", "use `np.array` or `np.hstack` to join numbers")
    own = common_dtype(*arrays) if is_tuple else constant(_content, arrays)[0]
    dtype = as_dtype(dtype, own)
    if not constant(np.can_cast, own, dtype, "same_kind"):
        refuse(f"{own} arrays cannot be joined as {dtype}", "convert the result with `.astype`")

    def join(axes):
        axis, length = axes[0], 0
        for item in literal_unroll(arrays) if is_tuple else arrays:
            part = prepare(item)
            if part.ndim != first.ndim:
                refuse(f"each array to join must have {first.ndim} dimensions, as the first has", "reshape it", part)
            if removed(part.shape, axis) != removed(first.shape, axis):
                raise ValueError(f"shapes {first.shape} and {part.shape} cannot be joined along axis {axis}")
            length += part.shape[axis]
        result, start = allocate(replaced(first.shape, axis, length), dtype, False), 0
        if is_tuple and axis == first.ndim - 1 and _are_columns(arrays):
            return _interleaved(result, arrays)
        for item in literal_unroll(arrays) if is_tuple else arrays:
            part = prepare(item)
            place(result, axis, start, part)
            start += part.shape[axis]
        return result

    result = with_axes(axis if kind_of(axis) == "scalar" else axis(first.ndim), first.ndim, join)
    if out is not None and out.shape != result.shape:
        raise ValueError(f"`out` has shape {out.shape}, but the result has shape {result.shape}")
    return deliver(result, out)


def _are_columns(parts):
    widths = mapped(lambda part: part.shape[-1], parts)
    return is_constant(widths) and widths == (1,) * len(parts)


def _interleaved(result, columns):
    """One pass over the result, where a pass for each column would skip through it."""
    for index in independent(result.shape[:-1]):
        for position, column in enumerate(literal_unroll(columns)):
            put(result, (*index, position), at(column, (*index, 0)))
    return result


def place(result, axis, start, part):
    """Copies a part into a new array that has room for it, from a position on a constant axis."""
    for index in independent(part.shape):
        put(result, replaced(index, axis, index[axis] + start), at(part, index))


@implements(np.concatenate)
def concatenate(arrays, axis=0, out=None, *, dtype=None):
    if axis is None:
        return _joined(arrays, flattened, 0, dtype, out)
    if kind_of(axis) != "scalar":
        refuse("the axis must be an integer", "put the arrays in one tuple: `np.concatenate((a, b))`", axis)
    return _joined(arrays, np.asarray, axis, dtype, out)


@implements(np.stack)
def stack(arrays, axis=0, out=None, *, dtype=None):
    def join(axes):
        return _joined(arrays, lambda part: expand_dims(part, axes), axes[0], dtype, out)

    return with_axes(axis, _first(arrays, np.ndim) + 1, join)


@implements(np.vstack, numpy_function("row_stack"))
def vstack(tup, *, dtype=None):
    return _joined(tup, at_least_2d, 0, dtype)


@implements(np.hstack)
def hstack(tup, *, dtype=None):
    return _joined(tup, at_least_1d, lambda ndim: int(ndim > 1), dtype)


@implements(np.dstack)
def dstack(tup):
    return _joined(tup, at_least_3d, 2)


@implements(np.column_stack)
def column_stack(tup):
    return _joined(tup, lambda part: at_least_2d(part).T if np.ndim(part) < 2 else np.asarray(part), 1)


@implements(np.append)
def append(arr, values, axis=None):
    return concatenate((arr, values), axis)


def _nesting(blocks: object) -> tuple[int, int]:
    """How deep the lists go, and the most dimensions of anything in them."""
    if not isinstance(blocks, (tuple, types.BaseTuple, types.List)):
        return 0, getattr(blocks, "ndim", 0)
    inner = [_nesting(item) for item in ([blocks.dtype] if isinstance(blocks, types.List) else blocks)]
    if len({depth for depth, _ in inner}) != 1:
        message = "the lists given to `np.block` must be equally deep, and none may be empty"
        raise TypingError(message, code="argument-types", help="write `[[a, b], [c, d]]`")
    return inner[0][0] + 1, max(ndim for _, ndim in inner)


def _assembled(blocks, depth, ndim):
    if depth == 0:
        return np.asarray(blocks)[(*(None,) * (ndim - np.ndim(blocks)), ...)]
    if kind_of(blocks) == "list" and depth > 1:
        return concatenate([_assembled(part, depth - 1, ndim) for part in blocks], -depth)
    return _joined(blocks, lambda part: _assembled(part, depth - 1, ndim), -depth)


@implements(np.block)
def block(arrays):
    depth, ndim = constant(_nesting, arrays)
    return np.array(arrays) if depth == 0 else _assembled(arrays, depth, max(depth, ndim))

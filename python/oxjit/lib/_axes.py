"""`axis=` and `keepdims=`, for every function that takes them."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, refuse, tabulate
from oxjit.errors import TypingError
from oxjit.lib._arguments import axes_last, is_constant, kind_of


def _normalised(axis: int | tuple[int, ...] | None, ndim: int) -> tuple[int, ...]:
    given = tuple(range(ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    for each in given:
        if not isinstance(each, (int, np.integer)):
            raise TypingError(f"an axis must be an integer, not {each!r}", code="argument-types", help="use `axis=0`")
        if not -ndim <= each < ndim:
            message = f"axis {each} is out of bounds for an array of dimension {ndim}"
            raise TypingError(message, code="axis-out-of-range", help="axes count from 0, or back from -1")
    axes = tuple(int(each) % ndim for each in given)
    if len(set(axes)) < len(axes):
        raise TypingError(f"an axis is repeated in {axis}", code="axis-out-of-range", help="name each axis once")
    return axes


def _kept(axes: tuple[int, ...], ndim: int) -> tuple[slice | None, ...]:
    return tuple(None if axis in axes else slice(None) for axis in range(ndim))


def with_axes(axis, ndim, action, chosen=()):
    """`action(axes)`, where `axes` is a constant tuple of distinct axes that are not negative.

    `axis` is None for all of them, an integer or a tuple. If it is known only at run time, there is a branch for each
    value that it could have.
    """
    if is_constant(axis) and not chosen:
        return action(constant(_normalised, axis, ndim))
    remaining = tuple(axis) if kind_of(axis) == "tuple" else (axis,)
    if not remaining:
        return action(chosen)
    given = remaining[0]
    if kind_of(given) != "scalar" or given.dtype.kind not in "iu":
        refuse("an axis must be an integer", "use `axis=0`, or a tuple of integers", given)
    for candidate in literal_unroll(range(ndim)):
        if given == candidate or given == candidate - ndim:
            if candidate in chosen:
                raise ValueError("duplicate value in 'axis'")
            return with_axes(remaining[1:], ndim, action, (*chosen, candidate))
    raise np.exceptions.AxisError(given, ndim)


def reduce_along(a, axis, keepdims, kernel, empty_error=None):
    """`kernel(part)`, a scalar, for each part of an array that lies along the axes.

    If the parts are empty and `empty_error` is a message, this raises `ValueError` instead.
    """
    if kind_of(a) != "array":
        return reduce_along(np.asarray(a), axis, keepdims, kernel, empty_error)

    def along(axes):
        outer = a.ndim - len(axes)
        view = a if outer == 0 else axes_last(a, axes)
        if empty_error is not None and 0 in view.shape[outer:]:
            raise ValueError(empty_error)
        if outer == 0 and not keepdims:
            return kernel(view)
        result = tabulate(view.shape[:outer], lambda index: kernel(view[(*index, ...)]))
        return result[(*constant(_kept, axes, a.ndim), ...)] if keepdims else result

    return with_axes(axis, a.ndim, along)

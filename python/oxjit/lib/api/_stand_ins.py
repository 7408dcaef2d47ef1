"""Copies that stand in for the operands of a generalised ufunc or a stencil that compiled code calls."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import indices, restride
from oxjit.lib._arguments import layout_of
from oxjit.lib._shapes import may_overlap
from oxjit.lib.numpy.dtypes._wrapped import is_wrapped


def overlap(a, b):
    return may_overlap(_memory_of(a), _memory_of(b))


def _memory_of(array):
    """An array of records or times wraps an ordinary one."""
    return array._raw if is_wrapped(array) else array


def copy_of_output(output):
    """For one that overlaps an input."""
    return output._like(_copy(output._raw)) if is_wrapped(output) else _copy(output)


@operation("copy_of_output")
def _copy(output):
    """It has the output's type, so the kernel is compiled once for both."""
    copy = np.copy(output)
    return restride(copy, copy.dtype, 0, copy.shape, copy.strides) if layout_of(output) == "A" else copy


@_copy.form(Placement.KERNEL)
def _refuse_to_copy(output):
    if output.size:
        raise ValueError("an output overlaps an input, and device code has no memory for a copy")
    return output


def store_input(given, copy, is_writable, is_rounded, message):
    """Stores what a kernel has changed in a cast copy of its input, or raises if that would lose anything."""
    for index in indices(given.shape):
        old, new = copy.dtype.type(given[index]), copy[index]
        if old == new or (old != old and new != new):
            continue
        if not is_writable:
            raise ValueError(message)
        value = _cast(new, given)
        if not (is_rounded or (copy.dtype.type(value) == new and _cast(old, given) == given[index])):
            raise ValueError(message)
        given[index] = value


def _cast(value, array):
    return array.dtype.type(value if array.dtype.kind == "c" else value.real)

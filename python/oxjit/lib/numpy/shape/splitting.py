"""An array cut into a list of views."""

import operator

import numpy as np

from oxjit._frontend.primitives import list_append, refuse, restride
from oxjit.lib._arguments import is_constant, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import along


def _is_count(sections):
    return kind_of(sections) == "scalar" or (kind_of(sections) == "array" and sections.ndim == 0)


def _parts(a, sections, axis, must_divide):
    length, start = a.shape[axis], 0
    if _is_count(sections):
        count = int(sections)
        if must_divide and count == 0:
            raise ZeroDivisionError("an array cannot be split into 0 sections")
        if must_divide and length % count:
            raise ValueError(f"array split does not result in an equal division: {length} by {count}")
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
    else:
        count = len(sections) + 1
    parts = []
    for number in range(count):
        if _is_count(sections):
            stop = start + length // count + (number < length % count)
        else:
            stop = operator.index(sections[number]) if number < count - 1 else length
        list_append(parts, a[along(axis, slice(start, stop))])
        start = stop
    return parts


def _split(ary, sections, axis, must_divide):
    a = np.asarray(ary)
    if not is_constant(axis):
        # The parts have one type whichever axis it is.
        a = restride(a, a.dtype, 0, a.shape, a.strides)
    return with_axes(axis, a.ndim, lambda axes: _parts(a, sections, axes[0], must_divide))


@implements(np.array_split)
def array_split(ary, indices_or_sections, axis=0):
    return _split(ary, indices_or_sections, axis, False)


@implements(np.split)
def split(ary, indices_or_sections, axis=0):
    return _split(ary, indices_or_sections, axis, True)


def _split_with_rank(ary, sections, axis, least):
    if np.ndim(ary) < least:
        refuse(f"this split needs an array of {least} or more dimensions", "use `np.split` with `axis=`", ary)
    return split(ary, sections, axis)


@implements(np.hsplit)
def hsplit(ary, indices_or_sections):
    return _split_with_rank(ary, indices_or_sections, int(np.ndim(ary) > 1), 1)


@implements(np.vsplit)
def vsplit(ary, indices_or_sections):
    return _split_with_rank(ary, indices_or_sections, 0, 2)


@implements(np.dsplit)
def dsplit(ary, indices_or_sections):
    return _split_with_rank(ary, indices_or_sections, 2, 3)

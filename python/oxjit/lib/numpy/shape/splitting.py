"""An array cut into a list of views."""

import operator

import numpy as np

from oxjit._frontend.primitives import differentiation, list_append, refuse, restride
from oxjit.lib._arguments import is_constant, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import along, tuple_of

_MOST_UNROLLED = 32


def _is_count(sections):
    return kind_of(sections) == "scalar" or (kind_of(sections) == "array" and sections.ndim == 0)


def _parts(a, sections, axis, must_divide):
    length = a.shape[axis]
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

    def edge(number):
        if _is_count(sections):
            return number * (length // count) + min(number, length % count)
        return 0 if number == 0 else operator.index(sections[number - 1]) if number < count else length

    def part(number):
        return a[along(axis, slice(edge(number), edge(number + 1)))]

    if differentiation() != "" and is_constant(count) and count <= _MOST_UNROLLED:
        # A derivative cannot pass through a list.
        return tuple_of(count, part)
    parts = []
    for number in range(count):
        list_append(parts, part(number))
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

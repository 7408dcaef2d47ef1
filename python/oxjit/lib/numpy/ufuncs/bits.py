"""Packing bits into bytes, and unpacking them."""

import numpy as np

from oxjit._frontend.primitives import at, refuse, tabulate
from oxjit.lib._arguments import as_vector
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import replaced


def _along(a, axis, bitorder, convert):
    """`convert` is given the array, a constant axis, and what to xor a bit's position with to get its shift."""
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    flip = 7 if bitorder == "big" else 0
    return (
        convert(as_vector(a), 0, flip)
        if axis is None
        else with_axes(axis, a.ndim, lambda axes: convert(a, axes[0], flip))
    )


def _packed(a, axis, flip):
    def byte(index):
        bits, start = 0, 8 * index[axis]
        for bit in range(min(8, a.shape[axis] - start)):
            bits |= int(at(a, replaced(index, axis, start + bit)) != 0) << (bit ^ flip)
        return np.uint8(bits)

    return tabulate(replaced(a.shape, axis, (a.shape[axis] + 7) // 8), byte)


@implements(np.packbits)
def packbits(a, axis=None, bitorder="big"):
    a = np.asarray(a)
    if a.dtype.kind not in "biu":
        refuse("`np.packbits` takes integers or bools", "compare it with something: `a > 0`", a)
    return _along(a, axis, bitorder, _packed)


@implements(np.unpackbits)
def unpackbits(a, axis=None, count=None, bitorder="big"):
    a = np.asarray(a)
    if a.dtype != np.uint8:
        refuse("`np.unpackbits` takes uint8", "use `.view(np.uint8)`", a)

    def unpacked(a, axis, flip):
        total = 8 * a.shape[axis]
        length = total if count is None else total + count if count < 0 else count
        if length < 0:
            raise ValueError("-count larger than number of elements")

        def bit(index):
            byte = at(a, replaced(index, axis, index[axis] >> 3)) if index[axis] < total else np.uint8(0)
            return np.uint8(byte >> ((index[axis] & 7) ^ flip) & 1)

        return tabulate(replaced(a.shape, axis, length), bit)

    return _along(a, axis, bitorder, unpacked)

"""Packing bits into bytes, and unpacking them."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import apply, at, refuse, select, tabulate
from oxjit.lib._arguments import as_vector
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import replaced
from oxjit.lib.numpy.indexing._bit_masks import packed

_EVERY_BYTE = 0x0101010101010101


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


@operation("pack_bits")
def _packed(a, axis, flip):
    return _packed_by_bytes(a, axis, flip)


def _packed_by_bytes(a, axis, flip):
    def byte(index):
        bits, start = 0, 8 * index[axis]
        for bit in range(min(8, a.shape[axis] - start)):
            bits |= int(at(a, replaced(index, axis, start + bit)) != 0) << (bit ^ flip)
        return np.uint8(bits)

    return tabulate(replaced(a.shape, axis, (a.shape[axis] + 7) // 8), byte)


@_packed.form(Placement.HOST)
def _packed_by_words(a, axis, flip):
    if a.ndim > 1:
        return _packed_by_bytes(a, axis, flip)
    little = packed(a)[0].view(np.uint8)
    return tabulate((len(a) + 7) // 8, lambda index: _in_order(at(little, index), flip))


def _in_order(byte, flip):
    return select(flip, apply("reverse_bits", byte), byte)


def _spread(byte, flip):
    """A uint64 whose bytes are the bits. Each is left alone in a copy of the byte, and then carried to its top."""
    alone = int(byte) * _EVERY_BYTE & select(flip, 0x0102040810204080, -0x7FBFDFEFF7FBFDFF)
    return np.uint64(alone + 0x7F * _EVERY_BYTE >> 7 & _EVERY_BYTE)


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
        if count is None and axis == a.ndim - 1:
            return tabulate(a.shape, lambda index: _spread(at(a, index), flip)).view(np.uint8)
        total = 8 * a.shape[axis]
        length = total if count is None else total + count if count < 0 else count
        if length < 0:
            raise ValueError("-count larger than number of elements")

        def bit(index):
            byte = at(a, replaced(index, axis, index[axis] >> 3)) if index[axis] < total else np.uint8(0)
            return np.uint8(byte >> ((index[axis] & 7) ^ flip) & 1)

        return tabulate(replaced(a.shape, axis, length), bit)

    return _along(a, axis, bitorder, unpacked)

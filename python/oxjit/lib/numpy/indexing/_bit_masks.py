"""Masks on the host, where the runtime packs one into bits and then selects by SIMD, skipping the empty words."""

import numpy as np

from oxjit._frontend.primitives import allocate, apply, at, runtime, tabulate
from oxjit.lib._shapes import contiguous, flat_view


def packed(mask):
    """A bit for each element in C order, and how many are set."""
    flags = flat_view(contiguous(mask if mask.dtype.kind == "b" else mask != 0))
    words = allocate((len(flags) + 63) >> 6, np.uint64, False)
    return words, int(runtime("oxjit_mask_pack", np.int64, words, flags))


def chosen_elements(a, mask):
    """`a` is a vector, or is in C order."""
    words, count = packed(mask)
    result = allocate(count, a.dtype, False)
    runtime("oxjit_mask_compress", None, result, flat_view(a), words, a.itemsize)
    return result


def chosen_positions(mask):
    """Positions in C order."""
    words, count = packed(mask)
    result = allocate(count, np.int64, False)
    runtime("oxjit_mask_positions", None, result, words)
    return result


def each_chosen(words, visit):
    """Calls `visit(slot, position)` in order, where the slots count the bits that are set."""
    slot = 0
    for number in range(len(words)):
        word, first = at(words, number), 64 * number
        if word == 2**64 - 1:
            # This adds 0. It shows that the mask chooses these places too, which keeps a `prange` on threads.
            first += int(apply("trailing_zeros", word))
            for bit in range(64):
                visit(slot + bit, first + bit)
            slot += 64
            continue
        while word:
            visit(slot, first + int(apply("trailing_zeros", word)))
            word, slot = word & word - np.uint64(1), slot + 1


def coordinates(positions, shape):
    """An array for each axis, from positions in a mask of this shape."""
    if len(shape) == 1:
        return (positions,)
    # Unlike a division of integers, this vectorises. It is exact below 2**50, and no mask in memory is as long.
    extent, reciprocal = shape[-1], 1 / max(shape[-1], 1)
    outer = tabulate(positions.shape, lambda index: int((at(positions, index) + 0.5) * reciprocal))
    inner = tabulate(positions.shape, lambda index: at(positions, index) - at(outer, index) * extent)
    return (*coordinates(outer, shape[:-1]), inner)

"""What the lanes of a warp do together, with scalars of any dtype."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import bitcast, device, select
from oxjit._native import ThreadRegister
from oxjit.lib._shapes import mapped

BLOCK, THREAD, LANE = ThreadRegister("blockIdx", 0), ThreadRegister("threadIdx", 0), ThreadRegister("laneid")
WARP_SIZE = 32
_ALL_LANES = 0xFFFFFFFF


def words_of(value):
    """A scalar's bits, as a tuple of uint32."""
    if value.dtype.kind == "c":
        return words_of(value.real) + words_of(value.imag)
    if value.itemsize == 8:
        return np.uint32(bitcast(value, np.uint64)), np.uint32(bitcast(value, np.uint64) >> np.uint64(32))
    return (bitcast(value, np.uint32) if value.itemsize == 4 else np.uint32(value),)


def from_words(words, dtype):
    if dtype.kind == "c":
        half, part = len(words) // 2, dtype(0).real.dtype
        return dtype(complex(from_words(words[:half], part), from_words(words[half:], part)))
    if dtype.itemsize == 8:
        return bitcast(np.uint64(words[1]) << np.uint64(32) | np.uint64(words[0]), dtype)
    return bitcast(words[0], dtype) if dtype.itemsize == 4 else dtype(words[0])


def shuffled(value, lane, mask=_ALL_LANES):
    """That lane's value."""
    return from_words(mapped(lambda word: np.uint32(device("shuffle", mask, word, lane)), words_of(value)), value.dtype)


def scanned(value, step):
    """The values of the lanes up to this one, combined in order."""
    for distance in literal_unroll((1, 2, 4, 8, 16)):
        earlier = shuffled(value, max(LANE - distance, 0))
        value = select(LANE >= distance, step(earlier, value), value)
    return value

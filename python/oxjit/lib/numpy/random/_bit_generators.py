"""NumPy's C interface to a `Generator`, and what the precompiled draws need to be told about it."""

import ctypes
import functools

import numpy as np

from oxjit import _native


class _PcgFields(ctypes.Structure):
    _fields_ = (("sequence", ctypes.c_size_t), ("has_spare_word", ctypes.c_uint32), ("spare_word", ctypes.c_uint32))


@functools.cache
def numpy_address(symbol: str) -> int:
    extension = ctypes.CDLL(np.random._generator.__file__)
    return ctypes.cast(getattr(extension, symbol), ctypes.c_void_p).value or 0


def _pcg64_step() -> int:
    """The address of PCG64's `next_uint64`, or 0 if its state, which is private, is not where the routines expect."""
    bits = np.random.PCG64(0)
    interface = bits.ctypes
    interface.next_uint32(interface.state)

    def is_inside(address: int, size: int) -> bool:
        return id(bits) <= address <= id(bits) + type(bits).__basicsize__ - size

    if not is_inside(interface.state_address, ctypes.sizeof(_PcgFields)):
        return 0
    fields, state = _PcgFields.from_address(interface.state_address), bits.state
    sequence = b"".join(number.to_bytes(16, "little") for number in (state["state"]["state"], state["state"]["inc"]))
    if not is_inside(fields.sequence, len(sequence)) or ctypes.string_at(fields.sequence, len(sequence)) != sequence:
        return 0
    if (fields.has_spare_word, fields.spare_word) != (1, state["uinteger"]):
        return 0
    return ctypes.cast(interface.next_uint64, ctypes.c_void_p).value or 0


@functools.cache
def _prepare_routines() -> None:
    normal, exponential = numpy_address("random_standard_normal"), numpy_address("random_standard_exponential")
    _native.prepare_generators(normal, exponential, _pcg64_step())


def source_of(generator: np.random.Generator) -> int:
    """The address of its `bitgen_t`. The routines can draw from no address but one that came from here."""
    _prepare_routines()
    return generator.bit_generator.ctypes.bit_generator.value or 0

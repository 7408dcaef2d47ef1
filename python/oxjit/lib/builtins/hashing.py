"""`hash`. Numbers and tuples of them hash as in CPython."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import apply, bitcast, refuse, select
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements

_MODULUS = 2**61 - 1
_INFINITY = 314159
_IMAGINARY = 1000003
# The constants of xxHash, which CPython uses for tuples.
_PRIMES = (11400714785074694791, 14029467366897019727, 2870177450012600261)


def _signed(magnitude, is_negative):
    value = select(is_negative, -int(magnitude), int(magnitude))
    return select(value == -1, -2, value)


def _hash_float(x):
    bits = int(bitcast(x, np.int64))
    exponent, fraction = bits >> 52 & 0x7FF, bits & 2**52 - 1
    if exponent == 0x7FF:
        return 0 if fraction else _signed(_INFINITY, x < 0)
    # Doubling is a rotation of 61 bits, under this modulus.
    mantissa, turn = fraction | (exponent > 0) << 52, (max(exponent, 1) - 1075) % 61
    return _signed((mantissa << turn & _MODULUS) | mantissa >> 61 - turn, x < 0)


def _hash_tuple(items):
    state = _PRIMES[2]
    for item in literal_unroll(items):
        state = int(state + hash(item) * int(np.int64(_PRIMES[1])))
        state = int((state << 31 | state >> 33 & 2**31 - 1) * np.int64(_PRIMES[0]))
    state += len(items) ^ _PRIMES[2] ^ 3527539
    return select(state == -1, 1546275796, state)


@implements(hash)
def hash_value(value):
    if isinstance(value, tuple):
        return _hash_tuple(value[:])
    if isinstance(value, (str, bytes)):
        return value.__hash__()
    if value is None:
        return 0xFCA86420
    if kind_of(value) != "scalar":
        refuse("only numbers, strings and tuples of them can be hashed", "use a tuple", value)
    if value.dtype.kind == "c":
        combined = _hash_float(float(value.real)) + _IMAGINARY * _hash_float(float(value.imag))
        return select(combined == -1, -2, combined)
    if value.dtype.kind == "f":
        return _hash_float(float(value))
    magnitude = np.uint64(select(value < 0, -int(value), int(value)))
    return _signed(apply("mod", magnitude, np.uint64(_MODULUS)), value < 0)

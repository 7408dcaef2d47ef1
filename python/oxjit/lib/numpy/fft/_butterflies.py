"""A fast Fourier transform in plain loops, which can be differentiated as the routine cannot.

A length that is not a power of two becomes a convolution whose length is one, by Bluestein's method.
"""

import numpy as np

from oxjit._frontend.primitives import allocate, at, put


def plan(n):
    """The roots of unity, the bit-reversed order, and the chirp with its spectrum. Those two are ones if not needed."""
    is_direct, size = n & (n - 1) == 0, 1
    while size < (n if is_direct else 2 * n - 1):
        size *= 2
    roots, places = np.exp(-2j * np.pi / size * np.arange(size // 2)), np.zeros(size, np.int64)
    for k in range(1, size):
        places[k] = places[k // 2] // 2 + k % 2 * (size // 2)
    if is_direct:
        return roots, places, np.ones(n, np.complex128), np.ones(size, np.complex128)
    chirp, kernel = np.exp(-1j * np.pi / n * (np.arange(n) ** 2 % (2 * n))), np.zeros(size, np.complex128)
    for k in range(n):
        kernel[k] = kernel[-k] = chirp[k].conjugate()
    return roots, places, chirp, np.fft.fft(kernel) / size


def _combine(x, roots):
    """Transforms in place what is in bit-reversed order."""
    half = 1
    while half < len(x):
        stride = len(x) // (2 * half)
        for start in range(0, len(x), 2 * half):
            for k in range(half):
                even, odd = at(x, start + k), at(x, start + half + k) * at(roots, k * stride)
                put(x, start + k, even + odd)
                put(x, start + half + k, even - odd)
        half *= 2


def transform(line, plan):
    """Forwards, and in place."""
    roots, places, chirp, spectrum = plan
    size, is_direct = len(places), len(places) == len(line)
    work, spare = allocate(size, np.complex128, True), allocate(size, np.complex128, True)
    for k in range(len(line)):
        put(spare, k, at(line, k) * at(chirp, k))
    for _ in range(1 if is_direct else 2):
        for k in range(size):
            put(work, at(places, k), at(spare, k))
        _combine(work, roots)
        # Reversed, so that the second transform is the inverse of the first.
        for k in range(size):
            put(spare, -k & (size - 1), at(work, k) * at(spectrum, k))
    for k in range(len(line)):
        put(line, k, at(work, k) * at(chirp, k))

"""Convolution, window functions and the special functions that they use."""

import math
import operator

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    apply,
    at,
    independent,
    indices,
    map_elements,
    put,
    refuse,
    select,
    tabulate,
)
from oxjit.lib._arguments import always_array, as_operand, promoted
from oxjit.lib._register import implements

# This much of a convolution stays in the fastest cache while every tap is added to it.
_BLOCK = 1024
# The power series of `i0` is used below this, and the asymptotic one from here on.
_I0_SWITCH = 25.0


def _signal(values, name):
    signal = np.asarray(values)
    if signal.ndim > 1:
        refuse(f"`{name}` must have one dimension", "flatten it with `.ravel()`", values)
    if signal.size == 0:
        raise ValueError(f"{name} cannot be empty")
    return signal if signal.ndim else signal[None]


def _slide(a, v, mode, leans_late):
    """Sums of `a[shift + k] * v[k]`. If "same" cannot be centred, `leans_late` says which way it is off."""
    shorter, longer = min(len(a), len(v)), max(len(a), len(v))
    if mode == "full":
        skipped, count = 0, longer + shorter - 1
    elif mode == "same":
        skipped, count = (shorter - 1 + leans_late) // 2, longer
    elif mode == "valid":
        skipped, count = shorter - 1, longer - shorter + 1
    else:
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    return _correlation(a, v, count, skipped - (len(v) - 1))


@operation("correlation")
def _correlation(a, v, count, shift):
    result = allocate(count, promoted(a, v), True)
    if len(v) <= min(count, len(a)):
        _add_by_taps(result, a, v, shift)
    else:
        _set_by_sums(result, a, v, shift, indices)
    return result


@_correlation.form(Placement.OFFLOADED)
def _correlation_in_parallel(a, v, count, shift):
    result = allocate(count, promoted(a, v), True)
    _set_by_sums(result, a, v, shift, independent)
    return result


def _plus_product(total, x, y):
    return apply("add", total, apply("mul", total.dtype(x), total.dtype(y)))


def _add_by_taps(result, a, v, shift):
    """Vectorises along the result, which suits a short `v`."""
    for block in range(0, len(result), _BLOCK):
        for k in range(len(v)):
            first, tap = max(block, -shift - k), at(v, k)
            for (i,) in independent(max(min(block + _BLOCK, len(result), len(a) - shift - k) - first, 0)):
                put(result, first + i, _plus_product(at(result, first + i), at(a, first + i + shift + k), tap))


def _set_by_sums(result, a, v, shift, every):
    for (position,) in every(result.shape):
        first, total = max(-shift - position, 0), result.dtype(0)
        for (k,) in independent(min(len(v), len(a) - shift - position) - first):
            total = _plus_product(total, at(a, shift + position + first + k), at(v, first + k))
        put(result, position, total)


@implements(np.convolve)
def convolve(a, v, mode="full"):
    return _slide(_signal(a, "a"), _signal(v, "v")[::-1].copy(), mode, False)


@implements(np.correlate)
def correlate(a, v, mode="valid"):
    a, v = _signal(a, "a"), _signal(v, "v")
    return _slide(a, v.conj(), mode, len(v) > len(a))


def _float_like(x):
    return x if x.dtype.kind in "fc" else np.float64(x)


@implements(np.sinc)
def sinc(x):
    def kernel(x):
        angle = apply("mul", _float_like(x), math.pi)
        return select(x == 0, angle.dtype(1), apply("truediv", np.sin(angle), angle))

    return map_elements(kernel, as_operand(x))


def _bessel_i0(x):
    x, term, total, k = abs(float(x)), 1.0, 1.0, 0
    while term > total * 1e-17:
        k += 1
        term *= x * x / (4 * k * k) if x < _I0_SWITCH else (2 * k - 1) ** 2 / (8 * k * x)
        total += term
    return total if x < _I0_SWITCH else total * math.exp(x) / math.sqrt(2 * math.pi * x)


@implements(np.i0)
def i0(x):
    x = as_operand(x)
    if x.dtype.kind == "c":
        refuse("`np.i0` takes real numbers", "take `.real` or `abs(...)` first", x)
    return always_array(map_elements(lambda x: _float_like(x).dtype(_bessel_i0(x)), x))


def _window(points, height):
    """`height(t)` at points spaced evenly from -1 to 1."""
    count = max(operator.index(points), 0)
    return tabulate(count, lambda i: select(count == 1, 1.0, height((2 * i[0] + 1 - count) / (count - 1))))


@implements(np.bartlett)
def bartlett(M):
    return _window(M, lambda t: 1 - abs(t))


@implements(np.blackman)
def blackman(M):
    return _window(M, lambda t: 0.42 + 0.5 * math.cos(math.pi * t) + 0.08 * math.cos(2 * math.pi * t))


@implements(np.hamming)
def hamming(M):
    return _window(M, lambda t: 0.54 + 0.46 * math.cos(math.pi * t))


@implements(np.hanning)
def hanning(M):
    return _window(M, lambda t: 0.5 + 0.5 * math.cos(math.pi * t))


@implements(np.kaiser)
def kaiser(M, beta):
    peak = _bessel_i0(beta)
    return _window(M, lambda t: _bessel_i0(beta * math.sqrt(1 - t * t)) / peak)

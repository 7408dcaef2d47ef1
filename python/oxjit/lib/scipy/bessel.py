"""Bessel functions of orders 0 and 1."""

import math

import numpy as np
import scipy.special

from oxjit._frontend.primitives import select
from oxjit.lib.scipy._coefficients import HANKEL_IMAGINARY, HANKEL_REAL, I_FAR, J_NEAR, K_FAR, Y_NEAR
from oxjit.lib.scipy._special import beyond, implements_special, polynomial


def _term(order: int, k: int) -> float:
    return 1 / (math.factorial(k) * math.factorial(k + order))


def _harmonic(count: int) -> float:
    return math.fsum(1 / n for n in range(1, count + 1))


#: The power series, in `x**2 / 4`.
_I_NEAR = tuple(tuple(_term(order, k) for k in range(22)) for order in (0, 1))
_K_NEAR = tuple(
    tuple(_term(order, k) * (_harmonic(k) + _harmonic(k + order)) / 2 for k in range(10)) for order in (0, 1)
)


def _i(order, x, is_scaled):
    size = abs(x)
    if size <= 8:
        value = polynomial(size * size / 4, _I_NEAR[order]) * (size / 2 if order else 1.0)
        value *= math.exp(-size) if is_scaled else 1.0
    else:
        value = beyond(size, 8.0, 0.0, I_FAR[order]) / math.sqrt(size)
        if not is_scaled:
            half = math.exp(size / 2)
            value = value * half * half
    return math.copysign(value, x) if order else value


def _k(order, x, is_scaled):
    if x > 1:
        return beyond(x, 1.0, 3.0, K_FAR[order]) / math.sqrt(x) * (1.0 if is_scaled else math.exp(-x))
    q = x * x / 4
    series = polynomial(q, _K_NEAR[order]) - (math.log(x / 2) + np.euler_gamma) * polynomial(q, _I_NEAR[order][:10])
    value = select(x == 0, np.inf, 1 / x - x / 2 * series) if order else series
    return value * (math.exp(x) if is_scaled else 1.0)


def _far(order, x):
    """J and Y beyond 8."""
    t = 128 / (x * x) - 1
    real, imaginary = polynomial(t, HANKEL_REAL[order]), polynomial(t, HANKEL_IMAGINARY[order]) / x
    sine, cosine, scale = math.sin(x), math.cos(x), 1 / math.sqrt(np.pi * x)
    along, across = (sine - cosine, -sine - cosine) if order else (sine + cosine, sine - cosine)
    return scale * (real * along - imaginary * across), scale * (real * across + imaginary * along)


def _near(order, x, coefficients):
    return polynomial(x * x / 32 - 1, coefficients[order]) * (x if order else 1.0)


def _j(order, x):
    if abs(x) <= 8:
        return select(abs(x) < 1e-8, x / 2 if order else 1.0, _near(order, x, J_NEAR))
    return _far(order, abs(x))[0] * (math.copysign(1.0, x) if order else 1.0)


def _y(order, x):
    if x > 8:
        return _far(order, x)[1]
    singular = math.log(x) * _near(order, x, J_NEAR) - (1 / x if order else 0.0)
    return select(x == 0, -np.inf, _near(order, x, Y_NEAR) + 2 / np.pi * singular)


implements_special(scipy.special.i0)(lambda x: _i(0, x, False))
implements_special(scipy.special.i1)(lambda x: _i(1, x, False))
implements_special(scipy.special.i0e)(lambda x: _i(0, x, True))
implements_special(scipy.special.i1e)(lambda x: _i(1, x, True))
implements_special(scipy.special.k0)(lambda x: _k(0, x, False))
implements_special(scipy.special.k1)(lambda x: _k(1, x, False))
implements_special(scipy.special.k0e)(lambda x: _k(0, x, True))
implements_special(scipy.special.k1e)(lambda x: _k(1, x, True))
implements_special(scipy.special.j0)(lambda x: _j(0, x))
implements_special(scipy.special.j1)(lambda x: _j(1, x))
implements_special(scipy.special.y0)(lambda x: _y(0, x))
implements_special(scipy.special.y1)(lambda x: _y(1, x))

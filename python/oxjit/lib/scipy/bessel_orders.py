"""Bessel functions of any real order, by Temme's methods (J. Comput. Phys. 19, 324, 1975).

K is found at two neighbouring orders near zero, and carried up by its recurrence. At an imaginary argument it gives J
and Y. I, and J where it is small, come from a power series, or from a ratio and a Wronskian.
"""

import math

import numpy as np
import scipy.special

from oxjit._frontend.primitives import select
from oxjit.lib.scipy._coefficients import GAMMA_EVEN, GAMMA_ODD
from oxjit.lib.scipy._special import NEGLIGIBLE, cos_pi, implements_special, polynomial, sin_pi


def _k_by_series(mu, z):
    """K at the orders `mu` and `mu + 1`, times `exp(z)`."""
    odd, even = polynomial(8 * mu * mu - 1, GAMMA_ODD), polynomial(8 * mu * mu - 1, GAMMA_EVEN)
    logarithm = -np.log(z / 2)
    sigma = mu * logarithm
    power = np.exp(sigma)
    ratio = 1 + sigma * sigma / 6 if abs(sigma) < 1e-4 else np.sinh(sigma) / sigma
    f = select(mu == 0, 1.0, np.pi * mu / math.sin(np.pi * mu)) * (
        (power + 1 / power) / 2 * odd + ratio * logarithm * even
    )
    p, q = 0.5 * power / (even - mu * odd), 0.5 / (power * (even + mu * odd))
    lower, upper, weight, quarter = f, p, 1.0, (z * z).real / 4
    for k in range(1, 15):
        inverse = 1 / (k * k - mu * mu)
        f, p, q = (k * f + p + q) * inverse, p * ((k + mu) * inverse), q * ((k - mu) * inverse)
        weight *= quarter / k
        lower, upper = lower + weight * f, upper + weight * (p - k * f)
    return lower * np.exp(z), upper * (2 / z) * np.exp(z)


def _k_by_recurrence(mu, z, size):
    """The same, by running the recurrence of Tricomi's function backwards. `size` is `abs(z)`."""
    value, later, total = z * 0 + 1e-200, z * 0, z * 0
    for n in range(int((200 if z.imag == 0 else 400) / size + 60 / (3 + math.log(size))), 1, -1):
        total += value
        value, later = (2 * (n + z) * value - (n + 1) * later) * (n / ((n - 0.5) ** 2 - mu * mu)), value
    first, gap = 2 * (1 + z) * value - 2 * later, 0.25 - mu * mu
    lower = np.sqrt(np.pi / (2 * z)) * (first / (first + gap * (total + value)))
    return lower, lower * (mu + 0.5 + z - gap * (value / first)) / z


def _k_near_zero(mu, z, size):
    if size > 1e16:
        return np.sqrt(np.pi / (2 * z)), np.sqrt(np.pi / (2 * z))
    return _k_by_series(mu, z) if size <= 2 else _k_by_recurrence(mu, z, size)


def _raised(pair, mu, order, x, sign):
    """Carries the values at `mu` and `mu + 1` up to `order` and `order + 1`."""
    lower, upper = pair
    while mu < order - 0.5 and abs(lower) < np.inf:
        mu += 1
        lower, upper = upper, 2 * mu / x * upper + sign * lower
    return lower, upper


def _scaled_k(order, x):
    mu = order - np.rint(order)
    return _raised(_k_near_zero(mu, x, x), mu, order, x, 1.0)


def _series(order, x, sign):
    """I, or with a negative sign J."""
    total, term, k = 1.0, 1.0, 0.0
    while abs(term) > NEGLIGIBLE * abs(total):
        k += 1
        term *= sign * x * x / 4 / (k * (k + order))
        total += term
    if order < 100 and order * abs(math.log(x / 2)) < 700:
        return total * math.pow(x / 2, order) / math.gamma(order + 1)
    return total * math.exp(order * math.log(x / 2) - math.lgamma(order + 1))


def _ratio(order, x, sign):
    """I, or with a negative sign J, at `order + 1`, divided by that at `order`."""
    ratio = 0.0
    for n in range(int(20 + (math.sqrt(40 * x) if sign > 0 else 8 * math.cbrt(x))), 0, -1):
        ratio = 1 / (2 * (order + n) / x + sign * ratio)
    return ratio


def _asymptotic_i(order, x):
    total, term, k = 1.0, 1.0, 0.0
    while abs(term) > NEGLIGIBLE * total:
        k += 1
        term *= ((2 * k - 1) ** 2 - 4 * order * order) / (8 * k * x)
        total += term
    return total / math.sqrt(2 * np.pi * x)


def _grown(value, x):
    half = math.exp(x / 2)
    return value * half * half


def _i_of_positive(order, x, is_scaled):
    if x <= 25 or x * x <= 4 * order:
        return _series(order, x, 1.0) * (math.exp(-x) if is_scaled else 1.0)
    if 2 * x > order * order:
        scaled = _asymptotic_i(order, x)
    else:
        lower, upper = _scaled_k(order, x)
        scaled = 1 / (x * (upper + _ratio(order, x, 1.0) * lower))
    return scaled if is_scaled else _grown(scaled, x)


def _parity(order, x):
    """The factor that a negative argument brings to I and J."""
    return select(x >= 0, 1.0, select(order == np.floor(order), cos_pi(order), np.nan))


def _is_unusable(order, x):
    return not (abs(order) < np.inf and abs(x) < np.inf)


def _at_zero(order):
    is_singular = (order < 0) & (order != np.floor(order))
    return select(is_singular, math.copysign(np.inf, sin_pi(-order)), float(order == 0))


def _i(order, x, is_scaled):
    if _is_unusable(order, x) or x == 0:
        return _at_zero(order) if x == 0 and order == order else np.nan
    size = abs(x)
    value = _i_of_positive(abs(order), size, is_scaled)
    if order < 0 and order != np.floor(order):
        value += 2 / np.pi * sin_pi(-order) * _scaled_k(-order, size)[0] * math.exp(-size * (1 + is_scaled))
    return value * _parity(order, x)


@implements_special(scipy.special.kve)
def kve(order, x):
    if _is_unusable(order, x) or x <= 0:
        return np.inf if x == 0 and order == order else np.nan
    return _scaled_k(abs(order), x)[0]


@implements_special(scipy.special.kv, scipy.special.kn)
def kv(order, x):
    return 0.0 if x == np.inf and order == order else _grown(kve(order, x), -x)


def _j_and_y(order, x):
    mu = order - np.rint(order)
    lower, upper = _k_near_zero(mu, complex(0, -x), x)
    turn = (
        -2j / np.pi * complex(math.cos(x), math.sin(x)) * complex(math.cos(np.pi * mu / 2), -math.sin(np.pi * mu / 2))
    )
    lower, upper = turn * lower, -1j * turn * upper
    y, next_y = _raised((lower.imag, upper.imag), mu, order, x, -1.0)
    if x * x <= 4 * (order + 1):
        # An overflow in complex arithmetic leaves NaN.
        return _series(order, x, -1.0), select(y != y, -np.inf, y)
    if order < x:
        return _raised((lower.real, upper.real), mu, order, x, -1.0)[0], y
    return (2 / (np.pi * x * (_ratio(order, x, -1.0) * y - next_y)) if abs(next_y) < np.inf else 0.0), y


def _mixed(a, first, b, second):
    """A term whose factor is zero is left out, as the function beside it may be infinite."""
    return select(a == 0, 0.0, a * first) + select(b == 0, 0.0, b * second)


@implements_special(scipy.special.jv)
def jv(order, x):
    if _is_unusable(order, x) or x == 0:
        return _at_zero(order) if x == 0 and order == order else np.nan
    if order >= 0 and x * x <= 4 * (order + 1):
        return _series(order, abs(x), -1.0) * _parity(order, x)
    j, y = _j_and_y(abs(order), abs(x))
    return (_mixed(cos_pi(order), j, sin_pi(order), y) if order < 0 else j) * _parity(order, x)


@implements_special(scipy.special.yv, scipy.special.yn)
def yv(order, x):
    if _is_unusable(order, x) or x < 0:
        return np.nan
    j, y = _j_and_y(abs(order), x) if x > 0 else (0.0, -np.inf)
    return _mixed(cos_pi(order), y, -sin_pi(order), j) if order < 0 else y


implements_special(scipy.special.iv)(lambda order, x: _i(order, x, False))
implements_special(scipy.special.ive)(lambda order, x: _i(order, x, True))

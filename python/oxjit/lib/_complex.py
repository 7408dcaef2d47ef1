"""Elementary functions of a complex128, with C99's branch cuts and special values.

The inverse functions use the formulas in Kahan's "Branch Cuts for Complex Elementary Functions".
"""

import math
from math import atan2, copysign, hypot, inf, isfinite, isinf, isnan, nan, pi

_LN2, _LN10 = math.log(2), math.log(10)
# Squares of numbers between these neither overflow nor lose bits.
_TINY, _HUGE = 1e-150, 1e150
_LARGEST_EXPONENT = 700.0
_MAX_MULTIPLIED = 100


def _times_i(z):
    return complex(-z.imag, z.real)


def _over_i(z):
    return complex(z.imag, -z.real)


def _scaled(z, factor):
    return complex(z.real * factor, z.imag * factor)


def sqrt(z):
    x, y = z.real, z.imag
    if isinf(y):
        return complex(inf, y)
    if x == 0 and y == 0:
        return complex(0.0, y)
    size = max(abs(x), abs(y))
    scale = 0.5 if size > _HUGE else 2.0**54 if size < _TINY else 1.0
    across = abs(x) * scale * scale
    larger = math.sqrt((across + hypot(across, y * scale * scale)) / 2) / scale if isfinite(x) else abs(x)
    smaller = abs(y) / (2 * larger)
    return complex(smaller, copysign(larger, y)) if x < 0 else complex(larger, copysign(smaller, y))


def _grown(cosine, sine, x, factor):
    """`(cosine + sine * i) * exp(x) * factor`, which may be finite where `exp(x)` is not."""
    first = min(x, _LARGEST_EXPONENT)
    return _scaled(_scaled(complex(cosine, sine), math.exp(first) * factor), math.exp(x - first) if x > first else 1.0)


def exp(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.exp(x), y)
    if isinf(x) and not isfinite(y):
        return complex(0.0, copysign(0.0, y)) if x < 0 else complex(inf, nan)
    return _grown(math.cos(y), math.sin(y), x, 1.0)


def exp2(z):
    return exp(_scaled(z, _LN2))


def expm1(z):
    x, y = z.real, z.imag
    half = math.sin(y / 2)
    return complex(math.expm1(x) * math.cos(y) - 2 * half * half, math.exp(x) * math.sin(y))


def _log_size(x, y):
    larger, smaller = max(abs(x), abs(y)), min(abs(x), abs(y))
    if 0.5 < larger < 2 and not isnan(y):
        return math.log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2
    shift = -1.0 if larger > _HUGE else 54.0 if larger < _TINY else 0.0
    scale = 0.5 if shift < 0 else 2.0**54 if shift > 0 else 1.0
    return math.log(hypot(x * scale, y * scale)) - shift * _LN2


def log(z):
    return complex(_log_size(z.real, z.imag), atan2(z.imag, z.real))


def log2(z):
    return _scaled(log(z), 1 / _LN2)


def log10(z):
    return _scaled(log(z), 1 / _LN10)


def log1p(z):
    x, y = z.real, z.imag
    size = math.log1p(x * (2 + x) + y * y) / 2 if abs(x) < 0.5 and abs(y) < 0.5 else _log_size(1 + x, y)
    return complex(size, atan2(y, 1 + x))


def sinh(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.sinh(x), y)
    if not isfinite(y):
        return complex(x if x == 0 or isinf(x) else nan, nan)
    cosine, sine = math.cos(y), math.sin(y)
    if abs(x) > _LARGEST_EXPONENT:
        return _grown(cosine * copysign(1.0, x), sine, abs(x), 0.5)
    return complex(math.sinh(x) * cosine, math.cosh(x) * sine)


def cosh(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.cosh(x), y * copysign(1.0, x))
    if not isfinite(y):
        return complex(inf if isinf(x) else nan, 0.0 if x == 0 else nan)
    cosine, sine = math.cos(y), math.sin(y)
    if abs(x) > _LARGEST_EXPONENT:
        return _grown(cosine, sine * copysign(1.0, x), abs(x), 0.5)
    return complex(math.cosh(x) * cosine, math.sinh(x) * sine)


def tanh(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.tanh(x), y)
    if not isfinite(y):
        return complex(copysign(1.0, x), 0.0) if isinf(x) else complex(x if x == 0 else nan, nan)
    cosine, sine = math.cos(y), math.sin(y)
    if abs(x) > 20:
        return complex(copysign(1.0, x), 4 * sine * cosine * math.exp(-2 * abs(x)))
    stretch = math.sinh(x)
    divisor = stretch * stretch + cosine * cosine
    return complex(stretch * math.sqrt(1 + stretch * stretch) / divisor, sine * cosine / divisor)


def sin(z):
    return _over_i(sinh(_times_i(z)))


def cos(z):
    return cosh(_times_i(z))


def tan(z):
    return _over_i(tanh(_times_i(z)))


def _is_far(z):
    """Where `sqrt(z * z - 1)` is as good as `z`."""
    return abs(z.real) > _HUGE or abs(z.imag) > _HUGE


def _roots_beside(z):
    return sqrt(complex(1 - z.real, -z.imag)), sqrt(complex(1 + z.real, z.imag))


def asin(z):
    x, y = z.real, z.imag
    if _is_far(z):
        return complex(atan2(x, abs(y)), copysign(_log_size(x, y) + _LN2, y))
    if x == 0:
        return complex(x, math.asinh(y))
    below, above = _roots_beside(z)
    real = atan2(x, below.real * above.real - below.imag * above.imag)
    return complex(real, math.asinh(below.real * above.imag - below.imag * above.real))


def acos(z):
    x, y = z.real, z.imag
    if _is_far(z):
        return complex(atan2(abs(y), x), -copysign(_log_size(x, y) + _LN2, y))
    if x == 0:
        return complex(pi / 2, -math.asinh(y))
    below, above = _roots_beside(z)
    return complex(2 * atan2(below.real, above.real), math.asinh(above.real * below.imag - above.imag * below.real))


def asinh(z):
    return _over_i(asin(_times_i(z)))


def acosh(z):
    turned = acos(z)
    return complex(abs(turned.imag), copysign(turned.real, z.imag))


def atanh(z):
    x, y = abs(z.real), z.imag
    if _is_far(z):
        size = hypot(x / 2, y / 2)
        real = 0.0 if isinf(size) else x / 4 / size / size
        return complex(copysign(real, z.real), nan if isnan(y) or isnan(size) else copysign(pi / 2, y))
    if x == 1 and abs(y) < _TINY:
        real = (_LN2 - math.log(abs(y))) / 2
    else:
        real = x if x == 0 else math.log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4
    return complex(copysign(real, z.real), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def atan(z):
    return _over_i(atanh(_times_i(z)))


def power(base, exponent):
    if exponent == 0:
        return 1 + 0j
    if base == 0:
        return 0j if exponent.real > 0 else complex(nan, nan)
    if exponent.imag != 0 or not abs(exponent.real) < _MAX_MULTIPLIED or exponent.real != int(exponent.real):
        return exp(exponent * log(base))
    product, bits = base, int(abs(exponent.real)) - 1
    while bits:
        product, base, bits = product * base if bits & 1 else product, base * base, bits >> 1
    return product if exponent.real > 0 else 1 / product

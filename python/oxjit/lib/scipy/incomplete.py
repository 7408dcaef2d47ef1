"""The incomplete gamma and beta functions, the distributions made of them, and other integrals."""

import math

import numpy as np
import scipy.special

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import select
from oxjit.lib.scipy._coefficients import ELLIPTIC_E, ELLIPTIC_K, EXP1_FAR, LOG_FACTORIAL, UNIFORM_EXPANSION
from oxjit.lib.scipy._special import NEGLIGIBLE, beyond, implements_special, polynomial
from oxjit.lib.scipy.error_functions import erfc
from oxjit.lib.scipy.gamma_functions import LARGE, betaln, stirling_error

_ODD_RECIPROCALS = tuple(1 / n for n in range(3, 37, 2))
_EXP1_NEAR = tuple(1 / (n * math.factorial(n)) for n in range(1, 19))
#: The uniform expansion holds beyond this order.
_UNIFORM = 60.0
#: A continued fraction's terms are scaled down once they pass this.
_HUGE = 1e100


def _deviance(a, x):
    """`a * log(a / x) + x - a`, which is small where the two are near."""
    v = (a - x) / (a + x)
    if abs(v) < 1 / 3:
        return v * (a - x + 2 * a * v * v * polynomial(v * v, _ODD_RECIPROCALS))
    return a * math.log(a / x) + x - a


def _density(a, x):
    """`x**a * exp(-x) / gamma(a)`."""
    if a < LARGE:
        return math.exp(a * math.log(x) - x - math.lgamma(a))
    return math.sqrt(a / (2 * np.pi)) * math.exp(-stirling_error(a) - _deviance(a, x))


def _continued_fraction(first, parts):
    """`1 / (first + a(1) / (b(1) + ...))`, where `parts(n)` gives a and b. No division waits for another."""
    top, earlier_top, bottom, earlier_bottom, gap, n = 1.0, 0.0, first, 1.0, 1.0, 0.0
    while abs(gap) > NEGLIGIBLE * abs(top * earlier_bottom):
        n += 1
        a, b = parts(n)
        top, earlier_top = b * top + a * earlier_top, top
        bottom, earlier_bottom = b * bottom + a * earlier_bottom, bottom
        gap *= a
        if not 1 / _HUGE < abs(bottom) < _HUGE and bottom != 0:
            scale = 1 / bottom
            top, earlier_top, bottom, earlier_bottom = top * scale, earlier_top * scale, 1.0, earlier_bottom * scale
            gap *= scale * scale
    return top / bottom


def _lower_series(a, x):
    total = term = 1 / a
    while term > NEGLIGIBLE * total:
        a += 1
        term *= x / a
        total += term
    return total


def _upper_near_zero(a, x):
    """For a and x up to 1, where the lower part may be nearly all."""
    exponent = a * math.log(x) - a * (a - 1) * polynomial(2 * a - 1, LOG_FACTORIAL)
    total, term = 0.0, 1.0
    for n in range(1, 20):
        term *= -x / n
        total += term / (a + n)
    return -math.expm1(exponent) - math.exp(exponent) * a * total


def _uniform_tail(a, x, deviance):
    """The smaller of the two parts."""
    eta, series = math.copysign(math.sqrt(2 * deviance / a), x - a), 0.0
    for term in literal_unroll(UNIFORM_EXPANSION[::-1]):
        series = series / a + polynomial(eta, term)
    rest = series * math.exp(-deviance) / math.sqrt(2 * np.pi * a)
    return 0.5 * erfc(math.sqrt(deviance)) + select(x < a, -rest, rest)


def _gamma_part(a, x, is_upper):
    if not (a >= 0 and x >= 0) or (a == x and (a == 0 or a == np.inf)):
        return np.nan
    if a == 0 or x == 0 or a == np.inf or x == np.inf:
        return float((x < a) == is_upper)
    if is_upper and a < 1 and x < 1:
        return _upper_near_zero(a, x)
    has_upper = x >= max(a, 1)
    if a > _UNIFORM and (deviance := _deviance(a, x)) < a / 8:
        part = _uniform_tail(a, x, deviance)
    elif (density := _density(a, x)) == 0:
        part = 0.0
    elif has_upper and (is_upper or x > a + 10):
        part = density * _continued_fraction(x + 1 - a, lambda n: (n * (a - n), x + 1 - a + 2 * n))
    else:
        part, has_upper = density * _lower_series(a, x), False
    return part if has_upper == is_upper else 1 - part


implements_special(scipy.special.gammainc)(lambda a, x: min(_gamma_part(a, x, False), 1.0))
implements_special(scipy.special.gammaincc)(lambda a, x: _gamma_part(a, x, True))
implements_special(scipy.special.chdtr)(lambda v, x: min(_gamma_part(v / 2, x / 2, False), 1.0))
implements_special(scipy.special.chdtrc)(lambda v, x: _gamma_part(v / 2, x / 2, True))


def _beta_density(a, b, x, y):
    """`x**a * y**b / beta(a, b)`."""
    if min(a, b) < LARGE:
        logs = (math.log(x), math.log1p(-x)) if x < y else (math.log1p(-y), math.log(y))
        return math.exp(a * logs[0] + b * logs[1] - betaln(a, b))
    n = a + b
    errors = stirling_error(n) - stirling_error(a) - stirling_error(b)
    return math.sqrt(a / n * b / (2 * np.pi)) * math.exp(errors - _deviance(a, n * x) - _deviance(b, n * y))


def _beta_part(a, b, x, y):
    """`y` is `1 - x`, which the caller may know more exactly."""
    is_swapped = x * (a + b + 2) > a + 1
    if is_swapped:
        a, b, x, y = b, a, y, x

    def parts(m):
        """Two steps of DLMF 8.17.22 as one."""
        s = a + 2 * m
        even, odd = m * (b - m) * x / ((s - 1) * s), (a + m) * (a + b + m) * x / (s * (s + 1))
        return (m - 1 + a) / (2 * m - 2 + a) * (m - 1 + a + b) * x / (s - 1) * even, 1 + even - odd

    density = _beta_density(a, b, x, y)
    part = density / a * _continued_fraction((y * (a + b) + 1 - b) / (a + 1), parts) if density > 0 else 0.0
    return 1 - part if is_swapped else part


@implements_special(scipy.special.betainc)
def betainc(a, b, x):
    if not (a >= 0 and b >= 0 and 0 <= x <= 1) or (a == b and (a == 0 or a == np.inf)):
        return np.nan
    if a == 0 or b == np.inf or x == 0:
        return float(x > 0)
    if b == 0 or a == np.inf or x == 1:
        return float(x == 1)
    return _beta_part(a, b, x, 1 - x)


@implements_special(scipy.special.stdtr)
def stdtr(df, t):
    if not df > 0 or t != t:
        return np.nan
    if df > 1e15:
        return 0.5 * erfc(-t * math.sqrt(0.5))
    square = t * t
    if square == 0 or square == np.inf:
        return 0.5 if square == 0 else float(t > 0)
    tail = 0.5 * _beta_part(df / 2, 0.5, df / (df + square), square / (df + square))
    return tail if t < 0 else 1 - tail


@implements_special(scipy.special.exp1)
def exp1(x):
    if x <= 1:
        return x * polynomial(-x, _EXP1_NEAR) - np.euler_gamma - math.log(x)
    return beyond(x, 1.0, 5.0, EXP1_FAR) * math.exp(-x) / x


@implements_special(scipy.special.expi)
def expi(x):
    if not x > 0:
        return -exp1(-x)
    total, term, n = 0.0, 1.0, 0.0
    if x < 42:
        while term > NEGLIGIBLE * total:
            n += 1
            term *= x / n
            total += term / n
        return total + np.euler_gamma + math.log(x)
    while term > NEGLIGIBLE and n < x:
        total += term
        n += 1
        term *= n / x
    half = math.exp(x / 2)
    return select(x == np.inf, x, half / x * total * half)


def _elliptic(complement, coefficients):
    return polynomial(complement, coefficients[0]) - math.log(complement) * polynomial(complement, coefficients[1])


@implements_special(scipy.special.ellipkm1)
def ellipkm1(p):
    value = _elliptic(select(p > 1, 1 / p, p), ELLIPTIC_K)
    return select(p == np.inf, 0.0, value / math.sqrt(select(p > 1, p, 1.0)))


@implements_special(scipy.special.ellipk)
def ellipk(m):
    return ellipkm1(1 - m)


@implements_special(scipy.special.ellipe)
def ellipe(m):
    p = 1 - m
    reduced = select(p > 1, 1 / p, p)
    return select(reduced == 0, 1.0, _elliptic(reduced, ELLIPTIC_E)) * math.sqrt(select(p > 1, p, 1.0))

"""The gamma, beta and zeta functions, and what is counted with them."""

import math

import numpy as np
import scipy.special

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import at, select
from oxjit.lib._register import implements
from oxjit.lib.scipy._coefficients import BERNOULLI, DIGAMMA, DIGAMMA_ROOT, GAMMA_EVEN, GAMMA_ODD
from oxjit.lib.scipy._special import NEGLIGIBLE, elementwise, implements_special, polynomial, sin_pi

#: From here on, the asymptotic series reach full precision.
LARGE = 10.0
_STIRLING = tuple(number / (2 * k * (2 * k - 1)) for k, number in enumerate(BERNOULLI[:8], 1))
_DIGAMMA_FAR = tuple(number / (2 * k) for k, number in enumerate(BERNOULLI[:8], 1))
_EULER_MACLAURIN = tuple(number / math.factorial(2 * k) for k, number in enumerate(BERNOULLI, 1))
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FACTORIALS = np.array([*(float(math.factorial(n)) for n in range(171)), np.inf])
_FACTORIALS.flags.writeable = False


def _is_pole(x):
    return (x <= 0) & (x == np.floor(x))


def _gamma_of_positive(x):
    """Unlike the C library's, this has no branch, and so vectorises."""
    nearest = np.rint(x)
    mu = x - nearest
    t, rising = 8 * mu * mu - 1, select(nearest == 0, 1 / x, 1.0)
    for k in literal_unroll(range(1, int(LARGE))):
        rising *= select(k < nearest, mu + k, 1.0)
    near = rising / select(mu == 0, 1.0, polynomial(t, GAMMA_EVEN) - mu * polynomial(t, GAMMA_ODD))
    bounded = select(x > 172, 172.0, x)
    half = math.pow(bounded, bounded / 2 - 0.25)
    far = half * math.exp(-bounded) * (_ROOT_TWO_PI * math.exp(stirling_error(bounded))) * half
    whole = at(_FACTORIALS, int(select(bounded >= 1, bounded, 1.0)) - 1)
    return select(x < LARGE, near, select(mu == 0, whole, far))


@implements_special(scipy.special.gamma)
def gamma(x):
    value = _gamma_of_positive(abs(x))
    reflected = select(_is_pole(x), np.nan, -np.pi / sin_pi(x) / (x * value))
    return select(x < 0, reflected, select(x == 0, 1 / x, value))


@implements_special(scipy.special.gammaln)
def gammaln(x):
    return select(x == -np.inf, x, math.lgamma(x))


@implements_special(scipy.special.rgamma)
def rgamma(x):
    return select(_is_pole(x), 0.0, 1 / gamma(x))


@implements_special(scipy.special.gammasgn)
def gammasgn(x):
    below = select(_is_pole(x), np.nan, select(np.floor(x) == 2 * np.floor(x / 2), 1.0, -1.0))
    return select(x != x, x, select(x >= 0, math.copysign(1.0, x), below))


def _digamma_of_positive(x):
    # The terms of the recurrence are added as one fraction.
    reduced, top, bottom = select(x < 1, x + 1, x), select(x < 1, -1.0, 0.0), select(x < 1, x, 1.0)
    for _ in literal_unroll(range(int(LARGE) - 2)):
        is_above = reduced > 2
        reduced = select(is_above, reduced - 1, reduced)
        top, bottom = select(is_above, top * reduced + bottom, top), select(is_above, bottom * reduced, bottom)
    if x < LARGE:
        return top / bottom + (reduced - DIGAMMA_ROOT[0] - DIGAMMA_ROOT[1]) * polynomial(2 * reduced - 3, DIGAMMA)
    inverse = 1 / x
    return math.log(x) - inverse * (0.5 + inverse * polynomial(inverse * inverse, _DIGAMMA_FAR))


@implements_special(scipy.special.psi)
def digamma(x):
    value = _digamma_of_positive(select(x < 0, 1 - x, x))
    return select(_is_pole(x), np.nan, value - np.pi / math.tan(np.pi * (x - np.rint(x)))) if x < 0 else value


def stirling_error(x):
    """What Stirling's formula lacks of `gammaln(x)`, for a large x."""
    inverse = 1 / x
    return inverse * polynomial(inverse * inverse, _STIRLING)


def _log_gamma_ratio(small, large):
    """`gammaln(large) - gammaln(small + large)`."""
    total = small + large
    errors = stirling_error(large) - stirling_error(total)
    return errors + small - small * math.log(total) - (large - 0.5) * math.log1p(small / large)


def _beta_at_poles(a, b):
    """The limit where `a` is a pole, and `a + b` is one too."""
    is_finite = b == np.floor(b) and b > 0 and a + b <= 0
    size = math.exp(math.lgamma(1 - a - b) + math.lgamma(b) - math.lgamma(1 - a))
    return select(b % 2 == 0, size, -size) if is_finite else np.inf


def _log_beta_of_any(small, large):
    if _is_pole(small) or _is_pole(large):
        return math.log(abs(_beta_at_poles(small, large)))
    if small + large < LARGE:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(small + large)
    return math.lgamma(small) + _log_gamma_ratio(small, large)


@implements_special(scipy.special.betaln)
def betaln(a, b):
    small, large = np.minimum(a, b), np.maximum(a, b)
    if not small > 1e-100:
        return _log_beta_of_any(small, large)
    if large < LARGE:
        return math.log(_gamma_of_positive(small) * _gamma_of_positive(large) / _gamma_of_positive(small + large))
    if small < LARGE:
        return select(large == np.inf, -np.inf, math.log(_gamma_of_positive(small)) + _log_gamma_ratio(small, large))
    errors = stirling_error(small) + stirling_error(large) - stirling_error(small + large)
    powers = (small - 0.5) * math.log1p(large / small) + large * math.log1p(small / large)
    return select(large == np.inf, -np.inf, _LOG_ROOT_TWO_PI - 0.5 * math.log(large) + errors - powers)


@implements_special(scipy.special.beta)
def beta(a, b):
    small, large = np.minimum(a, b), np.maximum(a, b)
    if _is_pole(small) or _is_pole(large):
        return _beta_at_poles(small, large)
    size = math.exp(betaln(a, b))
    return size if small > 0 or size == 0 else size * gammasgn(a) * gammasgn(b) * gammasgn(a + b)


@implements_special(scipy.special.binom)
def binom(n, k):
    if n != n or (n < 0 and n == np.floor(n)):
        return np.nan
    fewer = min(k, n - k) if n == np.floor(n) else k
    if fewer != np.floor(fewer) or fewer > 30:
        if -1 < n < k - 1 < math.inf:
            # By reflection, so that `n - k` does not round away how far `n` is from a whole number.
            return sin_pi(k % 2 - n % 2 if k % 1 else n) * select(k % 2 == 0, -1, 1) * beta(n + 1, k - n) / math.pi
        return 1 / ((n + 1) * beta(n - k + 1, k + 1))
    # Each partial result is itself a binomial coefficient, so whole ones are exact for as long as they can be.
    count = 1.0
    for step in range(1, int(fewer) + 1):
        count = count * (n - (fewer - step)) / step
    return select(fewer < 0, 0.0, count)


def _whole_binom(n, k):
    if not 0 <= k <= n:
        return 0.0
    if n != np.floor(n) or k != np.floor(k):
        return binom(n, k)
    return np.rint(binom(n, k) if n > 170 else _factorial(n) / (_factorial(k) * _factorial(n - k)))


@implements(scipy.special.comb)
def comb(N, k, *, exact=False, repetition=False):
    if repetition:
        return comb(N + k - 1, k, exact=exact)
    if exact:
        return math.comb(N, k) if N >= 0 and k >= 0 else 0
    return elementwise(scipy.special.comb, _whole_binom, (N, k), None, scipy.special.binom)


def _factorial(n):
    if n == np.floor(n) and n >= 0:
        return at(_FACTORIALS, int(min(n, len(_FACTORIALS) - 1)))
    return 0.0 if n < 0 else math.gamma(n + 1)


@implements(scipy.special.factorial)
def factorial(n, exact=False):
    if exact:
        return math.factorial(n) if n >= 0 else 0
    return elementwise(scipy.special.factorial, _factorial, (n,), None)


def _hurwitz_sum(s, q):
    """By the Euler-Maclaurin formula, once the terms fall slowly enough for it."""
    total, term = 0.0, math.pow(q, -s)
    while q < max(LARGE, s):
        total += term
        if q > 0 and abs(term) <= NEGLIGIBLE * abs(total) / (1 + q):
            return total
        q += 1
        term = math.pow(q, -s)
    correction, inverse = 0.0, 1 / (q * q)
    for k in literal_unroll(range(len(_EULER_MACLAURIN) - 1, -1, -1)):
        correction = _EULER_MACLAURIN[k] + correction * ((s + 2 * k + 1) * (s + 2 * k + 2) * inverse)
    return total + term * (q / (s - 1) + 0.5 + correction * s / q)


def _hurwitz(s, q):
    if s == 1 or (s > 1 and _is_pole(q)):
        return np.inf
    if not s > 1 or q != q or (q < 0 and s != np.floor(s)):
        return np.nan
    return _hurwitz_sum(s, q)


def _riemann(s):
    if s == 1 or s == np.inf:
        return select(s == 1, np.inf, 1.0)
    if not s < -0.5:
        return _hurwitz_sum(s, 1.0)
    if s == -np.inf:
        return np.nan
    if s > -170:
        size = math.gamma(1 - s) * math.pow(2 * np.pi, s)
    else:
        size = math.exp(math.lgamma(1 - s) + s * math.log(2 * np.pi))
    # A zero comes from the sine, and so has its slope, unless the rest overflows.
    sine = sin_pi(s / 2)
    return select((sine == 0) & (size == np.inf), 0.0, size / np.pi * sine * _hurwitz_sum(1 - s, 1.0) + 0.0)


@implements(scipy.special.zeta)
def zeta(x, q=None, out=None):
    if q is None:
        return elementwise(scipy.special.zeta, _riemann, (x,), out, scipy.special.gamma)
    return elementwise(scipy.special.zeta, _hurwitz, (x, q), out, scipy.special.beta)


def _polygamma(n, x):
    return digamma(x) if n == 0 else select(n % 2 == 0, -1.0, 1.0) * _factorial(n) * _hurwitz(n + 1, x)


@implements(scipy.special.polygamma)
def polygamma(n, x):
    return elementwise(scipy.special.polygamma, _polygamma, (n, x), None)

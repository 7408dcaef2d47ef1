"""Logistic functions, entropies, losses and orthogonal polynomials."""

import math

import numpy as np
import scipy.special

from oxjit._frontend.primitives import select
from oxjit.lib._register import implements
from oxjit.lib.scipy._special import implements_special

implements_special(scipy.special.expm1)(lambda x: math.expm1(x))
implements_special(scipy.special.log1p)(lambda x: math.log1p(x))
implements_special(scipy.special.cbrt)(lambda x: math.cbrt(x))
implements_special(scipy.special.exp2)(lambda x: math.exp2(x))


@implements_special(scipy.special.expit)
def expit(x):
    small = math.exp(-abs(x))
    return select(x < 0, small, 1.0) / (1 + small)


@implements_special(scipy.special.log_expit)
def log_expit(x):
    return select(x < 0, x, 0.0) - math.log1p(math.exp(-abs(x)))


@implements_special(scipy.special.logit)
def logit(p):
    near, far = select(p < 0.5, p, 1 - p), abs(2 * p - 1)
    size = math.log1p(far / near) if near > 1e-300 else -math.log(near)
    return select(p < 0.5, -size, size)


@implements_special(scipy.special.exprel)
def exprel(x):
    return select(x == 0, 1.0, select(x == np.inf, x, math.expm1(x) / x))


@implements_special(scipy.special.xlogy)
def xlogy(x, y):
    return select((x == 0) & (y == y), 0.0, x * math.log(y))


@implements_special(scipy.special.xlog1py)
def xlog1py(x, y):
    return select((x == 0) & (y == y), 0.0, x * math.log1p(y))


@implements_special(scipy.special.entr)
def entr(x):
    return select(x < 0, -np.inf, select(x == 0, 0.0, -x * math.log(x)))


def _log_ratio(x, y):
    ratio = x / y
    if not 1e-300 < ratio < 1e300:
        return math.log(x) - math.log(y)
    size = math.log1p(abs(x - y) / min(x, y))
    return select(x < y, -size, size)


@implements_special(scipy.special.rel_entr)
def rel_entr(x, y):
    edge = select((x != x) | (y != y), np.nan, select((x == 0) & (y >= 0), 0.0, np.inf))
    return select((x > 0) & (y > 0), x * _log_ratio(x, y), edge)


@implements_special(scipy.special.kl_div)
def kl_div(x, y):
    divergence = rel_entr(x, y)
    return select((x < 0) | (y <= 0), divergence, divergence + (y - x))


@implements_special(scipy.special.huber)
def huber(delta, r):
    return select(delta < 0, np.inf, select(abs(r) <= delta, 0.5 * r * r, delta * (abs(r) - 0.5 * delta)))


@implements_special(scipy.special.boxcox)
def boxcox(x, power):
    logarithm = math.log(x)
    return select(abs(power) < 1e-19, logarithm, math.expm1(power * logarithm) / power)


def _as_floats(a):
    a = np.asarray(a)
    return a.astype(np.float64) if a.dtype.kind in "biu" else a


def _finite_peak(a, axis):
    peak = np.max(a, axis, keepdims=True, initial=-np.inf)
    return np.where(np.isfinite(peak), peak, 0)


@implements(scipy.special.logsumexp)
def logsumexp(a, axis=None, b=None, keepdims=False):
    a = np.atleast_1d(_as_floats(a))
    peak = _finite_peak(a if b is None else np.where(np.asarray(b) == 0, -np.inf, a), axis)
    terms = np.exp(a - peak)
    if b is not None:
        # A term with no weight is left in where it can be, as it is the derivative in that weight.
        terms = np.asarray(b) * np.where((np.asarray(b) == 0) & ~np.isfinite(terms), 0, terms)
    return np.log(terms.sum(axis, keepdims=keepdims)) + peak.sum(axis, keepdims=keepdims)


@implements(scipy.special.softmax)
def softmax(x, axis=None):
    x = _as_floats(x)
    terms = np.exp(x - np.max(x, axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


@implements(scipy.special.log_softmax)
def log_softmax(x, axis=None):
    x = _as_floats(x)
    shifted = x - _finite_peak(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _by_recurrence(degree, first, following):
    """`following(n, p, before)` is the polynomial of degree `n + 1`."""
    if degree != math.floor(degree) or degree < 0:
        raise ValueError("in compiled code, the degree of a polynomial must be a whole number that is not negative")
    before, value = 1.0, first
    for n in range(1, int(degree)):
        before, value = value, following(float(n), value, before)
    return select(degree == 0, 1.0, value)


@implements_special(scipy.special.eval_legendre)
def legendre(n, x):
    return _by_recurrence(n, x, lambda k, p, before: x * p + k / (k + 1) * (x * p - before))


@implements_special(scipy.special.eval_chebyt)
def chebyshev(n, x):
    return _by_recurrence(n, x, lambda k, p, before: 2 * x * p - before)


@implements_special(scipy.special.eval_hermite)
def hermite(n, x):
    return _by_recurrence(n, 2 * x, lambda k, p, before: 2 * (x * p - k * before))


@implements_special(scipy.special.eval_genlaguerre)
def general_laguerre(n, alpha, x):
    def following(k, p, before):
        return ((2 * k + 1 + alpha - x) * p - (k + alpha) * before) * (1 / (k + 1))

    return select(alpha <= -1, np.nan, _by_recurrence(n, 1 + alpha - x, following))


@implements_special(scipy.special.eval_laguerre)
def laguerre(n, x):
    return general_laguerre(n, 0.0, x)

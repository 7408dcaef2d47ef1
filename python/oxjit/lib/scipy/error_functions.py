"""The error function, the normal distribution, and their inverses."""

import math

import numpy as np
import scipy.special

from oxjit._frontend.primitives import apply, select
from oxjit.lib.scipy._coefficients import ERFCX, ERFINV_CENTRE, ERFINV_SHOULDER, ERFINV_TAIL
from oxjit.lib.scipy._special import beyond, implements_special, polynomial

_ROOT_TWO = math.sqrt(2)
_ROOT_HALF = math.sqrt(0.5)


@implements_special(scipy.special.erf)
def erf(x):
    return math.erf(x)


def _scaled_tail(x):
    """`erfcx`, for x that is not negative."""
    return select(x == 0, 1.0, beyond(x, 0.0, 4.0, ERFCX) / (1 + 2 * x))


def _exp_of_square(x, scale):
    """`exp(scale * x**2)`, without the error that rounding the square would bring."""
    x = select(abs(x) > 40, 40.0, x)
    square = x * x
    return math.exp(scale * square) * (1 + scale * apply("fma", x, x, -square))


@implements_special(scipy.special.erfc)
def erfc(x):
    tail = _scaled_tail(abs(x)) * _exp_of_square(x, -1.0)
    return select(x < 0, 2 - tail, tail)


@implements_special(scipy.special.erfcx)
def erfcx(x):
    tail = _scaled_tail(abs(x))
    return 2 * _exp_of_square(x, 1.0) - tail if x < 0 else tail


@implements_special(scipy.special.ndtr)
def ndtr(x):
    tail = 0.5 * _scaled_tail(abs(x) * _ROOT_HALF) * _exp_of_square(x, -0.5)
    return select(x < 0, tail, 1 - tail)


@implements_special(scipy.special.log_ndtr)
def log_ndtr(x):
    scaled = 0.5 * _scaled_tail(abs(x) * _ROOT_HALF)
    return math.log(scaled) - 0.5 * x * x if x < 0 else math.log1p(-scaled * _exp_of_square(x, -0.5))


def _inverse(x, w):
    """`erfinv(x)`, where `w` is `-log(1 - x**2)`."""
    root = math.sqrt(w)
    centre, shoulder = polynomial(w * 0.32 - 1, ERFINV_CENTRE), polynomial(root - 3.5, ERFINV_SHOULDER)
    tail = select(w == np.inf, w, polynomial(math.log(w) * (1 / 1.875) - 2.6, ERFINV_TAIL))
    return x * select(w < 6.25, centre, root * select(root < 4.5, shoulder, tail))


@implements_special(scipy.special.erfinv)
def erfinv(y):
    return _inverse(y, -math.log((1 - y) * (1 + y)))


@implements_special(scipy.special.erfcinv)
def erfcinv(y):
    return _inverse(1 - y, -math.log(y * (2 - y)))


@implements_special(scipy.special.ndtri)
def ndtri(p):
    return _ROOT_TWO * _inverse(2 * p - 1, -math.log(4 * p * (1 - p)))

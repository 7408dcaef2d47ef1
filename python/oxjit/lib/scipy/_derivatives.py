"""The derivatives of the special functions.

A kernel that takes `abs`, or has an exact value at some points, has the right value there but the wrong derivative. So
a function has a formula that stands in for its kernel, or formulas for its slopes, or is known to have a smooth kernel.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, held_constant, select, without_rule
from oxjit.lib._changes import change, held, order, steep
from oxjit.lib._shapes import mapped, tuple_of

_Formula = Callable[..., Any]


def _expit(x):
    small = np.exp(select(x < 0, x, -x))
    return select(x < 0, small, 1.0) / (1 + small)


def _times(x, logarithm):
    return select((x == 0) & np.isinf(logarithm), 0.0, x * logarithm)


_FORMULAS: dict[str, _Formula] = {
    "cbrt": lambda x: np.cbrt(x),
    "erf": lambda x: math.erf(x),
    "erfc": lambda x: math.erfc(x),
    "exp2": lambda x: np.exp2(x),
    "expit": _expit,
    "expm1": lambda x: np.expm1(x),
    "gamma": lambda x: math.gamma(x),
    "gammaln": lambda x: math.lgamma(x),
    "log1p": lambda x: np.log1p(x),
    "log_expit": lambda x: -np.logaddexp(0.0, -x),
    "logit": lambda x: np.log(x / (1 - x)),
    "ndtr": lambda x: math.erfc(-x * math.sqrt(0.5)) / 2,
    "xlog1py": lambda x, y: _times(x, np.log1p(y)),
    "xlogy": lambda x, y: _times(x, np.log(y)),
}
#: Those whose own kernels are smooth wherever the functions are.
_SMOOTH = "ellipe ellipk ellipkm1 entr erfcinv erfinv exp1 expi huber k0 k0e k1 k1e ndtri psi y0 y1 zeta".split()
#: Likewise, but for the degree, which is whole.
_POLYNOMIALS = "eval_chebyt eval_genlaguerre eval_hermite eval_laguerre eval_legendre".split()

_EXPREL_SLOPE = tuple((k + 1) / math.factorial(k + 2) for k in range(18, -1, -1))
_ERFCX_SLOPE = tuple((-0.5) ** k * math.prod(range(1, 2 * k + 2, 2)) for k in range(11, -1, -1))


def _series(x, coefficients):
    """From the highest power down."""
    total = 0.0
    for coefficient in literal_unroll(coefficients):
        total = total * x + coefficient
    return total


def _exprel_slope(x):
    return _series(x, _EXPREL_SLOPE) if abs(x) < 1 else (np.exp(x) * (1 - 1 / x) + 1 / x) / x


def _erfcx_slope(f, x):
    """Far out, the two terms of the plain formula cancel."""
    if x > 12:
        return -_series(1 / (x * x), _ERFCX_SLOPE) / (math.sqrt(np.pi) * x * x)
    return 2 * x * f(special.erfcx, x) - 2 / math.sqrt(np.pi)


def _normal_density(x):
    return np.exp(-x * x / 2) / math.sqrt(2 * np.pi)


def _log_ndtr_slope(f, x):
    if x > 0:
        return _normal_density(x) / special.ndtr(x)
    return math.sqrt(2 / np.pi) / f(special.erfcx, -x * math.sqrt(0.5))


def _rgamma_slope(x):
    """By reflection where the digamma function has poles."""
    if x > 0.5:
        return -special.psi(x) / math.gamma(x)
    return math.gamma(1 - x) * (np.cos(np.pi * x) - special.psi(1 - x) * np.sin(np.pi * x) / np.pi)


def _beta_slope(a, b):
    """Of its logarithm."""
    return special.psi(a) - special.psi(a + b)


def _binom_slope(f, n, k, is_in_n):
    """Near a zero, the digamma function has a pole. So the gamma functions are kept apart, unless they overflow."""
    rest, value = n - k + 1, f(special.binom, n, k)
    if min(rest, k + 1) > 0 or max(abs(n), abs(k)) > 80:
        return value * (special.psi(n + 1) - special.psi(rest) if is_in_n else special.psi(rest) - special.psi(k + 1))
    first, second = f(special.rgamma, k + 1), f(special.rgamma, rest)
    if is_in_n:
        return math.gamma(n + 1) * first * (special.psi(n + 1) * second + _rgamma_slope(rest))
    return math.gamma(n + 1) * (_rgamma_slope(k + 1) * second - first * _rgamma_slope(rest))


def _power_times_exp(x, power, exponent):
    """The factors may overflow where their product does not."""
    return np.power(x, power) * np.exp(exponent) if x == 0 else np.exp(power * np.log(x) + exponent)


def _gamma_density(a, x):
    return _power_times_exp(x, a - 1, -x - math.lgamma(a))


def _beta_density(f, a, b, x):
    near, near_power, far_power = select(x < 0.5, x, 1 - x), select(x < 0.5, a, b), select(x < 0.5, b, a)
    return _power_times_exp(near, near_power - 1, (far_power - 1) * np.log1p(-near) - f(special.betaln, a, b))


def _student_density(f, df, t):
    if df > 1e15:
        return _normal_density(t)
    return np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - f(special.betaln, df / 2, 0.5)) / np.sqrt(df)


def _ive_slope(f, v, x):
    return (f(special.ive, v - 1, x) + f(special.ive, v + 1, x)) / 2 - np.sign(x) * f(special.ive, v, x)


def _ratio(x, y):
    return x / y if x != 0 or y != 0 else 0.0


#: For each argument the slope, or None if that has no closed form. `f(function, *args)` calls one of this table.
_SLOPES: dict[str, tuple[_Formula | None, ...]] = {
    "beta": (
        lambda f, a, b: f(special.beta, a, b) * _beta_slope(a, b),
        lambda f, a, b: f(special.beta, a, b) * _beta_slope(b, a),
    ),
    "betainc": (None, None, _beta_density),
    "betaln": (lambda f, a, b: _beta_slope(a, b), lambda f, a, b: _beta_slope(b, a)),
    "binom": (lambda f, n, k: _binom_slope(f, n, k, True), lambda f, n, k: _binom_slope(f, n, k, False)),
    "boxcox": (lambda f, x, p: np.power(x, p - 1), lambda f, x, p: np.log(x) ** 2 * _exprel_slope(p * np.log(x))),
    "chdtr": (None, lambda f, v, x: _gamma_density(v / 2, x / 2) / 2),
    "chdtrc": (None, lambda f, v, x: -_gamma_density(v / 2, x / 2) / 2),
    "comb": (
        lambda f, n, k: _binom_slope(f, n, k, True) if 0 <= k <= n else 0.0,
        lambda f, n, k: _binom_slope(f, n, k, False) if 0 <= k <= n else 0.0,
    ),
    "erfcx": (_erfcx_slope,),
    "exprel": (lambda f, x: _exprel_slope(x),),
    "factorial": (lambda f, n: 0.0 if n < 0 else math.gamma(n + 1) * special.psi(n + 1),),
    "gammainc": (None, lambda f, a, x: _gamma_density(a, x)),
    "gammaincc": (None, lambda f, a, x: -_gamma_density(a, x)),
    "gammasgn": (lambda f, x: 0.0,),
    "i0": (lambda f, x: f(special.i1, x),),
    "i0e": (lambda f, x: f(special.i1e, x) - np.sign(x) * f(special.i0e, x),),
    "i1": (lambda f, x: (f(special.i0, x) + f(special.iv, 2.0, x)) / 2,),
    "i1e": (lambda f, x: (f(special.i0e, x) + f(special.ive, 2.0, x)) / 2 - np.sign(x) * f(special.i1e, x),),
    "iv": (None, lambda f, v, x: (f(special.iv, v - 1, x) + f(special.iv, v + 1, x)) / 2),
    "ive": (None, _ive_slope),
    "j0": (lambda f, x: -f(special.j1, x),),
    "j1": (lambda f, x: (f(special.j0, x) - f(special.jv, 2.0, x)) / 2,),
    "jv": (None, lambda f, v, x: (f(special.jv, v - 1, x) - f(special.jv, v + 1, x)) / 2),
    "kl_div": (lambda f, x, y: np.log(x) - np.log(y), lambda f, x, y: 1 - _ratio(x, y)),
    "kv": (None, lambda f, v, x: -(f(special.kv, v - 1, x) + f(special.kv, v + 1, x)) / 2),
    "kve": (None, lambda f, v, x: f(special.kve, v, x) - (f(special.kve, v - 1, x) + f(special.kve, v + 1, x)) / 2),
    "log_ndtr": (_log_ndtr_slope,),
    "polygamma": (None, lambda f, n, x: f(special.polygamma, n + 1, x)),
    "rel_entr": (lambda f, x, y: np.log(x) - np.log(y) + 1, lambda f, x, y: -_ratio(x, y)),
    "rgamma": (lambda f, x: _rgamma_slope(x),),
    "stdtr": (None, _student_density),
    "yv": (None, lambda f, v, x: (f(special.yv, v - 1, x) - f(special.yv, v + 1, x)) / 2),
}
#: The ufuncs that have a derivative in every argument.
DIFFERENTIABLE = sorted(
    name
    for name in (*_FORMULAS, *_SMOOTH, *_SLOPES)
    if None not in _SLOPES.get(name, ()) and isinstance(getattr(special, name), np.ufunc)
)


def _slopes(function: Any) -> tuple[_Formula | None, ...] | None:
    return _SLOPES.get(function.__name__)


def _smooth_kernel(function: Any, own: _Formula) -> _Formula | None:
    return own if function.__name__ in (*_SMOOTH, *_POLYNOMIALS) else _FORMULAS.get(function.__name__)


def _is_polynomial(function: Any) -> bool:
    return function.__name__ in _POLYNOMIALS


def _quadrature(count: int) -> tuple[tuple[float, float], ...]:
    """Gauss's points and weights from 0 to 1, for a polynomial of `count` terms. A first derivative needs no step."""
    if count == 1:
        return ((0.0, 1.0),)
    points, weights = np.polynomial.legendre.leggauss((count + 1) // 2)
    return tuple((float(point + 1) / 2, float(weight) / 2) for point, weight in zip(points, weights, strict=True))


def _refused(x):
    """Zero, through which no derivative of `x` may pass."""
    return without_rule(lambda x: np.float64(x != x) * 0.0, x)


def _from_slopes(function, xs, count):
    """The value, plus the slopes' integral along the change. `count` derivatives are right, given one fewer of them."""
    value = held_constant(lambda *xs: float(function(*xs)), *xs)
    if count == 0:
        return value
    slopes, fixed, changes = constant(_slopes, function), held(xs), mapped(change, xs)

    def lower(function, *xs):
        return _from_slopes(function, xs, count - 1)

    for k in literal_unroll(range(len(xs))):
        if slopes[k] is None:
            value += _refused(xs[k])
            continue
        slope = 0.0
        for point, weight in literal_unroll(constant(_quadrature, count)):
            near = fixed if count == 1 else _stepped(fixed, changes, point)
            slope += weight * slopes[k](lower, *near)
        value += changes[k] * slope if np.isfinite(slope) else steep(changes[k]) * math.copysign(1.0, slope)
    return value


def _stepped(fixed, changes, fraction):
    return tuple_of(len(fixed), lambda k: fixed[k] + fraction * changes[k])


def differentiable_value(function, kernel, xs):
    if constant(_slopes, function) is not None:
        return _from_slopes(function, xs, order())
    smooth = constant(_smooth_kernel, function, kernel)
    if smooth is None:
        return without_rule(kernel, *xs)
    return smooth(*xs) * (1 + _refused(xs[0])) if constant(_is_polynomial, function) else smooth(*xs)

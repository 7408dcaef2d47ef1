"""mpmath's form of each special function, and the arguments on which it is compared and timed."""

from dataclasses import dataclass

import mpmath as mp
import numpy as np


@dataclass
class Case:
    reference: object
    #: One for each argument. Those with ints for bounds are whole.
    ranges: list
    #: It crosses zero, so an error is relative to the larger of the value and 1.
    has_zeros: bool = False

    def sample(self, count):
        rng = np.random.default_rng(0)
        draws = ((rng.integers if isinstance(low, int) else rng.uniform)(low, high, count) for low, high in self.ranges)
        return list(draws)


def worst_error(case, args, *results):
    """For each array of results, its greatest relative error."""
    with mp.workdps(40):
        exact = [mp.re(case.reference(*(mp.mpf(float(x)) for x in row))) for row in zip(*args, strict=True)]
        floor = 1 if case.has_zeros else 1e-300

        def error(got, want):
            return float(abs(float(got) - want) / max(abs(want), floor))

        return [np.max([*map(error, result, exact)]) for result in results]


def _lower(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


def _upper(a, x):
    return mp.gammainc(a, x, regularized=True)


def _student(df, t):
    tail = mp.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2
    return tail if t < 0 else 1 - tail


WIDE, POSITIVE, UNIT, ORDER, DEGREE = (-20.0, 20.0), (0.0, 30.0), (0.0, 1.0), (0.0, 10.0), (0, 20)
FUNCTIONS = {
    "erf": Case(mp.erf, [(-5.0, 5.0)]),
    "erfc": Case(mp.erfc, [(-5.0, 20.0)]),
    "erfcx": Case(lambda x: mp.exp(x * x) * mp.erfc(x), [(-5.0, 30.0)]),
    "erfinv": Case(mp.erfinv, [(-1.0, 1.0)]),
    "erfcinv": Case(lambda y: mp.erfinv(1 - y), [(0.0, 2.0)]),
    "ndtr": Case(mp.ncdf, [WIDE]),
    "log_ndtr": Case(lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)), [WIDE]),
    "ndtri": Case(lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [UNIT]),
    "expit": Case(lambda x: 1 / (1 + mp.exp(-x)), [WIDE]),
    "log_expit": Case(lambda x: -mp.log1p(mp.exp(-x)), [WIDE]),
    "logit": Case(lambda p: mp.log(p / (1 - p)), [UNIT]),
    "exprel": Case(lambda x: mp.expm1(x) / x, [WIDE]),
    "expm1": Case(mp.expm1, [WIDE]),
    "log1p": Case(mp.log1p, [POSITIVE]),
    "cbrt": Case(mp.cbrt, [POSITIVE]),
    "exp2": Case(lambda x: 2**x, [WIDE]),
    "xlogy": Case(lambda x, y: x * mp.log(y), [WIDE, POSITIVE]),
    "xlog1py": Case(lambda x, y: x * mp.log1p(y), [WIDE, POSITIVE]),
    "entr": Case(lambda x: -x * mp.log(x), [UNIT]),
    "rel_entr": Case(lambda x, y: x * mp.log(x / y), [UNIT, UNIT]),
    "kl_div": Case(lambda x, y: x * mp.log(x / y) - x + y, [UNIT, UNIT], True),
    "huber": Case(lambda d, r: r * r / 2 if abs(r) <= d else d * (abs(r) - d / 2), [ORDER, WIDE]),
    "boxcox": Case(lambda x, power: (x**power - 1) / power, [POSITIVE, (-2.0, 2.0)]),
    "gamma": Case(mp.gamma, [(-10.0, 30.0)]),
    "gammaln": Case(mp.loggamma, [POSITIVE], True),
    "rgamma": Case(mp.rgamma, [(-10.0, 30.0)]),
    "gammasgn": Case(lambda x: mp.sign(mp.gamma(x)), [WIDE]),
    "digamma": Case(mp.digamma, [(-10.0, 30.0)], True),
    "polygamma": Case(lambda n, x: mp.psi(int(n), x), [(1, 4), POSITIVE]),
    "beta": Case(mp.beta, [POSITIVE, POSITIVE]),
    "betaln": Case(lambda a, b: mp.log(mp.beta(a, b)), [POSITIVE, POSITIVE], True),
    "binom": Case(mp.binomial, [(30.0, 60.0), POSITIVE]),
    "comb": Case(mp.binomial, [(0, 100), (0, 50)]),
    "factorial": Case(mp.factorial, [(0, 100)]),
    "zeta": Case(mp.zeta, [(1.0, 20.0), POSITIVE]),
    "gammainc": Case(_lower, [(0.0, 100.0), (0.0, 100.0)]),
    "gammaincc": Case(_upper, [(0.0, 100.0), (0.0, 100.0)]),
    "chdtr": Case(lambda v, x: _lower(v / 2, x / 2), [POSITIVE, POSITIVE]),
    "chdtrc": Case(lambda v, x: _upper(v / 2, x / 2), [POSITIVE, POSITIVE]),
    "betainc": Case(lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True), [POSITIVE, POSITIVE, UNIT]),
    "stdtr": Case(_student, [POSITIVE, (-6.0, 6.0)]),
    "exp1": Case(mp.e1, [POSITIVE]),
    "expi": Case(mp.ei, [(-50.0, 50.0)], True),
    "ellipk": Case(mp.ellipk, [(-1.0, 1.0)]),
    "ellipkm1": Case(lambda p: mp.ellipk(1 - p), [UNIT]),
    "ellipe": Case(mp.ellipe, [(-1.0, 1.0)]),
    "i0": Case(lambda x: mp.besseli(0, x), [WIDE]),
    "i1": Case(lambda x: mp.besseli(1, x), [WIDE]),
    "i0e": Case(lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [WIDE]),
    "i1e": Case(lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [WIDE]),
    "k0": Case(lambda x: mp.besselk(0, x), [ORDER]),
    "k1": Case(lambda x: mp.besselk(1, x), [ORDER]),
    "k0e": Case(lambda x: mp.besselk(0, x) * mp.exp(x), [ORDER]),
    "k1e": Case(lambda x: mp.besselk(1, x) * mp.exp(x), [ORDER]),
    "j0": Case(lambda x: mp.besselj(0, x), [WIDE], True),
    "j1": Case(lambda x: mp.besselj(1, x), [WIDE], True),
    "y0": Case(lambda x: mp.bessely(0, x), [POSITIVE], True),
    "y1": Case(lambda x: mp.bessely(1, x), [POSITIVE], True),
    "jv": Case(mp.besselj, [ORDER, POSITIVE], True),
    "yv": Case(mp.bessely, [ORDER, POSITIVE], True),
    "iv": Case(mp.besseli, [ORDER, POSITIVE]),
    "ive": Case(lambda v, x: mp.besseli(v, x) * mp.exp(-x), [ORDER, POSITIVE]),
    "kv": Case(mp.besselk, [ORDER, POSITIVE]),
    "kve": Case(lambda v, x: mp.besselk(v, x) * mp.exp(x), [ORDER, POSITIVE]),
    "eval_legendre": Case(mp.legendre, [DEGREE, (-1.0, 1.0)], True),
    "eval_chebyt": Case(mp.chebyt, [DEGREE, (-1.0, 1.0)], True),
    "eval_hermite": Case(mp.hermite, [DEGREE, (-3.0, 3.0)], True),
    "eval_laguerre": Case(lambda n, x: mp.laguerre(n, 0, x), [DEGREE, ORDER], True),
    "eval_genlaguerre": Case(mp.laguerre, [DEGREE, UNIT, ORDER], True),
}

"""The distributions of `np.random` for a thread of a kernel, made from uniform variates alone."""

import math

import numpy as np

from oxjit._frontend.primitives import runtime


def _uniform():
    return runtime("oxjit_numpy_standard_uniform", np.float64)


def _open_uniform():
    """Never 0 or 1."""
    return max(_uniform(), 2.0**-54)


def standard_exponential():
    return -np.log1p(-_uniform())


def standard_normal():
    """Box and Muller's."""
    return np.sqrt(2 * standard_exponential()) * np.cos(2 * np.pi * _uniform())


def standard_gamma(shape):
    """Marsaglia and Tsang's (2000)."""
    if not 0 < shape < np.inf:
        return shape
    boost, d = (_open_uniform() ** (1 / shape), shape + 2 / 3) if shape < 1 else (1.0, shape - 1 / 3)
    while True:
        x = standard_normal()
        v = (1 + x / np.sqrt(9 * d)) ** 3
        if v > 0 and np.log(_open_uniform()) < 0.5 * x * x + d - d * v + d * np.log(v):
            return d * v * boost


def beta(a, b):
    """In logarithms, since the gamma variates of small shapes may both be too small for a float."""
    x, y = np.log(standard_gamma(a + 1)), np.log(standard_gamma(b + 1))
    return 1 / (1 + np.exp(y - standard_exponential() / b - x + standard_exponential() / a))


def chisquare(df):
    return 2 * standard_gamma(df / 2)


def binomial(p, n):
    """The median of many uniform variates is a beta variate, which settles half of the trials at once."""
    successes = 0
    while n > 16 and 0 < p < 1:
        half = n // 2 + 1
        median = beta(np.float64(half), np.float64(n + 1 - half))
        if median < p:
            successes, n, p = successes + half, n - half, (p - median) / (1 - median)
        else:
            n, p = half - 1, p / median
    if not 0 < p < 1:
        return successes + n * (p > 0)
    for _ in range(n):
        successes += _uniform() < p
    return successes


def poisson(lam):
    """Counts the arrivals before a time, skipping most of them at once by a gamma variate."""
    count = 0
    while lam > 16:
        skipped = np.int64(0.875 * lam)
        time = standard_gamma(np.float64(skipped))
        if time >= lam:
            return count + binomial(lam / time, skipped - 1)
        count, lam = count + skipped, lam - time
    product, least = _uniform(), np.exp(-lam)
    while product > least:
        count, product = count + 1, product * _uniform()
    return count


def triangular(left, mode, right):
    u, width = _uniform(), right - left
    if u * width <= mode - left:
        return left + np.sqrt(u * width * (mode - left))
    return right - np.sqrt((1 - u) * width * (right - mode))


def wald(mean, scale):
    """Michael, Schucany and Haas's (1976)."""
    y = mean * standard_normal() ** 2
    x = mean * (1 - 2 * y / (y + np.sqrt(y * (4 * scale + y))))
    return x if _uniform() * (mean + x) <= mean else mean * mean / x


def noncentral_chisquare(df, nonc):
    return chisquare(df + 2 * poisson(nonc / 2)) if nonc < 2.0**62 else nonc


def _logit(u):
    return np.log(u / (1 - u))


def _geometric(p):
    return np.int64(min(max(np.ceil(-standard_exponential() / math.log1p(-min(p, 1 - 2.0**-53))), 1.0), 2.0**63 - 1024))


#: Each takes the parameters that its routine on the host does.
DRAWS = {
    **{each.__name__: each for each in (standard_exponential, standard_normal, standard_gamma, beta, chisquare)},
    **{each.__name__: each for each in (binomial, poisson, triangular, wald, noncentral_chisquare)},
    "standard_uniform": _uniform,
    "f": lambda above, below: chisquare(above) * below / (chisquare(below) * above),
    "gamma": lambda shape, scale: scale * standard_gamma(shape),
    "geometric": _geometric,
    "gumbel": lambda loc, scale: loc - scale * np.log(-np.log(_open_uniform())),
    "laplace": lambda loc, scale: loc + scale * np.copysign(standard_exponential(), _uniform() - 0.5),
    "logistic": lambda loc, scale: loc + scale * _logit(_open_uniform()),
    "lognormal": lambda mean, sigma: np.exp(mean + sigma * standard_normal()),
    "negative_binomial": lambda n, p: poisson(min(standard_gamma(n) * (1 - p) / p, 2.0**62)),
    "noncentral_f": lambda above, below, nonc: noncentral_chisquare(above, nonc) * below / (chisquare(below) * above),
    "pareto": lambda a: np.expm1(standard_exponential() / a),
    "power": lambda a: _uniform() ** (1 / a),
    "rayleigh": lambda scale: scale * np.sqrt(2 * standard_exponential()),
    "standard_cauchy": lambda: np.tan(np.pi * (_open_uniform() - 0.5)),
    "standard_t": lambda df: standard_normal() / np.sqrt(chisquare(df) / df),
    "weibull": lambda a: standard_exponential() ** (1 / a) if a else 0.0,
}

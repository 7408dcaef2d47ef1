"""`np.random`, with the stream of NumPy's legacy generator."""

import numpy as np

from oxjit._frontend.primitives import refuse, runtime
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements
from oxjit.lib.numpy.random import _sampling, _variates
from oxjit.lib.numpy.random._variates import variates


def _seed_word(value):
    if not 0 <= value < 2**32:
        raise ValueError(f"a seed must be between 0 and 2**32 - 1, not {value}")
    return np.uint64(value)


@implements(np.random.seed)
def seed(seed=None):
    if seed is None:
        runtime("oxjit_random_forget_seed", None, False)
    elif kind_of(seed) == "scalar":
        runtime("oxjit_numpy_seed", None, _seed_word(seed))
    else:
        key = np.asarray(seed)
        if key.ndim != 1 or key.dtype.kind not in "iu":
            refuse("a seed must be an integer or a vector of them", "convert it with `int(...)`", seed)
        if len(key) == 0:
            raise ValueError("a seed must not be empty")
        for value in key:
            _seed_word(value)
        runtime("oxjit_numpy_seed_by_array", None, key.astype(np.uint32))


@implements(np.random.random, np.random.random_sample, np.random.ranf, np.random.sample)
def random(size=None):
    return variates(None, "standard_uniform", size)


@implements(np.random.rand)
def rand(*shape):
    return variates(None, "standard_uniform", shape if shape else None)


@implements(np.random.randn)
def randn(*shape):
    return variates(None, "standard_normal", shape if shape else None)


@implements(np.random.uniform)
def uniform(low=0.0, high=1.0, size=None):
    return _variates.uniform(None, low, high, size)


@implements(np.random.randint)
def randint(low, high=None, size=None, dtype=None):
    return _sampling.integers(None, low, high, size, dtype, False)


@implements(np.random.choice)
def choice(a, size=None, replace=True, p=None):
    return _sampling.choice(None, a, size, replace, p, 0, True)


@implements(np.random.shuffle)
def shuffle(x):
    _sampling.shuffle(None, x, 0)


@implements(np.random.permutation)
def permutation(x):
    return _sampling.permutation(None, x, 0)


@implements(np.random.dirichlet)
def dirichlet(alpha, size=None):
    return _variates.dirichlet(None, alpha, size)


@implements(np.random.multinomial)
def multinomial(n, pvals, size=None):
    return _variates.multinomial(None, n, pvals, size)


@implements(np.random.beta)
def beta(a, b, size=None):
    return variates(None, "beta", size, a, b)


@implements(np.random.binomial)
def binomial(n, p, size=None):
    return variates(None, "binomial", size, p, n)


@implements(np.random.chisquare)
def chisquare(df, size=None):
    return variates(None, "chisquare", size, df)


@implements(np.random.exponential)
def exponential(scale=1.0, size=None):
    return variates(None, "exponential", size, scale)


@implements(np.random.f)
def f(dfnum, dfden, size=None):
    return variates(None, "f", size, dfnum, dfden)


@implements(np.random.gamma)
def gamma(shape, scale=1.0, size=None):
    return variates(None, "gamma", size, shape, scale)


@implements(np.random.geometric)
def geometric(p, size=None):
    return variates(None, "geometric", size, p)


@implements(np.random.gumbel)
def gumbel(loc=0.0, scale=1.0, size=None):
    return variates(None, "gumbel", size, loc, scale)


@implements(np.random.hypergeometric)
def hypergeometric(ngood, nbad, nsample, size=None):
    return variates(None, "hypergeometric", size, ngood, nbad, nsample)


@implements(np.random.laplace)
def laplace(loc=0.0, scale=1.0, size=None):
    return variates(None, "laplace", size, loc, scale)


@implements(np.random.logistic)
def logistic(loc=0.0, scale=1.0, size=None):
    return variates(None, "logistic", size, loc, scale)


@implements(np.random.lognormal)
def lognormal(mean=0.0, sigma=1.0, size=None):
    return variates(None, "lognormal", size, mean, sigma)


@implements(np.random.logseries)
def logseries(p, size=None):
    return variates(None, "logseries", size, p)


@implements(np.random.negative_binomial)
def negative_binomial(n, p, size=None):
    return variates(None, "negative_binomial", size, n, p)


@implements(np.random.noncentral_chisquare)
def noncentral_chisquare(df, nonc, size=None):
    return variates(None, "noncentral_chisquare", size, df, nonc)


@implements(np.random.noncentral_f)
def noncentral_f(dfnum, dfden, nonc, size=None):
    return variates(None, "noncentral_f", size, dfnum, dfden, nonc)


@implements(np.random.normal)
def normal(loc=0.0, scale=1.0, size=None):
    return variates(None, "normal", size, loc, scale)


@implements(np.random.pareto)
def pareto(a, size=None):
    return variates(None, "pareto", size, a)


@implements(np.random.poisson)
def poisson(lam=1.0, size=None):
    return variates(None, "poisson", size, lam)


@implements(np.random.power)
def power(a, size=None):
    return variates(None, "power", size, a)


@implements(np.random.rayleigh)
def rayleigh(scale=1.0, size=None):
    return variates(None, "rayleigh", size, scale)


@implements(np.random.standard_cauchy)
def standard_cauchy(size=None):
    return variates(None, "standard_cauchy", size)


@implements(np.random.standard_exponential)
def standard_exponential(size=None):
    return variates(None, "standard_exponential", size)


@implements(np.random.standard_gamma)
def standard_gamma(shape, size=None):
    return variates(None, "standard_gamma", size, shape)


@implements(np.random.standard_normal)
def standard_normal(size=None):
    return variates(None, "standard_normal", size)


@implements(np.random.standard_t)
def standard_t(df, size=None):
    return variates(None, "standard_t", size, df)


@implements(np.random.triangular)
def triangular(left, mode, right, size=None):
    return variates(None, "triangular", size, left, mode, right)


@implements(np.random.vonmises)
def vonmises(mu, kappa, size=None):
    return variates(None, "vonmises", size, mu, kappa)


@implements(np.random.wald)
def wald(mean, scale, size=None):
    return variates(None, "wald", size, mean, scale)


@implements(np.random.weibull)
def weibull(a, size=None):
    return variates(None, "weibull", size, a)


@implements(np.random.zipf)
def zipf(a, size=None):
    return variates(None, "zipf", size, a)

"""`np.random.Generator`, which draws from its own bit generator."""

from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import ask_python, keep, refuse
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import as_dtype, deliver
from oxjit.lib._register import implements
from oxjit.lib.numpy.random import _sampling, _variates
from oxjit.lib.numpy.random._bit_generators import source_of
from oxjit.lib.numpy.random._variates import variates


class _Owner(bytearray):
    """The base of an empty array, through which compiled code keeps a Generator alive and can give it back."""

    generator: np.random.Generator


def _for_precision(name, dtype):
    if as_dtype(dtype) != np.float32 and as_dtype(dtype) != np.float64:
        refuse(f"a Generator cannot draw floats as {as_dtype(dtype)}", "use `np.float32` or `np.float64`")
    return f"{name}_f" if as_dtype(dtype) == np.float32 else name


class Generator(Struct, stands_for=np.random.Generator):
    _address: int
    _keeper: np.ndarray
    _noun = "a random Generator"

    @classmethod
    def _from_python(cls, value: Any) -> tuple[int, np.ndarray]:
        owner = _Owner(1)
        owner.generator = value
        return source_of(value), np.ndarray(0, np.uint8, owner)

    @classmethod
    def _to_python(cls, *fields: Any) -> np.random.Generator:
        owner = fields[1]
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if not isinstance(owner, _Owner):
            raise TypeError("compiled code cannot return a global Generator; pass it as an argument")
        return owner.generator

    @property
    def _source(self):
        # Compiled code may be all that holds it.
        keep(self._keeper)
        return self._address

    def random(self, size=None, dtype=np.float64, out=None):
        return variates(self._source, _for_precision("standard_uniform", dtype), size, out=out)

    def standard_normal(self, size=None, dtype=np.float64, out=None):
        return variates(self._source, _for_precision("standard_normal", dtype), size, out=out)

    def standard_gamma(self, shape, size=None, dtype=np.float64, out=None):
        return variates(self._source, _for_precision("standard_gamma", dtype), size, shape, out=out)

    def standard_exponential(self, size=None, dtype=np.float64, method="zig", out=None):
        if method == "zig":
            return variates(self._source, _for_precision("standard_exponential", dtype), size, out=out)
        return deliver(-np.log1p(-self.random(size, dtype, out)), out)

    def uniform(self, low=0.0, high=1.0, size=None):
        return _variates.uniform(self._source, low, high, size)

    def integers(self, low, high=None, size=None, dtype=np.int64, endpoint=False):
        return _sampling.integers(self._source, low, high, size, dtype, endpoint)

    def choice(self, a, size=None, replace=True, p=None, axis=0, shuffle=True):
        return _sampling.choice(self._source, a, size, replace, p, axis, shuffle)

    def shuffle(self, x, axis=0):
        _sampling.shuffle(self._source, x, axis)

    def permutation(self, x, axis=0):
        return _sampling.permutation(self._source, x, axis)

    def multinomial(self, n, pvals, size=None):
        return _variates.multinomial(self._source, n, pvals, size)

    def dirichlet(self, alpha, size=None):
        return _variates.dirichlet(self._source, alpha, size)

    def beta(self, a, b, size=None):
        return variates(self._source, "beta", size, a, b)

    def binomial(self, n, p, size=None):
        return variates(self._source, "binomial", size, p, n)

    def chisquare(self, df, size=None):
        return variates(self._source, "chisquare", size, df)

    def exponential(self, scale=1.0, size=None):
        return variates(self._source, "exponential", size, scale)

    def f(self, dfnum, dfden, size=None):
        return variates(self._source, "f", size, dfnum, dfden)

    def gamma(self, shape, scale=1.0, size=None):
        return variates(self._source, "gamma", size, shape, scale)

    def geometric(self, p, size=None):
        return variates(self._source, "geometric", size, p)

    def gumbel(self, loc=0.0, scale=1.0, size=None):
        return variates(self._source, "gumbel", size, loc, scale)

    def hypergeometric(self, ngood, nbad, nsample, size=None):
        return variates(self._source, "hypergeometric", size, ngood, nbad, nsample)

    def laplace(self, loc=0.0, scale=1.0, size=None):
        return variates(self._source, "laplace", size, loc, scale)

    def logistic(self, loc=0.0, scale=1.0, size=None):
        return variates(self._source, "logistic", size, loc, scale)

    def lognormal(self, mean=0.0, sigma=1.0, size=None):
        return variates(self._source, "lognormal", size, mean, sigma)

    def logseries(self, p, size=None):
        return variates(self._source, "logseries", size, p)

    def negative_binomial(self, n, p, size=None):
        return variates(self._source, "negative_binomial", size, n, p)

    def noncentral_chisquare(self, df, nonc, size=None):
        return variates(self._source, "noncentral_chisquare", size, df, nonc)

    def noncentral_f(self, dfnum, dfden, nonc, size=None):
        return variates(self._source, "noncentral_f", size, dfnum, dfden, nonc)

    def normal(self, loc=0.0, scale=1.0, size=None):
        return variates(self._source, "normal", size, loc, scale)

    def pareto(self, a, size=None):
        return variates(self._source, "pareto", size, a)

    def poisson(self, lam=1.0, size=None):
        return variates(self._source, "poisson", size, lam)

    def power(self, a, size=None):
        return variates(self._source, "power", size, a)

    def rayleigh(self, scale=1.0, size=None):
        return variates(self._source, "rayleigh", size, scale)

    def standard_cauchy(self, size=None):
        return variates(self._source, "standard_cauchy", size)

    def standard_t(self, df, size=None):
        return variates(self._source, "standard_t", size, df)

    def triangular(self, left, mode, right, size=None):
        return variates(self._source, "triangular", size, left, mode, right)

    def vonmises(self, mu, kappa, size=None):
        return variates(self._source, "vonmises", size, mu, kappa)

    def wald(self, mean, scale, size=None):
        return variates(self._source, "wald", size, mean, scale)

    def weibull(self, a, size=None):
        return variates(self._source, "weibull", size, a)

    def zipf(self, a, size=None):
        return variates(self._source, "zipf", size, a)


_TYPE = types._Struct(Generator, (types.Integer("int64", True), types.uint8[::1]))


@implements(np.random.default_rng)
def default_rng(seed=None):
    return seed if isinstance(seed, Generator) else ask_python(np.random.default_rng, _TYPE, seed)

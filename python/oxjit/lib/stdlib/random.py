"""The standard library's `random`, with CPython's stream."""

import random

import numpy as np

from oxjit._frontend.primitives import apply, differentiation, refuse, runtime
from oxjit.lib._changes import change, held
from oxjit.lib._register import implements
from oxjit.lib.numpy.random import _sampling
from oxjit.lib.numpy.random._reparameterised import root


def _float(routine, *args):
    return float(runtime(routine, np.float64, *args))


def _up_to(most):
    return int(runtime("oxjit_python_interval", np.int64, np.uint64(most), apply("leading_zeros", np.uint64(most + 1))))


def _integer(value):
    if value.dtype.kind not in "biu":
        refuse("this function of `random` takes integers", "convert it with `int(...)`", value)
    return int(value)


@implements(random.seed)
def seed(a=None):
    if a is None:
        runtime("oxjit_random_forget_seed", None, True)
        return
    if a.dtype.kind == "f" and a != int(a):
        raise ValueError(f"a seed must be a whole number, not {a}")
    runtime("oxjit_python_seed", None, np.uint64(a if a.dtype.kind == "u" else abs(int(a))))


@implements(random.random)
def unit():
    return _float("oxjit_python_random")


@implements(random.getrandbits)
def getrandbits(k):
    if _integer(k) < 0:
        raise ValueError(f"the number of bits must not be negative, but is {k}")
    if k > 64:
        raise OverflowError(f"compiled code has integers of at most 64 bits, not {k}")
    return runtime("oxjit_python_bits", np.uint64, np.uint64(k))


@implements(random.randrange)
def randrange(start, stop=None, step=1):
    if stop is None:
        return randrange(0, start, step)
    start, stop, step = _integer(start), _integer(stop), _integer(step)
    if step == 0 or (start >= stop if step > 0 else start <= stop):
        raise ValueError(f"empty range in randrange({start}, {stop}, {step})")
    distance = np.uint64(stop - start - 1 if step > 0 else start - stop - 1)
    return start + step * _up_to(distance // np.uint64(abs(step)))


@implements(random.randint)
def randint(a, b):
    a, b = _integer(a), _integer(b)
    if a > b:
        raise ValueError(f"empty range in randint({a}, {b})")
    return a + _up_to(b - a)


@implements(random.choice)
def choice(seq):
    if len(seq) == 0:
        raise IndexError("cannot choose from an empty sequence")
    return seq[_up_to(len(seq) - 1)]


@implements(random.shuffle)
def shuffle(x):
    _sampling.shuffle_by(x, _up_to)


@implements(random.uniform)
def uniform(a, b):
    return a + (b - a) * unit()


@implements(random.triangular)
def triangular(low=0.0, high=1.0, mode=None):
    u, low, high = unit(), float(low), float(high)
    if mode is not None and low == high:
        return low
    peak = 0.5 if mode is None else (mode - low) / (high - low)
    if u > peak:
        u, peak, low, high = 1.0 - u, 1.0 - peak, high, low
    return float(low + (high - low) * apply("sqrt", np.float64(u * peak)))


@implements(random.gauss)
def gauss(mu=0.0, sigma=1.0):
    return mu + _float("oxjit_python_gauss") * sigma


@implements(random.normalvariate)
def normalvariate(mu=0.0, sigma=1.0):
    return mu + _float("oxjit_python_normal") * sigma


@implements(random.lognormvariate)
def lognormvariate(mu, sigma):
    if differentiation() != "":
        return float(np.exp(normalvariate(mu, sigma)))
    return _float("oxjit_python_lognormal", float(mu), float(sigma))


def _divisor(value):
    if value == 0:
        raise ZeroDivisionError("float division by zero")
    return float(value)


@implements(random.expovariate)
def expovariate(lambd=1.0):
    return _float("oxjit_python_exponential") / _divisor(lambd)


def _root_of_draw(routine, sign, degree):
    """The routine takes the power to which it raises its draw."""
    degree = _divisor(degree)
    if differentiation() != "":
        return float(root(_float(routine, sign / held(degree)), degree))
    return _float(routine, sign / degree)


@implements(random.paretovariate)
def paretovariate(alpha):
    return _root_of_draw("oxjit_python_pareto", -1.0, alpha)


@implements(random.weibullvariate)
def weibullvariate(alpha, beta):
    return alpha * _root_of_draw("oxjit_python_weibull", 1.0, beta)


@implements(random.gammavariate)
def gammavariate(alpha, beta):
    if alpha <= 0 or beta <= 0:
        raise ValueError(f"`alpha` and `beta` must be > 0, not {alpha} and {beta}")
    return _float("oxjit_python_gamma", float(alpha)) * beta


@implements(random.betavariate)
def betavariate(alpha, beta):
    first = gammavariate(alpha, 1.0)
    return first / (first + gammavariate(beta, 1.0)) if first else 0.0


@implements(random.vonmisesvariate)
def vonmisesvariate(mu, kappa):
    if differentiation() != "":
        return _float("oxjit_python_von_mises", held(float(mu)), float(kappa)) + float(change(float(mu)))
    return _float("oxjit_python_von_mises", float(mu), float(kappa))

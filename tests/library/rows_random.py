"""Each row seeds the stream and ends with one more draw, which shows that it used as much as the original."""

import random

import numpy as np
from table import Row

from samples import INTEGERS, layouts, read_only, sample

V, M = sample(9), sample((5, 3))
P = np.array([0.3, 0.0, 0.05, 0.25, 0.1, 0.1, 0.0, 0.15, 0.05])
#: Parameters that reach each algorithm, and then some that are refused.
DISTRIBUTIONS = {
    "beta": [(0.5, 0.7), (2.0, 0.5), (1e-4, 1e-4), (0.0, 1.0)],
    "binomial": [(10, 0.3), (10, 0.9), (0, 0.5), (5, 0.0), (5, 1.0), (100, 0.45), (10**5, 0.6), (-1, 0.5), (5, np.nan)],
    "chisquare": [(0.5,), (7.0,), (0.0,)],
    "exponential": [(2.5,), (0.0,), (np.nan,), (-1.0,)],
    "f": [(3.0, 5.5), (0.0, 1.0)],
    "gamma": [(0.3, 2.0), (1.0, 1.5), (9.0, 0.5), (0.0, 1.0), (np.nan, 1.0), (-1.0, 1.0)],
    "geometric": [(0.01,), (0.5,), (1.0,), (0.0,)],
    "gumbel": [(1.0, 2.0), (0.0, -1.0)],
    "hypergeometric": [
        (7, 9, 5),
        (9, 2, 10),
        (0, 4, 2),
        (90, 40, 30),
        (40, 900, 800),
        (9, 9, 18),
        (3, 3, 7),
        (3, 3, 0),
    ],
    "laplace": [(1.0, 2.0), (0.0, -1.0)],
    "logistic": [(1.0, 2.0), (0.0, -1.0)],
    "lognormal": [(1.0, 0.5), (0.0, -1.0)],
    "logseries": [(0.2,), (0.99,), (0.0,), (1.0,)],
    "negative_binomial": [(3.5, 0.4), (50.0, 0.1), (2.0, 1.0), (0.0, 0.5)],
    "noncentral_chisquare": [(3.0, 2.0), (0.5, 30.0), (2.0, 0.0), (1.0, -1.0)],
    "noncentral_f": [(3.0, 5.0, 2.0), (0.0, 1.0, 1.0)],
    "normal": [(1.0, 2.0), (0.0, -1.0)],
    "pareto": [(3.0,), (0.0,)],
    "poisson": [(0.0,), (3.0,), (10.0,), (1e4,), (-1.0,), (np.nan,), (1e19,)],
    "power": [(3.0,), (0.0,)],
    "rayleigh": [(2.0,), (-1.0,)],
    "standard_cauchy": [()],
    "standard_exponential": [()],
    "standard_gamma": [(0.5,), (2.0,), (-1.0,)],
    "standard_normal": [()],
    "standard_t": [(4.0,), (0.0,)],
    "triangular": [(0.0, 1.0, 5.0), (0.0, 0.0, 1.0), (1.0, 0.0, 2.0), (1.0, 1.0, 1.0)],
    "uniform": [(-1.0, 3.0), (3.0, -1.0), (0.0, np.inf)],
    "vonmises": [(1.0, 2.0), (-3.0, 1e-6), (0.0, 0.0), (0.0, 1e7), (0.0, np.nan), (0.0, -1.0)],
    "wald": [(1.0, 2.0), (0.0, 1.0)],
    "weibull": [(1.5,), (0.0,), (-1.0,)],
    "zipf": [(1.1,), (3.0,), (1.0,)],
}
VARIATES = {
    "betavariate": [(0.5, 3.0), (0.0, 1.0)],
    "expovariate": [(2.0,), (0.0,)],
    "gammavariate": [(0.4, 2.0), (1.0, 3.0), (5.0, 0.5), (1.0, 0.0)],
    "gauss": [(1.0, 2.0)],
    "getrandbits": [(0,), (1,), (32,), (33,), (63,), (-1,)],
    "lognormvariate": [(1.0, 0.5)],
    "normalvariate": [(1.0, 2.0)],
    "paretovariate": [(3.0,)],
    "randint": [(1, 6), (4, 4), (0, 7), (-(2**63), 2**63 - 1), (2, 1)],
    "randrange": [(10,), (0,), (5, 2**40), (0, 100, 7), (50, -50, -9), (0, 5, 0), (0, 5, -1)],
    "triangular": [(), (1.0, 5.0, 2.0), (1.0, 1.0, 1.0)],
    "uniform": [(1, 5), (2.0, -1.0)],
    "vonmisesvariate": [(1.0, 4.0), (0.0, 0.0)],
    "weibullvariate": [(2.0, 1.5)],
}


# From NumPy 2.5, `multinomial` also uses up a draw where it has no trials left or an outcome has no chance.
TRIALS, CHANCES = ((0, 3, 900, -1), P) if np.lib.NumpyVersion(np.__version__) < "2.5.0" else ((900, -1), P[P > 0])


def numpy_row(draw, inputs, **options):
    def numpy_stream(*args):
        np.random.seed(7)
        return draw(*args), np.random.random()

    return Row(numpy_stream, inputs, **options)


def distribution_row(name):
    function = getattr(np.random, name)
    return numpy_row(lambda *args: (function(*args), function(*args, 3000)), DISTRIBUTIONS[name])


def variate_row(name):
    function = getattr(random, name)

    def python_stream(*args):
        random.seed(7)
        return np.array([float(function(*args)) for _ in range(700)]), random.random()

    return Row(python_stream, VARIATES[name])


def integer_row(dtype):
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    bounds = [(0, 1), (0, 2), (least // 2, most // 3 + 1), (least, min(most + 1, 2**63 - 1)), (-1, 300), (2, 2)]
    return numpy_row(lambda a, b: (np.random.randint(a, b, dtype=dtype), np.random.randint(a, b, 99, dtype)), bounds)


def numpy_seeded(seed):
    np.random.seed(seed)
    first = np.random.randn()
    np.random.seed(seed)
    return first, np.random.randn(), np.random.rand(700)


def python_seeded(seed):
    random.seed(seed)
    first = random.gauss(0, 1)
    random.seed(seed)
    return first, random.gauss(0, 1), random.random()


def python_sequences(a):
    random.seed(1)
    items = [1, 2, 3, 4, 5]
    random.shuffle(a)
    random.shuffle(items)
    return np.array(items), random.choice(items), random.choice((1, 2, 3)), random.choice(a)


ROWS = [
    *map(distribution_row, DISTRIBUTIONS),
    *map(variate_row, VARIATES),
    *map(integer_row, (np.dtype(bool), *INTEGERS)),
    Row(numpy_seeded, [0, 2**32 - 1, np.array([1, 2, 3]), np.arange(700), ((4, 5),), -1, 2**32, np.arange(0)]),
    Row(python_seeded, [0, -5, 2**32, 2**63 - 1, 3.0]),
    Row(python_sequences, [V, V[:1], V[:0]]),
    numpy_row(lambda: (np.random.rand(), np.random.rand(2, 3), np.random.randn(), np.random.randn(3, 1)), [()]),
    numpy_row(lambda n: (np.random.random_sample(n), np.random.ranf(n), np.random.sample(n)), [3, None, ((2, 0),), -1]),
    numpy_row(lambda a: a * np.random.normal(), [V.astype("f4")]),
    numpy_row(lambda a, b, n: np.random.normal(a, b, n), [(M, P[:3], None), (V, 2, (2, 9)), (V, 1, 4), (0, V, None)]),
    numpy_row(lambda a, b: (np.random.uniform(a, b), np.random.binomial(b, P)), [(V, 20), (1, np.arange(9))]),
    numpy_row(lambda a, b: np.random.randint(a, b), [(10, None), (0, 2**32), (0, 2**32 + 1), (-5, np.arange(9))]),
    numpy_row(
        lambda a: np.random.shuffle(a), [V, V[:0], M[:, :0], *layouts(M), read_only(V)], rejects={"argument-types": 1}
    ),
    numpy_row(lambda a: np.random.permutation(a), [9, 0, V, M, ((1, 2, 3),), 2.5], rejects={"argument-types": 1}),
    numpy_row(
        lambda a, n, k: np.random.choice(a, n, k),
        [(a, n, k) for a, n in [(9, None), (V, None), (V, (2, 3)), (V, (5, 2)), (0, 0), (0, 1)] for k in (True, False)],
    ),
    numpy_row(
        lambda a, n, k, p: np.random.choice(a, n, k, p),
        [(V, n, k, p) for n in (None, 6, 8) for k in (True, False) for p in (P, P[:8], P * 2, P + V - V.mean())],
    ),
    numpy_row(lambda a, n: np.random.dirichlet(a, n), [(P + 0.5, None), ((1, 2, 3), (2, 4)), (P, None)]),
    numpy_row(lambda k, p, n: np.random.multinomial(k, p, n), [(k, p, 50) for k in TRIALS for p in (CHANCES, P * 2)]),
]

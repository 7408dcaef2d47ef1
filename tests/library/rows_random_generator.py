"""Each call gets its own copy of the Generator, and ends with one more draw to show how far it advanced."""

import numpy as np
from rows_random import DISTRIBUTIONS, M, P, V
from table import Row

from samples import INTEGERS, layouts

RNG = np.random.default_rng(7)
OTHERS = [np.random.Generator(kind(7)) for kind in (np.random.MT19937, np.random.Philox, np.random.SFC64)]


def generator_row(draw, inputs, generators=(RNG,), **options):
    def generator_stream(rng, *args):
        return draw(rng, *args), rng.random()

    rows = [(rng, *(args if type(args) is tuple else (args,))) for args in inputs for rng in generators]
    return Row(generator_stream, rows, covers=("class:numpy.random.Generator",), **options)


def distribution_row(name):
    draw = eval(f"lambda rng, *args: (rng.{name}(*args), rng.{name}(*args, 200))")
    return generator_row(draw, DISTRIBUTIONS[name])


def integer_row(dtype):
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1))
    bounds = [(a, b, end) for a, b in [(0, 1), (least, most // 3), (least, most), (1, 1), (-1, 300)] for end in (0, 1)]
    return generator_row(
        lambda rng, a, b, end: (rng.integers(a, b, None, dtype, end), rng.integers(a, b, 99, dtype, end)), bounds
    )


def floats_row(dtype):
    return generator_row(
        lambda rng, n: (
            (rng.random(n, dtype), rng.standard_normal(n, dtype), rng.standard_gamma(0.5, n, dtype)),
            rng.standard_exponential(n, dtype),
        ),
        [None, ((2, 3),)],
    )


ROWS = [
    *map(distribution_row, DISTRIBUTIONS),
    *map(integer_row, (np.dtype(bool), *INTEGERS)),
    *map(floats_row, (np.float32, np.float64)),
    generator_row(lambda rng: (rng.integers(6), rng.normal(size=3), rng.integers(0, 2**40, 3)), [()], OTHERS),
    generator_row(lambda rng, n: rng.standard_exponential(n, method="inv"), [None, 9]),
    generator_row(
        lambda rng, a: rng.random(out=a), [M, np.asfortranarray(M), M.astype("f4")], rejects={"argument-types": 1}
    ),
    generator_row(lambda rng, a: (rng.normal(a, P[:3]), rng.integers(1, np.arange(2, 9))), [M, V]),
    generator_row(lambda rng, a, k: rng.shuffle(a, k), [(a, k) for a in (V, *layouts(M)) for k in (0, 1)]),
    generator_row(lambda rng, a: (rng.permutation(a, axis=-1), rng.permutation(7)), [V, M]),
    generator_row(lambda rng, a, n: rng.choice(a, n, axis=-1), [(V, None), (M, None), (M, (2, 2)), (9, 4), (0, 1)]),
    generator_row(
        lambda rng, a, n, k: rng.choice(a, n, False, shuffle=k),
        [(a, n, k) for a, n in [(9, 9), (50, 20), (20_000, 500), (20_000, 20_000), (3, 4)] for k in (True, False)],
    ),
    generator_row(lambda rng, a: rng.dirichlet(a, 3), [P, P / 100, np.array([0.01, 0.02, 0, 0]), -P]),
    generator_row(lambda rng, k: (rng.choice(V, 6, k, P), rng.multinomial(50, P, 4)), [True, False]),
]

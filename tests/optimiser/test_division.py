"""A vector loop divides by an unchanging number through its reciprocal. Every bit must be the divider's."""

import itertools
import random
import warnings

import numpy as np
import pytest

from oxjit import njit, vectorize

FLOATS = [np.float32, np.float64]


@njit
def divided(dividends, divisor):
    return dividends / divisor


def assert_same_bits(dividends, divisor):
    with np.errstate(all="ignore"):
        got, want = divided(dividends, divisor), dividends / divisor
    np.testing.assert_array_equal(got, want, strict=True)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("kind", FLOATS)
def test_quotients_next_to_a_midpoint(kind):
    rng, digits = random.Random(0), np.finfo(kind).nmant + 1
    odd = [rng.randrange(1 << digits - 1, 1 << digits) | 1 for _ in range(300)]
    for divisor in [*odd, *range(2**digits - 1, 2**digits - 100, -2)]:
        # `dividend * 2**shift - divisor * midpoint` is a small odd number.
        dividends = [
            (divisor * (-error * pow(divisor, -1, 1 << shift) % (1 << shift) | 1 << digits) + error) >> shift
            for shift, error in itertools.product((digits, digits + 1), range(-31, 32, 2))
        ]
        assert_same_bits(np.array(dividends, kind), kind(divisor / 2**digits))


@pytest.mark.parametrize("kind", FLOATS)
def test_every_magnitude_and_special_value(kind):
    rng, info = np.random.default_rng(0), np.finfo(kind)
    exponents = np.linspace(info.minexp - info.nmant, info.maxexp - 1, 150).astype(int)
    values = np.ldexp(rng.uniform(1, 2, exponents.size) * rng.choice([-1, 1], exponents.size), exponents).astype(kind)
    values = np.append(values, np.array([0.0, -0.0, np.inf, -np.inf, np.nan, info.max], kind))
    for divisor in values:
        # One extreme lane sends its whole vector to the divider, so each value also gets vectors of its own.
        assert_same_bits(np.append(np.repeat(values, 64), values), divisor)
        assert_same_bits(np.arange(-128, 128, dtype=np.int8), divisor)


def test_a_ufunc_warns_as_numpy_does():
    def warnings_of(divide, *args):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            divide(*args)
        return {str(warning.message).split()[0] for warning in caught}

    ours = vectorize(lambda x, y: x / y)
    for dividend, divisor in itertools.product([0.0, 1.0, 1e300, np.inf, np.nan], [0.0, 3.0, 1e-300, np.inf]):
        args = np.full(256, dividend), divisor
        assert warnings_of(ours, *args) == warnings_of(np.divide, *args), (dividend, divisor)

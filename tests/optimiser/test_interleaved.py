"""Loops over every second, third or fourth element, which move whole vectors and shuffle them."""

import numpy as np
import pytest

from oracle import assert_same
from oxjit import njit


@pytest.mark.parametrize("period", [2, 3, 4])
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4", "f8"])
def test_only_the_chosen_elements_move(dtype, period):
    def shuffle(a, out):
        picked = a[::period].copy()
        out[period - 1 :: period] = picked[: len(a) // period]
        return picked, out

    compiled, rng = njit(shuffle), np.random.default_rng(0)
    for length in (0, 1, 63 * period + 1, 64 * period, 1000):
        a, out = rng.integers(0, 2 if dtype == "?" else 100, (2, length)).astype(dtype)
        assert_same(compiled(a, out.copy()), shuffle(a, out.copy()))


@pytest.mark.parametrize("columns", [(2, 1, 0), (0, 2, 2), (1, 0, 1), (0, 1, 3), (3, 1, 2)])
@pytest.mark.parametrize("dtype", ["?", "u1", "f8"])
@pytest.mark.parametrize("width", [3, 4])
def test_stores_to_several_channels_keep_their_order(columns, dtype, width):
    first, second, third = columns

    def paint(red, green, blue):
        out = np.zeros(width * len(red) + 1, red.dtype)
        for i in range(len(red)):
            out[width * i + first] = red[i]
            out[width * i + second] = green[i]
            out[width * i + third] = blue[i]
        return out

    planes = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (3, 300)).astype(dtype)
    assert_same(njit(paint)(*planes), paint(*planes))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_numbers_in_place(dtype):
    def step(z):
        z *= z.conj() + 1j
        return z, z.imag > 3

    z = (np.arange(333) % 7 + 1j * (np.arange(333) % 5)).astype(dtype)
    assert_same(njit(step)(z.copy()), step(z.copy()))

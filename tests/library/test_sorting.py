"""Sorting and selection at the lengths where their method changes. rows_sorting.py has the arguments that they take."""

import numpy as np
import pytest

from oxjit import njit

LENGTHS = [1, 2, 3, 7, 8, 9, 16, 17, 31, 33, 64, 65, 100, 128, 129, 255, 256, 257, 1000, 4096, 20_011]


def vectors(dtype):
    rng = np.random.default_rng(0)
    for n in LENGTHS:
        any_bits = np.frombuffer(rng.bytes(n * dtype.itemsize), dtype).copy()
        near = rng.integers(0, 100, n).astype(dtype)
        yield from (any_bits, near, np.sort(near), np.sort(near)[::-1].copy(), near * (rng.random(n) < 0.1))
        if dtype.kind == "f":
            yield rng.choice(np.array([-np.inf, -0.0, 0.0, 1, np.inf, np.nan, -np.nan], dtype), n)
            # These differ only in the bits that an argsort first drops.
            yield np.where(near < 5, -1e30, 1 + near * np.finfo(dtype).eps).astype(dtype)
        else:
            yield rng.choice(np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype), n)


@njit
def arranged(x, rank):
    spaced = np.repeat(x, 2)[::2]
    order = np.argsort(spaced)
    spaced.sort()
    return np.sort(x), spaced, np.argsort(x), order, np.partition(x, rank), np.argpartition(x, rank)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u8", "i4", "i2", "u1"])
def test_orders_are_numpys(dtype):
    for number, x in enumerate(vectors(np.dtype(dtype))):
        rank, stable = (0, len(x) - 1, len(x) // 3)[number % 3], np.argsort(x, kind="stable")
        in_order, spaced, order, spaced_order, parted, parting = arranged(x, rank)
        np.testing.assert_array_equal([in_order, spaced], [x[stable]] * 2)
        np.testing.assert_array_equal([order, spaced_order], [stable] * 2)
        np.testing.assert_array_equal(np.sort(parting), np.arange(len(x)))
        for found in (parted, x[parting]):
            found[:rank].sort()
            found[rank + 1 :].sort()
            np.testing.assert_array_equal(found, x[stable])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_medians_and_quantiles_are_numpys(dtype):
    def middles(x):
        levels = np.array([0.0, 0.02, 0.7, 1.0])
        return np.median(x), np.nanmedian(x), np.nanmedian(x[::-1]), np.nanquantile(x, levels, method="lower")

    compiled = njit(middles)
    for x in vectors(np.dtype(dtype)):
        np.testing.assert_array_equal(np.hstack(compiled(x)), np.hstack(middles(x)))


def test_a_row_is_sorted_without_touching_its_neighbours():
    sort = njit(lambda rows: rows.sort())
    for n in LENGTHS[:-2]:
        table = np.random.default_rng(n).normal(size=(2, 3, n + 2))
        expected = table.copy()
        expected[..., 1:-1].sort()
        sort(table[..., 1:-1])
        np.testing.assert_array_equal(table, expected)

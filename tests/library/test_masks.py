"""Masks long enough to fill whole words of bits, at every density and size of element."""

import numpy as np
import pytest

from oracle import assert_same
from oxjit import njit, prange


def masks(length):
    rng = np.random.default_rng(length)
    yield from (rng.random(length) < density for density in (0, 0.02, 0.5, 0.98, 1))
    yield np.arange(length) // 150 % 2 == 1
    yield (rng.integers(0, 3, length, "u1") * 127).view(bool)


def through_a_mask(a, mask):
    stored, filled, placed, put = a.copy(), a.copy(), a.copy(), a.copy()
    stored[mask] = a[mask][::-1]
    filled[mask] = 7
    np.place(placed, mask, a[:3])
    np.putmask(put, mask, a[:5])
    return a[mask], a[::-1][mask], np.flatnonzero(mask), np.compress(mask, a), stored, filled, placed, put


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_vectors(dtype):
    compiled = njit(through_a_mask)
    for length in (0, 1, 63, 64, 65, 1000):
        a = (np.arange(length) % 251 * (1 + 2j if dtype == "c16" else 1)).astype(dtype)
        for mask in masks(length):
            assert_same(compiled(a, mask), through_a_mask(a, mask))


def over_several_axes(a, mask):
    stored = a.copy()
    stored[mask] = -a[mask]
    return a[mask], a.T[mask.T], np.nonzero(mask), np.nonzero((a * mask).T), np.argwhere(mask), stored


@pytest.mark.parametrize("shape", [(7, 49, 3), (1, 107, 1), (3, 0, 2), (2, 1, 161)])
def test_several_axes(shape):
    compiled, a = njit(over_several_axes), np.arange(np.prod(shape), dtype=float).reshape(shape)
    for mask in masks(a.size):
        assert_same(compiled(a, mask.reshape(shape)), over_several_axes(a, mask.reshape(shape)))


@pytest.mark.filterwarnings("error")
def test_threads_store_through_masks_that_do_not_meet():
    def by_label(values, labels):
        out, marks = np.zeros_like(values), np.zeros_like(labels)
        for label in prange(5):
            out[labels == label] = values[labels == label] * label
            marks[labels == label] = label + 1
        return out, marks

    values = np.arange(3000.0).reshape(30, 100)
    labels = np.random.default_rng(0).integers(0, 6, values.shape)
    assert_same(njit(by_label, parallel=True)(values, labels), by_label(values, labels))

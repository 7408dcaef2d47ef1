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


@pytest.mark.parametrize("dtype", ["?", "i2", "f8"])
def test_one_element_decides_any_and_all_wherever_it_is(dtype):
    compiled = njit(lambda a, b: (a.any(), b.all(), a.reshape(2, -1).T.any()))
    assert compiled(np.zeros(10_000, dtype), np.ones(10_000, dtype)) == (False, True, False)
    for position in (0, 63, 64, 191, 192, 8127, 8128, 9999):
        a = (np.arange(10_000) == position).astype(dtype)
        assert compiled(a, (a == 0).astype(dtype)) == (True, False, True)


@pytest.mark.parametrize("order", ["big", "little"])
def test_bits(order):
    def there_and_back(mask):
        packed = np.packbits(mask, bitorder=order)
        return packed, np.unpackbits(packed, bitorder=order), np.unpackbits(packed[None, ::2], 1, bitorder=order)

    compiled = njit(there_and_back)
    for length in (1, 63, 64, 1001):
        for mask in masks(length):
            assert_same(compiled(mask), there_and_back(mask))


@pytest.mark.parametrize("dtypes", [("i8", "i8"), ("u8", "u8"), ("i1", "u1"), ("u4", "i1"), ("?", "i8")])
def test_membership_at_the_ends_of_each_type(dtypes):
    compiled = njit(lambda sought, known: (np.isin(sought, known), np.isin(sought, known, invert=True)))
    ends = np.array([-(2**63), -(2**63) + 1, -129, -128, -2, -1, 0, 1, 2, 127, 128, 255, 2**63 - 2, 2**63 - 1])
    sought = np.tile(ends, 4).astype(dtypes[0])
    for chosen in (ends[:0], ends[:2], ends[4:8:2], ends[5:7], ends[-2:], ends[::13], ends):
        known = chosen.astype(dtypes[1])
        expected = np.array([value in known.tolist() for value in sought.tolist()])
        assert_same(compiled(sought, known), (expected, ~expected))

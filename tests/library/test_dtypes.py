"""Data as it arrives: 16-bit floats, other byte orders, and fixed-width strings."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

from oracle import agrees
from oxjit import TypingError, guvectorize, njit, vectorize

HALVES = pytest.mark.parametrize("half", [np.float16, bfloat16])


def assert_same_bits(got, want):
    assert got.dtype == want.dtype
    is_nan = np.isnan(want.astype(np.float32))
    assert np.array_equal(np.isnan(got.astype(np.float32)), is_nan)
    assert got[~is_nan].tobytes() == want[~is_nan].tobytes()


@HALVES
@pytest.mark.parametrize("fastmath", [False, True])
@np.errstate(all="ignore")
def test_every_value_and_every_tie_converts_exactly(half, fastmath):
    convert = njit(lambda a, dtype: a.astype(dtype), fastmath=fastmath)
    every = np.arange(2**16).astype(np.uint16).view(half)
    assert_same_bits(convert(every, np.float32), every.astype(np.float32))
    wide = every.astype(np.float64)
    ties = np.append((wide[1:] + wide[:-1]) / 2, [65519.9, 65520, 1e10, 1e300, 1e-300])
    for source in (np.float32, np.float64):
        near = ties.astype(source)
        near = np.concatenate((near, np.nextafter(near, 0), np.nextafter(near, np.inf), wide.astype(source)))
        assert_same_bits(convert(near, half), near.astype(half))


@HALVES
@np.errstate(all="ignore")
def test_each_operation_rounds(half):
    def arithmetic(a, b):
        c = a * b + a / b
        c[1:] -= a[:-1]
        c[0] = a[1] * b[2]
        return np.sqrt(np.abs(c)), np.maximum(a, b), -a * 2, np.where(a < b, a, b), np.sort(a), c[a > 0]

    a, b = np.random.default_rng(0).normal(size=(2, 1000)).astype(half)
    for got, want in zip(njit(arithmetic)(a, b), arithmetic(a, b), strict=True):
        assert_same_bits(got, want)


@HALVES
def test_sums_and_products_accumulate_widely(half):
    a = np.ones((3, 3000), half)
    total, mean, product, mixed = njit(lambda a: (a[0].sum(), a.mean(axis=1), a @ a.T, a * np.ones(1, np.float32)))(a)
    assert (total, mean.dtype, product.dtype, mixed.dtype) == (half(3000), half, half, np.float32)
    assert (mean == 1).all() and (product == half(3000)).all()


@HALVES
@np.errstate(all="ignore")
def test_scalars_limits_neighbours_and_work_in_place(half):
    def work(a, x, square):
        a.sort()
        square @= square
        return np.array([a.max(), a.min(), x, np.finfo(a.dtype).eps]), np.nextafter(a, x), np.nan_to_num(a / half(0))

    a, x, square = np.array([3, -2, 0, 0.5], half), half(0.5), np.ones((9, 9), half)
    limits, neighbours, finite = njit(work)(a, x, square)
    assert a.tolist() == [-2, 0, 0.5, 3] and (square == 9).all()
    assert limits.tolist() == [3, -2, 0.5, finfo(half).eps]
    assert_same_bits(neighbours, np.nextafter(a, x))
    assert finite.tolist() == [finfo(half).min, 0, finfo(half).max, finfo(half).max]


def test_float16_in_ufuncs_and_as_a_scalar():
    a = np.linspace(0, 1, 7, dtype=np.float16)
    assert_same_bits(vectorize(lambda x: x * x)(a), a * a)

    @guvectorize(["float16[:], float16, float16[:]"], "(n),()->(n)")
    def shift(row, by, out):
        out[:] = row + by

    assert_same_bits(shift(a, a[1]), a + a[1])
    assert njit(lambda x: (x + x, x.view(np.uint16), np.float16(0.1), str(x)))(a[1]) == (
        2 * a[1],
        0x3155,
        np.float16(0.1),
        "0.1666",
    )


def test_big_endian_arrays_are_read():
    image = np.arange(300, 312).astype(">u2").reshape(3, 4)
    table = np.array([(1.5, "ab")], [("flux", ">f4"), ("name", ">U2")])
    agrees(lambda image, table: (image.max(), image[::2].T * 1.5, table["flux"][0], table[0]["name"]), image, table)


def test_a_store_to_a_big_endian_array_is_not_lost():
    with pytest.raises(TypingError, match="byte order"):
        njit(lambda a: a.__iadd__(1) if False else np.add(a, 1, a))(np.ones(3, ">f8"))


NAMES = np.array(["oak", "ash", "", "birch", "ash", "é✓"])


def test_arrays_of_strings():
    def use(names, wanted):
        first = names[0]
        names[0] = "hornbeam"
        names[2:4] = names[4:]
        masks = names == wanted, names != names[::-1], names < "b", np.isin(names, ["ash", "yew"]), "ash" in names
        made = np.zeros((2, 2), "U3")
        made[0] = ("a", "bcde")
        ordered = np.sort(names), np.unique(names, return_inverse=True, return_counts=True), np.argsort(names[:2])
        return first, masks, made, ordered, [name.upper() for name in names], names[names > "b"], names.astype("U2")

    agrees(use, NAMES, "ash")
    agrees(lambda a: (a.astype(np.float64), a.reshape(2, 1).T.tolist()), np.array(["1.5", "-2e3"]))


def test_arrays_of_bytes_and_fields_of_text():
    def use(quotes):
        quotes[0]["ticker"] = b"LONGER"
        counts = {ticker: len(ticker) for ticker in quotes["ticker"]}
        return (
            quotes[1]["ticker"].decode(),
            counts[b"CDE"],
            quotes["price"][quotes["ticker"] == b"CDE"],
            quotes[1]["city"],
        )

    agrees(
        use,
        np.array([(b"AB", 1.0, "Oslo"), (b"CDE", 2.0, "Bern")], [("ticker", "S4"), ("price", "f8"), ("city", "U5")]),
    )


def test_records_by_title_and_by_view():
    frame = np.dtype([(("left channel", "left"), "i2"), ("right", "i2")])
    agrees(
        lambda a: (a.view(frame)[1]["left channel"], a.view(frame).view(np.int16), np.zeros(2, "i8,f4")),
        np.arange(4, dtype="i2"),
    )
    assert njit(lambda a: a[0])(np.array([(1, 2)], frame)).right == 2

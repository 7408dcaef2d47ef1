"""Records and times in ufuncs and in the functions that rearrange arrays."""

import numpy as np
import pytest
from test_records_and_times import same

from oxjit import TypingError, from_dtype, guvectorize, njit, types, vectorize

DATES = np.array([["2020-01-31", "NaT", "1969-12-31"], ["2024-02-29", "2001-01-01", "2020-01-31"]], "M8[D]")
SPANS = np.array([5, -3, 40], "m8[h]")
POINTS = np.array([(1, 0.5), (2, 1.5), (3, 2.5), (4, 3.5)], [("count", "i2"), ("x", "f8")]).reshape(2, 2)
HOURS, DAYS, POINT = types.NPTimedelta("h"), types.NPDatetime("D"), from_dtype(POINTS.dtype)


def later(date, span):
    return date + 2 * span


@pytest.mark.parametrize("target", ["cpu", "parallel"])
@pytest.mark.parametrize("signatures", [(), [types.NPDatetime("h")(DAYS, HOURS)]])
def test_vectorize_takes_times(signatures, target):
    ufunc, out = vectorize(signatures, target=target)(later), np.zeros((2, 3), "M8[h]")
    same(ufunc(DATES, SPANS), later(DATES, SPANS))
    same(ufunc(DATES[0, 0], SPANS[1]), later(DATES[0, 0], SPANS[1]))
    same(njit(lambda a, b: ufunc(a[:, :1], b))(DATES, SPANS), later(DATES[:, :1], SPANS))
    assert ufunc(DATES, SPANS, out=out) is out
    same(out, later(DATES, SPANS))
    with pytest.raises(ValueError, match="broadcast"):
        ufunc(DATES, SPANS[:2])


def test_a_declared_unit_takes_only_coarser_ones():
    ticks = vectorize([types.int64(HOURS)])(lambda span: int(span))
    same(ticks(np.array([2], "m8[D]")), np.array([48]))
    with pytest.raises(TypingError, match="no loop"):
        ticks(np.array([2], "m8[s]"))


@pytest.mark.parametrize("signatures", [(), [types.float64(POINT, types.float64)]])
def test_vectorize_takes_records(signatures):
    weighed = vectorize(signatures)(lambda point, scale: point.x * point["count"] * scale)
    same(weighed(POINTS.T, [1.0, 2.0]), (POINTS["x"] * POINTS["count"]).T * [1.0, 2.0])


def test_guvectorize_takes_times_and_records():
    def last(dates, span, out):
        out[0] = dates[-1] + span

    def total(points, out):
        out[0] = points.x.sum()

    declared = guvectorize([(DAYS[:], HOURS, types.NPDatetime("h")[:])], "(n),()->()")(last)
    same(declared(DATES, SPANS[0]), DATES[:, -1] + SPANS[0])
    same(guvectorize("(n),()->()")(last)(DATES, SPANS[:2], np.zeros(2, "M8[h]")), DATES[:, -1] + SPANS[:2])
    same(guvectorize([(POINT[:], types.float64[:])], "(n)->()")(total)(POINTS), POINTS["x"].sum(1))


def rearranged(a):
    copies = np.roll(a, 1, axis=1), a.take([2, 0]), a.repeat(2, 0), np.tile(a, 2), np.delete(a, 0, 1)
    joined = np.vstack((a, a[0])), np.stack([a[i] for i in range(len(a))], 1), np.append(a[0], a[1, 1])
    return copies, joined, np.full_like(a, a[0, 0]), np.array_equal(a, a), a.T.flat[1], isinstance(a, np.ndarray)


@pytest.mark.parametrize("array", [DATES, POINTS])
def test_rearranging(array):
    same(njit(rearranged)(array), rearranged(array))


def test_views_and_statistics_of_times():
    def use(t, d):
        views = np.flip(t, axis=1), t.transpose(), np.expand_dims(d, 0), np.atleast_2d(d)
        found = np.isin(t, t[0]), np.clip(t, t[1, 1], t[0, 0]), np.partition(t[0], 1)[1], np.nonzero(d)
        return (
            views,
            found,
            np.median(d),
            np.median(d[:2]),
            np.ptp(d),
            np.ones_like(d),
            np.arange(t[1, 1], t[0, 0], 99 * d[2]),
        )

    same(njit(use)(DATES, SPANS), use(DATES, SPANS))

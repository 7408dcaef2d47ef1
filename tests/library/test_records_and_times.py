"""Structured arrays, datetime64 and timedelta64, against NumPy."""

import numpy as np
import pytest

from oxjit import TypingError, from_dtype, njit, typeof, types

FIELDS = [("flag", "u1"), ("x", "f8"), ("grid", "i2", (2, 3)), ("at", "M8[s]"), ("inner", [("z", "c8")])]


def same(got, want):
    if isinstance(want, tuple):
        for pair in zip(got, want, strict=True):
            same(*pair)
        return
    if np.asarray(want).dtype.kind in "mMV" or isinstance(want, np.ndarray):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(got, want)


def records(align):
    made = np.zeros(6, np.dtype(FIELDS, align=align))
    made["x"], made["grid"], made["at"] = np.arange(6) / 2, np.arange(36).reshape(6, 2, 3), np.arange(6)
    return made


def use_records(a):
    for i, record in enumerate(a):
        record["flag"] = i
        record["grid"][1, 2] += 100
        a[i]["inner"]["z"] = record["x"] * 1j
    a["x"] *= 2
    a[0] = a[-1]
    made = np.zeros(3, a.dtype)
    made[1:] = a[:2]
    picked = a[a["x"] > 1], a[np.array([1, 0])], np.concatenate((a, made)), a.reshape(-1, 1).T.copy()
    return a["grid"].sum(), a[1]["at"], a[1], made, picked, a.shape, a == a[0], a[1] == a[0]


@pytest.mark.parametrize(("align", "step"), [(False, 1), (True, -2)])
def test_records(align, step):
    ours, theirs = records(align), records(align)
    same(njit(use_records)(ours[::step]), use_records(theirs[::step]))
    same(ours, theirs)


POINT = np.dtype([("x", "f8"), ("n", "i4")])
POINTS = np.array([(1.5, 2)], POINT)


def test_fields_as_attributes_and_signatures():
    @njit(types.float64(from_dtype(POINT)[:], from_dtype(POINT)))
    def use(points, point):
        point.n += 1
        points[1].x = POINTS[0].x
        points[2] = (4.0, 5)
        return points.x.sum() + np.empty(2, POINT).size

    points = np.zeros(3, POINT).view(np.recarray)
    assert use(points, points[0]) == 7.5
    assert points.tolist() == [(0, 1), (1.5, 0), (4, 5)]
    assert typeof(POINTS) == from_dtype(POINT)[::1]


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda a: a[0].y, "no field `y`"), (lambda a: a + 1, "cannot take"), (lambda a: a[0, 0], "indices")],
)
def test_mistakes_with_records(function, message):
    with pytest.raises(TypingError, match=message):
        njit(function)(POINTS)


DATES = np.array(["2020-02-29", "1969-12-31", "NaT", "1600-03-01"], "M8[D]")
SPANS = np.array([-7, "NaT", 0, 90], "m8[h]")


def arithmetic(t, d):
    sums = t + d, t - t[::-1], d + 1, -d, abs(d), d * 2, 1.5 * d, d / 2, d // -2, d / 0.3
    ratios = d / d[0], d // d[0], d % d[3], t[0] - d[0], d[0] / d[3]
    return sums, ratios, t < t[0] + d, t != t, d == d, np.isnat(t), np.maximum(t, t[1]), np.fmin(d, d[0])


def reductions(t, d):
    extremes = t.max(), t[:2].min(), t[:2].max(), np.argmax(t), max(t[0], t[1])
    ordered = np.sort(t), np.argsort(t), np.searchsorted(np.sort(t), t[0]), np.diff(t)
    return extremes, ordered, d.sum(), d[2:].mean(), np.cumsum(d), np.where(d > d[0], t, t[0])


def making(t, d):
    made = np.zeros(3, "M8[s]")
    made[0], made[1] = t[0], np.datetime64("2001-02-03T04")
    made += np.timedelta64(len(t), "m")
    return made, t.view(np.int64), np.arange(2).astype("m8[s]"), np.array([t[0], t[1]]), np.full(2, d[0])


@pytest.mark.parametrize("function", [arithmetic, reductions, making])
def test_times(function):
    with np.errstate(all="ignore"):
        same(njit(function)(DATES, SPANS), function(DATES, SPANS))


def test_units_follow_the_calendar():
    def convert(t):
        months = t.astype("M8[M]")
        return months, t.astype("M8[Y]").astype("M8[h]"), months.astype("M8[D]"), t.astype("M8[W]"), t - months

    days = np.arange(-200_000, 200_000, 7).astype("M8[D]")
    same(njit(convert)(days), convert(days))


def test_two_dates_cannot_be_added():
    with pytest.raises(TypingError, match="cannot take datetime64"):
        njit(lambda t: t + t)(DATES)

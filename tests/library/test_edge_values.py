"""Views, 0-d arrays, NaN and large integers in the library, against NumPy and CPython."""

import math
import random

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

from oxjit import njit, vectorize

RECORDS = np.array([(1, 2.5), (3, 4.5)], [("id", "i4"), ("level", "f8")])
LARGE = np.uint64(2**63 + 5)


@pytest.mark.parametrize("view", [lambda a: np.broadcast_to(a, a.shape), lambda a: as_strided(a, writeable=False)])
def test_a_read_only_view_of_a_whole_argument(view):
    values = np.arange(3.0)
    got = njit(view)(values)
    assert np.shares_memory(got, values)
    assert not got.flags.writeable


@pytest.mark.parametrize(
    "edges", [[0, np.nan], [np.nan, 0], [0, 1, np.nan], [0, 0, 1], [2, 2, 1], [np.nan], [1, 1], [], [0, 2, 1]]
)
@pytest.mark.parametrize("right", [False, True])
def test_digitize_finds_the_direction_as_numpy_does(edges, right):
    values, edges = np.array([-3, 0, 1, 1.5, np.nan]), np.array(edges, float)
    compiled = njit(lambda x, bins, right: np.digitize(x, bins, right))
    if edges.tolist() == [0, 2, 1]:
        pytest.raises(ValueError, compiled, values, edges, right)
    else:
        assert_array_equal(compiled(values, edges, right), np.digitize(values, edges, right), strict=True)


def test_where_on_scalars_is_an_array_that_serves_as_a_number():
    def rectify(x):
        return np.where(x > 0, x, 0.0)

    def total(values):
        last, out = 0.0, np.empty(len(values))
        for i in range(len(values)):
            out[i] = np.where(values[i] > 0, values[i], 0.0)
            last += math.sqrt(np.where(values[i] > 0, values[i], 0.0))
        return out.sum() + last

    got, values = njit(rectify)(2.5), np.array([-1.0, 4.0])
    assert (type(got), got.shape, got) == (np.ndarray, (), 2.5)
    assert njit("f8(f8)")(rectify)(-1.0) == 0
    assert njit(total)(values) == total(values)
    for signatures in ([], ["f8(f8)"]):
        for kernel in (rectify, lambda x: 4.0 if x > 3 else rectify(x)):
            ufunc = vectorize(signatures)(kernel)
            assert ufunc(values).tolist() == njit(lambda a: ufunc(a))(values).tolist() == [0, 4]  # noqa: B023
    assert njit(total)._plan(values).allocations == 1


@pytest.mark.parametrize("element", [RECORDS[1], np.timedelta64(90, "s"), np.datetime64("NaT", "D")])
def test_a_record_or_a_time_is_an_array_of_no_dimensions(element):
    def arrays(x):
        return np.zeros_like(x), np.full_like(x, x), np.asarray(x), np.array(x), np.copy(x), np.ravel(x)

    def facts(x):
        return np.isscalar(x), np.shape(x), np.ndim(x), np.size(x), np.empty_like(x).shape

    for got, want in zip(njit(arrays)(element), arrays(element), strict=True):
        assert_array_equal(got, want, strict=True)
    assert njit(facts)(element) == facts(element)


def test_rounding_integers_is_exact():
    compiled, rng = njit(lambda n, digits: round(n, digits)), random.Random(0)
    numbers = [rng.randrange(-(2**62), 2**62) for _ in range(50)] + [0, 5, 15, 25, -25, 2500, -3500]
    for n in numbers:
        for digits in (2, 0, -1, -2, -3, -17, -19, -25):
            assert compiled(n, digits) == round(n, digits)
    assert compiled(LARGE, -2) == round(int(LARGE), -2)
    assert compiled(2.5, -400) == 0


def test_large_unsigned_values():
    def function(n, values):
        return math.isqrt(n), math.gcd(n, 3), math.gcd(n, 26, -13), round(n), values.item(0), values.tolist()

    for n in (LARGE, np.uint64(2**64 - 1)):
        assert njit(function)(n, np.array([n])) == function(int(n), np.array([n]))
        assert njit(lambda n: math.floor(n))(n) == n


@pytest.mark.parametrize(
    "bounds",
    [
        (LARGE, LARGE + np.uint64(3), 1),
        (LARGE, np.uint64(0), -(2**62)),
        (np.uint64(3), np.uint64(2**64 - 1), LARGE),
        (np.uint64(2), -1, -1),
        (LARGE, 5, 1),
        (-(2**62), np.uint64(2**63), 2**62),
    ],
)
def test_arange_past_what_an_int64_holds(bounds):
    assert njit(lambda a, b, c: np.arange(a, b, c))(*bounds).tolist() == list(range(*bounds))


def test_arange_whose_elements_do_not_fit():
    assert njit(lambda n: np.arange(0, n, 2**62, np.uint64))(LARGE).tolist() == [0, 2**62, 2**63]
    for bounds in [(0, LARGE, 2**62), (np.uint64(1), -3, -1), (-(2**63), LARGE, 2**62)]:
        with pytest.raises(OverflowError):
            njit(lambda a, b, c: np.arange(a, b, c))(*bounds)


def test_other_functions_that_give_arrays_of_no_dimensions():
    def function(v):
        return np.isin(v[0], v), np.tensordot(v, v, 1), np.i0(v[0])

    for got, want in zip(njit(function)(np.arange(3.0)), function(np.arange(3.0)), strict=True):
        assert type(got) is np.ndarray
        assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("options", [{"parallel": True}, {"target": "cuda"}])
@pytest.mark.filterwarnings("ignore:.*GPU")
def test_where_on_scalars_beside_parallel_loops(options):
    def function(v):
        scale = np.where(v.sum() > 0, 2.0, 3.0)
        return v * scale, scale

    scaled, scale = njit(**options)(function)(np.arange(3.0))
    assert (scaled.tolist(), scale) == ([0, 2, 4], 2)


@pytest.mark.parametrize("unit", [1, 1j])
def test_hermitian_reads_the_lower_triangle(unit):
    def function(a, hermitian):
        values = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
        return values, np.linalg.pinv(a, hermitian=True), np.linalg.matrix_rank(a * 0 + np.tri(2), hermitian=True)

    a = np.array([[2.0, 9], [3 * unit, 1]])
    for hermitian in (True, False):
        for got, want in zip(njit(function)(a, hermitian), function(a, hermitian), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-14)

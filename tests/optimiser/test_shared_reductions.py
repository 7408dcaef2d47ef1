"""Inner reductions that several iterations of a loop run as one. Results, errors and stores stay the interpreter's."""

import numpy as np
import pytest

from oracle import agrees
from oxjit import _native, njit, prange

RNG = np.random.default_rng(0)
TOGETHER = "4 iterations run as one"


def distances(a, b):
    out = np.empty((len(a), len(b)), a.dtype)
    for i in prange(len(a)):
        for j in range(len(b)):
            total = a.dtype.type(0)
            for k in range(a.shape[1]):
                total += abs(a[i, k] - b[j, k])
            out[i, j] = total
    return out


def nearest(a, b):
    best, at = np.inf, -1
    for j in range(len(b)):
        dot, size = 0.0, 1.0 + j
        for k in range(b.shape[1]):
            dot += float(a[0, k]) * b[j, k]
            size += b[j, k]
        if dot / size < best:
            best, at = dot / size, j
    return best, at


def carried_in(a, b):
    total = 0.0
    for j in range(len(b)):
        scale, total = total, 1.0
        for k in range(b.shape[1]):
            total += scale * a[0, k] * b[j, k]
    return total


def running_total(a, b):
    total = 0.0
    for j in range(len(b)):
        for k in range(b.shape[1]):
            total += a[0, k] * b[j, k]
    return total


def too_many_rows(a, b):
    out = np.empty(len(b) + 1)
    for j in range(len(out)):
        total = 0.0
        for k in range(b.shape[1]):
            total += a[0, k] * b[j, k]
        out[j] = total
    return out


def sweep(a, b):
    x = a[0].copy()
    for j in range(len(b)):
        total = 0.0
        for k in range(b.shape[1]):
            total += x[k] * b[j, k]
        x[j] = total
    return x


def one_product_short(a, b):
    out = np.zeros(6)
    for j in range(len(b)):
        total = 0.0
        for k in range(b.shape[1]):
            total += a[0, k] * b[j, k]
        out[j] = total
    return out


@pytest.mark.parametrize("function", [distances, nearest, one_product_short])
def test_independent_passes_run_together(function):
    a, b = RNG.random((2, 9, 20))
    assert TOGETHER in str(njit(function).explain(a, b))


@pytest.mark.parametrize(
    "function", [distances, nearest, carried_in, running_total, too_many_rows, sweep, one_product_short]
)
def test_any_number_of_passes_gives_the_same_bits(function):
    compiled = njit(function)
    for rows in range(11):
        for ours, theirs in [(0, 0), (1, 1), (37, 37), (5, 4), (4, 5)]:
            agrees(function, RNG.random((2, ours)), RNG.random((rows, theirs)), compiled=compiled, rtol=1e-17)


def test_integers_in_lanes_and_on_threads():
    a, b = RNG.integers(-99, 99, (2, 13, 70), np.int32)
    assert agrees(distances, a, b, parallel=True)


def test_regrouped_sums_do_not_depend_on_the_row():
    x = RNG.random((23, 100), np.float32)
    got = njit(distances, fastmath=True)(x, x)
    np.testing.assert_allclose(got, distances(x, x), rtol=1e-5)
    np.testing.assert_array_equal(got, got.T)


def test_a_fastmath_product_is_widened_across_its_columns():
    @njit(fastmath=True)
    def product(x, b):
        out = np.empty(b.shape[1])
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(len(b)):
                total += x[k] * b[k, j]
            out[j] = total
        return out

    x, b = RNG.random(30), RNG.random((30, 41))
    np.testing.assert_allclose(product(x, b), x @ b)
    # Loads in the inner loop need a mask, which the narrowest vectors lack.
    if _native.host_target()[2] > 128:
        assert "elements at a time" in str(product.explain(x, b)).partition("for k in")[0]

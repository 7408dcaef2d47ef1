"""Under `parallel=True`, plain loops take threads only where nothing else would show it."""

import math

import numpy as np
import pytest

from oracle import agrees
from oxjit import njit, prange

RNG = np.random.default_rng(0)
GRID = RNG.random((300, 260))


def elementwise(a):
    flat = a.ravel()
    out = np.empty_like(flat)
    for i in range(len(flat)):
        out[i] = math.sqrt(flat[i]) + 1
    return out


def stencil_in_time(a):
    u, v = a.copy(), a.copy()
    for _ in range(2):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        u, v = v, u
    return u


def row_sums(a):
    out = np.zeros(len(a))
    for i in range(len(a)):
        total = 0.0
        for j in range(a.shape[1]):
            total += a[i, j]
        out[i] = total
    return out


def count(a):
    found = 0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > 0.5:
                found += 1
    return found


def product(a):
    out = np.zeros((len(a), 9))
    for i in range(len(a)):
        for j in range(9):
            for k in range(40):
                out[i, j] += a[i, k] * a[k, j]
    return out


def float_sum(a):
    total = 0.0
    for x in a.ravel():
        total += x
    return total


def previous_row(a):
    for i in range(1, a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] += a[i - 1, j]


def histogram(a):
    counts = np.zeros(10, np.int64)
    for x in a.ravel():
        counts[int(x * 10)] += 1
    return counts


def leaves_early(a):
    for i in range(a.shape[0]):
        if a[i, 0] > 0.99:
            break
        for j in range(a.shape[1]):
            a[i, j] = 0.0


def has_threads(function):
    return "runs on threads" in str(njit(function, parallel=True).explain(GRID))


@pytest.mark.parametrize("function", [elementwise, stencil_in_time, row_sums, count, product])
def test_an_independent_loop_takes_threads(function):
    assert has_threads(function)
    assert "runs on threads" not in str(njit(function).explain(GRID))
    agrees(function, GRID, parallel=True, rtol=0)


@pytest.mark.parametrize("function", [float_sum, histogram, leaves_early])
def test_any_other_stays_in_order(function):
    assert not has_threads(function)
    agrees(function, GRID, parallel=True, rtol=0)


def test_a_dependence_that_only_the_test_finds():
    agrees(previous_row, GRID, parallel=True, rtol=0)


def shifted(out, a):
    for i in range(len(out)):
        out[i] = a[i] + 1


def test_overlapping_arguments_run_in_order():
    memory = np.zeros(400_001)
    njit(shifted, parallel=True)(memory[1:], memory[:-1])
    assert np.array_equal(memory, np.arange(400_001))


def test_an_error_leaves_later_elements_alone():
    agrees(shifted, np.zeros(400_000), np.ones(100_000), parallel=True)


def test_a_loop_around_a_prange_leaves_it_the_threads():
    def nested(a):
        for i in range(a.shape[0]):
            for j in prange(a.shape[1]):
                a[i, j] *= 2

    assert str(njit(nested, parallel=True).explain(GRID)).count("runs on threads") == 1

"""Loops that are widened although they have loops inside. Each gives the same bits as the interpreter."""

import math

import numpy as np
import pytest

from oxjit import _native, njit, prange

RNG = np.random.default_rng(0)


def escape_times(c, out):
    for i in prange(len(c)):
        x = y = 0.0
        for step in range(40):
            x, y = x * x - y * y + c[i], 2 * x * y + 0.3
            if x * x + y * y > 4:
                out[i] = step
                break
        else:
            out[i] = -1


def collatz(c, out):
    for i in prange(len(c)):
        n, steps = i + 1, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        out[i] = steps


def convolution(c, out):
    for i in prange(len(c) - 4):
        total = 0.0
        for k in range(5):
            total += c[i + k] * c[k]
        out[i] = total


def wrapping(c, out):
    for i in prange(len(c)):
        total = 0.0
        for k in range(5):
            total += c[i - k] / (1 + k)
        out[i] = total


def past_the_end(c, out):
    for i in range(len(c)):
        total = 0.0
        for k in range(5):
            total += c[i + k]
        out[i] = total


def triangle(c, out):
    for i in prange(len(c)):
        total = 0.0
        for j in range(i):
            if j != 3:
                total += math.sqrt(abs(c[i] - c[j]))
        out[i] = total


def product(c, out):
    matrix = c[: len(c) // 3 * 3].reshape(3, -1)
    for j in prange(matrix.shape[1]):
        total = 0.0
        for k in range(3):
            total += c[k] * matrix[k, j]
        out[j] = total


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("function", [escape_times, collatz, convolution, wrapping, triangle, product])
def test_results(function, parallel):
    compiled = njit(parallel=parallel)(function)
    for length in (5, 37, 300):
        c = RNG.uniform(-2, 0.6, length)
        got, want = np.zeros((2, length))
        compiled(c, got), function(c, want)
        np.testing.assert_array_equal(got, want)
    # One stores in its inner loop, and the other's lanes run out at different times, so its loads need a mask.
    if function is not escape_times and (function is not triangle or _native.host_target()[2] > 128):
        assert compiled._plan(c, got).vector_loops >= 1


def test_lanes_do_not_wait_for_each_others_divisions():
    @njit
    def primes(limit):
        count = 0
        for n in range(2, limit):
            divisor = 2
            while divisor * divisor <= n and n % divisor:
                divisor += 1
            count += divisor * divisor > n
        return count

    assert primes(1000) == 168
    assert primes._plan(1000).vector_loops == 0


def test_the_output_may_be_the_input():
    got = RNG.random(100)
    want = got.copy()
    njit(convolution)(got[:-1], got[1:]), convolution(want[:-1], want[1:])
    np.testing.assert_array_equal(got, want)


def test_an_error_comes_after_the_stores_before_it():
    c, (got, want) = RNG.random(45), np.zeros((2, 45))
    for function, out in ((njit(past_the_end), got), (past_the_end, want)):
        with pytest.raises(IndexError, match="index 45"):
            function(c, out)
    np.testing.assert_array_equal(got, want)


def test_int64_becomes_the_nearest_float64_in_every_lane():
    values = RNG.integers(-(2**63), 2**63 - 1, 200) >> RNG.integers(0, 64, 200)
    values[:5] = -(2**63), 2**63 - 1, 2**53 + 1, 0, -1
    np.testing.assert_array_equal(njit(lambda a: a.astype(np.float64))(values), values.astype(np.float64))

"""A variable that is read after its loop ties the loops around it together only where that loop is empty."""

import warnings

import numpy as np
import pytest

from oracle import agrees
from oxjit import njit, prange


def escape_times(n, limit):
    out = np.zeros((n, n), np.int32)
    for i in prange(n):
        for j in range(n):
            c, z = complex(3 * i / n - 2, 2 * j / n - 1), 0j
            for k in range(limit):  # noqa: B007
                z = z * z + c
                if abs(z) > 2:
                    break
            out[i, j] = k
    return out


def two_searches(n, limit):
    out, found, tried = np.zeros(n), -1.5, -1
    for i in prange(n):
        for step in range(limit):
            found = i / (step + 1)
            if found < 2:
                break
        for tried in range(limit - 1):
            if tried > i:
                break
        out[i] = found + tried
    return out


def sometimes_set(n, limit):
    out, found = np.zeros(n), -1
    for i in range(n):
        for step in range(limit):
            if (i + step) % 7 == 0:
                found = step
        out[i] = found
    return out, found


def used_afterwards(n, limit):
    last = total = 0
    for i in range(n):
        for last in range(limit):
            if last * last > i:
                break
        total += last
    return last, total


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("function", [escape_times, two_searches, sometimes_set, used_afterwards])
def test_any_number_of_trips(function, parallel):
    compiled = njit(function, parallel=parallel)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for n, limit in [(20, 9), (20, 1), (20, 0), (20, -3), (0, 4)]:
            agrees(function, n, limit, compiled=compiled)


@pytest.mark.parametrize("function", [escape_times, two_searches])
def test_the_loop_has_threads(function):
    assert "runs on threads" in str(njit(function, parallel=True).explain(4, 4))

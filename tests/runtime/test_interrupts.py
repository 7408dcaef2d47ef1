"""A signal handler that raises stops compiled code that would otherwise never end."""

import signal

import numpy as np
import pytest

from oxjit import _native, njit, prange, vectorize

FOREVER = 2**62


def counted(n):
    x = 0.3
    for _ in range(n):
        x = 3.9 * x * (1.0 - x)
    return x


def until(n):
    x = 0.3
    while x < n:
        x = 3.9 * x * (1.0 - x)
    return x


def over_arrays(n):
    a = np.ones(min(n, 5000))
    for _ in range(n):
        a = np.sqrt(a + 1)
    return a


def routines(n):
    a = np.arange(min(n, 5000.0))
    for _ in range(n):
        a = np.sort(-a)
    return a


@njit
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def threaded(n):
    total = 0.0
    for i in prange(64):
        total += counted(n - i)
    return total


def only_the_last_task(n):
    total = 0.0
    for i in prange(2):
        total += counted(n if i == 1 else min(n, 10**6))
    return total


@pytest.mark.parametrize(
    "function",
    [
        *map(njit, (counted, until, over_arrays, routines, lambda n: fibonacci(min(n, 200)))),
        njit(nogil=True)(counted),
        *map(njit(parallel=True), (threaded, only_the_last_task)),
        vectorize(counted),
    ],
)
def test_a_handler_stops_the_call(function):
    def stop(*_):
        raise TimeoutError("enough")

    first, live = function(0), _native.statistics()[1]
    previous = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with pytest.raises(TimeoutError, match="enough"):
            function(FOREVER)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert _native.statistics()[1] <= live
    np.testing.assert_array_equal(function(0), first)

"""A signal handler that raises stops compiled code that would otherwise never end."""

import signal

import numpy as np
import pytest

from oxjit import _native, float64, njit, prange, typed, vectorize
from oxjit.experimental import jitclass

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


def interrupted(call, in_handler=lambda: None):
    def stop(*_):
        in_handler()
        raise TimeoutError("enough")

    previous = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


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
    first, live = function(0), _native.statistics()[1]
    with pytest.raises(TimeoutError, match="enough"):
        interrupted(lambda: function(FOREVER))
    assert _native.statistics()[1] <= live
    np.testing.assert_array_equal(function(0), first)


@jitclass([("level", float64), ("row", float64[::1])])
class State:
    def __init__(self):
        self.level, self.row = 0.0, np.ones(9)


@njit
def borrows(n, rows, numbers, table, state):
    x = 0.3
    for _ in range(n):
        x = 3.9 * x * (1.0 - x) * rows[0][1] * numbers[0] * table[1] * state.row[2]
    return x


def in_the_middle_of(function, use):
    table = typed.Dict()
    table[1] = 1.0
    shared = typed.List([np.ones(9)]), typed.List([1.0]), table, State()
    function(0, *shared)
    interrupted(lambda: function(FOREVER, *shared), lambda: use(*shared))


CHANGES = [
    lambda rows, *_: rows.__setitem__(0, np.ones(1)),
    lambda rows, *_: rows.pop(),
    lambda rows, *_: rows.clear(),
    lambda _, numbers, *__: numbers.append(2.0),
    lambda _, numbers, *__: njit(lambda items: items.append(2.0))(numbers),
    lambda _, __, table, ___: table.__setitem__(2, 2.0),
    lambda *shared: setattr(shared[-1], "row", np.ones(1)),
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_handler_cannot_free_what_the_call_is_using(change):
    with pytest.raises(RuntimeError, match="signal handler has interrupted"):
        in_the_middle_of(borrows, change)
    takes_none = njit(counted)
    with pytest.raises(TimeoutError):
        in_the_middle_of(lambda n, *_: takes_none(n), change)


def test_a_handler_can_read_and_set_numbers():
    def use(rows, numbers, table, state):
        numbers[0] = state.level = rows[0].sum() + state.row[0] + len(table)
        assert numbers[0] == state.level == 11

    with pytest.raises(TimeoutError):
        in_the_middle_of(borrows, use)

"""Bits, prefetching and atomics as plain functions, and stand-ins for classes that are not plain."""

import warnings
from datetime import date

import numpy as np
import pytest

from oracle import agrees
from oxjit import TypingError, machine, njit, prange
from oxjit.extending import stands_for


@pytest.mark.parametrize("x", [0, -1, 40, np.uint8(129), np.int16(-8), np.uint64(2**63)])
def test_counts_of_bits(x):
    agrees(lambda x: (machine.popcount(x), machine.leading_zeros(x), machine.trailing_zeros(x)), x)


def test_known_counts_and_casts():
    run = njit(lambda x: (machine.popcount(x), machine.leading_zeros(x), machine.trailing_zeros(x)))
    assert run(np.uint8(40)) == (2, 2, 3)
    assert (
        njit(lambda x: machine.bitcast(x, np.uint32))(np.float32(1))
        == machine.bitcast(np.float32(1), "u4")
        == 127 << 23
    )
    with pytest.raises(TypingError, match="of the dtype's size"):
        njit(lambda x: machine.bitcast(x, np.uint32))(1.0)


def test_each_atomic_gives_what_was_there():
    def steps(a):
        machine.prefetch(a, (10**9, -5))
        olds = machine.atomic_add(a, (0, -1), 5), machine.atomic_min(a, (0, 1), 2), machine.atomic_max(a, (1, 0), 9)
        swaps = machine.atomic_compare_exchange(a, (1, 1), 3, 7), machine.atomic_compare_exchange(a, (1, 1), 3, 8)
        return olds, swaps, machine.atomic_exchange(a, (0, 0), 4), a

    agrees(steps, np.arange(4, dtype=np.int32).reshape(2, 2))
    with pytest.raises(IndexError):
        njit(steps)(np.zeros((1, 2), int))


def test_atomics_keep_a_loop_on_threads():
    @njit(parallel=True)
    def evens(n):
        count, found = np.zeros(1, np.int64), np.zeros(n, np.int64)
        for i in prange(n):
            if i % 2 == 0:
                machine.atomic_exchange(found, machine.atomic_add(count, 0, 1), i)
        return found[: count[0]]

    with warnings.catch_warnings(action="error"):
        assert sorted(evens(100_000)) == list(range(0, 100_000, 2))


@stands_for(date)
class Day:
    number: int

    @staticmethod
    def from_python(value):
        return (value.toordinal(),)

    to_python = date.fromordinal

    def __add__(self, days):
        return Day(self.number + days)

    @property
    def is_weekend(self):
        return self.number % 7 in (0, 6)


def test_a_stand_in_for_a_class_written_in_c():
    run = njit(lambda days: [day + 1 for day in days if isinstance(day, date) and day.is_weekend])
    assert run([date(2024, 2, day) for day in range(23, 27)]) == [date(2024, 2, 25), date(2024, 2, 26)]


def test_a_stand_in_replaces_a_plain_class_that_has_been_used():
    class Box:
        def __init__(self, size):
            self.size = size

    assert njit(lambda box: box.size)(Box(2)) == 2

    @stands_for(Box)
    class Cube:
        size: int

        def volume(self):
            return self.size**3

    assert njit(lambda box: box.volume())(Box(2)) == 8

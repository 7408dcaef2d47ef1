"""Large arrays of zeros, whose memory has been used before and is cleared partly by the system."""

import mmap
from pathlib import Path

import numpy as np
import pytest

from oxjit import njit

zeros = njit(lambda n: np.zeros(n, np.uint8))
#: How an array is used before its memory is given to the next.
USES = [slice(None), slice(0), slice(-1, None), slice(None, None, 3_000_017), slice(5_000_000, 9_000_000), slice(1)]


@pytest.mark.parametrize("is_read", [False, True])
def test_nothing_is_left_of_the_last_use(is_read):
    for number, written in enumerate(USES * 2):
        n = 20_000_000 + 700_001 * (number % 3)
        used = zeros(n)
        assert not (is_read and used.any())
        used[written] = 1
        del used
        assert not zeros(n).any()


def test_nothing_is_left_in_a_buffer_that_a_loop_reuses():
    @njit
    def counts(n, steps):
        found = []
        for step in steps:
            marks = np.zeros(n - step % 1000, np.uint8)
            marks[::-step] += 1
            found.append(marks.sum())
        return found

    n, steps = 18_000_000, np.array([1, 5_000_011, 4099, 17_000_000, 1, 2])
    assert counts(n, steps) == [len(range(0, n - step % 1000, step)) for step in steps]


def test_zeros_that_go_unused_stop_taking_memory():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    zeros(100_000_000)[:] = 1
    before = resident_bytes()
    for _ in range(2):
        zeros(100_000_000)
    assert resident_bytes() < before - 80_000_000

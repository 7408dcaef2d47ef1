"""Runaway recursion and impossible allocations raise, and no way out of a function leaks."""

import gc
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from oxjit import _native, njit, prange, vectorize


@pytest.fixture(autouse=True)
def _leaks_nothing():
    gc.collect()
    live = _native.statistics()[1]
    yield
    gc.collect()
    assert _native.statistics()[1] == live


@njit
def descend(n):
    return 0.0 if n == 0 else np.sin(descend(n - 1))


@njit
def hoard(n):
    held, small = [np.ones(200)], np.zeros(100)
    small[n % 100] = n
    return 0.0 if n == 0 else there_and_back(n - 1) + held[0][n % 2] + small[n % 7]


@njit
def there_and_back(n):
    return np.sin(hoard(n))


@njit(parallel=True)
def descend_in_the_pool(n):
    out = np.zeros(1000)
    for i in prange(1000):
        out[i] = descend(n)
    return out


@vectorize
def descend_in_a_ufunc(n):
    return descend(n)


RECURSIVE = [descend, hoard, descend_in_the_pool, descend_in_a_ufunc]


@pytest.mark.parametrize("function", RECURSIVE, ids=lambda function: function.__name__)
@pytest.mark.parametrize("stack", [None, 0, 128 << 10], ids=["main thread", "thread", "small stack"])
def test_runaway_recursion_raises(function, stack):
    outcomes = []

    def recurse():
        for depth in (-1, 10):
            try:
                outcomes.append(np.isfinite(function(depth)).all())
            except RecursionError:
                outcomes.append("raised")

    function(1)
    if stack is None:
        recurse()
    else:
        usual = threading.stack_size(stack)
        thread = threading.Thread(target=recurse)
        thread.start()
        threading.stack_size(usual)
        thread.join()
    assert outcomes == ["raised", True]


@pytest.mark.parametrize("n", [2**50, 2**62])
@pytest.mark.parametrize(
    "allocation",
    [
        "np.empty(n)",
        "np.zeros((n, n))",
        "np.ones((n, 4, 2), np.int8)",
        "np.arange(n)",
        "np.broadcast_to(a[0], (n,)).copy()",
        "np.repeat(a, n // 64)",
        "np.tile(a, n // 64)",
        "np.eye(n)",
        "np.random.random(n)",
        "np.bincount(np.array([n]))",
        "[0.0] * n",
        "[a, a, a, a] * n",
        "'four' * n",
    ],
)
def test_an_impossible_allocation_raises(allocation, n):
    with pytest.raises(MemoryError):
        njit(eval(f"lambda a, n: (a + 1, {allocation})"))(np.ones(4), n)


def test_an_impossible_allocation_on_a_thread_raises():
    @njit(parallel=True)
    def rows(sizes):
        kept = np.zeros(len(sizes))
        for i in prange(len(sizes)):
            row = np.zeros(sizes[i])
            row[i % 3] = 1
            kept[i] = row[1]
        return kept

    with pytest.raises(MemoryError):
        rows(np.where(np.arange(500) == 321, 2**50, 300))


@njit
def fuse(step, failing):
    if step == failing:
        raise KeyError(f"step {step}")
    return np.ones(300)


@njit
def pieces(a, failing):
    held = a * fuse(3, failing)
    yield held
    yield held + fuse(4, failing)


@njit(parallel=True)
def obstacle_course(a, failing):
    rows, names = [a + fuse(0, failing)], {"a": a[1:]}
    for step in range(1, 3):
        names[str(step)] = rows[-1] = rows[-1] * fuse(step, failing)
    for piece in pieces(a, failing):
        rows.append(piece)
    try:
        rows.append(fuse(5, failing))
    finally:
        rows.append(a.copy())
    try:
        fuse(0, 0)
    except KeyError:
        rows.append(fuse(6, failing))
    sums = np.zeros(300)
    for i in prange(200):
        sums += fuse(i + 7, failing)
    rows.sort(key=lambda row: fuse(207, failing)[0] * row[0])
    return rows, names["1"], sums + np.ones(300 - (failing == 208)), a[300 * (failing == 209)]


@pytest.mark.parametrize("failing", [*range(8), 106, 206, 207, 208, 209])
def test_an_exception_releases_everything(failing):
    a = np.ones(300)
    references = sys.getrefcount(a)
    assert len(obstacle_course(a, -1)[0]) == 6
    with pytest.raises((KeyError, ValueError, IndexError)):
        obstacle_course(a, failing)
    gc.collect()
    assert sys.getrefcount(a) == references


def test_a_generator_that_fails_or_is_dropped_releases_everything():
    with pytest.raises(KeyError):
        list(pieces(np.ones(300), 4))
    assert next(pieces(np.ones(300), 4)).sum() == 300


def test_a_short_soak():
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("soak.py"), "20000"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

"""Many Python threads at once. With a GIL these pass easily, and on a free-threaded build they really overlap."""

import gc
import sys
import sysconfig
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oxjit import NumbaWarning, njit, objmode, typed, types, vectorize

THREADS = 4
FACTOR = 2


def together(work):
    start = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda number: (start.wait(), work(number))[1], range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_gil_stays_off():
    njit(lambda x: x + 1)(1)
    assert not sys._is_gil_enabled()


def test_threads_compile_call_and_recompile_one_function():
    doubled, halved = njit(lambda x: x * FACTOR), vectorize(lambda x: x / 2)

    def work(number):
        for step in range(300):
            given = (step, step / 2, np.arange(3, dtype="if"[step % 2]), np.ones((2, 2)).T)[(number + step) % 4]
            assert np.array_equal(doubled(given), given * 2) and np.array_equal(halved(given), given / 2)
            if number == 0 and step % 100 == 0:
                doubled.recompile()

    together(work)


def test_a_rebound_global_is_noticed_after_many_calls(monkeypatch):
    doubled = njit(lambda x: x * FACTOR)
    assert together(lambda _: sum(map(doubled, range(99)))) == [99 * 98] * THREADS
    monkeypatch.setitem(globals(), "FACTOR", 3)
    with pytest.warns(NumbaWarning, match="FACTOR"):
        doubled(1)


def test_threads_share_typed_containers():
    arrays, counts = typed.List.empty_list(types.float64[::1]), typed.Dict.empty(types.int64, types.int64)

    @njit
    def churn(arrays, counts, key):
        for _ in range(20):
            arrays.append(np.ones(9))
        counts[key] = counts.get(key, 0) + 1
        return sum([arrays.pop().sum() for _ in range(20)])

    @njit
    def walk(arrays):
        for each in arrays:
            yield each.sum()

    def work(number):
        for step in range(500):
            arrays.append(np.ones(9))
            assert churn(arrays, counts, step % 50) == 180 and arrays[0].sum() == 9
            try:
                assert set(walk(arrays)) <= {9}
            except RuntimeError as error:  # Another thread may run between two of a generator's steps.
                assert "changed size during iteration" in str(error)
            counts[1000 * (number + 1) + step] = 0
            arrays.pop()

    together(work)
    assert len(arrays) == 0 and len(counts) == 50 + 500 * THREADS and sum(counts.values()) == 500 * THREADS


def test_a_block_of_python_lets_other_threads_call():
    items, size = typed.List([1]), njit(lambda items: len(items))
    calls = [size(items)]

    def wait():
        while len(calls) < THREADS:
            pass

    @njit
    def waits(items):
        with objmode():
            wait()
        return len(items)

    assert together(lambda number: calls.append(size(items)) or 1 if number else waits(items)) == [1] * THREADS


def test_a_function_that_threads_have_called_is_freed():
    data = np.ones(3)
    function = njit(lambda i, data=data: data[0] + i)
    together(lambda number, function=function: [function(each, np.ones(1)) for each in (1, 1.5, 2)])
    gone = weakref.ref(function)
    del function
    gc.collect()
    assert gone() is None

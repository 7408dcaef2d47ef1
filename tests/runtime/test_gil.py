"""A call holds the GIL, and Python's threads can share functions and typed containers."""

import ctypes
import os
import signal
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oxjit import njit, objmode, prange, types, vectorize
from oxjit.extending import overload
from oxjit.typed import Dict, List


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def on_threads(work, count=4):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="this Python has no GIL")
def test_no_other_thread_runs_during_a_call(parallel):
    ticks = np.zeros(1, np.int64)
    counts = Dict.empty(types.unicode_type, types.int64)

    @njit(parallel=parallel)
    def ticks_during(ticks, counts, values):
        before = ticks.copy()
        for attempt in range(300):
            try:
                counts[str(attempt)] += 1
            except KeyError:
                counts["missing"] = 1
        for i in prange(len(values)):
            if values[i] < 0:
                print("negative")
            values[i] = np.sqrt(values[i] + i)
        return ticks[0] - before[0]

    done = threading.Event()

    def tick():
        while not done.is_set():
            ticks[0] += 1

    values = np.zeros(200_000)
    ticks_during(ticks, counts, values)
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        assert [ticks_during(ticks, counts, values) for _ in range(20)] == [0] * 20
    finally:
        done.set()
        thread.join()


def test_workers_can_use_the_interpreter(capsys):
    twice = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: 2 * x)

    @njit(parallel=True, allow_races=True)
    def through_c(out):
        for i in prange(len(out)):
            out[i] = twice(i)

    @njit(parallel=True)
    def printing(n):
        for i in prange(n):
            print(i)

    @vectorize(["float64(float64)"], target="parallel")
    def interpreted(x):
        with objmode(y="float64"):
            y = float(str(x))
        return y

    through_c(out := np.zeros(20_000))
    assert out.tolist() == interpreted(out).tolist() == list(range(0, 40_000, 2))
    printing(2000)
    assert sorted(map(int, capsys.readouterr().out.split())) == list(range(2000))


@pytest.mark.parametrize("options", [{}, {"nogil": True}, {"parallel": True}])
def test_each_call_gets_its_own_exception(options):
    @njit(**options)
    def reject(names):
        for i in prange(1000):
            if i >= 400:
                raise KeyError(names[0] + str(i))

    def ask(thread):
        for attempt in range(100):
            with pytest.raises(KeyError) as caught:
                reject(List([f"{thread} {attempt} "]))
            assert caught.value.args == (f"{thread} {attempt} 400",)

    on_threads(ask)


def test_an_exception_is_raised_again_after_another_from_the_same_place():
    @njit
    def fail(name):
        raise ValueError("no " + name)

    @njit
    def first_of_two(n):
        try:
            fail(str(n))
        except ValueError:
            try:  # noqa: SIM105
                fail(str(n + 1))
            except ValueError:
                pass
            raise

    with pytest.raises(ValueError, match="no 1"):
        first_of_two(1)


def test_threads_share_a_typed_list():
    items = List()
    append = njit(lambda items, item: items.append(item))

    def work(thread):
        taken = []
        for item in range(1000 * thread, 1000 * thread + 300, 3):
            items.append(item)
            append(items, item + 1)
            items.insert(0, item + 2)
            items.reverse()
            items.sort()
            taken += [items.pop(), items.pop(0)]
        return taken

    taken = [item for part in on_threads(work) for item in part]
    assert sorted([*taken, *items]) == [1000 * thread + item for thread in range(4) for item in range(300)]


def test_threads_share_a_python_list_and_a_set():
    names, seen = ["first"], {-1}
    append = njit(lambda names, number: names.append(str(number)))
    add = njit(lambda seen, number: seen.add(number))

    def work(thread):
        for number in range(100 * thread, 100 * thread + 100):
            append(names, number)
            add(seen, number)

    append(["first"], 0)
    on_threads(work)
    assert sorted(map(int, names[1:])) == list(range(400)) and seen == set(range(-1, 400))


def test_threads_share_a_typed_dict():
    table = Dict()

    def work(thread):
        owners = [table.setdefault(-key, thread) for key in range(1, 200)]
        for key in range(1000 * thread, 1000 * thread + 200):
            table[key] = key
            assert table[key] == table.pop(key) == key
        return owners

    first, *others = on_threads(work)
    assert others == [first] * 3 and len(table) == 199


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_does_not_wait_for_its_parents_compilation():
    parent, inside, forked = os.getpid(), threading.Event(), threading.Event()

    def slow():
        pass

    @overload(slow)
    def wait_for_fork():
        if os.getpid() == parent:
            inside.set()
            forked.wait()
        return lambda: 1

    function = njit(lambda: slow())
    thread = threading.Thread(target=function)
    thread.start()
    inside.wait()
    if (child := os.fork()) == 0:
        signal.alarm(8)
        os._exit(function() - 1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0

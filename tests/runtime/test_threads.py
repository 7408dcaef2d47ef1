"""`prange`, threaded array expressions, and the pool under errors, nesting, `fork` and Python's threads."""

import ctypes
import functools
import mmap
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oracle import agrees
from oxjit import NumbaWarning, _native, njit, prange
from samples import sample

#: Enough iterations of a light body for several chunks.
LONG = 200_003


def run_with_threads(count, program):
    """The pool's size is fixed at start-up, and may exceed the number of processors."""
    source = "import os, numpy as np\nfrom oxjit import *\n" + textwrap.dedent(program)
    environment = dict(os.environ, OXJIT_NUM_THREADS=str(count))
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def threaded(function, *args):
    """Compiles it, and checks that it does use threads and agrees with CPython."""
    compiled = njit(parallel=True)(function)
    assert agrees(function, *args, compiled=compiled)
    assert compiled._plan(*args).parallel_loops > 0
    return compiled


@njit(parallel=True)
def visit(visits, start, stop, step):
    total = 0
    for i in prange(start, stop, step):
        visits[i] += 1
        total += i
    return total


@pytest.mark.parametrize("step", [1, 2, 7, -1, -3, LONG, -2 * LONG])
def test_each_index_is_visited_once(step):
    for start, stop in [(0, LONG), (LONG - 1, -1), (5, 5), (5, 6), (6, 5), (-LONG, 0), (-1, -LONG), (-900, 900)]:
        visits, want = np.zeros(LONG, np.int64), np.zeros(LONG, np.int64)
        want[np.arange(start, stop, step)] = 1
        assert visit(visits, start, stop, step) == sum(range(start, stop, step))
        assert np.array_equal(visits, want)


def test_a_step_of_zero_raises():
    with pytest.raises(ValueError, match="zero"):
        visit(np.zeros(3, np.int64), 0, 3, 0)


def test_scalar_reductions():
    def reduce(a):
        total, debt, product, least, most, bits, parity, count = 5, 7, 3, 0, -100, 0, 1, 0
        for i in prange(a.size):
            total += a[i]
            debt -= a[i]
            product *= 1 - 2 * (a[i] & 1)
            least = min(least, a[i] * i)
            most = max(a[i] * i, most)
            bits |= 1 << (a[i] + 9)
            parity ^= a[i]
            if a[i] > 3:
                count = count + 1
        return total, debt, product, least, most, bits, parity, count

    compiled = threaded(reduce, sample(50_001, np.int64))
    assert compiled(np.zeros(0, np.int64)) == (5, 7, 3, 0, -100, 0, 1, 0)


def test_float_and_complex_reductions():
    def reduce(a):
        total, ratio, spin = 0.5, 2.0, 1j
        for i in prange(a.size):
            total += abs(a[i])
            ratio *= 1 + a[i] * 1e-6
            spin += a[i] * a[i] * (2 + 1j)
        return total, ratio, spin

    threaded(reduce, sample(50_001))


def test_array_reductions():
    def reduce(rows):
        totals, signs, bins = np.ones(rows.shape[1], np.int64), np.ones(rows.shape[1], np.int64), np.zeros(19, np.int64)
        for i in prange(len(rows)):
            totals += rows[i]
            signs[:] *= 1 - 2 * (rows[i] & 1)
            bins[rows[i, 0]] += 1
        return totals, signs, bins

    threaded(reduce, sample((20_001, 5), np.int64))


@pytest.mark.parametrize(
    "update",
    [
        "q += w[i]; q += 0",
        "q[0] += w[i]; q[0] += 1",
        "q[0] = q[0] + w[i] + 1",
        "q[0] ^= w[i]",
        "q[1:3] += w[i]",
        "q.reshape(2, 4)[i % 2] += w[i]",
        "q[i * 8 // w.size] += w[i]",
        "q[w[i] % 3] = max(q[w[i] % 3], w[i])",
        "q.view(np.float32)[w[i] % 3] += 1.0",
        "q[0] = (q[0] * 3 + w[i]) % 1009",
    ],
)
def test_no_update_to_a_shared_array_is_lost(update):
    names = {"np": np, "prange": prange}
    exec(f"def loop(q, w):\n    for i in prange(w.size):\n        {update}\n    return q", names)
    serial, parallel, w = njit(names["loop"]), njit(parallel=True)(names["loop"]), np.arange(2 * LONG)
    want = serial(np.zeros(8, np.int64), w).tolist()
    # A race shows in only some runs.
    assert [parallel(np.zeros(8, np.int64), w).tolist() for _ in range(30)] == [want] * 30


def test_each_iteration_has_its_own_temporaries():
    def spread(rows):
        out = np.empty(len(rows))
        for i in prange(len(rows)):
            scratch, pair = np.sort(rows[i]), np.zeros(2)
            pair[i % 2] = scratch[-1] - scratch[0]
            out[i] = pair[0] - pair[1]
        return out

    threaded(spread, sample((5000, 30)))


def test_a_loop_that_depends_on_its_order_runs_in_order():
    def recurrence(a):
        state = 0
        for i in prange(a.size):
            state = (state * 31 + a[i]) % 1009
        return state

    def first_above(a):
        for i in prange(a.size):
            if a[i] > 8:
                return i
        return -1

    def appended(a):
        found = [0]
        for i in prange(a.size):
            if a[i] > 8:
                found.append(i)
        return np.array(found)

    for function in (recurrence, first_above, appended):
        assert agrees(function, sample(LONG, np.int64), parallel=True)


def test_the_same_bits_at_any_thread_count():
    program = """
        @njit(parallel=True)
        def reduce(m):
            total, columns = 0.0, np.zeros(m.shape[1], m.dtype)
            for i in prange(len(m)):
                total += np.exp(m[i, 0])
                columns += m[i]
            return np.array([total, m.sum(), (m * m).mean(), m.T.sum()]), columns, m.sum(axis=0), m.sum(axis=1)

        m = np.random.default_rng(0).normal(size=(40_001, 13))
        for matrix in (m, m.astype(np.float32)[::-1]):
            results = set()
            for count in [1, 2, 3, 7] * 3:
                set_num_threads(min(count, int(os.environ["OXJIT_NUM_THREADS"])))
                results.add(b"".join(part.tobytes() for part in reduce(matrix)))
            print(len(results), hash(tuple(results.pop())))
    """
    alone = run_with_threads(1, program)
    assert alone[::2] == ["1", "1"] and run_with_threads(7, program) == alone


#: `threads_seen` repeats a loop until every thread has had a chunk, since a busy machine may be slow to wake one.
THREADS_SEEN = """
        @njit(parallel=True)
        def identify(ids, work):
            for i in prange(ids.size):
                ids[i] = get_thread_id() + (np.sin(work + i).sum() > work.size)

        def threads_seen():
            ids, seen = np.zeros(256, np.int64), set()
            for _ in range(2000):
                identify(ids, np.ones(50_000))
                seen.update(ids.tolist())
                if len(seen) == get_num_threads():
                    break
            return "".join(map(str, sorted(seen)))
"""


def test_every_thread_takes_part_and_so_does_a_forked_childs():
    program = """
        print(threads_seen(), flush=True)
        if os.fork() == 0:
            print(threads_seen(), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
        set_num_threads(2)
        print(threads_seen())
    """
    assert run_with_threads(3, THREADS_SEEN + program) == ["012", "012", "01"]


def test_fork_while_another_thread_is_in_a_loop():
    program = """
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        total, ones, done = njit(parallel=True, nogil=True)(lambda a: (a * 2).sum()), np.ones(10**6), threading.Event()

        def keep_busy():
            while not done.is_set():
                assert total(ones) == 2e6

        total(ones)
        threading.Thread(target=keep_busy).start()
        for _ in range(10):
            if os.fork() == 0:
                os._exit(total(ones) != 2e6 or total(ones[::2]) != 1e6)
            print(os.wait()[1])
        done.set()
    """
    assert run_with_threads(3, program) == ["0"] * 10


def test_the_lowest_failing_index_reaches_the_caller_and_nothing_leaks():
    @njit(parallel=True)
    def pick(a, positions):
        out = np.empty(positions.size)
        for i in prange(positions.size):
            if positions[i] < 0:
                raise ValueError("negative position", i)
            out[i] = np.sort(a)[positions[i]]
        return out

    values, positions = sample(200), np.zeros(5000, np.int64)
    live = _native.statistics()[1]
    positions[[4000, 4999]] = 777, -1
    with pytest.raises(IndexError, match="777"):
        pick(values, positions)
    positions[2600] = -1
    for _ in range(20):
        with pytest.raises(ValueError) as caught:
            pick(values, positions)
        assert caught.value.args == ("negative position", 2600)
    assert _native.statistics()[1] <= live
    assert (pick(values, positions * 0) == values.min()).all()


@njit(parallel=True)
def parallel_total(row):
    total = 0
    for i in prange(row.size):
        total += row[i]
    return total


def test_nested_loops():
    def nested(m):
        out, total = np.empty(len(m), np.int64), 0
        for y in prange(len(m)):
            out[y] = parallel_total(m[y]) + (m[y] * y).sum()
            for x in prange(0, m.shape[1], 100):
                total += m[y, x]
        return out, total

    threaded(nested, sample((9, 100_001), np.int64))


def test_nested_loops_that_accumulate_into_elements():
    def row_totals(m):
        out = np.zeros(len(m), np.int64)
        for y in prange(len(m)):
            for x in prange(m.shape[1]):
                out[y] += m[y, x]
        return out

    def histogram(m):
        bins = np.zeros(7, np.int64)
        for y in prange(len(m)):
            for x in prange(m.shape[1]):
                bins[m[y, x] % 7] += 1
        return bins

    m = sample((2001, 67), np.int64)
    assert threaded(row_totals, m)._plan(m).allocations == 1
    threaded(histogram, m)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("combine", [min, max, np.minimum, np.maximum, np.add])
def test_an_array_reduction_stores_only_what_it_changes(combine, dtype):
    def update(out, place, values):
        for i in prange(len(values)):
            out[place] = combine(out[place], values[i])

    values = np.arange(3, 9, dtype=dtype)
    compiled = threaded(update, np.full(4, 5, dtype), 1, values)
    # A store to the second page would crash.
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), dtype)
    second_page = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(second_page, mmap.PAGESIZE, mmap.PROT_READ) == 0
    compiled(memory, 1, values)
    assert memory[1] == functools.reduce(combine, values, dtype(0))


@pytest.mark.parametrize("nogil", [False, True])
def test_many_python_threads_at_once(nogil):
    compiled, barrier = njit(parallel=True, nogil=nogil)(parallel_total.py_func), threading.Barrier(8)

    def work(seed):
        row = sample(LONG, [np.int64, np.int32][seed % 2], seed)
        barrier.wait()
        return {compiled(row) for _ in range(50)} == {row.sum()}

    with ThreadPoolExecutor(8) as executor:
        assert all(executor.map(work, range(8)))


def test_a_remainder_that_only_gives_a_value_does_not_hide_a_race():
    def running(a):
        for i in prange(1, len(a)):
            a[i] = a[i - 1] + 1 + i % 2

    with pytest.warns(NumbaWarning, match="the one 1 before it stores"):
        assert agrees(running, np.zeros(1 << 20, np.int64), parallel=True)

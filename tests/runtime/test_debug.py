"""OXJIT_DEBUG=1: reads of unwritten memory, and signed overflow."""

import itertools
import operator
import os
import subprocess
import sys
import traceback

import numpy as np
import pytest

from oxjit import config, njit, prange, vectorize


@pytest.fixture(autouse=True)
def _debugging(monkeypatch):
    monkeypatch.setattr(config, "DEBUG_CHECKS", 1)


def failing_line(kind, text, function, *args):
    with pytest.raises(kind, match=text) as caught:
        function(*args)
    return traceback.extract_tb(caught.tb)[-1].line


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.float32, np.float64, np.complex64, np.complex128])
def test_an_unwritten_element_is_reported_at_its_line(dtype):
    @njit
    def read(at):
        a = np.empty((2, 3), dtype)
        a[0] = 1
        return a[at, 1]

    assert read(0) == 1
    assert failing_line(RuntimeError, "never written", read, 1) == "return a[at, 1]"


@njit
def half_written(n):
    a = np.empty_like(np.zeros(n))
    a[: n // 2] = 1
    return a


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("use", ["a.sum()", "a * 2", "np.exp(a)", "a.max()", "a.copy()[::-1][0]", "a[a > 0]"])
def test_the_librarys_reads_are_reported(use, parallel):
    function = njit(parallel=parallel)(eval(f"lambda a: {use}"))
    function(half_written(100)[:50])
    with pytest.raises(RuntimeError, match="never written"):
        function(half_written(100))


def test_copying_is_not_a_read():
    @njit
    def shuffle(n):
        a = half_written(n)
        b = np.concatenate((a.copy(), a[::-1], np.roll(a, 1), a[np.arange(n)]))
        c = np.empty(n)
        c[:] = b[:n]
        for i in range(n - 1):
            c[i], c[i + 1] = c[i + 1], c[i]
        return np.where(np.arange(n) < n // 2 - 1, c, 0).sum()

    assert shuffle(10) == 4


@pytest.mark.parametrize("symbol", ["+", "-", "*", "//", "**"])
def test_overflow_is_reported_exactly_when_python_differs(symbol):
    plain = eval(f"lambda a, b: a {symbol} b")
    compiled = njit(plain)
    edges = [0, 1, 2, 3, 39, 40, 62, 63, 2**31, 2**32, 3037000499, 3037000500, 2**62, 2**63 - 2, 2**63 - 1]
    edges += [-edge for edge in edges] + [-(2**63)]
    for a, b in itertools.product(edges, edges):
        if (symbol == "**" and not 0 <= b < 100) or (symbol == "//" and b == 0):
            continue
        if -(2**63) <= plain(a, b) < 2**63:
            assert compiled(a, b) == plain(a, b)
        else:
            with pytest.raises(OverflowError) as caught:
                compiled(a, b)
            assert str(caught.value) == f"signed integer overflow: {a} {symbol} {b} does not fit in int64"


def test_overflow_in_arrays_stores_threads_and_ufuncs():
    @njit
    def count(a):
        a[0] += 1

    @njit(parallel=True)
    def total(a):
        s = 0
        for i in prange(len(a)):
            try:
                s += a[i]
            except Exception:
                s = 0
        return s

    small = np.array([127], np.int8)
    assert failing_line(OverflowError, "128 does not fit in int8", count, small) == "a[0] += 1"
    assert total(np.arange(1000)) == 499500
    assert failing_line(OverflowError, "int64", total, np.full(1000, 2**54)) == "s += a[i]"
    for function in (njit(lambda a: a + a), vectorize(lambda x: x * 2**60), njit(lambda a: -operator.invert(a))):
        with pytest.raises(OverflowError):
            function(small)


def test_deliberate_wrapping_is_not_reported():
    @njit
    def scramble(n, u):
        np.random.seed(1)
        table = {n: np.random.randint(0, 10), hash((n, n)): len(str(-n - 1))}
        return len(table), u * u + u, n << 5, np.int8(n), 5 // np.zeros(1, np.int64)[:1]

    assert scramble(2**63 - 1, np.uint64(2**63))[:4] == (2, 2**63, -32, -1)


@pytest.mark.parametrize(("variable", "printed"), [("OXJIT_DEBUG", ""), ("NUMBA_DEBUG", "0\n"), ("UNRELATED", "0\n")])
def test_only_the_variable_turns_the_checks_on(variable, printed):
    command = [sys.executable, "-c", "import oxjit; print(oxjit.njit(lambda n: n * n)(2**32))"]
    done = subprocess.run(command, env={**os.environ, variable: "1"}, capture_output=True, text=True)
    assert (done.stdout, "OverflowError" in done.stderr) == (printed, not printed)

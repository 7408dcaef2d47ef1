import contextlib
import fractions

import numpy as np
import pytest
from compare import FLOATS, INTS, SMALL, check, on

import oxjit
from oxjit import TypingError, njit, objmode, parallel_chunksize, prange, types

TABLE = {1: "one", 2: "three"}
VECTOR = types.float64[:]


@on((FLOATS, 2))
def test_objmode_hands_back_what_is_declared(a, n):
    total = 0.5
    for i in range(n):
        for _ in a[:2]:
            with objmode(spectrum=VECTOR, count="int64", pair="UniTuple(float32, 2)", total=types.float64):
                spectrum = np.abs(np.fft.rfft(a))
                count = len({fractions.Fraction(int(x), i + 1).denominator for x in a})
                pair = (0.25, float(i))
                total += len(TABLE[i + 1])
                a[0] += 1
            total += spectrum[1] + count + pair[1]
    return total, spectrum


@on(*SMALL, messages=True)
def test_exceptions_inside_and_around_objmode(n):
    try:
        with objmode(size="int64"):
            try:
                size = len(TABLE[n])
            except KeyError:
                if n < 4:
                    raise
                with contextlib.suppress(ZeroDivisionError):
                    size = -1 // (n - 4)
                size = int("x" if n == 5 else "-3")
    except LookupError:
        return 0
    return size


def test_objmode_sees_captured_variables():
    log = []

    def outer(n):
        scale = n * 2

        def inner(x):
            with objmode:
                log.append(x * scale)

        inner(1)
        with objmode(scale="int64"):
            scale += len(log) % 2
        log_twice = [inner(k) for k in range(1)]
        return scale + len(log_twice)

    check(outer, [3])
    assert log == [6, 0, 6, 0]


@on(INTS, parallel=True, allow_races=True)
def test_objmode_on_threads(a):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        with objmode(size="int64"):
            size = len(str(a[i]))
        out[i] = size
    return out


def test_objmode_mistakes():
    def undeclared():
        with objmode():
            found = 1
        return found

    def leaves(n):
        with objmode():
            if n:
                return 1
        return 2

    def misdeclared():
        with objmode(found="float64[:]"):
            found = np.ones((2, 2))
        return found

    with pytest.raises(TypingError, match="`found` is used after this block"):
        njit(undeclared)()
    with pytest.raises(TypingError, match="`return`"):
        njit(leaves)(1)
    with pytest.raises(TypeError, match="2-dimensional"):
        njit(misdeclared)()


@on(-1, 4, parallel=True)
def test_parallel_chunksize(size):
    total = 0
    with parallel_chunksize(size):
        inside = oxjit.get_parallel_chunksize()
        for i in prange(100):
            total += i
    return total, inside, oxjit.get_parallel_chunksize(), oxjit.set_parallel_chunksize(0)


def test_a_traceback_goes_on_into_objmode():
    def inverse(x):
        return 1 / x

    @njit
    def leaves(x):
        with objmode(y="float64"):
            y = inverse(x)
        return y

    with pytest.raises(ZeroDivisionError) as raised:
        leaves(0)
    assert (raised.traceback[1].name, raised.traceback[-1].name) == ("leaves", "inverse")

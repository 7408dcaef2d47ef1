"""What compiled code holds of Python's lives as long as it is needed, and no longer."""

import contextlib
import ctypes
import gc
import weakref

import numpy as np
import pytest

from oxjit import njit, objmode, types
from oxjit.experimental import jitclass
from oxjit.typed import List

STEP = types.FunctionType(types.float64(types.int64))


def printing(table):
    return njit(lambda i: print(table[i]))


def interpreting(table):
    @njit
    def read(i):
        with objmode(y="float64"):
            y = table[i]
        return y + table[0]

    return read


def recursing(table):
    @njit
    def read(i):
        return table[0] if i == 0 else read(i - 1)

    return njit(lambda i: str(read(i)))


def raising(table):
    class Missing(Exception):
        fallback = table

    @njit
    def read(i):
        with objmode():
            table.sum()
        try:
            raise Missing(str(table[i]))
        except Missing:
            raise KeyError(str(i)) from None

    return read


def generating(table):
    @njit
    def items(i):
        yield table[i]

    return lambda i: list(items(i))


def stored_as_a_value(table):
    steps = List.empty_list(STEP)
    steps.append(njit(lambda i: table[i]))
    return njit(lambda i: steps[0](i))


def in_a_class(table):
    @jitclass
    class Reader:
        last: float

        def read(self, i):
            self.last = table[i]

    return lambda i: (Reader().read(i), njit(lambda: Reader().read(0))())


@pytest.mark.parametrize(
    "make", [printing, interpreting, recursing, raising, generating, stored_as_a_value, in_a_class]
)
def test_a_dropped_closure_frees_its_arrays(make):
    table = np.ones(4)
    function, reference = make(table), weakref.ref(table)
    with contextlib.suppress(KeyError):
        function(1)
    del table, function
    for _ in range(3):
        gc.collect()
    assert reference() is None


def test_a_captured_array_lasts_as_long_as_a_container_holds_it():
    def keep_in(rows):
        table = np.arange(1000.0)
        njit(lambda rows: rows.append(table[1:]))(rows)
        return weakref.ref(table)

    rows = List.empty_list(types.Array(types.float64, 1, "C", readonly=True))
    reference = keep_in(rows)
    gc.collect()
    assert reference() is not None and rows[0][0] == 1
    rows.clear()
    assert reference() is None


def test_a_function_value_lasts_as_long_as_a_container_holds_it():
    steps = List.empty_list(STEP)
    njit(lambda steps, step: steps.append(step))(steps, njit(lambda i: i / 2))
    gc.collect()
    assert njit(lambda steps: steps[0](3))(steps) == steps[0](3) == 1.5


@pytest.mark.parametrize("size", [3, 1000])
def test_an_address_keeps_its_array_until_the_function_returns(size):
    copy = ctypes.CDLL(None).memcpy
    copy.argtypes, copy.restype = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t], None

    @njit
    def copied(x):
        start = np.full(size, x).ctypes.data
        other, out = np.full(size, -x).cumsum(), np.zeros(size)
        copy(out.ctypes.data, start, 8 * size)
        return out, other

    assert copied(2.0)[0].tolist() == [2] * size


def test_endless_recursion_through_a_function_value_raises():
    steps = List.empty_list(STEP)
    descend = njit(lambda depth: steps[0](depth + 1) + 1)
    steps.append(descend)
    with pytest.raises(RecursionError):
        descend(0)

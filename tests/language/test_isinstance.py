"""`isinstance` for every type that compiled code has."""

import array
import enum
import numbers
from collections import abc, namedtuple
from types import FunctionType, NoneType

import numpy as np
import pytest

from oxjit import TypingError, njit, typed, types

Pair = namedtuple("Pair", "x y")
Colour = enum.Enum("Colour", "RED")
CLASSES = (bool, int, float, complex, str, bytes, bytearray, memoryview, array.array, tuple, Pair, list, set, range)
CLASSES += (slice, NoneType, np.ndarray, np.generic, np.floating, typed.List, Colour, enum.Enum, FunctionType, object)
CLASSES += (abc.Iterator, abc.Iterable, abc.Sequence, abc.Mapping, abc.Set, numbers.Real, LookupError, int | str)
TESTS = eval(f"lambda x: ({', '.join(f'isinstance(x, CLASSES[{at}])' for at in range(len(CLASSES)))})")


def upto(n):
    yield from range(n)


@pytest.mark.parametrize(
    "value",
    [
        *(True, 1, 1.5, 1j, np.float32(1), np.uint8(1), "text", None, (1, 2), Pair(1, 2), [1], {1}, range(2)),
        *(b"raw", bytearray(2), memoryview(b"raw"), array.array("d", [1]), np.ones(2), slice(1), Colour.RED),
        *(np.datetime64(1, "D"), np.zeros(1, [("x", int)]), np.zeros(1, [("x", int)])[0], upto),
    ],
    ids=lambda value: type(value).__name__,
)
def test_arguments(value):
    assert njit(TESTS)(value) == TESTS(value)


def caught(n):
    try:
        return TESTS(np.ones(2)[n + 5])
    except IndexError as error:
        return TESTS(error)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: TESTS(typed.List([n])),
        lambda n: TESTS([n] if n else None),
        lambda n: TESTS({n: n}),
        lambda n: TESTS({n: n}.keys()),
        lambda n: TESTS(f"{n}"),
        lambda n: TESTS(b"raw"[n:]),
        lambda n: TESTS(np.ones(n).tobytes()),
        lambda n: TESTS(upto(n)),
        lambda n: TESTS(enumerate(range(n))),
        lambda n: TESTS(iter([n])),
        lambda n: TESTS(lambda: n),
        lambda n: TESTS(KeyError(n)),
        caught,
    ],
)
def test_values_made_in_compiled_code(function):
    assert njit(function)(1) == function(1)


def test_every_dict_is_a_typed_dict():
    assert njit(lambda n: (isinstance({n: n}, typed.Dict), isinstance([n], typed.Dict)))(1) == (True, False)


def test_an_iterators_own_class_is_not_kept():
    with pytest.raises(TypingError, match="which class an iterator has"):
        njit(lambda n: isinstance(upto(n), map))(1)


def as_bytes(data):
    total = 0
    for byte in data:
        total += int(byte)
    return total, data[0], data[1:], data == b"abc", data[:1] + data, b"bc" in data, 97 in data, bool(data[3:])


@pytest.mark.parametrize("data", [b"abc", b"xb", bytearray(b"abc")], ids=repr)
def test_bytes_act_as_bytes(data):
    got, want = njit(as_bytes)(data), as_bytes(data)
    assert got == want and list(map(type, got)) == list(map(type, want))


def test_a_buffer_is_an_array_to_signatures_and_the_library():
    @njit((types.uint8[::1],))
    def fill(data):
        data[0] = data.size + np.sum(data) + data.max()
        return data

    data = bytearray(b"\x01\x02")
    assert fill(data) is data and data[0] == 7
    assert njit(lambda data: fill(data)[0])(data) == 18

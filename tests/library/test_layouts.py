"""Loops, expressions and stores over every dtype and every layout, compared with CPython and NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from oracle import agrees
from oxjit import TypingError, njit
from samples import ALL, layouts, read_only, sample, unaligned


def every_layout(dtype):
    """Rows are long enough for whole vectors and a remainder."""
    array = sample((3, 139), dtype)
    repeated = [np.broadcast_to(part, array.shape) for part in (array[:1], array[:, :1])]
    views = [array.T, array[:, 1:], array[:1], array[:, :1], array[:0], array[:, :0]]
    return [*layouts(array), *repeated, *views, read_only(array), unaligned(array), unaligned(array)[:, ::2]]


def read(a):
    mirrored = np.empty(a.shape, a.dtype)
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            mirrored[y, -1 - x] = a[y, x]
    return mirrored, a * a + a[::-1], (a != 0).sum(), a.sum(axis=0)


def write(a, source):
    a[:] = source
    a[:, 1:] += a[:, :-1]
    for row in a[1:]:
        for x in range(0, len(row), 2):
            row[x] = source[0, x]


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_reading_and_writing(dtype):
    reader, writer = njit(read), njit(write)
    for array in every_layout(dtype):
        assert agrees(read, array, compiled=reader)
        if array.flags.writeable:
            assert agrees(write, array, sample(array.shape, dtype, seed=1), compiled=writer)


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_zero_dimensions(dtype):
    def exchange(a, b):
        old = a[()]
        a[...] = b
        return old, a * b, a.sum(), a.shape, a.size

    assert agrees(exchange, np.ones((), dtype), unaligned(np.zeros((), dtype)))


def test_threads_over_any_layout():
    def expressions(a):
        return a * a + a[::-1], (a > 0).sum(), a.max(axis=0), a.sum(axis=-1)

    compiled, array = njit(parallel=True)(expressions), sample((7, 3, 5001), np.int32)
    windows = sliding_window_view(array[0], 9, axis=1)
    for view in [*layouts(array), array.transpose(1, 2, 0), unaligned(array), windows, array[:, :0]]:
        assert agrees(expressions, view, compiled=compiled)


def test_many_dimensions():
    array = sample((2, 1, 3, 2, 1, 2, 3, 2))
    assert agrees(lambda a: (a + a[..., :1], a.sum(axis=2), a.T.copy()), array[::-1].swapaxes(2, 5))


def store_element(a):
    a[0] = 1


def store_slice(a):
    a[1:] = 1


def add_in_place(a):
    a += 1


def store_through_a_view(a):
    a[::-1].T[0] = 1


def store_as_out(a):
    np.add(a, 1, a)


@pytest.mark.parametrize("store", [store_element, store_slice, add_in_place, store_through_a_view, store_as_out])
def test_a_read_only_array_is_never_written(store):
    compiled, array = njit(store), read_only(np.zeros(3))
    compiled(np.zeros(3))
    with pytest.raises(TypingError, match="read-only"):
        compiled(array)
    assert not array.any()

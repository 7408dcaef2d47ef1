"""Loops whose threads do several iterations at once, at every alignment, stride and length."""

import numpy as np
import pytest

from conftest import DEVICE
from oracle import assert_same
from oxjit import cuda, njit, prange

offload = njit(target="cuda")
rng = np.random.default_rng(0)


def swap(a, b):
    for i in prange(len(a)):
        a[i], b[i] = b[i], a[i] + 1


def skipping(a, b):
    total = 7
    for i in prange(len(a)):
        if b[i] == 3:
            continue
        total += int(a[i].real)
        a[i] = b[i]
    return total


def expressions(a, b):
    b += a
    return a[1:] - a[:-1], (a + b).sum(), (a.real * 0.5).max(initial=-1.0), a == b


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("function", [swap, skipping, expressions])
def test_vectors(function, dtype):
    compiled = offload(function)
    for first, second in [
        (slice(4200),) * 2,
        (slice(1, 1100), slice(1099)),
        (slice(0, 2200, 2), slice(1099, None, -1)),
    ]:
        host = rng.integers(0, 9, (2, 4208)).astype(dtype)
        on_device = cuda.to_device(host)
        got = compiled(on_device[0, first], on_device[1, second])
        got = tuple(np.asarray(each)[()] for each in got) if isinstance(got, tuple) else got
        assert_same((got, on_device.copy_to_host()), (function(host[0, first], host[1, second]), host))


def of_images(a, row):
    grey = a[..., 0] + a[..., 1] - a[..., 2]
    return grey * row, grey[:, 1:] + grey[:, :-1], a.sum(0), a.max((0, 1)), a.sum((1, 2)), a.transpose(2, 0, 1).copy()


@pytest.mark.parametrize("shape", [(40, 64, 3), (37, 61, 3), (9, 128, 4), (1500, 1, 3)])
def test_several_axes(shape):
    a, row = rng.integers(0, 99, shape, np.int32), rng.integers(0, 9, shape[1], np.int32)
    assert_same(offload(of_images)(a, row), of_images(a, row))


def smooth(a, out):
    total = 0
    for z in prange(len(a)):
        for y in range(a.shape[1]):
            for x in range(1, a.shape[2]):
                out[z, y, x] = a[z, y, x] + a[z, y, x - 1]
                total += a[z, y, x]
    return total


@pytest.mark.parametrize("shape", [(2, 3, 70), (3, 0, 5), (2, 2, 1)])
@pytest.mark.parametrize("target", [0, 1])
def test_nested_loops_share_a_kernel_unless_their_arrays_overlap(shape, target):
    host = rng.integers(0, 99, (2, *shape))
    on_device = cuda.to_device(host)
    assert offload(smooth)(on_device[0], on_device[target]) == smooth(host[0], host[target])
    assert_same(on_device.copy_to_host(), host)


def test_a_few_long_sums_are_combined_in_rounds():
    a = rng.integers(0, 99, (20_000, 2))
    assert_same(offload(lambda a: (a.sum(0), a.T.copy().max(1), a.var(0)))(a), (a.sum(0), a.max(0), a.var(0)))


@pytest.mark.skipif(DEVICE != "gpu", reason="it takes 4 GiB")
def test_more_elements_than_32_bits_can_count():
    @offload
    def corners(rows, columns):
        table = np.arange(rows).astype(np.uint8)[:, None] + np.arange(columns).astype(np.uint8)
        return table[-1, -1], table[40_000, 3], (table == 7).sum(), np.cumsum(table.ravel() == 7, dtype=np.uint8)[-1]

    assert corners(65_536, 32_771) == (1, 67, 256 * 32_771, 0)

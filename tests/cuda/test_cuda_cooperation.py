"""What threads do together: shared memory, barriers, atomics and warps."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oxjit import cuda, float32, int32
from oxjit.errors import TypingError

FULL = 0xFFFFFFFF
TILE = 8
WEIGHTS = np.array([[1, 2, 3], [4, 5, 6]], np.int16)


def test_a_tiled_matrix_product():
    @cuda.jit
    def product(a, b, c):
        left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array(shape=(TILE, TILE), dtype=np.float32)
        (column, row), x, y = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x] = a[row, start + x] if row < a.shape[0] and start + x < a.shape[1] else 0
            right[y, x] = b[start + y, column] if column < b.shape[1] and start + y < b.shape[0] else 0
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        if row < c.shape[0] and column < c.shape[1]:
            c[row, column] = total

    rng = np.random.default_rng(0)
    a, b, c = rng.random((13, 19), np.float32), rng.random((19, 10), np.float32), np.zeros((13, 10), np.float32)
    product[(2, 2), (TILE, TILE)](a, b, c)
    assert_allclose(c, a @ b, rtol=1e-5)


@pytest.mark.parametrize("size", [4 * 48, 60_000])
def test_dynamic_shared_arrays_are_one_buffer_of_the_launchs_size(size):
    @cuda.jit
    def reverse(values, length):
        floats, bits = cuda.shared.array(0, float32), cuda.shared.array(0, int32)
        i = cuda.threadIdx.x
        floats[-1 - i] = values[i]
        cuda.syncthreads()
        values[i] = bits[bits.size - cuda.blockDim.x + i] >> 23
        length[0] = len(floats)

    values, length = 2.0 ** np.arange(48), np.zeros(1, int)
    reverse[1, 48, 0, size](values, length)
    assert (values.tolist(), length[0]) == (list(range(127 + 47, 126, -1)), size // 4)


def test_too_much_static_shared_memory_names_the_limit():
    @cuda.jit
    def greedy(out):
        tile = cuda.shared.array(20_000, float32)
        tile[cuda.threadIdx.x] = 1
        out[0] = tile[0]

    with pytest.raises(TypingError, match="(?s)80000.*49152"):
        greedy[1, 1](np.zeros(1))


def test_local_and_constant_arrays():
    @cuda.jit
    def kernel(out):
        i = cuda.grid(1)
        own, weights = cuda.local.array((2, 3), np.int64), cuda.const.array_like(WEIGHTS)
        for row in range(2):
            for column in range(3):
                own[row, column] = weights[row, column] * i
        cuda.syncthreads()
        out[i] = own[i % 2, i % 3]

    out, i = np.zeros(40, np.int64), np.arange(40)
    kernel[1, 40](out)
    assert_array_equal(out, WEIGHTS[i % 2, i % 3] * i)


def test_a_barrier_in_a_device_function_ignores_threads_that_returned():
    @cuda.jit(device=True)
    def neighbour(tile, i, value, count):
        tile[i] = value
        cuda.syncthreads()
        return tile[(i + 1) % count]

    @cuda.jit
    def rotate(values):
        i = cuda.threadIdx.x
        if i >= values.size:
            return
        values[i] = neighbour(cuda.shared.array(64, np.float64), i, values[i], values.size)

    values = np.arange(37.0)
    rotate[1, 64](values)
    assert_array_equal(values, np.roll(np.arange(37), -1))


def test_counting_barriers_and_fences():
    @cuda.jit
    def count(out):
        i = cuda.threadIdx.x
        votes = cuda.syncthreads_count(i % 3 == 0), cuda.syncthreads_and(i < 50), cuda.syncthreads_and(i < 49)
        cuda.threadfence_block(), cuda.threadfence(), cuda.threadfence_system(), cuda.nanosleep(10)
        out[i] = (*votes, cuda.syncthreads_or(i == 49), cuda.syncthreads_or(i == 50))

    out = np.zeros((50, 5), np.int32)
    count[1, 50](out)
    assert (out == [17, 1, 0, 1, 0]).all()


INTEGERS, FLOATS = ["int32", "uint32", "int64", "uint64"], ["float32", "float64"]


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_arithmetic_atomics_in_global_and_shared_memory(dtype):
    @cuda.jit(device=True)
    def update(cells, value):
        cuda.atomic.add(cells, (0, 0), value)
        cuda.atomic.sub(cells, (0, 1), value)
        cuda.atomic.min(cells, (1, 0), value)
        cuda.atomic.max(cells, (1, 1), value)

    @cuda.jit
    def kernel(values, cells, by_block):
        tile, first = cuda.shared.array((2, 2), values.dtype), cuda.threadIdx.x == 0
        if first:
            tile[:] = by_block[cuda.blockIdx.x]
        cuda.syncthreads()
        update(cells, values[cuda.grid(1)])
        update(tile, values[cuda.grid(1)])
        cuda.syncthreads()
        if first:
            by_block[cuda.blockIdx.x] = tile

    def folded(part):
        return [[part.sum(), 90_000 - part.sum()], [part.min(), part.max()]]

    values = (np.random.default_rng(1).permutation(160) + (5 if dtype[0] == "u" else -80)).astype(dtype)
    cells = np.array([[0, 90_000], [999, 0]], dtype)
    by_block = np.stack([cells] * 4)
    kernel[4, 40](values, cells, by_block)
    assert (cells.tolist(), by_block.tolist()) == (folded(values), list(map(folded, values.reshape(4, 40))))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bitwise_and_exchanging_atomics(dtype):
    @cuda.jit
    def kernel(values, cells, old):
        i = cuda.grid(1)
        cuda.atomic.and_(cells, 1, values[i] | 0x50)
        cuda.atomic.or_(cells, 2, values[i])
        cuda.atomic.xor(cells, 3, values[i])
        old[0, i] = cuda.atomic.exch(cells, 4, values[i])
        old[1, i] = cuda.atomic.cas(cells, 5, 0, values[i])
        old[2, i] = cuda.atomic.compare_and_swap(cells, 0, 7)
        old[3, i] = cuda.atomic.add(cells, -1, 1)

    values, cells, old = (
        np.arange(1, 71, dtype=dtype),
        np.array([0, 0xFF, 0, 0, 0, 0, 0], dtype),
        np.zeros((4, 70), dtype),
    )
    kernel[2, 35](values, cells, old)
    assert cells[:4].tolist() == [7, 0x50, 127, functools.reduce(np.bitwise_xor, values)]
    assert sorted([*old[0], cells[4]]) == [0, *values]
    assert sorted(old[1]) == [0] + [cells[5]] * 69 and sorted(old[2]) == [0] + [7] * 69
    assert sorted(old[3]) == list(range(70))


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_wrapping_atomics(dtype):
    @cuda.jit
    def kernel(cells):
        cuda.atomic.inc(cells, 0, 9)
        cuda.atomic.dec(cells, 1, 9)

    cells = np.zeros(2, dtype)
    kernel[3, 11](cells)
    assert cells.tolist() == [3, 7]


@pytest.mark.parametrize("dtype", FLOATS)
def test_atomics_and_nan(dtype):
    @cuda.jit
    def kernel(values, cells):
        value = values[cuda.grid(1)]
        cuda.atomic.nanmin(cells, 0, value)
        cuda.atomic.nanmax(cells, 1, value)
        cuda.atomic.max(cells, 2, value)
        cuda.atomic.max(cells, 3, value)

    cells = np.array([np.nan, np.nan, 0, np.nan], dtype)
    kernel[1, 4](np.array([2, np.nan, -3, 1], dtype), cells)
    assert_array_equal(cells, [-3, 2, 2, np.nan])


def test_an_atomic_on_the_wrong_dtype_is_refused():
    with pytest.raises(TypingError, match="32-bit or 64-bit"):
        cuda.jit(lambda cells: (cuda.atomic.add(cells, 0, 1), None)[1])[1, 1](np.zeros(1, np.uint8))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float32", "float64"])
def test_shuffles(dtype):
    @cuda.jit
    def kernel(values, out):
        i = cuda.grid(1)
        out[0, i] = cuda.shfl_sync(FULL, values[i], 5)
        out[1, i] = cuda.shfl_up_sync(FULL, values[i], 3)
        out[2, i] = cuda.shfl_down_sync(FULL, values[i], 3)
        out[3, i] = cuda.shfl_xor_sync(FULL, values[i], 6)

    i = np.arange(64)
    values, out, lane = (-i * 2 ** (5 * np.dtype(dtype).itemsize - 5)).astype(dtype), np.zeros((4, 64), dtype), i % 32
    kernel[1, 64](values, out)
    assert_array_equal(out, values[[i - lane + 5, np.where(lane < 3, i, i - 3), np.where(lane > 28, i, i + 3), i ^ 6]])


def test_a_sum_over_each_warp():
    @cuda.jit
    def kernel(values, out):
        total, step = values[cuda.grid(1)], 16
        while step:
            total += cuda.shfl_down_sync(FULL, total, step)
            step //= 2
        if cuda.laneid == 0:
            out[cuda.grid(1) // 32] = total

    values, out = np.arange(128), np.zeros(4, int)
    kernel[2, 64](values, out)
    assert_array_equal(out, values.reshape(4, 32).sum(1))


def test_votes_in_a_whole_and_a_partial_warp():
    @cuda.jit
    def kernel(out):
        i, lane = cuda.threadIdx.x, cuda.laneid
        mask = FULL if i < 32 else 0xFF
        out[i, 0] = cuda.ballot_sync(mask, lane % 2)
        out[i, 1:4] = cuda.all_sync(mask, lane < 8), cuda.any_sync(mask, lane > 8), cuda.eq_sync(mask, lane > 8)
        out[i, 4] = cuda.match_any_sync(mask, lane // 4)
        out[i, 5], out[i, 6] = cuda.match_all_sync(mask, lane > 8)
        cuda.syncwarp(mask)
        out[i, 7], out[i, 8] = cuda.lanemask_lt(), cuda.activemask() >> lane & 1

    out = np.zeros((40, 9), np.int64)
    kernel[1, 40](out)
    assert out[5].tolist() == [0xAAAAAAAA, 0, 1, 0, 0xF0, 0, 0, 0x1F, 1]
    assert out[34].tolist() == [0xAA, 1, 0, 1, 0x0F, 0xFF, 1, 0x3, 1]


def test_lanes_in_a_branch_meet_by_their_mask():
    @cuda.jit
    def kernel(out):
        lane = cuda.laneid
        if lane < 16:
            out[lane] = cuda.shfl_xor_sync(0xFFFF, lane, 1)
        else:
            out[lane] = cuda.shfl_sync(0xFFFF0000, -lane, 31)

    out = np.zeros(32, int)
    kernel[1, 32](out)
    assert out.tolist() == [lane ^ 1 for lane in range(16)] + [-31] * 16

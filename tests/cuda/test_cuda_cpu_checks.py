"""What the CPU catches that a GPU would get wrong in silence."""

import threading
import traceback

import numpy as np
import pytest

from oxjit import cuda


def test_indices_are_checked_without_debug():
    @cuda.jit
    def unguarded(out):
        out[cuda.grid(1)] = 1

    with pytest.raises(IndexError, match="index 10 is out of bounds") as error:
        unguarded[1, 11](np.zeros(10))
    assert traceback.extract_tb(error.tb)[-1].line == "out[cuda.grid(1)] = 1"


def test_a_barrier_that_only_some_threads_reach():
    @cuda.jit
    def divergent(out):
        if cuda.blockIdx.x == 1 and cuda.threadIdx.x == 5:
            cuda.syncthreads()  # alone
        cuda.syncthreads()  # together
        out[cuda.grid(1)] = 1

    with pytest.raises(
        RuntimeError, match=r"thread \(\d, 0, 0\) of block \(1, 0, 0\) waits at another barrier"
    ) as error:
        divergent[2, 8](np.zeros(16))
    assert traceback.extract_tb(error.tb)[-1].line.startswith("cuda.syncthreads()")


def test_a_guard_that_wraps_round_between_the_first_thread_and_the_last():
    @cuda.jit
    def hashed(out, factor):
        thread = cuda.threadIdx.x
        if thread * factor >= 0:
            out[thread] = 1

    out = np.zeros(5)
    hashed[1, 5](out, 2**62)
    assert out.tolist() == [1, 1, 0, 0, 1]


def test_a_large_local_array_needs_no_stack():
    @cuda.jit
    def neighbours(out):
        steps, i = cuda.local.array(60_000, np.float64), cuda.grid(1)
        for j in range(60_000):
            steps[j] = i * j
        out[i] = steps[i + 1]

    out, usual = np.zeros(20), threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=neighbours[1, 20], args=(out,))
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert out.tolist() == [i * (i + 1) for i in range(20)]


@pytest.mark.parametrize("sleeps", [False, True])
def test_threads_of_a_block_may_wait_for_each_other(sleeps):
    @cuda.jit
    def last_first(turn, order):
        own = cuda.blockDim.x - 1 - cuda.threadIdx.x
        while cuda.atomic.add(turn, cuda.blockIdx.x, 0) != own:
            if sleeps:
                cuda.nanosleep(10)
        order[cuda.blockIdx.x, own] = cuda.threadIdx.x
        cuda.atomic.add(turn, cuda.blockIdx.x, 1)
        cuda.syncthreads()

    turn, order = np.zeros(3, np.int32), np.zeros((3, 70), np.int64)
    last_first[3, 70](turn, order)
    assert order.tolist() == [list(range(69, -1, -1))] * 3

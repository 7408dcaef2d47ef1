"""With `debug=True`, a kernel on the CPU raises where two of its threads race."""

import re

import numpy as np
import pytest

from oxjit import config, cuda

checked = cuda.jit(debug=True)


def differences(x, out, waits):
    staged = cuda.shared.array(64, np.float64)
    i = cuda.threadIdx.x
    staged[i] = x[i]
    if waits:
        cuda.syncthreads()
    out[i] = staged[i] - staged[i - 1]


def test_the_message_names_the_array_both_lines_both_threads_and_the_cure():
    x, out, first = np.arange(64.0), np.zeros(64), differences.__code__.co_firstlineno
    checked(differences)[1, 64](x, out, True)
    with pytest.raises(RuntimeError) as caught:
        checked(differences)[1, 64](x, out, False)
    assert str(caught.value).startswith(
        f"two threads race for an element of `staged`: thread (1, 0, 0) of block (0, 0, 0) "
        f"reads it on line {first + 6}, "
        f"and thread (0, 0, 0) of block (0, 0, 0) wrote it on line {first + 3}"
    )
    assert re.search("syncthreads.*atomic", str(caught.value))


def test_the_setting_turns_it_on_and_it_is_off_by_default(monkeypatch):
    cuda.jit(differences)[1, 64](np.ones(64), np.zeros(64), False)
    monkeypatch.setattr(config, "DEBUG_CHECKS", 1)
    with pytest.raises(RuntimeError, match="race"):
        cuda.jit(differences)[1, 64](np.ones(64), np.zeros(64), False)


def total(x, out, is_safe):
    i = cuda.grid(1)
    if is_safe:
        cuda.atomic.add(out, 0, x[i])
    else:
        out[0] += x[i]


def next_tile(x, out, is_safe):
    tile, i = cuda.shared.array(64, np.float64), cuda.threadIdx.x
    for start in range(0, 128, 64):
        tile[i] = x[start + i]
        cuda.syncthreads()
        out[cuda.grid(1)] += tile[63 - i]
        if is_safe:
            cuda.syncthreads()


def shift(x, out, is_safe):
    i = cuda.grid(1)
    source = x if is_safe else out
    out[i] = source[min(i + 1, 127)] + i + 1


def neighbouring_blocks(x, out, is_safe):
    i = cuda.grid(1)
    out[i] = x[i]
    cuda.syncthreads()
    x[i] = out[i ^ 1 if is_safe else 127 - i]


def last_warp(x, out, is_safe):
    sums, i = cuda.shared.array(0, np.float64), cuda.threadIdx.x
    sums[i] = x[i]
    cuda.syncthreads()
    half = 32
    while half and i < 32:
        if i < half:
            sums[i] += sums[i + half]
        if is_safe:
            cuda.syncwarp()
        half //= 2


def two_warps(x, out, is_safe):
    sums, i = cuda.shared.array(64, np.float64), cuda.threadIdx.x
    sums[i] = x[i]
    cuda.syncwarp()
    out[cuda.grid(1)] = sums[i ^ (1 if is_safe else 32)]


def cleared_bins(x, out, is_safe):
    bins, i = cuda.shared.array(64, np.int32), cuda.threadIdx.x
    bins[i] = 0
    if is_safe:
        cuda.syncthreads()
    cuda.atomic.add(bins, int(x[i]) % 7, 1)


def swapped_buffers(x, out, is_safe):
    now, then, i = cuda.shared.array(64, np.float64), cuda.shared.array(64, np.float64), cuda.threadIdx.x
    now[i] = x[i]
    for _ in range(3):
        cuda.syncthreads()
        then[i] = now[i] + now[i - 1]
        now, then = then, now if is_safe else then


def flag(x, out, is_safe):
    out[0] = 1 if is_safe else cuda.grid(1)


def least(x, out, is_safe):
    i = cuda.grid(1)
    if -x[i] < out[0]:
        cuda.atomic.min(out, 0, -x[i])
    if not is_safe:
        x[i] = out[0]


def last_block(x, out, is_safe):
    if cuda.threadIdx.x == 0:
        out[1 + cuda.blockIdx.x] = 5
        if is_safe:
            cuda.threadfence()
        if cuda.atomic.add(out, 0, 1) == cuda.gridDim.x - 1:
            out[3] = out[1] + out[2]


KERNELS = total, next_tile, shift, neighbouring_blocks, last_warp, two_warps, cleared_bins, swapped_buffers, flag, least


@pytest.mark.parametrize("function", [*KERNELS, last_block])
def test_a_race_is_found_and_its_cure_passes(function):
    def run(is_safe):
        # A constant, so that the fence is not there at all.
        checked(lambda x, out: function(x, out, is_safe))[2, 64, 0, 512](np.arange(1.0, 129), np.zeros(128))

    run(True)
    with pytest.raises(RuntimeError, match="two threads race"):
        run(False)


def test_arguments_that_overlap_share_their_places():
    @checked
    def smooth(x, out):
        j, i = cuda.grid(2)
        out[i, j] = x[i, j] + x[i, j - 1]

    a = cuda.to_device(np.ones((8, 12), np.float32))
    smooth[(1, 2), (6, 4)](a[:, ::2], a[::-1, 1::2])
    with pytest.raises(RuntimeError, match="of `(x|out)`"):
        smooth[(1, 2), (12, 4)](a, a)

"""xoroshiro128+. The known answers are from running Numba 0.68.1."""

import numpy as np
import pytest

from oxjit import cuda
from oxjit.cuda import random


def test_the_streams_are_numbas():
    @cuda.jit
    def draw(states, bits, floats):
        i = cuda.grid(1)
        if i < states.size:
            bits[i] = random.xoroshiro128p_next(states, i)
            floats[i, 0] = random.xoroshiro128p_uniform_float64(states, i)
            floats[i, 1] = random.xoroshiro128p_uniform_float32(states, i)
            floats[i, 2] = random.xoroshiro128p_normal_float32(states, i)
            floats[i, 3] = random.xoroshiro128p_normal_float64(states, i)

    states = random.create_xoroshiro128p_states(3, seed=1, subsequence_start=2)
    host = states.copy_to_host()
    assert host["s0"].tolist() == [809817624983272012, 4287641842676342503, 1720621703753190264]
    assert host["s1"].tolist() == [15258973161149853818, 12987378992932203451, 9457973938255393670]
    bits, floats = np.zeros(3, np.uint64), np.zeros((3, 4))
    draw[1, 8](states, bits, floats)
    assert bits[2] == 11178595642008583934
    assert floats[2, :2].tolist() == [0.40711625330812784, np.float32(0.6317787)]
    assert floats[2, 2:].tolist() == [
        pytest.approx(0.178009025, rel=1e-6),
        pytest.approx(1.6166042283604338, rel=1e-14),
    ]


def test_a_kernel_seeds_and_jumps_as_the_host_does():
    @cuda.jit
    def seed(states):
        i = cuda.grid(1)
        random.init_xoroshiro128p_state(states, i, 7)
        for _ in range(i):
            random.xoroshiro128p_jump(states, i)

    states = cuda.device_array(3, random.xoroshiro128p_dtype)
    seed[1, 3](states)
    assert states.copy_to_host().tobytes() == random.create_xoroshiro128p_states(3, 7).copy_to_host().tobytes()
    assert random.create_xoroshiro128p_states(0, 7).size == 0

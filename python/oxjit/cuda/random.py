"""Random numbers in kernels, from Blackman and Vigna's xoroshiro128+ with one state for each thread.

The streams are those of numba-cuda.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oxjit._dispatch.dispatcher import Dispatcher
from oxjit.cuda._memory.arrays import DeviceNDArray, device_array
from oxjit.types._typeof import from_dtype

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
xoroshiro128p_type = from_dtype(xoroshiro128p_dtype)

# The polynomial that advances a state by 2**64 steps.
_JUMP = (np.uint64(0xBEAC0467EBA5FACB), np.uint64(0xD86B048B86AA9922))


def _compiled(function: Any) -> Any:
    """Unlike `njit`, this holds when DISABLE_JIT is set: in the interpreter, wrapping sums would warn."""
    return Dispatcher(function, {})


def _rotated(word, bits):
    return word << np.uint64(bits) | word >> np.uint64(64 - bits)


def _step(s0, s1):
    mixed = s0 ^ s1
    return _rotated(s0, 55) ^ mixed ^ mixed << np.uint64(14), _rotated(mixed, 36)


def _jumped(s0, s1):
    t0 = t1 = np.uint64(0)
    for coefficients in _JUMP:
        for bit in range(64):
            if coefficients >> np.uint64(bit) & np.uint64(1):
                t0, t1 = t0 ^ s0, t1 ^ s1
            s0, s1 = _step(s0, s1)
    return t0, t1


@_compiled
def init_xoroshiro128p_state(states, index, seed):
    """Seeds one state, through SplitMix64."""
    z = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    state = states[index]
    state["s0"] = state["s1"] = z ^ z >> np.uint64(31)


@_compiled
def xoroshiro128p_next(states, index):
    """The next 64 bits of a state's stream."""
    state = states[index]
    s0, s1 = state["s0"], state["s1"]
    state["s0"], state["s1"] = _step(s0, s1)
    return s0 + s1


@_compiled
def xoroshiro128p_jump(states, index):
    """Advances a state by 2**64 steps."""
    state = states[index]
    state["s0"], state["s1"] = _jumped(state["s0"], state["s1"])


@_compiled
def xoroshiro128p_uniform_float64(states, index):
    """A float64 in [0, 1)."""
    return np.float64(xoroshiro128p_next(states, index) >> np.uint64(11)) * 2.0**-53


@_compiled
def xoroshiro128p_uniform_float32(states, index):
    """`xoroshiro128p_uniform_float64`, rounded to float32."""
    return np.float32(xoroshiro128p_uniform_float64(states, index))


def _box_muller(states, index, dtype):
    radius = dtype(xoroshiro128p_uniform_float32(states, index))
    angle = dtype(xoroshiro128p_uniform_float32(states, index))
    return math.sqrt(dtype(-2) * math.log(radius)) * math.cos(dtype(2 * math.pi) * angle)


@_compiled
def xoroshiro128p_normal_float32(states, index):
    """A standard normal float32. It takes two steps."""
    return _box_muller(states, index, np.float32)


@_compiled
def xoroshiro128p_normal_float64(states, index):
    """A standard normal float64. It takes two steps."""
    return _box_muller(states, index, np.float64)


@_compiled
def _seed_all(states, seed, skipped):
    init_xoroshiro128p_state(states, 0, seed)
    first = states[0]
    s0, s1 = first["s0"], first["s1"]
    for _ in range(skipped):
        s0, s1 = _jumped(s0, s1)
    for index in range(len(states)):
        state = states[index]
        state["s0"], state["s1"] = s0, s1
        s0, s1 = _jumped(s0, s1)


def init_xoroshiro128p_states(states: DeviceNDArray, seed: int, subsequence_start: int = 0, stream: Any = 0) -> None:
    """Seeds a device array of states, each 2**64 steps after the one before, from the `subsequence_start`th on."""
    if subsequence_start < 0:
        raise ValueError(f"subsequence_start cannot be negative, as {subsequence_start} is")
    host = np.empty(states.size, xoroshiro128p_dtype)
    if host.size:
        _seed_all(host, np.uint64(operator.index(seed) % 2**64), operator.index(subsequence_start))
    states.copy_to_device(host, stream)


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: Any = 0) -> DeviceNDArray:
    """A device array of `n` states, seeded by `init_xoroshiro128p_states`."""
    states = device_array(n, xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states

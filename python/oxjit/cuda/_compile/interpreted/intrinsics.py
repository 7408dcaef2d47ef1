"""What a kernel's thread can ask of its grid, its block and its warp, for the interpreter."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import types
from oxjit._ufuncs.interpreted.integers import plain, widened
from oxjit.cuda._compile.interpreted.block import WARP, Meeting, Thread, call_path, running
from oxjit.cuda._memory.geometry import address_of, as_shape
from oxjit.errors import TypingError

_ALL_LANES = 0xFFFFFFFF
_STATIC_SHARED_BYTES = 48 << 10
# After this many steps that change nothing, a thread may well be waiting for another, and lets the others run.
_PATIENCE = 256


def this_thread() -> Thread:
    if running.thread is None:
        raise TypeError("`cuda.grid` and its kin run only in a kernel")
    return running.thread


def _for_axes(ndim: int, along: Callable[[int], int]) -> Any:
    if ndim not in (1, 2, 3):
        raise TypingError(f"a grid has 1, 2 or 3 dimensions, not {ndim!r}", help="write `cuda.grid(1)`")
    return along(0) if ndim == 1 else tuple(map(along, range(ndim)))


def grid(ndim: int) -> Any:
    thread = this_thread()
    return _for_axes(ndim, lambda axis: thread.block.index[axis] * thread.block.size[axis] + thread.index[axis])


def gridsize(ndim: int) -> Any:
    block = this_thread().block
    return _for_axes(ndim, lambda axis: block.grid[axis] * block.size[axis])


def _new_memory(size: int, alignment: int | None) -> Any:
    if alignment is not None and (alignment < 1 or alignment & (alignment - 1)):
        raise TypingError("an alignment must be a constant power of two", help="write `alignment=16`, or leave it out")
    # As a float this pattern is NaN, so that a read of what nothing has written shows.
    memory = np.full(size + (alignment or 0), 0xFF, np.uint8)
    return memory[-address_of(memory) % (alignment or 1) :][:size]


def _as_dtype(spec: Any) -> np.dtype[Any]:
    return np.dtype(spec.__numpy_dtype__ if isinstance(spec, types._Indexable) else spec)


def for_a_kernel(array: Any) -> Any:
    """Its records' fields are attributes too, and its narrow integers widen."""
    return array.view(np.recarray) if array.dtype.names else widened(array)


def _array_in(memory: Any, shape: Any, dtype: np.dtype[Any]) -> Any:
    return for_a_kernel(np.ndarray(shape, dtype, memory))


def local_array(shape: Any, dtype: Any, alignment: int | None = None) -> Any:
    shape, dtype = as_shape(shape), _as_dtype(dtype)
    return _array_in(_new_memory(math.prod(shape) * dtype.itemsize, alignment), shape, dtype)


def shared_array(shape: Any, dtype: Any, alignment: int | None = None) -> Any:
    block, shape, dtype = this_thread().block, as_shape(shape), _as_dtype(dtype)
    if shape == (0,):
        if "dynamic" not in block.shared:
            block.shared["dynamic"] = _new_memory(block.dynamic_bytes, 1024)
        return _array_in(block.shared["dynamic"], block.dynamic_bytes // dtype.itemsize, dtype)
    path, size = call_path(), math.prod(shape) * dtype.itemsize
    if block.shared_shapes.setdefault(path, shape) != shape:
        raise TypingError("the shape of a shared array must be a constant", help="use a global or a literal")
    # Every call of a device function finds the same memory.
    place = (path[0], size, dtype)
    if place not in block.shared:
        total = size + sum(memory.size for key, memory in block.shared.items() if key != "dynamic")
        if total > _STATIC_SHARED_BYTES:
            raise TypingError(f"the kernel's shared arrays take {total} bytes, and the limit is {_STATIC_SHARED_BYTES}")
        block.shared[place] = _new_memory(size, alignment)
    return _array_in(block.shared[place], shape, dtype)


def _meet_block(value: Any = None) -> dict[int, Any]:
    thread = this_thread()
    return thread.block.meet(thread, Meeting("block", call_path(), value=value))


def _meet_lanes(kind: str, mask: int, value: Any = None) -> dict[int, Any]:
    """By lane. Lanes meet by their mask, wherever each is in the code."""
    thread = this_thread()
    met = thread.block.meet(thread, Meeting("warp", kind, int(mask) & _ALL_LANES, value))
    return {number % WARP: each for number, each in met.items()}


def _lanes(chosen: Any) -> np.uint32:
    return np.uint32(sum(1 << lane for lane in chosen))


def syncthreads() -> None:
    _meet_block()


def syncthreads_count(predicate: Any) -> np.int32:
    return np.int32(sum(_meet_block(bool(predicate)).values()))


def syncwarp(mask: int = _ALL_LANES) -> None:
    _meet_lanes("sync", mask)


def fence() -> None:
    """One thread runs at a time, so each sees every earlier store."""
    this_thread()


def idle() -> None:
    """For a step that a thread may repeat while it waits for another."""
    if thread := running.thread:
        thread.idle_steps += 1
        if thread.idle_steps >= _PATIENCE:
            thread.block.meet(thread, Meeting("present", "idle"))


def nanosleep(ns: int) -> None:
    this_thread()
    idle()


def ldcv(array: Any, i: Any) -> Any:
    idle()
    return array[i]


def shfl_sync(mask: int, value: Any, src_lane: int) -> Any:
    return _meet_lanes("shuffle", mask, value).get(int(src_lane) % WARP, value)


def _shuffle_from(mask: int, value: Any, lane: int) -> Any:
    return shfl_sync(mask, value, lane if 0 <= lane < WARP else this_thread().lane)


def shfl_up_sync(mask: int, value: Any, delta: int) -> Any:
    return _shuffle_from(mask, value, this_thread().lane - int(delta) % WARP)


def shfl_down_sync(mask: int, value: Any, delta: int) -> Any:
    return _shuffle_from(mask, value, this_thread().lane + int(delta) % WARP)


def shfl_xor_sync(mask: int, value: Any, lane_mask: int) -> Any:
    return shfl_sync(mask, value, this_thread().lane ^ int(lane_mask))


def ballot_sync(mask: int, predicate: Any) -> np.uint32:
    return _lanes(lane for lane, vote in _meet_lanes("ballot", mask, bool(predicate)).items() if vote)


def match_any_sync(mask: int, value: Any) -> np.uint32:
    # Equal integers have equal bits in compiled code, where they have one type.
    own = int(value) if isinstance(value, (int, np.integer)) else np.float64(plain(value)).tobytes()
    return _lanes(lane for lane, bits in _meet_lanes("match", mask, own).items() if bits == own)


def match_all_sync(mask: int, value: Any) -> tuple[np.uint32, bool]:
    present = ballot_sync(mask, True)
    agree = bool(match_any_sync(mask, value) == present)
    return present if agree else np.uint32(0), agree


def activemask() -> np.uint32:
    thread = this_thread()
    return _lanes(number % WARP for number in thread.block.meet(thread, Meeting("present", call_path())))


def lanemask_lt() -> np.uint32:
    return _lanes(range(this_thread().lane))

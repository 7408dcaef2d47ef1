"""What a kernel can ask of its place in the grid, its block and its warp. These are compiled, never called."""

from typing import Any, NamedTuple

import numpy as np

from oxjit._frontend.primitives import address, apply, bitcast, device, refuse, restride, select
from oxjit._native import ThreadRegister
from oxjit.lib._arguments import as_dtype, as_shape, is_constant
from oxjit.lib._shapes import integers, product
from oxjit.lib._warps import shuffled


class Dim3(NamedTuple):
    x: Any
    y: Any
    z: Any


threadIdx, blockIdx, blockDim, gridDim = (
    Dim3(*(ThreadRegister(name, axis) for axis in range(3)))
    for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")
)
laneid: Any = ThreadRegister("laneid")
warpsize = 32


def _for_axes(ndim, along):
    if not is_constant(ndim) or ndim not in (1, 2, 3):
        refuse("a grid has 1, 2 or 3 dimensions, and their number must be a constant", "write `cuda.grid(1)`")
    return along(0) if ndim == 1 else (along(0), along(1), along(2))[:ndim]


def grid(ndim):
    """The thread's position in the whole grid: a number, or a tuple for 2 or 3 dimensions."""
    return _for_axes(ndim, lambda axis: blockIdx[axis] * blockDim[axis] + threadIdx[axis])


def gridsize(ndim):
    """The grid's extents in threads."""
    return _for_axes(ndim, lambda axis: gridDim[axis] * blockDim[axis])


def _is_wide(alignment):
    """Whether it asks for more than the 16 bytes that every array has."""
    if alignment is not None and (not is_constant(alignment) or alignment < 1 or alignment & (alignment - 1)):
        refuse("an alignment must be a constant power of two", "write `alignment=16`, or leave it out")
    return alignment is not None and alignment > 16


def _aligned(make, shape, dtype, alignment):
    """An array that starts part of the way into `make(bytes)`."""
    memory = make(0 if shape == (0,) else product(shape) * dtype.itemsize + alignment - 16)
    skipped = -address(memory) & (alignment - 1)
    own = (max(len(memory) - skipped, 0) // dtype.itemsize,) if shape == (0,) else shape
    return restride(memory, dtype, skipped, own, "C")


class shared:
    @staticmethod
    def array(shape, dtype, alignment=None):
        """An array that the block shares. With a shape of 0, it is the memory whose size the launch gives."""
        if not _is_wide(alignment):
            return device("shared", as_shape(shape), as_dtype(dtype))
        return _aligned(
            lambda size: device("shared", (size,), np.dtype(np.uint8)), integers(shape), as_dtype(dtype), alignment
        )


class local:
    @staticmethod
    def array(shape, dtype, alignment=None):
        """An array of the thread's own."""
        if not is_constant(shape):
            refuse("the shape of a local array must be a constant", "use a global or a literal")
        if not _is_wide(alignment):
            return np.empty(shape, dtype)
        return _aligned(lambda size: device("local", size), integers(shape), as_dtype(dtype), alignment)


class const:
    @staticmethod
    def array_like(ndarray):
        """A global array, which is compiled into the kernel."""
        return ndarray


def syncthreads():
    device("barrier")


def syncthreads_count(predicate):
    return np.int32(device("barrier_count", bool(predicate)))


def syncthreads_and(predicate):
    return np.int32(syncthreads_count(not predicate) == 0)


def syncthreads_or(predicate):
    return np.int32(syncthreads_count(predicate) != 0)


def syncwarp(mask=0xFFFFFFFF):
    device("warp", mask)


def threadfence():
    device("fence", "device")


def threadfence_block():
    device("fence", "block")


def threadfence_system():
    device("fence", "system")


def nanosleep(ns):
    device("sleep", ns)


def _bits(value):
    """A real scalar as an unsigned integer of 32 or 64 bits."""
    if value.dtype.kind == "c":
        refuse("this takes an integer or a float", "take `.real` and `.imag` one at a time", value)
    unsigned = np.uint64 if value.itemsize == 8 else np.uint32
    return bitcast(value, unsigned) if value.itemsize >= 4 else unsigned(value)


def shfl_sync(mask, value, src_lane):
    return shuffled(value, src_lane & 31, mask)


def _shuffle_from(mask, value, lane):
    """A lane outside the warp keeps its own value."""
    return shfl_sync(mask, value, select(np.uint64(lane) < warpsize, lane, laneid))


def shfl_up_sync(mask, value, delta):
    return _shuffle_from(mask, value, laneid - (int(delta) & 31))


def shfl_down_sync(mask, value, delta):
    return _shuffle_from(mask, value, laneid + (int(delta) & 31))


def shfl_xor_sync(mask, value, lane_mask):
    return shfl_sync(mask, value, laneid ^ int(lane_mask))


def ballot_sync(mask, predicate):
    return np.uint32(device("ballot", mask, bool(predicate)))


def any_sync(mask, predicate):
    return ballot_sync(mask, predicate) != 0


def all_sync(mask, predicate):
    return ballot_sync(mask, not predicate) == 0


def eq_sync(mask, predicate):
    return all_sync(mask, predicate) | all_sync(mask, not predicate)


def match_any_sync(mask, value):
    return np.uint32(device("match", mask, _bits(value)))


def match_all_sync(mask, value):
    present = ballot_sync(mask, True)
    agree = match_any_sync(mask, value) == present
    return select(agree, present, np.uint32(0)), agree


def activemask():
    return np.uint32(device("active"))


def lanemask_lt():
    return np.uint32((1 << laneid) - 1)


def _integer(x):
    if x.dtype.kind not in "iu":
        refuse("this takes an integer", "convert it with `np.uint32(...)`", x)
    return x


def popc(x):
    return apply("count_ones", _integer(x))


def clz(x):
    return apply("leading_zeros", _integer(x))


def ffs(x):
    return np.uint32(select(x == 0, 0, int(apply("trailing_zeros", _integer(x))) + 1))


def brev(x):
    return apply("reverse_bits", _integer(x))


def fma(a, b, c):
    dtype = (a * b + c).dtype if (a * b + c).dtype.kind == "f" else np.float64
    return apply("fma", dtype(a), dtype(b), dtype(c))


def cbrt(a):
    return np.cbrt(a)


def selp(test, a, b):
    return select(test, a, b)

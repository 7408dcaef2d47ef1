"""Calls to cuBLAS, cuFFT and cuSOLVER. `cuda.pathfinder` finds them, in NVIDIA's wheels or in a toolkit.

Compiled code calls `queued`, which has Python call one of the others, with the GPU's context current.
"""

import collections
import ctypes
import functools
import threading
from typing import Any

import numpy as np

from oxjit import _native
from oxjit._frontend.primitives import address, call_python, keep, runtime
from oxjit.lib._arguments import kind_of
from oxjit.lib._shapes import mapped

#: The functions that make a handle, give it a stream and destroy it.
_HANDLES = {
    "cublas": ("cublasCreate_v2", "cublasSetStream_v2", "cublasDestroy_v2"),
    "cusolver": ("cusolverDnCreate", "cusolverDnSetStream", "cusolverDnDestroy"),
}
_OUT_OF_MEMORY = {"cublas": 3, "cufft": 2, "cusolver": 2}
#: By cuFFT's name for a transform in single precision, its number. 0x40 more is the same in double precision.
_TRANSFORMS = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C}
#: For each thread. A plan holds memory on the GPU.
_MOST_PLANS = 16


@functools.cache
def library(name: str) -> Any:
    """None if it is not installed."""
    try:
        from cuda import pathfinder
    except ImportError:
        return None
    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except pathfinder.DynamicLibNotFoundError:
        return None


def has_library(name: str) -> bool:
    return library(name) is not None


def _call(name: str, function: str, *args: Any) -> None:
    """Every integer goes as 64 bits, which also serves a narrower parameter."""
    status = getattr(library(name), function)(*(ctypes.c_int64(arg) if isinstance(arg, int) else arg for arg in args))
    if status == _OUT_OF_MEMORY[name]:
        raise MemoryError(f"the GPU has too little free memory for {function}")
    if status:
        raise RuntimeError(f"{function} failed with status {status}; the driver may be older than this {name} needs")


class _Resource:
    """A handle or a plan, which is destroyed with the thread that made it."""

    def __init__(self, name: str, create: str, destroy: str) -> None:
        self.value = ctypes.c_int64()
        _call(name, create, ctypes.pointer(self.value))
        self._destroy = getattr(library(name), destroy)

    def __del__(self) -> None:
        getattr(self, "_destroy", id)(self.value)


class _Resources(threading.local):
    def __init__(self) -> None:
        self.handles: dict[tuple[Any, ...], _Resource] = {}
        self.plans: collections.OrderedDict[tuple[Any, ...], _Resource] = collections.OrderedDict()


_own = _Resources()


def _handle(name: str, stream: int, on_device: int) -> ctypes.c_int64:
    (create, set_stream, destroy), key = _HANDLES[name], (name, _native.CudaDevice.holding(on_device))
    if key not in _own.handles:
        _own.handles[key] = _Resource(name, create, destroy)
    _call(name, set_stream, _own.handles[key].value, stream)
    return _own.handles[key].value


def multiply(stream: int, letter: str, *args: int) -> int:
    """`gemmStridedBatched`, without its two factors. Gives 0 if there is no cuBLAS."""
    if not has_library("cublas"):
        return 0
    factors = np.array([1, 0], {"S": "f4", "D": "f8", "C": "c8", "Z": "c16"}[letter])
    one, zero = factors.ctypes.data, factors.ctypes.data + factors.itemsize
    handle = _handle("cublas", stream, args[11])
    _call("cublas", f"cublas{letter}gemmStridedBatched", handle, *args[:5], one, *args[5:11], zero, *args[11:])
    return 1


def solve(stream: int, function: str, on_device: int, *args: int) -> int:
    _call("cusolver", f"cusolverDn{function}", _handle("cusolver", stream, on_device), *args)
    return 0


def workspace(stream: int, function: str, on_device: int, *args: int) -> int:
    """How many elements of it a function of cuSOLVER needs."""
    count = ctypes.c_int()
    solve(stream, f"{function}_bufferSize", on_device, *args, ctypes.pointer(count))  # type: ignore[arg-type]
    return count.value


def _plan(stream: int, on_device: int, number: int, n: int, layout: tuple[int, ...]) -> ctypes.c_int64:
    key = (_native.CudaDevice.holding(on_device), stream, number, n, layout)
    if key not in _own.plans:
        while len(_own.plans) >= _MOST_PLANS:
            _own.plans.popitem(last=False)
        plan, (stride, apart_in, apart_out, batch) = _Resource("cufft", "cufftCreate", "cufftDestroy"), layout
        length, work = ctypes.pointer(ctypes.c_int64(n)), ctypes.pointer(ctypes.c_size_t())
        sides = length, stride, apart_in, length, stride, apart_out
        _call("cufft", "cufftMakePlanMany64", plan.value, 1, length, *sides, number, batch, work)
        _call("cufft", "cufftSetStream", plan.value, stream)
        _own.plans[key] = plan
    _own.plans.move_to_end(key)
    return _own.plans[key].value


def transform(
    stream: int, kind: str, size: int, sign: int, n: int, outer: int, inner: int, source: int, to: int
) -> int:
    """Along the middle axis of `outer` by `n` by `inner`. `size` is a complex element's. A real one has no `inner`."""
    lengths = {"C2C": (n, n), "R2C": (n, n // 2 + 1), "C2R": (n // 2 + 1, n)}[kind]
    # One call takes a batch along one axis, so the other is a loop: the shorter.
    if inner > outer:
        layout, starts = (inner, 1, 1, inner), range(0, outer * n * inner * size, n * inner * size)
    else:
        layout, starts = (inner, lengths[0] * inner, lengths[1] * inner, outer), range(0, inner * size, size)
    plan = _plan(stream, to, _TRANSFORMS[kind] + 0x40 * (size == 16), n, layout)
    function = "cufftExec" + (kind.replace("C", "Z").replace("R", "D") if size == 16 else kind)
    for start in starts:
        _call("cufft", function, plan, source + start, to + start, *[sign] * (kind == "C2C"))
    return 0


def _word(operand):
    if kind_of(operand) != "array":
        return int(operand)
    keep(operand)
    return int(address(operand))


def queued(function, name, *operands):
    """Has Python call a function above, after the kernels so far. It is given each array's address."""
    stream = runtime("oxjit_device_stream", np.int64)
    if not stream:
        raise RuntimeError("the device failed")
    return call_python(function, np.int64, int(stream), name, *mapped(_word, operands))

"""Kernels and arrays for NVIDIA GPUs, with the interface of `numba.cuda`. Without a GPU, they run on the CPU."""

# ruff: noqa: F401
import importlib as _importlib
from typing import Any as _Any

from oxjit import config, types
from oxjit._ufuncs.gufunc import guvectorize
from oxjit._ufuncs.ufunc import vectorize
from oxjit.cuda import cudadrv, random
from oxjit.cuda._compile.kernel import (
    CUDADispatcher,
    compile,
    compile_all,
    compile_for_current_device,
    compile_ptx,
    compile_ptx_for_current_device,
    jit,
)
from oxjit.cuda._compile.reduce import Reduce
from oxjit.cuda._device.atomics import atomic
from oxjit.cuda._device.cache_hints import ldca, ldcg, ldcs, ldcv, ldlu, stcg, stcs, stwb, stwt
from oxjit.cuda._device.intrinsics import (
    activemask,
    all_sync,
    any_sync,
    ballot_sync,
    blockDim,
    blockIdx,
    brev,
    cbrt,
    clz,
    const,
    eq_sync,
    ffs,
    fma,
    grid,
    gridDim,
    gridsize,
    laneid,
    lanemask_lt,
    local,
    match_all_sync,
    match_any_sync,
    nanosleep,
    popc,
    selp,
    shared,
    shfl_down_sync,
    shfl_sync,
    shfl_up_sync,
    shfl_xor_sync,
    syncthreads,
    syncthreads_and,
    syncthreads_count,
    syncthreads_or,
    syncwarp,
    threadfence,
    threadfence_block,
    threadfence_system,
    threadIdx,
    warpsize,
)
from oxjit.cuda._memory.arrays import DeviceNDArray, device_array, device_array_like, to_device
from oxjit.cuda._memory.exchange import as_cuda_array, from_cuda_array_interface, from_dlpack, is_cuda_array
from oxjit.cuda._memory.host_arrays import (
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
)
from oxjit.cuda._memory.staging import In, InOut, Out
from oxjit.cuda._runtime.devices import (
    close,
    cuda_error,
    current_context,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    list_devices,
    profile_start,
    profile_stop,
    profiling,
    require_context,
    select_device,
    synchronize,
)
from oxjit.cuda._runtime.errors import CudaAPIError, CudaDriverError, CudaSupportError, LaunchError, OutOfMemoryError
from oxjit.cuda._runtime.streams import (
    default_stream,
    event,
    event_elapsed_time,
    external_stream,
    legacy_default_stream,
    per_thread_default_stream,
    stream,
)
from oxjit.cuda._unsupported import UNSUPPORTED as _UNSUPPORTED
from oxjit.cuda._unsupported import is_bfloat16_supported, is_float16_supported, is_fp8_supported
from oxjit.cuda.cudadrv import devicearray, devices, driver
from oxjit.types import (
    boolean,
    complex64,
    complex128,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    intc,
    intp,
    uint8,
    uint16,
    uint32,
    uint64,
    uintc,
    uintp,
    void,
)

reduce = Reduce


def __getattr__(name: str) -> _Any:
    """The names that few programs use, and that take time to make."""
    if name == "libdevice":
        return _importlib.import_module("oxjit.cuda.libdevice")
    if name[-1:].isdigit() and name not in _UNSUPPORTED:
        from oxjit.cuda._device.vectors import VECTOR_TYPES

        if name in VECTOR_TYPES:
            return VECTOR_TYPES[name]
    if name not in _UNSUPPORTED:
        raise AttributeError(f"module 'oxjit.cuda' has no attribute {name!r}")
    return _UNSUPPORTED[name]

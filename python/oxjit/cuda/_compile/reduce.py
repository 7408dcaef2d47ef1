"""`cuda.reduce`: folds a device array with a function of two elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxjit._dispatch.base import plain_function
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit.cuda._compile.kernel import CUDADispatcher, kernel_class
from oxjit.cuda._device.intrinsics import blockIdx, grid, gridsize, shared, syncthreads, threadIdx
from oxjit.cuda._memory.arrays import DeviceNDArray, allocate
from oxjit.cuda._memory.exchange import device_view
from oxjit.cuda._memory.geometry import Plan
from oxjit.cuda._memory.staging import KernelStaging
from oxjit.cuda._runtime.errors import from_the_users_line
from oxjit.cuda._runtime.streams import resolve

_THREADS = 256
_BLOCKS_PER_MULTIPROCESSOR = 8


def _fold_blocks(combine, values, results, first, has_first):
    """Each block leaves its fold in `results`. With no identity to pad with, each must start inside `values`."""
    tile = shared.array(_THREADS, values.dtype)
    thread, start = threadIdx.x, grid(1)
    if start < values.size:
        total = values[start]
        for index in range(start + gridsize(1), values.size, gridsize(1)):
            total = values.dtype.type(combine(total, values[index]))
        tile[thread] = total
    half = _THREADS // 2
    while half:
        syncthreads()
        if thread < half and start + half < values.size:
            tile[thread] = combine(tile[thread], tile[thread + half])
        half //= 2
    if thread == 0:
        results[blockIdx.x] = combine(first, tile[0]) if has_first else tile[0]


class Reduce:
    """Makes a reduction from an associative and commutative function of two elements."""

    def __init__(self, functor: Any) -> None:
        plain = plain_function("cuda.reduce", functor)
        kind = type(functor) if isinstance(functor, CUDADispatcher) else kernel_class()
        is_compiled = plain is functor and kind is CUDADispatcher
        self._combine = Dispatcher(plain, {"error_model": "numpy"}) if is_compiled else functor
        self._kernel = kind(_fold_blocks, {"error_model": "numpy"})  # type: ignore[arg-type]

    @from_the_users_line
    def __call__(self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0) -> Any:
        """Folds `init` and the first `size` elements of a one-dimensional array, in the array's dtype.

        The result is returned, or else stored in the device array `res`, in which case nothing waits for it.
        """
        view = device_view(arr, stream)
        values = np.asarray(arr) if view is None else view
        if values.ndim != 1:
            raise TypeError(f"`cuda.reduce` folds one dimension, not an array of shape {values.shape}")
        if size is not None and not 0 <= size <= values.size:
            raise ValueError(f"cannot fold {size} elements of an array of {values.size}")
        target = None if res is None else device_view(res, stream)
        if res is not None and (target is None or target.ndim != 1 or target.size == 0):
            raise TypeError("`res` must be a device array with one dimension, and room for the result")
        values, first = values[:size], values.dtype.type(0 if init is None else init)
        if values.size == 0:
            return first if target is None else target.setitem(0, first, stream)
        chosen = resolve(stream, None if view is None else view._stream)
        if not isinstance(values, DeviceNDArray):
            values = KernelStaging(chosen).host(values, read=True, written=False)
        blocks = min(-(-values.size // _THREADS), chosen._device.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR)
        if blocks > 1:
            partial = allocate(Plan(blocks, values.dtype), chosen)
            self._kernel[blocks, _THREADS, chosen](self._combine, values, partial, first, False)
            values = partial
        result = allocate(Plan(1, values.dtype), chosen) if target is None else target
        self._kernel[1, _THREADS, chosen](self._combine, values, result, first, init is not None)
        return result[0] if target is None else None

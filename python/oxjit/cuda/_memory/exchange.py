"""Takes other libraries' device arrays without a copy, through `__cuda_array_interface__` or DLPack."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from oxjit import _native
from oxjit._native import CudaDevice
from oxjit.cuda._memory.arrays import DLPACK_CPU, DLPACK_CUDA, DeviceNDArray, wrap
from oxjit.cuda._memory.geometry import Phantom, as_dtype, as_shape
from oxjit.cuda._runtime.devices import current, gpus
from oxjit.cuda._runtime.loans import Loan
from oxjit.cuda._runtime.streams import LEGACY, PER_THREAD, Stream, default_of, resolve

_DLPACK_MANAGED = 13
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


def is_cuda_array(obj: object) -> bool:
    """Whether an object has `__cuda_array_interface__`."""
    return isinstance(obj, DeviceNDArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A view of another library's device array. Unless `sync` is False, work on it keeps order with that library's."""
    view = device_view(obj, 0, sync)
    if view is None:
        raise TypeError(
            f"{type(obj).__name__} is not a device array: it has no `__cuda_array_interface__`, "
            "and no `__dlpack__` for a GPU; `cuda.to_device` copies a host array"
        )
    return view


def device_view(obj: Any, stream: Any, sync: bool = True) -> DeviceNDArray | None:
    """The view of anything that is on a device, for work on a stream."""
    if isinstance(obj, DeviceNDArray):
        return obj
    interface = getattr(obj, "__cuda_array_interface__", None)
    # An interface that names no stream, such as PyTorch's, says less about pending work than DLPack does.
    if interface is None or (sync and "stream" not in interface):
        if hasattr(obj, "__dlpack_device__") and obj.__dlpack_device__()[0] in (DLPACK_CUDA, _DLPACK_MANAGED):
            return from_dlpack(obj, stream=stream)
    return None if interface is None else from_cuda_array_interface(interface, obj, sync)


def from_cuda_array_interface(desc: Mapping[str, Any], owner: object = None, sync: bool = True) -> DeviceNDArray:
    """A view of the memory that an interface describes. It keeps `owner` alive."""
    for key in {"shape", "typestr", "data"}.difference(desc):
        raise ValueError(f"the `__cuda_array_interface__` has no {key!r}")
    if desc.get("mask") is not None:
        raise NotImplementedError("a device array has no mask, and this `__cuda_array_interface__` has one")
    handle = desc.get("stream")
    if handle == 0:
        raise ValueError("the stream of a `__cuda_array_interface__` cannot be 0: the default stream is 1")
    dtype = as_dtype(desc["typestr"])
    if dtype.kind == "V" and desc.get("descr"):
        dtype = as_dtype(np.lib.format.descr_to_dtype(desc["descr"]))
    (address, read_only), shape = desc["data"], as_shape(desc["shape"])
    device = current() if 0 in shape else _device_of(address)
    phantom = _native.array_at(Phantom, address or 0, shape, desc.get("strides"), dtype, False, not read_only, (owner,))
    if not sync or handle is None:
        return wrap(phantom, None, default_of(device))
    lender = Stream(device, handle)
    if handle in (LEGACY, PER_THREAD) or owner is None:
        return wrap(phantom, None, lender, lender)
    # CuPy names its current stream, which may be destroyed while the array lives. So it is asked again at each use.
    default_of(device)._follow(lender)
    return wrap(phantom, None, default_of(device), functools.partial(_current_stream, owner, lender))


def _current_stream(owner: object, first: Stream) -> Stream:
    interface = getattr(owner, "__cuda_array_interface__", None)
    return first if interface is None else Stream(first._device, interface.get("stream") or LEGACY)


def _device_of(address: int) -> CudaDevice:
    device, holder = current(), CudaDevice.holding(address or 0)
    if not address or (device.is_gpu and holder is None):
        raise ValueError(f"the `__cuda_array_interface__` has the address {address or 0:#x}, which is on no GPU")
    if holder and not device.is_gpu:
        raise ValueError(f"the array is on {holder}, but OXJIT_DEVICE=cpu runs kernels on the CPU")
    return holder or device


def from_dlpack(x: Any, *, stream: Any = 0) -> DeviceNDArray:
    """A view of an array that has `__dlpack__`. Its library's pending work comes before later work on `stream`."""
    (kind, ordinal), device = x.__dlpack_device__(), current()
    if kind not in ((DLPACK_CUDA, _DLPACK_MANAGED) if device.is_gpu else (DLPACK_CPU,)):
        raise BufferError(f"the array is on a DLPack device of type {int(kind)}, and kernels run on {device}")
    chosen = resolve(stream, default_of(gpus[ordinal]._native if device.is_gpu else device))
    if device.is_gpu and chosen._device.ordinal != ordinal:
        raise ValueError(f"the array belongs to GPU {ordinal}, and cannot be used on {chosen._device}")
    handle = (chosen._handle or LEGACY) if device.is_gpu else None
    try:
        capsule = x.__dlpack__(stream=handle, max_version=(1, 0))
    except TypeError:  # The producer is older than DLPack 1.0.
        capsule = x.__dlpack__(stream=handle)
    tensor = _native.DLPackTensor(capsule)
    code, bits, lanes = tensor.dtype
    if code not in _DLPACK_KINDS or lanes != 1 or bits % 8:
        raise BufferError(f"NumPy has no dtype for DLPack's type {code} with {bits} bits and {lanes} lanes")
    dtype = np.dtype(f"{_DLPACK_KINDS[code]}{bits // 8}")
    strides = None if tensor.strides is None else [stride * dtype.itemsize for stride in tensor.strides]
    loan = Loan(tensor, chosen)
    phantom = _native.array_at(Phantom, tensor.address, tensor.shape, strides, dtype, False, not tensor.read_only, loan)
    return wrap(phantom, None, chosen, chosen)

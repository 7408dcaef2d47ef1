"""Arrays in device memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit.cuda._memory import pinning
from oxjit.cuda._memory.geometry import (
    Phantom,
    Plan,
    Shape,
    as_dtype,
    as_order,
    broadcast_strides,
    order_like,
    order_of,
    reach,
    view_key,
    view_strides,
)
from oxjit.cuda._memory.records import mirror_of
from oxjit.cuda._runtime.streams import LEGACY, Stream, resolve

HostArray = np.ndarray[Any, Any]

#: DLPack's numbers for the kinds of device.
DLPACK_CPU, DLPACK_CUDA = 1, 2


class DeviceNDArray(_native.DeviceArray):
    """An array on a device. Its views share its memory, as NumPy's do.

    A transfer that is given no stream uses the array's own, and has finished on return if that is the default stream.
    """

    __slots__ = ()
    __cuda_ndarray__ = True

    def __new__(cls, shape: Any, strides: Any, dtype: Any, stream: Any = 0, gpu_data: Any = None) -> DeviceNDArray:
        plan = Plan(shape, dtype, strides)
        if gpu_data is None:
            return allocate(plan, resolve(stream))
        if plan.size > gpu_data.nbytes or not gpu_data._phantom.flags.forc:
            raise ValueError(f"the array needs {plan.size} contiguous bytes, and gpu_data has {gpu_data.nbytes}")
        phantom = plan.at(Phantom, gpu_data._address, gpu_data._phantom, gpu_data._phantom.flags.writeable)
        view: DeviceNDArray = gpu_data._view(phantom).bind(stream)
        return view

    def __repr__(self) -> str:
        return f"<DeviceNDArray of shape {self.shape} and dtype {self.dtype} on {self._stream._device}>"

    def __reduce__(self) -> Any:
        return to_device, (np.asarray(self),)

    @property
    def shape(self) -> Shape:
        return self._phantom.shape

    @property
    def strides(self) -> Shape:
        return self._phantom.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._phantom.dtype

    @property
    def ndim(self) -> int:
        return self._phantom.ndim

    @property
    def size(self) -> int:
        return self._phantom.size

    @property
    def itemsize(self) -> int:
        return self._phantom.itemsize

    @property
    def nbytes(self) -> int:
        return self._phantom.nbytes

    @property
    def alloc_size(self) -> int:
        """The bytes from the lowest element to the end of the highest."""
        low, high = reach(self.shape, self.strides, self.itemsize)
        return high - low

    @property
    def flags(self) -> Mapping[str, bool]:
        flags = {name: self._phantom.flags[name] for name in ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITEABLE")}
        return MappingProxyType(flags)

    @property
    def stream(self) -> Any:
        """The stream that its transfers use by default: 0 for the default stream."""
        return self._stream if self._stream._handle else 0

    @property
    def device_ctypes_pointer(self) -> Any:
        """The address of the first element, as a `ctypes.c_void_p`."""
        import ctypes

        return ctypes.c_void_p(self._address)

    @property
    def gpu_data(self) -> DeviceNDArray:
        """The `alloc_size` bytes that hold the elements."""
        low, high = reach(self.shape, self.strides, self.itemsize)
        plan, writable = Plan(high - low, np.uint8), self._phantom.flags.writeable
        return self._view(plan.at(Phantom, self._address + low, self._phantom, writable))

    @property
    def _numba_type_(self) -> types.Type:
        from oxjit.types._typeof import typeof

        return typeof(self)

    def is_c_contiguous(self) -> bool:
        return self._phantom.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._phantom.flags.f_contiguous

    def _view(self, phantom: Any) -> DeviceNDArray:
        return wrap(phantom, self._memory, self._stream, self._lender)

    def _restrided(self, shape: Shape, strides: Shape) -> DeviceNDArray:
        phantom, writable = self._phantom, self._phantom.flags.writeable
        return self._view(
            _native.array_at(Phantom, self._address, shape, strides, self.dtype, False, writable, phantom)
        )

    def bind(self, stream: Any = 0) -> DeviceNDArray:
        """The same array, with another stream as the default for its transfers."""
        chosen = resolve(stream, Stream(self._stream._device, 0))
        if chosen._device != self._stream._device:
            raise ValueError(f"the array belongs to {self._stream._device}, and cannot be used on {chosen._device}")
        return wrap(self._phantom, self._memory, chosen, self._lender)

    def reshape(self, *newshape: Any, order: Any = "C") -> DeviceNDArray:
        """A view of another shape. It is an error if that would need a copy."""
        phantom: Any = self._phantom
        order = as_order(order, phantom)
        if phantom.flags.f_contiguous if order == "F" else phantom.flags.c_contiguous:
            return self._view(phantom.reshape(*newshape, order=order))
        # An array that repeats one element has every shape of this size as a view, so this only checks the shape.
        shape = self._restrided(self.shape, (0,) * self.ndim)._phantom.reshape(*newshape, order=order).shape
        way = -1 if order == "F" else 1
        strides = view_strides(self.shape[::way], self.strides[::way], shape[::way])
        if strides is None:
            raise NotImplementedError(
                f"an array of shape {self.shape} and strides {self.strides} has no view of shape {shape} "
                f"in {order} order; `.copy()` it first"
            )
        return self._restrided(shape, strides[::way])

    def ravel(self, order: Any = "C", stream: Any = 0) -> DeviceNDArray:
        """A view with one dimension. It is an error if that would need a copy."""
        flat = self.reshape(self.size, order=order)
        return flat.bind(stream) if stream else flat

    def squeeze(self, axis: Any = None, stream: Any = 0) -> DeviceNDArray:
        """A view without axes of length one."""
        squeezed = self._view(self._phantom.squeeze(axis))
        return squeezed.bind(stream) if stream else squeezed

    def view(self, dtype: Any) -> DeviceNDArray:
        """The same bytes as another dtype."""
        return self._view(self._phantom.view(as_dtype(dtype)))

    def transpose(self, *axes: Any) -> DeviceNDArray:
        """A C-ordered copy with the axes reversed or permuted. As in Numba, and unlike in NumPy, it is no view."""
        permuted = self._view(self._phantom.transpose(*axes))
        return permuted if permuted.strides == self.strides and permuted.shape == self.shape else permuted.copy()

    @property
    def T(self) -> DeviceNDArray:
        return self.transpose()

    def copy(self, order: Any = "C", stream: Any = 0) -> DeviceNDArray:
        """A contiguous copy on the same device."""
        chosen = resolve(stream, self._stream)
        copy = allocate(Plan(self.shape, self.dtype, None, as_order(order, self._phantom)), chosen)
        copy._assign(self, chosen)
        return copy

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` elements each, but for a shorter last one."""
        if self.ndim != 1 or section < 1:
            raise ValueError(f"cannot split an array of shape {self.shape} into sections of {section}")
        whole = self.bind(stream) if stream else self
        return (whole[start : start + section] for start in range(0, self.size, section))

    def __len__(self) -> int:
        return len(self._phantom)

    def __getitem__(self, key: Any) -> Any:
        return self.getitem(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.setitem(key, value)

    def _part(self, key: Any) -> tuple[DeviceNDArray, bool]:
        """The view for an index or a field's name, and whether it stands for a single element."""
        if isinstance(key, str):
            return self._view(self._phantom[key]), False
        index, may_be_element = view_key(key)
        part = self._view(self._phantom[index])
        return part, may_be_element and part.ndim == 0

    def getitem(self, key: Any, stream: Any = 0) -> Any:
        """`self[key]`, on a stream. An element is copied to the host; anything else is a view."""
        part, is_element = self._part(key)
        if is_element:
            return mirror_of(part, stream)
        return part.bind(stream) if stream else part

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        """`self[key] = value`, on a stream."""
        part, source = self._part(key)[0], _on_device(value, stream)
        if source is None:
            # NumPy's assignment casts, and refuses a Python integer that does not fit.
            source = np.empty(() if self.dtype.names and isinstance(value, tuple) else np.shape(value), part.dtype)
            source[...] = value
        part._store(source, stream)

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """Copies a host or device array of the same shape and dtype into this one."""
        source = _on_device(ary, stream)
        source = np.asarray(ary) if source is None else source
        self._check_matches(source)
        self._store(source.reshape(self.shape), stream)

    def _check_matches(self, other: Any) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"incompatible dtype: the device array is {self.dtype}, and the other is {other.dtype}")
        if other.shape != self.shape and [n for n in other.shape if n != 1] != [n for n in self.shape if n != 1]:
            raise ValueError(f"incompatible shape: the device array is {self.shape}, and the other is {other.shape}")

    def _store(self, source: DeviceNDArray | HostArray, stream: Any) -> None:
        chosen = resolve(stream, self._stream)
        if not self._phantom.flags.writeable:
            raise ValueError("the device array is read-only")
        if source.dtype != self.dtype:
            raise TypeError(f"cannot copy a device array of dtype {source.dtype} into one of dtype {self.dtype}")
        broadcast_strides(source, self.shape)
        from_host = isinstance(source, np.ndarray)
        if isinstance(source, np.ndarray) and source.shape == self.shape and self._phantom.flags.forc:
            self._upload(np.asarray(source, order=order_of(self._phantom)), chosen)
        else:
            if isinstance(source, np.ndarray):
                source = upload(source, chosen)
            elif np.may_share_memory(source._phantom, self._phantom):
                source = source.copy("K", chosen)
            self._assign(source._restrided(self.shape, broadcast_strides(source, self.shape)), chosen)
        if from_host and not (stream or chosen._handle):
            chosen._synchronize()

    def copy_to_host(self, ary: HostArray | None = None, stream: Any = 0) -> HostArray:
        """Copies the elements to a new NumPy array, or to `ary`.

        On a stream, a copy into contiguous pinned memory is only queued. Any other has finished on return.
        """
        chosen = resolve(stream, self._stream)
        if ary is None:
            ary = np.empty(self.shape, self.dtype, order_of(self._phantom))
        elif not isinstance(ary, np.ndarray):
            raise TypeError(f"`copy_to_host` copies into a NumPy array, not into {type(ary).__name__}")
        elif not ary.flags.writeable:
            raise ValueError("the host array is read-only")
        self._check_matches(ary)
        target = np.asarray(ary).reshape(self.shape)
        if not target.flags.forc:
            target[...] = self.copy_to_host(stream=chosen)
            return ary
        order = order_of(target)
        source = self if self._phantom.flags[order] else self.copy(order, chosen)
        source._download(target, chosen)
        if not ((stream or chosen._handle) and pinning.holding(target)):
            chosen._synchronize()
        return ary

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a device array reaches the host only as a copy")
        return np.asarray(self.copy_to_host(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        phantom = self._phantom
        if not self._stream._device.is_gpu and _native.CudaDevice.has_gpu():
            raise AttributeError("this array is in the host's memory, which other libraries would take for the GPU's")
        self._export(self._stream)
        return {
            "shape": phantom.shape,
            "strides": None if phantom.flags.c_contiguous else phantom.strides,
            "typestr": phantom.dtype.str,
            "descr": phantom.__array_interface__["descr"],
            "data": (self._address, not phantom.flags.writeable),
            "stream": self._stream._handle or LEGACY,
            "version": 3,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self._stream._device
        return (DLPACK_CUDA if device.is_gpu else DLPACK_CPU), device.ordinal

    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        place, device = self.__dlpack_device__(), self._stream._device
        versioned = {"max_version": max_version} if max_version else {}
        if dl_device is not None and tuple(dl_device) != place:
            if dl_device[0] != DLPACK_CPU or copy is False:
                raise BufferError(f"an array on {device} cannot be exported to the DLPack device {tuple(dl_device)}")
            capsule = self.copy_to_host().__dlpack__(**versioned)
            _native.describe_dlpack(capsule, (DLPACK_CPU, 0), is_copy=True)
            return capsule
        if stream is not None and (stream == 0 or stream < -1):
            raise ValueError(f"DLPack has no stream {stream}: the default stream is 1, and -1 asks for no waiting")
        exported = self.copy("K") if copy else self
        exported._export(exported._stream if stream == -1 else Stream(device, stream or LEGACY))
        capsule = exported._phantom.__dlpack__(**versioned)
        _native.describe_dlpack(capsule, place, is_copy=bool(copy))
        return capsule


def wrap(phantom: Any, memory: _native.DeviceMemory | None, stream: Any, lender: Any = None) -> DeviceNDArray:
    return _native.DeviceArray.__new__(DeviceNDArray, phantom, memory, stream, lender)


def allocate(plan: Plan, stream: Stream) -> DeviceNDArray:
    memory = _native.DeviceMemory(plan.size, stream)
    return wrap(plan.at(Phantom, memory.address, memory), memory, stream)


def upload(host: HostArray, stream: Stream) -> DeviceNDArray:
    """A contiguous copy, which is only queued."""
    order = order_of(host)
    array = allocate(Plan(host.shape, host.dtype, None, order), stream)
    array._upload(np.asarray(host, order=order), stream)
    return array


def _on_device(value: Any, stream: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic, int, float, complex, list, tuple)):
        return None
    from oxjit.cuda._memory.exchange import device_view

    return device_view(value, stream)


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: DeviceNDArray | None = None) -> DeviceNDArray:
    """Copies an array to the current device, or into the device array `to`. With `copy=False` it only allocates."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream)
        return to
    if (present := _on_device(obj, stream)) is not None:
        return present
    if hasattr(obj, "mask") and isinstance(obj, np.ndarray):
        raise TypeError("a device array has no mask; pass `.filled(...)`, or `.data` and `.mask` apart")
    host, chosen = np.asarray(obj), resolve(stream)
    if not copy:
        return device_array_like(host, chosen)
    array = upload(host, chosen)
    if not stream:
        chosen._synchronize()
    return array


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> DeviceNDArray:
    """An uninitialised array on the current device, or on the stream's."""
    return allocate(Plan(shape, dtype, strides, order), resolve(stream))


def device_array_like(ary: Any, stream: Any = 0) -> DeviceNDArray:
    """An uninitialised device array with the shape, dtype and order of another array."""
    return allocate(plan_like(ary, order_like), resolve(stream))


def plan_like(array: Any, order: Callable[[Any], Any] = order_of) -> Plan:
    present = _on_device(array, 0)
    model = np.asarray(array) if present is None else present._phantom
    return Plan(model.shape, model.dtype, None, order(model))

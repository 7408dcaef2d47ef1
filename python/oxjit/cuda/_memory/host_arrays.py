"""NumPy arrays in memory that a device can reach: pinned, mapped and managed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from oxjit import _native
from oxjit.cuda._memory import pinning
from oxjit.cuda._memory.arrays import DeviceNDArray, HostArray, plan_like, wrap
from oxjit.cuda._memory.geometry import Phantom, Plan, address_of, geometry_of
from oxjit.cuda._runtime.streams import Stream, default_of, resolve


class MappedNDArray(np.ndarray[Any, Any]):
    """A NumPy array that kernels use in place. Synchronise before the host touches what they touch."""

    _stream: Stream | None = None

    def __array_finalize__(self, source: Any) -> None:
        self._stream = getattr(source, "_stream", None)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view = in_place(self)
        if view is None:
            raise AttributeError("this array is a copy, in ordinary host memory")
        return view.__cuda_array_interface__

    def copy_to_host(self, ary: HostArray | None = None, stream: Any = 0) -> HostArray:
        """Waits for the stream, and copies the elements to a new array or to `ary`."""
        resolve(stream, self._stream).synchronize()
        if ary is None:
            return np.array(self)
        np.copyto(ary, self, casting="no")
        return ary


class ManagedNDArray(MappedNDArray):
    """A NumPy array whose pages the driver moves to whichever side touches them."""


def in_place(array: HostArray) -> DeviceNDArray | None:
    """The device's view of a host array, if it can reach that array's memory."""
    memory = pinning.holding(array)
    if memory is None:
        return None
    address = memory.address + address_of(array) - memory.pointer
    phantom = _native.array_at(Phantom, address, *geometry_of(array), (memory, array))
    return wrap(phantom, None, getattr(array, "_stream", None) or default_of(memory.device))


def _allocate(cls: type[Any], plan: Plan, stream: Any = 0, write_combined: bool = False) -> Any:
    chosen = resolve(stream)
    memory = _native.HostMemory(chosen._device, plan.size, bool(write_combined), cls is ManagedNDArray)
    array = plan.at(cls, memory.pointer, memory)
    if isinstance(array, MappedNDArray):
        array._stream = chosen
    return array


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C") -> Any:
    """An uninitialised NumPy array in page-locked memory. Copies to and from it are faster, and overlap other work."""
    return _allocate(np.ndarray, Plan(shape, dtype, strides, order))


def pinned_array_like(ary: Any) -> Any:
    """`pinned_array` with the shape, dtype and order of another array."""
    return _allocate(np.ndarray, plan_like(ary))


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    portable: bool = False,
    wc: bool = False,
) -> Any:
    """An uninitialised pinned array that kernels use in place. With `wc`, they read it faster and the host slower."""
    return _allocate(MappedNDArray, Plan(shape, dtype, strides, order), stream, wc)


def mapped_array_like(ary: Any, stream: Any = 0, portable: bool = False, wc: bool = False) -> Any:
    """`mapped_array` with the shape, dtype and order of another array."""
    return _allocate(MappedNDArray, plan_like(ary), stream, wc)


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    attach_global: bool = True,
) -> Any:
    """An uninitialised array in unified memory, which both NumPy and kernels use in place."""
    return _allocate(ManagedNDArray, Plan(shape, dtype, strides, order), stream)


@contextlib.contextmanager
def pinned(*arylist: HostArray) -> Iterator[None]:
    """Page-locks NumPy arrays for a `with` block, at whose end the device is synchronised."""
    with contextlib.ExitStack() as stack:
        for array in arylist:
            stack.enter_context(pinning.locked(array))
        yield


@contextlib.contextmanager
def mapped(*arylist: HostArray, stream: Any = 0) -> Iterator[Any]:
    """As `pinned`, and gives a device array for each NumPy array: one by itself, or several in a list."""
    with pinned(*arylist):
        views = [view.bind(stream) for view in map(in_place, arylist) if view is not None]
        yield views[0] if len(views) == 1 else views

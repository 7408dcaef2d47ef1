"""Where a layer that Python calls keeps its arrays and runs its arithmetic: on the CPU or on a CUDA device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._dispatch.dispatcher import Dispatcher

HostArray = np.ndarray[Any, Any]
Step = Callable[..., Any]


def is_on_device(value: Any) -> bool:
    if isinstance(value, (np.ndarray, list, tuple)):
        return False
    from oxjit.cuda._memory.exchange import device_view

    return device_view(value, 0) is not None


def as_host_array(value: Any, dtype: np.dtype[Any], name: str) -> HostArray:
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError(f"{name} cannot have a mask; pass `.filled(...)`")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


@functools.cache
def _threaded(step: Any) -> Any:
    """Unlike `njit`, this holds when DISABLE_JIT is set: the steps exist only in compiled code."""
    return Dispatcher(step, {"parallel": True})


@functools.cache
def _offloaded(step: Any) -> Any:
    from oxjit.cuda._compile.offload import OffloadDispatcher

    return OffloadDispatcher(step, {})


class Cpu:
    """Works on NumPy arrays."""

    def take(self, value: Any, dtype: np.dtype[Any], name: str) -> Any:
        if is_on_device(value):
            raise TypeError(f'{name} is on a device, and this layer is not; make the layer with device="cuda"')
        return as_host_array(value, dtype, name)

    def send(self, array: HostArray) -> Any:
        return array.copy()

    def run(self, step: Step, *arguments: Any) -> Any:
        return _threaded(step)(*arguments)


class Cuda:
    """Works on the arrays of the device that was current when it was made, in that device's default stream."""

    def __init__(self) -> None:
        from oxjit.cuda._runtime.streams import resolve

        self._stream = resolve(0)

    def take(self, value: Any, dtype: np.dtype[Any], name: str) -> Any:
        from oxjit.cuda._memory.arrays import _on_device

        array = _on_device(value, self._stream)
        if array is None:
            return self.send(as_host_array(value, dtype, name))
        if array.dtype != dtype:
            raise TypeError(f"{name} is a device array of {array.dtype}, but the layer's dtype is {dtype}")
        return array if array.is_c_contiguous() and array._phantom.flags.aligned else array.copy()

    def send(self, array: HostArray) -> Any:
        from oxjit.cuda._memory import pinning
        from oxjit.cuda._memory.arrays import upload

        sent = upload(array, self._stream)
        if pinning.holding(array):  # Only such memory is read after the copy has been queued.
            self._stream._synchronize()
        return sent

    def run(self, step: Step, *arguments: Any) -> Any:
        return _offloaded(step)._run(arguments, self._stream)


class Vector:
    """A value for each feature. It stays on a device until it is asked for, and is sent back only if it has changed."""

    def __init__(self, values: Any) -> None:
        self._host = values if isinstance(values, np.ndarray) else None
        self._placed = None if self._host is not None else values
        self._placed_bytes = b""

    def on_host(self) -> HostArray:
        if self._host is None:
            self._host = np.asarray(self._placed)
            self._placed_bytes = self._host.tobytes()
        return self._host

    def is_held_in(self, array: HostArray) -> bool:
        return array is self._host

    def placed(self, place: Cpu | Cuda) -> Any:
        """The present values, in an array that nothing will change."""
        if self._host is not None and (now := self._host.tobytes()) != self._placed_bytes:
            self._placed, self._placed_bytes = place.send(self._host), now
        return self._placed

"""NumPy arrays for the interpreter to use in the place of device arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oxjit import _native
from oxjit.cuda._memory.arrays import DeviceNDArray
from oxjit.cuda._memory.geometry import Phantom, Plan, address_of, byte_bounds, geometry_of
from oxjit.cuda._runtime.streams import Stream


@contextlib.contextmanager
def on_the_host(arrays: Sequence[DeviceNDArray], stream: Stream) -> Iterator[Callable[[Any], Any]]:
    """Gives a function from the phantom of one of these arrays, or of a view of one, to a NumPy array.

    A GPU's memory is copied here and back. Arrays that overlap there do so here too.
    """
    if not stream._device.is_gpu:
        yield lambda phantom: _native.array_at(np.ndarray, address_of(phantom), *geometry_of(phantom), (phantom,))
        return
    stream._device.synchronize()
    copies = [(span, span.copy_to_host(stream=stream)) for span in _spans(arrays)]
    stream._synchronize()
    before = [host.copy() for _, host in copies]

    def view(phantom: Any) -> Any:
        for span, host in copies:
            if phantom.size and 0 <= (offset := address_of(phantom) - span._address) < host.size:
                return _native.array_at(np.ndarray, address_of(host) + offset, *geometry_of(phantom), (host,))
        return np.empty(phantom.shape, phantom.dtype)

    try:
        yield view
    finally:
        for (span, host), old in zip(copies, before, strict=True):
            if not np.array_equal(host, old):
                span.copy_to_device(host, stream)
        stream._synchronize()


def _spans(arrays: Sequence[DeviceNDArray]) -> list[DeviceNDArray]:
    """Arrays of bytes that hold all of these, and do not overlap."""
    spans: list[tuple[int, int, DeviceNDArray]] = []
    for array in sorted((each for each in arrays if each.size), key=lambda each: byte_bounds(each._phantom)):
        low, high = byte_bounds(array._phantom)
        if spans and low < spans[-1][1]:
            low, end, array = spans.pop()
            high = max(high, end)
        spans.append((low, high, array))
    return [array._view(Plan(high - low, np.uint8).at(Phantom, low, array._phantom)) for low, high, array in spans]

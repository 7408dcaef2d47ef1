"""Brings the arguments of one call of an offloaded function to the device, and its results back."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxjit import _native
from oxjit.cuda._memory.arrays import DeviceNDArray, HostArray, allocate, upload, wrap
from oxjit.cuda._memory.exchange import device_view
from oxjit.cuda._memory.geometry import Geometry, Phantom, Plan, address_of, byte_bounds, geometry_of
from oxjit.cuda._memory.staging import Staging, check_device_dtype, in_native_order, rebuilt
from oxjit.cuda._runtime.streams import Stream, resolve
from oxjit.errors import TypingError

_PLAIN = frozenset((bool, int, float, complex, type(None)))
# A copy starts as far past a multiple of this as the original does, so that its elements are as well aligned.
_ALIGNMENT = 16
# Sending the gaps between elements is cheaper than gathering the elements, until the span is this many times larger.
_SPARSE = 4


def _check_elements(array: HostArray) -> None:
    if _native.type_code(array)[0] != "array":
        raise TypingError(
            f'a function with `target="cuda"` takes arrays of numbers, not of {array.dtype}',
            code="unsupported-argument",
            help="pass a field of it, or its `.view(np.int64)`",
        )


def _overlapping(hosts: list[HostArray]) -> list[tuple[int, int, list[HostArray]]]:
    """The ranges of bytes that the arrays span, merged where they meet, each with its arrays."""
    spans: list[tuple[int, int, list[HostArray]]] = []
    for (low, high), host in sorted(((byte_bounds(host), host) for host in hosts), key=lambda each: each[0]):
        if spans and low < spans[-1][1]:
            start, end, members = spans.pop()
            spans.append((start, max(end, high), [*members, host]))
        else:
            spans.append((low, high, [host]))
    return spans


class OffloadStaging(Staging):
    """For one call. Host arrays are copied with their strides and overlaps, and come back if they may have changed.

    Native code reads `stream` and `arrays`, fills `written`, and calls `_result`.
    """

    _receiver = 'a function with `target="cuda"`'
    _takes_structs = False

    def __init__(self, function: Any, arguments: tuple[Any, ...], stream: Stream | None = None) -> None:
        super().__init__()
        #: The phantoms of the arrays that the call may store to.
        self.written: list[Phantom] = []
        self._hosts: dict[int, HostArray] = {}
        #: By the identity of a phantom, its device array and the host array, if any, of which that is a copy.
        self._origins: dict[int, tuple[DeviceNDArray, HostArray | None]] = {}
        #: Misaligned arguments, by the identity of the copies that stand for them.
        self._misaligned: dict[int, HostArray] = {}
        self._fetched: dict[Any, Any] = {}
        #: The arguments, with phantoms for the device arrays. Their types are those of the call.
        self.values = self.arguments(function, arguments)
        self._stays_on_device = bool(self.arrays)
        self.stream = resolve(stream, self.arrays[0]._stream if self.arrays else None)

    def _argument(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            _native.type_code(value)
            return value
        if isinstance(value, np.ndarray):
            _check_elements(value)
            host = value = in_native_order(value)
            if not value.flags.aligned:
                for key, original in self._misaligned.items():
                    if original is value:
                        return self._hosts[key]
                host = value.copy("K")
                host.flags.writeable = value.flags.writeable
                self._misaligned[id(host)] = value
            return self._hosts.setdefault(id(host), host)
        array = device_view(value, 0)
        if array is not None:
            check_device_dtype(array.dtype)
            _check_elements(np.empty(0, array.dtype))
            return self._use(array)
        return self._without_memory(value)

    def _use(self, array: DeviceNDArray, host: HostArray | None = None) -> Any:
        self._origins[id(array._phantom)] = array, host
        self.arrays.append(array)
        return array._phantom

    def run(self, dispatcher: Any, code: _native.Compiled, waits: bool) -> Any:
        """The function's result. If host arrays are involved, or with `waits`, the device has finished by then."""
        is_gpu = self.stream._device.is_gpu
        values = self._uploaded() if is_gpu and self._hosts else self.values
        try:
            result = _native.run_offloaded(code, dispatcher, values, self)
            if is_gpu and (waits or self._hosts or not self._stays_on_device):
                self.stream._synchronize()
        finally:
            # What was stored before an exception stays stored, as on the CPU.
            self._write_back()
        return self._on_cpu_device(result) if self._stays_on_device and not is_gpu else result

    def _uploaded(self) -> list[Any]:
        """Each copy keeps its strides and its place among the arrays that it overlaps, so that they still alias."""
        phantoms = {}
        for low, high, hosts in _overlapping(list(self._hosts.values())):
            padding = low % _ALIGNMENT
            span = allocate(Plan(high - low + padding, np.uint8), self.stream)[padding:]
            is_sparse = _SPARSE * sum(host.nbytes for host in hosts) < high - low
            if high > low and not is_sparse:
                source = _native.array_at(np.ndarray, low, (high - low,), None, span.dtype, False, False, (hosts,))
                span._upload(source, self.stream)
            for host in hosts:
                address = span._address + address_of(host) - low if host.size else 0
                array = span._view(_native.array_at(Phantom, address, *geometry_of(host), span._memory))
                if is_sparse:
                    array._assign(upload(np.asarray(host), self.stream), self.stream)
                phantoms[id(host)] = self._use(array, host)
        return [rebuilt(value, lambda leaf: phantoms.get(id(leaf), leaf)) for value in self.values]

    def _write_back(self) -> None:
        for key, written in {id(each): each for each in self.written}.items():
            array, host = self._origins.get(key, (None, written))
            if host is None or not host.flags.writeable:
                continue
            if array is not None and host.size:
                array.copy_to_host(host, self.stream)
                self.stream._synchronize()
            if id(host) in self._misaligned:
                self._misaligned[id(host)][...] = host

    def _result(self, given: Any, memory: _native.DeviceMemory | None, address: int, geometry: Geometry) -> Any:
        """An array that the function returns from a GPU. It views the argument `given`, or else `memory`."""
        key = (address, geometry)
        if key not in self._fetched:
            self._fetched[key] = self._returned(given, memory, address, geometry)
        return self._fetched[key]

    def _returned(self, given: Any, memory: _native.DeviceMemory | None, address: int, geometry: Geometry) -> Any:
        if id(given) not in self._origins:
            array = wrap(_native.array_at(Phantom, address, *geometry, memory), memory, self.stream)
            if self._stays_on_device:
                return array
            fetched = array.copy_to_host(stream=self.stream)
            fetched.flags.writeable = geometry[-1]
            return fetched
        array, host = self._origins[id(given)]
        offset = address - address_of(given)
        is_whole = offset == 0 and geometry[:3] == geometry_of(given)[:3]
        geometry = (*geometry[:4], geometry[4] and given.flags.writeable)
        if host is None:
            return array if is_whole else array._view(_native.array_at(Phantom, address, *geometry, given))
        return host if is_whole else _native.array_at(np.ndarray, address_of(host) + offset, *geometry, host)

    def _on_cpu_device(self, value: Any) -> Any:
        """A result as it would be from a GPU: a device array, unless it views a host array that was passed in."""
        if isinstance(value, list):
            return list(map(self._on_cpu_device, value))
        if isinstance(value, tuple):
            return rebuilt(value, self._on_cpu_device)
        if not isinstance(value, np.ndarray):
            return value
        if id(value) in self._origins:
            return self._origins[id(value)][0]
        if any(value is host or np.may_share_memory(value, host) for host in self._hosts.values()):
            return value
        phantom = _native.array_at(Phantom, address_of(value), *geometry_of(value), (value,))
        viewed = next((array for array in self.arrays if np.may_share_memory(value, array._phantom)), None)
        return wrap(phantom, None, self.stream) if viewed is None else viewed._view(phantom)

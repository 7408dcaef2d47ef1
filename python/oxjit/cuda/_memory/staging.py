"""Brings the arguments of a launch or a call to the device, and host arrays back afterwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import _native
from oxjit._frontend.host import is_swapped, simplify
from oxjit._frontend.instances import is_plain_class, with_fields
from oxjit.cuda._memory.arrays import DeviceNDArray, HostArray, allocate, plan_like, upload, wrap
from oxjit.cuda._memory.exchange import device_view
from oxjit.cuda._memory.geometry import Phantom, address_of, as_dtype, geometry_of
from oxjit.cuda._memory.host_arrays import MappedNDArray, in_place
from oxjit.cuda._memory.records import DeviceRecord
from oxjit.cuda._runtime.streams import Stream
from oxjit.errors import TypingError
from oxjit.types._typeof import TypeCode

_IN_MEMORY = ("array", "list", "unicode")


class InOut:
    """Marks a host array that is copied to the device and back, as an unmarked one is."""

    _read = _written = True

    def __init__(self, value: Any) -> None:
        self.value = value


class In(InOut):
    """Marks a host array that is not copied back."""

    _written = False


class Out(InOut):
    """Marks a host array that is not copied to the device, since the kernel writes all of it."""

    _read = False


class Staging:
    """Gives device code a phantom for each array among its arguments, and keeps the device arrays behind them.

    A subclass says how a host array gets to the device and back.
    """

    stream: Stream
    #: What the arguments are for, as messages name it.
    _receiver: str
    _takes_structs = True

    def __init__(self) -> None:
        #: Every device array that the code uses.
        self.arrays: list[DeviceNDArray] = []

    def arguments(self, function: Any, values: tuple[Any, ...]) -> list[Any]:
        staged = []
        for position, value in enumerate(values):
            try:
                staged.append(rebuilt(value, self._argument))
            except TypingError as error:
                from oxjit._diagnostics.messages import bad_argument
                from oxjit.types._signatures import parameter_names

                raise bad_argument(function, parameter_names(function)[position], error) from None
        return staged

    def _argument(self, value: Any) -> Any:
        """What stands for a value that is not a tuple."""
        raise NotImplementedError

    def _without_memory(self, value: Any) -> Any:
        """A value that is not an array, if all of it fits in a kernel's parameters."""
        if type(value) is dict and not value:
            return value  # The `**keywords` of a call that has none.
        code = ("list",) if isinstance(value, (list, dict, set)) else _native.type_code(value)
        if _holds_memory(code) or (code[0] == "struct" and not self._takes_structs):
            from oxjit._diagnostics.messages import describe

            raise TypingError(
                f"{self._receiver} cannot take {describe(value)}, which lives in the host's memory",
                code="unsupported-argument",
                help="pass arrays, numbers, or tuples or dataclasses of them",
            )
        return value


class KernelStaging(Staging):
    """For one launch. Each host array is copied by itself, in the directions that its mark asks for."""

    _receiver = "a kernel"

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self.stream = stream
        #: Each host array among the arguments, as often as it is passed.
        self._hosts_given: list[InOut] = []
        self._hosts: list[tuple[HostArray, DeviceNDArray]] = []
        self._copied: list[tuple[HostArray, DeviceNDArray]] = []

    def arguments(self, function: Any, values: tuple[Any, ...]) -> list[Any]:
        self._hosts_given = [leaf for leaf in _leaves(values) if isinstance(leaf.value, np.ndarray)]
        return super().arguments(function, values)

    def _argument(self, value: Any) -> Any:
        mark = _marked(value)
        value = mark.value
        if isinstance(value, np.void) and value.dtype.names:
            from oxjit._frontend.structs import taken_apart
            from oxjit.lib.numpy.dtypes.records import Record

            # `np.asarray` gives a view of the array that the record is in.
            whole = value._on_device if isinstance(value, DeviceRecord) else np.asarray(value)
            return taken_apart(self._argument(type(mark)(whole)), Record)
        if isinstance(value, np.ndarray):
            _native.type_code(value)
            value = in_native_order(value)
            array = in_place(value) if isinstance(value, MappedNDArray) else None
            if array is None:
                array = self._marked_host(value, mark)
        elif isinstance(value, (list, dict, set)) or (array := device_view(value, self.stream)) is None:
            return self._without_memory(value)
        else:
            check_device_dtype(array.dtype)
        if self.stream._device.is_gpu and not _has_aligned_fields(array._phantom):
            raise TypingError(
                f"a GPU cannot read the misaligned fields of {array.dtype}",
                code="unsupported-argument",
                help="make the dtype with `np.dtype(..., align=True)`",
            )
        self.arrays.append(array)
        return array._phantom

    def _marked_host(self, host: HostArray, mark: InOut) -> DeviceNDArray:
        """An array that is passed twice gets every copy that either mark asks for."""
        marks = [mark, *(each for each in self._hosts_given if each.value is host)]
        read, written = any(each._read for each in marks), any(each._written for each in marks)
        # A kernel sees each of two overlapping arrays as it was, and leaves an `In` alone, on the CPU too.
        apart = not any(each.value is not host and np.may_share_memory(each.value, host) for each in self._hosts_given)
        return self.host(host, read, written, may_borrow=written and apart)

    def host(self, host: HostArray, read: bool, written: bool, may_borrow: bool = True) -> DeviceNDArray:
        """The device's version of a host array. If the device is the CPU, that may be the array itself."""
        for known, array in self._hosts:
            if known is host:
                return array
        if may_borrow and host.flags.aligned and not self.stream._device.is_gpu:
            as_dtype(host.dtype)
            phantom = _native.array_at(Phantom, address_of(host), *geometry_of(host), (host,))
            array = wrap(phantom, None, self.stream)
        else:
            array = upload(np.asarray(host), self.stream) if read else allocate(plan_like(host), self.stream)
            if not host.flags.writeable:
                array._phantom.flags.writeable = False
            elif written:
                self._copied.append((host, array))
        self._hosts.append((host, array))
        return array

    def finish(self) -> None:
        """Copies host arrays back. Afterwards, the device has done with every one."""
        changed = []
        for host, array in self._copied:
            if any(other is not host and np.may_share_memory(other, host) for other, _ in self._copied):
                # Only what the kernel changed goes back, or one array's old elements would replace another's new.
                result = array.copy_to_host(stream=self.stream)
                bits = f"V{host.itemsize}"
                changed.append((host, result, result.view(bits) != np.asarray(host).view(bits)))
            else:
                array.copy_to_host(host, self.stream)
        for host, result, where in changed:
            np.copyto(host, result, where=where)
        # A copy from page-locked memory is only queued, and another library may have locked it.
        if self._hosts and self.stream._device.is_gpu:
            self.stream._synchronize()


def in_native_order(host: HostArray) -> HostArray:
    """A big-endian array is swapped on the host, into a copy that is read-only since a store to it would be lost."""
    swapped: HostArray = simplify(host) if is_swapped(host.dtype) else host
    return swapped


def check_device_dtype(dtype: np.dtype[Any]) -> None:
    if is_swapped(dtype):
        message = f"a device array of the dtype {dtype} is not in the device's byte order"
        help = "convert it with `a.astype(a.dtype.newbyteorder('='))` before it goes to the device"
        raise TypingError(message, code="unsupported-argument", help=help)
    _native.type_code(np.empty(0, dtype))


def _has_aligned_fields(phantom: Any) -> bool:
    fields = (phantom[name] for name in phantom.dtype.names or ())
    return all(field.flags.aligned and _has_aligned_fields(field) for field in fields)


def rebuilt(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """The same tuples and instances, with `leaf` applied to whatever else is in them."""
    if isinstance(value, tuple):
        members = [rebuilt(member, leaf) for member in value]
        return tuple.__new__(type(value) if hasattr(value, "_fields") else tuple, members)
    return with_fields(value, lambda field: rebuilt(field, leaf)) if _is_instance(value) else leaf(value)


def _is_instance(value: Any) -> bool:
    is_array = (
        isinstance(value, InOut)
        or hasattr(type(value), "__cuda_array_interface__")
        or hasattr(type(value), "__dlpack__")
    )
    return (
        not is_array
        and is_plain_class(type(value))
        and "__cuda_array_interface__" not in getattr(value, "__dict__", ())
    )


def _marked(value: Any) -> InOut:
    return value if isinstance(value, InOut) else InOut(value)


def _leaves(value: Any) -> list[InOut]:
    found: list[InOut] = []
    rebuilt(value, lambda leaf: found.append(_marked(leaf)))
    return found


def _holds_memory(code: TypeCode) -> bool:
    if code and isinstance(code[0], str) and code[0] in (*_IN_MEMORY, "object", "str"):
        return code[0] in _IN_MEMORY
    return any(_holds_memory(part) for part in code if isinstance(part, tuple))

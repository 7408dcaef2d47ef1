"""One record of a device array, as the host sees it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from oxjit.cuda._memory.arrays import DeviceNDArray


class DeviceRecord(np.void):  # type: ignore[misc]
    """A copy of a record. A field is read from the device and stored to it, as NumPy's are from their array."""

    @property
    def _on_device(self) -> DeviceNDArray:
        base: Any = self.base
        return base._on_device

    def _name(self, field: Any) -> Any:
        return field if isinstance(field, str) else (self.dtype.names or ())[operator.index(field)]

    def __getitem__(self, field: Any) -> Any:
        if not isinstance(field, (str, int, np.integer)):
            _refresh(self.base)
            return np.asarray(self.base)[field]
        return mirror_of(self._on_device[self._name(field)])

    def __setitem__(self, field: Any, value: Any) -> None:
        self._on_device[self._name(field)] = value
        _refresh(self.base)

    def _plain(self) -> Any:
        return self._on_device.copy_to_host()[()]

    def __repr__(self) -> str:
        return repr(self._plain())

    def __reduce__(self) -> Any:
        return self._plain().__reduce__()

    def copy(self, order: Any = "C") -> Any:
        return self._plain()

    __copy__ = __deepcopy__ = copy


class _Mirror(np.ndarray[Any, Any]):
    """A copy of part of a device array. It is read-only, so that each store goes to the device or is refused."""

    #: None in the views and the copies that NumPy makes of it.
    _on_device: Any = None
    _writable: Any = None

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._on_device is None:
            return super().__setitem__(key, value)
        _refresh(self)
        self._writable[key] = value
        self._on_device.copy_to_device(self._writable)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


def _in_place(operation: Callable[[Any, Any], Any]) -> Callable[[_Mirror, Any], _Mirror]:
    def update(mirror: _Mirror, other: Any) -> _Mirror:
        mirror[...] = operation(np.array(mirror), other)
        return mirror

    return update


for _name in "iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift".split():
    setattr(_Mirror, f"__{_name}__", _in_place(getattr(operator, _name)))


def _refresh(mirror: Any) -> None:
    mirror._on_device.copy_to_host(mirror._writable)


def mirror_of(part: DeviceNDArray, stream: Any = 0) -> Any:
    """The host's value for an element of a device array, or for a field of a record."""
    host = part.copy_to_host(stream=stream)
    is_record = host.ndim == 0 and host.dtype.names
    if host.ndim == 0 and not is_record:
        return host[()]
    mirror = host.view(np.dtype((DeviceRecord, host.dtype)) if is_record else host.dtype, _Mirror)
    mirror._on_device, mirror._writable = part, host
    mirror.flags.writeable = False
    return mirror[()] if is_record else mirror

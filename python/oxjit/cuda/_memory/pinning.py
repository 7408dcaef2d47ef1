"""Knows which host memory a device can reach."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import numpy as np

from oxjit._native import HostMemory
from oxjit.cuda._memory.geometry import byte_bounds
from oxjit.cuda._runtime.devices import current

# What `with` blocks have page-locked. It stays so while a device array views it, even after its block.
# Memory that we allocate is found through an array's bases instead.
_registered: WeakSet[HostMemory] = WeakSet()


def holding(array: np.ndarray[Any, Any]) -> HostMemory | None:
    """The pinned or managed memory that an array views."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, HostMemory):
        return base
    if not _registered:
        return None
    low, high = byte_bounds(array)
    return next((each for each in list(_registered) if each.pointer <= low and high <= each.pointer + each.size), None)


@contextlib.contextmanager
def locked(array: Any) -> Iterator[None]:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"only a NumPy array can be pinned, not {type(array).__name__}")
    memory = holding(array)
    if memory is None:
        low, high = byte_bounds(array)
        memory = HostMemory.register(current(), low, high - low, array)
        _registered.add(memory)
    try:
        yield
    finally:
        memory.device.synchronize()

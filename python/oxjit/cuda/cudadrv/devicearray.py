"""The array classes."""

from oxjit.cuda._memory.arrays import DeviceNDArray
from oxjit.cuda._memory.host_arrays import ManagedNDArray, MappedNDArray

__all__ = ["DeviceNDArray", "DeviceNDArrayBase", "ManagedNDArray", "MappedNDArray", "is_cuda_ndarray"]

DeviceNDArrayBase = DeviceNDArray


def is_cuda_ndarray(obj: object) -> bool:
    """Whether an object is one of oxjit's own device, mapped or managed arrays."""
    return isinstance(obj, (DeviceNDArray, MappedNDArray))

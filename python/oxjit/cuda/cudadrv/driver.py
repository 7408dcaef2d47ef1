"""The driver's objects."""

from oxjit._native import CudaDevice as _CudaDevice
from oxjit.cuda._runtime.devices import Context, Device
from oxjit.cuda._runtime.errors import CudaAPIError, CudaDriverError, CudaSupportError
from oxjit.cuda._runtime.streams import Event, Stream

__all__ = ["Context", "CudaAPIError", "CudaDriverError", "CudaSupportError", "Device", "Event", "Stream", "get_version"]


def get_version() -> tuple[int, int]:
    """The newest CUDA version that the driver supports."""
    version = _CudaDevice.driver_version()
    return version // 1000, version % 1000 // 10

"""The exceptions of `oxjit.cuda`. The native module raises them by name."""

from typing import Any
from weakref import WeakValueDictionary

#: Compiled kernels by the number in their fault records. Each knows the classes of the exceptions that it raises.
kernels: WeakValueDictionary[int, Any] = WeakValueDictionary()


class CudaSupportError(ImportError):
    """A GPU is needed and there is none, or its driver is too old."""


class CudaDriverError(Exception):
    """The driver cannot do what was asked."""


class CudaAPIError(CudaDriverError):
    """A call to the driver failed, or would have. `code` is the driver's number for the cause."""

    def __init__(self, code: int, msg: str) -> None:
        super().__init__(code, msg)
        self.code, self.msg = code, msg

    def __str__(self) -> str:
        return self.msg


class OutOfMemoryError(CudaAPIError, MemoryError):
    """The device has too little free memory."""


class LaunchError(CudaAPIError, ValueError):
    """The device cannot run a kernel with this grid, block or amount of shared memory."""

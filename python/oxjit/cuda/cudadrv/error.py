"""The exceptions."""

from oxjit.cuda._runtime.errors import CudaAPIError, CudaDriverError, CudaSupportError, LaunchError, OutOfMemoryError

__all__ = ["CudaAPIError", "CudaDriverError", "CudaSupportError", "LaunchError", "OutOfMemoryError"]

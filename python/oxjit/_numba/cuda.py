"""What libraries take from inside `numba.cuda`."""

from typing import Any, NoReturn

import oxjit


def transpose(a: Any, b: Any = None) -> Any:
    """`numba.cuda.kernels.transpose`: stores the transpose of a device matrix in `b`, or in a new one."""
    if a.ndim != 2:
        raise ValueError(f"`transpose` takes a matrix, not an array of shape {a.shape}")
    if b is None:
        b = oxjit.cuda.device_array(a.shape[::-1], a.dtype, stream=a.stream)
    b.copy_to_device(a._view(a._phantom.T), a.stream)
    return b


def raise_driver_not_found() -> NoReturn:
    from oxjit.cuda import CudaSupportError, cuda_error

    raise CudaSupportError(cuda_error() or "the CUDA driver was not found")

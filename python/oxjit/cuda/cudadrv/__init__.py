"""The classes of `oxjit.cuda`, in the modules where Numba's users look for them."""

from oxjit.cuda.cudadrv import devicearray, devices, driver, error

__all__ = ["devicearray", "devices", "driver", "error"]

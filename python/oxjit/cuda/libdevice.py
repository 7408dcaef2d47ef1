"""The functions of NVIDIA's libdevice by their own names, computed by oxjit's own algorithms on every device.

A name that ends in `f` takes and gives float32.
"""

from typing import Any

from oxjit.cuda._device.libdevice import FUNCTIONS as _FUNCTIONS
from oxjit.cuda._unsupported import Unsupported

globals().update(_FUNCTIONS)
__all__ = sorted(_FUNCTIONS)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    reason = "oxjit does not link libdevice, and has its own form only of the common functions, which round to nearest"
    return Unsupported(f"cuda.libdevice.{name}", reason, "use `math` or NumPy, or write it in a device function")

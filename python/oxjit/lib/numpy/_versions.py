"""The functions that only some versions of NumPy have."""

import functools
from typing import Any

import numpy as np


@functools.cache
def numpy_function(path: str) -> Any:
    """`np.<path>`, or a stand-in for it, so that the library is the same under every NumPy."""
    module, _, name = path.rpartition(".")
    found = vars(getattr(np, module) if module else np).get(name)
    if getattr(found, "__name__", None) == name:
        return found

    def absent(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"NumPy {np.__version__} has no `{path}` of its own")

    absent.__module__, absent.__name__, absent.__qualname__ = "numpy", name, name
    return absent

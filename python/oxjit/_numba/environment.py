"""Versions, settings and the compiler's lock."""

import contextlib
import os
import sys
import threading

import numpy as np

from oxjit import config

__all__ = ["MACHINE_BITS", "PYVERSION", "global_compiler_lock", "numpy_version", "reload_config"]

PYVERSION = sys.version_info[:2]
MACHINE_BITS = 64
numpy_version = tuple(map(int, np.__version__.split(".")[:2]))


class _Lock(contextlib.ContextDecorator):
    def __init__(self) -> None:
        lock = threading.RLock()
        self.acquire, self.release = lock.acquire, lock.release

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()


#: It excludes its other holders. oxjit's compiler needs no such lock.
global_compiler_lock = _Lock()


def reload_config() -> None:
    """Reads again each setting that has an environment variable. The number of threads cannot change."""
    import runpy

    for name, value in runpy.run_path(config.__file__).items():
        variable = name.removesuffix("_CHECKS")
        if name.isupper() and (f"OXJIT_{variable}" in os.environ or f"NUMBA_{variable}" in os.environ):
            setattr(config, name, value)

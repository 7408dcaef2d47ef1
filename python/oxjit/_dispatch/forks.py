"""Holds `fork` back while another thread imports part of oxjit, as any call may.

The child would inherit that module's lock with no thread to release it, and so wait for ever when it needs the module.
"""

import _imp
import os
import sys
import time
from _thread import get_ident

_PATIENCE_SECONDS = 10


def _is_importing_elsewhere() -> bool:
    # importlib has no public list of the imports in progress.
    references = dict(getattr(sys.modules["_frozen_importlib"], "_module_locks", {}))
    locks = (reference() for name, reference in references.items() if name.split(".")[0] in ("oxjit", "numpy"))
    return any(lock is not None and lock.owner != get_ident() for lock in locks)


def _wait_for_imports() -> None:
    """Returns with the interpreter's import lock, without which no other import can start."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    _imp.acquire_lock()
    while _is_importing_elsewhere() and time.monotonic() < deadline:
        _imp.release_lock()
        time.sleep(0.001)
        _imp.acquire_lock()


def guard_imports() -> None:
    os.register_at_fork(before=_wait_for_imports, after_in_parent=_imp.release_lock, after_in_child=_imp.release_lock)

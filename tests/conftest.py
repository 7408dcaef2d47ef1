"""Gives the suite, and the processes that it starts, a cache of its own."""

import atexit
import os
import shutil
import tempfile

_OWNER = os.getpid()
_CACHE = os.environ["OXJIT_CACHE_DIR"] = tempfile.mkdtemp(prefix="oxjit-tests-")


@atexit.register
def _remove_the_cache():
    if os.getpid() == _OWNER:
        shutil.rmtree(_CACHE, ignore_errors=True)

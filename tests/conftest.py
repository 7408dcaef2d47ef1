"""Gives the suite, and the processes that it starts, a cache of its own. Skips what needs NumPy 2."""

import atexit
import os
import shutil
import tempfile

import numpy as np
import pytest

import numpy_1

_OWNER = os.getpid()
_CACHE = os.environ["OXJIT_CACHE_DIR"] = tempfile.mkdtemp(prefix="oxjit-tests-")


@atexit.register
def _remove_the_cache():
    if os.getpid() == _OWNER:
        shutil.rmtree(_CACHE, ignore_errors=True)


def pytest_collection_modifyitems(items):
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        return
    for item in items:
        for reason, marks in numpy_1.SKIPPED.items():
            if any(mark in item.name for mark in marks):
                item.add_marker(pytest.mark.skip(f"NumPy 1.26 {reason}"))

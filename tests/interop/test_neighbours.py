"""oxjit's copy of LLVM must not meet that of another library in the process."""

import subprocess
import sys

import pytest

from oxjit import _native

TAKE_TURNS = """
import importlib, sys
import numpy as np

def total(a):
    s = 0.0
    for i in prange(len(a)):
        s += np.sqrt(a[i])
    return s

for turn, name in enumerate(sys.argv[1:] * 2):
    package = importlib.import_module(name)
    prange = package.prange
    compiled = package.njit(parallel=turn > 1)(total)
    print(type(compiled).__module__.split(".")[0], compiled(np.arange(100.0) ** 2))
"""


def test_the_extension_exports_only_its_entry_point_and_what_gdb_looks_for():
    listing = subprocess.run(["nm", "-D", "--defined-only", _native.__file__], capture_output=True, check=True)
    symbols = [line.split()[-1] for line in listing.stdout.decode().splitlines()]
    assert symbols == ["PyInit__native", "__jit_debug_descriptor", "__jit_debug_register_code"]


@pytest.mark.parametrize("order", [("numba", "oxjit"), ("oxjit", "numba")], ids="-".join)
def test_numba_and_oxjit_compile_in_one_process(order, monkeypatch):
    monkeypatch.setenv("OXJIT_DISABLE_CACHE", "1")
    done = subprocess.run([sys.executable, "-c", TAKE_TURNS, *order], capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == [f"{name} 4950.0" for name in order * 2], done.stderr

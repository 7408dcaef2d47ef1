"""A forked child does not wait for what another thread of its parent had begun."""

import re
import subprocess
import sys

from oxjit import _native

FORK_DURING_AN_IMPORT = """
import os, signal, sys, threading
import oxjit

oxjit.njit
oxjit.__path__.append(sys.argv[1])
sys.started = threading.Event()
threading.Thread(target=__import__, args=["oxjit.slow"]).start()
sys.started.wait()
if os.fork() == 0:
    signal.alarm(20)
    from oxjit.slow import STATUS
    os._exit(STATUS)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_child_can_use_a_module_that_another_thread_was_importing(tmp_path):
    (tmp_path / "slow.py").write_text("import sys, time\nsys.started.set()\ntime.sleep(0.3)\nSTATUS = 7\n")
    done = subprocess.run([sys.executable, "-c", FORK_DURING_AN_IMPORT, tmp_path], capture_output=True, text=True)
    assert done.stdout == "7\n", done.stderr


LEFT_UNCHANGED_BY_THE_IMPORT = """
import ctypes, sys

path, entry, *symbols = sys.argv[1], *sys.stdin.read().splitlines()
base = ctypes.cast(ctypes.CDLL(path).PyInit__native, ctypes.c_void_p).value - int(entry.split()[0], 16)

def contents(symbol):
    address, size = symbol.split()[:2]
    return ctypes.string_at(base + int(address, 16), int(size, 16))

before = {symbol: contents(symbol) for symbol in symbols}
import oxjit._native
print(*(symbol for symbol in symbols if contents(symbol) == before[symbol]), sep="\\n")
"""


def test_the_import_fills_every_lazy_cell_of_the_bindings():
    listing = subprocess.run(["nm", "-CS", _native.__file__], capture_output=True, check=True, text=True).stdout
    entry = re.search(r"^.* T PyInit__native$", listing, re.MULTILINE)[0]
    statics = re.findall(r"^.* [bd] (?:<?pyo3::|numpy::|.*::lazy_type_object::).*", listing, re.MULTILINE)
    # The first three never let go of the GIL, and only a panic formats a traceback.
    cells = [each for each in statics if not re.search("ATTACH_COUNT|::POOL|::START|PyTracebackMethods", each)]
    assert any("PY_UFUNC_API" in each for each in cells)
    command = [sys.executable, "-c", LEFT_UNCHANGED_BY_THE_IMPORT, _native.__file__]
    done = subprocess.run(command, input="\n".join([entry, *cells]), capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr + done.stdout

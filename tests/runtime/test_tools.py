"""`python -m oxjit --info`, and the map of compiled code that `perf` reads."""

import os
import re
import subprocess
import sys

# Prints the map, whether each of its entries is in executable memory, and removes it.
PROFILED = """
import os, pathlib
from oxjit import njit, prange

@njit
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def total(n):
    s = 0
    for i in prange(n):
        s += fibonacci(i)
    return s

total.__code__ = total.__code__.replace(co_name="größe\\n0 1 forged")
total = njit(parallel=True)(total)
total(5)
path = pathlib.Path(f"/tmp/perf-{os.getpid()}.map")
if path.exists():
    regions = [line.split()[0].split("-") for line in open("/proc/self/maps") if "x" in line.split()[1]]
    for line in path.read_text(encoding="utf-8").splitlines():
        start, size, name = line.split(" ", 2)
        start, size = int(start, 16), int(size, 16)
        print(size > 0 and any(int(a, 16) <= start and start + size <= int(b, 16) for a, b in regions), name)
    path.unlink()
"""


def output(*arguments, **variables):
    environment = {**os.environ, "PYTHONUTF8": "1", **variables}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_map_names_each_function_even_from_the_cache():
    for _ in range(2):
        lines = output("-c", PROFILED, OXJIT_PERF_MAP="1").splitlines()
        assert set(lines) == {"True oxjit::fibonacci", "True oxjit::größe?0 1 forged"}


def test_no_map_is_written_unless_asked():
    assert output("-c", PROFILED, OXJIT_PERF_MAP="0") == ""


def info(**variables):
    return dict(re.findall(r"^(\w+) +(.*)", output("-m", "oxjit", "--info", **variables), re.MULTILINE))


def test_info_follows_the_settings(tmp_path):
    found = info(OXJIT_CPU="baseline", OXJIT_NUM_THREADS="3", OXJIT_DEVICE="cpu", OXJIT_CACHE_DIR=str(tmp_path))
    assert "128-bit" in found["CPU"] and "avx" not in found["Features"] and found["Threads"].startswith("3, ")
    assert found["GPU"].startswith("none: OXJIT_DEVICE=cpu") and found["Cache"].startswith(str(tmp_path))


def test_info_goes_on_past_a_bad_setting():
    found = info(OXJIT_CPU="z80", OXJIT_DISABLE_CACHE="1")
    assert "z80" in found["CPU"] and found["Cache"] == "off"

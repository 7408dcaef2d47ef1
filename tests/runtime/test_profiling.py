"""What profilers, coverage.py and debuggers see of compiled code."""

import cProfile
import json
import os
import pstats
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import oxjit
from oxjit import njit, prange


def line_of(marker, source=None):
    lines = (source or Path(__file__).read_text()).splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {marker}"))


@njit
def scaled(a, factor=2):
    return a * factor


def test_cprofile_counts_the_calls_under_the_functions_name():
    scaled(1)
    with cProfile.Profile() as profile:
        assert [scaled(1), scaled(1, factor=3), scaled(2)] == [2, 3, 4]
    assert pstats.Stats(profile).stats[__file__, scaled.__code__.co_firstlineno, "scaled"][0] == 3


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it came with Python 3.12")
def test_a_monitoring_tool_sees_the_function_start():
    monitoring, started = sys.monitoring, []
    scaled(1)
    monitoring.use_tool_id(4, "test")
    try:
        monitoring.register_callback(4, monitoring.events.PY_START, lambda code, _: started.append(code.co_name))
        monitoring.set_events(4, monitoring.events.PY_START)
        scaled(1)
    finally:
        monitoring.set_events(4, 0)
        monitoring.free_tool_id(4)
    assert "scaled" in started


def orbit(x):
    for _ in range(300):
        x = np.sin(x) + 0.5  # inlined
    return x


@njit
def through_a_helper(a):
    total = 0.0
    for i in range(len(a)):
        total += a[i]
        total += orbit(total)
    return total


@njit(parallel=True)
def on_threads(a):
    out = np.empty(len(a))
    for i in prange(len(a)):
        out[i] = orbit(a[i])
    return out


@njit
def through_a_routine(a):
    first = a[0] + 1
    ordered = np.sort(a)  # routine
    return ordered[0] + first


@njit
def through_a_product(a):
    square = a[:19_600].reshape(140, 140)
    return square @ square  # product


@njit
def recursive(a, n=22):
    return n if n < 2 else recursive(a, n - 1) + recursive(a, n - 2)  # recursion


def profile_of(work):
    work()
    with oxjit.profile() as profile:
        start = time.process_time()
        while time.process_time() < start + 0.4:
            work()
    return profile


@pytest.mark.parametrize(
    ("function", "marker"),
    [
        (through_a_helper, "inlined"),
        (on_threads, "inlined"),
        (through_a_routine, "routine"),
        (through_a_product, "product"),
        (recursive, "recursion"),
    ],
)
def test_the_line_profiler_finds_the_hot_line(function, marker):
    a = np.random.default_rng(0).random(20_000)
    profile = profile_of(lambda: function(a))
    hottest = profile.lines[0]
    assert (hottest.file, hottest.number) == (__file__, line_of(marker))
    assert hottest.seconds > profile.seconds / 2
    assert f"# {marker}" in str(profile) and "time " in str(profile) and f"# {marker}" in profile._repr_html_()


def test_a_profile_has_explains_remarks_and_leaves_pythons_time_out():
    a = np.ones(20_000)
    assert "threads" in str(profile_of(lambda: on_threads(a)))
    assert profile_of(lambda: sum(range(10_000))).lines == []


def test_two_profiles_cannot_run_at_once():
    with oxjit.profile(), pytest.raises(RuntimeError, match="another sampling profiler"), oxjit.profile():
        pass


COVERED = """
import numpy as np
from oxjit import guvectorize, njit, prange, vectorize

def helper(x):
    if x > 100:
        return 0.0
    return x

@njit
def total(a, limit):
    result = 0.0
    for x in a:
        if x < 0:
            continue
        elif x > limit:
            break
        else:
            pass
        result += helper(x)
    else:
        result = -1.0
    while result > 1:
        result /= 2
    try:
        result += a[9]
    except IndexError:
        result += 1
    return result

@njit(parallel=True)
def halves(a):
    out = np.empty(len(a))
    for i in prange(len(a)):
        if a[i] == 7:
            out[i] = 0
        else:
            out[i] = a[i] / 2
    return out

@vectorize
def clipped(x):
    if x > 1000:
        x = 1000
    return x

@njit
def counting(n):
    for i in range(n):
        yield i
    if n > 50:
        yield -1

@njit
def never(x):
    return x

a = np.array([1.0, -1.0, 2.0, 9.0])
total(a, 5), halves(a), clipped(a), list(counting(2))
"""


@pytest.mark.parametrize("options", [[], ["--branch"]])
def test_coverage_reports_what_the_interpreter_would(tmp_path, options):
    (tmp_path / "program.py").write_text(COVERED)

    def report(**settings):
        for command in (["run", *options, "--include=program.py", "program.py"], ["json", "-q"]):
            subprocess.run(
                [sys.executable, "-m", "coverage", *command], cwd=tmp_path, env=os.environ | settings, check=True
            )
        found = json.loads((tmp_path / "coverage.json").read_text())["files"]["program.py"]
        return found["missing_lines"], found.get("missing_branches")

    compiled = report()
    assert compiled == report(OXJIT_DISABLE_JIT="1")
    assert [COVERED.splitlines()[line - 1].strip() for line in compiled[0]] == [
        "return 0.0", "result = -1.0", "out[i] = 0", "x = 1000", "yield -1", "return x",
    ]  # fmt: skip


DEBUGGED = """
import os, numpy as np
from oxjit import njit

def inner(a, i):
    return np.sort(a)[i]  # inner

@njit
def outer(a):
    return inner(a, 1) + 1  # outer

outer(np.arange(99.0))
path = f"/tmp/perf-{os.getpid()}.map"
if os.path.exists(path):
    print(open(path).read())
    os.remove(path)
"""


def debugged(tmp_path, *launcher, **settings):
    program = tmp_path / "débogué.py"
    program.write_text(DEBUGGED)
    environment = os.environ | {"OXJIT_DEBUGINFO": "1"} | settings
    return subprocess.run([*launcher, sys.executable, program], env=environment, capture_output=True, text=True).stdout


def test_perf_is_told_of_lines_and_of_inlined_calls(tmp_path):
    file, (inner, outer) = tmp_path / "débogué.py", (line_of(marker, DEBUGGED) for marker in ("inner", "outer"))
    assert f"oxjit::inner ({file}:{inner}) in outer ({file}:{outer})" in debugged(tmp_path, OXJIT_PERF_MAP="1")


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_at_a_python_line_and_shows_its_callers(tmp_path):
    inner, outer = (line_of(marker, DEBUGGED) for marker in ("inner", "outer"))
    commands = "set breakpoint pending on", f"break débogué.py:{inner}", "run", "backtrace 2"
    shown = debugged(tmp_path, "gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), "--args")
    frames = [line for line in shown.splitlines() if line.startswith("#")]
    assert "inner ()" in frames[0] and frames[0].endswith(f"débogué.py:{inner}"), shown
    assert "outer ()" in frames[1] and frames[1].endswith(f"débogué.py:{outer}"), shown

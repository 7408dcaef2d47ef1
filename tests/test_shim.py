"""`python -m oxjit`, compared with `python`."""

import subprocess
import sys

import pytest

REPORT = "import sys; print(sys.argv, sys.path[0], __name__, sys.flags.optimize, sorted(globals()))"


def run(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["report.py", "a", "--help"],
        ["-m", "report", "-c"],
        ["-c", REPORT, "a b"],
        ["-c", "raise SystemExit(7)"],
        ["failing.py"],
        ["missing.py"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_it_behaves_as_python_does(tmp_path, arguments):
    (tmp_path / "report.py").write_text(REPORT)
    (tmp_path / "failing.py").write_text("def f():\n    1 / 0\nf()")
    assert run(tmp_path, "-m", "oxjit", *arguments) == run(tmp_path, *arguments)


@pytest.mark.parametrize("launcher", [["-O", "-m", "oxjit"], ["-Om", "oxjit"], ["-O", "-moxjit"]])
def test_the_interpreters_options_are_kept(tmp_path, launcher):
    assert run(tmp_path, *launcher, "-c", REPORT) == run(tmp_path, "-O", "-c", REPORT)


def test_usage(tmp_path):
    status, _, message = run(tmp_path, "-m", "oxjit")
    assert (status, message[:22]) == (2, "usage: python -m oxjit")
    status, _, message = run(tmp_path, "-E", "-m", "oxjit", "-c", "pass")
    assert status == 1
    assert "PYTHONPATH" in message


def test_numbas_names(tmp_path):
    program = """
import numba, numba.core.types, oxjit
from numba import *
from numba import cuda, types
from numba.core import config, errors
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher
from numba.core.types import Omitted, Type
from numba.extending import overload, register_jitable
from numba.np.numpy_support import as_dtype, from_dtype
from numba.np.ufunc.gufunc import GUFunc

assert types is numba.types is numba.core.types is oxjit.types and types.__name__ == "oxjit.types"
assert config is numba.config is oxjit.config and TypingError is numba.TypingError is errors.TypingError
assert isinstance(njit(lambda: 0), CPUDispatcher) and njit("f8(f8)")(lambda x: x + 1)(1) == 2
assert tuple(map(int, numba.__version__.split("."))) >= (0, 60) and not cuda.is_available()
assert not hasattr(numba, "nothing")
try:
    import numba.core.nothing
except ImportError:
    print("done")
"""
    assert run(tmp_path, "-m", "oxjit", "-c", program) == (0, "done\n", "")


def test_child_processes_follow(tmp_path):
    (tmp_path / "pool.py").write_text("""
import multiprocessing, subprocess, sys
import numba

@numba.njit
def square(x):
    return x * x

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(square, [1, 2, 3]), flush=True)
    subprocess.run([sys.executable, "-c", "import numba; print(numba.njit.__module__.split('.')[0])"])
""")
    assert run(tmp_path, "-m", "oxjit", "pool.py") == (0, "[1, 4, 9]\noxjit\n", "")


def test_a_program_may_set_variables_before_it_imports(tmp_path):
    program = "import os; os.environ['OXJIT_NUM_THREADS'] = '3'; import numba; print(numba.get_num_threads())"
    assert run(tmp_path, "-m", "oxjit", "-c", program) == (0, "3\n", "")


def test_importing_oxjit_leaves_numba_alone(tmp_path):
    program = "import oxjit, sys; oxjit.njit(lambda: 0)(); print('numba' in sys.modules)"
    assert run(tmp_path, "-c", program) == (0, "False\n", "")

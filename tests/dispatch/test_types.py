"""The type objects, and the package's public names."""

import collections
import os
import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import oxjit
from oxjit import f4, f8, from_dtype, i8, njit, typeof, types
from oxjit.types._typeof import as_dtype

Point = collections.namedtuple("Point", "x y")


def test_every_public_name_exists():
    assert all(hasattr(oxjit, name) for name in dir(oxjit))
    with pytest.raises(AttributeError, match="no attribute 'jitt'"):
        _ = oxjit.jitt


def test_the_version_is_the_workspaces():
    manifest = tomllib.loads((Path(__file__).parents[2] / "Cargo.toml").read_text())
    assert oxjit.__version__ == manifest["workspace"]["package"]["version"]


@pytest.mark.parametrize("name", "bool_ int8 int16 intc intp uint8 uint16 uintc uintp float32 double complex64".split())
def test_scalar_types_match_numpy(name):
    ours, dtype = getattr(oxjit, name), np.dtype(getattr(np, name))
    assert from_dtype(dtype) == ours == typeof(dtype.type(1))
    assert (as_dtype(ours), ours.bitwidth, type(ours(1))) == (dtype, 8 * dtype.itemsize, dtype.type)
    if isinstance(ours, types.Integer):
        assert (ours.minval, ours.maxval) == (np.iinfo(dtype).min, np.iinfo(dtype).max)


def test_an_unsupported_dtype():
    with pytest.raises(oxjit.TypingError, match="float128"):
        from_dtype(np.longdouble)


def test_array_types():
    grid = np.ones((3, 4))
    assert [typeof(view) for view in (grid, grid.T, grid[::2], grid[0])] == [f8[:, ::1], f8[::1, :], f8[:, :], f8[::1]]
    assert typeof(np.broadcast_to(grid, (3, 4))) == types.Array(f8, 2, "C", readonly=True) != f8[:, ::1]
    assert f8[:, ::1].copy(dtype=f4, layout="A") == f4[:, :]
    with pytest.raises(ValueError, match="'C', 'F' or 'A'"):
        types.Array(f8, 1, "K")


def test_tuple_types():
    assert typeof((1, 2)) == types.Tuple([i8, i8]) == types.UniTuple(i8, 2)
    assert isinstance(typeof((1, 2)), types.UniTuple)
    assert list(typeof((1, 2.5))) == [i8, f8]
    assert typeof(Point(1, 2)) == types.NamedUniTuple(i8, 2, Point) != typeof((1, 2))
    assert typeof(Point(1, 2.5)).fields == ("x", "y")


def test_literals_equal_their_types():
    assert types.literal(3) == i8 == typeof(3)
    assert typeof("text") == types.unicode_type
    assert (typeof("text").literal_value, type(types.unliteral(types.literal(3)))) == ("text", types.Integer)


@pytest.mark.parametrize("typ", [f8, f4[:, ::1], types.none, typeof((1, 2.5)), typeof(Point(1, 2)), f8(i8)], ids=str)
def test_types_pickle(typ):
    assert pickle.loads(pickle.dumps(typ)) == typ


def test_scalar_types_cast_in_compiled_code():
    assert njit(lambda x: oxjit.uint8(x) + types.float32(0.5))(300) == 44.5


def test_the_loop_helpers_run_in_the_interpreter():
    assert list(oxjit.prange(1, 6, 2)) == [1, 3, 5]
    assert list(oxjit.pndindex(1, 2)) == [(0, 0), (0, 1)]
    assert oxjit.literal_unroll((1, "a")) == (1, "a")


@pytest.mark.parametrize(
    ("variables", "expression", "output"),
    [
        ({"NUMBA_NUM_THREADS": "5"}, "oxjit.config.NUMBA_NUM_THREADS, oxjit.get_num_threads()", "5 5"),
        ({"NUMBA_NUM_THREADS": "5", "OXJIT_NUM_THREADS": "3"}, "oxjit.get_num_threads()", "3"),
        ({"NUMBA_DISABLE_JIT": "1"}, "type(oxjit.njit(lambda: 0)).__name__", "function"),
        ({"NUMBA_DISABLE_JIT": "1"}, "oxjit.typed.Dict(a=5)['a']", "5"),
        ({"OXJIT_NUM_THREADS": "many"}, "oxjit.get_num_threads() > 0", "OXJIT_NUM_THREADS is ignored"),
    ],
)
def test_environment_variables(variables, expression, output):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("OXJIT_", "NUMBA_"))}
    command = [sys.executable, "-c", f"import oxjit; print({expression})"]
    assert output in subprocess.check_output(command, env=clean | variables, text=True, stderr=subprocess.STDOUT)

"""Modules and libraries that are compiled ahead of time."""

import importlib
import inspect
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from oracle import assert_same
from oxjit import TypingError, export, grad, guvectorize, njit, objmode, prange, vectorize

pytestmark = pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="it has no stable ABI")

TABLE = np.arange(12.0).reshape(3, 4)[::-1, 1:]


class TooDeepError(ValueError):
    pass


@njit("f8(f8[:], i8)")
def pick(a, i=-1):
    """The element of this rank."""
    return np.sort(a)[i]  # picks


@njit(["f8[:, :](f8[:, :])", "f4[:, :](f4[:, :])"])
def stretch(d):
    return np.tanh((d - d.min()) / (d.max() - d.min()))


@njit("f8[::1](f8[:, ::1], f8[::1])", parallel=True, nogil=True)
def solved(a, b):
    x = np.linalg.solve(a, b)
    for i in prange(len(x)):
        x[i] = np.exp(x[i])
    return x


@njit("(i1, u8, b1, c8, Tuple((f4, i8[:])))")
def mixed(small, large, flag, z, pair):
    pair[1][0] = small
    return small * 2, large, not flag, z * z, (pair[0], pair[1][1:]), TABLE[1], None


@njit("f8(f8)")
def checked(depth):
    if depth > 9:
        raise TooDeepError(f'{depth:.1f} is 100% "too" deep, né')
    np.random.seed(1)
    return np.random.normal() + len({1: 2}) + grad(lambda x: x**3)(depth)


@njit("i8(i8)")
def endless(n):
    while n != 0:
        n = n * 3 % 1001 + 1
    return n


@vectorize(["i8(i8, i8)", "f8(f8, f8)"], identity=0)
def blend(a, b):
    if b == 77:
        raise KeyError(b)
    return a + b * (a > -5)


FUNCTIONS = pick, stretch, solved, mixed, checked, endless


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder's \"name")
    export("exported", [*FUNCTIONS, blend], folder)
    export("fast", FUNCTIONS, folder, library=True)
    return folder


@pytest.fixture
def module(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    return importlib.import_module("exported")


def test_results_are_those_of_the_same_code_at_run_time(module):
    a = np.random.default_rng(0).random((40, 40))
    for name, *args in [
        ("pick", a[:, 3], 2),
        ("stretch", a.T),
        ("stretch", a.astype("f4")),
        ("solved", a, a[0]),
        ("checked", 2),
    ]:
        assert_same(getattr(module, name)(*args), globals()[name](*args), 1e-12)
    assert module.pick(a[0]) == module.pick(i=39, a=a[0]) == a[0].max()
    assert (module.pick.__doc__, str(inspect.signature(module.pick))) == (pick.__doc__, "(a, i=-1)")


def test_every_kind_of_value_crosses(module):
    numbers = np.arange(3)
    small, large, flag, z, (single, view), row, nothing = module.mixed(-7, 2**64 - 1, True, 1 + 2j, (0.5, numbers))
    assert (small, large, flag, z, single, nothing) == (-14, 2**64 - 1, False, -3 + 4j, 0.5, None)
    assert view.base is numbers and numbers.tolist() == [-7, 1, 2]
    assert row.tolist() == TABLE[1].tolist()


def test_checks_and_exceptions_are_kept(module):
    with pytest.raises(IndexError, match=r"(?s)index 3 is out of .*in `pick`, at line \d+ of test_export.py"):
        module.pick(np.ones(3), 3)
    with pytest.raises(module.TooDeepError, match='^10.0 is 100% "too" deep, né') as raised:
        module.checked(10)
    assert isinstance(raised.value, ValueError)
    with pytest.raises(ValueError, match="[Ss]ingular"):
        module.solved(np.zeros((2, 2)), np.ones(2))


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.pick(np.ones(3, "f4"), 0),
        lambda m: m.pick(np.ones(3), 1.5),
        lambda m: m.pick(np.ones(3, ">f8")),
        lambda m: m.pick(np.ma.ones(3)),
        lambda m: m.pick(),
        lambda m: m.pick(np.ones(3), 0, 0),
        lambda m: m.pick(np.ones(3), j=0),
        lambda m: m.solved(np.ones((2, 2)).T, np.ones(2)),
        lambda m: m.mixed(200, 1, True, 0, (0.5, np.arange(3))),
        lambda m: m.mixed(1, -1, True, 0, (0.5, np.arange(3))),
        lambda m: m.mixed(1, 1, True, 0, (0.5, np.broadcast_to(np.arange(1), 3))),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(module, call):
    with pytest.raises(TypeError, match=r"^\w+\(\) "):
        call(module)


def test_a_ufunc_is_one_of_numpys(module):
    a = np.arange(12).reshape(3, 4)
    assert isinstance(module.blend, np.ufunc)
    np.testing.assert_array_equal(module.blend(a, a[0] / 2), blend(a, a[0] / 2), strict=True)
    np.testing.assert_array_equal(module.blend.accumulate(a, 1), a.cumsum(1), strict=True)
    assert module.blend.reduce(a, None) == a.sum()
    with pytest.raises(KeyError, match="77"):
        module.blend(1, np.arange(9999))


def test_results_are_freed(module):
    a = np.ones((300, 300)) * np.arange(300)

    def resident():
        for _ in range(200):
            module.stretch(a)
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    assert -resident() + resident() < 20e6


def alone(folder, program, **settings):
    start = f"import sys; sys.modules['oxjit'] = None; sys.path.insert(0, {str(folder)!r}); import numpy as np\n"
    return subprocess.Popen(
        [sys.executable, "-I", "-c", start + program], env=os.environ | settings, stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("level", ["baseline", "avx2", "native"])
def test_it_runs_without_oxjit_at_every_level(folder, level):
    program = "import exported; print(exported.stretch(np.arange(99.0)[None]).sum())"
    assert float(alone(folder, program, OXJIT_CPU=level).communicate()[0]) == pytest.approx(
        np.tanh(np.arange(99) / 98).sum()
    )


def test_a_signal_stops_it(folder):
    program = """import exported, signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
exported.endless(1)"""
    assert alone(folder, program).wait(60) == -signal.SIGINT


C_PROGRAM = r"""
#include <stdio.h>
#include "fast.h"
int main(void) {
    double data[] = {4, 2, 10, 6}, found;
    fast_float64_1d vector = {0, data, {4}, {8}};
    fast_float64_2d image = {0, data, {2, 2}, {16, 8}}, turned = {0, data, {2, 2}, {8, 16}}, scaled;
    if (fast_pick(&vector, 1, &found) || fast_stretch_0(&image, &scaled)) return 1;
    printf("%g %.4f\n", found, scaled.data[2]);
    fast_release(scaled.owner);
    if (fast_checked(10, &found)) puts(fast_error());
    if (fast_solved(&turned, &vector, &vector)) puts(fast_error());
}
"""
RUST_PROGRAM = r"""
use std::ffi::{CStr, c_char, c_void};
#[repr(C)]
struct Vector { owner: *mut c_void, data: *const f64, shape: [i64; 1], strides: [i64; 1] }
#[link(name = "fast")]
extern "C" {
    fn fast_pick(a: &Vector, i: i64, result: &mut f64) -> i32;
    fn fast_error() -> *const c_char;
}
fn main() {
    let (data, mut found) = ([4.0, 2.0, 10.0], 0.0);
    let vector = Vector { owner: std::ptr::null_mut(), data: data.as_ptr(), shape: [3], strides: [8] };
    unsafe {
        assert_eq!([fast_pick(&vector, 1, &mut found), fast_pick(&vector, 5, &mut found)], [0, 1]);
        println!("{found} {}", CStr::from_ptr(fast_error()).to_string_lossy());
    }
}
"""


def output_of(folder, file, source, *command):
    (folder / file).write_text(source)
    subprocess.run([command[0], file, "-L.", "-o", "program", *command[1:]], cwd=folder, check=True)
    return subprocess.check_output(["./program"], cwd=folder, env=os.environ | {"LD_LIBRARY_PATH": "."}, text=True)


@pytest.mark.parametrize(("file", "compiler"), [("main.c", "cc"), ("main.cpp", "c++")])
def test_a_c_program_calls_the_library(folder, file, compiler):
    numbers, deep, layout = output_of(folder, file, C_PROGRAM, compiler, "-Wall", "-Werror", "-lfast").splitlines()
    assert numbers == "4 0.7616"
    assert deep.startswith('TooDeepError: 10 is 100% "too" deep, né (in `checked`')
    assert layout == "TypeError: `a` must be contiguous, in C order"


def test_a_rust_program_calls_the_library(folder):
    assert output_of(folder, "main.rs", RUST_PROGRAM, "rustc", "--edition=2021").startswith("4 IndexError: index 5 ")


def test_the_example_package_builds_a_wheel(tmp_path):
    source = shutil.copytree(Path(__file__).parents[2] / "examples/exported_package", tmp_path / "source")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", source],
        cwd=tmp_path,
        check=True,
    )
    (wheel,) = tmp_path.glob("depth-1.0-cp311-abi3-*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    program = "import depth; print(depth.stretch(np.array([[2.0, 4, 10]])).tolist())"
    assert alone(tmp_path / "site", program).communicate()[0] == "[[0.0, 0.25, 1.0]]\n"


def test_pycc_writes_a_module_beside_its_script(tmp_path):
    script = "from numba.pycc import CC\ncc = CC('cubes')\ncc.export('cube', 'i8(i8)')(lambda x: x**3)\ncc.compile()"
    (tmp_path / "build.py").write_text(script)
    subprocess.run([sys.executable, "-m", "oxjit", tmp_path / "build.py"], check=True)
    assert alone(tmp_path, "import cubes; print(cubes.cube(3))").communicate()[0] == "27\n"


class Knot:
    def __init__(self, size):
        self.rope, self.next = np.ones(size), None


def test_cycles_of_instances_are_freed(tmp_path):
    @njit("f8(i8)")
    def tie(size):
        knot = Knot(size)
        knot.next = knot
        return knot.next.next.rope.sum()

    export("knots", [tie], tmp_path)
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    program = f"import knots; print(sum(knots.tie(10**6) for _ in range(100)), {peak})"
    total, kilobytes = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split()
    assert float(total) == 1e8 and int(kilobytes) < 300_000


def test_what_cannot_be_exported_is_refused_by_line(tmp_path):
    @njit("f8(f8)")
    def leaves(x):
        with objmode(y="f8"):  # here
            y = x
        return y

    @njit("(f8,)")
    def talks(x):
        x += 1
        print(x)  # prints

    with pytest.raises(TypingError, match=r"(?s)not-exportable.*needs the interpreter.*# here"):
        export("refused", [leaves], tmp_path)
    with pytest.raises(TypingError, match=r"(?s)needs the interpreter.*print\(x\)  # prints"):
        export("refused", [talks], tmp_path)
    with pytest.raises(TypingError, match="the result is .*which an exported function cannot give"):
        export("refused", {"listed": njit("(i8,)")(lambda n: [n] * n)}, tmp_path, library=True)
    with pytest.raises(TypingError, match="`items` is .*which an exported function cannot take"):
        export("refused", {"listed": njit("(List(i8),)")(lambda items: items.pop())}, tmp_path)
    with pytest.raises(TypingError, match="has no signature"):
        export("refused", {"lazy": njit(lambda n: n)}, tmp_path)
    with pytest.raises(TypeError, match="cannot be exported"):
        export("refused", [blend], tmp_path, library=True)
    with pytest.raises(TypingError, match="stores to `a`, an input"):
        export("refused", {"clears": guvectorize("f8[:], f8[:]", "(n)->()")(lambda a, out: a.fill(0))}, tmp_path)
    with pytest.raises(ValueError, match="ASCII letters"):
        export("a(); int b", [pick], tmp_path)
    assert list(tmp_path.iterdir()) == []

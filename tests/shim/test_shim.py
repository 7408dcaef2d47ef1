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
    import numba.targets.registry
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


def passes(folder, program):
    (folder / "program.py").write_text(program)
    status, _, message = run(folder, "-m", "oxjit", "program.py")
    assert (status, message) == (0, ""), message


def test_internal_modules_lead_to_oxjits_names(tmp_path):
    program = """
import importlib.metadata, warnings
import numba, numpy as np, oxjit, pytest
from numba.core import errors, types, utils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types.containers import Dispatcher, Set, UniTuple
from numba.core.typing import signature
from numba.core.typing.typeof import typeof
from numba.cuda.cudadrv.driver import _raise_driver_not_found
from numba.cuda.decorators import jit
from numba.np.extensions import cross2d
from numba.np.ufunc.parallel import get_num_threads
from numba.typed.typedlist import List

assert importlib.metadata.version("numba") == numba.__version__ and numba.version_info.short == (0, 68)
assert "oxjit" in importlib.metadata.metadata("numba")["Summary"]
assert (Dispatcher, Set, UniTuple) == (types.Dispatcher, types.Set, types.UniTuple) and jit is oxjit.cuda.jit
assert (typeof, get_num_threads, List) == (numba.typeof, oxjit.get_num_threads, oxjit.typed.List)
assert numba.core.registry.CPUDispatcher is numba.core.dispatcher.Dispatcher is type(numba.njit(lambda: 0))
assert numba.np.ufunc.parallel.get_num_threads is get_num_threads
assert signature(types.int8, types.int16) == types.int8(types.int16) and utils.PYVERSION >= (3, 11)
assert numba.config.DUMP_IR == 0 and numba.config.NUMBA_NUM_THREADS >= 1 and not hasattr(numba.cuda, "nothing")
assert global_compiler_lock(lambda: 3)() == 3
warnings.simplefilter("ignore", errors.NumbaIRAssumptionWarning)
assert errors.ForceLiteralArg is errors.ForceLiteralArg and issubclass(errors.ForceLiteralArg, errors.NumbaError)
pytest.raises(numba.cuda.CudaSupportError, _raise_driver_not_found)

assert isinstance(typeof([1]), types.Sequence) and not isinstance(types.int8[:], (types.Sequence, types.CPointer))
assert isinstance(typeof(np.random.default_rng()), types.NumPyRandomGeneratorType)
draw = numba.njit(types.float64(types.npy_rng))(lambda rng: rng.random())
assert draw(np.random.default_rng(1)) == np.random.default_rng(1).random()

area = numba.njit(lambda a, b: cross2d(a, b))
assert area(np.array([[1, 2], [3, 4]]), np.array([5, 7])).tolist() == [-3, 1] and area((1.0, 2.0), (5.0, 7.0)) == -3
pytest.raises(ValueError, area, np.ones(3), np.ones(2))
"""
    passes(tmp_path, program)


@pytest.mark.parametrize("llvmlite", ["as it is", "missing"])
def test_what_is_missing_fails_only_where_compiled_code_reaches_it(tmp_path, llvmlite):
    hide = "import sys; sys.path[:] = [p for p in sys.path if not p.endswith('-packages')]"
    program = f"""
import numpy, oxjit, pytest
{hide if llvmlite == "missing" else ""}
from llvmlite import ir
import llvmlite.binding
from numba import TypingError, njit, types, vectorize
from numba.core import cgutils
from numba.experimental import structref
from numba.extending import box, intrinsic, models, overload, register_model
from numba.np.linalg import _LAPACK

BYTES = ir.IntType(8).as_pointer()

class SpanType(types.Type):
    def __init__(self):
        super().__init__(name="Span")

@register_model(SpanType)
class SpanModel(models.StructModel):
    pass

@structref.register
class Node(types.StructRef):
    pass

@box(SpanType)
def box_span(typ, value, c):
    return cgutils.create_struct_proxy(typ)

@intrinsic
def popcount(context, x):
    return x(x), lambda context, builder, signature, args: builder.ctpop(args[0])

def factorise(x):
    pass

@overload(factorise)
def _(x):
    routine = _LAPACK().numba_xxgetrf(x)
    return lambda x: routine(x)

assert njit(lambda x: len(x))((1, 2)) == 2
assert njit(lambda x, y=None: x if y is None else popcount(y))(3) == 3
for function, words in [
    (lambda x: factorise(x), "`numba.np.linalg._LAPACK.numba_xxgetrf` is tied to"),
    (lambda x: cgutils.sizeof(x), "`numba.core.cgutils.sizeof`"),
]:
    with pytest.raises(TypingError, match=words):
        njit(function)(1)
for declared in (njit("i8(i8)")(lambda x: popcount(x)), vectorize(["i8(i8)"])(lambda x: popcount(x))):
    if {llvmlite == "missing"}:
        with pytest.raises(TypingError, match="(?s)program.py:.* emits its code through.*pip install llvmlite"):
            declared(1)
    else:
        assert declared(7) == 3
"""
    passes(tmp_path, program)


def test_lapacks_solver_works_in_place(tmp_path):
    program = """
import numba, numpy as np, scipy.linalg
from numba.np.linalg import _LAPACK

gesv = _LAPACK().numba_xgesv(numba.float64)
solve = numba.njit(lambda a, pivots, b: gesv(100, len(a), b.shape[1], a.ctypes, 5, pivots.ctypes, b.ctypes, 5))
rng, pivots = np.random.default_rng(0), np.empty(5, np.int32)
for unit in (1, 1j):
    a, b = (np.asfortranarray(rng.random((5, n)) + unit * rng.random((5, n))) for n in (5, 2))
    x, (factors, rows) = np.linalg.solve(a, b), scipy.linalg.lu_factor(a)
    assert solve(a, pivots, b) == 0 and np.allclose(b, x) and np.allclose(a, factors) and (pivots == rows + 1).all()
assert solve(np.ones((5, 5), complex, "F"), pivots, b) == 2 and np.allclose(b, x)
"""
    passes(tmp_path, program)


def test_an_object_can_give_the_address_of_a_c_function(tmp_path):
    program = """
import ctypes, numba
from numba.types import WrapperAddressProtocol, float64

class Cosine(WrapperAddressProtocol):
    def __wrapper_address__(self):
        return ctypes.cast(ctypes.CDLL("libm.so.6").cos, ctypes.c_void_p).value

    def signature(self):
        return float64(float64)

cosine = Cosine()
assert numba.njit(lambda x: cosine(x))(0) == numba.njit(lambda f, x: f(x))(cosine, 0.0) == 1.0
"""
    passes(tmp_path, program)


def test_what_libraries_do_to_compiled_functions(tmp_path):
    program = """
import numba, numpy as np, pytest

SCALE = 2
scaled = numba.njit(fastmath={"contract"}, locals={"y": numba.int8})(lambda x: x * SCALE)
assert scaled(1) == 2 and scaled.targetoptions["fastmath"] == {"contract"} and scaled.locals == {"y": numba.int8}
SCALE, scaled.targetoptions["fastmath"] = 3, True
scaled.enable_caching()
scaled.recompile()
scaled.disable_compile()
assert scaled(np.int8(1)) == scaled.py_func(1) == 3
assert scaled.signatures == [(scaled.typeof_pyval(1),)]

mask = numba.vectorize(lambda a, b: a & b)
mask._compile_for_argtys((numba.uint32, numba.uint32))
mask._frozen = True
assert mask(np.uint8(6), np.uint8(3)) == 2 and mask.types == ["II->L"]
pytest.raises(TypeError, mask, 1.0, 2.0)
"""
    passes(tmp_path, program)


def test_numbas_cuda_names(tmp_path):
    program = """
import numba.cuda.random, oxjit.cuda
from numba.cuda import jit
from numba.cuda.cudadrv.devicearray import DeviceNDArray
from numba.cuda.cudadrv.driver import CudaAPIError

assert numba.cuda is oxjit.cuda and numba.cuda.random.__name__ == "oxjit.cuda.random"
print(jit is oxjit.cuda.jit, DeviceNDArray is oxjit.cuda.DeviceNDArray, CudaAPIError is oxjit.cuda.CudaAPIError)
"""
    assert run(tmp_path, "-m", "oxjit", "-c", program) == (0, "True True True\n", "")

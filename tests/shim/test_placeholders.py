"""Numba's names under `python -m oxjit`: each works, or raises as soon as anything depends on it."""

from test_shim import passes


def test_jit_module(tmp_path):
    program = """
from os.path import basename
import numba, numpy as np
from numba import *
from numba.extending import is_jitted

def ratio(a, b):
    return twice(a) / b

def twice(x):
    return 2 * x

@njit(fastmath=True)
def own(x):
    return x

jit_module(error_model="numpy")

def later():
    pass

assert is_jitted(ratio) and is_jitted(twice) and not is_jitted(later) and not is_jitted(basename)
assert ratio(1.0, 0.0) == np.inf and own.targetoptions.get("fastmath") and "error_model" not in own.targetoptions
"""
    passes(tmp_path, program)


def test_ufunc_builders(tmp_path):
    program = """
import numpy as np, pytest
from numba import float32, int64
from numba.np.ufunc import GUVectorize, Vectorize

for target in ("cpu", "parallel"):
    builder = Vectorize(lambda a, b: a + b, identity=0, target=target)
    builder.add(int64(int64, int64))
    builder.add("f8(f8, f8)")
    add = builder.build_ufunc()
    assert add.types == ["ll->l", "dd->d"] and add.reduce(np.arange(4, dtype="i1")) == 6 and add(0.5, 1) == 1.5

def total(row, out):
    out[0] = row.sum()

builder = GUVectorize(total, "(n)->()", targetoptions={"fastmath": True})
pytest.raises(RuntimeError, builder.build_ufunc)
builder.add((float32[:], float32[:]))
sums = builder.build_ufunc()(np.ones((2, 3), "i1"))
assert sums.tolist() == [3, 3] and sums.dtype == np.float32
"""
    passes(tmp_path, program)


def test_names_that_lead_to_oxjits_own(tmp_path):
    program = """
import os
os.environ["OXJIT_DEVICE"] = "cpu"
import numba, numba.cuda.reduce.anything, numba.experimental.jitclass.decorators, numpy as np, oxjit
from numba import NumbaPedanticWarning, cuda, types
from numba.cuda.kernels.transpose import transpose
from numba.np.ufunc import parallel

assert numba.experimental.jitclass is oxjit._interop.jitclass.jitclass
assert cuda.reduce is cuda.Reduce and issubclass(NumbaPedanticWarning, numba.NumbaWarning)
parallel.set_num_threads(1)
assert numba.get_num_threads() == 1 and types.np_float32 == types.float32
assert isinstance(numba.typeof((1, 2.0)), types.Sized) and not isinstance(types.int8, types.Sized)
os.environ["NUMBA_BOUNDSCHECK"] = "0"
numba.config.reload_config()
assert numba.config.BOUNDSCHECK == 0

square = np.arange(9.0).reshape(3, 3)
on_device = cuda.to_device(square)
assert (transpose(on_device[:2]).copy_to_host() == square[:2].T).all()
assert transpose(on_device, on_device) is on_device and (on_device.copy_to_host() == square.T).all()
"""
    passes(tmp_path, program)


def test_python_that_depends_on_a_placeholder(tmp_path):
    program = """
import numba, numpy as np, pytest
from numba import cuda
from numba.core import entrypoints, event
from numba.core.runtime import rtsys
from numba.cuda import BaseCUDAMemoryManager, declare_device, float32x4
from numba.cuda.cudadrv import driver, nvvm
from numba.experimental import structref
from numba.extending import as_numba_type, make_attribute_wrapper, models, register_model
from numba.misc import numba_sysinfo, quicksort
from numba.np.numpy_support import type_is_scalar

class Span(numba.types.Type): ...
class Manager(BaseCUDAMemoryManager): ...
class Proxy(structref.StructRefProxy): ...

entrypoints.init_all()
as_numba_type.register(Proxy, Span("span"))
assert as_numba_type(int) == numba.int64
make_attribute_wrapper(Span, "low", "low")
register_model(Span)(models.OpaqueModel)
structref.define_proxy(Proxy, Span, ["low"])
sorter, external = quicksort.make_jit_quicksort(), declare_device("f", "f4(f4)")
assert not nvvm.is_available() and not driver.USE_NV_BINDING

for statement in [
    "order = sorter.run_quicksort(np.arange(3))",
    "order = sorter.run_quicksort(numba.typed.List([1]))",
    "numba_sysinfo.display_sysinfo()",
    "numba.gdb()",
    "leaked = rtsys.get_allocation_stats().alloc - 1",
    "size = int(numba.core.cgutils.sizeof(8))",
    "first, second = rtsys.get_allocation_stats()",
    "kind = 1 if type_is_scalar(numba.int8) else 2",
    "with event.trigger_event('x'): pass",
    "np.asarray(nvvm.get_arch_option(7, 5))",
]:
    with pytest.raises(numba.TypingError, match="oxjit cannot run it"):
        exec(statement)
"""
    passes(tmp_path, program)

"""PTX without a GPU."""

import math
import re

import numpy as np
import pytest
from assembler import assemble

from oxjit import cuda, float32, float64, types
from oxjit.errors import TypingError


def scale(x, by):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= by


def test_a_kernel_compiles_for_the_oldest_gpu_by_default():
    ptx, result = cuda.compile_ptx(scale, (float32[::1], float32))
    assert result == types.none and ".target sm_75" in ptx and ".version 6.3" in ptx
    assert re.search(r"\.entry \w*scale", ptx) and re.search(r"mul(.rn)?.f32", ptx) and "f64" not in ptx
    assemble(ptx)


def test_another_compute_capability():
    ptx, _ = cuda.compile_ptx(scale, "void(float64[:], float64)", cc=(9, 0))
    assert ".target sm_90" in ptx
    assemble(ptx, ["sm_90"])
    with pytest.raises(TypingError, match="compute capability is 3.5"):
        cuda.compile_ptx(scale, "void(float64[:], float64)", cc=(3, 5))


def test_a_device_function_reports_its_result():
    ptx, result = cuda.compile_ptx(lambda x, y: x / y, (float32, float64), device=True)
    assert result == float64 and "div.rn.f64" in ptx
    assemble(ptx)


def test_a_kernel_that_ran_on_the_cpu_shows_its_ptx():
    kernel = cuda.jit(scale)
    kernel[1, 2](np.ones(2), 2.0)
    ((signature, ptx),) = kernel.inspect_asm().items()
    assert signature == (float64[::1], float64) and ptx == kernel.inspect_asm(signature)
    assert "ptx_kernel" in kernel.inspect_llvm(signature)
    assemble(ptx)


def wave(x, y):
    i = cuda.grid(1)
    y[i] = math.sin(x[i]) * math.exp(y[i]) + math.log(x[i])


def test_products_and_sums_are_fused():
    def axpy(a, x, y):
        y[cuda.grid(1)] += a * x[cuda.grid(1)]

    assert "fma.rn.f64" in cuda.compile_ptx(axpy, (float64, float64[::1], float64[::1]))[0]


@pytest.mark.parametrize("fastmath", [False, True, {"afn"}, {"reassoc"}])
def test_only_fastmath_approximates_and_only_float32(fastmath):
    single, double = (cuda.compile_ptx(wave, (ty[::1],) * 2, fastmath=fastmath)[0] for ty in (float32, float64))
    found = set(re.findall(r"(sin|ex2|lg2)\.approx", single))
    assert found == ({"sin", "ex2", "lg2"} if fastmath in (True, {"afn"}) else set())
    assert ".approx" not in double
    assemble(single)


@pytest.mark.parametrize(
    "options, directives",
    [
        ({}, []),
        ({"launch_bounds": 256}, [".maxntid 256"]),
        ({"launch_bounds": (128, 4)}, [".maxntid 128", ".minnctapersm 4"]),
        ({"max_registers": 40}, [".maxnreg 40"]),
    ],
)
def test_limits_on_registers_reach_the_assembler(options, directives):
    ptx, _ = cuda.compile_ptx(scale, (float32[::1], float32), **options)
    assert re.findall(r"\.(?:maxntid|minnctapersm|maxnreg) \d+", ptx) == directives
    assemble(ptx)


@pytest.mark.parametrize("options", [{"launch_bounds": 0}, {"launch_bounds": (2.0,)}, {"max_registers": 256}])
def test_a_limit_that_no_gpu_has_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cuda.jit(**options)

"""PTX without a GPU."""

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
    assert re.search(r"\.entry \w*scale", ptx) and "mul.rn.f32" in ptx and "f64" not in ptx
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

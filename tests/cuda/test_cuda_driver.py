"""Finding, or not finding, a driver: each test is a process of its own on the stand-in."""

import subprocess
import sys

import pytest
import standin
from assembler import ptxas

PRELUDE = """
import numpy as np
from oxjit import cuda

@cuda.jit
def fill(out):
    out[cuda.grid(1)] = 7

def work():
    out = cuda.device_array(4, np.int64)
    fill[1, 4](out)
    assert out.copy_to_host().tolist() == [7] * 4
"""


def run(program, device="", **settings):
    environment = {**standin.environment(**settings), "OXJIT_DEVICE": device}
    done = subprocess.run([sys.executable, "-c", PRELUDE + program], env=environment, capture_output=True, text=True)
    return done.stdout.strip(), done.stderr


def test_without_a_gpu_there_is_one_warning():
    out, errors = run(
        "import warnings; warnings.simplefilter('always'); work(); work(); print(cuda.is_available())", devices=0
    )
    assert out == "False" and errors.count("running on the CPU") == 1
    assert errors.startswith("<string>:10: NumbaWarning") and "OXJIT_DEVICE=cpu" in errors


def test_asking_whether_there_is_a_gpu_is_silent():
    assert run("print(cuda.is_available())", devices=0) == ("False", "")
    assert run("print(cuda.is_available())", "cuda", devices=0) == ("False", "")


def test_the_cpu_can_be_chosen_beside_a_gpu():
    assert run("work(); print(cuda.is_available(), cuda.get_current_device().name)", "cpu") == ("False b'CPU'", "")


@pytest.mark.parametrize(
    "device, settings, words",
    [
        ("cuda", {"devices": 0}, "OXJIT_DEVICE=cuda forbids running on the CPU"),
        ("tpu", {}, 'OXJIT_DEVICE is "tpu", but it must be "cuda" or "cpu"'),
        ("", {"driver_version": 10020}, "too old: it supports CUDA 10.2, and 11.2 or newer is needed"),
        ("", {"driver_version": 11020, "capability": 90}, "too old for this kernel's PTX: it supports CUDA 11.2"),
    ],
)
def test_an_unusable_device_is_an_error(device, settings, words):
    assert words in run("work()", device, **settings)[1]


@pytest.mark.parametrize("pools", [0, 1])
def test_exhausted_memory_is_an_error_that_passes(pools):
    program = """
kept = cuda.device_array(3 << 20, np.uint8)
try:
    cuda.device_array(2 << 20, np.uint8)
except MemoryError as error:
    print(error)
del kept
for stream in cuda.stream(), cuda.stream(), 0:
    cuda.device_array(3 << 20, np.uint8, stream=stream)
work()
"""
    out, errors = run(program, memory=4 << 20, pools=pools)
    assert errors == "" and "2097152 bytes were requested" in out and "of 4194304 are free" in out


def test_a_forked_child_is_told_to_spawn():
    program = """
import os
work()
array = cuda.to_device(np.ones(2))
if os.fork() == 0:
    try:
        array.copy_to_host()
    except cuda.CudaDriverError as error:
        print(error, flush=True)
    del array
    os._exit(0)
assert os.wait()[1] == 0
work()
"""
    out, errors = run(program)
    assert errors == "" and '"spawn"' in out


def test_nothing_is_left_behind():
    program = f"""
import ctypes, sys
sys.path.insert(0, {str(standin.ROOT / "tests" / "cuda")!r})
import standin
work()
cuda.to_device(np.ones(1)).copy_to_host()  # The chunk that this goes through is kept.
before = standin.counter("live_allocations")
cuda.to_device(np.ones((4, 4)), cuda.stream())[::2].T.copy_to_host(cuda.pinned_array((4, 2)))
cuda.from_dlpack(cuda.device_array(4)), cuda.mapped_array(4), cuda.managed_array(4)
cuda.synchronize()
context = ctypes.c_void_p()
standin.load().cuCtxGetCurrent(ctypes.byref(context))
print(standin.counter("live_allocations") - before, context.value)
"""
    assert run(program) == ("0 None", "")


@pytest.mark.parametrize("pools", [0, 1])
def test_no_wait_holds_the_gil(pools):
    program = f"""
import gc, sys
sys.path.insert(0, {str(standin.ROOT / "tests" / "cuda")!r})
import standin
work()
fill[1, 4](np.zeros(4))
cuda.device_array(4).__cuda_array_interface__, cuda.pinned_array(4), cuda.managed_array(4)
cuda.jit(fill.py_func)[1, 4](cuda.mapped_array(4))
gc.collect()
print(standin.counter("host_waits") > 2, standin.counter("waits_with_gil"))
"""
    assert run(program, pools=pools) == ("True 0", "")


@pytest.mark.parametrize("name", ["NUMBA_DISABLE_CUDA", "NUMBA_ENABLE_CUDASIM"])
@pytest.mark.parametrize("value, uses_gpu", [("1", False), ("0", True)])
def test_numbas_settings_keep_kernels_off_the_gpu(monkeypatch, name, value, uses_gpu):
    monkeypatch.setenv(name, value)
    assert run("work(); print(cuda.is_available())") == (str(uses_gpu), "")


def test_a_gpu_that_is_too_old_is_not_available():
    out, errors = run("work(); print(cuda.is_available())", capability=61)
    assert out == "False" and "compute capability 6.1, and 7.0 or later is needed" in errors


def test_a_launch_past_its_bounds_names_the_limit():
    errors = run("cuda.jit(fill.py_func, launch_bounds=64)[1, 128](np.zeros(128))")[1]
    assert "limit is 64 threads per block" in errors


def test_a_kernel_of_many_registers_needs_bounds_for_a_large_block():
    program = """
def hungry(x, out):
    a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p = x
    for _ in range(len(x)):
        a, b, c, d, e, f, g, h = a * p, b * a, c * b, d * c, e * d, f * e, g * f, h * g
        i, j, k, l, m, n, o, p = i * h, j * i, k * j, l * k, m * l, n * m, o * n, p * o
    out[0] = a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p

args = np.ones(16, np.complex128), np.zeros(1, np.complex128)
cuda.jit(hungry, launch_bounds=1024)[1, 1024](*args), cuda.jit(hungry, max_registers=64)[1, 1024](*args)
print(args[1])
cuda.jit(hungry)[1, 1024](*args)
"""
    out, errors = run(program, assembler=ptxas())
    assert out == "[16.+0.j]" and "LaunchError" in errors and "registers in each thread" in errors


def test_large_local_arrays_take_memory_only_for_the_threads_that_are_launched():
    program = """
@cuda.jit
def roomy(out, at):
    table, other = cuda.local.array((200, 200), np.float64), cuda.local.array(3, np.float64)
    table[at, at], other[at % 3] = cuda.grid(1), 0.5
    cuda.syncthreads()
    out[cuda.grid(1)] = table[at * len(out) // len(out), at] + other[at % 3]

out = np.zeros(64)
roomy[2, 32](out, 199)
print(out[-2:])
roomy[1000, 32](np.zeros(32000), 0)
"""
    out, errors = run(program)
    assert out == "[62.5 63.5]" and "LaunchError" in errors and "reserves for all 8192 threads" in errors


def test_numbas_setting_makes_each_threads_stream_the_default(monkeypatch):
    monkeypatch.setenv("NUMBA_CUDA_PER_THREAD_DEFAULT_STREAM", "1")
    program = """
work()
out = cuda.device_array(4, np.int64, stream=cuda.stream())
fill[1, 4](out)
cuda.default_stream().synchronize()
print(int(cuda.default_stream()), int(cuda.legacy_default_stream()), out.copy_to_host())
"""
    assert run(program) == ("2 0 [7 7 7 7]", "")


def test_beside_a_gpu_the_cpus_arrays_do_not_claim_to_be_on_it():
    assert run("print(hasattr(cuda.device_array(4), '__cuda_array_interface__'))", "cpu") == ("False", "")

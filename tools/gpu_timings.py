"""Times one side for gpu_run.py. It prints `seconds NAME VALUE` for each measurement.

usage: gpu_timings.py SIDE [--small] [NAME...]

The side "oxjit" runs under `python -m oxjit`, so that `numba` names it.
"""

import functools
import importlib
import math
import os
import statistics
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import cuda, float32

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
from gpu_kernels import CASES

SIDE, SMALL = sys.argv[1], "--small" in sys.argv
#: The side of a square input. Its float32 elements must overflow the GPU's caches.
N = 64 if SMALL else 8192
xp: Any = importlib.import_module("cupy") if SIDE == "cupy" else np


@functools.cache
def floats(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return np.random.default_rng(0).random(shape, dtype)


def seconds(work: Callable[[], object]) -> float:
    """The median over batches of about 20 ms. Every library here works in the context that `synchronize` waits for."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        cuda.synchronize()
        return (time.perf_counter() - start) / calls

    first = batch(1)
    if SMALL:
        return first
    calls = math.ceil(0.02 / batch(3))
    return statistics.median(batch(calls) for _ in range(5))


def copy() -> float:
    x, out = cuda.to_device(floats(4 * N * N)), cuda.device_array(4 * N * N, np.float32)
    return seconds(lambda: out.copy_to_device(x))


def upload() -> float:
    out = cuda.device_array(N * N, np.float32)
    return seconds(lambda: out.copy_to_device(floats(N * N)))


def download() -> float:
    x, out = cuda.to_device(floats(N * N)), np.ones(N * N, np.float32)
    return seconds(lambda: x.copy_to_host(out))


def ufunc() -> float:
    @numba.vectorize(["float32(float32)"], target="cuda")
    def grow(x):
        return x * x + x

    host = floats(4 * N * N)
    x, out = cuda.to_device(host), cuda.device_array_like(host)
    taken = seconds(lambda: grow(x, out=out))
    np.testing.assert_allclose(out.copy_to_host()[::997], host[::997] ** 2 + host[::997], rtol=1e-6)
    return taken


def launch() -> float:
    """Three arrays and a number, for a kernel too short to hide the host's work."""

    @cuda.jit
    def axpy(a, x, y, out):
        out[0] = a * x[0] + y[0]

    x, y, out = (cuda.to_device(np.ones(1)) for _ in range(3))
    return seconds(lambda: axpy[1, 1](2.0, x, y, out))


def compile_ptx() -> float:
    """A new kernel in a warm process."""
    times = []
    for number in range(6):

        def kernel(x, out, scale=number + 0.5):
            i = cuda.grid(1)
            if i < x.size:
                out[i] = math.sqrt(x[i]) * scale + x[0]

        start = time.perf_counter()
        cuda.compile_ptx(kernel, (float32[::1], float32[::1], float32), cc=(7, 5))
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def kernel(name: str) -> float:
    grid, block, *args = CASES[name].launch(N)
    args = [cuda.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    configured = cuda.jit(CASES[name].function)[grid, block]
    return seconds(lambda: configured(*args))


def batch_norm() -> float:
    """Training, forward and backward."""
    rows, features = 2 * N, N // 8
    x, dy = (cuda.to_device(part) for part in floats(2, rows, features))
    if SIDE == "oxjit":
        layer = importlib.import_module("oxjit.nn").BatchNorm(features, device="cuda")
        return seconds(lambda: (layer.forward(x, True), layer.backward(dy)))
    torch = importlib.import_module("torch")
    layer, x, dy = torch.nn.BatchNorm1d(features).cuda(), torch.from_dlpack(x).requires_grad_(), torch.from_dlpack(dy)
    return seconds(lambda: torch.autograd.grad(layer(x), [x, *layer.parameters()], dy))


def depth_map(bgr):
    grey = 0.114 * bgr[:, :, 0] + 0.587 * bgr[:, :, 1] + 0.299 * bgr[:, :, 2]
    near, far = grey.min(), grey.max()
    return np.round(255 * (grey - near) / (far - near)).astype(np.uint8)


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def image(rows: int) -> np.ndarray:
    return (3 + floats(rows, 2 * rows, 3) * 247).astype(np.uint8)


def dominant(n: int) -> np.ndarray:
    return floats(n, n, dtype=np.float64) + n * np.eye(n)


#: Array code, which NumPy hands to CuPy when it is given CuPy's arrays, and a maker of its arguments.
PROGRAMS: dict[str, tuple[Callable[..., Any], Callable[[], list[np.ndarray]]]] = {
    "elementwise": (lambda x: x * x + x, lambda: [floats(4 * N * N)]),
    "sum": (lambda x: x.sum(keepdims=True), lambda: [floats(4 * N * N)]),
    "row_sums": (lambda x: x.sum(axis=1), lambda: [floats(N, N)]),
    "column_sums": (lambda x: x.sum(axis=0), lambda: [floats(N, N)]),
    "depth_map": (depth_map, lambda: [image(N // 4)]),
    "small_depth_map": (depth_map, lambda: [image(N // 32)]),
    "softmax": (softmax, lambda: [floats(N, N)]),
    "broadcast": (lambda x, row: x * row, lambda: [floats(N, N), floats(N)]),
    "add_transpose": (lambda x: x + x.T, lambda: [floats(N, N)]),
    "cumsum": (lambda x: x.cumsum(), lambda: [floats(N * N // 2, dtype=np.float64)]),
    "mask": (lambda x: x[x > 0.5], lambda: [floats(N * N)]),
    "np_histogram": (lambda x: np.histogram(x, 256, (0, 1))[0], lambda: [floats(N * N // 4)]),
    "sort": (lambda x: np.sort(x), lambda: [floats(N * N // 4)]),
    "median": (lambda x: x - np.median(x), lambda: [floats(N * N // 4)]),
    "fft": (lambda x: np.fft.rfft(x), lambda: [floats(N // 4, N // 2)]),
    "product": (lambda x: x @ x, lambda: [floats(N // 2, N // 2)]),
    "thin_product": (lambda x: x @ x.T, lambda: [floats(64, N * N // 64)]),
    "solve": (lambda a, b: np.linalg.solve(a, b), lambda: [dominant(N // 4), floats(N // 4, dtype=np.float64)]),
}


def program(name: str) -> float:
    function, make = PROGRAMS[name]
    host = make()
    if SIDE == "cupy":
        args = [xp.asarray(arg) for arg in host]
        return seconds(lambda: function(*args))
    compiled, args = numba.njit(function, target="cuda"), [cuda.to_device(arg) for arg in host]
    taken, expected = seconds(lambda: compiled(*args)), function(*host)
    error = np.abs(compiled(*args).copy_to_host() - expected).max()
    if not error <= 1e-4 * np.abs(expected).max():
        raise AssertionError(f"the result is off by {error}")
    return taken


def measurements() -> dict[str, Callable[[], float]]:
    numbas = {f.__name__: f for f in (launch, ufunc, upload, download, compile_ptx)}
    numbas |= {name: functools.partial(kernel, name) for name in CASES}
    cupys = {name: functools.partial(program, name) for name in PROGRAMS}
    torchs = {"batch_norm": batch_norm}
    ours = {"copy": copy} | cupys | torchs | numbas
    return {"oxjit": ours, "numba_cuda": numbas, "cupy": cupys, "torch": torchs}[SIDE]


def main() -> None:
    warnings.simplefilter("ignore")
    known = measurements()
    names = [name for name in sys.argv[2:] if name != "--small"] or list(known)
    while names:
        name = names.pop(0)
        try:
            print("seconds", name, known[name](), flush=True)
        except Exception:
            traceback.print_exc()
            print("seconds", name, "nan", flush=True)
            # A fault on a GPU spoils all later work in its process.
            start = sys.orig_argv[: sys.orig_argv.index(SIDE, sys.orig_argv.index(sys.argv[0])) + 1]
            if names:
                os.execv(sys.executable, [*start, *["--small"] * SMALL, *names])


if __name__ == "__main__":
    main()

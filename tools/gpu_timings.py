"""Takes one measurement for gpu_run.py, and prints its seconds.

usage: gpu_timings.py NAME SIDE [small]
"""

import importlib
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

NAME, SIDE, SMALL = sys.argv[1], sys.argv[2], sys.argv[3:] == ["small"]
#: The side of a square input. Its float32 elements must overflow the GPU's caches.
EXTENT = 32 if SMALL else 8192
TILE = 16

warnings.simplefilter("ignore")
package: Any = importlib.import_module("numba" if SIDE == "numba_cuda" else "oxjit")
cuda: Any = importlib.import_module(f"{package.__name__}.cuda")
float32 = package.float32
rng = np.random.default_rng(0)


def seconds(work: Callable[[], object], calls: int = 20) -> float:
    """The median over batches of calls. Every library here works in the context that `synchronize` waits for."""
    batches, calls = [], 1 if SMALL else calls
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        cuda.synchronize()
        batches.append((time.perf_counter() - start) / calls)
    return statistics.median(batches[1:])


def square(extent: int = EXTENT) -> tuple[np.ndarray, Any, Any]:
    host = rng.random((extent, extent), np.float32)
    return host, cuda.to_device(host), cuda.to_device(np.zeros_like(host))


def elementwise() -> float:
    """One float32 read and one written for each element, as in a copy."""
    host, x, out = square()
    host, x, out = host.ravel(), x.ravel(), out.ravel()
    if SIDE == "copy":
        return seconds(lambda: out.copy_to_device(x))
    if SIDE == "cupy":
        cupy = importlib.import_module("cupy")
        ufunc = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * x + x")
        theirs = cupy.asarray(x), cupy.asarray(out)
        taken = seconds(lambda: ufunc(*theirs))
    else:

        @package.vectorize(["float32(float32)"], target="cuda")
        def ufunc(x):
            return x * x + x

        taken = seconds(lambda: ufunc(x, out=out))
    np.testing.assert_allclose(out.copy_to_host()[::997], (host * host + host)[::997], rtol=1e-6)
    return taken


def stencil() -> float:
    @cuda.jit
    def smooth(x, out):
        j, i = cuda.grid(2)
        if 0 < i < x.shape[0] - 1 and 0 < j < x.shape[1] - 1:
            out[i, j] = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]

    host, x, out = square()
    taken = seconds(lambda: smooth[(EXTENT // 32, EXTENT // 8), (32, 8)](x, out))
    np.testing.assert_allclose(out.copy_to_host()[1, 1:-1], host[0, 1:-1] + host[2, 1:-1] + host[1, :-2] + host[1, 2:])
    return taken


def tiled_product() -> float:
    @cuda.jit
    def product(a, b, c):
        left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        c[row, column] = total

    host, a, c = square(min(EXTENT, 2048))
    taken = seconds(lambda: product[(len(a) // TILE,) * 2, (TILE, TILE)](a, a, c), calls=5)
    np.testing.assert_allclose(c.copy_to_host()[0], host[0] @ host, rtol=1e-4)
    return taken


def histogram() -> float:
    @cuda.jit
    def count(values, bins):
        for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
            cuda.atomic.add(bins, int(values[i] * bins.size), 1)

    values, bins = square()[1].ravel(), cuda.to_device(np.zeros(4096, np.int32))
    taken = seconds(lambda: count[EXTENT // 8, 256](values, bins), calls=5)
    np.testing.assert_equal(bins.copy_to_host().sum(), values.size * 8 * (1 if SMALL else 5))
    return taken


def launch() -> float:
    """Three arrays and a number, for a kernel too short to hide the host's work."""

    @cuda.jit
    def axpy(a, x, y, out):
        out[0] = a * x[0] + y[0]

    x, y, out = (cuda.to_device(np.ones(1)) for _ in range(3))
    return seconds(lambda: axpy[1, 1](2.0, x, y, out), calls=2000)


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


def depth_map() -> float:
    xp: Any = importlib.import_module("cupy") if SIDE == "cupy" else np

    def stretch(bgr):
        grey = 0.114 * bgr[:, :, 0] + 0.587 * bgr[:, :, 1] + 0.299 * bgr[:, :, 2]
        near, far = grey.min(), grey.max()
        return xp.round(255 * (grey - near) / (far - near)).astype(xp.uint8)

    bgr = cuda.to_device(rng.integers(3, 250, (EXTENT // 4, EXTENT // 2, 3), np.uint8))
    work, bgr = (stretch, xp.asarray(bgr)) if SIDE == "cupy" else (package.njit(stretch, target="cuda"), bgr)
    return seconds(lambda: work(bgr))


def batch_norm() -> float:
    """Training, forward and backward."""
    rows, features = EXTENT // 2, EXTENT // 8
    x, dy = (cuda.to_device(rng.random((rows, features), np.float32)) for _ in range(2))
    if SIDE == "oxjit":
        layer = importlib.import_module("oxjit.nn").BatchNorm(features, device="cuda")
        return seconds(lambda: (layer.forward(x, True), layer.backward(dy)))
    torch = importlib.import_module("torch")
    layer, x, dy = torch.nn.BatchNorm1d(features).cuda(), torch.from_dlpack(x).requires_grad_(), torch.from_dlpack(dy)
    return seconds(lambda: torch.autograd.grad(layer(x), [x, *layer.parameters()], dy))


if __name__ == "__main__":
    print(globals()[NAME]())

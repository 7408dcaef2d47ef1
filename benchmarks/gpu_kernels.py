"""Kernels as people write them for numba-cuda, each with a launch. `ptx.py` compiles them, and a GPU times them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, float32, int32

TILE, BLOCK = 16, 256


class Case(NamedTuple):
    function: Any
    #: For the side of a square image: the grid, the block and the arguments.
    launch: Callable[[int], tuple[Any, ...]]
    #: For a kernel whose time goes in a loop: an instruction of which one iteration has this many.
    marker: tuple[str, int] | None


CASES: dict[str, Case] = {}


def case(launch, marker=None):
    def register(function):
        CASES[function.__name__] = Case(function, launch, marker)
        return function

    return register


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape)).random(shape, dtype)


def each(count, *args):
    return -(-count // BLOCK), BLOCK, *args


def pixels(n, *args):
    return (-(-n // 32), -(-n // 8)), (32, 8), *args


def strided(n, *args):
    return max(n // 8, 1), BLOCK, *args


@case(lambda n: each(n * n, np.float32(2), floats(n * n), floats(n * n), floats(n * n)))
def saxpy(a, x, y, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = a * x[i] + y[i]


@case(lambda n: strided(n, floats(n * n), floats(n * n), floats(n * n)), ("STG", 1))
def grid_stride_add(x, y, out):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        out[i] = x[i] + y[i]


@case(lambda n: pixels(n, (floats(n, n, 3) * 255).astype(np.uint8), floats(n, n)))
def to_grey(bgr, grey):
    x, y = cuda.grid(2)
    if y < grey.shape[0] and x < grey.shape[1]:
        grey[y, x] = 0.114 * bgr[y, x, 0] + 0.587 * bgr[y, x, 1] + 0.299 * bgr[y, x, 2]


@case(lambda n: strided(n, floats(n * n), floats(2)), ("LDG", 1))
def find_limits(values, limits):
    low, high = cuda.shared.array(BLOCK, float32), cuda.shared.array(BLOCK, float32)
    lane, least, greatest = cuda.threadIdx.x, float32(np.inf), float32(-np.inf)
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        least, greatest = min(least, values[i]), max(greatest, values[i])
    low[lane], high[lane] = least, greatest
    half = BLOCK // 2
    while half:
        cuda.syncthreads()
        if lane < half:
            low[lane], high[lane] = min(low[lane], low[lane + half]), max(high[lane], high[lane + half])
        half //= 2
    if lane == 0:
        cuda.atomic.min(limits, 0, low[0])
        cuda.atomic.max(limits, 1, high[0])


@case(lambda n: pixels(n, floats(n, n), np.array([0, 1], np.float32), np.zeros((n, n), np.uint8)))
def stretch(grey, limits, out):
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        out[y, x] = round(255 * (grey[y, x] - limits[0]) / (limits[1] - limits[0]))


@case(lambda n: each(n * n, floats(n * n), floats(n * n), floats(n * n)))
def hidden_layer(grey, by, out):
    i = cuda.grid(1)
    if i < out.size:
        x = grey[i] / float32(255) * by[i]
        up, down = math.exp(x), math.exp(-x)
        out[i] = (up - down) / (up + down)


@case(lambda n: each(n * 16, floats(n // 16, n * 16) * 255, np.zeros(n * 16, np.int32)), ("LDG", 1))
def bright_pixels(image, counts):
    x = cuda.grid(1)
    if x < image.shape[1]:
        count = 0
        for y in range(image.shape[0]):
            if image[y, x] > 200:
                count += 1
        counts[x] = count


@case(lambda n: each(n * 16, *floats(2, n // 32, n * 16, dtype=np.float64), np.zeros(n * 16)), ("LDG", 2))
def pearson(x, y, out):
    pair, n = cuda.grid(1), x.shape[0]
    if pair < out.size:
        sx = sy = sxx = syy = sxy = 0.0
        for k in range(n):
            a, b = x[k, pair], y[k, pair]
            sx, sy, sxx, syy, sxy = sx + a, sy + b, sxx + a * a, syy + b * b, sxy + a * b
        out[pair] = (n * sxy - sx * sy) / math.sqrt((n * sxx - sx * sx) * (n * syy - sy * sy))


@case(lambda n: pixels(n, floats(n, n), *floats(4, n), floats(n, n)))
def normalise(x, mean, variance, scale, bias, out):
    feature, row = cuda.grid(2)
    if row < x.shape[0] and feature < x.shape[1]:
        centred = x[row, feature] - mean[feature]
        out[row, feature] = scale[feature] * centred / math.sqrt(variance[feature] + float32(1e-5)) + bias[feature]


@case(lambda n: ((n // 64, n // 64), (TILE, TILE), *floats(3, n // 4, n // 4)), ("FFMA", TILE))
def tiled_product(a, b, c):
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


@case(lambda n: pixels(n // 4, *floats(3, n // 4, n // 4)), ("FFMA", 1))
def plain_product(a, b, c):
    column, row = cuda.grid(2)
    if row < c.shape[0] and column < c.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        c[row, column] = total


@case(lambda n: ((n // 32, n // 32), (32, 8), *floats(2, n, n)))
def transpose(a, out):
    tile = cuda.shared.array((32, 33), float32)
    x, y, left, top = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
    for down in range(0, 32, 8):
        tile[y + down, x] = a[top + y + down, left + x]
    cuda.syncthreads()
    for down in range(0, 32, 8):
        out[left + y + down, top + x] = tile[x, y + down]


@case(lambda n: strided(n, floats(n * n), np.zeros(1, np.float32)), ("LDG", 1))
def reduction(values, out):
    total = float32(0)
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        total += values[i]
    distance = 16
    while distance:
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, distance)
        distance //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(out, 0, total)


@case(lambda n: each(n * n, *floats(2, n * n)), ("STS", 1))
def scan(values, out):
    sums, lane, i = cuda.shared.array(BLOCK, float32), cuda.threadIdx.x, cuda.grid(1)
    sums[lane] = values[i]
    distance = 1
    while distance < cuda.blockDim.x:
        cuda.syncthreads()
        earlier = sums[lane - distance] if lane >= distance else float32(0)
        cuda.syncthreads()
        sums[lane] += earlier
        distance *= 2
    out[i] = sums[lane]


@case(lambda n: pixels(n, *floats(2, n, n)))
def stencil(x, out):
    j, i = cuda.grid(2)
    if 0 < i < x.shape[0] - 1 and 0 < j < x.shape[1] - 1:
        out[i, j] = float32(0.25) * (x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


@case(lambda n: strided(n, (floats(n * n) * 256).astype(np.uint8), np.zeros(256, np.int32)), ("LDG", 1))
def histogram(values, bins):
    own = cuda.shared.array(256, int32)
    own[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, cuda.threadIdx.x, own[cuda.threadIdx.x])


@case(lambda n: pixels(n // 2, 200, np.zeros((n // 2, n // 2), np.int32)), ("DSETP", 1))
def mandelbrot(limit, image):
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        c, z = complex(3.0 * x / image.shape[1] - 2, 2.0 * y / image.shape[0] - 1), 0j
        count = 0
        while count < limit and z.real * z.real + z.imag * z.imag <= 4:
            z, count = z * z + c, count + 1
        image[y, x] = count


@case(lambda n: each(n * 4, *floats(2, n * 4, 3)), ("MUFU.RSQ", 1))
def n_body(position, force):
    i = cuda.grid(1)
    if i < position.shape[0]:
        fx = fy = fz = float32(0)
        for j in range(position.shape[0]):
            dx, dy, dz = (
                position[j, 0] - position[i, 0],
                position[j, 1] - position[i, 1],
                position[j, 2] - position[i, 2],
            )
            square = dx * dx + dy * dy + dz * dz + float32(1e-3)
            pull = float32(1) / (square * math.sqrt(square))
            fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz

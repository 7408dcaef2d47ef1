"""Loop nests that are tiled, run in step or jumped through. Each gives CPython's bits, and says what was done."""

import numpy as np
import pytest

from oxjit import _native, float64, njit
from oxjit.experimental import jitclass

RNG = np.random.default_rng(0)


def smooth(x):
    y = x.copy()
    for t in range(1, x.shape[1]):
        y[:, t] = 0.8 * y[:, t - 1] + 0.2 * x[:, t]
    return y


def eliminate(pivot, x):
    pivot = pivot.copy()
    x = x.copy()
    for k in range(1, x.shape[2]):
        ratio = 1.0 / pivot[:, :, k - 1]
        pivot[:, :, k] -= ratio
        x[:, :, k] -= ratio * x[:, :, k - 1]
    return x


def product(a, b):
    c = np.zeros((len(a), b.shape[1]))
    for i in range(len(a)):
        for j in range(b.shape[1]):
            for k in range(len(b)):
                c[i, j] += a[i, k] * b[k, j]
    return c


def convolve(x, weights):
    out = np.zeros(len(x) - len(weights))
    for k in range(len(weights)):
        for i in range(len(out)):
            out[i] += weights[k] * x[i + k]
    return out


def blur(image, weights):
    out = np.empty(image.shape)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            for c in range(image.shape[2]):
                total = 0.0
                for k in range(len(weights)):
                    total += weights[k] * image[y, min(x + k, image.shape[1] - 1), c]
                out[y, x, c] = total
    return out


def checksum(message):
    crc = 0xFFFF
    for byte in message:
        crc ^= int(byte) << 8
        for _ in range(8):
            if crc & 0x8000:
                crc = (crc << 1 ^ 0x1021) & 0xFFFF
            else:
                crc = crc << 1 & 0xFFFF
    return crc


def congruential(steps):
    state = -5
    for _ in range(steps):
        state = (state * 1103515245 + 12345) % 2**31
    return state


def add_transpose(a, b):
    return a + b.T


def pixels(*shape):
    return RNG.integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("function", "args", "remark"),
    [
        (smooth, [RNG.random((150, 7))], "a few rows at a time"),
        (eliminate, [RNG.random((9, 20, 5)) + 4, RNG.random((9, 20, 5))], "a few rows at a time"),
        (eliminate, [RNG.random((1, 20, 5)) + 4, RNG.random((9, 20, 5))], "a few rows at a time"),
        (product, [RNG.random((11, 6)), RNG.random((6, 37))], "4 iterations run as one"),
        (convolve, [RNG.random(70), RNG.random(11)], "4 iterations run as one"),
        (blur, [pixels(3, 8, 3), RNG.random(4)], "3 iterations run as one"),
        (blur, [pixels(3, 8, 4), RNG.random(4)], "3 iterations run as one"),
        (checksum, [pixels(50)], "several steps at once"),
        (congruential, [100], "several steps at once"),
        (add_transpose, [RNG.random((1024, 75)), RNG.random((75, 1024))], "runs in blocks"),
    ],
)
def test_a_reordered_nest_gives_the_same_bits(function, args, remark):
    compiled = njit(function)
    assert np.array_equal(compiled(*args), function(*args))
    assert remark in str(compiled.explain(*args))


@jitclass([("x", float64), ("y", float64)])
class Point:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)


def test_objects_that_stay_in_a_function_are_never_made():
    @njit
    def walk(n):
        at = Point(0.0, 0.0)
        tally = Point(0.0, 0.0)
        for step in range(n):
            at = at + Point(1.0, step)
            tally.x += at.y
        return at.x, tally.x

    assert walk(4) == (4.0, 10.0)
    before = _native.statistics()[0]
    walk(1000)
    assert _native.statistics()[0] == before


def test_a_loop_over_member_arrays_is_vectorised():
    @jitclass([("x", float64[::1]), ("rate", float64)])
    class Decay:
        def __init__(self, x):
            self.x = x
            self.rate = 0.5

    @njit
    def step(decay):
        for i in range(len(decay.x)):
            decay.x[i] *= decay.rate

    values = np.arange(40.0)
    step(Decay(values))
    assert np.array_equal(values, np.arange(40.0) / 2)
    assert "elements at a time" in str(step.explain(Decay(values)))

"""Instances, 16-bit floats, other byte orders and special functions, in kernels and offloaded functions."""

from dataclasses import dataclass

import numpy as np
import pytest

from oxjit import TypingError, cuda, njit

X = np.arange(4.0)


@dataclass
class Scaled:
    factor: float
    values: np.ndarray

    def at(self, i):
        return self.factor * self.values[i]


@cuda.jit
def scale_twice(scaled, out):
    i = cuda.grid(1)
    out[i] = scaled.at(i)
    scaled.values[i] = Scaled(2.0, out).at(i)


def test_an_instance_brings_its_arrays_to_the_device_and_back():
    on_host, on_device, out = Scaled(3, X.copy()), Scaled(1.0, cuda.to_device(X)), np.zeros(4)
    scale_twice[1, 4](on_device, out)
    scale_twice[1, 4](on_host, out)
    assert np.array_equal([out, on_host.values, on_device.values.copy_to_host()], [3 * X, 6 * X, 2 * X])
    assert np.array_equal(njit(lambda s: s.factor * s.values, target="cuda")(Scaled(3.0, X)), 3 * X)


def test_a_store_to_an_arguments_field_is_refused():
    def reset(scaled):
        scaled.factor = 0.0

    for run in (cuda.jit(reset)[1, 1], njit(reset, target="cuda")):
        with pytest.raises(TypingError, match="assigns fields"):
            run(Scaled(3.0, X))


def test_a_big_endian_host_array_is_read():
    out = np.zeros(4)
    with pytest.raises(TypingError, match="read-only"):
        scale_twice[1, 4](Scaled(1.0, X.astype(">f8")), out)
    assert np.array_equal(njit(lambda x: 2 * x, target="cuda")(X.astype(">f4")), 2 * X)


@pytest.mark.parametrize(("package", "name"), [("numpy", "float16"), ("ml_dtypes", "bfloat16")])
def test_halves(package, name):
    half = getattr(pytest.importorskip(package), name)

    @cuda.jit
    def reverse(a):
        tile, i = cuda.shared.array(4, half), cuda.grid(1)
        tile[i] = a[i] * half(2)
        cuda.syncthreads()
        a[i] = tile[3 - i]

    a, ones = X.astype(half), np.ones((2, 3000), half)
    reverse[1, 4](a)
    total, ordered, product = njit(lambda a, m: (a.sum(), np.sort(a), m @ m.T), target="cuda")(a, ones)
    assert (a.tolist(), total, ordered.tolist()) == ([6, 4, 2, 0], 12, [0, 2, 4, 6])
    assert product.dtype == half and (product == half(3000)).all()


def test_special_functions():
    special = pytest.importorskip("scipy.special")

    def several(x):
        return special.erfinv(x), special.gammainc(2, x), special.j1(x), special.kv(1.5, x), special.ndtr(x)

    x = np.linspace(0.1, 0.9, 5)
    np.testing.assert_allclose(njit(several, target="cuda")(x), several(x), rtol=1e-12)

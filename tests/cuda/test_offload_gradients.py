"""Derivatives under `target="cuda"` are those of the CPU."""

import numpy as np
import pytest

from oxjit import cuda, grad, jvp, njit, prange, value_and_grad
from oxjit.errors import TypingError

rng = np.random.default_rng(0)
VECTOR, MATRIX = rng.random(40), rng.random((20, 18))


def neighbours(x):
    out = np.zeros(len(x))
    for i in prange(1, len(x) - 1):
        out[i] = np.sin(x[i - 1] * x[i + 1]) + x[i] * x[0]
    return (out * out).sum()


def pairs(x):
    total = 0.0
    for i in prange(len(x)):
        for j in range(len(x)):
            total += np.exp(-((x[i] - x[j]) ** 2))
    return total


def steps(u):
    for _ in range(30):
        u = u + 0.1 * np.sin(np.roll(u, 1) * u)
        u[1:-1] += 0.1 * np.sin(u[2:] * u[:-2])
    return u.sum()


def recurrences(rows):
    total = 0.0
    for i in prange(len(rows)):
        state = 0.0
        for j in range(rows.shape[1]):
            state = np.tanh(state + rows[i, j])
        total += state
    return total


def layer(x):
    hidden = np.tanh((x - x.mean(axis=0)) / x.std(axis=0) @ x.T)
    weights = np.exp(hidden - hidden.max(axis=1, keepdims=True))
    return ((weights / weights.sum(axis=1, keepdims=True)) ** 2).sum() + x.min()


def edges(image):
    image[1:] *= image[:-1]
    return np.sqrt((image[1:, :-1] - image[:-1, 1:]) ** 2 + 0.1).sum()


def rearranged(x):
    chosen = x[x > 0.5] ** 2
    return np.sin(np.cumsum(np.sort(x) * x[np.arange(len(x)) // 3])).sum() + chosen.sum()


def routines(a):
    return (np.abs(np.fft.fft(np.linalg.solve(a @ a.T + np.eye(len(a)), a[:, 0]))) ** 3).sum()


@pytest.mark.parametrize(
    ("function", "x"),
    [(f, VECTOR) for f in (neighbours, pairs, steps, rearranged)]
    + [(f, MATRIX) for f in (recurrences, layer, edges, routines)],
)
def test_gradients(function, x, monkeypatch):
    wanted = value_and_grad(function)(x)
    monkeypatch.setenv("OXJIT_SEGMENT_BYTES", "0")
    for got, want in zip(value_and_grad(njit(function, target="cuda"))(x), wanted, strict=True):
        np.testing.assert_allclose(got, want, 1e-8, 1e-10)


def test_a_whole_descent_stays_on_the_device():
    def descend(x):
        for _ in range(3):
            x = x - 0.1 * grad(neighbours)(x)
        return x, jvp(neighbours, (x,), (x,))[1]

    x, slope = njit(descend, target="cuda")(cuda.to_device(VECTOR))
    wanted = njit(descend)(VECTOR)
    np.testing.assert_allclose(x.copy_to_host(), wanted[0])
    assert slope == pytest.approx(wanted[1])


def test_forward_mode_from_python():
    offloaded = njit(pairs, target="cuda")
    assert jvp(offloaded, (VECTOR,), (VECTOR,)) == pytest.approx(jvp(pairs, (VECTOR,), (VECTOR,)))


def test_a_kernel_takes_the_slope_of_a_scalar_function():
    def wave(x):
        return np.sin(x) * x if x > 0.5 else x**3

    @cuda.jit
    def slopes(x, out):
        out[cuda.grid(1)] = grad(wave)(x[cuda.grid(1)])

    out = cuda.device_array(40)
    slopes[1, 40](cuda.to_device(VECTOR), out)
    np.testing.assert_allclose(out.copy_to_host(), list(map(grad(wave), VECTOR)))


def test_a_backward_pass_that_must_run_in_order_is_refused():
    with pytest.raises(TypingError, match="transfer-per-element"):
        grad(njit(lambda x: x.prod(), target="cuda"))(VECTOR)

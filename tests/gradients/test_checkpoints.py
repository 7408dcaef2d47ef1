"""A loop that runs again in segments must give the gradient that one tape gives."""

import subprocess
import sys

import numpy as np
import pytest

from oxjit import grad, jvp, value_and_grad


def swapped(x, steps):
    u, new = x.copy(), x.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            new[i] = u[i] + 0.1 * np.sin(u[i - 1] * u[i + 1])
        u, new = new, u
    return (u * u).sum()


def fresh(x, steps):
    u = x
    for t in range(steps):
        u = u + 0.1 * np.sin(np.roll(u, 1) * u + t) + 0.01 * x
    return (u * u).sum()


def in_place(x, steps):
    u, rate, energies = x.copy(), x[0], np.zeros(steps)
    for t in range(steps):
        u[1:-1] += 0.1 * np.sin(rate * u[2:] * u[:-2])
        rate, energies[t] = np.cos(rate), (u * u).sum()
    u *= u
    return energies.sum() + u.sum()


def leapfrog(x, steps):
    before = u = x * 1
    for _ in range(steps):
        before, u = u, 1.9 * u - before - 0.1 * np.sin(u)
    return (before * u).sum()


def until(x, steps):
    u, clock = x.copy(), 0.0
    while True:
        clock += 1 + 0.01 * u.max()
        if clock > steps:
            return u.sum() * clock
        u[0] = 0.5
        u = np.tanh(u[::-1]) + 0.3 * u


def substeps(x, steps):
    u, new, loss = x.copy(), np.zeros_like(x), 0.0
    for t in range(steps):
        for _ in range(t % 3):
            new[:] = np.cos(u) * x
            u, new = new, u
        if t == 37:
            break
        loss += u[t % len(u)] ** 2
    return loss


def aliased(x, steps):
    """The first name of an array still sees what the loop stores."""
    first, second = x.copy(), x * 2
    u, new = first, second
    for _ in range(steps):
        new[:] = np.sin(u) + 0.1 * first
        u, new = new, u
    return (first * second).sum()


def one_array_twice(x, steps):
    u = v = x.copy()
    for t in range(steps):
        u[:] = np.sin(u) + 0.2 * v
        if t == 9:
            u = u * 1.1
    return (u * v).sum()


def two_loops(x, steps):
    u, weights = x.copy(), np.cos(x)
    for _ in range(steps):
        u[:] = np.sin(u * weights + 0.5)
    weights += u
    for _ in range(steps):
        u = np.cos(u * weights)
    return u.sum()


def recurrent(x, steps):
    weights, state = np.outer(x, x[::-1]).astype(np.float64) / 9, x.reshape(1, -1) * 1
    for _ in range(steps):
        state = np.tanh(state @ weights + x)
    return state.sum()


def growing(x, steps):
    u, counts = x, np.zeros(2, np.int64)
    for t in range(steps):
        counts[t % 2] += 2**40 + t
        u = np.concatenate((np.sin(u), u[-1:] * (counts.sum() % 3)))
    return u.sum()


def drawn(x, steps):
    np.random.seed(1)
    u = x
    for _ in range(steps):
        u = np.sin(u * np.random.random() + x)
    return u.sum()


CHECKPOINTED = (
    swapped,
    fresh,
    in_place,
    leapfrog,
    until,
    substeps,
    aliased,
    one_array_twice,
    two_loops,
    recurrent,
    growing,
)
X = np.linspace(0.2, 1.3, 7)


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setenv("OXJIT_SEGMENT_BYTES", "0")


@pytest.mark.parametrize("function", [*CHECKPOINTED, drawn])
def test_segments_agree_with_forward_mode(function):
    gradient, direction = value_and_grad(function), np.cos(np.arange(7.0))
    for steps in (0, 1, 2, 11, 200):
        value, slopes = gradient(X, steps)
        wanted = jvp(lambda x, steps: function(x, steps), (X, steps), (direction, None))
        np.testing.assert_allclose((value, slopes @ direction), wanted, 1e-9, 1e-12)
    said = "it takes snapshots" if function in CHECKPOINTED else "cannot take snapshots, since it draws"
    assert said in " ".join(str(gradient.explain(X, 1)).split())


def test_an_array_that_is_returned_is_not_wound_back():
    def with_state(x):
        u = x.copy()
        for _ in range(100):
            u[:] = np.sin(u * u + x)
        return u.sum(), u

    np.testing.assert_allclose(grad(with_state, has_aux=True)(X)[1], with_state(X)[1])


def test_a_second_derivative():
    direction = np.cos(np.arange(7.0))
    exact = jvp(lambda x: grad(fresh)(x, 60), (X,), (direction,))[1]
    gradient = grad(fresh)
    np.testing.assert_allclose(
        exact, (gradient(X + 1e-7 * direction, 60) - gradient(X - 1e-7 * direction, 60)) / 2e-7, 1e-3
    )


def test_a_long_simulation_stays_small(monkeypatch):
    monkeypatch.setenv("OXJIT_SEGMENT_BYTES", str(2**20))
    program = """
import numpy as np, oxjit
def simulate(u, steps):
    for _ in range(steps):
        u = u + 0.01 * np.sin(u * u)
    return u.sum()
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024
gradient, start = oxjit.grad(simulate), np.ones((64, 64))
gradient(start, 1)
before = peak()
gradient(start, 10_000)
print(peak() - before)
"""
    # One tape would take 980 MB.
    assert float(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) < 30

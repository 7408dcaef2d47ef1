"""The IR's text loses nothing: with OXJIT_REPARSE=1 each pass gets the last one's output as read back from text."""

import math
import re

import numpy as np
import pytest

from oxjit import cuda, njit, prange
from samples import sample

A, M = sample(131), sample((37, 41))


def softmax(m):
    shifted = np.exp(m - m.max(axis=1).reshape(-1, 1))
    return shifted / shifted.sum(axis=1).reshape(-1, 1)


def histogram(a):
    counts = np.zeros(8, np.int32)
    for i in prange(len(a)):
        counts[int(abs(a[i])) % 8] += 1
    return counts


def smooth(m):
    out = np.full(m.shape, np.float32(math.nan))
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            out[i, j] = (m[i, j - 1] if j > 0 else -math.inf) + m[(i + 1) % len(m), j]
    return out


def spectrum(m):
    return (m.T[::-1, 1:] * 1j + 2).sum(), np.sort(m.ravel())[3], m.view(np.uint8)[0, 7]


def containers(a):
    seen, order = {}, []
    for x in a:
        key = f'{int(x)};\n"é\\'
        if key not in seen:
            order.append(key)
        seen[key] = x
    return len(order), seen[order[-1]]


def search(a):
    at = 0
    while True:
        try:
            if a[at] > 1e9:
                raise ValueError("too large", at)
        except IndexError:
            return at
        at += 7


def refuse(a):
    if a[0] < 1e9:
        raise ValueError(f"{a[0]:.3f} is not {len(a)}", a.size)


def overrun(a):
    return a[np.uint64(len(a))]


def renumbered(llvm):
    """Values and labels have the IR's numbers, which text does not keep."""

    def one(function):
        numbers = {}
        return re.sub(r"(?m)(%|^)([vr]\d+)\b", lambda name: f"n{numbers.setdefault(name[2], len(numbers))}", function)

    return [one(function) for function in llvm.split("define ")]


def outcome(compiled, argument):
    try:
        return repr(compiled(argument))
    except (ValueError, IndexError) as error:
        return repr(error), getattr(error, "__notes__", None)


def with_and_without_text(monkeypatch, observe):
    direct = observe()
    monkeypatch.setenv("OXJIT_REPARSE", "1")
    return direct, observe()


@pytest.mark.parametrize("options", [{}, {"parallel": True, "fastmath": True}], ids=["plain", "threads"])
@pytest.mark.parametrize(
    ("function", "argument"),
    [(softmax, M), (histogram, A), (smooth, M), (spectrum, M), (containers, A), (search, A), (refuse, A), (overrun, A)],
)
def test_a_function_compiles_to_the_same_code(monkeypatch, function, argument, options):
    def observe():
        compiled = njit(**options)(function)
        result = outcome(compiled, argument)
        return result, compiled._ir(argument), renumbered(compiled.inspect_llvm(compiled.signatures[0]))

    direct, through_text = with_and_without_text(monkeypatch, observe)
    assert through_text == direct


def block_sums(a, out):
    tile = cuda.shared.array(32, np.float64)
    tile[cuda.threadIdx.x] = math.sin(a[cuda.grid(1)])
    cuda.syncthreads()
    cuda.atomic.add(out, cuda.blockIdx.x, cuda.shfl_sync(-1, tile[31 - cuda.threadIdx.x], 0))


def test_a_kernel_compiles_to_the_same_code(monkeypatch):
    def observe():
        return renumbered(cuda.jit(block_sums).inspect_llvm("void(float64[:], float64[:])"))

    direct, through_text = with_and_without_text(monkeypatch, observe)
    assert through_text == direct

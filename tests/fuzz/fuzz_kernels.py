"""Random CUDA kernels that are free of races, and an interpreter that runs each of their threads as a generator."""

import random
from functools import partial
from types import SimpleNamespace

import numpy as np
from fuzz_tree import Node, Program, block

from oxjit import cuda

HELPERS = """
from oxjit import cuda

def blend(k, s):
    if k > s:
        return k - s
    return s // 2

def rounded(x):
    return np.floor(x * 4) % 512 / 4
"""
# Each variable is kept small, and each float a multiple of a quarter, so that all arithmetic is exact.
KERNEL = """def program(a, p, f, out, bins, n):
    t = cuda.threadIdx.x + cuda.blockDim.x * cuda.threadIdx.y
    size = cuda.blockDim.x * cuda.blockDim.y
    g = cuda.blockIdx.x * size + t
    tile, counts, own = {}
    k, s, x, i = int(p[g]), t, a[g], 0
    own[:] = 0
    counts[t] = 0
    {}
{}
{}
    out[g, 0], out[g, 1], f[g] = k, s + own[t % 4], x"""
MEMORY = Node(
    "memory",
    "cuda.shared.array(96, np.float64), cuda.shared.array(96, np.int32), cuda.local.array(4, np.int64)",
    reference="cuda.tile, cuda.counts, np.zeros(4, np.int64)",
)
BARRIER = Node("barrier", "cuda.syncthreads()", reference="yield 0")
LAUNCHES = [(1, 32, 1), (3, 16, 4), (2, 96, 1), (2, 8, 4)]  # blocks, and the two extents of each

# The letters in braces are the kinds of a form's parts.
LEAVES = {
    "i": ["k", "s", "t", "g", "i", "n", "3", "-7", "cuda.laneid", "cuda.threadIdx.y", "cuda.gridDim.x", "own[1]"],
    "f": ["x", "a[g]", "0.5", "-2.25", "float(k)"],
    "b": ["t < 5", "g % 3 == 0", "k > s", "x < 9"],
}
FORMS = {
    "i": [
        *(f"({{i}} {symbol} {{i}})" for symbol in "+-&|^"),
        *("({i} * {i} % 1009)", "({i} // (1 | {i}))", "({i} % (1 | {i}))", "({i} >> ({i} & 3))", "abs({i})"),
        *("min({i}, {i})", "blend({i}, {i})", "int({f})", "int(p[{i} % len(p)])", "own[{i} % 4]", "own.sum()"),
        "({i} if {b} else {i})",
    ],
    "f": ["({f} + {f})", "({f} - {i})", "rounded({f} * {f})", "max({f}, {f})", "a[{i} % len(a)]", "a[g : g + 3].sum()"],
    "b": ["{i} < {i}", "{f} >= {f}", "{i} & 1 == 0", "({b} and {b})", "({b} or not {b})"],
    # What a thread does by itself.
    "a": [
        *("k = {i} % 1009", "s = (s + {i}) % 1009", "x = rounded({f})", "own[{i} % 4] = {i} % 99", "out[g, 2] += {i}"),
        *("cuda.atomic.add(bins, {i} % 6, {i})", "cuda.atomic.max(bins, 6, {i})", "cuda.atomic.xor(bins, 7, {i})"),
    ],
    "nested a": [
        "if {b}:\n{A}",
        "if {b}:\n{A}\nelse:\n{A}",
        "for i in range({i} % 5):\n{A}\n    if {b}:\n        break",
        "for i in range(t, len(a), size):\n    if {b}:\n        continue\n{A}",
    ],
    # What all the threads of a block do together.
    "t": [
        "tile[t] = {f}\n{|}\nx = rounded(tile[{i} % size])\n{|}",
        "cuda.atomic.add(counts, {i} % size, {i} % 99)\n{|}\nk = int(counts[{i} % size]) % 1009\n{|}",
        ("s = cuda.syncthreads_count({b})", "s = sum((yield bool({b})))"),
        ("k = cuda.shfl_xor_sync(-1, {i}, 5) % 1009", "k = (yield {i})[t ^ 5] % 1009"),
        ("x = cuda.shfl_sync(-1, x, 9)", "x = (yield x)[t - t % 32 + 9]"),
        ("k = int(cuda.popc(cuda.ballot_sync(-1, {b})))", "k = sum((yield bool({b}))[t - t % 32 :][:32])"),
    ],
    "nested t": [
        "for i in range(n):\n{T}",
        "if cuda.blockIdx.x != 1:\n{T}",
        "for step in range(3):\n{T}\n    if step == n:\n        break",
    ],
}


def part(rng, kind, depth):
    if kind == "|":
        return BARRIER
    if kind in "AT":
        kinds = rng.choices("at" if kind == "T" else "a", k=rng.randint(1, 2 + depth))
        return block(part(rng, each, depth - 1) for each in kinds)
    if kind in LEAVES and (depth <= 0 or rng.random() < 0.3):
        return Node(kind, rng.choice(LEAVES[kind]))
    nests = kind not in LEAVES and depth > 0 and rng.random() < 0.4
    form = rng.choice(FORMS[f"nested {kind}" if nests else kind])
    text, reference = form if isinstance(form, tuple) else (form, form)
    kinds = [piece[0] for piece in text.split("{")[1:]]
    children = tuple(part(rng, each, depth if each in "AT" else depth - 1 if kind in LEAVES else 2) for each in kinds)
    for each in kinds:
        text, reference = (spelling.replace(f"{{{each}}}", "{}") for spelling in (text, reference))
    return Node(kind, text, children, reference)


class Atomic:
    """One thread runs at a time."""

    def __getattr__(self, name):
        def update(array, at, value):
            array[at] = {"add": np.add, "max": np.maximum, "xor": np.bitwise_xor}[name](array[at], value)

        return update


def interpret(kernel, launch, *args):
    """A thread yields a value wherever threads meet, and goes on with the values of all the block's threads."""
    blocks, width, height = launch
    for number in range(blocks):
        names = SimpleNamespace(tile=np.full(96, np.nan), counts=np.zeros(96, np.int32), atomic=Atomic())
        names.gridDim, names.blockIdx = SimpleNamespace(x=blocks), SimpleNamespace(x=number)
        names.blockDim = SimpleNamespace(x=width, y=height)
        kernel.__globals__["cuda"] = names
        threads, met = [kernel(*args) for _ in range(width * height)], None
        while met != []:
            sent, met = met, []
            for t, thread in enumerate(threads):
                names.threadIdx, names.laneid = SimpleNamespace(x=t % width, y=t // width), t % 32
                try:
                    met.append(thread.send(sent))
                except StopIteration:
                    pass
    return ()


class KernelProgram(Program):
    def sides(self):
        kernel = cuda.jit(self.function())
        return (
            partial(interpret, self.function(for_reference=True)),
            lambda launch, *args: kernel[launch[0], launch[1:]](*args) or (),
        )


def arguments(seed, trial, _):
    rng, launch = np.random.default_rng([seed, trial]), LAUNCHES[trial]
    count = np.prod(launch)
    return {
        "launch": launch,
        "a": rng.integers(-200, 200, count + 2) / 4,
        "p": rng.integers(-99, 99, 2 * count).astype(np.int16)[:: 1 + seed % 2],
        "f": np.zeros(count, np.float32),
        "out": np.zeros((count, 3), np.int64),
        "bins": np.zeros(8, np.int64),
        "n": trial,
    }


def generate(seed):
    rng = random.Random(seed)
    ending = Node("ending", "if {}:\n    return", (part(rng, "b", 1),))
    parts = (MEMORY, BARRIER, part(rng, "T", 3), block([ending, part(rng, "a", 1)]))
    return KernelProgram(Node("kernel", KERNEL, parts), HELPERS, False, partial(arguments, seed))

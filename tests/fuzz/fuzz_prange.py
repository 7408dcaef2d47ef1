"""Random `prange` loops, with and without dependences. Each must give the answer of the same loop run in order.

Floats hold small whole numbers, so that a sum is exact however it is grouped. Plain stores to places that the data
choose are on the user's word, so they go only to `out`, `runs` and `rows`, through indices that never collide.
"""

import random
from functools import partial

import fuzz_aliases
import numpy as np
from fuzz_grammar import Grammar, forms, words
from fuzz_tree import Node, Program, block, namespace

HELPERS = f"""{fuzz_aliases.HELPERS}
def exact(value):
    if value.dtype.kind == "f" and (abs(value) if value.ndim == 0 else abs(value).max()) > 2**30:
        raise Unspecified
    return value.copy() if value.ndim else value

@jitclass([("total", types.int64), ("data", types.int64[::1])])
class Tally:
    def __init__(self):
        self.total = 0
        self.data = np.zeros(32, np.int64)
"""
PARAMETERS = [*fuzz_aliases.PARAMETERS, *"order starts faulty out runs rows same tally rng".split()]
STARTS = fuzz_aliases.STARTS | {
    "scratch": "scratch = np.zeros($width, src.dtype)",
    "items": "items = list(src)",
    "slots": "slots = [src[:2].copy() for _ in range(size)]",
    "log": "log = [src[0]]",
    "table": "table = {0: src[0]}",
    "best": "best = src[2]",
    "where": "where = -1",
}
RESULTS = fuzz_aliases.RESULTS | {
    "scratch": "scratch",
    "items": "np.array(items)",
    "slots": "np.array([slot[0] for slot in slots])",
    "log": "np.array(log)",
    "table": "np.array(list(table.values()))",
    "best": "best",
    "where": "where",
}

#: The statements of a loop come from one or two of these, so that one dependence seldom hides another.
THEMES = {
    "own element": forms("$own = $stored; $own = $stored; $own += $stored; put($vector, i, $stored)"),
    "any element": fuzz_aliases.TABLES["simple"],
    "neighbour": [
        *forms("""
            $vector1[i] = $vector1[$near] + $stored; $vector[i] = $vector[$near] + 1; $vector[$near] = $stored
            $matrix1[$row2, i] += $matrix1[$row2, $near]; z[i, $row] = z[$near, $row] + 1
            items[i] = items[$near] + $stored; items[$near] += $stored
        """),
        "for j in range($short):\n    $matrix1[j, i] = $matrix1[j, $near] + 1",
        "if i % 2 == u % 2:\n    $vector1[i] = $vector1[i - 1] - $vector1[$near]",
        "for j in range(i % 2, r, 2):\n    z[i, j] = z[i - 1, j] - z[$near, j - 1]",
    ],
    "line": [
        ("$line = $line", "$line = exact($line)"),
        ("$line = $line + 1", "$line = exact($line + 1)"),
        ("$line += $line", "$line += exact($line)"),
        ("$own = $line.sum()", "$own = exact($line.sum())"),
    ],
    "accumulation": [
        *forms("""
            $shared += $stored; $shared += $stored; $shared -= $stored; $shared1 = max($shared1, $stored)
            $shared1 = $shared1 + $stored; $vector[cell[i] : cell[i] + 3] += $stored; $vector[i : i + 3] += $stored
            (a if cell[i] % 2 else b)[$bin] += $stored; $vector[faulty[i]] += $stored
        """),
        "for j in range($short):\n    $vector[$start + j] += $stored",
    ],
    "pairs": [
        "for k in range($partners):\n    t = src[k] - src[i]\n    $vector1[i] += t\n    $vector1[k] -= t",
        "for k in range($partners):\n    t = src[k] * src[i]\n    z[i, $row1] += t\n    z[k, $row1] -= t",
        "for k in range($partners):\n$PAIR",
    ],
    "scatter": [
        *forms("out[order[i]] = $stored; out[order[i]] += $stored; rows[order[i], 1:] = same[order[i], :-1]"),
        "for k in range(starts[i], starts[i + 1]):\n    runs[k] = $stored",
        "runs[starts[i] : starts[i + 1]] = $stored",
        "t = src[i]\nfor k in range(starts[i], starts[i + 1]):\n    t += runs[k]\n$own = t",
    ],
    "scratch": [
        "scratch[:3] = $line[:3]\n$own = $summary",
        "for j in range(3):\n    scratch[j] = src[i + j]\n$own = $summary",
        "scratch[cell[i] % 3] += 1\n$own = $summary",
        "scratch = src[i : i + 3].copy()\nscratch[0] += $stored\n$own = $summary",
    ],
    "variable": [
        *forms("s += $stored; s -= $stored; s = max(s, $stored); s = $stored - s; $own = s; t = $stored"),
        "t = $stored\nif t $beats best:\n    best, where = t, i",
        "if src[i] $beats best:\n    best = src[i]\n    where = i",
        "if $condition:\n    where = i",
    ],
    "object": [
        *forms("""
            tally.total += cell[i]; tally.total = i; tally.data[$bin] += 1; $own = tally.total; items[$bin] += $stored
            log.append($stored); table[cell[i]] = $stored; $own = rng.integers(0, 9); $own = np.floor(rng.random() * 9)
            slots[$near] = np.full(2, $stored); slots[i][0] += $stored; $own = slots[$near][0]
        """),
        "for j in range(3):\n    slots[i + j] = np.full(2, src[i])",
    ],
}
TABLES = fuzz_aliases.PLACES | {
    "stored": [("$value", "exact($value)"), ("$value", "exact($value)"), *forms("src[i]; src[i]; src[$at]; src[$at]")],
    "own": forms("$vector[i]; $vector[i]; $vector[i]; $matrix[$row, i]; z[i, $row]"),
    "near": forms("i - 1; i - 1; i + 1; i; i; i + d; i - d; -1 - i; n - i; i - size; i - 8"),
    "line": forms("z[i]; z[i]; z[$near]; $matrix[:, i]; $matrix[:, $near]; z[i, ::-1]; $vector[i : i + r]"),
    "start": forms("i; i; cell[i]; 2 * cell[i]; i // 2"),
    "bin": forms("cell[i]; cell[i]; cell[i] + j; 0; d; i % 3; -1 - cell[i]"),
    "shared": forms("$vector[$bin]; $vector[$bin]; $vector[$near]; $matrix[$row, $bin]; z[$bin, $row]"),
    "partners": forms("i + 1, n; i; max(i - 9, 0), i"),
    "pair": forms("$vector[k] -= $stored; $vector[i] += $stored; $vector[k] += $stored; s += $stored"),
    "width": forms("3; r"),
    "summary": forms("scratch[0] - scratch[2]; scratch.sum(); scratch.max(); np.sort(scratch)[1]"),
    "beats": forms("<; <; >; <=; >="),
    "statement": [
        *["$simple"] * 8,
        "if $condition:\n$SIMPLE",
        "for j in range($short):\n$SIMPLE",
        "for j in prange($short):\n$ELEMENT",
    ],
    "element": forms("z[i, j] = $stored; $matrix[j, i] += $stored; $vector[i] += $stored; $vector[j] += $stored"),
    "nest": ["for i in prange($long):\n$STATEMENT"],
}


def through_a_helper(rng, body):
    """A function that runs the statements, perhaps at the bottom of a recursion, and the statement that calls it."""
    names = ", ".join(["i", *(name for name in (*PARAMETERS, *STARTS) if name in words(body.source()))])
    recursion = f"    if depth:\n        step(depth - 1, {names})\n        return\n" if rng.random() < 0.6 else ""
    helper = Node("helper", f"@njit\ndef step(depth, {names}):\n{recursion}{{}}\n", (body,))
    return helper, Node("statement", f"step(d & 1, {names})")


def sized_arguments(seed, dtype, names, n, trial, is_compiled):
    rng = random.Random(seed * 8 + trial)
    made = fuzz_aliases.arrays(seed, dtype, names, n, trial > 0, rng)
    size = made["size"]
    values = fuzz_aliases.numbers(dtype)
    counts = fuzz_aliases.numbers("i8")[:size] % 2
    makers = {
        "order": lambda: np.random.default_rng(seed).permutation(size),
        "starts": lambda: counts.cumsum(),
        "faulty": lambda: np.where(np.arange(size) == (n - 1 if trial == 2 else -1), 9 * size, counts),
        "out": lambda: values[:size].copy(),
        "runs": lambda: values[:size].copy(),
        "rows": lambda: values[: size * 6].reshape(size, 6).copy(),
        "same": lambda: made["rows"] if trial else made["rows"] + 1,
        "tally": lambda: namespace(HELPERS, is_compiled)["Tally"](),
        "rng": lambda: np.random.default_rng(seed),
    }
    for name in names:
        if name in makers:
            made[name] = makers[name]()
    return {name: made[name] for name in names}


def generate(seed):
    rng = random.Random(seed)
    dtype = rng.choice(["f8", "i8"])
    themes = rng.sample(list(THEMES), rng.choice([1, 1, 1, 2]))
    tables = TABLES | {"simple": [form for theme in themes for form in THEMES[theme]]}
    if dtype == "i8" and rng.random() < 0.1:
        tables = fuzz_aliases.with_dtype_views(tables, dtype)
    grammar = Grammar(rng, tables, share=0.35)
    loop = grammar.grow("nest")
    helpers = []
    if rng.random() < 0.3:
        helper, call = through_a_helper(rng, loop.children[1])
        helpers.append(helper)
        loop = Node("nest", loop.text, (loop.children[0], block([call])))
    tree, names = grammar.function([loop], STARTS, RESULTS, PARAMETERS, helpers)
    sized = partial(sized_arguments, seed, dtype, names)
    sizes = (35, 34, 11) if "pairs" in themes else (70, 67, 19)

    def arguments(trial, is_compiled):
        return sized(sizes[trial], trial, is_compiled)

    long_arguments = partial(sized, trial=rng.choice([0, 1]))
    return Program(tree, HELPERS, True, arguments, 3, rng.choice([0, 0, 1, 2]), long_arguments)

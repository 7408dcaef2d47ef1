"""Times the compilation of long functions of several kinds, each in a fresh process with no cache.

usage: long_functions.py [--lines N,N] [--rounds N] [KIND ...]

A figure is the best wall time of a function's first call, on arrays so small that running it takes no time. Each
process has compiled one trivial function before.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

#: Gives statements of a few lines each, without end. They use the vectors `a` and `b`, and the floats `x` and `y`.
Statements = Callable[[random.Random], Iterator[str]]
KINDS: dict[str, Statements] = {}


def kind(statements: Statements) -> Statements:
    KINDS[statements.__name__] = statements
    return statements


def drawn(rng: random.Random, *templates: str) -> Iterator[str]:
    """Each statement has constants of its own, so that no two compile to the same code."""
    while True:
        for template in rng.sample(templates, len(templates)):
            yield template.format(c=round(rng.uniform(0.1, 0.9), 4), k=rng.randrange(1, 8))


@kind
def scalars(rng: random.Random) -> Iterator[str]:
    return drawn(
        rng,
        "x = x * {c} + y",
        "y = (y - a[{k}]) / (x * x + {c})",
        "x = math.sqrt(abs(x) + {c}) + b[{k}]",
        "y = math.exp(-{c} * y * y) + x",
        "a[{k}] = min(x, y) * {c}",
    )


@kind
def branches(rng: random.Random) -> Iterator[str]:
    return drawn(
        rng,
        "if x > {c}:\n    y += a[{k}]\nelse:\n    y -= x * {c}",
        "if y < {c} and b[{k}] > x:\n    x = y / 3\nelif x < 0:\n    x = -x + {c}",
        "if x > 1e9 + {c}:\n    return y",
        "x = x * {c} if a[{k}] > y else y + {c}",
    )


@kind
def loops(rng: random.Random) -> Iterator[str]:
    return drawn(
        rng,
        "for i in range(len(a)):\n    a[i] = a[i] * {c} + b[i]",
        "for i in range({k}, len(b)):\n    b[i] = b[i - {k}] * {c} + x",
        "x = {c}\nfor i in range(len(a)):\n    x += a[i] * b[i]",
        "for i in range(len(a)):\n    if a[i] > {c}:\n        y += b[i]",
        "n = {k}\nwhile n < len(a) and a[n] > x:\n    n += 2\ny += n",
    )


@kind
def arrays(rng: random.Random) -> Iterator[str]:
    return drawn(
        rng,
        "a = a * {c} + b",
        "b = np.where(a > {c}, b, a - x)",
        "x = (a * b).sum() * {c}",
        "a = np.sqrt(np.abs(a) + {c}) - y",
        "b = (b - b.mean()) * {c}",
        "y = a[{k}:].max() + {c}",
    )


@kind
def containers(rng: random.Random) -> Iterator[str]:
    yield "items = [x, y]\ntable = {0: x}"
    yield from drawn(
        rng,
        "items.append(x * {c})",
        "table[len(items) + {k}] = y + {c}",
        "x += table.get({k}, {c})",
        "y = items[-1] + items[0] * {c}",
        "if {k} in table:\n    x -= table[{k}] * {c}",
    )


def source(name: str, length: int) -> str:
    lines: list[str] = []
    statements = KINDS[name](random.Random(0))
    while len(lines) < length:
        lines += next(statements).splitlines()
    return "\n    ".join(["def long(a, b, x, y):", *lines, "return x + y + a[0] + b[0]"])


def first_call_seconds(name: str, length: int) -> float:
    from oxjit import njit

    njit(lambda a: a[0] + 1)(np.ones(1))  # start-up is measured apart
    names = {"np": np, "math": __import__("math")}
    exec(source(name, length), names)
    start = time.perf_counter()
    njit(names["long"])(np.linspace(0, 1, 16), np.linspace(1, 0, 16), 0.5, 0.25)
    return time.perf_counter() - start


def in_fresh_process(name: str, length: int) -> float:
    command = [sys.executable, __file__, "--child", name, str(length)]
    return float(subprocess.check_output(command, env=os.environ | {"OXJIT_DISABLE_CACHE": "1"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--lines", default="100,1000")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind {unknown.pop()!r}")
    lengths = [int(length) for length in options.lines.split(",")]
    print(f"{'seconds':12}" + "".join(f"{length:>7} lines" for length in lengths))
    for name in options.kinds or KINDS:
        best = [min(in_fresh_process(name, length) for _ in range(options.rounds)) for length in lengths]
        print(f"{name:12}" + "".join(f"{seconds:13.3f}" for seconds in best), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(first_call_seconds(sys.argv[2], int(sys.argv[3])))
    else:
        main()

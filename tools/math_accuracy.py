"""Measure the largest error of each function of oxjit-math, in ULP, against mpmath.

mpmath is too slow for millions of points, so a reference in wider hardware floats finds the worst ones, and
mpmath measures those and a random sample. That needs the 80-bit `long double` of x86, or better.
"""

from __future__ import annotations

import argparse
import functools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
FIXTURE = ROOT / "crates/oxjit-math/tests/reference_f64.txt"
BOUND = 2.0
KINDS: dict[str, Any] = {"f32": np.float32, "f64": np.float64}
MODES = ("fma", "plain")

Array = np.typing.NDArray[Any]


@functools.cache
def error_function_nodes(complement: bool) -> Array:
    """The function and its derivative at each multiple of 1/128 from -28 to 28."""
    nodes = [mp.mpf(i) / 128 for i in range(-28 * 128, 28 * 128 + 1)]
    function, sign = (mp.erfc, -2) if complement else (mp.erf, 2)
    rows = [(function(x), sign * mp.exp(-x * x) / mp.sqrt(mp.pi)) for x in nodes]
    return np.array([[np.longdouble(mp.nstr(value, 25)) for value in row] for row in rows])


def wide_error_function(x: Array, complement: bool) -> Array:
    """A Taylor series from the nearest node, whose terms follow the Hermite recurrence."""
    x = np.clip(x, -28, 28)
    index = np.rint(x * 128).astype(int)
    node = index / 128
    step = x - node
    value, slope = error_function_nodes(complement)[index + 28 * 128].T
    total, term, previous = np.zeros_like(x), np.ones_like(x), np.zeros_like(x)
    for k in range(1, 15):
        total += term / k
        term, previous = -2 * step * (node * term + step * previous) / k, term
    result: Array = value + slope * step * total
    return result


@dataclass(frozen=True)
class Subject:
    exact: Callable[..., Any]
    wide: Callable[..., Array]
    arity: int = 1


SUBJECTS = {
    "exp": Subject(mp.exp, np.exp),
    "exp2": Subject(lambda x: 2**x, np.exp2),
    "expm1": Subject(mp.expm1, np.expm1),
    "log": Subject(mp.log, np.log),
    "log2": Subject(lambda x: mp.log(x, 2), np.log2),
    "log10": Subject(mp.log10, np.log10),
    "log1p": Subject(mp.log1p, np.log1p),
    "sin": Subject(mp.sin, np.sin),
    "cos": Subject(mp.cos, np.cos),
    "tan": Subject(mp.tan, np.tan),
    "asin": Subject(mp.asin, np.arcsin),
    "acos": Subject(mp.acos, np.arccos),
    "atan": Subject(mp.atan, np.arctan),
    "atan2": Subject(mp.atan2, np.arctan2, arity=2),
    "sinh": Subject(mp.sinh, np.sinh),
    "cosh": Subject(mp.cosh, np.cosh),
    "tanh": Subject(mp.tanh, np.tanh),
    "asinh": Subject(mp.asinh, np.arcsinh),
    "acosh": Subject(mp.acosh, np.arccosh),
    "atanh": Subject(mp.atanh, np.arctanh),
    "pow": Subject(mp.power, np.power, arity=2),
    "cbrt": Subject(lambda x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt),
    "hypot": Subject(mp.hypot, np.hypot, arity=2),
    "erf": Subject(mp.erf, functools.partial(wide_error_function, complement=False)),
    "erfc": Subject(lambda x: mp.erfc(min(max(x, -99), 99)), functools.partial(wide_error_function, complement=True)),
}


def near_quarter_turns(dtype: Any) -> Array:
    """In every binade, the floats that continued fractions show to be nearest to multiples of pi/2."""
    info = np.finfo(dtype)
    found = []
    with mp.workprec(info.maxexp + 300):
        for exponent in range(-info.nmant, info.maxexp - info.nmant):
            rest = mp.frac(mp.ldexp(2 / mp.pi, exponent))
            previous, mantissa = 0, 1
            while mantissa < 2 ** (info.nmant + 1):
                whole = int(1 / rest)
                rest = 1 / rest - whole
                previous, mantissa = mantissa, whole * mantissa + previous
            found.append(previous * 2.0**exponent)
    return np.array(found)


def mixed_values(random: np.random.Generator, dtype: Any, count: int) -> Array:
    """Equal shares of every binade, of moderate magnitudes, of numbers near 1, and of intervals about zero."""
    info = np.finfo(dtype)
    share = -(-count // 8)
    overflow = info.maxexp * np.log(2)
    magnitudes = [
        2 ** random.uniform(info.minexp - info.nmant, info.maxexp - 1e-6, share),
        2 ** random.uniform(-12, 36, share),
        1 + random.choice([-1, 1], share) * 2 ** random.uniform(-info.nmant, 0, share),
        random.uniform(0, 1, share),
        random.uniform(0, 1.5, share),
        random.uniform(0, 4, share),
        random.uniform(0, 30, share),
        random.uniform(0, 1.6 * overflow, share),
    ]
    values: Array = random.permutation(np.concatenate(magnitudes))[:count] * random.choice([-1, 1], count)
    return values


def arguments_for(name: str, dtype: Any, count: int, seed: int) -> Array:
    """One row of arguments for each call, none of them zero or infinite."""
    random = np.random.default_rng(seed)
    columns = [mixed_values(random, dtype, count) for _ in range(SUBJECTS[name].arity)]
    half = count // 2
    if name in ("log", "log2", "log10", "acosh"):
        columns[0][count // 50 :] = abs(columns[0][count // 50 :])
    elif name in ("sin", "cos", "tan"):
        columns[0] = np.concatenate([columns[0], near_quarter_turns(dtype), np.arange(1, count // 50) * (np.pi / 2)])
    elif name in ("atan2", "hypot"):
        columns[1][:half] = columns[0][:half] * random.uniform(-4, 4, half)
    elif name == "pow":
        # Results of every size, then integer exponents.
        base = columns[0][:half] = abs(columns[0][:half].astype(dtype))
        columns[1][:half] = random.uniform(-1.06, 1.01, half) * np.finfo(dtype).maxexp / np.log2(base)
        columns[1][-count // 8 :] = np.rint(columns[1][-count // 8 :])
    return usable(np.stack(columns, axis=1), dtype)


def usable(rows: Array, dtype: Any) -> Array:
    rows = rows.astype(dtype).astype(np.float64)
    kept: Array = rows[(np.isfinite(rows) & (rows != 0)).all(axis=1)]
    return kept


def neighbours(rows: Array, dtype: Any, count: int, seed: int) -> Array:
    """Points within half a percent of the given ones."""
    random = np.random.default_rng(seed)
    return usable(random.choice(rows, count) * random.uniform(0.995, 1.005, (count, rows.shape[1])), dtype)


@functools.cache
def evaluator() -> str:
    command = ["cargo", "build", "--release", "-p", "oxjit-math", "--example", "evaluate", "--message-format=json"]
    messages = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return next(str(message["executable"]) for message in map(json.loads, messages) if message.get("executable"))


def evaluate(name: str, kind: str, mode: str, rows: Array) -> Array:
    run = subprocess.run([evaluator(), name, kind, mode], input=rows.tobytes(), check=True, stdout=subprocess.PIPE)
    return np.frombuffer(run.stdout)


def estimated_errors(results: Array, reference: Array, dtype: Any) -> Array:
    info = np.finfo(dtype)
    exponent = np.where(reference == 0, info.minexp, np.maximum(np.frexp(reference)[1] - 1, info.minexp))
    errors = np.ldexp(abs(results - reference), info.nmant - exponent)
    agree = np.where(np.isnan(reference), np.isnan(results), np.isinf(results) & (results == reference.astype(dtype)))
    return np.where(agree, 0, np.where(np.isnan(errors), np.inf, errors))


def error_in_ulp(result: float, exact: Any, dtype: Any) -> float:
    info = np.finfo(dtype)
    exponent = max(mp.frexp(exact)[1] - 1, info.minexp)
    return float(mp.ldexp(abs(result - exact), int(info.nmant - exponent)))


def worst_errors(name: str, kind: str, mode: str, rows: Array) -> list[tuple[float, list[float]]]:
    """The errors by mpmath of the 20 worst rows and of 200 others, with their arguments, largest first."""
    subject, dtype = SUBJECTS[name], KINDS[kind]
    reference = subject.wide(*rows.T.astype(np.float64 if kind == "f32" else np.longdouble))
    results = evaluate(name, kind, mode, rows)
    estimates = estimated_errors(results, reference, dtype)
    ordinary = np.isfinite(reference.astype(dtype)) & (reference != 0) & np.isfinite(results)
    measured = []
    for i in np.concatenate([np.argpartition(estimates, -20)[-20:], np.flatnonzero(ordinary)[:200]]):
        row = rows[i].tolist()
        error = error_in_ulp(results[i], subject.exact(*map(mp.mpf, row)), dtype) if ordinary[i] else estimates[i]
        measured.append((float(error), row))
    return sorted(measured, reverse=True)


def measure(name: str, kind: str, count: int, seed: int) -> Iterator[list[tuple[float, list[float]]]]:
    """For each mode, `worst_errors` over the whole range, and then over the surroundings of the worst points."""
    rows = arguments_for(name, KINDS[kind], count, seed)
    for mode in MODES:
        broad = worst_errors(name, kind, mode, rows)
        nearby = neighbours(np.array([row for _, row in broad[:20]]), KINDS[kind], count, seed)
        yield sorted(broad + worst_errors(name, kind, mode, nearby)[:3], reverse=True)


def fixture_lines(name: str, cases: list[list[float]]) -> Iterator[str]:
    """The name, the arguments, the nearest float64 to the result, and how many ULP the true result is above that."""
    for row in cases:
        exact = SUBJECTS[name].exact(*map(mp.mpf, row))
        nearest = float(exact)
        excess = error_in_ulp(nearest, exact, np.float64) * (1 if exact > nearest else -1)
        yield " ".join([name, *map(repr, row), repr(nearest), f"{excess:.3f}"]) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="function", help="the functions to measure (default: all)")
    parser.add_argument("--points", type=int, default=1_000_000, help="points in each of the two searches")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--where", action="store_true", help="show the arguments of each largest error")
    parser.add_argument("--write-fixture", action="store_true", help="keep float64 cases for the crate's tests")
    options = parser.parse_args()
    if unknown := set(options.names) - set(SUBJECTS):
        parser.error(f"unknown functions: {', '.join(sorted(unknown))}")
    if options.names and options.write_fixture:
        parser.error("the fixture needs every function")
    if np.finfo(np.longdouble).nmant < 63:
        parser.error("this platform's long double is too narrow to find the worst points")

    mp.mp.prec = 160
    np.seterr(all="ignore")
    print("| Function | float32 | float64 | float32, no FMA | float64, no FMA |\n|---|---|---|---|---|")
    largest, fixture = 0.0, list[str]()
    for name in options.names or SUBJECTS:
        single, single_plain = measure(name, "f32", options.points, options.seed)
        double, double_plain = measure(name, "f64", options.points, options.seed)
        worst = [measured[0] for measured in (single, double, single_plain, double_plain)]
        cells = [f"{error:.2f}" + (f" at {row}" if options.where else "") for error, row in worst]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        largest = max(largest, *(error for error, _ in worst))
        if options.write_fixture:
            fixture += fixture_lines(name, [row for _, row in double[:4] + double_plain[:4] + double[20::10]])
    if options.write_fixture:
        FIXTURE.write_text("".join(fixture))
    return int(largest > BOUND)


if __name__ == "__main__":
    sys.exit(main())

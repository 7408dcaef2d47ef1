"""Derive the constants of oxjit-math and write them to its `coefficients.rs`.

Each approximation is a weighted minimax fit, found by the Remez exchange. The weight turns an error of the
fit into the relative error of the finished function. Run with no arguments.
"""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

OUTPUT = Path(__file__).resolve().parent.parent / "crates/oxjit-math/src/coefficients.rs"
SINGLE, DOUBLE = 24, 53
GRID_POINTS = 700

Real = Any
Curve = Callable[[Real], Real]


@dataclass(frozen=True)
class Fit:
    """Minimise `weight * |N / D - target|` on an interval, where D starts with 1."""

    target: Curve
    weight: Curve
    start: Real
    stop: Real
    terms: int
    denominator_terms: int = 0
    # Points are spread evenly in x / (x + knee), for a target that flattens out.
    knee: float | None = None

    def grid(self) -> list[Real]:
        start, stop = mp.mpf(self.start), mp.mpf(self.stop)
        if self.knee:
            start, stop = start / (start + self.knee), stop / (stop + self.knee)
        angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
        points = [start + (stop - start) * (1 - mp.cos(angle)) / 2 for angle in angles]
        return [self.knee * t / (1 - t) for t in points] if self.knee else points

    def basis(self, x: Real, y: Real) -> list[Real]:
        """The derivatives of `N - y * D` by each coefficient."""
        return [x**k for k in range(self.terms)] + [-y * x ** (k + 1) for k in range(self.denominator_terms)]

    def denominator(self, coefficients: list[Real], x: Real) -> Real:
        return horner([1, *coefficients[self.terms :]], x)

    def value(self, coefficients: list[Real], x: Real) -> Real:
        return horner(coefficients[: self.terms], x) / self.denominator(coefficients, x)


def horner(coefficients: list[Real], x: Real) -> Real:
    total = mp.mpf(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def rounded(value: Real, bits: int, rounding: str = "n") -> Real:
    return mp.fadd(value, 0, prec=bits, rounding=rounding)


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The largest error of each run of one sign, trimmed at the ends to `count` of them."""
    peaks = [0]
    for index, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(index)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = index
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def round_in_turn(coefficients: list[Real], rows: list[list[Real]], order: list[int], bits: int) -> list[Real]:
    """Round one coefficient at a time, letting those not yet rounded make up for it by least squares."""
    result = list(coefficients)
    backwards = order[::-1]
    _, triangle = mp.qr(mp.matrix([[row[k] for k in backwards] for row in rows]))
    for i in reversed(range(len(order))):
        moved = sum(triangle[i, j] * (result[k] - coefficients[k]) for j, k in enumerate(backwards) if j > i)
        result[backwards[i]] = rounded(coefficients[backwards[i]] - moved / triangle[i, i], bits)
    return result


def minimax(fit: Fit, bits: int) -> tuple[list[Real], Real]:
    """The coefficients rounded to `bits` (the numerator's, then the denominator's), and their largest error."""
    samples = [(x, fit.target(x), fit.weight(x)) for x in fit.grid()]
    unknowns = fit.terms + fit.denominator_terms
    reference = [int((i + 0.7) * GRID_POINTS / (unknowns + 1.2)) for i in range(unknowns + 1)]
    coefficients = [mp.mpf(0)] * unknowns
    for _ in range(60):
        chosen = [samples[index] for index in reference]
        for _ in range(4 if fit.denominator_terms else 1):
            system = [
                [*fit.basis(x, y), (-1) ** i * fit.denominator(coefficients, x) / weight]
                for i, (x, y, weight) in enumerate(chosen)
            ]
            *coefficients, level = mp.lu_solve(system, [y for _, y, _ in chosen])
        errors = [weight * (fit.value(coefficients, x) - y) for x, y, weight in samples]
        if max(map(abs, errors)) < 1.01 * abs(level):
            break
        reference = alternating_peaks(errors, unknowns + 1)
    else:
        raise ArithmeticError(f"the exchange did not converge for {fit}")
    rows = [[b * weight / fit.denominator(coefficients, x) for b in fit.basis(x, y)] for x, y, weight in chosen]
    by_power = sorted(range(unknowns), key=lambda k: k if k < fit.terms else k - fit.terms + 1)
    coefficients = round_in_turn(coefficients, rows, by_power, bits)
    return coefficients, max(abs(weight * (fit.value(coefficients, x) - y)) for x, y, weight in samples)


def odd_series(function: Curve, stop: Real, terms: int) -> Fit:
    """`function(r) = r + r z P(z)` with `z = r**2`, for `|r| <= stop`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        mp.mpf(stop) ** 2,
        terms,
    )


def fits(bits: int) -> Iterator[tuple[str, str, Fit]]:
    """Each approximation's name, the identity that it serves, and its fit for one precision."""

    def pick(single: Any, double: Any) -> Any:
        return single if bits == SINGLE else double

    half_ln2 = mp.ln2 / 2 * 1.0001
    # The quotient by pi/2 is itself rounded, so a reduced angle can pass pi/4 a little.
    octant = mp.pi / 4 * pick(1.01, 1.00001)
    root = mp.sqrt

    def exp_tail(r: Real) -> Real:
        return (mp.expm1(r) - r) / r**2

    def log_series(stop: Real, terms: int) -> Fit:
        return Fit(lambda z: 2 * (mp.atanh(root(z)) / root(z) - 1) / z, lambda z: z / 2, 0, stop**2, terms)

    yield (
        "EXP",
        "exp(r) = 1 + r + r^2 P(r)",
        Fit(exp_tail, lambda r: r**2 / mp.exp(r), -half_ln2, half_ln2, pick(5, 10)),
    )
    yield (
        "EXPM1",
        "expm1(r) = r + r^2 P(r)",
        Fit(exp_tail, lambda r: r**2 / abs(mp.expm1(r)), -half_ln2, half_ln2, pick(5, 10)),
    )
    yield (
        "EXP2",
        "2^r = 1 + r P(r)",
        Fit(lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r, -0.5, 0.5, pick(6, 11)),
    )
    yield "SINH", "sinh(r) = r + r z P(z), z = r^2", odd_series(mp.sinh, half_ln2, pick(2, 5))
    yield (
        "COSH",
        "cosh(r) = 1 + z P(z), z = r^2",
        Fit(lambda z: (mp.cosh(root(z)) - 1) / z, lambda z: z, 0, half_ln2**2, pick(3, 5)),
    )
    yield "TANH", "tanh(r) = r + r z P(z), z = r^2", odd_series(mp.tanh, 0.6251, pick(5, 11))

    log_stop = (root(2) - 1) / (root(2) + 1) * 1.0001
    yield "LOG", "2 atanh(s) = 2 s + s z P(z), z = s^2", log_series(log_stop, pick(3, 7))
    yield "LOG1P", "The same as `LOG`, up to s = 1/5", log_series(mp.mpf(0.20001), pick(3, 8))
    yield (
        "POW_LOG",
        "2 atanh(s/2) = s + s^3 / 12 + s^5 P(z), z = s^2",
        Fit(
            lambda z: (2 * mp.atanh(root(z) / 2) / root(z) - 1 - z / 12) / z**2,
            lambda z: z**2,
            0,
            (2 * log_stop) ** 2,
            pick(2, 7),
        ),
    )

    yield "SIN", "sin(r) = r + r z P(z), z = r^2", odd_series(mp.sin, octant, pick(3, 6))
    yield (
        "COS",
        "cos(r) = 1 + z P(z), z = r^2",
        Fit(lambda z: (mp.cos(root(z)) - 1) / z, lambda z: z / mp.cos(root(z)), 0, octant**2, pick(4, 7)),
    )
    yield (
        "COT",
        "r cot(r) = 1 - z P(z), z = r^2",
        Fit(lambda z: (1 - root(z) * mp.cot(root(z))) / z, lambda z: z, 0, octant**2, pick(4, 9)),
    )
    yield "ASIN", "asin(r) = r + r z P(z), z = r^2", odd_series(mp.asin, 0.5, pick(5, 12))
    yield "ATAN", "atan(r) = r + r z P(z), z = r^2", odd_series(mp.atan, 0.5, pick(5, 12))

    yield (
        "ERF",
        "erf(a) = 1 - exp(-2a / sqrt(pi) - 2a^2 / pi - a^3 P(a) / Q(a))",
        Fit(
            lambda a: (-mp.log(mp.erfc(a)) - 2 * a / root(mp.pi) - 2 * a**2 / mp.pi) / a**3,
            # The floor keeps the exponent near enough for the result to reach 1 at the end of the interval.
            lambda a: a**3 * max(mp.erfc(a), mp.ldexp(1, 3 - bits)) / mp.erf(a),
            0,
            pick(4, 6),
            terms=pick(7, 7),
            denominator_terms=pick(0, 7),
        ),
    )

    yield (
        "ERF_EXPONENT",
        "log2(erfc(a)) = a P(a), roughly: the smaller the result, the rougher",
        Fit(lambda a: mp.log(mp.erfc(a), 2) / a, lambda a: a * mp.erfc(a) ** 0.2, 0, pick(4, 6), 3),
    )

    def scaled_erfc(a: Real) -> Real:
        return mp.erfc(a) * mp.exp(a**2)

    yield (
        "ERFC",
        "erfc(a) = exp(-a^2) / (1 + a (sqrt(pi) - P(a) / Q(a)))",
        Fit(
            lambda a: root(mp.pi) - (1 / scaled_erfc(a) - 1) / a,
            lambda a: a * scaled_erfc(a),
            0,
            pick(10.25, 27.5),
            terms=pick(4, 10),
            denominator_terms=pick(4, 10),
            knee=3,
        ),
    )
    yield (
        "CBRT",
        "cbrt(1 + f) = P(f), as a first guess",
        Fit(lambda f: mp.cbrt(1 + f), lambda f: 1 / mp.cbrt(1 + f), root(0.5) - 1, root(2) - 1, pick(3, 5)),
    )


def split(value: Real, *widths: int, rounding: str = "n") -> list[Real]:
    """Numbers of the given widths in bits that sum to `value`."""
    parts: list[Real] = []
    for width in widths:
        parts.append(rounded(value - sum(parts), width, rounding))
    return parts


def constants(bits: int) -> Iterator[tuple[str, str, list[Real]]]:
    # In float64 a product with any exponent must be exact even without FMA.
    short = min(bits, 42)
    yield "LN_2", "log(2) in two parts", split(mp.ln2, short, bits)
    yield "LOG10_2", "log10(2) in two parts", split(mp.log10(2), min(bits - 8, 42), bits)
    yield "LOG2_E", "log2(e) in two parts", split(1 / mp.ln2, bits, bits)
    yield "LOG10_E", "log10(e) in two parts", split(1 / mp.ln10, bits, bits)
    yield "TWELFTH", "1/12 in two parts", split(mp.mpf(1) / 12, bits, bits)
    yield "SQRT_PI", "sqrt(pi) in two parts", split(mp.sqrt(mp.pi), bits, bits)
    yield "ERF_LEAD", "2 / sqrt(pi) - 1 and 2 / pi", [rounded(2 / mp.sqrt(mp.pi) - 1, bits), rounded(2 / mp.pi, bits)]
    yield "HALF_PI", "pi/2 in two parts", split(mp.pi / 2, bits, bits)
    yield (
        "HALF_PI_POSITIVE",
        "pi/2 in three positive parts, so that reducing -0 gives -0",
        split(mp.pi / 2, bits, bits, bits, rounding="d"),
    )


def single_power_fits() -> Iterator[tuple[str, str, Fit]]:
    """The float32 `pow` works in float64, to about 30 bits."""
    stop = ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * 1.0001) ** 2
    yield (
        "SINGLE_POW_LOG2",
        "2 atanh(s) / log(2) = s P(z), z = s^2",
        Fit(lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2, lambda z: mp.ln2 / 2, 0, stop, 5),
    )
    yield "SINGLE_POW_EXP2", "2^r = P(r)", Fit(lambda r: 2**r, lambda r: 2**-r, -0.5, 0.5, 7)


def array(values: list[Real]) -> str:
    return "&[" + ", ".join(repr(float(value)) for value in values) + "]"


def declaration(name: str, comment: str, single: list[Real], double: list[Real]) -> str:
    value = f"PerKind {{ single: {array(single)}, double: {array(double)} }}"
    return f"/// {comment}.\npub const {name}: PerKind = {value};\n"


def declarations() -> Iterator[str]:
    for (name, comment, single), (_, _, double) in zip(constants(SINGLE), constants(DOUBLE), strict=True):
        yield declaration(name, comment, single, double)
    for (name, comment, narrow), (_, _, wide) in zip(fits(SINGLE), fits(DOUBLE), strict=True):
        single, single_error = minimax(narrow, SINGLE)
        double, double_error = minimax(wide, DOUBLE)
        errors = f"2^{float(mp.log(single_error, 2)):.1f} and 2^{float(mp.log(double_error, 2)):.1f}"
        yield declaration(name, f"{comment}. Weighted errors {errors}", single[: narrow.terms], double[: wide.terms])
        if wide.denominator_terms:
            below = [1, *single[narrow.terms :]], [1, *double[wide.terms :]]
            yield declaration(f"{name}_DENOMINATOR", f"Q of `{name}`", *below)
    for name, comment, fit in single_power_fits():
        values, error = minimax(fit, DOUBLE)
        comment += f". Weighted error 2^{float(mp.log(error, 2)):.1f}"
        yield f"/// {comment}.\npub const {name}: &[f64] = {array(values)};\n"
    words = 20
    with mp.workprec(64 * words + 64):
        digits = int(mp.ldexp(2 / mp.pi, 64 * (words - 1)))
    table = ", ".join(f"{digits >> 64 * i & (2**64 - 1):#018x}" for i in reversed(range(words)))
    comment = "The bits of 2/pi, with the binary point after the first word"
    yield f"/// {comment}.\npub const TWO_OVER_PI: &[u64] = &[{table}];\n"


def main() -> None:
    mp.mp.prec = 400
    header = (
        "//! Written by `tools/math_coefficients.py`: edit that, not this. Polynomials start at the constant term.\n"
        "#![allow(clippy::approx_constant, clippy::excessive_precision)]\n\n"
        "use crate::number::PerKind;\n"
    )
    OUTPUT.write_text("\n".join([header, *declarations()]))
    subprocess.run(["rustfmt", "--edition", "2024", str(OUTPUT)], check=True)


if __name__ == "__main__":
    main()

"""Writes the coefficients of the special functions: `python tools/fit_special.py`. Needs mpmath.

Each polynomial is the shortest truncation of a Chebyshev interpolant on [-1, 1] that is within `TOLERANCE` of its
function, in powers of its variable from the lowest up.
"""

import textwrap
from collections.abc import Callable
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
OUTPUT = Path(__file__).resolve().parents[1] / "python/oxjit/lib/scipy/_coefficients.py"
NODES, TOLERANCE = 72, mp.mpf("3e-17")
Function = Callable[[mp.mpf], mp.mpf]


def fitted(function: Function) -> list[mp.mpf]:
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    values = [function(mp.cos(angle)) for angle in angles]
    terms = [2 * mp.fdot(values, [mp.cos(n * angle) for angle in angles]) / NODES for n in range(NODES)]
    terms[0] /= 2
    while abs(terms[-1]) < TOLERANCE * max(map(abs, values)) / 4:
        terms.pop()
    assert len(terms) < NODES - 8
    powers, earlier, basis = [mp.mpf(0)] * len(terms), [0, 1], [1]
    for term in terms:
        powers = [own + term * new for own, new in zip(powers, basis + [0] * len(terms), strict=False)]
        earlier, basis = basis, [2 * a - b for a, b in zip([0, *basis], [*earlier, 0, 0], strict=False)]
    return powers


def between(low: float, high: float, function: Function) -> list[mp.mpf]:
    return fitted(lambda t: function(low + (mp.mpf(high) - low) * (t + 1) / 2))


def beyond(start: float, pole: float, function: Function) -> list[mp.mpf]:
    """From `start` to infinity, in `2 * (start + pole) / (x + pole) - 1`."""
    return fitted(lambda t: function(2 * (start + pole) / (t + 1) - pole))


def inverse_ratio(w: mp.mpf) -> mp.mpf:
    """`erfinv(x) / x`, where `w = -log(1 - x**2)`."""
    x = mp.sqrt(-mp.expm1(-w))
    logarithm = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - logarithm, mp.sqrt(w)) / x


def hankel(order: int, part: str) -> list[mp.mpf]:
    """The slowly varying factors of J and Y beyond 8, in `64 / x**2`. The imaginary one is multiplied by x."""

    def factor(u: mp.mpf) -> mp.mpf:
        x = 8 / mp.sqrt(u)
        whole = mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj(mp.pi * (2 * order + 1) / 4 - x)
        return whole.real if part == "real" else whole.imag * x

    return between(0, 1, factor)


def near_origin(function: Function) -> list[mp.mpf]:
    return between(0, 64, lambda square: function(mp.sqrt(square)))


def with_logarithm(function: Function, first: list[mp.mpf], count: int) -> tuple[list[mp.mpf], list[mp.mpf]]:
    """`P(m) - log(m) * Q(m)` on (0, 1], by least squares. `first` has the constant terms."""
    points = [(1 + mp.cos(mp.pi * (k + 0.5) / NODES)) / 2 for k in range(NODES)]
    rows = [[m**n * factor for factor in (1, -mp.log(m)) for n in range(1, count)] for m in points]
    rest = [function(m) - first[0] + mp.log(m) * first[1] for m in points]
    with mp.workdps(150):
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(rest))[0])
    return [first[0], *solution[: count - 1]], [first[1], *solution[count - 1 :]]


def uniform_expansion(count: int, length: int) -> list[list[mp.mpf]]:
    """The Taylor series in eta of the terms of Temme's expansion of the incomplete gamma function (DLMF 8.12)."""
    size = length + 2 * count + 2
    # Of lambda - 1, which satisfies u * u' = eta * (1 + u).
    u = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, size + 2):
        u.append((u[n - 1] - sum(u[k] * (n + 1 - k) * u[n + 1 - k] for k in range(2, n))) / (n + 1))
    reciprocal = [mp.mpf(1)]
    for n in range(1, size + 1):
        reciprocal.append(-sum(u[k + 1] * reciprocal[n - k] for k in range(1, n + 1)))
    terms = [reciprocal[1:]]
    while len(terms) < count:
        last = terms[-1]
        terms.append([(n + 2) * last[n + 2] - last[1] * terms[0][n] for n in range(len(last) - 2)])
    return [term[: length - 2 * order] for order, term in enumerate(terms)]


def tables() -> dict[str, object]:
    root = mp.findroot(mp.digamma, 1.46)
    elliptic_k = with_logarithm(lambda m: mp.ellipk(1 - m), [mp.log(4), mp.mpf(0.5)], 12)
    elliptic_e = with_logarithm(lambda m: mp.ellipe(1 - m), [mp.mpf(1), mp.mpf(0)], 12)
    return {
        "ERFCX": beyond(0, 4, lambda x: (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)),
        "ERFINV_CENTRE": between(0, 6.25, inverse_ratio),
        "ERFINV_SHOULDER": between(2.5, 4.5, lambda root: inverse_ratio(root**2) / root),
        "ERFINV_TAIL": between(3, 6.75, lambda u: inverse_ratio(mp.exp(u)) / mp.exp(u / 2)),
        "DIGAMMA_ROOT": [mp.mpf(float(root)), root - float(root)],
        "DIGAMMA": between(1, 2, lambda x: mp.digamma(x) / (x - root)),
        "LOG_FACTORIAL": between(0, 1, lambda a: mp.loggamma(1 + a) / (a * (a - 1))),
        "BERNOULLI": [mp.bernoulli(2 * k) for k in range(1, 13)],
        "UNIFORM_EXPANSION": uniform_expansion(8, 19),
        "GAMMA_ODD": between(0, 0.25, lambda s: (mp.rgamma(1 - (v := mp.sqrt(s))) - mp.rgamma(1 + v)) / (2 * v)),
        "GAMMA_EVEN": between(0, 0.25, lambda s: (mp.rgamma(1 - (v := mp.sqrt(s))) + mp.rgamma(1 + v)) / 2),
        "I_FAR": [beyond(8, 0, lambda x, n=n: mp.besseli(n, x) * mp.exp(-x) * mp.sqrt(x)) for n in (0, 1)],
        "K_FAR": [beyond(1, 3, lambda x, n=n: mp.besselk(n, x) * mp.exp(x) * mp.sqrt(x)) for n in (0, 1)],
        "J_NEAR": [near_origin(lambda x, n=n: mp.besselj(n, x) / x**n) for n in (0, 1)],
        "Y_NEAR": [
            near_origin(lambda x, n=n: (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n)
            for n in (0, 1)
        ],
        "HANKEL_REAL": [hankel(n, "real") for n in (0, 1)],
        "HANKEL_IMAGINARY": [hankel(n, "imaginary") for n in (0, 1)],
        "EXP1_FAR": beyond(1, 5, lambda x: mp.e1(x) * mp.exp(x) * x),
        "ELLIPTIC_K": elliptic_k,
        "ELLIPTIC_E": elliptic_e,
    }


def plain(value: object) -> object:
    return tuple(map(plain, value)) if isinstance(value, (list, tuple)) else float(value)  # type: ignore[arg-type]


def main() -> None:
    lines = ['"""Written by tools/fit_special.py, which says what each is."""', "", "# fmt: off"]
    for name, table in tables().items():
        wrapped = textwrap.fill(
            repr(plain(table))[1:-1], 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
        )
        lines += [f"{name} = (", wrapped, ")"]
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()

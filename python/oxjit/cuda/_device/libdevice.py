"""The functions that `cuda.libdevice` offers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.primitives import bitcast
from oxjit.cuda._device import intrinsics
from oxjit.lib._shapes import mapped


def _round(x):
    """Halves go away from zero."""
    whole = np.trunc(x)
    return whole + np.copysign(1, x) if np.abs(x - whole) >= 0.5 else whole


def _sinpi(x):
    nearest = np.rint(x)
    return np.sin(np.pi * np.float64(x - nearest)) * (1 if nearest % 2 == 0 else -1)


def _cospi(x):
    return _sinpi(0.5 - np.abs(np.fmod(np.float64(x), 2.0)))


_REAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in "cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmax fmin".split()},
    **{name: getattr(np, name) for name in "fmod hypot log log10 log1p log2 nextafter rint sin sinh sqrt".split()},
    **{name: getattr(np, name) for name in "tan tanh trunc".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "cos cosh sin sinh tan tan2 tanh".split()},
    **{"erf": math.erf, "erfc": math.erfc, "lgamma": math.lgamma, "tgamma": math.gamma, "pow": np.power},
    **{"nearbyint": np.rint, "round": _round, "sinpi": _sinpi, "cospi": _cospi, "fma": intrinsics.fma},
    "exp10": lambda x: np.power(10.0, np.float64(x)),
    "fdim": lambda x, y: 0.0 if x <= y else x - y,
    "normcdf": lambda x: 0.5 * math.erfc(-np.float64(x) * math.sqrt(0.5)),
    "rcbrt": lambda x: np.reciprocal(np.cbrt(x)),
    "rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
}


def _typed(body: Callable[..., Any], operand: Any, result: Any) -> Callable[..., Any]:
    return lambda *args: result(body(*mapped(operand, args)))


def _pair(first: Callable[..., Any], second: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: (first(x), second(x))


def _of_one_precision(real: Any, suffix: str) -> dict[str, Callable[..., Any]]:
    own = {name: _typed(body, real, real) for name, body in _REAL.items()}
    own |= {f"sincos{pi}": _pair(own[f"sin{pi}"], own[f"cos{pi}"]) for pi in ("", "pi")}
    own["ldexp"] = own["scalbn"] = lambda x, n: real(math.ldexp(real(x), n))
    own["powi"] = lambda x, n: real(np.power(real(x), real(n)))
    own["frexp"] = lambda x: (real(math.frexp(real(x))[0]), np.int32(math.frexp(real(x))[1]))
    own["modf"] = lambda x: mapped(real, math.modf(real(x)))
    functions = {name + suffix: function for name, function in own.items()}
    for name, test in (("isnan", np.isnan), ("isinf", np.isinf), ("signbit", np.signbit)):
        functions[name + (suffix or "d")] = _typed(test, real, np.int32)
    functions["finitef" if suffix else "isfinited"] = _typed(np.isfinite, real, np.int32)
    return functions


def _of_one_width(signed: Any, unsigned: Any, ll: str) -> dict[str, Callable[..., Any]]:
    return {
        **{f"{name}{ll}": _typed(getattr(intrinsics, name), unsigned, np.int32) for name in ("clz", "ffs", "popc")},
        **{f"{ll}{each.__name__}": _typed(each, signed, signed) for each in (abs, max, min)},
        **{f"u{ll}{each.__name__}": _typed(each, unsigned, unsigned) for each in (max, min)},
        f"brev{ll}": _typed(intrinsics.brev, unsigned, signed),
    }


def _reinterpreting(source: Any, target: Any) -> Callable[..., Any]:
    return lambda x: bitcast(source(x), target)


FUNCTIONS = _of_one_precision(np.float64, "") | _of_one_precision(np.float32, "f")
FUNCTIONS |= _of_one_width(np.int32, np.uint32, "") | _of_one_width(np.int64, np.uint64, "ll")
FUNCTIONS |= {
    f"fast_{name}f": FUNCTIONS[f"{name}f"] for name in "cos exp exp10 log log10 log2 pow sin sincos tan".split()
}
FUNCTIONS |= {
    "double_as_longlong": _reinterpreting(np.float64, np.int64),
    "longlong_as_double": _reinterpreting(np.int64, np.float64),
    "float_as_int": _reinterpreting(np.float32, np.int32),
    "int_as_float": _reinterpreting(np.int32, np.float32),
    "fast_fdividef": _typed(np.divide, np.float32, np.float32),
    "saturatef": _typed(lambda x: np.fmin(np.fmax(x, 0), 1), np.float32, np.float32),
    "mulhi": _typed(lambda x, y: np.int64(x) * np.int64(y) >> 32, np.int32, np.int32),
    "umulhi": _typed(lambda x, y: np.uint64(x) * np.uint64(y) >> np.uint64(32), np.uint32, np.uint32),
}

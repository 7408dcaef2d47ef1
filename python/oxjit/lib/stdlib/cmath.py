"""The `cmath` module. As in `math`, nothing raises: the result has a NaN or an infinity instead."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.primitives import refuse
from oxjit.lib import _complex
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


def _as_complex(z):
    if kind_of(z) != "scalar":
        refuse("the `cmath` module takes numbers", "use NumPy's function for an array", z)
    return complex(z)


def _of_one(function: Callable[..., Any]) -> Callable[..., Any]:
    def body(z):
        result = function(_as_complex(z))
        return np.complex64(result) if z.dtype == np.complex64 else result

    return body


implements(cmath.sqrt)(_of_one(_complex.sqrt))
implements(cmath.exp)(_of_one(_complex.exp))
implements(cmath.log)(_of_one(_complex.log))
implements(cmath.log10)(_of_one(_complex.log10))
implements(cmath.sin)(_of_one(_complex.sin))
implements(cmath.cos)(_of_one(_complex.cos))
implements(cmath.tan)(_of_one(_complex.tan))
implements(cmath.asin)(_of_one(_complex.asin))
implements(cmath.acos)(_of_one(_complex.acos))
implements(cmath.atan)(_of_one(_complex.atan))
implements(cmath.sinh)(_of_one(_complex.sinh))
implements(cmath.cosh)(_of_one(_complex.cosh))
implements(cmath.tanh)(_of_one(_complex.tanh))
implements(cmath.asinh)(_of_one(_complex.asinh))
implements(cmath.acosh)(_of_one(_complex.acosh))
implements(cmath.atanh)(_of_one(_complex.atanh))


@implements(cmath.log)
def log_to_base(z, base):
    return cmath.log(z) / cmath.log(base)


@implements(cmath.phase)
def phase(z):
    z = _as_complex(z)
    return math.atan2(z.imag, z.real)


@implements(cmath.polar)
def polar(z):
    return abs(_as_complex(z)), phase(z)


@implements(cmath.rect)
def rect(r, phi):
    if phi == 0:
        return complex(float(r), phi * math.copysign(1.0, r))
    if not math.isfinite(phi) and (r == 0 or math.isinf(r)):
        return 0j if r == 0 else complex(math.inf, math.nan)
    return complex(r * math.cos(float(phi)), r * math.sin(float(phi)))


@implements(cmath.isnan)
def isnan(z):
    z = _as_complex(z)
    return math.isnan(z.real) | math.isnan(z.imag)


@implements(cmath.isinf)
def isinf(z):
    z = _as_complex(z)
    return math.isinf(z.real) | math.isinf(z.imag)


@implements(cmath.isfinite)
def isfinite(z):
    z = _as_complex(z)
    return math.isfinite(z.real) & math.isfinite(z.imag)


@implements(cmath.isclose, math.isclose)
def isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0):
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if a == b:
        return True
    if isinf(a) or isinf(b):
        return False
    a, b = a * 1.0, b * 1.0
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))

"""The `math` module. A float32 stays a float32, and nothing raises: the result is NaN or infinity instead."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.primitives import apply, refuse
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements


def as_float(x):
    if kind_of(x) == "array" and x.ndim == 0:
        return as_float(x[()])
    if kind_of(x) != "scalar" or x.dtype.kind == "c":
        refuse("the `math` module takes real numbers", "use NumPy's function for an array, or `cmath`'s", x)
    return x if x.dtype == np.float32 else float(x)


def as_floats(x, y):
    x, y = as_float(x), as_float(y)
    return (x, y) if x.dtype == y.dtype else (float(x), float(y))


def _of_one(name: str) -> Callable[..., Any]:
    return lambda x: apply(name, as_float(x))


def _of_two(name: str) -> Callable[..., Any]:
    return lambda x, y: apply(name, *as_floats(x, y))


def _to_integer(name: str) -> Callable[..., Any]:
    def body(x):
        if kind_of(x) == "scalar" and x.dtype.kind in "biu":
            return x if x.dtype == np.uint64 else int(x)
        return int(apply(name, as_float(x)))

    return body


implements(math.sqrt)(_of_one("sqrt"))
implements(math.cbrt)(_of_one("cbrt"))
implements(math.exp)(_of_one("exp"))
implements(math.exp2)(_of_one("exp2"))
implements(math.expm1)(_of_one("expm1"))
implements(math.log2)(_of_one("log2"))
implements(math.log10)(_of_one("log10"))
implements(math.log1p)(_of_one("log1p"))
implements(math.sin)(_of_one("sin"))
implements(math.cos)(_of_one("cos"))
implements(math.tan)(_of_one("tan"))
implements(math.asin)(_of_one("asin"))
implements(math.acos)(_of_one("acos"))
implements(math.atan)(_of_one("atan"))
implements(math.sinh)(_of_one("sinh"))
implements(math.cosh)(_of_one("cosh"))
implements(math.tanh)(_of_one("tanh"))
implements(math.asinh)(_of_one("asinh"))
implements(math.acosh)(_of_one("acosh"))
implements(math.atanh)(_of_one("atanh"))
implements(math.erf)(_of_one("erf"))
implements(math.erfc)(_of_one("erfc"))
implements(math.gamma)(_of_one("gamma"))
implements(math.lgamma)(_of_one("lgamma"))
implements(math.atan2)(_of_two("atan2"))
implements(math.hypot)(_of_two("hypot"))
implements(math.copysign)(_of_two("copysign"))
implements(math.fmod)(_of_two("fmod"))
implements(math.nextafter)(_of_two("nextafter"))
implements(math.floor)(_to_integer("floor"))
implements(math.ceil)(_to_integer("ceil"))
implements(math.trunc)(_to_integer("trunc"))


@implements(math.log)
def log(x, base=None):
    return apply("log", as_float(x)) if base is None else log(x) / log(base)


@implements(math.pow)
def power(x, y):
    return as_float(x) ** y if kind_of(y) == "scalar" and y.dtype.kind in "biu" else apply("pow", *as_floats(x, y))


@implements(math.fabs)
def fabs(x):
    return apply("abs", as_float(x))


@implements(math.isnan)
def isnan(x):
    x = as_float(x)
    return bool(x != x)


@implements(math.isinf)
def isinf(x):
    return bool(fabs(x) == math.inf)


@implements(math.isfinite)
def isfinite(x):
    return bool(fabs(x) < math.inf)


@implements(math.radians)
def radians(x):
    return apply("mul", as_float(x), math.pi / 180)


@implements(math.degrees)
def degrees(x):
    return apply("mul", as_float(x), 180 / math.pi)

"""The `math` module. A float32 stays a float32, and nothing raises: the result is NaN or infinity instead."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._primitives import apply, refuse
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


for _name in (
    "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfc gamma lgamma"
).split():
    implements(getattr(math, _name))(_of_one(_name))
for _name in ("atan2", "hypot", "copysign", "fmod", "nextafter"):
    implements(getattr(math, _name))(_of_two(_name))
for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(_to_integer(_name))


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

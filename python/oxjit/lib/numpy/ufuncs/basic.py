"""NumPy's everyday ufuncs: the operators, the elementary functions and the tests on floats."""

from typing import Any

import numpy as np

from oxjit._primitives import apply, bitcast, constant, select
from oxjit.lib._arguments import inexact
from oxjit.lib.numpy.ufuncs._elementwise import Kernel, both_floats, elementwise, make_complex, real_float, strong


def _operator(name: str) -> Kernel:
    return lambda a, b: apply(name, a, b)


_ufunc: np.ufunc
for _ufunc, _name in (
    (np.add, "add"),
    (np.subtract, "sub"),
    (np.multiply, "mul"),
    (np.divide, "truediv"),
    (np.floor_divide, "floordiv"),
    (np.remainder, "mod"),
    (np.power, "pow"),
    (np.left_shift, "lshift"),
    (np.right_shift, "rshift"),
    (np.bitwise_and, "and_"),
    (np.bitwise_or, "or_"),
    (np.bitwise_xor, "xor"),
    (np.less, "lt"),
    (np.less_equal, "le"),
    (np.equal, "eq"),
    (np.not_equal, "ne"),
    (np.greater, "gt"),
    (np.greater_equal, "ge"),
    (np.minimum, "minimum"),
    (np.maximum, "maximum"),
):
    elementwise(_ufunc)(_operator(_name))


def _complex_function(name: str) -> Any:
    from oxjit.lib import _complex

    return getattr(_complex, name)


def _elementary(name: str) -> Kernel:
    def kernel(x):
        if x.dtype.kind == "c":
            return x.dtype(constant(_complex_function, name)(complex(x)))
        return apply(name, inexact(x))

    return kernel


for _name in "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh".split():
    elementwise(getattr(np, _name))(_elementary(_name))
for _name in "sin cos tan sinh cosh tanh".split():
    elementwise(getattr(np, f"arc{_name}"))(_elementary(f"a{_name}"))


def _rounding(name: str) -> Kernel:
    return lambda x: x if x.dtype.kind in "biu" else apply(name, real_float(x))


def _of_two_floats(name: str) -> Kernel:
    return lambda a, b: apply(name, *both_floats(a, b))


for _name in ("floor", "ceil", "trunc"):
    elementwise(getattr(np, _name))(_rounding(_name))
for _ufunc, _name in (
    (np.arctan2, "atan2"),
    (np.hypot, "hypot"),
    (np.copysign, "copysign"),
    (np.nextafter, "nextafter"),
):
    elementwise(_ufunc)(_of_two_floats(_name))


@elementwise(np.rint)
def rint(x):
    if x.dtype.kind == "c":
        return make_complex(x, apply("rint", x.real), apply("rint", x.imag))
    return apply("rint", inexact(x))


@elementwise(np.cbrt)
def cbrt(x):
    return apply("cbrt", real_float(x))


@elementwise(np.absolute)
def absolute(x):
    return apply("abs", x)


@elementwise(np.fabs)
def fabs(x):
    return apply("abs", real_float(x))


@elementwise(np.negative)
def negative(x):
    return apply("neg", x)


@elementwise(np.positive)
def positive(x):
    return x


@elementwise(np.invert)
def invert(x):
    return ~x


@elementwise(np.square)
def square(x):
    return np.int8(x) if x.dtype.kind == "b" else apply("mul", x, x)


@elementwise(np.reciprocal)
def reciprocal(x):
    if x.dtype.kind in "fc":
        return apply("truediv", x.dtype(1), x)
    return square(x).dtype(select(apply("abs", x) == 1, x, x.dtype(0)))


def _infinite_sign(x):
    return select(x == np.inf, 1.0, select(x == -np.inf, -1.0, 0.0))


@elementwise(np.sign)
def sign(x):
    if x.dtype.kind == "c":
        if isinf(x.real) != isinf(x.imag):
            x = make_complex(x, _infinite_sign(x.real), _infinite_sign(x.imag))
        size = apply("abs", x)
        return select(size == 0, x.dtype(0), make_complex(x, x.real / size, x.imag / size))
    return select(x > 0, x.dtype(1), select(x < 0, x.dtype(-1), select(x == 0, x.dtype(0), x)))


@elementwise(np.signbit)
def signbit(x):
    x = real_float(x)
    return bitcast(x, np.int32 if x.itemsize == 4 else np.int64) < 0


@elementwise(np.isnan)
def isnan(x):
    return x != x


@elementwise(np.isinf)
def isinf(x):
    if x.dtype.kind == "c":
        return isinf(x.real) | isinf(x.imag)
    return x.dtype.kind == "f" and apply("abs", x) == np.inf


@elementwise(np.isfinite)
def isfinite(x):
    if x.dtype.kind == "c":
        return isfinite(x.real) & isfinite(x.imag)
    return x.dtype.kind != "f" or apply("abs", x) < np.inf


@elementwise(np.radians, np.deg2rad)
def radians(x):
    return apply("mul", strong(real_float(x)), np.pi / 180)


@elementwise(np.degrees, np.rad2deg)
def degrees(x):
    return apply("mul", strong(real_float(x)), 180 / np.pi)


@elementwise(np.conjugate)
def conjugate(x):
    if x.dtype.kind == "c":
        return make_complex(x, x.real, -x.imag)
    return np.int8(x) if x.dtype.kind == "b" else x


@elementwise(np.logical_and)
def logical_and(a, b):
    return bool(a) & bool(b)


@elementwise(np.logical_or)
def logical_or(a, b):
    return bool(a) | bool(b)


@elementwise(np.logical_xor)
def logical_xor(a, b):
    return bool(a) ^ bool(b)


@elementwise(np.logical_not)
def logical_not(x):
    return not x

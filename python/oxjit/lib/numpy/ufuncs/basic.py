"""NumPy's everyday ufuncs: the operators, the elementary functions and the tests on floats."""

from typing import Any

import numpy as np

from oxjit._frontend.primitives import apply, bitcast, constant, select
from oxjit.lib._arguments import inexact
from oxjit.lib.numpy.ufuncs._elementwise import Kernel, both_floats, implements_ufunc, make_complex, real_float, strong


def _operator(name: str) -> Kernel:
    return lambda a, b: apply(name, a, b)


implements_ufunc(np.add)(_operator("add"))
implements_ufunc(np.subtract)(_operator("sub"))
implements_ufunc(np.multiply)(_operator("mul"))
implements_ufunc(np.divide)(_operator("truediv"))
implements_ufunc(np.floor_divide)(_operator("floordiv"))
implements_ufunc(np.remainder)(_operator("mod"))
implements_ufunc(np.power)(_operator("pow"))
implements_ufunc(np.left_shift)(_operator("lshift"))
implements_ufunc(np.right_shift)(_operator("rshift"))
implements_ufunc(np.bitwise_and)(_operator("and_"))
implements_ufunc(np.bitwise_or)(_operator("or_"))
implements_ufunc(np.bitwise_xor)(_operator("xor"))
implements_ufunc(np.less)(_operator("lt"))
implements_ufunc(np.less_equal)(_operator("le"))
implements_ufunc(np.equal)(_operator("eq"))
implements_ufunc(np.not_equal)(_operator("ne"))
implements_ufunc(np.greater)(_operator("gt"))
implements_ufunc(np.greater_equal)(_operator("ge"))
implements_ufunc(np.minimum)(_operator("minimum"))
implements_ufunc(np.maximum)(_operator("maximum"))


def _complex_function(name: str) -> Any:
    from oxjit.lib import _complex

    return getattr(_complex, name)


def _elementary(name: str) -> Kernel:
    def kernel(x):
        if x.dtype.kind == "c":
            return x.dtype(constant(_complex_function, name)(complex(x)))
        return apply(name, inexact(x))

    return kernel


implements_ufunc(np.sqrt)(_elementary("sqrt"))
implements_ufunc(np.exp)(_elementary("exp"))
implements_ufunc(np.exp2)(_elementary("exp2"))
implements_ufunc(np.expm1)(_elementary("expm1"))
implements_ufunc(np.log)(_elementary("log"))
implements_ufunc(np.log2)(_elementary("log2"))
implements_ufunc(np.log10)(_elementary("log10"))
implements_ufunc(np.log1p)(_elementary("log1p"))
implements_ufunc(np.sin)(_elementary("sin"))
implements_ufunc(np.cos)(_elementary("cos"))
implements_ufunc(np.tan)(_elementary("tan"))
implements_ufunc(np.sinh)(_elementary("sinh"))
implements_ufunc(np.cosh)(_elementary("cosh"))
implements_ufunc(np.tanh)(_elementary("tanh"))
implements_ufunc(np.arcsin)(_elementary("asin"))
implements_ufunc(np.arccos)(_elementary("acos"))
implements_ufunc(np.arctan)(_elementary("atan"))
implements_ufunc(np.arcsinh)(_elementary("asinh"))
implements_ufunc(np.arccosh)(_elementary("acosh"))
implements_ufunc(np.arctanh)(_elementary("atanh"))


def _rounding(name: str) -> Kernel:
    return lambda x: x if x.dtype.kind in "biu" else apply(name, real_float(x))


def _of_two_floats(name: str) -> Kernel:
    return lambda a, b: apply(name, *both_floats(a, b))


implements_ufunc(np.floor)(_rounding("floor"))
implements_ufunc(np.ceil)(_rounding("ceil"))
implements_ufunc(np.trunc)(_rounding("trunc"))
implements_ufunc(np.arctan2)(_of_two_floats("atan2"))
implements_ufunc(np.hypot)(_of_two_floats("hypot"))
implements_ufunc(np.copysign)(_of_two_floats("copysign"))


@implements_ufunc(np.rint)
def rint(x):
    if x.dtype.kind == "c":
        return make_complex(x, apply("rint", x.real), apply("rint", x.imag))
    return apply("rint", inexact(x))


@implements_ufunc(np.cbrt)
def cbrt(x):
    return apply("cbrt", real_float(x))


@implements_ufunc(np.absolute)
def absolute(x):
    return apply("abs", x)


@implements_ufunc(np.fabs)
def fabs(x):
    return apply("abs", real_float(x))


@implements_ufunc(np.negative)
def negative(x):
    return apply("neg", x)


@implements_ufunc(np.positive)
def positive(x):
    return x


@implements_ufunc(np.invert)
def invert(x):
    return ~x


@implements_ufunc(np.square)
def square(x):
    return np.int8(x) if x.dtype.kind == "b" else apply("mul", x, x)


@implements_ufunc(np.reciprocal)
def reciprocal(x):
    if x.dtype.kind in "fc":
        return apply("truediv", x.dtype(1), x)
    return square(x).dtype(select(apply("abs", x) == 1, x, x.dtype(0)))


def _infinite_sign(x):
    return select(x == np.inf, 1.0, select(x == -np.inf, -1.0, 0.0))


@implements_ufunc(np.sign)
def sign(x):
    if x.dtype.kind == "c":
        if isinf(x.real) != isinf(x.imag):
            x = make_complex(x, _infinite_sign(x.real), _infinite_sign(x.imag))
        size = apply("abs", x)
        return select(size == 0, x.dtype(0), make_complex(x, x.real / size, x.imag / size))
    return select(x > 0, x.dtype(1), select(x < 0, x.dtype(-1), select(x == 0, x.dtype(0), x)))


@implements_ufunc(np.signbit)
def signbit(x):
    x = real_float(x)
    return bitcast(x, np.int32 if x.itemsize == 4 else np.int64) < 0


@implements_ufunc(np.isnan)
def isnan(x):
    return x != x


@implements_ufunc(np.isinf)
def isinf(x):
    if x.dtype.kind == "c":
        return isinf(x.real) | isinf(x.imag)
    return x.dtype.kind == "f" and apply("abs", x) == np.inf


@implements_ufunc(np.isfinite)
def isfinite(x):
    if x.dtype.kind == "c":
        return isfinite(x.real) & isfinite(x.imag)
    return x.dtype.kind != "f" or apply("abs", x) < np.inf


@implements_ufunc(np.radians, np.deg2rad)
def radians(x):
    return apply("mul", strong(real_float(x)), np.pi / 180)


@implements_ufunc(np.degrees, np.rad2deg)
def degrees(x):
    return apply("mul", strong(real_float(x)), 180 / np.pi)


@implements_ufunc(np.conjugate)
def conjugate(x):
    if x.dtype.kind == "c":
        return make_complex(x, x.real, -x.imag)
    return np.int8(x) if x.dtype.kind == "b" else x


@implements_ufunc(np.logical_and)
def logical_and(a, b):
    return bool(a) & bool(b)


@implements_ufunc(np.logical_or)
def logical_or(a, b):
    return bool(a) | bool(b)


@implements_ufunc(np.logical_xor)
def logical_xor(a, b):
    return bool(a) ^ bool(b)


@implements_ufunc(np.logical_not)
def logical_not(x):
    return not x

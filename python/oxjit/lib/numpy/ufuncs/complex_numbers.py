"""The parts of complex numbers and arrays, and complex powers."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import allocate, apply, constant, map_elements, read_only, restride
from oxjit.lib._arguments import NUMERIC, as_operand, kind_of
from oxjit.lib._register import implements
from oxjit.lib.numpy.ufuncs._elementwise import make_complex, real_float
from oxjit.lib.numpy.ufuncs.basic import _complex_function


def _part(a, position):
    dtype = a.dtype(0).real.dtype
    return restride(a, dtype, position * dtype.itemsize, a.shape, a.strides)


@implements(np.real, attribute="real", on=types.Array)
def real(val):
    val = as_operand(val)
    if kind_of(val) == "scalar":
        return val.real
    return _part(val, 0) if val.dtype.kind == "c" else val


@implements(np.imag, attribute="imag", on=types.Array)
def imag(val):
    val = as_operand(val)
    if kind_of(val) == "scalar":
        return val.imag
    return _part(val, 1) if val.dtype.kind == "c" else read_only(allocate(val.shape, val.dtype, True))


@implements(method="conj", on=NUMERIC)
@implements(method="conjugate", on=NUMERIC)
def conjugate(a):
    return map_elements(lambda z: make_complex(z, z.real, -z.imag), a) if a.dtype.kind == "c" else a


@implements(np.angle)
def angle(z, deg=False):
    def kernel(z):
        y, x = real_float(z.imag), real_float(z.real)
        radians = x.dtype(apply("atan2", y, x))
        return apply("mul", radians, 180 / np.pi) if deg else radians

    return map_elements(kernel, as_operand(z))


@implements(np.isreal)
def isreal(x):
    return map_elements(lambda z: np.bool_(z.imag == 0), as_operand(x))


@implements(np.iscomplex)
def iscomplex(x):
    return map_elements(lambda z: np.bool_(z.imag != 0), as_operand(x))


@implements(np.iscomplexobj)
def iscomplexobj(x):
    return x is not None and as_operand(x).dtype.kind == "c"


@implements(np.isrealobj)
def isrealobj(x):
    return not iscomplexobj(x)


@implements(operator.pow, when=lambda base, exponent: isinstance(base, types.Complex) and base == exponent)
def power(base, exponent):
    return base.dtype(constant(_complex_function, "power")(complex(base), complex(exponent)))

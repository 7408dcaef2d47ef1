"""What the special functions share. Each computes in float64, and is rounded to the dtype that SciPy gives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import apply, constant, differentiation, map_elements, select
from oxjit.errors import TypingError
from oxjit.lib._arguments import as_operand, deliver
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped
from oxjit.lib.scipy._derivatives import differentiable_value

Kernel = Callable[..., Any]
#: The relative size of a term that no longer changes a sum.
NEGLIGIBLE = 2.0**-54


def polynomial(x, coefficients):
    """From the lowest power up. The even and odd terms are two chains, which overlap in time."""
    square, even, odd = x * x, coefficients[-1], coefficients[-2]
    for coefficient in literal_unroll(coefficients[-3::-1]):
        even, odd = odd, apply("fma", even, square, coefficient)
    return apply("fma", even, x, odd)


def beyond(x, start, pole, coefficients):
    """A polynomial that was fitted from `start` to infinity."""
    return polynomial(2 * (start + pole) / (x + pole) - 1, coefficients)


def sin_pi(x):
    """Exactly zero at the integers."""
    nearest = np.rint(x)
    sine = np.sin(np.pi * (x - nearest))
    return select(nearest == 2 * np.rint(nearest / 2), sine, -sine)


def cos_pi(x):
    return sin_pi(0.5 - abs(x - 2 * np.rint(x / 2)))


def _result_dtype(function: Any, *operands: Any) -> np.dtype[Any]:
    def described(operand: Any) -> Any:
        element = operand.dtype if isinstance(operand, types.Array) else operand
        if not isinstance(element, types.Type):
            return type(element) if type(element) in (int, float, complex) else np.asarray(element).dtype
        dtype = np.dtype("float32" if element.name == "bfloat16" else element.name)
        return type(dtype.type().item()) if getattr(element, "_weak", False) and dtype.kind != "b" else dtype

    given = tuple(map(described, operands))
    if any(np.dtype(each).kind == "c" for each in given):
        message = f"in compiled code, `{function.__name__}` takes only real numbers"
        raise TypingError(message, code="argument-types", help="call it in `objmode`, or outside the function")
    if not isinstance(function, np.ufunc):
        return np.dtype(np.float64)
    return function.resolve_dtypes((*given, None))[-1]


def elementwise(function, kernel, operands, out, typed_as=None):
    """`typed_as` is a ufunc that gives the dtype, for a function that is not one."""
    operands = tuple(as_operand(operand) for operand in operands)
    dtype = constant(_result_dtype, function if typed_as is None else typed_as, *operands)
    return deliver(map_elements(lambda *xs: dtype(_value(function, kernel, mapped(float, xs))), *operands), out)


def _value(function, kernel, xs):
    return kernel(*xs) if differentiation() == "" else differentiable_value(function, kernel, xs)


def implements_special(*targets: Any) -> Callable[[Kernel], Kernel]:
    """Makes the decorated function of one to three floats the implementation of these ufuncs."""

    def decorate(kernel: Kernel) -> Kernel:
        function = targets[0]
        bodies = (
            lambda x, out=None: elementwise(function, kernel, (x,), out),
            lambda a, x, out=None: elementwise(function, kernel, (a, x), out),
            lambda a, b, x, out=None: elementwise(function, kernel, (a, b, x), out),
        )
        implements(*targets)(bodies[kernel.__code__.co_argcount - 1])
        return kernel

    return decorate

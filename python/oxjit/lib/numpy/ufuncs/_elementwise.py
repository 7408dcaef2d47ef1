"""Turns a function of scalars into a ufunc, with broadcasting, `out=`, `where=` and `dtype=`."""

from collections.abc import Callable
from typing import Any

from oxjit._frontend.primitives import common_dtype, map_elements, refuse, select
from oxjit.lib._arguments import as_dtype, as_operand, checked_out, deliver, inexact, kind_of, takes_all
from oxjit.lib._register import implements

Kernel = Callable[..., Any]


def strong(x):
    return x.dtype(x)


def real_float(x):
    """A scalar as a float, for a function that has no complex form."""
    if x.dtype.kind == "c":
        refuse("this function takes only real numbers", "take `.real` or `abs(...)` first")
    return inexact(x)


def both_floats(a, b):
    dtype = real_float(common_dtype(a, b)(0)).dtype
    return dtype(a), dtype(b)


def make_complex(like, real, imag):
    return like.dtype(complex(real, imag))


def _harmless(operand, where):
    """Ones in place of the integers that are left out, as a negative exponent would raise."""
    operand = as_operand(operand)
    if kind_of(operand) != "array" or operand.dtype.kind != "i":
        return operand
    return map_elements(lambda x, is_wanted: select(is_wanted, x, x.dtype(1)), operand, as_operand(where))


def _deliver_where(result, out, where):
    """Without `out`, NumPy leaves the other elements unset, so any value will do for them."""
    where = as_operand(where)
    if where.dtype.kind != "b":
        refuse("`where` must be made of bools", "compare it with something: `where=mask != 0`", where)
    if out is None:
        return map_elements(lambda new, _: new, result, where)
    out = checked_out(out, result.dtype)
    out[...] = map_elements(lambda new, is_wanted, old: select(is_wanted, old.dtype(new), old), result, where, out)
    return out


def _register(body: Kernel, targets: tuple[Any, ...]) -> None:
    body.__code__ = body.__code__.replace(co_name=targets[0].__name__)
    implements(*targets)(body)


def implements_ufunc(*targets: Any) -> Callable[[Kernel], Kernel]:
    """Makes the decorated function of one or two scalars the implementation of these ufuncs."""

    def decorate(kernel: Kernel) -> Kernel:
        def unary(x, out=None, *, where=True, dtype=None):
            cast = strong if dtype is None else as_dtype(dtype)
            if takes_all(where):
                return deliver(map_elements(lambda x: strong(kernel(cast(x))), as_operand(x)), out)
            return _deliver_where(unary(x, dtype=dtype), out, where)

        def binary(x1, x2, out=None, *, where=True, dtype=None):
            if not takes_all(where):
                return _deliver_where(binary(x1, _harmless(x2, where), dtype=dtype), out, where)
            if dtype is None:
                return deliver(map_elements(lambda a, b: strong(kernel(a, b)), as_operand(x1), as_operand(x2)), out)
            cast = as_dtype(dtype)
            return deliver(map_elements(lambda a, b: kernel(cast(a), cast(b)), as_operand(x1), as_operand(x2)), out)

        _register(unary if kernel.__code__.co_argcount == 1 else binary, targets)
        return kernel

    return decorate


def implements_ufunc_pair(target: Any, *, first: Kernel, second: Kernel) -> None:
    """Implements a ufunc of two results with a function of one or two scalars for each."""

    def both(operands, out1, out2, out, where):
        outs = (out1, out2) if out is None else out
        results = map_elements(first, *operands), map_elements(second, *operands)
        if takes_all(where):
            return deliver(results[0], outs[0]), deliver(results[1], outs[1])
        return _deliver_where(results[0], outs[0], where), _deliver_where(results[1], outs[1], where)

    def unary(x, out1=None, out2=None, *, out=None, where=True):
        return both((as_operand(x),), out1, out2, out, where)

    def binary(x1, x2, out1=None, out2=None, *, out=None, where=True):
        return both((as_operand(x1), as_operand(x2)), out1, out2, out, where)

    _register(unary if target.nin == 1 else binary, (target,))

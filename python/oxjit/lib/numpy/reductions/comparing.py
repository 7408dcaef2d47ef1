"""Whether arrays are equal or close, or hold a value."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import apply, at, indices, map_elements, refuse
from oxjit.lib._arguments import as_operand, deliver, kind_of, promoted
from oxjit.lib._register import implements


@implements(np.isclose)
def isclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    a, b = as_operand(a), as_operand(b)
    dtype = promoted(a, b, 1.0) if b.dtype.kind in "fc" else promoted(a, promoted(b, 1.0) if b.ndim else b, 1.0)

    def is_close(x, y, rtol, atol):
        x, y = dtype(x), dtype(y)
        limit = apply("add", atol, apply("mul", rtol, apply("abs", y)))
        close = ((apply("abs", apply("sub", x, y)) <= limit) & np.isfinite(y)) | (x == y)
        return np.bool_(close | (bool(equal_nan) & (x != x) & (y != y)))

    return map_elements(is_close, a, b, as_operand(rtol), as_operand(atol))


@implements(np.allclose)
def allclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1, a2, equal_nan=False):
    a1, a2 = np.asarray(a1), np.asarray(a2)
    if a1.ndim != a2.ndim or a1.shape != a2.shape:
        return False
    return bool(np.all(map_elements(lambda x, y: apply("eq", x, y) | (bool(equal_nan) & (x != x) & (y != y)), a1, a2)))


@implements(operator.contains, when=lambda a: isinstance(a, types.Array))
def contains(a, value):
    return _contains_number(a, value) if kind_of(value) == "scalar" else _any_equal(a, value)


@operation("contains")
def _contains_number(a, value):
    for index in indices(a.shape):  # noqa: SIM110
        if at(a, index) == value:
            return True
    return False


@_contains_number.form(Placement.OFFLOADED)
def _any_equal(a, value):
    return bool(np.any(a == value))


def _can_broadcast(first, second):
    if not first or not second:
        return True
    return ((first[-1] == second[-1]) | (first[-1] == 1) | (second[-1] == 1)) & _can_broadcast(first[:-1], second[:-1])


@implements(np.array_equiv)
def array_equiv(a1, a2):
    a1, a2 = np.asarray(a1), np.asarray(a2)
    return _can_broadcast(a1.shape, a2.shape) and bool(np.all(a1 == a2))


def _equals_infinity(x, infinity, out):
    x = as_operand(x)
    if x.dtype.kind == "c":
        refuse("a complex infinity has no sign", "use `np.isinf`, or take `.real`", x)
    return deliver(np.equal(x, infinity), out)


@implements(np.isposinf)
def isposinf(x, out=None):
    return _equals_infinity(x, np.inf, out)


@implements(np.isneginf)
def isneginf(x, out=None):
    return _equals_infinity(x, -np.inf, out)

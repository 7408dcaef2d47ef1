"""Elementwise functions that choose, limit or round."""

import numpy as np

from oxjit._frontend.primitives import apply, common_dtype, map_elements, refuse, select
from oxjit.lib._arguments import NUMERIC, always_array, as_operand, deliver, is_constant, kind_of, promoted
from oxjit.lib._register import implements
from oxjit.lib.builtins.numbers import round_to
from oxjit.lib.numpy.ufuncs._elementwise import make_complex, strong


@implements(np.where)
def where(condition, x, y):
    x, y = as_operand(x), as_operand(y)
    dtype = common_dtype(x, y)
    chosen = map_elements(lambda holds, x, y: select(holds, dtype(x), dtype(y)), as_operand(condition), x, y)
    return always_array(chosen)


def _clipped(a, low, high):
    def limited(a, operation, limit):
        return a if limit is None else map_elements(lambda x, y: apply(operation, x, y), a, limit)

    a = as_operand(a)
    low, high = None if low is None else as_operand(low), None if high is None else as_operand(high)
    dtype = promoted(a, a if low is None else low, a if high is None else high)
    return map_elements(dtype, limited(limited(a, "maximum", low), "minimum", high))


@implements(np.clip)
def clip(a, a_min=None, a_max=None, out=None, *, min=None, max=None):
    if (min is not None or max is not None) and (a_min is not None or a_max is not None):
        refuse("`np.clip` takes `min=` and `max=`, or `a_min=` and `a_max=`, but not both", "keep one pair")
    return deliver(_clipped(a, a_min if min is None else min, a_max if max is None else max), out)


@implements(method="clip", on=NUMERIC)
def clip_method(a, min=None, max=None, out=None):
    return deliver(_clipped(a, min, max), out)


def _rounded(x, decimals):
    if x.dtype.kind == "c":
        return make_complex(x, _rounded(x.real, decimals), _rounded(x.imag, decimals))
    if is_constant(decimals) and decimals == 0:
        return apply("rint", x) if x.dtype.kind == "f" else x
    return round_to(x, decimals)


@implements(np.round, np.around, method="round", on=NUMERIC)
def round(a, decimals=0, out=None):
    if kind_of(decimals) != "scalar" or decimals.dtype.kind not in "biu":
        refuse("`decimals` must be an integer", "convert it with `int(...)`", decimals)
    return deliver(map_elements(lambda x: strong(_rounded(x, decimals)), as_operand(a)), out)


@implements(np.fix)
def fix(x, out=None):
    return np.trunc(x, out)


@implements(np.nan_to_num)
def nan_to_num(x, copy=True, nan=0.0, posinf=None, neginf=None):
    def finite(x):
        if x.dtype.kind == "c":
            return make_complex(x, finite(x.real), finite(x.imag))
        if x.dtype.kind != "f":
            return x
        largest = np.finfo(x.dtype).max
        high, low = x.dtype(largest if posinf is None else posinf), x.dtype(-largest if neginf is None else neginf)
        return select(x != x, x.dtype(nan), select(x == np.inf, high, select(x == -np.inf, low, x)))

    result = map_elements(finite, as_operand(x))
    return result if kind_of(x) != "array" or x.ndim == 0 or copy else deliver(result, x)

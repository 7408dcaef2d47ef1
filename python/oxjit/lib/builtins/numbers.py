"""The builtins on numbers: `abs`, `min`, `max`, `round`, `pow` and `divmod`."""

import operator

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import apply, at, independent, map_elements, refuse, select
from oxjit.lib._arguments import SCALARS, kind_of
from oxjit.lib._register import implements
from oxjit.lib._unsigned import call_users, magnitude, whole


@implements(abs, operator.abs)
def absolute(x):
    if kind_of(x) not in ("array", "scalar"):
        refuse("`abs` takes a number or an array", "convert it with `np.array(...)`", x)
    return map_elements(lambda x: apply("abs", x), x)


def _better(name, best, item):
    if kind_of(best) == "scalar" and kind_of(item) == "scalar":
        return apply(name, best, item)
    return item if (item < best if name == "min" else item > best) else best


def _best_of(name, items):
    best = items[0]
    for item in items[1:] if kind_of(items) == "array" else items:
        best = _better(name, best, item)
    return best


@operation("builtin_extreme")
def _best_of_vector(name, vector):
    return _best_of(name, vector)


@_best_of_vector.form(Placement.OFFLOADED)
def _best_in_any_order(name, vector):
    best = vector[0]
    for index in independent(vector.shape):
        best = apply(name, best, at(vector, index))
    return best


def _extreme(name, items, key, default):
    if key is None and kind_of(items) == "tuple" and len(items) > 0:
        best = items[0]
        for item in literal_unroll(items[1:]):
            best = _better(name, best, item)
        return best
    if key is None and kind_of(items) in ("array", "list") and default is ...:
        if len(items) == 0:
            raise ValueError(f"{name}() arg is an empty sequence")
        is_vector = kind_of(items) == "array" and items.ndim == 1
        return (_best_of_vector if is_vector else _best_of)(name, items)
    is_empty = True
    for item in items:
        rank = item if key is None else call_users(key, item)
        if is_empty or (rank < best_rank if name == "min" else rank > best_rank):  # noqa: F821
            found, best_rank, is_empty = item, rank, False  # noqa: F841
    if not is_empty:
        return found
    if default is ...:
        raise ValueError(f"{name}() arg is an empty sequence")
    return default


@implements(min)
def minimum(first, *others, key=None, default=...):
    return _extreme("min", (first, *others) if others else first, key, default)


@implements(max)
def maximum(first, *others, key=None, default=...):
    return _extreme("max", (first, *others) if others else first, key, default)


def round_to(x, decimals):
    """A real scalar rounded as NumPy does it, by scaling."""
    scale = 10.0 ** abs(decimals)
    if x.dtype.kind != "f":
        return x if decimals >= 0 else x.dtype(apply("rint", x / scale) * scale)
    scale = x.dtype(scale)
    scaled = select(decimals >= 0, x * scale, x / scale)
    whole = apply("rint", scaled)
    restored = select(decimals >= 0, whole / scale, select(whole == 0, whole, whole * scale))
    return select(abs(scaled) < float("inf"), restored, x)


def _round_integer(n, ndigits):
    """Exactly, with a tie going to the even multiple."""
    if ndigits >= 0:
        return n
    if ndigits < -19:
        return n.dtype(0)
    unit = np.uint64(10) ** magnitude(ndigits)
    count, rest = divmod(magnitude(n), unit)
    is_above = (rest > unit - rest) | ((rest == unit - rest) & bool(count & np.uint64(1)))
    rounded = (count + np.uint64(is_above)) * unit
    return n.dtype(select(n < 0, np.uint64(0) - rounded, rounded))


@implements(round)
def round_number(number, ndigits=None):
    if kind_of(number) != "scalar" or number.dtype.kind == "c":
        refuse("`round` takes a real number", "for an array, use `np.round`", number)
    if ndigits is not None:
        return round_to(number, ndigits) if number.dtype.kind == "f" else _round_integer(number, ndigits)
    if number.dtype == np.uint64:
        return number
    return int(apply("rint", number) if number.dtype.kind == "f" else number)


def _sum_modulo(a, b, modulus):
    return select(a + b >= modulus, a + b - modulus, a + b)


def _product_modulo(a, b, modulus):
    """For uint64 operands below a modulus of at most 2**63. Doubling keeps every step within 64 bits."""
    if modulus <= 2**32:
        return a * b % modulus
    product = np.uint64(0)
    while b:
        if b & np.uint64(1):
            product = _sum_modulo(product, a, modulus)
        a, b = _sum_modulo(a, a, modulus), b >> np.uint64(1)
    return product


def _inverse_modulo(value, modulus):
    rest, next_rest, factor, next_factor = modulus, value, 0, 1
    while next_rest:
        times = rest // next_rest
        rest, next_rest, factor, next_factor = next_rest, rest % next_rest, next_factor, factor - times * next_factor
    if rest != 1:
        raise ValueError("base is not invertible for the given modulus")
    return factor % modulus


@implements(pow)
def power(base, exp, mod=None):
    if mod is None:
        return base**exp
    base, exp, mod = whole(base), whole(exp), operator.index(mod)
    if mod == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    base = base % abs(mod)
    square = np.uint64(_inverse_modulo(base, abs(mod)) if exp < 0 else base)
    modulus, bits, result = np.uint64(abs(mod)), magnitude(exp), np.uint64(1)
    while bits:
        if bits & np.uint64(1):
            result = _product_modulo(result, square, modulus)
        square, bits = _product_modulo(square, square, modulus), bits >> np.uint64(1)
    return int(result) % mod


# The front end takes two numbers, since it is the caller's options that say whether zero raises.
@implements(divmod, when=lambda x, y: not (isinstance(x, SCALARS) and isinstance(y, SCALARS)))
def quotient_and_remainder(x, y):
    return x // y, x % y


@implements(method="bit_length", on=(types.Integer, types.Boolean))
def bit_length(n):
    return 64 - int(apply("leading_zeros", magnitude(n)))


@implements(method="bit_count", on=(types.Integer, types.Boolean))
def bit_count(n):
    return int(apply("count_ones", magnitude(n)))


@implements(method="is_integer", on=(types.Integer, types.Float))
def is_integer(x):
    return x.dtype.kind != "f" or bool(x - apply("trunc", x) == 0)

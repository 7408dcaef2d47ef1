"""Divisors, remainders and counting, from NumPy and from `math`. A result past 64 bits wraps."""

import math
import operator

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import apply, common_dtype, refuse, select
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements
from oxjit.lib._unsigned import is_signed_with_uint64, is_uint64, magnitude, running_start, whole
from oxjit.lib.numpy._versions import numpy_function
from oxjit.lib.numpy.ufuncs._elementwise import both_floats, implements_ufunc, implements_ufunc_pair, strong

implements_ufunc_pair(
    np.divmod, first=lambda a, b: strong(apply("floordiv", a, b)), second=lambda a, b: strong(apply("mod", a, b))
)


def _integer_type(name, *operands):
    dtype = common_dtype(*operands)
    if dtype.kind not in "biu":
        refuse(f"`{name}` takes integers, not {dtype}", "convert with `int(...)` or `.astype(int)`")
    return dtype


def _greatest_divisor(a, b):
    """Stein's method, on two uint64."""
    if a == 0 or b == 0:
        return a | b
    twos = apply("trailing_zeros", a | b)
    a >>= apply("trailing_zeros", a)
    while b:
        b >>= apply("trailing_zeros", b)
        a, b = min(a, b), max(a, b) - min(a, b)
    return a << twos


@implements_ufunc(np.gcd)
def gcd(a, b):
    return _integer_type("gcd", a, b)(_greatest_divisor(magnitude(a), magnitude(b)))


@implements_ufunc(np.lcm)
def lcm(a, b):
    first, second = magnitude(a), magnitude(b)
    return _integer_type("lcm", a, b)(first // _greatest_divisor(first, second) * second)


@implements_ufunc(np.fmod)
def fmod(a, b):
    dtype = common_dtype(a, b)
    if dtype.kind in "fc":
        return apply("fmod", *both_floats(a, b))
    rest = magnitude(a) % magnitude(b)
    return (np.int8 if dtype.kind == "b" else dtype)(select(a < 0, -np.int64(rest), np.int64(rest)))


@implements_ufunc(numpy_function("bitwise_count"))
def bitwise_count(x):
    _integer_type("bitwise_count", x)
    return np.uint8(apply("count_ones", magnitude(x)))


def _combined(combine, start, integers):
    combined, has_uint64 = np.uint64(start), False
    for integer in literal_unroll(integers):
        combined = combine(combined, magnitude(whole(integer)))
        has_uint64 = has_uint64 or is_uint64(integer)
    return operator.index(combined) if has_uint64 else int(combined)


@implements(math.gcd)
def math_gcd(*integers):
    if len(integers) == 2 and integers[0].dtype == np.uint64 and integers[1].dtype == np.uint64:
        return gcd(*integers)
    return _combined(gcd, 0, integers)


@implements(math.lcm)
def math_lcm(*integers):
    return _combined(lcm, 1, integers)


def _natural(n, name):
    n = operator.index(n)
    if n < 0:
        raise ValueError(f"{name}() is not defined for negative values such as {n}")
    return n


@implements(math.isqrt)
def isqrt(n):
    n = whole(n)
    if n < 0:
        raise ValueError(f"isqrt() is not defined for negative values such as {n}")
    guess = np.uint64(min(math.sqrt(n), 2.0**32 - 1))
    return int(guess) - int(guess * guess > np.uint64(n))


@implements(math.factorial)
def factorial(n):
    return perm(_natural(n, "factorial"))


@implements(math.perm)
def perm(n, k=None):
    n = _natural(n, "perm")
    k, count = n if k is None else _natural(k, "perm"), 1
    if k > n:
        return 0
    for factor in range(n - k, n):
        count *= factor + 1
    return count


@implements(math.comb)
def comb(n, k):
    n, k, count = _natural(n, "comb"), _natural(k, "comb"), 1
    if k > n:
        return 0
    for chosen in range(1, min(k, n - k) + 1):
        # Dividing first keeps every step as small as the result.
        shared = int(gcd(count, chosen))
        count = count // shared * ((n - chosen + 1) // (chosen // shared))
    return count


def _times(a, b):
    if is_signed_with_uint64(a, b) and a >= 0 and b >= 0:
        return operator.index(np.uint64(a * b))
    return a * b


@implements(math.prod)
def prod(iterable, *, start=1):
    start = running_start(start, iterable)
    for item in literal_unroll(iterable) if kind_of(iterable) == "tuple" else iterable:
        start = _times(start, item)
    return start

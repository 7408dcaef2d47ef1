"""Functions that take floats apart, or that avoid a rounding or an overflow, from NumPy and from `math`."""

import math

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import apply, bitcast, common_dtype, differentiation, held_constant, refuse, select
from oxjit.lib._arguments import kind_of, promoted
from oxjit.lib._register import implements
from oxjit.lib.numpy.ufuncs._elementwise import both_floats, implements_ufunc, implements_ufunc_pair, real_float
from oxjit.lib.stdlib.math import as_float, as_floats

_BIAS, _FRACTION_BITS = 1023, 52


def _power_of_two(exponent):
    return bitcast(np.int64(exponent + _BIAS) << _FRACTION_BITS, np.float64)


def _exponent(x):
    """The `n` for which `x / 2**n` is at least 0.5 and less than 1 in size."""
    if differentiation() != "":
        return held_constant(_exponent, x)
    size = abs(float(x))
    shift = select(size < 2.0**-1000, 64, 0)
    field = bitcast(size * _power_of_two(shift), np.int64) >> _FRACTION_BITS
    return np.int32(select((size > 0) & (size < math.inf), field - (_BIAS - 1) - shift, 0))


def _times_power_of_two(x, n):
    """Only the last of the steps can round: the others stop 53 bits short of the subnormal numbers."""
    scaled, rest = float(x), int(max(min(n, 2200), -2200))
    for _ in literal_unroll(range(2)):
        step = select(rest > _BIAS, _BIAS, select(rest < 1 - _BIAS, 54 - _BIAS, 0))
        scaled, rest = scaled * _power_of_two(step), rest - step
    return x.dtype(scaled * _power_of_two(max(rest, 1 - _BIAS)))


def _mantissa(x):
    if differentiation() != "":
        return _times_power_of_two(x, -_exponent(x))
    bits = bitcast(float(x) * select(abs(float(x)) < 2.0**-1000, 2.0**64, 1.0), np.int64)
    halved = bitcast(bits & ~(0x7FF << _FRACTION_BITS) | (_BIAS - 1) << _FRACTION_BITS, np.float64)
    return select((x != 0) & (abs(x) < math.inf), x.dtype(halved), x.dtype(x))


def _fraction(x):
    return apply("copysign", x.dtype(select(abs(x) == math.inf, 0, x - apply("trunc", x))), x.dtype(x))


implements_ufunc_pair(np.frexp, first=lambda x: _mantissa(real_float(x)), second=lambda x: _exponent(real_float(x)))
implements_ufunc_pair(np.modf, first=lambda x: _fraction(real_float(x)), second=lambda x: apply("trunc", real_float(x)))


@implements_ufunc(np.ldexp)
def ldexp(x, n):
    if n.dtype.kind not in "biu":
        refuse("the exponent of `ldexp` must be an integer", "convert it with `int(...)` or `.astype(int)`")
    return _times_power_of_two(real_float(x), n)


@implements_ufunc(np.nextafter)
def nextafter(a, b):
    a, b = both_floats(a, b)
    if a.dtype.itemsize > 2:
        return apply("nextafter", a, b)
    bits = bitcast(a, np.int16)
    step = select(a == 0, select(b < 0, 1 - 2**15, 1), bits + select((a < b) == (a > 0), 1, -1))
    return select((a != a) | (b != b), a + b, select(a == b, a, bitcast(np.int16(step), a.dtype)))


@implements_ufunc(np.spacing)
def spacing(x):
    x = real_float(x)
    is_downward = (x < 0) & (x.dtype != np.float16)  # NumPy's spacing of a float16 is never negative.
    away = nextafter(x, x.dtype(select(is_downward, -math.inf, math.inf)))
    return x.dtype(away - x)


def _log_of_sum(a, b, exponential, factor):
    a, b = both_floats(a, b)
    # With no `abs`, and no special case for finite equals, so that it has the right derivative there too.
    gap = select(a < b, a - b, b - a)
    ratio = apply(exponential, a.dtype(select((a == b) & (gap != gap), 0, gap)))
    return apply("add", apply("maximum", a, b), apply("mul", apply("log1p", ratio), factor))


@implements_ufunc(np.logaddexp)
def logaddexp(a, b):
    return _log_of_sum(a, b, "exp", 1.0)


@implements_ufunc(np.logaddexp2)
def logaddexp2(a, b):
    return _log_of_sum(a, b, "exp2", 1 / math.log(2))


@implements_ufunc(np.float_power)
def float_power(a, b):
    dtype = promoted(a, b, np.float64)
    return apply("pow", dtype(a), dtype(b))


@implements_ufunc(np.heaviside)
def heaviside(x, at_zero):
    x, at_zero = both_floats(x, at_zero)
    return select(x == 0, at_zero, select(x > 0, x.dtype(1), select(x < 0, x.dtype(0), x)))


def _ignoring_nan(operation, a, b):
    dtype = common_dtype(a, b)
    a, b = dtype(a), dtype(b)
    return select(b != b, a, select(a != a, b, apply(operation, a, b)))


@implements_ufunc(np.fmin)
def fmin(a, b):
    return _ignoring_nan("minimum", a, b)


@implements_ufunc(np.fmax)
def fmax(a, b):
    return _ignoring_nan("maximum", a, b)


@implements(math.frexp)
def math_frexp(x):
    x = as_float(x)
    return _mantissa(x), int(_exponent(x))


@implements(math.ldexp)
def math_ldexp(x, i):
    return ldexp(as_float(x), i)


@implements(math.modf)
def math_modf(x):
    x = as_float(x)
    return _fraction(x), apply("trunc", x)


@implements(math.ulp)
def ulp(x):
    size = abs(as_float(x))
    gap = spacing(size)
    return size if size == math.inf else size - apply("nextafter", size, size.dtype(0)) if gap == math.inf else gap


@implements(math.remainder)
def remainder(x, y):
    x, y = as_floats(x, y)
    size = abs(float(y))
    rest = apply("fmod", abs(float(x)), 2 * size)
    # Twice the divisor is taken out first, so that a tie goes to the even quotient.
    if rest > size - rest:
        rest -= size
        if rest >= size - rest:
            rest -= size
    return x.dtype(rest * math.copysign(1.0, x))


@implements(math.fsum)
def fsum(seq):
    """Shewchuk's method: the partial sums do not overlap, so together they hold the sum exactly."""
    partials, count, special, change = np.empty(2100), 0, 0.0, -0.0
    for item in literal_unroll(seq) if kind_of(seq) == "tuple" else seq:
        x, kept = float(item), 0
        if not math.isfinite(x):
            special += x
            continue
        if differentiation() != "":
            # A partial sum that is zero is dropped, and its derivative would go with it.
            fixed = held_constant(float, x)
            x, change = fixed, change + (x - fixed)
        for position in range(count):
            x, error = _two_sum(x, partials[position])
            partials[kept], kept = error, kept + (error != 0)
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        partials[kept], count = x, kept + (x != 0)
    return special if special != 0 else _rounded_sum(partials, count) + change


def _two_sum(a, b):
    total = a + b
    return total, b - (total - a) if abs(a) >= abs(b) else a - (total - b)


def _rounded_sum(partials, count):
    total = error = 0.0
    while count and error == 0:
        count -= 1
        total, error = _two_sum(total, partials[count])
    # The error is a tie if twice it is a whole step, and then the smaller partial sums break the tie.
    if count and (error < 0) == (partials[count - 1] < 0) and (total + 2 * error) - total == 2 * error:
        total += 2 * error
    return float(total)


@implements(math.dist)
def dist(p, q):
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    distance = 0.0
    for position in range(len(p)):
        distance = math.hypot(distance, float(p[position]) - float(q[position]))
    return distance


@implements(math.hypot, when=lambda *coordinates: len(coordinates) != 2, priority=1)
def hypot(*coordinates):
    return math.hypot(hypot(*coordinates[:-1]), float(coordinates[-1])) if coordinates else 0.0

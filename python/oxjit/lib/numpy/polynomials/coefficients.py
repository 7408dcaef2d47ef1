"""Polynomials as vectors of coefficients. `np.polynomial` puts the constant first, and `np.poly*` put it last."""

import operator

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, apply, at, list_append, map_elements, refuse, tabulate
from oxjit.lib._arguments import as_operand, is_constant, kind_of, promoted
from oxjit.lib._index_loops import map_lookups
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped

_MAX_UNROLLED = 32


def _vector(coefficients):
    vector = np.atleast_1d(coefficients)
    if vector.ndim != 1:
        refuse("the coefficients must have one dimension", "pass one polynomial at a time", coefficients)
    return vector


def _float_type(a):
    return a.dtype if a.dtype.kind in "fc" else np.dtype(np.float64)


def _as_floats(c):
    c = np.atleast_1d(c)
    return np.asarray(c, _float_type(c))


@implements(np.polynomial.polyutils.trimseq)
def trimseq(seq):
    if kind_of(seq) == "tuple":
        refuse("a tuple's length must be known when compiling, so it cannot be trimmed", "pass an array", seq)
    count = len(seq)
    while count > 1 and seq[count - 1] == 0:
        count -= 1
    return seq[:count]


def _series(coefficients, dtype, trim=True):
    vector = _vector(coefficients)
    if vector.dtype.kind == "b":
        refuse("coefficients cannot be bools", "convert with `.astype(float)`", coefficients)
    if len(vector) == 0:
        raise ValueError("Coefficient array is empty")
    return (trimseq(vector) if trim else vector).astype(dtype)


def _shared_type(polynomials):
    return promoted(*mapped(lambda c: _float_type(np.asarray(c)), polynomials))


def _pair(c1, c2):
    dtype = _shared_type((c1, c2))
    return _series(c1, dtype), _series(c2, dtype)


@implements(np.polynomial.polyutils.as_series)
def as_series(alist, trim=True):
    if kind_of(alist) != "tuple":
        return [_series(each, _shared_type((each,)), trim) for each in alist]
    dtype, series = _shared_type(alist), []
    for each in literal_unroll(alist):
        list_append(series, _series(each, dtype, trim))
    return series


def _termwise(operation, a, b):
    """For coefficients with the constant first."""
    dtype = promoted(a, b)

    def term(c, power):
        return dtype(at(c, power)) if power < len(c) else dtype(0)

    return tabulate(max(len(a), len(b)), lambda index: apply(operation, term(a, index[0]), term(b, index[0])))


@implements(np.polynomial.polynomial.polyadd)
def polyadd(c1, c2):
    return trimseq(_termwise("add", *_pair(c1, c2)))


@implements(np.polynomial.polynomial.polysub)
def polysub(c1, c2):
    return trimseq(_termwise("sub", *_pair(c1, c2)))


@implements(np.polynomial.polynomial.polymul)
def polymul(c1, c2):
    return trimseq(np.convolve(*_pair(c1, c2)))


@implements(np.polynomial.polynomial.polydiv)
def polydiv(c1, c2):
    rest, divisor = _pair(c1, c2)
    degree = len(divisor) - 1
    if divisor[degree] == 0:
        raise ZeroDivisionError("the divisor is the zero polynomial")
    quotient = np.zeros(max(len(rest) - degree, 1), rest.dtype)
    for power in range(len(rest) - degree - 1, -1, -1):
        quotient[power] = rest[power + degree] / divisor[degree]
        rest[power : power + degree] -= quotient[power] * divisor[:degree]
        rest[power + degree] = 0
    return quotient, trimseq(rest[: max(degree, 1)])


def _horner_step(value, x, coefficient):
    return apply("add", apply("mul", value, value.dtype(x)), value.dtype(coefficient))


def _value_at(p, x, dtype, places):
    value = dtype(0)
    for place in places:
        value = _horner_step(value, x, at(p, place))
    return value


def _horner(p, x, dtype):
    """The values at `x`, for a vector with the highest coefficient first."""
    if is_constant(len(p)) and len(p) <= _MAX_UNROLLED:
        return map_elements(lambda x: _value_at(p, x, dtype, literal_unroll(range(len(p)))), x)
    return _long_horner(p, x, dtype) if x.ndim else _horner_by_elements(p, x, dtype)


@operation("polynomial_values")
def _long_horner(p, x, dtype):
    """A loop for each coefficient vectorises, where one for each element would not."""
    values = allocate(x.shape, dtype, True)
    for coefficient in p:
        values[...] = map_elements(_horner_step, values, x, coefficient)
    return values


@_long_horner.form(Placement.OFFLOADED)
def _horner_by_elements(p, x, dtype):
    return map_lookups(lambda x: _value_at(p, x, dtype, range(len(p))), x, dtype)


@implements(np.polynomial.polynomial.polyval)
def polyval(x, c, tensor=True):
    x, c = as_operand(x), _as_floats(c)
    count, dtype = len(c), promoted(x, c)
    if count == 0:
        raise IndexError("there are no coefficients")
    if c.ndim == 1:
        return _horner(c[::-1], x, dtype)
    c = c[(..., *(None,) * x.ndim)] if tensor else c
    value = c[-1] + x * 0
    for power in range(count - 2, -1, -1):
        value = c[power] + value * x
    return value


def _order(m):
    m = operator.index(m)
    if m < 0:
        raise ValueError(f"the order must not be negative, but it is {m}")
    return m


def _with_powers_first(c, axis):
    return np.moveaxis(_as_floats(c), axis, 0).copy()


def _differentiated(c, scale):
    return tabulate(
        (max(len(c) - 1, 0), *c.shape[1:]), lambda i: c.dtype((i[0] + 1) * scale * at(c, (i[0] + 1, *i[1:])))
    )


@implements(np.polynomial.polynomial.polyder)
def polyder(c, m=1, scl=1, axis=0):
    c = _with_powers_first(c, axis)
    for _ in range(min(_order(m), len(c))):
        c = _differentiated(c, scl) if len(c) > 1 else np.zeros(c.shape, c.dtype)
    return np.moveaxis(c, 0, axis)


def _integrated(c, scale):
    result = allocate((len(c) + 1, *c.shape[1:]), c.dtype, True)
    result[1:] = tabulate(c.shape, lambda index: at(c, index) * scale / (index[0] + 1))
    return result


@implements(np.polynomial.polynomial.polyint)
def polyint(c, m=1, k=(), lbnd=0, scl=1, axis=0):
    c, constants = _with_powers_first(c, axis), np.atleast_1d(k)
    if len(constants) > _order(m):
        raise ValueError("Too many integration constants")
    for step in range(m):
        if len(c) != 1 or np.any(c != 0):
            c = _integrated(c, scl)
        c[0] += (constants[step] if step < len(constants) else 0) - polyval(lbnd, c)
    return np.moveaxis(c, 0, axis)


@implements(np.polyval)
def falling_polyval(p, x):
    p, x = _vector(p), as_operand(x)
    return _horner(p, x, promoted(p, x.dtype))


@implements(np.polyadd)
def falling_polyadd(a1, a2):
    return _termwise("add", _vector(a1)[::-1], _vector(a2)[::-1])[::-1].copy()


@implements(np.polysub)
def falling_polysub(a1, a2):
    return _termwise("sub", _vector(a1)[::-1], _vector(a2)[::-1])[::-1].copy()


@implements(np.polymul)
def falling_polymul(a1, a2):
    return np.convolve(trimseq(_vector(a1)[::-1])[::-1], trimseq(_vector(a2)[::-1])[::-1])


@implements(np.polyder)
def falling_polyder(p, m=1):
    p = _vector(p)
    c = p[::-1].astype(promoted(p, np.int64))
    for _ in range(min(_order(m), len(c))):
        c = _differentiated(c, 1)
    return c[::-1].copy()


@implements(np.polyint)
def falling_polyint(p, m=1, k=0.0):
    p, constants = _vector(p), np.atleast_1d(0.0 if k is None else k)
    if len(constants) != 1 and len(constants) < _order(m):
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    c = p[::-1].astype(promoted(p, constants, np.float64))
    for step in range(_order(m)):
        c = _integrated(c, 1)
        c[0] = constants[min(step, len(constants) - 1)]
    return c[::-1].copy()

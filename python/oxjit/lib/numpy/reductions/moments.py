"""Variances, weighted averages, covariances and correlations. Each takes the mean first, which keeps it accurate."""

import numpy as np

from oxjit._frontend.primitives import (
    apply,
    at,
    constant,
    independent,
    map_elements,
    permuted,
    refuse,
    select,
    tabulate,
)
from oxjit.lib._arguments import NUMERIC, as_dtype, conjugated, deliver, promoted, takes_all
from oxjit.lib._axes import reduce_along, with_axes
from oxjit.lib._register import implements
from oxjit.lib.numpy.reductions.basic import count_where, fold, mean_type


def double_type(a):
    return as_dtype(np.complex128 if a.dtype.kind == "c" else np.float64)


def squared_size(x):
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def spread_type(a, dtype):
    return as_dtype(dtype, mean_type(a, None)(0).real.dtype)


def _mean(a):
    double = double_type(a)
    return fold(a, "add", double(0), double) / a.size


def _spread(a, axis, dtype, keepdims, ddof, where, mean, finish):
    a = np.asarray(a)
    result, double = spread_type(a, dtype), double_type(a)

    def scaled(squares, count):
        return result(finish(squares / apply("maximum", count - ddof, 0)))

    def kernel(part):
        centre = _mean(part)
        return scaled(fold(part, "add", np.float64(0), lambda x: squared_size(double(x) - centre)), part.size)

    if mean is None and takes_all(where):
        return reduce_along(a, axis, keepdims, kernel)
    centres = np.mean(a, axis, double, keepdims=True, where=where) if mean is None else mean
    squares = map_elements(lambda x, centre: squared_size(double(x) - centre), a, centres)
    return map_elements(
        scaled, np.sum(squares, axis, keepdims=keepdims, where=where), count_where(a, where, axis, keepdims)
    )


def root(x):
    return apply("sqrt", x)


@implements(np.var, method="var", on=NUMERIC)
def var(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, mean=None, correction=None):
    ddof = ddof if correction is None else correction
    return deliver(_spread(a, axis, dtype, keepdims, ddof, where, mean, np.float64), out)


@implements(np.std, method="std", on=NUMERIC)
def std(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, mean=None, correction=None):
    ddof = ddof if correction is None else correction
    return deliver(_spread(a, axis, dtype, keepdims, ddof, where, mean, root), out)


def _placing(axes: tuple[int, ...], ndim: int) -> tuple[tuple[int, ...], tuple[slice | None, ...]]:
    """How to transpose and then index an array over these axes, so that it broadcasts along the others."""
    return tuple(map(axes.index, sorted(axes))), tuple(slice(None) if k in axes else None for k in range(ndim))


def _weights_for(a, weights, axis):
    if weights.ndim == a.ndim:
        if weights.shape != a.shape:
            if axis is None:
                raise TypeError(f"an axis must be given for weights of shape {weights.shape} on shape {a.shape}")
            raise ValueError(f"weights of shape {weights.shape} do not fit shape {a.shape}")
        return weights

    def along(axes):
        if len(axes) != weights.ndim:
            refuse("`weights` must have the array's shape, or that of the axes in `axis=`", "pass `axis=`", weights)
        order, subscript = constant(_placing, axes, a.ndim)
        placed = permuted(weights, order)[subscript]
        if placed.shape != _kept_extents(a.shape, subscript):
            raise ValueError(f"weights of shape {weights.shape} do not fit axes {axes} of shape {a.shape}")
        return np.broadcast_to(placed, a.shape)

    return with_axes(axis, a.ndim, along)


def _kept_extents(shape, subscript):
    return (1 if subscript[0] is None else shape[0], *_kept_extents(shape[1:], subscript[1:])) if shape else ()


@implements(np.average)
def average(a, axis=None, weights=None, returned=False, *, keepdims=False):
    a = np.asarray(a)
    if weights is None:
        result = np.mean(a, axis, keepdims=keepdims)
        if not returned:
            return result
        return result, reduce_along(a, axis, keepdims, lambda part: result.dtype(part.size))
    weights = _weights_for(a, np.asarray(weights), axis)
    dtype = promoted(mean_type(a, None), weights)
    scale = np.sum(weights, axis, dtype, keepdims=keepdims)
    if not np.all(scale):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    products = map_elements(lambda x, weight: apply("mul", dtype(x), dtype(weight)), a, weights)
    result = map_elements(lambda x, y: apply("truediv", x, y), np.sum(products, axis, keepdims=keepdims), scale)
    return (result, scale) if returned else result


def _pair_moments(x, y, double):
    """The sums of the products of two vectors' deviations: x with x, x with y, and y with y."""
    if len(x) != len(y):
        raise ValueError(f"the variables must have as many observations as each other, not {len(x)} and {len(y)}")
    x_mean = y_mean = xy = double(0)
    for index in independent(x.shape):
        x_mean, y_mean = x_mean + double(at(x, index)), y_mean + double(at(y, index))
    x_mean, y_mean = x_mean / len(x), y_mean / len(x)
    xx = yy = np.float64(0)
    for index in independent(x.shape):
        dx, dy = double(at(x, index)) - x_mean, double(at(y, index)) - y_mean
        xx, xy, yy = xx + squared_size(dx), xy + dx * conjugated(dy), yy + squared_size(dy)
    return xx, xy, yy


def _hermitian(first, across, second, dtype):
    def element(index):
        row, column = index
        diagonal = select(row == 0, dtype(first), dtype(second))
        return select(row == column, diagonal, dtype(select(row == 0, across, conjugated(across))))

    return tabulate((2, 2), element)


def _as_rows(m, rowvar):
    if m.ndim > 2:
        refuse("a covariance takes at most 2 dimensions", "reshape it to variables by observations", m)
    if m.ndim < 2:
        return m[None] if m.ndim else m[None, None]
    return m if rowvar else m.T


def _variables(m, y, rowvar):
    """A matrix with a row for each variable."""
    rows = _as_rows(m, rowvar)
    if y is None:
        return rows
    return np.concatenate((rows, _as_rows(y, rowvar or y.ndim < 2 or len(y) == 1)))


def _observation_weights(weights, count, name):
    weights = np.asarray(weights, np.float64)
    if weights.ndim != 1:
        refuse(f"`{name}` must be a vector", "give one weight for each observation", weights)
    if name == "fweights" and np.any(weights != np.rint(weights)):
        raise TypeError("fweights must be integer")
    if len(weights) != count:
        raise RuntimeError(f"there are {count} observations but {len(weights)} {name}")
    if np.any(weights < 0):
        raise ValueError(f"{name} cannot be negative")
    return weights


def _scatter(rows, double, ddof, fweights, aweights):
    """The matrix of the sums of the products of the rows' deviations, and what to divide it by."""
    count = rows.shape[1]
    if fweights is None and aweights is None:
        centred = rows - np.mean(rows, 1, double, keepdims=True)
        return centred @ conjugated(centred).T, count - ddof
    repeats = 1.0 if fweights is None else _observation_weights(fweights, count, "fweights")
    trust = 1.0 if aweights is None else _observation_weights(aweights, count, "aweights")
    weights = repeats * trust
    centred, whole = rows - average(rows, 1, weights, keepdims=True), np.sum(weights)
    return centred @ conjugated(centred * weights).T, whole - ddof * np.sum(weights * trust) / whole


def _operands(m, y):
    m, y = np.asarray(m), None if y is None else np.asarray(y)
    return m, y, double_type(m) if y is None else promoted(double_type(m), y)


def _is_pair(m, y):
    return y is not None and m.ndim == 1 and y.ndim == 1


@implements(np.cov)
def cov(m, y=None, rowvar=True, bias=False, ddof=None, fweights=None, aweights=None, *, dtype=None):
    m, y, double = _operands(m, y)
    result = as_dtype(dtype, double)
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    ddof = (0 if bias else 1) if ddof is None else int(ddof)
    if _is_pair(m, y) and fweights is None and aweights is None:
        xx, xy, yy = _pair_moments(m, y, double)
        freedom = float(apply("max", len(m) - ddof, 0))
        return _hermitian(xx / freedom, xy / freedom, yy / freedom, result)
    sums, freedom = _scatter(_variables(m, y, rowvar), double, ddof, fweights, aweights)
    matrix = map_elements(lambda x: result(x / float(apply("max", freedom, 0))), sums)
    return matrix[0, 0, ...] if y is None and m.ndim < 2 else matrix


def _within_one(x):
    if x.dtype.kind == "c":
        return complex(_within_one(x.real), _within_one(x.imag))
    return apply("minimum", apply("maximum", x, -1.0), 1.0)


def _correlation(across, first, second):
    return _within_one(across / root(first) / root(second))


@implements(np.corrcoef)
def corrcoef(x, y=None, rowvar=True, *, dtype=None):
    x, y, double = _operands(x, y)
    result = as_dtype(dtype, double)
    if _is_pair(x, y):
        xx, xy, yy = _pair_moments(x, y, double)
        return _hermitian(xx / xx, _correlation(xy, xx, yy), yy / yy, result)
    if y is None and x.ndim < 2:
        spread = var(x, None, np.float64)
        return result(spread / spread)
    sums = _scatter(_variables(x, y, rowvar), double, 0, None, None)[0]

    def element(index):
        row, column = index
        return result(_correlation(at(sums, index), at(sums, (row, row)).real, at(sums, (column, column)).real))

    return tabulate(sums.shape, element)

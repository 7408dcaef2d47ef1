"""Matrices with a structure: diagonals, triangles and powers."""

import operator

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, broadcast_to, common_dtype, put, refuse, select, tabulate
from oxjit.lib._arguments import as_dtype, kind_of
from oxjit.lib._index_loops import for_each
from oxjit.lib._register import implements
from oxjit.lib._shapes import check_order, checked_shape
from oxjit.lib.numpy.shape.reshaping import flattened
from oxjit.lib.numpy.shape.views import last_diagonal


def _by_diagonal(shape, dtype, holds):
    return tabulate(shape, lambda index: dtype(holds(index[1] - index[0])))


@implements(np.eye)
def eye(N, M=None, k=0, dtype=float, order="C"):
    check_order(order, ("C", "F"))
    (rows, columns), k = checked_shape((N, N if M is None else M)), operator.index(k)
    k = max(k, -rows)
    if order == "F":
        return eye(columns, rows, -k, dtype).T
    return _eye(rows, columns, k, as_dtype(dtype, float))


@operation("eye")
def _eye(rows, columns, k, dtype):
    result = allocate((rows, columns), dtype, True)
    for row in range(max(-k, 0), min(rows, columns - k)):
        put(result, (row, row + k), 1)
    return result


@_eye.form(Placement.OFFLOADED)
def _eye_by_elements(rows, columns, k, dtype):
    return _by_diagonal((rows, columns), dtype, lambda diagonal: diagonal == k)


@implements(np.identity)
def identity(n, dtype=None):
    return eye(n, dtype=dtype)


@implements(np.diag)
def diag(v, k=0):
    v = np.asarray(v)
    if v.ndim not in (1, 2):
        refuse("`np.diag` takes a vector or a matrix", "use `np.diagonal` or `np.diagflat`", v)
    # NumPy's is a read-only view, but programs written for Numba change theirs.
    return diagflat(v, k) if v.ndim == 1 else last_diagonal(v, operator.index(k)).copy()


@implements(np.diagflat)
def diagflat(v, k=0):
    v, k = flattened(v), operator.index(k)
    result = allocate((len(v) + abs(k),) * 2, v.dtype, True)
    last_diagonal(result, k)[...] = v
    return result


def _check_square(a):
    if kind_of(a) != "array" or a.ndim < 2:
        refuse("a diagonal needs an array of at least 2 dimensions", "reshape it", a)
    if min(a.shape) != max(a.shape):
        raise ValueError(f"All dimensions of input must be of equal length, not {a.shape}")


@implements(np.diag_indices)
def diag_indices(n, ndim=2):
    return (np.arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr):
    _check_square(arr)
    return diag_indices(len(arr), arr.ndim)


@implements(np.fill_diagonal)
def fill_diagonal(a, val, wrap=False):
    if kind_of(a) != "array" or a.ndim != 2:
        _check_square(a)
    values, turn = np.asarray(val).flatten(), 0
    if len(values) == 0 or a.size == 0:
        return
    # A tall matrix that wraps has a row with nothing between one diagonal and the next.
    for first in range(0, len(a) if wrap and a.ndim == 2 else 1, a.shape[1] + 1):
        count = min(len(a) - first, a.shape[1])
        _deal_along_diagonal(a, first, count, values, turn)
        turn += count


def _deal_along_diagonal(a, first, count, values, turn):
    def visit(index):
        (k,) = index
        put(a, (first + k, *(k,) * (a.ndim - 1)), at(values, 0 if len(values) == 1 else (turn + k) % len(values)))

    for_each(count, visit)


def _extents(rows, columns):
    return max(operator.index(rows), 0), max(operator.index(rows if columns is None else columns), 0)


@implements(np.tri)
def tri(N, M=None, k=0, dtype=float):
    k = operator.index(k)
    return _by_diagonal(_extents(N, M), as_dtype(dtype, float), lambda diagonal: diagonal <= k)


def _triangle(m, holds):
    m = np.asarray(m)
    if m.ndim == 0:
        refuse("a triangle needs at least one dimension", "pass a matrix", m)
    m = broadcast_to(m, m.shape * 2) if m.ndim == 1 else m
    return tabulate(m.shape, lambda index: select(holds(index[-1] - index[-2]), at(m, index), m.dtype(0)))


@implements(np.tril)
def tril(m, k=0):
    return _triangle(m, lambda diagonal: diagonal <= operator.index(k))


@implements(np.triu)
def triu(m, k=0):
    return _triangle(m, lambda diagonal: diagonal >= operator.index(k))


@operation("triangle_indices")
def _triangle_indices(shape, k, is_upper):
    (height, width), k = shape, operator.index(k)

    def columns_of(row):
        return range(max(row + k, 0), width) if is_upper else range(min(row + k + 1, width))

    count = 0
    for row in range(height):
        count += len(columns_of(row))
    rows, columns, slot = allocate(count, np.int64, False), allocate(count, np.int64, False), 0
    for row in range(height):
        for turn, column in enumerate(columns_of(row)):
            put(rows, slot + turn, row)
            put(columns, slot + turn, column)
        slot += len(columns_of(row))
    return rows, columns


@_triangle_indices.form(Placement.OFFLOADED)
def _triangle_indices_by_mask(shape, k, is_upper):
    k = operator.index(k)
    return np.nonzero(_by_diagonal(shape, np.bool_, lambda diagonal: diagonal >= k if is_upper else diagonal <= k))


@implements(np.tril_indices)
def tril_indices(n, k=0, m=None):
    return _triangle_indices(_extents(n, m), k, False)


@implements(np.triu_indices)
def triu_indices(n, k=0, m=None):
    return _triangle_indices(_extents(n, m), k, True)


def _matrix_shape(arr):
    if kind_of(arr) != "array" or arr.ndim != 2:
        refuse("the array must have 2 dimensions", "pass one matrix", arr)
    return arr.shape


@implements(np.tril_indices_from)
def tril_indices_from(arr, k=0):
    return _triangle_indices(_matrix_shape(arr), k, False)


@implements(np.triu_indices_from)
def triu_indices_from(arr, k=0):
    return _triangle_indices(_matrix_shape(arr), k, True)


@implements(np.mask_indices)
def mask_indices(n, mask_func, k=0):
    return np.nonzero(mask_func(np.ones((n, n), np.int64), k))


@implements(np.vander)
def vander(x, N=None, increasing=False):
    x = np.asarray(x)
    if x.ndim != 1:
        refuse("`np.vander` takes a vector", "flatten it", x)
    dtype, count = common_dtype(x, np.int64), len(x) if N is None else operator.index(N)
    result = allocate((len(x), count), dtype, False)

    def fill_row(index):
        (row,) = index
        base, power = at(x, row), dtype(1)
        for exponent in range(count):
            put(result, (row, exponent if increasing else count - 1 - exponent), power)
            power = dtype(power * dtype(base))

    for_each(x.shape, fill_row)
    return result

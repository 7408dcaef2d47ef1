import numpy as np
from table import Row

from samples import SOME, layouts, sample

V, M = sample(4), sample((2, 3))


def geometry(a):
    return a.shape, a.strides, a.itemsize


def after_fill(a, value):
    a.fill(value)


def is_copy(copy, original):
    copy[...] = 1
    return copy, copy.strides, original


RANGES = [(0, 5, 2), (5, 0, -2), (3, 3, 1), (3, 0, 1), (0, 1, 0), (0.0, 1.0, 0.1), (1.0, -1.0, -0.3), (0, 1, np.nan)]

ROWS = [
    Row(lambda n: (np.zeros(n), np.ones(n, int), np.empty(n, "f4").shape), [3, 0, -1, ((2, 3),), ((),), ((2, -1),)]),
    Row(lambda n: (geometry(np.empty((n, 2), order="F")), np.zeros([n, 2], bool), np.ones(shape=(1, n))), [3]),
    Row(lambda x: (np.full(3, x), np.full((2, 4), x, np.complex64)), [1, 2.5, True, 1j, np.float32(2), V[:1], V]),
    Row(lambda a: (np.zeros_like(a), np.ones_like(a), np.full_like(a, 2.5)), [*(sample(2, t) for t in SOME), 1.5]),
    Row(lambda a: (geometry(np.empty_like(a)), geometry(np.zeros_like(a, np.int8, "C"))), layouts(M)),
    Row(lambda a: (np.ones_like(a, shape=(3, 1)), np.full_like(a, 2, dtype=bool)), [M, ((1, 2),)]),
    Row(after_fill, [(M.T, 2), (sample(3, "i4"), 2.5)]),
    Row(lambda a: (is_copy(a.copy(), a), is_copy(np.copy(a), a), a.copy("F").strides), [*layouts(M), sample(())]),
    Row(lambda a: (a.astype(np.int32), a.astype(bool), np.astype(a, complex)), [M, M.T, np.float32(2.5), M[:0]]),
    Row(lambda a: is_copy(a.astype(float, copy=False), a), [V, sample(3, "i4")]),
    Row(lambda n: (np.arange(n), np.arange(n, dtype=np.float32), np.arange(1, n)), [4, 0, -1, 2.5, np.int32(3)]),
    Row(lambda a, b, c: np.arange(a, b, c), RANGES),
    Row(lambda x, y: (np.array([x, y]), np.array([[x, 1], [2, y]]), np.array((x, y), np.complex64)), [(1, 2.5)]),
    Row(lambda a, b: np.array([a, b]), [(V, V), (V, V[:2]), (M, M), (True, False), (np.float32(1), 1.0)]),
    Row(lambda n: (np.array([k * 2 for k in range(n)]), np.array(range(n), float), np.array([])), [3]),
    Row(lambda n: np.array([[k * 1.5 for k in range(m, n)] for m in range(2)]), [0, 3]),
    Row(lambda a: (is_copy(np.array(a), a), np.array(a, ndmin=3), np.array(a, order="F").strides), layouts(M)[:2]),
    Row(lambda a: (is_copy(np.asarray(a), a), np.asanyarray(a, np.int16)), [M, 2.5, ((1, 2),)]),
    Row(lambda a: a.item(), [V[:1], V, sample((1, 1), "u1"), np.float32(1.5), sample((), bool), sample(1, complex)]),
    Row(
        lambda a, i: a.item(i),
        [(M.T, 4), (M, -6), (M, 6), (M, (1, 2)), (M, (2, 0)), (M, (0, 0, 0))],
        rejects={"argument-types": 1},
    ),
    Row(lambda a: np.array(a.tolist()), [V, M.T, sample((2, 1, 2), "u1"), sample(())]),
    Row(lambda a: np.asarray_chkfinite(a), [V, V * np.inf, 1]),
    Row(lambda a: np.iterable(a), [V, sample(()), 1, ((1, 2),)]),
    Row(lambda a: (np.shape(a), np.ndim(a), np.size(a)), [M, 1.5, (((1, 2), (3, 4)),)]),
    Row(lambda a, k: np.size(a, k), [(M, 1), (M, -2), (M, 2)]),
]

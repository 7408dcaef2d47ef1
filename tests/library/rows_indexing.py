import numpy as np
from table import Row

from samples import layouts, sample

V, M, T, Q = sample(6), sample((4, 6)), sample((3, 4, 5)), sample((2, 3, 4, 5))
K, J = np.array([2, -1, 0, 2]), np.array([[1], [-2], [0]])
NONE = K[:0]


def stored(a, index, value):
    a[index] = value


def updated(a, index, value):
    a[index] += value


def mixed_stores(a, i, j):
    a[i, :, j] = 1
    a[1, ..., i] = a[0, ..., i]
    a[:, [0, 2], [1, 3]] *= 2
    a[[0, 1]] = a[[1, 0]]
    a[a[:, :, 0] > 0, 1:3] = (7, 8)
    a[1:, a[0] < 0] = 9


def sequence_stores(a, x):
    a[0, :2] = [x, 1]
    a[1:3, 4:] = ((1, 2), (3, x))
    a[3] = [k * x for k in range(6)]
    a[[0, 2], 3] = [5, 6]


def overlapping_stores(a):
    a[a] = a[::-1]
    a[a > 1] = a[:1]


def clamp(a):
    a[a < 0] = 0
    a[a > 2] *= -1


ROWS = [
    Row(
        lambda a, i: a[i], [(a, i) for a in (V, M.T) for i in (K, J, NONE, K + 4, K - 6)], covers=("operator.getitem",)
    ),
    Row(
        lambda a, i: a[i],
        [(V, np.uint8([5, 0])), (V, np.int8([-6])), (V[:0], NONE), (V[:0], K), (V, V), (1j * V, K)],
        rejects={"not-an-integer": 1},
    ),
    Row(lambda a, i, j: a[i, j], [(M, K, K), (M, J, K), (T, J, K), (M, K, K[:3]), (M, K, K + 9), (M, NONE, K[:1] + 9)]),
    Row(lambda a, i, j: (a[:, i, j], a[j, :, i], a[..., i], a[1, :, i], a[:, 1, i], a[None, j, None]), [(T, K, J)]),
    Row(lambda a, i: (a[:, i, ..., i, 1:], a[::-1, i, :, 0], a[0, i, i], a[1:, None, i, -1]), [(Q, K)]),
    Row(lambda a, k: (a[[k, 0]], a[[0, 1], [1, k]], a[[[0, 1], [k, 0]]], a[:, (1, k)], a[[]]), [(M, 2), (M, 4)]),
    Row(
        lambda a, n: (a[[-k for k in range(n)]], a[range(n), range(n)], a[[True, False, True, n > 2]]), [(M, 3), (M, 0)]
    ),
    Row(lambda a: a[a > 0.3], [V, V[:0], -abs(V), abs(V), *layouts(M), sample(9, "u1"), sample(())]),
    Row(
        lambda a, m: a[m],
        [(M, M[:, 0] > 0), (T, T[..., 0] > 0), (M, V > 0), (V, M > 0), (M, M.T > 0), (V, True)],
        rejects={"too-many-indices": 1},
    ),
    Row(lambda a, m: (a[:, m], a[0, m], a[m[:3], :, 1], a[..., m, 1:], a[J, m]), [(T, K > 0), (T, K > 5), (T, V > 0)]),
    Row(lambda a: (a[:, a[0, ..., 0] > 0], a[a[:, 0, 0, 0] > 0, :, [1]], a[False], a[0, True]), [Q]),
    Row(lambda a, i: a[i, i, i], [(M, K)], raises=True, rejects={"too-many-indices": 1}),
    Row(
        stored,
        [(V, K, 1), (V, K, V[:4]), (V, K, V), (V, K + 4, 1), (M, K, V), (M, (J, K), K)],
        covers=("operator.setitem",),
    ),
    Row(stored, [(M, M > 0, 1), (M, M > 0, M[M > 0]), (M, M > 0, V[:1]), (M, M > 0, V), (M.T, V > 0, V[:4])]),
    Row(stored, [(K, K[:2], V[:2]), (V, K, M[:1, :4]), (V, K > 0, 1), (M, K > 0, M[:2]), (V, False, 1)]),
    Row(updated, [(V, K, 1), (M, (K, K), V[:4]), (M, M > 0, 2.5)]),
    Row(mixed_stores, [(T, K, J)]),
    Row(sequence_stores, [(M, 2.5), (M[:, :5], 2.5)]),
    Row(overlapping_stores, [np.array([2, 0, 3, 1])]),
    Row(clamp, [sample(99), sample(99, "i1"), M.T]),
    Row(lambda a: (np.nonzero(a), np.where(a > 1), a.nonzero()), [K, M > 0, T.T * (T.T > 0), M[:0]]),
    Row(lambda a: (np.flatnonzero(a), np.argwhere(a)), [K, M.T > 0, M[:0], 1, 0, 1j * K]),
    Row(lambda c, a: (np.extract(c, a), np.compress(c.ravel(), a)), [(M > 0, M), (K, V), (V, K)]),
    Row(lambda a, k: a.compress([True, False, True], k), [(M, 0), (M, -1), (M[:2], 0)]),
    Row(lambda a, m, v: np.place(a, m, v), [(M.T, M > 0, V[:4]), (V, V > 0, 1), (V, V > 0, V[:0]), (V, K > 0, V)]),
    Row(lambda a, m, v: np.putmask(a, m, v), [(M, M > 0, V[:5]), (M, M > 0, -M), (V, V > 0, V[:0]), (V, K > 0, V)]),
    Row(
        lambda a, b: (np.copyto(a[:2], b), np.copyto(a, -b, where=a > 0)),
        [(M, V), (K, 2), (K, 2.5), (M, V[:2])],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, i: (np.take(a, i), a.take(i, -1)), [(M, K), (M.T, J), (V, 2), (V, 6), (V, NONE), (V, (0, -1))]),
    Row(
        lambda a, i, k: (np.take(a, i, k, mode="wrap"), np.take(a, i, k, mode="clip")), [(M, K * 5, k) for k in (0, 1)]
    ),
    Row(lambda a, i: np.take(a, i, mode="wrap"), [(V[:0], K), (V[:0], NONE)]),
    Row(lambda a, i, v: np.put(a, i, v), [(M.T, K * 7, V[:3]), (V, 2, 1), (V, K * 7, V), (V, K, V[:0]), (V[:0], K, V)]),
    Row(lambda a, i: a.put(i, 0, "clip"), [(V, K * 7)]),
    Row(
        lambda a, i, k: np.take_along_axis(a, i, k),
        [(M, i, k) for i in (J, J.T, J.T + 5, K) for k in (0, 1, None)],
        rejects={"argument-types": 5},
    ),
    Row(lambda a, i, v, k: np.put_along_axis(a, i, v, k), [(M, J.T, V[:3], 1), (M, J.T, V, 0), (M, K, 1, None)]),
    Row(lambda a, i: a[np.ix_(i > 0, [1, 3])], [(M, K)]),
    Row(lambda i, a: (np.choose(i, [a, -a, 7]), i.choose((1, 2, 3))), [(abs(K), V[:4]), (abs(J), V), (K, V[:4])]),
    Row(
        lambda i, a: (np.choose(i, a, mode="wrap"), np.choose(i, [-r for r in a], mode="clip")),
        [(J, M), (K, V), (K, M)],
    ),
    Row(lambda a: np.select([a > 1, a > 0], [a, 1], -a), [V, M, K, np.float32(V), 2.0]),
    Row(lambda a, n: np.select([a > k for k in range(n, 0, -1)], [a * k for k in range(3)]), [(M, 3), (M, 2)]),
]

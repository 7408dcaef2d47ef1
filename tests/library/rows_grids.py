import numpy as np
from table import Row

from samples import sample

V, M, T = sample(3), sample((4, 3)), sample((3, 3, 3))
K = np.array([5, 0, 11, 7])
SPANS = [
    (0, 1, 5),
    (-3, 8, 1),
    (2, 1, 0),
    (0, 1, -1),
    (0.1, -7.3, 50),
    (0.0, 5e-324, 4),
    (np.float32(1), 2, 7),
    (V, 1, 4),
]
DIAGONALS = [(a, k) for a in (M, M.T, V, M[:0]) for k in (0, 1, -2, 9)]


def bowl(i, j):
    return i * i + j


ROWS = [
    Row(lambda a, b, n: np.linspace(a, b, n), [*SPANS, (0, 1 + 2j, 3)], rtol=1e-300),
    Row(lambda a, b, n, end: np.linspace(a, b, n, end, True), [(*s, end) for s in SPANS[:3] for end in (True, False)]),
    Row(lambda a: (np.linspace(-a, 9, 7, dtype=int), np.linspace(a, 9), np.linspace(a, (1, 2, 3), 4, axis=-1)), [2, V]),
    Row(lambda a, b, n: (np.logspace(a, b, n), np.logspace(a, b, n, False, 2)), SPANS),
    Row(
        lambda a, b, n: np.geomspace(a, b, n),
        [(1, 1000, 4), (-1, -8, 4), (0, 1, 3), (-1, 1, 3), (2, 3, 1), (V, 2 * V, 3)],
    ),
    Row(lambda a: np.geomspace(a, 256, 8, endpoint=False, dtype=np.float32), [1]),
    Row(lambda a, b: (np.meshgrid(a, b), np.meshgrid(a, b, a, indexing="ij"), np.meshgrid(a)), [(V, K), (M, K[:0])]),
    Row(lambda a, b: (np.meshgrid(a, b, b, sparse=True), np.meshgrid(a, b, copy=False)), [(V, K)]),
    Row(lambda s: (np.indices(s), np.indices(s, np.float32, sparse=True)), [((2, 3),), ((0, 3),), ((4,),), ((2, -1),)]),
    Row(lambda n: (np.fromfunction(bowl, (n, 2)), np.fromfunction(lambda i: i, (n,), dtype=int)), [3]),
    Row(lambda n, count: np.fromiter((k * k for k in range(n)), float, count), [(4, -1), (4, 2), (4, 0), (4, 5)]),
    Row(lambda k: (np.unravel_index(k, (4, 3)), np.unravel_index(k, (2, 3, 2), "F")), [7, 12, -1, K, K + 1, K[:0]]),
    Row(lambda i: np.ravel_multi_index(i, (12, 6)), [((1, 2),), ((1, 6),), ((K, 2),), K.reshape(2, 2) // 2, K]),
    Row(lambda i: np.ravel_multi_index((i, -i), (4, 3), ("clip", "wrap"), "F"), [K]),
    Row(lambda a, n: (np.r_[a, 0, 1:n], np.r_[[1, n]], np.r_[0:1:3j, a], np.r_[a, 2.5]), [(V, 4), (np.float32(V), 0)]),
    Row(lambda a, b: (np.c_[a, b], np.c_[a, 0:4], a[np.s_[1:, ::2]]), [(M, K), (M, V)]),
    Row(lambda n: (np.mgrid[:n, 1:3], np.mgrid[0:1:3j, -1:n:2], np.mgrid[1:n], np.ogrid[:n, 0:1:0.5]), [3, 0]),
    Row(lambda n: (np.eye(n), np.identity(n, int), np.eye(n, 4, 1, bool), np.eye(n, 2, -1, order="F")), [3, 0, -1]),
    Row(lambda a, k: (np.diag(a, k), np.diagflat(a, k)), [*DIAGONALS, (T, 0)], rejects={"argument-types": 1}),
    Row(lambda n, k: (np.mask_indices(n, np.triu), np.mask_indices(n, np.tril, k)), [(3, 1), (4, -2), (0, 0), (-1, 0)]),
    Row(lambda a: (np.diag_indices(len(a), 3), np.diag_indices_from(a)), [T, M, M[:3]]),
    Row(
        lambda a, v: np.fill_diagonal(a, v),
        [(M, 1), (M.T, V[:2]), (T, V), (T[:2], V), (V, 1), (M, V[:0])],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, v: np.fill_diagonal(a, v, wrap=True), [(sample((n, 3)), K) for n in (2, 4, 5, 10)]),
    Row(lambda n, k: (np.tri(n), np.tri(n, 4, k, int)), [(3, 1), (3, -1), (0, 0), (-1, 0)]),
    Row(lambda a, k: (np.tril(a, k), np.triu(a, k)), [*DIAGONALS, (T > 0, 0)]),
    Row(
        lambda n, k: (np.tril_indices(n, k), np.triu_indices(n, k, 4)), [(n, k) for n in (0, 3, 6) for k in (0, 2, -2)]
    ),
    Row(
        lambda a, k: (np.tril_indices_from(a), np.triu_indices_from(a, k)),
        [(M, 1), (V, 0)],
        rejects={"argument-types": 1},
    ),
    Row(
        lambda x, n: (np.vander(x), np.vander(x, n, True)),
        [(V, 5), (V, 0), (V, -1), (np.uint8(K), 4), (M, 2)],
        rejects={"argument-types": 1},
    ),
]

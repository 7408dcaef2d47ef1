import numpy as np
from table import Row

from samples import sample

V, M, T = sample(3), sample((2, 3)), sample((2, 3, 4))
PAIRS = [(V, sample(3, "i4")), (M, M[::-1]), (M, M.T), (T, T), (V, M), (1, 2.5)]


def rows_of(a, n):
    return [a * k for k in range(n)]


ROWS = [
    Row(
        lambda a, b: np.concatenate((a, b)),
        [*PAIRS, (V[:0], V), (sample(2, "u1"), sample(2, "i1")), (M[:0], M)],
        rejects={"argument-types": 2},
    ),
    Row(lambda a, b, k: np.concatenate([a, b + 1, a], k), [(M, b, k) for b in (M, M[:1]) for k in (0, -1, 2)]),
    Row(
        lambda a, b: np.concatenate((a, b, [1, 2]), axis=None, dtype=np.float32),
        [(M.T, 1), (V, 1j)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, out: np.concatenate((a, a), out=out), [(V, np.zeros(6)), (V, np.zeros(5))]),
    Row(lambda a, n: np.concatenate(rows_of(a, n), -1), [(M, 3), (M, 0), (V, 1)]),
    Row(lambda a: np.concatenate(a), [T, V], rejects={"argument-types": 1}),
    Row(lambda a, b: np.stack((a, b)), PAIRS, rejects={"argument-types": 1}),
    Row(lambda a, n, k: np.stack(rows_of(a, n), axis=k), [(M, 3, k) for k in (0, 1, -1, 3)] + [(M, 0, 0)]),
    Row(lambda a, b: np.vstack((a, b)), PAIRS, covers=("numpy.row_stack",)),
    Row(lambda a, b: np.hstack((a, b)), PAIRS, rejects={"argument-types": 1}),
    Row(lambda a, b: np.dstack((a, b)), PAIRS[:3]),
    Row(lambda a, b: np.column_stack((a, b)), [*PAIRS[:3], (V, M.T)]),
    Row(lambda a: (np.vstack(rows_of(a, 3)), np.hstack(rows_of(a, 2)), np.column_stack(rows_of(a, 2))), [V]),
    Row(lambda a, b: np.append(a, b), [(V, 1), (M, V), (sample(2, "i4"), 1), (V[:0], (1, 2))]),
    Row(lambda a, b: np.append(a, b, axis=1), PAIRS[1:3]),
    Row(lambda a, b: np.block([[a, b], [b, a]]), PAIRS[:3] + PAIRS[-1:]),
    Row(lambda a: (np.block([a, 1]), np.block([rows_of(a, 2) for _ in range(2)]), np.block(a)), [V]),
]

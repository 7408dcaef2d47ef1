import numpy as np
from table import Row

from samples import sample

V, M, T = sample(6), sample((4, 6)), sample((2, 3, 4))
K, WHOLE = np.array([2, -1, 0, 2]), sample((3, 4), "i4")
SPARSE = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 2, 0]])
WIDTHS = [
    (V, 2),
    (V, 15),
    (V[:1], 3),
    (V[:0], 1),
    (V[:0], 0),
    (V, -1),
    (WHOLE, ((1, 5), (9, 0))),
    (WHOLE[:0], ((0, 0), (1, 1))),
]


def laid_out(parts):
    """The parts' sizes, and their elements in turn. The store shows that they are views."""
    parts[0][...] = 7
    return np.array([part.shape for part in parts]), np.concatenate(parts, axis=None)


def halves(a):
    left, right = np.hsplit(a, 2)
    return left - right


ROWS = [
    Row(
        lambda a, n: laid_out(np.split(a, n)),
        [(V, 3), (V, 4), (V, 0), (V, -1), (M, 2), (V, (1, 4)), (V, K), (V, K[:0])],
    ),
    Row(lambda a, n, k: laid_out(np.array_split(a, n, k)), [(M, n, k) for n in (0, 4, 7) for k in (0, -1, 2)]),
    Row(lambda a: (laid_out(np.vsplit(a, [1])), laid_out(np.dsplit(a, 2))), [T, M], rejects={"argument-types": 1}),
    Row(halves, [V, M]),
    Row(
        lambda a, n: np.repeat(a, n),
        [(V, 2), (V, 0), (V, -1), (M.T, 3), (1.5, 2), (K, abs(K)), (K, K), (V, K[:1]), (V, K[:0])],
    ),
    Row(lambda a, n, k: a.repeat(n, k), [(M, n, k) for n in (2, abs(K)) for k in (0, 1)] + [(M.T, abs(K), -1)]),
    Row(lambda a, n: np.tile(a, n), [(V, 2), (V, 0), (V, -1), (M.T, 2), (V, (2, 3)), (M, (2, 1, 2)), (3, 2)]),
    Row(lambda a, s: np.resize(a, s), [(V, 15), (V, 2), (V, -1), (V[:0], 3), (M.T, (5, 7))]),
    Row(lambda a, n: np.roll(a, n), [(V, 2), (V, -13), (V[:0], 1), (M.T, 5), (V, (1, 2))]),
    Row(lambda a, n, k: np.roll(a, n, k), [(M, 1, 0), (M, -2, -1), (M, 1, 2), (M, (1, 2), (1, 0)), (M, 2, (1, 1))]),
    Row(lambda a, i: np.delete(a, i), [(V, 0), (V, -1), (V, 6), (M, 7), (V, K), (V, K + 4), (V, V > 0), (V, K > 0)]),
    Row(
        lambda a, k: (np.delete(a, 1, k), np.delete(a, [0, 2], k), np.delete(a, slice(1, None, 2), k)), [(M, 0), (M, 1)]
    ),
    Row(
        lambda a, i, v: np.insert(a, i, v),
        [(V, 0, 1), (V, 6, 1), (V, 7, 1), (K, -1, V), (V, K, K), (V, K[:1], K), (V, K, V)],
    ),
    Row(
        lambda a, i, v, k: np.insert(a, i, v, k),
        [(M, 1, V, 0), (M, 1, V[:4], 1), (M, K, 5, 1), (M, K, V, 0), (M, K[:1], V, 1)],
    ),
    Row(lambda a: (np.insert(a, slice(1, 4), 0), np.insert(a, a > 0, 0), np.insert(a, [6, 6], [1, 2])), [V]),
    Row(lambda a: (np.trim_zeros(a), np.trim_zeros(a, "f"), np.trim_zeros(a, "B")), [*SPARSE, K, K[:0], SPARSE]),
    Row(
        lambda a, n: np.pad(a, n),
        [*WIDTHS, (M.T, (1, 2)), (M, np.array([[1], [2]])), (M, K[:1]), (M, K[:3]), (V, 1.5)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a: (np.pad(a, 1, constant_values=((1, 2), (3, 4))), np.pad(a, [(0, 1)], constant_values=2.5)), [M]),
    Row(lambda a, n: (np.pad(a, n, "edge"), np.pad(a, n, "wrap"), np.pad(a, n, "empty").shape), WIDTHS),
    Row(lambda a, n: (np.pad(a, n, "reflect"), np.pad(a, n, mode="symmetric")), WIDTHS),
    Row(lambda a, n: np.pad(a, n, "reflect", reflect_type="odd"), WIDTHS),
    Row(lambda a, n: np.pad(a, n, "symmetric", reflect_type="odd"), WIDTHS),
    Row(lambda a, n: np.pad(a, n, "linear_ramp", end_values=(5, -4)), WIDTHS),
    Row(lambda a, n: (np.pad(a, n, "maximum"), np.pad(a, n, "mean", stat_length=(2, 9))), WIDTHS),
    Row(lambda a: np.pad(a, 1, "minimum", stat_length=2), [V]),
    Row(lambda a: np.pad(a, 1, "edge", constant_values=1), [V], raises=True, rejects={"argument-types": 1}),
]

import numpy as np
from table import Row

from samples import sample, with_nan

V, M, T = sample(9), sample((3, 4)), sample((2, 3, 4))
WHOLE, PLACES = sample((3, 4), "i2"), np.array([0, 2, 2, -1, 0])
NUMBERS = [V, M, M.T, M[:0], WHOLE, with_nan(M), (1, 2, 3)]

ROWS = [
    Row(lambda a: (np.add.reduce(a), np.multiply.reduce(a, None), np.logaddexp.reduce(a)), [*NUMBERS, 2.5]),
    Row(lambda a: (np.maximum.reduce(a), np.fmin.reduce(a, -1), np.subtract.reduce(a), np.divide.reduce(a)), NUMBERS),
    Row(
        lambda a: (np.bitwise_and.reduce(a), np.bitwise_xor.reduce(a, (0, 1)), np.gcd.reduce(a, 1)),
        [WHOLE, M],
        rejects={"argument-types": 1},
    ),
    Row(lambda a: (np.logical_or.reduce(a), np.logical_and.reduce(a, 1, keepdims=True)), [WHOLE, M > 0, M[:0]]),
    Row(lambda a: np.logical_and.reduce((a > 0, a < 2, a != 1)), [WHOLE]),
    Row(
        lambda a, k: np.subtract.reduce(a, k, "f4", initial=10),
        [(M, 0), (M, 1), (M, 2), (M, None), (M[:0], 0)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a: np.hypot.reduce(a, 1, where=a > 0), [M]),
    Row(lambda a: np.not_equal.reduce(a), [M > 0, M], rejects={"argument-types": 1}),
    Row(
        lambda a: (np.add.accumulate(a), np.maximum.accumulate(a, -1), np.divide.accumulate(a)),
        [*NUMBERS, 2.5],
        rejects={"argument-types": 1},
    ),
    Row(
        lambda a, k: np.logical_xor.accumulate(a, k),
        [(WHOLE, 0), (WHOLE, 1), (WHOLE, None)],
        rejects={"argument-types": 1},
    ),
    Row(
        lambda a, i: np.add.reduceat(a, i),
        [(V, (0, 4, 1, 5, 5)), (WHOLE, (0, 2)), (V, (0, 9)), (V, (-1, 2)), (V, V)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, k: np.minimum.reduceat(a, np.array([1, 0]), k), [(T, 0), (T, 1), (T, -1), (T[:1], 0)]),
    Row(lambda a, b: (np.multiply.outer(a, b), np.less.outer(a, b)), [(V, V), (M, WHOLE), (2, V), (V, (1, 2))]),
    Row(lambda a, i, b: np.add.at(a, i, b), [(V, PLACES, 1), (V, PLACES, V[:5]), (V, PLACES * 9, 1), (V, PLACES, V)]),
    Row(lambda a, i: np.add.at(a, i, a[:5]), [(V, PLACES), (np.arange(5), PLACES.astype("i1"))]),
    Row(
        lambda a, i, b: np.multiply.at(a, i, b),
        [(M, PLACES, M[0]), (M, (PLACES, PLACES), 2), (M, M > 0, 2), (M, 1, 3), (M, (1, 2), 3), (M, (PLACES, 4), 2)],
    ),
    Row(lambda a, i: (np.maximum.at(a, (slice(1, None), i), 0), np.negative.at(a, i)), [(M, PLACES)]),
    Row(lambda a: np.add.at(a, 0), [V], raises=True, rejects={"argument-types": 1}),
]

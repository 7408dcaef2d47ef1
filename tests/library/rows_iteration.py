import numpy as np
from table import Row

from oxjit import pndindex
from samples import layouts, sample

V, M = sample(3), sample((2, 3))


def running_total(a):
    out, total = np.empty(a.shape), 0.0
    for index in pndindex(a.shape):
        total += a[index]
        out[index] = total
    return out


ROWS = [
    Row(
        lambda shape: np.array([index[-1] + 9.0 * index[0] for index in np.ndindex(shape)]),
        [3, ((2, 3),), ((2, 0),), ((2, -1),)],
    ),
    Row(lambda n: np.array([(k, i + j) for k, (i, j) in enumerate(np.ndindex(n, 2))]), [3]),
    Row(lambda a: np.array([(*index, x) for index, x in np.ndenumerate(a)]), [V, M.T, sample(())]),
    Row(lambda a: np.array([x.item() for x in np.nditer(a)]), [V, *layouts(M)[:3]]),
    Row(
        lambda a, b: np.array([float(x * y) for x, y in np.nditer((a, b))]), [(M, V), (M.T, V[:2]), (M, 2), (M, V[:2])]
    ),
    Row(lambda a, k: np.apply_along_axis(lambda v, n: v.sum() * n, k, a, 2), [(M, 0), (M, -1), (V, 0), (M[:0], 1)]),
    Row(lambda a: np.apply_along_axis(lambda v: np.outer(v, v[:2]), 0, a), [M, sample((3, 2, 4))]),
    Row(running_total, [V, M, sample(())]),
    Row(lambda n: np.array([i * j for i, j in pndindex(n, 3)]), [2]),
]

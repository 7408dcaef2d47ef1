import numpy as np
from table import Row

from oxjit import pndindex
from samples import layouts, sample

V, M = sample(3), sample((2, 3))


def differences(a):
    return [x - y for x, y in zip(a.flat, a.T.flat)]  # noqa: B905


def store_flat(a, k):
    a.flat[::2] = (7, 8)
    a.flat[k] += 1


def running_total(a):
    out, total = np.empty(a.shape), 0.0
    for index in pndindex(a.shape):
        total += a[index]
        out[index] = total
    return out


TESTED_ELSEWHERE = ("oxjit.stencil",)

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
    Row(
        lambda a: ([x * k for k, x in enumerate(a.flat)], differences(a)),
        [*layouts(M), V[::2]],
    ),
    Row(lambda a, k: (a.flat[k], len(a.flat)), [(a, k) for a in (M, M.T) for k in (1, -2, 6, np.array([[4, 0]]))]),
    Row(lambda a: (a.flat[1::2], a.flat.copy(), np.array(a.flat), np.sum(a.flat), a.tolist()), [M, M.T]),
    Row(store_flat, [(M, 1), (M.T, -2), (M.T, 6)]),
    Row(running_total, [V, M, sample(())]),
    Row(lambda n: np.array([i * j for i, j in pndindex(n, 3)]), [2]),
]

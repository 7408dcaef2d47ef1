import numpy as np
from table import Row

from samples import ALL, REAL, arrays, layouts, read_only, sample, unaligned, with_nan

V, M, T, LONG = sample(9), sample((4, 6)), sample((2, 3, 4), int), sample(700)
ODD = np.array([0.0, np.nan, -0.0, np.inf, -np.nan, 5e-324, 0.0, -np.inf, -0.0, -1e38, 1.0, 1 + 2**-52, 1.0])
#: Keys that differ only in bits that do not fit beside a position.
CLOSE = np.concatenate([1 + sample(300, int) * 2.0**-52, [-1e300, 1e300]])
ODD_COMPLEX = np.array([complex(re, im) for re in (np.nan, 1, -np.inf, 1) for im in (2, np.nan, -0.0, -3)])
METHODS = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull linear
    median_unbiased normal_unbiased lower higher midpoint nearest""".split()
LEVELS = np.arange(41) / 40


def spanning(dtype, count=200):
    """Values from all of an integer dtype's range."""
    if dtype.kind not in "iu":
        return sample(count, dtype)
    return np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)


def sorted_in_place(a):
    a.sort()
    a[::-1].sort(axis=0)


def partitioned(a, b, k):
    """What a partition fixes: the element at `k`, and those on either side in some order."""
    return b[k], np.sort(b[:k]), np.sort(b[k:]), len(a) == len(b)


def partitioned_in_place(a, k):
    a = a.copy()
    a.partition(k, 0)
    return a[k]


def by_method(method):
    return lambda a: np.quantile(a, LEVELS, method=method)


EVERY = [*map(spanning, ALL), ODD, ODD.astype("f4"), CLOSE, ODD_COMPLEX, V[:0], V[:1], V[::-2], unaligned(V)]
LENGTHS = [sample(count, int) * 0.5 for count in (0, 1, 2, 15, 16, 17, 31, 63, 64, 65, 128, 129, 1000)]
SETS = [(sample(30, int), sample(8, int, 1)), (T, V[:0]), (with_nan(M.round()), ODD), (V[:0], V[:0])]

ROWS = [
    Row(lambda a: (np.sort(a), np.argsort(a, kind="stable")), EVERY),
    Row(lambda a: (np.signbit(np.sort(a, stable=True)[:-2]), a.argsort(kind="mergesort")), [ODD, ODD[::-1]]),
    Row(lambda a, k: (np.sort(a, k), np.argsort(a, k, stable=True)), [(T, k) for k in (0, 1, -1, 3, None)]),
    Row(lambda a: (np.sort(a, 0), a.argsort(0, "stable")), [*layouts(with_nan(M)), M[:0], M[:, :0], sample((300, 2))]),
    Row(lambda a: (np.sort((3, a, 1)), np.argsort([2.0, a]), np.argsort(a)), [2]),
    Row(
        sorted_in_place,
        [*layouts(M), unaligned(V), LONG[::3], ODD_COMPLEX, read_only(V)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a: np.sort(a, kind="bubble"), [V], raises=True, rejects={"argument-types": 1}),
    Row(lambda a: np.sort(a), [2.0], raises=True, rejects={"axis-out-of-range": 1}),
    Row(lambda a: np.sort_complex(a), [V, sample(5, "i2"), ODD_COMPLEX]),
    Row(lambda a, b: np.lexsort((a, b)), [(LONG, sample(700, "u1")), (V, V[:3]), (T, T % 2), (V[:0], V[:0])]),
    Row(lambda a: np.lexsort(a, axis=0), [T % 3, T[0] % 2, T[:0]]),
    Row(
        lambda a, k: (partitioned(a, np.partition(a, k), k), partitioned(a, a[np.argpartition(a, k)], k)),
        [(a, k) for a in (LONG, CLOSE, ODD, spanning(np.dtype("i1")), ODD_COMPLEX) for k in (0, 7, -1, 150, -701)],
    ),
    Row(lambda a, k: (np.partition(a, k)[k], a[a.argpartition(k)][k]), [(LONG, np.array([600, -5, 3, 3, 4]))]),
    Row(lambda a: (np.partition(a, (1, 2), None)[1:3], np.argpartition(a, [0, 1, 2, 3], 0)), [M, M.T.copy().T]),
    Row(partitioned_in_place, [(M, 2), (M, 4), (M, 1.0)], rejects={"argument-types": 1}),
    Row(lambda a: (np.median(a), np.nanmedian(a)), [*EVERY, *LENGTHS, *map(with_nan, LENGTHS), ODD[1:2], 3]),
    Row(
        lambda a, k: (np.median(a, k), np.nanmedian(a, k, keepdims=True)), [(with_nan(T * 1.0), k) for k in (0, -1, 3)]
    ),
    Row(lambda a: (np.median(a, (0, 2)), np.median(a), np.median(a, 1, np.empty((2, 4)))), layouts(T)),
    Row(lambda a: np.median([a, np.inf, np.inf]), [1.0, np.inf]),
    *[Row(by_method(method), [V[:1], V[:8], LONG[:20], with_nan(V), LONG]) for method in METHODS],
    Row(lambda a: np.percentile(a, 35, method="lower"), [*map(spanning, REAL), np.arange(0)]),
    Row(lambda a, q: np.percentile(a, q), [(V.astype("f4"), q) for q in (10, 2.5, LEVELS, (0, 100), 101, np.nan)]),
    Row(lambda a, k: np.quantile(a, M[:2] % 1, k), [(T, k) for k in (0, -1, None, (0, 2), 3)]),
    Row(
        lambda a: (np.nanquantile(a, [0.1, 1], 1, keepdims=True), np.nanpercentile(a, 30)),
        arrays((4, 6), dtypes=["f8"])[:5],
    ),
    Row(lambda a: (np.nanquantile(a, 0.3, 0), np.quantile(a, 0.3, 0)), [with_nan(sample((3, 5))), with_nan(M)]),
    Row(lambda a: np.quantile(a, 0.5, method="mode"), [V, V * 1j], raises=True, rejects={"argument-types": 2}),
    Row(lambda a: (np.searchsorted(np.sort(a), a), np.sort(a).searchsorted(a[::2], "right")), EVERY),
    Row(
        lambda a, v: (np.searchsorted(a, v), np.searchsorted(a, v, side="right")),
        [(np.sort(a), v) for a in (ODD, ODD[:0], ODD_COMPLEX) for v in a[:8]]
        + [(np.sort(sample(20, "u1")), v) for v in (-1, 300, 4, 4.5, M, (1, 9), T[:0])]
        + [(V[:0], V), (V[:0], 1.0), (np.float32([0.1, 0.2]), 0.1), (M, 1.0)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, s: np.searchsorted(a, M, sorter=s), [(V, V.argsort()), (V, np.arange(3)), (V, np.arange(9) + 9)]),
    Row(lambda a: np.searchsorted(a, 1.0, "middle"), [V], raises=True),
    Row(lambda a: (np.unique(a), np.unique(a, return_counts=True)), [*arrays((5, 8), dtypes=["?", "i4"]), ODD, 3]),
    Row(lambda a: np.unique(a, True, True, True), [T, T.T, ODD, V[:0], ODD_COMPLEX[[4, 5, 4, 6]]]),
    Row(lambda a: np.unique(a, return_inverse=True, equal_nan=False), [ODD[:4], with_nan(V)[:6]]),
    Row(lambda a: np.unique(a, equal_nan=False), [ODD]),
    Row(lambda a, k: np.unique(a, True, True, True, k), [(sample((9, 2, 2), "?"), k) for k in (0, 1, -1, 3)]),
    Row(lambda a: np.unique(a, axis=0), [T[0, 0] % 2, sample((9, 2), int) % 2, T[0, :0], T[0, :, :0]]),
    Row(
        lambda a, b: (np.isin(a, b), np.isin(a, b, invert=True)),
        [*SETS, (2, (1, 2)), (np.int64([-1, 2**60 + 1, 7]), np.uint64([2**64 - 1, 2**60, 7]))],
        covers=("numpy.in1d",),
    ),
    Row(lambda a, b: (np.intersect1d(a, b), np.union1d(a, b), np.setdiff1d(a, b), np.setxor1d(a, b)), SETS),
    Row(lambda a, b: np.intersect1d(a, b, return_indices=True), SETS[:3]),
    Row(
        lambda a, b, k: (np.intersect1d(a, b, k, True), np.setdiff1d(a, b, k), np.setxor1d(a, b, k)),
        [(V, V[5:1:-1].copy(), True), (V, V[2:], False)],
    ),
]

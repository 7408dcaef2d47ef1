import numpy as np
from table import Row

from samples import arrays, sample, with_nan

V, W, M, T = sample(37), sample(37, seed=1), sample((5, 7)), sample((2, 3, 4))
Z, COUNTS = sample((5, 7), "c16"), sample((5, 7), "i4")
EVERY = [*arrays(37, (5, 7)), 2.5, (1, 2, 4)]
MATRICES = [M, M.T, with_nan(M), M[:0], M[:, :0], sample((5, 7), "i1")]
GAPS = with_nan(M)
GAPS[2], GAPS[3, :2] = np.nan, (np.inf, -np.inf)
GAPPY = [with_nan(V), with_nan(V).astype("f4"), with_nan(Z), V * np.nan, V[:0], GAPS.T, COUNTS, np.nan]
PAIRS = [(V, W), (V, -V), (V, W[:5]), (V, V * 0), (V + 1e9, W), (with_nan(V), W), (V[:1], W[:1]), (V[:0], W[:0])]
PAIRS += [(COUNTS[0], COUNTS[1] > 0), (Z[0], M[0].astype("f4")), ((1, 2, 4), V[:6:2])]
PAIRS += [(sample(37, "i8"), np.array([-(2**63), 2**63 - 1, 2**32, -(2**32), 2**53 + 1, -1] * 7)[:37])]
WEIGHTS = np.arange(1, 8)

ROWS = [
    Row(lambda a: (np.var(a), np.std(a), np.std(a, ddof=1), np.count_nonzero(a)), EVERY),
    Row(lambda a: (a.var(0), a.std(-1, keepdims=True), np.count_nonzero(a, 1)), MATRICES),
    Row(lambda a, axis, ddof: a.var(axis, ddof=ddof), [(T, 1, 1), (T, 0, 2), (T, 0, 5), (T, (0, 2), 0.5)]),
    Row(lambda a: (a.var(dtype="f4"), np.std(a, 0, correction=1), a.var(1, mean=a[:, :1])), [M]),
    Row(
        lambda a: (np.ptp(a), np.ptp(a, -1, keepdims=True)),
        [*MATRICES, np.array([127, -128], "i1"), M > 0],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, m: (a.sum(where=m), a.prod(0, where=m), a.mean(1, where=m)), [(M, M > 0), (COUNTS, M[0] > 0)]),
    Row(lambda a, m: (a.max(where=m, initial=-1), a.all(0, where=m), a.std(1, where=m)), [(GAPS, GAPS > 0)]),
    Row(lambda a: a.min(where=a > 0), [M], raises=True, rejects={"argument-types": 1}),
    Row(lambda a: (np.average(a), np.average(a, 0, returned=True)), [M, COUNTS, V.astype("f4")]),
    Row(
        lambda a, w: np.average(a, weights=w),
        [(V, W), (V, W * 0), (V, W[:3]), (COUNTS, COUNTS + 9), (M, WEIGHTS)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, k, w: np.average(a, k, w, True, keepdims=True), [(M, k, WEIGHTS) for k in (1, 0, 2)]),
    Row(lambda a, w: np.average(a, (2, 0), w), [(T, T[:, 0].T), (T, T[:, 0])]),
    Row(lambda x, y: (np.corrcoef(x, y), np.cov(x, y)), PAIRS, rtol=1e-7),
    Row(lambda x: (np.corrcoef(x), np.cov(x)), [M, M.T, COUNTS, Z, V, with_nan(M), T], rejects={"argument-types": 1}),
    Row(lambda x, y, r: (np.corrcoef(x, y, r), np.cov(x, y, r)), [(M, M * M, False), (M, M[0], True), (M, V, True)]),
    Row(lambda x, n: (np.cov(x, bias=True), np.cov(x[0], x[1], ddof=n, dtype="f4")), [(M, 3), (M, 9), (M, 0.5)]),
    Row(
        lambda x, f, a: (np.cov(x, fweights=f), np.cov(x[0], x[1], aweights=a), np.cov(x, None, True, False, 2, f, a)),
        [(M, f, abs(M[0])) for f in (WEIGHTS, -WEIGHTS, WEIGHTS[1:], WEIGHTS / 2)],
    ),
    Row(lambda a: (np.cumsum(a), np.cumprod(a)), EVERY),
    Row(lambda a: (a.cumsum(0), a.cumprod(-1), a.cumsum(1, "f4")), MATRICES),
    Row(lambda a, axis: a.cumsum(axis), [(T, 0), (T, 1), (T, -1), (T, 3), (T, (0, 1))], rejects={"argument-types": 1}),
    Row(lambda a: np.cumsum(a, out=a), [V]),
    Row(lambda a: (np.nansum(a), np.nanprod(a), np.nancumsum(a), np.nancumprod(a)), GAPPY),
    Row(lambda a: (np.nanmean(a), np.nanvar(a), np.nanstd(a, ddof=1)), GAPPY),
    Row(lambda a: (np.nanmin(a), np.nanmax(a)), GAPPY),
    Row(lambda a: (np.nanargmin(a), np.nanargmax(a)), GAPPY),
    Row(lambda a: (np.nansum(a, 0), np.nanmean(a, 1), np.nanstd(a, 1), np.nanmax(a, 1), np.nanargmin(a, 0)), [GAPS]),
    Row(lambda a: (np.nanmin(a, 1, initial=0), np.nanmean(a, where=a > 0), np.nancumsum(a, 0)), [GAPS, COUNTS]),
]

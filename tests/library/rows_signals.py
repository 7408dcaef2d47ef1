import numpy as np
from table import Row

from samples import sample, with_nan

V, M, T, Z = sample(9), sample((5, 7)), sample((3, 4, 5)), sample(9, "c16")
WHOLE, BYTES, SINGLE, LONG = sample(9, "i4"), sample(9, "u1"), sample(9, "f4"), sample(300)
GRID, EDGES = np.cumsum(abs(V)), np.array([-4, -1, 0, 0, 2, 5])
LENGTHS = [(LONG[:n], LONG[99 : 99 + m]) for n in (0, 1, 4, 7, 70) for m in (1, 2, 5, 40)]
SIGNALS = [
    *LENGTHS,
    (sample(2100), V),
    (WHOLE, BYTES[:4]),
    (V, Z[:4]),
    (SINGLE[::2], SINGLE),
    (V > 0, V[:2] < 0),
    (V, (1, 2)),
    (M, V),
]
TENTHS = np.arange(31) / 10

ROWS = [
    Row(lambda a: np.diff(a), [V, V[:0], V[:1], M, M.T, BYTES, V > 0, (1, 4, 9), 2.5], rejects={"argument-types": 1}),
    Row(lambda a, n, k: np.diff(a, n, k), [(M, n, k) for n in (-1, 0, 1, 3, 9) for k in (0, -1)] + [(M, 1, 2)]),
    Row(lambda a, b: (np.diff(a, prepend=0), np.diff(a, 2, 0, b, 0.5)), [(WHOLE, (1, 2)), (M, M[:2]), (M, M.T)]),
    Row(
        lambda a, b: (np.ediff1d(a), np.ediff1d(a, b, 7)),
        [(M, V), (WHOLE, 1), (WHOLE, 0.5), (V[:0], V)],
        rejects={"argument-types": 1},
    ),
    Row(lambda f: np.gradient(f), [V, V[:2], V[:1], with_nan(V), BYTES, SINGLE, Z, M, T]),
    Row(lambda f, x, n: np.gradient(f, x, edge_order=n), [(V, x, n) for x in (0.5, GRID, GRID[1:]) for n in (1, 2, 3)]),
    Row(lambda f, k: (np.gradient(f, 2, axis=k), np.gradient(f, GRID[:5], 3, axis=(2, 0))), [(T, 1), (T, -1), (T, 3)]),
    Row(
        lambda y: (np.trapezoid(y), np.trapezoid(y, dx=0.5, axis=0)),
        [V, V[:0], M, WHOLE, SINGLE],
        covers=("numpy.trapz",),
    ),
    Row(lambda y, x, k: np.trapezoid(y, x, axis=k), [(V, GRID, 0), (M, GRID[:5], 0), (M, M * M, 1), (M, GRID, 1)]),
    Row(lambda p: (np.unwrap(p), np.unwrap(p, 5, 0)), [LONG, M, WHOLE, SINGLE, V[:0], with_nan(V), np.pi * WHOLE]),
    Row(lambda p, n: np.unwrap(p, period=n), [(WHOLE, 4), (WHOLE, 5), (V, 2)]),
    Row(
        lambda a, v: (np.convolve(a, v), np.convolve(a, v, "same"), np.convolve(a, v, "valid")),
        SIGNALS,
        rejects={"argument-types": 1},
    ),
    Row(lambda a, v: (np.correlate(a, v), np.correlate(a, v, "same"), np.correlate(a, v, "full")), SIGNALS[:-4]),
    Row(lambda a: np.convolve(a, a, "wrap"), [V], raises=True),
    Row(lambda x: np.sinc(x), [V, WHOLE, SINGLE, Z, 0.0]),
    Row(lambda x: np.log(np.i0(x)), [with_nan(LONG * 9), WHOLE, SINGLE, 0.5, Z], rejects={"argument-types": 1}),
    Row(lambda n: (np.bartlett(n), np.blackman(n), np.hamming(n), np.hanning(n), np.kaiser(n, 14)), [-1, 0, 1, 6, 9]),
    Row(
        lambda x: (np.bincount(x), np.bincount(x, minlength=12)),
        [BYTES, BYTES[:0], WHOLE, V > 0, V],
        rejects={"argument-types": 1},
    ),
    Row(lambda x, w, n: np.bincount(x, w, n), [(BYTES, V, 0), (BYTES, V[1:], 0), (BYTES, V, -1)]),
    Row(
        lambda x, bins: (np.digitize(x, bins), np.digitize(x, bins, True)),
        [(x, bins) for x in (with_nan(M.round()), 0) for bins in (EDGES, EDGES[::-1].copy(), EDGES[:0], abs(EDGES))],
    ),
    Row(lambda a: np.histogram(a), [LONG, TENTHS, V[:0], V * 0, with_nan(V), M, WHOLE, SINGLE]),
    Row(lambda a, n, r: np.histogram(a, n, r), [(TENTHS, n, r) for n in (0, 1, 30) for r in ((0, 3), (1, 1), (2, 1))]),
    Row(lambda a, bins: np.histogram(a, bins), [(WHOLE, EDGES), (with_nan(V), EDGES), (V, -EDGES), (V, (0, 1.5))]),
    Row(lambda a, w: (np.histogram(a, 4, weights=w), np.histogram(a, 4, (0, 9), True)), [(V, SINGLE), (V, V[1:])]),
    Row(lambda a: np.histogram_bin_edges(a, 3), [V, V * 1e-16 + 1]),
    Row(lambda x, y, bins: np.histogram2d(x, y, bins), [(V, WHOLE, 3), (V, V, (2, EDGES)), (V, V[1:], 3)]),
    Row(lambda x: np.histogram2d(x, x * x, (3, 4), ((-5, 5), (0, 9)), True, abs(x)), [LONG]),
    Row(lambda x, xp, fp: np.interp(x, xp, fp), [(with_nan(LONG * 3), GRID[:n], V[:n]) for n in (0, 1, 2, 9)]),
    Row(
        lambda x, fp: np.interp(x, GRID, fp, -7, 7), [(GRID, V), (M, Z), (3, WHOLE), (LONG, V[1:]), (GRID + 1, V / 0.1)]
    ),
    Row(lambda x, n: np.interp(x, GRID[::-1], V, period=n), [(LONG * 9, -7), (LONG, 0)]),
    Row(lambda x: np.interp(x, (0, 1, 2, 3), (1, np.inf, np.inf, 2)), [TENTHS]),
]

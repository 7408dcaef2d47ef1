import numpy as np
from table import Row

from samples import arrays, sample, with_nan

V, M, T = sample(37), sample((5, 7)), sample((2, 3, 4))
EVERY = [*arrays(37, (5, 7)), sample(()), 2.5, (1, 2, 3)]
MATRICES = [M, M.T, with_nan(M), M[:0], sample((5, 7), "i1")]
# Ties and NaN in several blocks, and extremes that equal the search's starting value.
WAVE = np.arange(4500.0) % 1100
LONG_ROWS = [WAVE, -WAVE[::-1].reshape(3, -1), np.where(WAVE == 1050, np.nan, WAVE), WAVE + np.inf, WAVE > 1090]
AXES = [(T, 0), (T, -1), (T, 3), (T, (0, 2)), (T, (1, -2)), (T, None)]

ROWS = [
    Row(lambda a: (np.sum(a), np.prod(a), np.mean(a), np.any(a), np.all(a)), EVERY),
    Row(lambda a: (np.min(a), np.max(a), np.argmin(a), np.argmax(a)), EVERY),
    Row(lambda a: (a.argmin(), a.argmax(), a.argmin(-1), a.argmax(0)), LONG_ROWS),
    Row(lambda a: (a.sum(0), a.prod(axis=-1), a.mean(0, keepdims=True), a.any(1), a.all(0)), MATRICES),
    Row(lambda a: (a.min(0), np.amax(a, 1, keepdims=True), a.argmin(1), a.argmax(0)), MATRICES),
    Row(lambda a: (a.sum((0, 2)), a.max(axis=(-1, 0), keepdims=True), a.sum(()), a.mean(keepdims=True)), [T]),
    Row(lambda a, axis: (a.sum(axis), np.amin(a, axis)), AXES),
    Row(lambda a: a.sum(2), [M], raises=True, rejects={"axis-out-of-range": 1}),
    Row(lambda a: (a.sum(0, np.int8), a.prod(dtype=float), a.mean(0, "f4")), [sample((50, 2), "u1") * 20]),
    Row(lambda a: (a.sum(initial=5), a.prod(initial=2), a.min(initial=0), a.max(0, initial=1)), [M, M[:0]]),
    Row(lambda a, out: a.sum(0, out=out), [(M, np.zeros(7)), (M, np.zeros(7, "f4")), (M, np.zeros(6))]),
    Row(lambda a: (a.sum(), a.mean()), [np.full(10**6, 0.1, "f4")], rtol=1e-6),
]

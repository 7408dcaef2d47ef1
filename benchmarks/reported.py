"""Programs modelled on public reports that a compiled function was slower than NumPy, CPython or C."""

import math

import numpy as np
from numba import njit
from numba.experimental import jitclass
from workloads import workload


@workload(lambda r: (r.normal(size=20_000), r.normal(size=20_000)))
def rank_correlation():
    @njit
    def rho(x, y):
        gap = x.argsort().argsort() - y.argsort().argsort()
        return 1 - 6 * (gap * gap).sum() / (len(x) ** 3 - len(x))

    return rho


@workload(lambda r: (np.where(r.random(200_000) < 0.9, 0.0, r.random(200_000)),))
def median_of_ties():
    return njit(lambda x: np.median(x))


@workload(lambda r: (r.random((2000, 100)),))
def sort_rows():
    return njit(lambda table: np.sort(table))


@workload(lambda r: (4000, 2000))
def mostly_zeros():
    @njit
    def corner(rows, columns):
        out = np.zeros((rows, columns))
        out[0, 0] = 1.0
        return out

    return corner


@workload(lambda r: (r.integers(0, 256, 2_000_000, dtype="u1"),))
def interleave_planes():
    @njit
    def weave(planes):
        out = np.empty_like(planes)
        half = len(planes) // 2
        out[0::2] = planes[:half]
        out[1::2] = planes[half:]
        return out

    return weave


@workload(lambda r: (300_000, 12345))
def congruential():
    @njit
    def advance(steps, state):
        for _ in range(steps):
            state = (state * 22695477 + 1) % 65536
        return state

    return advance


@workload(lambda r: (r.random(1500), r.random(1500)))
def convolve_by_loops():
    @njit
    def convolve(x, y):
        out = np.zeros(len(x) + len(y) - 1)
        for k in range(len(out)):
            for i in range(max(0, k + 1 - len(y)), min(k + 1, len(x))):
                out[k] += x[i] * y[k - i]
        return out

    return convolve


@workload(lambda r: (150, 4000))
def count_inversions():
    @njit
    def ways(n, limit):
        counts = np.zeros(limit + 1)
        counts[:2] = 1.0
        for size in range(3, n + 1):
            counts = np.cumsum(counts) / size
            counts[size:] -= counts[: limit + 1 - size].copy()
        return counts.sum()

    return ways


@workload(lambda r: (r.random(200_000),))
def method_per_item():
    @jitclass
    class Tally:
        total: float
        count: int

        def __init__(self):
            self.total = 0.0
            self.count = 0

        def see(self, x):
            if not math.isnan(x):
                self.total += x
                self.count += 1

    @njit
    def mean(values):
        tally = Tally()
        for x in values:
            tally.see(x)
        return tally.total / tally.count

    return mean


@workload(lambda r: (r.random(50_000), r.random(50_000)))
def columns_by_name():
    @njit
    def balance(inflow, outflow):
        series = {"river/upper/inflow": inflow, "river/upper/outflow": outflow}
        level = 0.0
        for t in range(len(inflow)):
            level += series["river/upper/inflow"][t] - series["river/upper/outflow"][t]
        return level

    return balance

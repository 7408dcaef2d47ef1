"""Dense array kernels and tight loops, which are bound by memory, by their order or by a library routine."""

import numpy as np
from numba import njit
from workloads import workload


@workload(lambda r: (r.random((4000, 3000)), r.random(3000)))
def normal_equations_step():
    """Two matrix-vector products over a matrix that is larger than the cache."""
    return njit(lambda a, x: (a @ x) @ a)


@workload(lambda r: (r.normal(size=(2500, 500)),))
def covariance_matrix():
    """The product of a matrix with its own transpose needs half the work of any other."""
    return njit(lambda samples: np.cov(samples.T))


@workload(lambda r: (r.random((600, 700)), r.random((700, 800)), r.random((800, 500))))
def chained_products():
    return njit(lambda a, b, c: 1.5 * a @ b @ c)


@workload(lambda r: (r.normal(size=(700, 600)),))
def column_overlaps():
    """A strided vector times a strided block, once for each column."""

    @njit
    def overlaps(table):
        out = np.zeros((table.shape[1], table.shape[1]))
        for k in range(table.shape[1]):
            out[k, k:] = table[:, k] @ table[:, k:]
        return out

    return overlaps


@workload(lambda r: (r.random(200_000), r.random(200_000)))
def band_means():
    """A boolean selection that is only reduced needs no array."""

    @njit
    def means(height, value):
        out = np.empty(50)
        for band in range(50):
            out[band] = value[(height >= band / 50) & (height < (band + 1) / 50)].mean()
        return out

    return means


@workload(lambda r: (r.uniform(-1, 1, (250, 250)) + 1j * r.uniform(-1, 1, (250, 250)),))
def masked_iteration():
    """Reads and stores through one mask, on complex numbers."""

    @njit
    def survivors(start):
        z, age = start.ravel().copy(), np.zeros(start.size, np.int64)
        for _ in range(40):
            alive = np.abs(z) < 2
            z[alive] = z[alive] ** 2 - 0.4 + 0.6j
            age[alive] += 1
        return age.mean()

    return survivors


@workload(lambda r: (r.integers(0, 256, 300_000).astype(np.uint8),))
def checksum_by_bits():
    @njit
    def checksum(message):
        state = 0xFFFFFFFF
        for byte in message:
            state ^= byte
            for _ in range(8):
                if state & 1:
                    state = (state >> 1) ^ 0xEDB88320
                else:
                    state >>= 1
        return state ^ 0xFFFFFFFF

    return checksum


@workload(lambda r: (r.random((1200, 1000)),))
def smooth_along_rows():
    """A recurrence written a column at a time, which walks against the layout."""

    @njit
    def smooth(x):
        y = np.empty_like(x)
        y[:, 0] = x[:, 0]
        for t in range(1, x.shape[1]):
            y[:, t] = 0.8 * y[:, t - 1] + 0.2 * x[:, t]
        return y

    return smooth


@workload(lambda r: (r.random((96, 96, 80)) + 4, r.random((96, 96, 80))))
def tridiagonal_columns():
    """Many independent tridiagonal systems, swept plane by plane along the last axis."""

    @njit
    def solve(diagonal, right):
        pivot, x = diagonal.copy(), right.copy()
        for k in range(1, x.shape[2]):
            ratio = 1.0 / pivot[:, :, k - 1]
            pivot[:, :, k] -= ratio
            x[:, :, k] -= ratio * x[:, :, k - 1]
        x[:, :, -1] /= pivot[:, :, -1]
        for k in range(x.shape[2] - 2, -1, -1):
            x[:, :, k] = (x[:, :, k] - x[:, :, k + 1]) / pivot[:, :, k]
        return x

    return solve


@workload(lambda r: (r.random((500, 500)), r.random((500, 500))))
def product_by_loops():
    """Tiling in registers and caches keeps each element's order of summation."""

    @njit
    def product(a, b):
        c = np.zeros((a.shape[0], b.shape[1]))
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                for k in range(a.shape[1]):
                    c[i, j] += a[i, k] * b[k, j]
        return c

    return product


@workload(lambda r: (r.random((2048, 2048)),))
def add_transpose():
    return njit(lambda a: a + a.T)


@workload(lambda r: (r.random((1500, 1500)),))
def relax_by_loops():
    """Two sweeps a step over a grid that is larger than the cache."""

    @njit
    def relax(start):
        u, v = start.copy(), start.copy()
        for _ in range(10):
            for i in range(1, u.shape[0] - 1):
                for j in range(1, u.shape[1] - 1):
                    v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
            for i in range(1, u.shape[0] - 1):
                for j in range(1, u.shape[1] - 1):
                    u[i, j] = 0.5 * (u[i, j] + v[i, j])
        return u

    return relax


@workload(lambda r: (r.random(4000),))
def insertion_sort():
    @njit
    def ordered(values):
        a = values.copy()
        for i in range(1, len(a)):
            item, j = a[i], i - 1
            while j >= 0 and a[j] > item:
                a[j + 1] = a[j]
                j -= 1
            a[j + 1] = item
        return a

    return ordered


@workload(lambda r: (r.random((220, 220)),))
def widest_paths():
    """An update in place whose operands are the same array, and overlap for one row and one column."""

    @njit
    def widest(capacity):
        w = capacity.copy()
        for via in range(len(w)):
            for a in range(len(w)):
                for b in range(len(w)):
                    w[a, b] = max(w[a, b], min(w[a, via], w[via, b]))
        return w

    return widest

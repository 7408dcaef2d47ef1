"""Programs as Numba's users write them. They import `numba`, so oxjit runs them through `python -m oxjit`."""

import math

import numpy as np
from numba import guvectorize, njit, prange, vectorize

#: By name: a function from a random generator to the arguments, and a function that defines the kernel.
WORKLOADS = {}


def workload(make_inputs):
    def register(define):
        WORKLOADS[define.__name__] = (make_inputs, define)

    return register


def image(rng):
    return rng.random((480, 640), dtype=np.float32) * 255


# --- Images and statistics


@workload(lambda r: (r.integers(0, 255, 10**6).astype("f4"), r.normal(0.5, 0.1, 10**6).astype("f4")))
def hidden_layer():
    @vectorize("float32(float32)")
    def scale(grey):
        return grey / 255

    @vectorize("float32(float32)")
    def squash(x):
        up, down = np.exp(x), np.exp(-x)
        return (up - down) / (up + down)

    @vectorize("float32(float32, float32)")
    def layer(grey, weight):
        return squash(scale(grey) * weight)

    return layer


@workload(lambda r: (image(r), image(r)))
def bright_pixels():
    return njit(lambda a, b: (a > 200).sum() - (b > 200).sum())


@workload(lambda r: (image(r),))
def bright_pixels_loops():
    @njit
    def count(img):
        total = 0
        for y in range(img.shape[0]):
            for x in range(img.shape[1]):
                if img[y][x] > 200:
                    total += 1
        return total

    return count


@workload(lambda r: (image(r),))
def bright_pixels_prange():
    @njit(parallel=True)
    def count(img):
        per_row = np.empty(img.shape[0], dtype=np.uint32)
        for y in prange(img.shape[0]):
            per_row[y] = (img[y] > 200).sum()
        return per_row.sum()

    return count


@workload(lambda r: (r.integers(0, 2, (24, 1778)),))
def pearson_pairs():
    @njit
    def table(rows):
        out = np.empty((len(rows), len(rows)))
        for i in range(len(rows)):
            for j in range(len(rows)):
                out[i, j] = np.corrcoef(rows[i], rows[j])[0, 1]
        return out

    return table


@workload(lambda r: (r.integers(0, 2, (48, 1778)).astype("f8"),))
def pearson_gufunc():
    @guvectorize(["(float64[:], float64[:], float64[:])"], "(n),(n)->()", target="parallel")
    def pearson(x, y, out):
        dx, dy = x - x.mean(), y - y.mean()
        out[0] = (dx * dy).sum() / np.sqrt((dx * dx).sum() * (dy * dy).sum())

    return lambda rows: pearson(rows[:, None], rows[None, :])


@workload(lambda r: (r.integers(3, 250, (1080, 1920), dtype=np.uint8),))
def normalize_depth():
    @njit("f8[:,:](u1[:,:])", parallel=True)
    def stretch(depth):
        near, far = depth.min(), depth.max()
        return (depth - near) / (far - near)

    return stretch


@workload(lambda r: (r.normal(size=(512, 1024)), r.random(1024), r.random(1024)))
def batch_norm():
    @njit
    def forward(x, scale, bias):
        mean = x.sum(axis=0) / len(x)
        variance = ((x - mean) ** 2).sum(axis=0) / len(x)
        return scale * (x - mean) / np.sqrt(variance + 1e-6) + bias

    return forward


# --- Elementary functions


@workload(lambda r: (r.uniform(5, 30, 200_000), r.uniform(1, 100, 200_000), r.uniform(0.25, 10, 200_000)))
def black_scholes():
    @njit
    def cdf(x):
        return 0.5 + 0.5 * math.erf(x / math.sqrt(2.0))

    @njit
    def calls(spot, strike, years):
        out = np.empty_like(spot)
        for i in range(spot.size):
            spread = 0.3 * math.sqrt(years[i])
            d = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
            out[i] = spot[i] * cdf(d) - strike[i] * math.exp(-0.02 * years[i]) * cdf(d - spread)
        return out

    return calls


@workload(lambda r: (r.uniform(-1.5, 1.5, 200_000), r.uniform(-3, 3, 200_000)))
def haversine():
    @njit
    def km(lat, lon):
        h = np.sin((lat - 0.7) / 2) ** 2 + np.cos(lat) * np.cos(0.7) * np.sin((lon - 0.1) / 2) ** 2
        return 12742 * np.arcsin(np.sqrt(h))

    return km


@workload(lambda r: (r.normal(size=(1024, 512)).astype("f4"),))
def softmax_rows():
    @njit(parallel=True)
    def softmax(x):
        out = np.empty_like(x)
        for i in prange(len(x)):
            e = np.exp(x[i] - x[i].max())
            out[i] = e / e.sum()
        return out

    return softmax


# --- Stencils and array expressions


@workload(lambda r: (r.random((300, 300)),))
def jacobi_slices():
    @njit
    def relax(start):
        u = start.copy()
        for _ in range(20):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    return relax


@workload(lambda r: (r.random((600, 800)),))
def sobel_loops():
    @njit
    def edges(a):
        out = np.zeros_like(a)
        for y in range(1, a.shape[0] - 1):
            for x in range(1, a.shape[1] - 1):
                gx = a[y - 1, x + 1] + 2 * a[y, x + 1] + a[y + 1, x + 1]
                gx -= a[y - 1, x - 1] + 2 * a[y, x - 1] + a[y + 1, x - 1]
                gy = a[y + 1, x - 1] + 2 * a[y + 1, x] + a[y + 1, x + 1]
                gy -= a[y - 1, x - 1] + 2 * a[y - 1, x] + a[y - 1, x + 1]
                out[y, x] = math.sqrt(gx * gx + gy * gy)
        return out

    return edges


@workload(lambda r: (r.normal(size=(200, 3)), r.random(200)))
def nbody_small_arrays():
    @njit
    def accelerations(position, mass):
        out = np.zeros_like(position)
        for i in range(len(mass)):
            for j in range(len(mass)):
                d = position[j] - position[i]
                out[i] += mass[j] * d / (np.sum(d * d) + 0.01) ** 1.5
        return out

    return accelerations


@workload(lambda r: (r.normal(size=(5000, 16)), r.normal(size=(12, 16))))
def nearest_centre():
    @njit
    def assign(points, centres):
        labels = np.empty(len(points), np.int64)
        for i, point in enumerate(points):
            labels[i] = np.argmin(np.array([np.sum((point - c) ** 2) for c in centres]))
        return labels

    return assign


@workload(lambda r: (r.normal(size=(4000, 50)), r.choice([-1.0, 1.0], 4000)))
def logistic_regression():
    @njit
    def fit(x, y):
        w = np.zeros(x.shape[1])
        for _ in range(20):
            w -= 1e-4 * (((1 / (1 + np.exp(-y * (x @ w))) - 1) * y) @ x)
        return w

    return fit


# --- Plain loops, where Numba is already close to C


@workload(lambda r: (r.random((400, 64), dtype=np.float32),))
def pairwise_fastmath():
    @njit(parallel=True, fastmath=True)
    def distances(x):
        out = np.empty((len(x), len(x)), np.float32)
        for i in prange(len(x)):
            for j in range(len(x)):
                total = np.float32(0)
                for k in range(x.shape[1]):
                    total += (x[i, k] - x[j, k]) ** 2
                out[i, j] = np.sqrt(total)
        return out

    return distances


@workload(lambda r: (np.linspace(-2, 0.6, 400)[None, :], np.linspace(-1.1, 1.1, 300)[:, None]))
def mandelbrot():
    @vectorize(["int64(float64, float64)"])
    def escape(cx, cy):
        x = y = 0.0
        for step in range(100):
            x, y = x * x - y * y + cx, 2 * x * y + cy
            if x * x + y * y > 4:
                return step
        return 100

    return escape


@workload(lambda r: (r.random(900), r.random(1000)))
def time_warping():
    @njit
    def dtw(a, b):
        cost = np.full((len(a) + 1, len(b) + 1), np.inf)
        cost[0, 0] = 0
        for i in range(len(a)):
            for j in range(len(b)):
                cost[i + 1, j + 1] = abs(a[i] - b[j]) + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
        return cost[-1, -1]

    return dtw


@workload(
    lambda r: (
        np.arange(0, 600_001, 20),
        r.integers(0, 30_000, 600_000, dtype="i4"),
        r.random(600_000),
        r.random(30_000),
    )
)
def sparse_matvec():
    @njit
    def product(starts, columns, values, x):
        y = np.zeros(len(starts) - 1)
        for row in range(len(y)):
            for k in range(starts[row], starts[row + 1]):
                y[row] += values[k] * x[columns[k]]
        return y

    return product


@workload(lambda r: (2_000_000,))
def sieve():
    @njit
    def primes(limit):
        candidate = np.ones(limit, np.bool_)
        found = []
        for n in range(2, limit):
            if candidate[n]:
                found.append(n)
                for multiple in range(n * n, limit, n):
                    candidate[multiple] = False
        return np.array(found)

    return primes


# --- Library and containers


@workload(lambda r: (r.normal(size=20_000),))
def rolling_median():
    @njit
    def medians(x):
        return np.array([np.median(x[i : i + 31]) for i in range(len(x) - 30)])

    return medians


@workload(lambda r: (r.random(200_000),))
def sort_and_select():
    @njit
    def top(x):
        kept = np.sort(x[x > 0.3])
        return np.cumsum(kept), np.searchsorted(kept, x[:5000])

    return top


@workload(lambda r: (r.integers(0, 20_000, 500_000),))
def group_counts():
    from numba import types
    from numba.typed import Dict

    @njit
    def most_common(keys):
        counts = Dict.empty(types.int64, types.int64)
        for key in keys:
            counts[key] = counts.get(key, 0) + 1
        return len(counts), max(counts.values())

    return most_common

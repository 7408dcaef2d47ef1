"""Whole programs from everyday scientific work: objects, containers, graphs, images and random numbers."""

import heapq
import math
from collections import namedtuple

import numpy as np
from numba import deferred_type, float64, njit, optional, prange, types
from numba.experimental import jitclass
from numba.typed import Dict, List
from workloads import workload


def lattice(r, side):
    grid = np.indices((side,) * 3).reshape(3, -1).T
    return np.ascontiguousarray((grid + 0.5 + r.uniform(-0.1, 0.1, grid.shape)) * 1.1), side * 1.1


def csr(r, n, degree):
    indptr = np.concatenate(([0], np.cumsum(r.integers(1, 2 * degree, n))))
    return indptr, r.integers(0, n, indptr[-1]).astype(np.int32), r.random(indptr[-1])


def dna(r, n):
    return "".join(r.choice(list("ACGT"), n))


def prose(r, n):
    words = ["".join(r.choice(list("abcdefghijklmnopqrstuvwxyzETA"), k)) for k in r.integers(2, 9, 3000)]
    return " ".join(words[min(k, 2999)] for k in r.zipf(1.2, n))


def picture(r, h, w):
    return r.integers(0, 256, (h, w, 3), dtype="u1")


def prices(r, n):
    return 100 * np.exp(np.cumsum(r.normal(0, 0.001, n)))


@workload(lambda r: lattice(r, 14))
def md_cell_lists():
    @njit
    def forces(pos, box):
        n, cells = len(pos), int(box / 2.5)
        head, chain = np.full((cells, cells, cells), -1), np.empty(n, np.int64)
        for i in range(n):
            a, b, c = int(pos[i, 0] / box * cells), int(pos[i, 1] / box * cells), int(pos[i, 2] / box * cells)
            chain[i] = head[a, b, c]
            head[a, b, c] = i
        f, energy = np.zeros_like(pos), 0.0
        for i in range(n):
            a, b, c = int(pos[i, 0] / box * cells), int(pos[i, 1] / box * cells), int(pos[i, 2] / box * cells)
            for da in range(-1, 2):
                for db in range(-1, 2):
                    for dc in range(-1, 2):
                        j = head[(a + da) % cells, (b + db) % cells, (c + dc) % cells]
                        while j >= 0:
                            if j > i:
                                dx, dy, dz = pos[i, 0] - pos[j, 0], pos[i, 1] - pos[j, 1], pos[i, 2] - pos[j, 2]
                                dx -= box * round(dx / box)
                                dy -= box * round(dy / box)
                                dz -= box * round(dz / box)
                                r2 = dx * dx + dy * dy + dz * dz
                                if r2 < 6.25:
                                    s6 = 1 / r2**3
                                    g = 24 * s6 * (2 * s6 - 1) / r2
                                    energy += 4 * s6 * (s6 - 1)
                                    f[i, 0] += g * dx
                                    f[i, 1] += g * dy
                                    f[i, 2] += g * dz
                                    f[j, 0] -= g * dx
                                    f[j, 1] -= g * dy
                                    f[j, 2] -= g * dz
                            j = chain[j]
        return f, energy

    return forces


@workload(lambda r: (np.array([10.0, 5.0]), np.array([1.1, 0.4, 0.1, 0.4])))
def rk45_adaptive():
    A = np.array(
        [
            [0, 0, 0, 0, 0],
            [1 / 5, 0, 0, 0, 0],
            [3 / 40, 9 / 40, 0, 0, 0],
            [44 / 45, -56 / 15, 32 / 9, 0, 0],
            [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0],
            [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        ]
    )
    B = np.array([35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84])
    C = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1])
    E = np.array([-71 / 57600, 0, 71 / 16695, -71 / 1920, 17253 / 339200, -22 / 525, 1 / 40])

    @njit
    def lotka(t, y, p):
        return np.array([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])

    @njit
    def solve(f, y, p, end):
        t, h, K = 0.0, 0.01, np.empty((7, len(y)))
        K[0] = f(t, y, p)
        while t < end:
            h = min(h, end - t)
            for s in range(1, 6):
                K[s] = f(t + C[s] * h, y + h * (A[s, :s] @ K[:s]), p)
            new = y + h * (B @ K[:6])
            K[6] = f(t + h, new, p)
            err = np.sqrt(np.mean((h * (E @ K) / (1e-10 + 1e-10 * np.maximum(np.abs(y), np.abs(new)))) ** 2))
            if err <= 1:
                t, y = t + h, new
                K[0] = K[6]
            h *= min(5.0, max(0.2, 0.9 * (err + 1e-300) ** -0.2))
        return y

    return njit(lambda y, p: solve(lotka, y, p, 300.0))


Vec = namedtuple("Vec", "x y z")


@workload(lambda r: (np.column_stack([r.uniform(-3, 3, (12, 2)), r.uniform(4, 9, 12), r.uniform(0.4, 1, 12)]),))
def rays_jitclass():
    @jitclass([("x", float64), ("y", float64), ("z", float64)])
    class V:
        def __init__(self, x, y, z):
            self.x, self.y, self.z = x, y, z

        def __add__(self, o):
            return V(self.x + o.x, self.y + o.y, self.z + o.z)

        def __sub__(self, o):
            return V(self.x - o.x, self.y - o.y, self.z - o.z)

        def __mul__(self, s):
            return V(self.x * s, self.y * s, self.z * s)

        def dot(self, o):
            return self.x * o.x + self.y * o.y + self.z * o.z

        def unit(self):
            return self * (1 / math.sqrt(self.dot(self)))

    @njit
    def render(spheres):
        centres = [V(s[0], s[1], s[2]) for s in spheres]
        out = np.zeros((100, 140))
        for i in range(100):
            for j in range(140):
                o, d, weight = V(0.0, 0.0, 0.0), V((j - 70) / 100, (50 - i) / 100, 1.0).unit(), 1.0
                for _ in range(4):
                    best, hit = np.inf, -1
                    for k, c in enumerate(centres):
                        oc = o - c
                        b = oc.dot(d)
                        disc = b * b - oc.dot(oc) + spheres[k, 3] ** 2
                        if disc > 0 and 1e-6 < -b - math.sqrt(disc) < best:
                            best, hit = -b - math.sqrt(disc), k
                    if hit < 0:
                        break
                    o = o + d * best
                    n = (o - centres[hit]).unit()
                    out[i, j] += weight * max(0.0, n.y)
                    d, weight = d - n * (2 * d.dot(n)), weight / 2
        return out

    return render


@workload(lambda r: csr(r, 30_000, 6))
def dijkstra_heapq():
    @njit
    def dijkstra(indptr, indices, weights):
        dist = np.full(len(indptr) - 1, np.inf)
        dist[0] = 0.0
        heap = [(0.0, 0)]
        while heap:
            d, u = heapq.heappop(heap)
            if d > dist[u]:
                continue
            for e in range(indptr[u], indptr[u + 1]):
                v = indices[e]
                if d + weights[e] < dist[v]:
                    dist[v] = d + weights[e]
                    heapq.heappush(heap, (dist[v], np.int64(v)))
        return dist

    return dijkstra


@workload(lambda r: csr(r, 20_000, 10)[:2])
def pagerank_csr():
    @njit
    def pagerank(indptr, indices):
        n = len(indptr) - 1
        rank = np.full(n, 1 / n)
        for _ in range(20):
            new = np.full(n, 0.15 / n)
            for u in range(n):
                share = 0.85 * rank[u] / (indptr[u + 1] - indptr[u])
                for e in range(indptr[u], indptr[u + 1]):
                    new[indices[e]] += share
            rank = new
        return rank

    return pagerank


@workload(lambda r: (r.integers(0, 4, 200_000, dtype="u1"),))
def kmers_packed():
    @njit
    def count(seq):
        counts, code = Dict.empty(types.int64, types.int64), 0
        for base in seq:
            code = (code << 2 | base) & (4**9 - 1)
            counts[code] = counts.get(code, 0) + 1
        return len(counts), max(counts.values())

    return count


@workload(lambda r: (prose(r, 60_000),))
def word_counts():
    @njit
    def count(text):
        counts = Dict.empty(types.unicode_type, types.int64)
        for word in text.lower().split():
            counts[word] = counts.get(word, 0) + 1
        return len(counts), max(counts.values())

    return count


@workload(lambda r: (picture(r, 240, 320), np.outer(*[np.array([1, 4, 6, 4, 1]) / 16] * 2)))
def blur_rgb_clamped():
    @njit
    def convolve(image, kernel):
        h, w, channels = image.shape
        half = len(kernel) // 2
        out = np.empty_like(image)
        for y in range(h):
            for x in range(w):
                for c in range(channels):
                    total = 0.0
                    for i in range(len(kernel)):
                        for j in range(len(kernel)):
                            row, column = min(max(y + i - half, 0), h - 1), min(max(x + j - half, 0), w - 1)
                            total += kernel[i, j] * image[row, column, c]
                    out[y, x, c] = min(255, int(total + 0.5))
        return out

    return convolve


@workload(lambda r: (r.random((600, 800)) < 0.55,))
def flood_fill_labels():
    @njit
    def label(mask):
        h, w = mask.shape
        labels, count = np.zeros((h, w), np.int32), 0
        for y in range(h):
            for x in range(w):
                if mask[y, x] and not labels[y, x]:
                    count += 1
                    labels[y, x] = count
                    stack = [(y, x)]
                    while stack:
                        cy, cx = stack.pop()
                        for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                            ny, nx = cy + dy, cx + dx
                            if 0 <= ny < h and 0 <= nx < w and mask[ny, nx] and not labels[ny, nx]:
                                labels[ny, nx] = count
                                stack.append((ny, nx))
        return labels

    return label


@workload(lambda r: (picture(r, 480, 640),))
def rotate_bilinear():
    @njit
    def rotate(image):
        h, w, _ = image.shape
        out = np.zeros_like(image)
        for y in range(h):
            for x in range(w):
                u, v = 0.96 * (x - w / 2) - 0.28 * (y - h / 2) + w / 2, 0.28 * (x - w / 2) + 0.96 * (y - h / 2) + h / 2
                i, j = math.floor(v), math.floor(u)
                if 0 <= i < h - 1 and 0 <= j < w - 1:
                    a, b = v - i, u - j
                    for c in range(image.shape[2]):
                        out[y, x, c] = (1 - a) * ((1 - b) * image[i, j, c] + b * image[i, j + 1, c]) + a * (
                            (1 - b) * image[i + 1, j, c] + b * image[i + 1, j + 1, c]
                        )
        return out

    return rotate


@workload(lambda r: (prices(r, 1_000_000),))
def backtest_crossover():
    @njit
    def backtest(close):
        fast = slow = close[0]
        cash, held, entry = 10_000.0, 0.0, 0.0
        equity, trades = np.empty(len(close)), []
        for t, price in enumerate(close):
            fast += (price - fast) * 0.1
            slow += (price - slow) * 0.02
            if held == 0 and fast > slow:
                held, cash, entry = cash / price, 0.0, price
            elif held > 0 and (fast < slow or price < 0.99 * entry):
                cash, held = held * price, 0.0
                trades.append((t, entry, price))
            equity[t] = cash + held * price
        return equity, len(trades)

    return backtest


@workload(lambda r: (r.integers(990, 1011, 100_000), r.integers(1, 100, 100_000), r.random(100_000) < 0.5))
def order_book():
    @njit
    def match(price, size, buying):
        bids, asks, left = [(0, -1)], [(10**9, -1)], size.copy()
        volume = Dict.empty(types.int64, types.int64)
        for i in range(len(price)):
            book, own, sign = (asks, bids, 1) if buying[i] else (bids, asks, -1)
            while left[i] and book[0][0] <= sign * price[i]:
                level, j = book[0]
                done = min(left[i], left[j])
                left[i] -= done
                left[j] -= done
                volume[abs(level)] = volume.get(abs(level), 0) + done
                if not left[j]:
                    heapq.heappop(book)
            if left[i]:
                heapq.heappush(own, (-sign * price[i], i))
        return left, len(volume)

    return match


@workload(lambda r: (r.choice(np.array([-1, 1], "i1"), (64, 64)),))
def ising():
    @njit
    def sweep(start):
        np.random.seed(1)
        s, n = start.copy(), len(start)
        for _ in range(300_000):
            i, j = np.random.randint(n), np.random.randint(n)
            cost = 2 * s[i, j] * (s[(i + 1) % n, j] + s[i - 1, j] + s[i, (j + 1) % n] + s[i, j - 1])
            if cost <= 0 or np.random.random() < math.exp(-cost / 2.3):
                s[i, j] = -s[i, j]
        return s

    return sweep


@workload(lambda r: (4000,))
def option_paths_seeded():
    @njit(parallel=True)
    def asian(paths):
        payoff = np.empty(paths)
        for p in prange(paths):
            np.random.seed(p)
            s, total = 100.0, 0.0
            for _ in range(50):
                s *= math.exp(0.0006 + 0.028 * np.random.standard_normal())
                total += s
            payoff[p] = max(total / 50 - 100, 0.0)
        return payoff

    return asian


@workload(lambda r: (300_000,))
def generator_draws():
    @njit
    def walk(rng, n):
        x = 0.0
        for _ in range(n):
            x = 0.9 * x + rng.normal() + rng.exponential(0.1) - rng.random()
        return x

    return lambda n: walk(np.random.default_rng(0), n)


@workload(lambda r: (r.normal(size=(3000, 6, 6)) + 6 * np.eye(6), r.normal(size=(3000, 6))))
def small_solves():
    @njit
    def solve_each(a, b):
        out = np.empty_like(b)
        for i in range(len(a)):
            out[i] = np.linalg.solve(a[i], b[i]) + np.linalg.eigvalsh(a[i] + a[i].T)
        return out

    return solve_each


@workload(lambda r: (r.integers(0, 20_000, 80_000), r.random(80_000)))
def adjacency_lists():
    @njit
    def group(keys, values):
        groups = List()
        for _ in range(20_000):
            groups.append(List.empty_list(types.float64))
        for k, v in zip(keys, values):  # noqa: B905
            groups[k].append(v)
        return np.array([max(g) if len(g) else 0.0 for g in groups])

    return group


@workload(lambda r: (picture(r, 200, 240),))
def median_by_insertion():
    @njit
    def median(image):
        out, window = image.copy(), np.empty(9, image.dtype)
        for y in range(1, image.shape[0] - 1):
            for x in range(1, image.shape[1] - 1):
                for c in range(image.shape[2]):
                    for k in range(9):
                        v, j = image[y + k // 3 - 1, x + k % 3 - 1, c], k
                        while j > 0 and window[j - 1] > v:
                            window[j] = window[j - 1]
                            j -= 1
                        window[j] = v
                    out[y, x, c] = window[4]
        return out

    return median


@workload(lambda r: (picture(r, 720, 1280),))
def equalise_rgb():
    @njit
    def equalise(image):
        h, w, channels = image.shape
        counts, out = np.zeros((channels, 256), np.int64), np.empty_like(image)
        for y in range(h):
            for x in range(w):
                for c in range(channels):
                    counts[c, image[y, x, c]] += 1
        table = np.empty((channels, 256), np.uint8)
        for c in range(channels):
            table[c] = np.cumsum(counts[c]) * 255 // (h * w)
        for y in range(h):
            for x in range(w):
                for c in range(channels):
                    out[y, x, c] = table[c, image[y, x, c]]
        return out

    return equalise


@workload(lambda r: (r.random(15_000),))
def search_tree_jitclass():
    node = deferred_type()

    @jitclass([("key", float64), ("left", optional(node)), ("right", optional(node))])
    class Node:
        def __init__(self, key):
            self.key, self.left, self.right = key, None, None

    node.define(Node.class_type.instance_type)

    @njit
    def depths(keys):
        top, total = Node(0.5), 0
        for key in keys:
            at = top
            while True:
                total += 1
                child = at.left if key < at.key else at.right
                if child is None:
                    break
                at = child
            if key < at.key:
                at.left = Node(key)
            else:
                at.right = Node(key)
        return total

    return depths

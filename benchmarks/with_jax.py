"""The programs as a user of `jax.jit` would write them. Those whose shapes depend on their data have no such form."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)


def hidden_layer(grey, weight):
    x = grey / 255 * weight
    up, down = jnp.exp(x), jnp.exp(-x)
    return (up - down) / (up + down)


def bright_pixels(a, b):
    return (a > 200).sum() - (b > 200).sum()


def bright_pixels_loops(image):
    return (image > 200).sum()


def bright_pixels_prange(image):
    return (image > 200).sum(axis=1).sum()


def pearson_pairs(rows):
    """Pair by pair, as the program does. One `corrcoef` of all the rows would be another algorithm."""
    return lax.map(lambda x: lax.map(lambda y: jnp.corrcoef(x, y)[0, 1], rows), rows)


def pearson_gufunc(rows):
    def pearson(x, y):
        dx, dy = x - x.mean(), y - y.mean()
        return (dx * dy).sum() / jnp.sqrt((dx * dx).sum() * (dy * dy).sum())

    return jnp.vectorize(pearson, signature="(n),(n)->()")(rows[:, None], rows[None, :])


def normalize_depth(depth):
    near, far = depth.min(), depth.max()
    return (depth - near).astype(float) / (far - near)


def batch_norm(x, scale, bias):
    mean = x.sum(axis=0) / len(x)
    variance = ((x - mean) ** 2).sum(axis=0) / len(x)
    return scale * (x - mean) / jnp.sqrt(variance + 1e-6) + bias


def black_scholes(spot, strike, years):
    def cdf(x):
        return 0.5 + 0.5 * lax.erf(x / 2**0.5)

    spread = 0.3 * jnp.sqrt(years)
    d = (jnp.log(spot / strike) + 0.065 * years) / spread
    return spot * cdf(d) - strike * jnp.exp(-0.02 * years) * cdf(d - spread)


def haversine(lat, lon):
    h = jnp.sin((lat - 0.7) / 2) ** 2 + jnp.cos(lat) * jnp.cos(0.7) * jnp.sin((lon - 0.1) / 2) ** 2
    return 12742 * jnp.arcsin(jnp.sqrt(h))


def softmax_rows(x):
    return jax.nn.softmax(x, axis=1)


def _neighbours(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def jacobi_slices(start):
    return lax.fori_loop(0, 20, lambda _, u: u.at[1:-1, 1:-1].set(0.25 * _neighbours(u)), start)


def sobel_loops(a):
    down, across = a[:-2] + 2 * a[1:-1] + a[2:], a[:, :-2] + 2 * a[:, 1:-1] + a[:, 2:]
    gx, gy = down[:, 2:] - down[:, :-2], across[2:] - across[:-2]
    return jnp.pad(jnp.sqrt(gx * gx + gy * gy), 1)


def nbody_small_arrays(position, mass):
    d = position[None] - position[:, None]
    return (mass[:, None] * d / ((d * d).sum(axis=2, keepdims=True) + 0.01) ** 1.5).sum(axis=1)


def nearest_centre(points, centres):
    return ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)


def logistic_regression(x, y):
    def step(_, w):
        return w - 1e-4 * (((1 / (1 + jnp.exp(-y * (x @ w))) - 1) * y) @ x)

    return lax.fori_loop(0, 20, step, jnp.zeros(x.shape[1]))


def pairwise_fastmath(x):
    return jnp.sqrt(((x[:, None] - x) ** 2).sum(axis=2))


def mandelbrot(cx, cy):
    def step(number, state):
        x, y, escaped = state
        x, y = x * x - y * y + cx, 2 * x * y + cy
        return x, y, jnp.where((escaped == 100) & (x * x + y * y > 4), number, escaped)

    zeros = jnp.zeros_like(cx + cy)
    return lax.fori_loop(0, 100, step, (zeros, zeros, jnp.full(zeros.shape, 100)))[2]


def time_warping(a, b):
    def cell(left, inputs):
        cost = inputs[0] + jnp.minimum(left, inputs[1])
        return cost, cost

    def row(above, x):
        costs = lax.scan(cell, jnp.inf, (abs(x - b), jnp.minimum(above[:-1], above[1:])))[1]
        return jnp.append(jnp.inf, costs), None

    return lax.scan(row, jnp.full(len(b) + 1, jnp.inf).at[0].set(0), a)[0][-1]


def sparse_matvec(starts, columns, values, x):
    rows = jnp.repeat(jnp.arange(len(starts) - 1), jnp.diff(starts), total_repeat_length=len(values))
    return jax.ops.segment_sum(values * x[columns], rows, len(starts) - 1, indices_are_sorted=True)


def rolling_median(x):
    return jnp.median(x[jnp.arange(len(x) - 30)[:, None] + jnp.arange(31)], axis=1)


def normal_equations_step(a, x):
    return (a @ x) @ a


def covariance_matrix(samples):
    return jnp.cov(samples.T)


def chained_products(a, b, c):
    return 1.5 * a @ b @ c


def column_overlaps(table):
    return jnp.triu(table.T @ table)


def band_means(height, value):
    return lax.map(lambda band: value.mean(where=(height >= band / 50) & (height < (band + 1) / 50)), jnp.arange(50))


def masked_iteration(start):
    def step(_, state):
        z, age = state
        alive = abs(z) < 2
        return jnp.where(alive, z**2 - 0.4 + 0.6j, z), age + alive

    return lax.fori_loop(0, 40, step, (start.ravel(), jnp.zeros(start.size, int)))[1].mean()


def checksum_by_bits(message):
    def absorb(state, byte):
        state ^= byte
        for _ in range(8):
            state = jnp.where(state & 1, (state >> 1) ^ 0xEDB88320, state >> 1)
        return state, None

    return lax.scan(absorb, jnp.int64(0xFFFFFFFF), message)[0] ^ 0xFFFFFFFF


def smooth_along_rows(x):
    later = lax.scan(lambda y, column: (0.8 * y + 0.2 * column,) * 2, x[:, 0], x[:, 1:].T)[1]
    return jnp.concatenate((x[:, :1], later.T), axis=1)


def tridiagonal_columns(diagonal, right):
    def eliminate(last, plane):
        ratio = 1.0 / last[0]
        return ((plane[0] - ratio, plane[1] - ratio * last[1]),) * 2

    zeros = jnp.zeros(right.shape[:2])
    planes = lax.scan(eliminate, (zeros + jnp.inf, zeros), (jnp.moveaxis(diagonal, 2, 0), jnp.moveaxis(right, 2, 0)))[1]
    solved = lax.scan(lambda after, plane: ((plane[1] - after) / plane[0],) * 2, zeros, planes, reverse=True)[1]
    return jnp.moveaxis(solved, 0, 2)


def product_by_loops(a, b):
    return a @ b


def add_transpose(a):
    return a + a.T


def relax_by_loops(start):
    def step(_, u):
        return u.at[1:-1, 1:-1].set(0.5 * (u[1:-1, 1:-1] + 0.25 * _neighbours(u)))

    return lax.fori_loop(0, 10, step, start)


def widest_paths(capacity):
    return lax.fori_loop(
        0, len(capacity), lambda via, w: jnp.maximum(w, jnp.minimum(w[:, via, None], w[via])), capacity
    )


def prepare(define: Callable[[], Any], args: tuple[Any, ...]) -> Callable[[], Any] | None:
    """A call that runs the program to its end, or None if it has no form here."""
    if define.__name__ not in globals():
        return None
    compiled, placed = jax.jit(globals()[define.__name__]), jax.device_put(args)
    return lambda: compiled(*placed).block_until_ready()

"""gradients.py as JAX's guide advises: whole arrays where the work allows, and `lax.scan` where steps are in order."""

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)


def heat(start, target):
    def step(u, _):
        inner, around = u[1:-1, 1:-1], u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(inner + 0.1 * (around - 4 * inner) + 0.01 * inner * (1 - inner)), None

    return ((lax.scan(step, start, length=100)[0] - target) ** 2).sum()


def predators(rates, seen):
    def step(counts, _):
        prey, hunters = counts
        meetings = prey * hunters
        prey += 1e-3 * (rates[0] * prey - rates[1] * meetings)
        return (prey, hunters + 1e-3 * (rates[2] * meetings - rates[3] * hunters)), prey

    return ((lax.scan(step, (1.0, 0.5), length=len(seen))[1] - seen) ** 2).sum()


def pair_energy(places):
    square = 0.1 + ((places[:, None] - places) ** 2).sum(axis=2)
    return jnp.tril(1 / square**6 - 1 / square**3, -1).sum()


def garch(weights, returns):
    def step(variance, change):
        return weights[0] + weights[1] * change * change + weights[2] * variance, variance

    variances = lax.scan(step, 1.0, returns)[1]
    return (jnp.log(variances) + returns**2 / variances).sum()


def soft_warping(x, y):
    """By anti-diagonals, whose cells are independent."""
    rows = jnp.arange(len(x) + 1)

    def step(diagonals, total):
        older, old = diagonals
        columns = total - rows
        soft = -jax.nn.logsumexp(-jnp.stack([jnp.roll(older, 1), jnp.roll(old, 1), old]), axis=0)
        is_inside = (rows > 0) & (columns > 0) & (columns <= len(y))
        return (old, jnp.where(is_inside, (x[rows - 1] - y[columns - 1]) ** 2 + soft, 1e9)), None

    edge = jnp.full(len(x) + 1, 1e9)
    return lax.scan(step, (edge.at[0].set(0), edge), jnp.arange(2, len(x) + len(y) + 1))[0][1][-1]


def springs(places, ends, lengths):
    return ((jnp.sqrt(((places[ends[:, 0]] - places[ends[:, 1]]) ** 2).sum(axis=1)) - lengths) ** 2).sum()


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def logistic(weights, rows, signs):
    return jnp.log1p(jnp.exp(-signs * (rows @ weights))).mean() + 0.01 * (weights**2).sum()


def network(layers, rows, wanted):
    hidden = jnp.tanh(rows @ layers[0] + layers[1])
    return ((hidden @ layers[2] - wanted) ** 2).mean()


def mixture(parts, samples):
    logs = -0.5 * ((samples[:, None] - parts[0]) * jnp.exp(-parts[1])) ** 2 - parts[1] + parts[2]
    return jnp.log(jnp.exp(logs).sum(axis=1)).sum()


def denoising(image, noisy):
    down, across = image[1:, :-1] - image[:-1, :-1], image[:-1, 1:] - image[:-1, :-1]
    return ((image - noisy) ** 2).sum() + jnp.sqrt(down**2 + across**2 + 1e-4).sum()


def batch_norm(x, scale, weights):
    return (weights * jnp.tanh(scale * (x - x.mean(axis=0)) / jnp.sqrt(x.var(axis=0) + 1e-5))).sum()

"""Functions to differentiate with respect to their first argument. gradients_with_jax.py has each in JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np


def heat(start, target):
    u, new = start.copy(), start.copy()
    for _ in range(100):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                new[i, j] = u[i, j] + 0.1 * (around - 4 * u[i, j]) + 0.01 * u[i, j] * (1 - u[i, j])
        u, new = new, u
    return ((u - target) ** 2).sum()


def predators(rates, seen):
    prey, hunters, error = 1.0, 0.5, 0.0
    for t in range(len(seen)):
        meetings = prey * hunters
        prey += 1e-3 * (rates[0] * prey - rates[1] * meetings)
        hunters += 1e-3 * (rates[2] * meetings - rates[3] * hunters)
        error += (prey - seen[t]) ** 2
    return error


def pair_energy(places):
    energy = 0.0
    for i in range(len(places)):
        for j in range(i):
            square = 0.1
            for axis in range(3):
                square += (places[i, axis] - places[j, axis]) ** 2
            energy += 1 / square**6 - 1 / square**3
    return energy


def garch(weights, returns):
    variance, deviance = 1.0, 0.0
    for change in returns:
        deviance += np.log(variance) + change * change / variance
        variance = weights[0] + weights[1] * change * change + weights[2] * variance
    return deviance


def soft_warping(x, y):
    cost = np.full((len(x) + 1, len(y) + 1), 1e9)
    cost[0, 0] = 0
    for i in range(len(x)):
        for j in range(len(y)):
            a, b, c = cost[i, j], cost[i, j + 1], cost[i + 1, j]
            least = min(a, b, c)
            soft = least - np.log(np.exp(least - a) + np.exp(least - b) + np.exp(least - c))
            cost[i + 1, j + 1] = (x[i] - y[j]) ** 2 + soft
    return cost[-1, -1]


def springs(places, ends, lengths):
    energy = 0.0
    for k in range(len(ends)):
        i, j = ends[k]
        length = np.sqrt((places[i, 0] - places[j, 0]) ** 2 + (places[i, 1] - places[j, 1]) ** 2)
        energy += (length - lengths[k]) ** 2
    return energy


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def logistic(weights, rows, signs):
    return np.log1p(np.exp(-signs * (rows @ weights))).mean() + 0.01 * (weights**2).sum()


def network(layers, rows, wanted):
    hidden = np.tanh(rows @ layers[0] + layers[1])
    return ((hidden @ layers[2] - wanted) ** 2).mean()


def mixture(parts, samples):
    logs = -0.5 * ((samples[:, None] - parts[0]) * np.exp(-parts[1])) ** 2 - parts[1] + parts[2]
    return np.log(np.exp(logs).sum(axis=1)).sum()


def denoising(image, noisy):
    down, across = image[1:, :-1] - image[:-1, :-1], image[:-1, 1:] - image[:-1, :-1]
    return ((image - noisy) ** 2).sum() + np.sqrt(down**2 + across**2 + 1e-4).sum()


def batch_norm(x, scale, weights):
    return (weights * np.tanh(scale * (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 1e-5))).sum()


def _links(rng: np.random.Generator) -> Any:
    first = rng.integers(0, 20_000, 200_000)
    return np.stack([first, (first + rng.integers(1, 100, len(first))) % 20_000], 1)


#: The first six are loops, and the rest array expressions.
INPUTS: dict[str, Callable[[np.random.Generator], tuple[Any, ...]]] = {
    "heat": lambda rng: tuple(rng.random((2, 128, 128))),
    "predators": lambda rng: (np.array([1.1, 0.4, 0.1, 0.4]), rng.random(100_000)),
    "pair_energy": lambda rng: (10 * rng.random((1000, 3)),),
    "garch": lambda rng: (np.array([0.1, 0.1, 0.8]), rng.normal(size=100_000)),
    "soft_warping": lambda rng: tuple(rng.normal(size=(2, 300))),
    "springs": lambda rng: (rng.random((20_000, 2)), _links(rng), rng.random(200_000)),
    "rosenbrock": lambda rng: (rng.random(1_000_000),),
    "logistic": lambda rng: (rng.normal(size=50) / 9, rng.normal(size=(20_000, 50)), rng.choice([-1.0, 1.0], 20_000)),
    "network": lambda rng: (
        (rng.normal(size=(64, 128)) / 8, np.zeros(128), rng.normal(size=(128, 10)) / 8),
        rng.normal(size=(512, 64)),
        rng.normal(size=(512, 10)),
    ),
    "mixture": lambda rng: (rng.normal(size=(3, 16)) / 2, rng.normal(size=50_000)),
    "denoising": lambda rng: tuple(rng.random((2, 512, 512))),
    "batch_norm": lambda rng: (rng.normal(size=(1024, 256)), rng.random(256), rng.normal(size=(1024, 256))),
}

"""Trains a small network with batch normalisation to tell three spirals apart, to at least 97% on points it never saw.

The coordinates are in the hundreds and far from zero. Nothing rescales them but the layers.
"""

from dataclasses import dataclass

import numpy as np

from oxjit import njit, value_and_grad
from oxjit.nn import BatchNorm

CLASSES, WIDTH, BATCH, EPOCHS, ACCURACY = 3, 32, 64, 30, 0.97


@dataclass
class Hidden:
    weights: np.ndarray
    norm: BatchNorm

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(self.norm(x @ self.weights), 0)

    def descend(self, slopes: "Hidden", rate: float) -> None:
        self.weights[...] -= rate * slopes.weights
        self.norm.scale -= rate * slopes.norm.scale
        self.norm.bias -= rate * slopes.norm.bias


@dataclass
class Network:
    first: Hidden
    second: Hidden
    output: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.second(self.first(x)) @ self.output


def cross_entropy(network: Network, points: np.ndarray, labels: np.ndarray) -> float:
    scores = network(points)
    scores = scores - scores.max(axis=1, keepdims=True)
    return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(labels)), labels])


@njit
def train_an_epoch(network: Network, points: np.ndarray, labels: np.ndarray, rate: float) -> float:
    """Gives the mean loss. The last batch is smaller than the rest."""
    total = 0.0
    for start in range(0, len(points), BATCH):
        batch = slice(start, start + BATCH)
        loss, slopes = value_and_grad(cross_entropy)(network, points[batch], labels[batch])
        network.first.descend(slopes.first, rate)
        network.second.descend(slopes.second, rate)
        network.output[...] -= rate * slopes.output
        total += loss * len(labels[batch])
    return total / len(points)


def spirals(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels, radius = rng.integers(CLASSES, size=count), rng.uniform(0.1, 1, count)
    angle = 2 * np.pi * labels / CLASSES + 5 * radius + rng.normal(0, 0.2, count)
    return 1000 + 300 * radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), labels


def main() -> None:
    rng = np.random.default_rng(0)
    first, second = (Hidden(rng.normal(size=(n, WIDTH)), BatchNorm(WIDTH, dtype=np.float64)) for n in (2, WIDTH))
    network = Network(first, second, np.zeros((WIDTH, CLASSES)))
    points, labels = spirals(rng, 2000)
    losses = [train_an_epoch(network, points, labels, 0.5 * (1 - epoch / EPOCHS)) for epoch in range(EPOCHS)]

    first.norm.eval()
    second.norm.eval()
    points, labels = spirals(rng, 1000)
    accuracy = np.mean(network(points).argmax(axis=1) == labels)
    print(
        f"loss {losses[0]:.3f} in the first epoch and {losses[-1]:.3f} in the last; {accuracy:.1%} of new points right"
    )
    assert accuracy >= ACCURACY


if __name__ == "__main__":
    main()

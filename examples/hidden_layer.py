"""A neural network's hidden layer over a million pixels, built from ufuncs that call one another.

The calls are inlined, so the layer is one vector loop, where NumPy makes a pass and an array for each operation.
"""

import numpy as np
from _timing import print_times

from oxjit import vectorize


@vectorize("float32(float32)")
def normalise(grey):
    return grey / 255


@vectorize("float32(float32)")
def activate(x):
    up, down = np.exp(x), np.exp(-x)
    return (up - down) / (up + down)


@vectorize("float32(float32, float32)")
def hidden_layer(grey, weight):
    return activate(normalise(grey) * weight)


def hidden_layer_numpy(grey: np.ndarray, weight: np.ndarray) -> np.ndarray:
    x = grey / 255 * weight
    up, down = np.exp(x), np.exp(-x)
    return (up - down) / (up + down)


def sample() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.integers(0, 256, 10**6).astype(np.float32), rng.normal(0.5, 0.1, 10**6).astype(np.float32)


def main() -> None:
    greys, weights = sample()
    activations = hidden_layer(greys, weights)
    np.testing.assert_allclose(activations, hidden_layer_numpy(greys, weights), atol=1e-6)
    print(f"{activations.size:,} activations, with mean {activations.mean():.4f}")
    print_times("hidden layer", lambda: hidden_layer_numpy(greys, weights), lambda: hidden_layer(greys, weights))


if __name__ == "__main__":
    main()

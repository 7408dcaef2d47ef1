"""Times a training step of batch normalisation, forward and backward, in oxjit and its peers.

It needs JAX and oxjit installed. Every library uses all the processors that this process may: `taskset` limits them.
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from oxjit.nn import BatchNorm

Shape = tuple[int, int]


def seconds(step: Callable[[], object]) -> float:
    """The median of the calls that fit in 0.3 s, and of at least three, after one that is not counted."""
    step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@jax.jit
def jax_step(x: Any, dy: Any, scale: Any, bias: Any, running: Any) -> Any:
    def forward(x: Any, scale: Any, bias: Any) -> Any:
        mean, variance = x.mean(axis=0), x.var(axis=0)
        return (x - mean) * (scale * jax.lax.rsqrt(variance + 1e-6)) + bias, (mean, variance)

    y, backward, moments = jax.vjp(forward, x, scale, bias, has_aux=True)
    return backward(dy), y, [0.9 * old + 0.1 * new for old, new in zip(running, moments, strict=True)]


def time_python(shape: Shape) -> dict[str, float]:
    x, dy = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    layer = BatchNorm(shape[1])
    given = x, dy, layer.scale, layer.bias, (layer.running_mean, layer.running_variance)
    placed = jax.device_put(given, jax.devices("cpu")[0])

    def layer_step() -> Any:
        return layer.forward(x, training=True), layer.backward(dy)

    np.testing.assert_allclose(layer_step()[1], jax_step(*placed)[0][0], atol=1e-3)
    return {
        "jax.jit": seconds(lambda: jax.block_until_ready(jax_step(*placed))),
        "oxjit from Python": seconds(layer_step),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--built", help="the executable of this folder's Cargo project, if it is built already")
    built = parser.parse_args().built
    command = (
        [built] if built else ["cargo", "run", "--release", "--manifest-path", Path(__file__).parent / "Cargo.toml"]
    )
    table: dict[Shape, dict[str, float]] = {}
    for name, rows, features, taken in map(str.split, subprocess.check_output(command, text=True).splitlines()):
        table.setdefault((int(rows), int(features)), {})[name] = float(taken)
    for shape, times in table.items():
        print("{} x {}".format(*shape))
        for name, taken in (times | time_python(shape)).items():
            print(f"  {name:18}{taken * 1e6:10.1f} us{taken / times['oxjit']:8.1f} times oxjit's")


if __name__ == "__main__":
    main()

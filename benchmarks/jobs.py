"""The founding jobs as array code, for every library that can run them on all the threads that it has."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Arrays = tuple[np.ndarray, ...]
PEERS = ("jax", "numexpr", "numpy")


def hidden_layer(xp, grey, weight):
    x = grey / 255 * weight
    up, down = xp.exp(x), xp.exp(-x)
    return (up - down) / (up + down)


def bright_pixels(xp, first, second):
    return (first > 200).sum() - (second > 200).sum()


def pearson(xp, x, y):
    dx, dy = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    return (dx * dy).sum(axis=1) / xp.sqrt((dx * dx).sum(axis=1) * (dy * dy).sum(axis=1))


def depth_map(xp, depth):
    near, far = depth.min(), depth.max()
    return (depth - near) / (far - near)


def batch_norm(xp, x, scale, bias):
    mean = x.mean(axis=0)
    variance = ((x - mean) ** 2).mean(axis=0)
    return (x - mean) * (scale / xp.sqrt(variance + 1e-6)) + bias


def with_numexpr(name: str, evaluate: Callable[..., Any], *args: np.ndarray) -> Any:
    """numexpr does the elementwise work. Its reductions use one thread, so NumPy's do the rest."""
    if name == "hidden_layer":
        x = evaluate("grey / top * weight", {"grey": args[0], "top": np.float32(255), "weight": args[1]})
        return evaluate("(exp(x) - exp(-x)) / (exp(x) + exp(-x))", {"x": x})
    if name == "bright_pixels":
        first, second = (np.count_nonzero(evaluate("image > 200", {"image": image})) for image in args)
        return first - second
    if name == "pearson":
        dx, dy = (evaluate("x - mean", {"x": x, "mean": x.mean(axis=1, keepdims=True)}) for x in args)
        xy, xx, yy = (evaluate("a * b", {"a": a, "b": b}).sum(axis=1) for a, b in ((dx, dy), (dx, dx), (dy, dy)))
        return xy / np.sqrt(xx * yy)
    if name == "depth_map":
        return evaluate(
            "(depth - near) / (far - near)", {"depth": args[0], "near": args[0].min(), "far": args[0].max()}
        )
    names = {"x": args[0], "mean": args[0].mean(axis=0), "bias": args[2]}
    names["factor"] = args[1] / np.sqrt(evaluate("(x - mean) ** 2", names).mean(axis=0) + 1e-6)
    return evaluate("(x - mean) * factor + bias", names)


#: Each job's inputs, for a generator and a multiple of the usual size.
INPUTS: dict[str, Callable[[np.random.Generator, int], Arrays]] = {
    "hidden_layer": lambda r, n: (r.random(n * 10**6, np.float32) * 255, r.random(n * 10**6, np.float32)),
    "bright_pixels": lambda r, n: tuple(r.random((2, n * 480, 640), np.float32) * 255),
    "pearson": lambda r, n: tuple(r.random((2, n * 100, 1778))),
    "depth_map": lambda r, n: (r.random((n * 1080, 1920), np.float32),),
    "batch_norm": lambda r, n: (r.random((n * 512, 1024)), r.random(1024), r.random(1024)),
}


def prepare(name: str, side: str, args: Arrays) -> Callable[[], Any]:
    """A call that runs the job to its end. The side "memory" only copies half as many bytes as it reads and writes."""
    job = globals()[name]
    if side == "oxjit":
        return partial(importlib.import_module("oxjit").njit(job, parallel=True), np, *args)
    if side == "numexpr":
        return partial(with_numexpr, name, importlib.import_module("numexpr").evaluate, *args)
    if side == "jax":
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        compiled, placed = jax.jit(partial(job, jax.numpy)), jax.device_put(args)
        return lambda: compiled(*placed).block_until_ready()
    if side == "memory":
        moved = sum(arg.nbytes for arg in args) + np.asarray(prepare(name, "oxjit", args)()).nbytes
        return partial(np.copyto, *np.ones((2, moved // 2), np.uint8))
    return partial(job, np, *args)

"""Takes one measurement, in a process of its own that run.py starts.

usage: measure.py SUITE NAME SIDE OUTPUT
"""

import importlib
import pickle
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

#: The sets of programs that the headline is the mean of. Each is a module, as is `loops`.
SETS = ("workloads", "kernels", "everyday", "reported")
BESIDE_NUMBA = (*SETS, "loops")
OTHER_COMPILERS = ("pythran", "jax")

#: By name: the example, then its NumPy function and its compiled one.
EXAMPLES = {
    "hidden_layer": ("hidden_layer", lambda example: (example.hidden_layer_numpy, example.hidden_layer)),
    "bright_pixels": ("bright_pixels", lambda example: (example.with_numpy, example.with_expression)),
    "depth_images": ("depth_images", lambda example: (example.normalise.py_func, example.normalise)),
}


def peak_megabytes() -> float:
    """`getrusage` would count the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def as_numpy(result: Any) -> Any:
    return tuple(map(as_numpy, result)) if isinstance(result, tuple) else np.asarray(result)


def steady_seconds(work: Callable[[], object]) -> float:
    """The median of at least 5 runs and at least 0.4 s."""
    runs: list[float] = []
    deadline = time.perf_counter() + 0.4
    while len(runs) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    return statistics.median(runs)


def program(suite: str, name: str) -> tuple[Callable[[], Any], tuple[Any, ...]]:
    """The function that defines it, and its arguments."""
    importlib.import_module(suite)
    make_inputs, define = importlib.import_module("workloads").WORKLOADS[name]
    return define, make_inputs(np.random.default_rng(0))


def beside_numba(suite: str, name: str, side: str) -> tuple[dict[str, float], Any]:
    if side in OTHER_COMPILERS:
        work = importlib.import_module(f"with_{side}").prepare(*program(suite, name))
        return ({}, None) if work is None else ({"run": steady_seconds(work) * 1e3}, as_numpy(work()))
    import numba

    first_kernel = numba.njit(lambda a: a[0] + 1)
    if type(first_kernel).__module__.startswith("oxjit") != (side == "oxjit"):
        raise RuntimeError("the wrong compiler answers to `import numba`: do not run this under `python -m oxjit`")
    first_kernel(np.ones(1))  # start-up is measured apart
    define, args = program(suite, name)
    start = time.perf_counter()
    kernel = define()
    result = kernel(*args)
    first = time.perf_counter() - start
    run = steady_seconds(partial(kernel, *args))
    return {"run": run * 1e3, "compile": max(first - run, 1e-4) * 1e3}, result


def beside_example(name: str, side: str) -> tuple[dict[str, float], Any]:
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    module, functions = EXAMPLES[name]
    example = importlib.import_module(module)
    args = example.sample()
    work = partial(functions(example)[side == "oxjit"], *(args if isinstance(args, tuple) else [args]))
    result = work()
    return {"run": steady_seconds(work) * 1e3}, result


def founding_job(name: str, side: str) -> tuple[dict[str, float], Any]:
    import jobs

    job, _, times = name.partition("*")
    work = jobs.prepare(job, side, jobs.INPUTS[job](np.random.default_rng(0), int(times or 1)))
    sample = np.ravel(work())[:1000].copy()
    figures = {"run": steady_seconds(work) * 1e3}
    return figures | {"peak": peak_megabytes()}, sample


def beside_jax(name: str, side: str) -> tuple[dict[str, float], Any]:
    import gradients

    args = gradients.INPUTS[name](np.random.default_rng(0))
    if side == "oxjit":
        from oxjit import grad, njit

        function, compiled_grad, finish = getattr(gradients, name), grad, lambda result: result
        compiled = njit(function)
    else:
        import gradients_with_jax
        import jax

        function, finish = getattr(gradients_with_jax, name), jax.block_until_ready
        compiled, compiled_grad, args = jax.jit(function), lambda f: jax.jit(jax.grad(f)), jax.device_put(args)
    finish(compiled_grad(lambda x: (x * x).sum())(np.ones(2)))  # start-up is measured apart
    start = time.perf_counter()
    gradient = compiled_grad(function)
    result = finish(gradient(*args))
    first = time.perf_counter() - start
    run, own = (steady_seconds(lambda f=f: finish(f(*args))) * 1e3 for f in (gradient, compiled))
    return {"run": run, "compile": max(first * 1e3 - run, 0.1), "function": own}, as_numpy(result)


def start_up(name: str, side: str) -> tuple[dict[str, float], Any]:
    start = time.perf_counter()
    package = importlib.import_module("oxjit" if side == "oxjit" else "numba")
    njit, prange = package.njit, package.prange  # oxjit loads names on first use, and that counts as importing
    imported = time.perf_counter()

    def total(values):
        result = 0.0
        for i in prange(values.size):
            result += values[i]
        return result

    serial, threaded, values = njit(total), njit(total, parallel=True), np.ones(8)
    result = serial(values)
    figures = {"import, ms": (imported - start) * 1e3, "first result, ms": (time.perf_counter() - start) * 1e3}
    figures["peak memory, MB"] = peak_megabytes()
    for label, function in (("call, ns", serial), ("parallel call, ns", threaded)):
        best = min(timeit.repeat("f(v)", globals={"f": function, "v": values}, number=5000, repeat=5))
        figures[label] = best / 5000 * 1e9
    return figures, (result, threaded(values))


SUITES = {
    **{suite: partial(beside_numba, suite) for suite in BESIDE_NUMBA},
    "examples": beside_example,
    "gradients": beside_jax,
    "jobs": founding_job,
    "startup": start_up,
}

if __name__ == "__main__":
    suite, name, side, output = sys.argv[1:]
    Path(output).write_bytes(pickle.dumps(SUITES[suite](name, side)))

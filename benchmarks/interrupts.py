"""What it costs that Ctrl-C can stop compiled code, and how soon it does.

usage: python -m oxjit benchmarks/interrupts.py
"""

import os
import signal
import statistics
import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np
from numba import njit, prange
from workloads import WORKLOADS

SECONDS = 2


def compiled(name: str, omitted: str, args: tuple) -> Callable[[], object]:
    with mock.patch.dict(os.environ, OXJIT_OMIT=omitted):
        work = partial(WORKLOADS[name][1](), *args)
        work()
    return work


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def slowdown(name: str) -> float:
    """The median over pairs of calls, which a noisy machine slows alike. Each side goes first in half of them."""
    args = WORKLOADS[name][0](np.random.default_rng(0))
    polling, bare = (compiled(name, omitted, args) for omitted in ("", "interrupt"))
    ratios, deadline = [], time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        first, second, third, fourth = map(seconds, (polling, bare, bare, polling))
        ratios.append((first + fourth) / (second + third))
    return statistics.median(ratios)


def spin(iterations):
    total = 0.0
    for i in prange(64):
        x = 0.3 + i / 1000
        for _ in range(iterations):
            x = 3.9 * x * (1.0 - x)
        total += x
    return total


def delay(function: Callable[[int], object]) -> float:
    """The seconds from a signal to its exception."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    function(1)
    sent = time.perf_counter() + 0.13
    signal.setitimer(signal.ITIMER_REAL, 0.13)
    try:
        function(2**62)
    except KeyboardInterrupt:
        return time.perf_counter() - sent
    raise RuntimeError("the loop ended by itself")


if __name__ == "__main__":
    slowdowns = []
    for name in WORKLOADS:
        slowdowns.append(slowdown(name))
        print(f"{name:22}{slowdowns[-1] - 1:+8.1%}", flush=True)
    print(f"{'geometric mean':22}{statistics.geometric_mean(slowdowns) - 1:+8.1%}")
    for parallel in (False, True):
        function = njit(spin, parallel=parallel)
        print(f"longest of 10 delays with parallel={parallel}: {max(delay(function) for _ in range(10)):.3f} s")

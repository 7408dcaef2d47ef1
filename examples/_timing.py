"""Prints the examples' times."""

import time
from collections.abc import Callable


def best_seconds(work: Callable[[], object], repeats: int = 9) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_times(label: str, plain: Callable[[], object], with_oxjit: Callable[[], object], peer: str = "NumPy") -> None:
    """Each side's best run counts, which leaves out compilation."""
    theirs, ours = best_seconds(plain), best_seconds(with_oxjit)
    print(f"{label:24} {peer} {theirs * 1e3:7.3f} ms   oxjit {ours * 1e3:7.3f} ms   ratio {theirs / ours:5.1f}")

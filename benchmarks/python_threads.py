"""How many more small calls two Python threads make than one. Run it on a free-threaded Python."""

import threading
import time

import numpy as np

from oxjit import njit

CALLS = 2_000_000


@njit
def total(values, start):
    return start + values.sum()


def call_often() -> None:
    values = np.ones(8)
    for _ in range(CALLS):
        total(values, 0.5)


def calls_per_second(count: int) -> float:
    threads, start = [threading.Thread(target=call_often) for _ in range(count)], time.perf_counter()
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    return count * CALLS / (time.perf_counter() - start)


if __name__ == "__main__":
    one, two = np.max([[calls_per_second(1), calls_per_second(2)] for _ in range(7)], axis=0)
    print(f"one thread makes a call in {1e9 / one:.0f} ns, and two make {two / one:.2f} times as many")

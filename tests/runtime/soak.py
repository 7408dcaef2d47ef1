"""Makes many calls from 8 threads, a tenth of which raise, while other threads fork and compile.

python tests/runtime/soak.py 1000000

It fails unless every result is right, memory is flat after the first rounds, and no allocation is left alive.
"""

import gc
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from oxjit import _native, config, guvectorize, njit, prange

THREADS, ROUNDS, WARM_ROUNDS = 8, 10, 3
#: Disturbances in each round: one fork and one compile, and one more of each for this many calls.
CALLS_PER_DISTURBANCE = 10_000
#: What the allocator's arenas may drift by. At a million calls it is 12 bytes a call.
MAX_GROWTH = 8 << 20
SIZE = 200


@njit(nogil=True)
def arrays(a, at):
    ordered = np.sort(-a)
    return -ordered[::-1].copy()[at]


@njit(nogil=True)
def containers(a, at):
    rows = {str(k): [a * k] for k in range(3)}
    return rows["1"][0][at]


@njit(nogil=True, parallel=True)
def threaded(a, at):
    total = np.zeros(SIZE)
    for i in prange(64):
        total += np.full(SIZE, a[at if i == 40 else 0])
    return total[0]


@njit
def views(a, at):
    return [(a + 0)[at:], a[at : at + 1]], a[at]


@guvectorize("(n),()->()")
def pick(a, at, out):
    out[0] = a.cumsum()[at] * 0 + a[at]


CALLS = [arrays, containers, threaded, lambda a, at: views(a, at)[0][0][0], lambda a, at: pick(a, at, np.empty(()))]


def call_many(count):
    """Gives how many raised."""
    a, raised = np.arange(float(SIZE)), 0
    for number in range(count):
        at = SIZE if number % 10 == 9 else number % SIZE
        try:
            result = CALLS[number // 10 % len(CALLS)](a, at)
        except IndexError:
            raised += 1
        else:
            assert result == at, (number, result)
    assert raised == count // 10
    return raised


def compile_one(offset):
    assert njit(lambda a: (a + offset).sum())(np.zeros(4)) == 4 * offset


def fork_one(offset):
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(120)
            call_many(50)
            compile_one(-offset)
            status = 0
        finally:
            os._exit(status)
    status = os.waitpid(child, 0)[1]
    assert status == 0, f"a forked child ended with status {status}"


def resident():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main(calls):
    warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
    config.DISABLE_CACHE = 1
    live, each = _native.statistics()[1], calls // (THREADS * ROUNDS)
    disturbances = 1 + calls // (ROUNDS * CALLS_PER_DISTURBANCE)
    sizes, raised, start = [], 0, threading.Barrier(THREADS + 2)

    def together(work):
        start.wait()
        return work()

    with ThreadPoolExecutor(THREADS + 2) as pool:
        for number in range(ROUNDS):
            offsets = range(number * disturbances, (number + 1) * disturbances)
            jobs = [lambda: call_many(each)] * THREADS
            jobs += [lambda act=act, offsets=offsets: len([*map(act, offsets)]) for act in (compile_one, fork_one)]
            raised += sum([*pool.map(together, jobs)][:THREADS])
            sizes.append(resident())
    growth, left = sizes[-1] - sizes[WARM_ROUNDS - 1], _native.statistics()[1] - live
    print(f"{each * THREADS * ROUNDS} calls, {raised} raised; {ROUNDS * disturbances} forks, and as many compiles")
    print("resident MiB after each round:", *(f"{size / 2**20:.1f}" for size in sizes))
    print(f"{left} allocations alive")
    return 0 if growth <= MAX_GROWTH and left == 0 else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))

"""Runs random programs compiled and under CPython, and prints each that differs. The first of each kind is shrunk."""

import argparse
import gc
import mmap
import multiprocessing
import os
import resource
import signal
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import fuzz_aliases
import fuzz_containers
import fuzz_iterators
import fuzz_kernels
import fuzz_lifetimes
import fuzz_loops
import fuzz_nests
import fuzz_numpy
import fuzz_objects
import fuzz_prange
import numpy as np
from fuzz_check import difference, quietly
from fuzz_tree import shrink

from oxjit import config, njit
from oxjit.lib._index import import_every_topic

#: Each family's generator, and its share of the seeds when no family is named.
FAMILIES = {
    "aliases": (fuzz_aliases.generate, 14),
    "prange": (fuzz_prange.generate, 13),
    "iterators": (fuzz_iterators.generate, 4),
    "containers": (fuzz_containers.generate, 3),
    "lifetimes": (fuzz_lifetimes.generate, 6),
    "objects": (fuzz_objects.generate, 3),
    "nests": (fuzz_nests.generate, 3),
    "threads": (fuzz_containers.generate_shared, 1),
    "loops": (fuzz_loops.generate, 2),
    "numpy": (fuzz_numpy.generate, 1),
    "kernels": (fuzz_kernels.generate, 0),
}
MIXTURE = [name for name, (_, share) in FAMILIES.items() for _ in range(share)]
MAX_SECONDS = 60
MAX_BYTES = 1 << 30
#: The most programs that share a process. One that fails ends the process, as it may have corrupted it.
MAX_BATCH = 1000
#: One program in this many is also compiled without optimisation.
UNOPTIMISED = 29


def family_of(seed, families):
    return families[seed % len(families)]


def generate(seed, families=MIXTURE, interprets=True):
    with quietly():
        program = FAMILIES[family_of(seed, families)][0](seed)
    return program if interprets else replace(program, interpreted=None)


def kind_of(fault):
    return (fault or "").split(":")[0]


def isolated(find_fault):
    """Calls it in a child process, so that a crash or a hang is one more kind of fault."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(MAX_SECONDS)
        # Free-threaded Python's allocator reserves a gigabyte at the start.
        limit = MAX_BYTES + int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        try:
            os.write(writer, (find_fault() or "").encode()[:4000])
        except Exception as error:
            os.write(writer, f"invalid {type(error).__name__}: {error}".encode()[:4000])
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, errors="replace") as pipe:
        report = pipe.read()
    status = os.waitpid(child, 0)[1]
    return f"crash: {signal.Signals(os.WTERMSIG(status)).name}" if os.WIFSIGNALED(status) else report or None


def examine(seed, program):
    if (fault := difference(program)) or seed % UNOPTIMISED:
        return fault
    with mock.patch.dict(os.environ, OXJIT_OPT="0"):
        fault = difference(program)
    return fault and f"unoptimised {fault}"


def faults_in(families, interprets, seeds):
    """Each failing seed with its fault."""
    reached = memoryview(mmap.mmap(-1, 8)).cast("q")

    def first_fault(first):
        for seed in range(first, seeds.stop):
            reached[0] = seed
            signal.alarm(MAX_SECONDS)
            if fault := examine(seed, generate(seed, families, interprets)):
                return fault
        return None

    found = []
    first = seeds.start
    while first < seeds.stop and (fault := isolated(partial(first_fault, first))):
        found.append((reached[0], fault))
        print(f"seed {reached[0]}, {family_of(reached[0], families)}: {fault.splitlines()[0]}", flush=True)
        first = reached[0] + 1
    return found


def shrunk(seed, program, fault):
    """The smallest tree that has a fault of this kind, and that fault."""

    def still_fails(tree):
        nonlocal fault
        found = isolated(lambda: examine(seed, replace(program, tree=tree)))
        if kind_of(found) != kind_of(fault):
            return False
        fault = found
        return True

    return shrink(program.tree, still_fails), fault


def warm_up():
    """The children inherit the library and LLVM ready to use, and do not search them for garbage."""
    import_every_topic()
    njit(lambda a: (a + 1).sum())(np.ones(2))
    gc.freeze()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only this family; may be repeated")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes run programs at once")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="shrink N programs of each kind of fault")
    parser.add_argument("--no-interpreter", action="store_true", help="run only the machine code")
    options = parser.parse_args()
    interprets = not options.no_interpreter
    families = options.family or MIXTURE
    config.DISABLE_CACHE = 1
    warm_up()

    seeds = range(options.first, options.end)
    length = max(1, min(MAX_BATCH, -(-len(seeds) // options.jobs)))
    batches = [seeds[at : at + length] for at in range(0, len(seeds), length)]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        faults = [found for batch in pool.map(partial(faults_in, families, interprets), batches) for found in batch]

    by_kind = defaultdict(list)
    for seed, fault in faults:
        by_kind[family_of(seed, families), kind_of(fault)].append((seed, fault))
    for (family, _), found in sorted(by_kind.items()):
        for seed, fault in found[: options.shrink]:
            tree, fault = shrunk(seed, generate(seed, families, interprets), fault)
            print(f"\n# seed {seed}, {family}\n{tree.source()}\n{fault}\n", flush=True)
    for (family, kind), found in sorted(by_kind.items()):
        print(f"{family}, {kind}: {len(found)}, from seed {found[0][0]}")
    print(f"{len(faults)} of {len(seeds)} programs failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

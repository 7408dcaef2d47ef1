"""Runs random programs compiled and under CPython, and prints each that differs, shrunk.

python tests/fuzz/fuzz_run.py FIRST_SEED END_SEED
"""

import argparse
import contextlib
import importlib
import os
import signal
import sys
import warnings
from dataclasses import replace
from functools import partial
from unittest import mock

import fuzz_kernels
import fuzz_loops
import fuzz_numpy
import numpy as np
from fuzz_tree import Unspecified, shrink

from oxjit import InternalError, NumbaWarning, TypingError, _native, config, njit
from oxjit.lib._index import TOPICS

TRIALS = 4
MOST_SECONDS = 60
#: Programs that share a process, until one fails.
BATCH = 50
#: One program in this many is also compiled without optimisation.
UNOPTIMISED = 25


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def generate(seed):
    with quietly():
        return (fuzz_numpy if seed % 2 else fuzz_loops).generate(seed)


def outcome(function, args):
    """The class of the exception, or the results; then what is left in the arguments."""
    try:
        results = {f"result {at}": value for at, value in enumerate(function(**args))}
    except (IndexError, ZeroDivisionError, KeyError, ValueError) as error:
        results = {"exception": type(error).__name__}
    return {"exception": "none"} | results | args


def mismatch(got, want):
    for name in want:
        ours, theirs = np.asarray(got[name]), np.asarray(want[name])
        if name == "exception" and ours != theirs:
            return f"exception: {ours}, not {theirs}"
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"type: {name} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        if (where := np.flatnonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))[:4]).size:
            return f"wrong: {name} at {where} is {ours.flat[where]}, not {theirs.flat[where]}"
    return None


def describe(args):
    def spell(value):
        return f"{value.dtype}{value.shape} strides {value.strides}" if isinstance(value, np.ndarray) else value

    return "; ".join(f"{name}: {spell(value)}" for name, value in args.items())


def difference(program):
    """What the compiled program gets wrong, if anything. The part before the colon names the kind of fault."""
    reference, compiled = program.sides()
    for trial in range(TRIALS):
        try:
            with quietly():
                want = outcome(reference, program.arguments(trial))
        except Unspecified:
            continue
        live = _native.statistics()[1]
        try:
            fault = mismatch(outcome(compiled, program.arguments(trial)), want)
        except TypingError as error:
            # A mistake that shows in the types may be reported before the program runs.
            is_early = want["exception"] != "none" and not isinstance(error, InternalError)
            fault = None if is_early else f"rejected {error}"
        if fault or _native.statistics()[1] > live:
            return (
                f"{fault or 'leak: a buffer is not freed'}\nin trial {trial}, with {describe(program.arguments(trial))}"
            )
    return None


def isolated(find_fault):
    """Calls it in a child process, so that a crash or a hang is one more kind of fault."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(MOST_SECONDS)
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


def isolated_difference(program):
    return isolated(lambda: difference(program))


def unoptimised(find_fault, program):
    with mock.patch.dict(os.environ, OXJIT_OPT="0"):
        return find_fault(program)


def first_fault(make, seeds):
    for seed in seeds:
        signal.alarm(MOST_SECONDS)
        program = make(seed)
        if fault := difference(program) or (seed % UNOPTIMISED == 0 and unoptimised(difference, program)):
            return fault
    return None


def report(seed, program, shrinks):
    """Prints the program's fault, and tells whether it has one."""
    fault, plain = isolated_difference(program), unoptimised(isolated_difference, program)
    if fault or plain:
        when = "always" if fault and plain else "only optimised" if fault else "only unoptimised"
        print(f"seed {seed}, parallel={program.parallel}, {when}: {(fault or plain).splitlines()[0]}", flush=True)
    if fault and shrinks:
        program = shrunk(program, fault)
        print(program.tree.source(), isolated_difference(program), "\n", flush=True)
    return bool(fault or plain)


def shrunk(program, fault):
    def still_fails(tree):
        return (isolated_difference(replace(program, tree=tree)) or "").split(":")[0] == fault.split(":")[0]

    return replace(program, tree=shrink(program.tree, still_fails))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--kernels", action="store_true", help="CUDA kernels, on the device that OXJIT_DEVICE names")
    parser.add_argument("--no-shrink", action="store_true", help="print only each failing seed and its fault")
    options = parser.parse_args()
    config.DISABLE_CACHE = 1
    warnings.simplefilter("ignore", NumbaWarning)
    # The children inherit the library and LLVM ready to use.
    for topic in {topic for topics in TOPICS.values() for topic in topics}:
        importlib.import_module(f"oxjit.lib.{topic}")
    njit(lambda a: (a + 1).sum())(np.ones(2))
    make, failures = fuzz_kernels.generate if options.kernels else generate, 0
    for first in range(options.first, options.end, BATCH):
        seeds = range(first, min(first + BATCH, options.end))
        if fault := isolated(partial(first_fault, make, seeds)):
            alone = sum(report(seed, make(seed), not options.no_shrink) for seed in seeds)
            if not alone:
                print(f"seeds {seeds[0]} to {seeds[-1]}, only in one process: {fault}", flush=True)
            failures += alone or 1
    print(f"{failures} of {options.end - options.first} programs failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

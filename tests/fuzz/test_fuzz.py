"""A short run of the random programs, and checks that the fuzzer would notice a fault."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import fuzz_kernels
import fuzz_run
import numpy as np
import pytest
from fuzz_check import difference
from fuzz_tree import Node, Program, block, shrink


def run(count, family, command=(), **environment):
    command = [*command, sys.executable, fuzz_run.__file__, "0", str(count), "--family", family]
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"0 of {count} programs failed\n"), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("family", "count"),
    {
        "aliases": 80,
        "prange": 60,
        "iterators": 30,
        "containers": 30,
        "lifetimes": 30,
        "objects": 30,
        "nests": 40,
        "threads": 8,
        "loops": 10,
        "numpy": 10,
    }.items(),
)
def test_random_programs_agree_with_cpython(family, count):
    run(count, family)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_random_kernels_agree_with_the_interpreter(device):
    standin = [sys.executable, Path(__file__).parents[1] / "cuda" / "standin.py"] if device == "cuda" else []
    run(15, "kernels", standin, OXJIT_DEVICE=device)


@pytest.mark.filterwarnings("ignore::oxjit.NumbaWarning")
def test_a_fault_planted_in_a_kernel_is_found():
    program = fuzz_kernels.generate(0)
    planted = Node("t", "k = cuda.shfl_xor_sync(-1, t, 1)", reference="k = (yield t)[t ^ 2]")
    tree = replace(program.tree, children=(*program.tree.children[:2], block([planted]), block([])))
    assert difference(replace(program, tree=tree)).startswith("wrong: out")


def test_a_planted_fault_is_found_and_shrunk():
    program = fuzz_run.generate(0, ["loops"])
    planted = Node("statement", "p[0] = 1", reference="p[0] = 2")
    harmless = [Node("statement", f"q[{at}] += 1") for at in range(2)]
    branch = Node("statement", "if n > 0:\n{}", (block([*harmless, planted]),))
    tree = replace(program.tree, text="def program(a, b, c, p, q, u, w, f, m, g, z, n, r, d):\n{}\n    return (n,)")

    def fault(tree):
        return difference(replace(program, tree=tree))

    tree = replace(tree, children=(block([harmless[0], branch]),))
    assert fault(tree).startswith("wrong after front end: ")
    assert shrink(tree, fault).children == (block([planted]),)


@pytest.mark.parametrize(
    ("ours", "theirs", "kind"),
    [
        ("KEPT.append(a + 1)", "pass", "leak"),
        ("a[9] = 1", "pass", "exception"),
        ("a[0] = 1; a[9] = 1", "a[9] = 1", "wrong"),
        ("a.nothing()", "a[9] = 1", "rejected"),
    ],
)
def test_each_kind_of_fault_is_found(ours, theirs, kind):
    tree = Node("function", "def program(a):\n{}\n    return (0,)", (block([Node("statement", ours, (), theirs)]),))
    program = Program(tree, "KEPT = List([np.ones(1)])", False, lambda *_: {"a": np.zeros(3)})
    assert difference(program).startswith(kind)

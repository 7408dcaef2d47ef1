"""A short run of the random programs, and checks that the fuzzer would notice a fault."""

import subprocess
import sys
from dataclasses import replace

import fuzz_run
from fuzz_tree import Node, block, shrink


def test_random_programs_agree_with_cpython():
    done = subprocess.run([sys.executable, fuzz_run.__file__, "0", "80"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "0 of 80 programs failed\n"), done.stdout + done.stderr


def test_a_planted_fault_is_found_and_shrunk():
    program = fuzz_run.generate(0)
    planted = Node("statement", "p[0] = 1", reference="p[0] = 2")
    harmless = [Node("statement", f"q[{at}] += 1") for at in range(2)]
    branch = Node("statement", "if n > 0:\n{}", (block([*harmless, planted]),))
    tree = replace(program.tree, text="def program(a, b, c, p, q, u, w, f, m, g, z, n, r, d):\n{}\n    return (n,)")

    def fault(tree):
        return fuzz_run.difference(replace(program, tree=tree))

    tree = replace(tree, children=(block([harmless[0], branch]),))
    assert fault(tree).startswith("wrong: ")
    assert shrink(tree, fault).children == (block([planted]),)

"""Seeded programs that nest every statement in every other. `trace` records the path that was taken."""

import random

import pytest
from compare import check


class Writer:
    def __init__(self, seed):
        self.random, self.loops = random.Random(seed), 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def number(self):
        x, y, k = self.pick(*"abc"), self.pick(*"abc"), self.random.randint(2, 5)
        simple = f"({x} + {y} + 1) % 7", f"({x} * {k} + 1) % 7", f"({x} if {y} > {k} else {k})", f"({x} or {y})"
        return self.pick(*simple, f"6 // {x}", f"(3, 1, 4, 1, 5)[{x}]", f"len([{x} for {x} in range({y}) if {x} != 2])")

    def condition(self):
        x, y, k = self.pick(*"abc"), self.pick(*"abc"), self.random.randint(1, 5)
        return self.pick(f"{x} < {k}", f"{x} % 2", f"{x} > {k} or not {y}", f"{x} and {y} != {k}", f"1 < {x} <= {y}")

    def block(self, depth, in_loop):
        lines = [f"trace = (trace * 3 + {self.random.randint(1, 99)}) % 1000003"]
        for _ in range(self.random.randint(1, 2)):
            lines += self.statement(depth, in_loop)
        if self.random.random() < 0.35:
            leave = self.pick("return trace, a, b", "raise KeyError", *["break", "continue"] * 2 * in_loop)
            lines.append(self.pick(leave, *[f"if {self.condition()}: {leave}"] * 2))
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        def clause(head, in_loop=in_loop, chance=1.0):
            return [head, *self.block(depth - 1, in_loop)] if self.random.random() < chance else []

        kind = self.pick("assign", "if", "for", "while", "try", "try") if depth else "assign"
        if kind == "assign":
            return [f"{self.pick(*'abc')} = {self.number()}"]
        if kind == "if":
            return clause(f"if {self.condition()}:") + clause("else:", chance=0.5)
        if kind == "for":
            return clause(f"for {self.pick(*'abc')} in range({self.pick(*'abc')}):", True) + clause("else:", chance=0.3)
        if kind == "while":
            self.loops += 1
            fuel = f"fuel{self.loops}"
            head = self.pick("while True:", f"while {self.condition()}:")
            head, *body = clause(head, True)
            limit = [f"    if ({fuel} := {fuel} - 1) < 0: break"]
            return [f"{fuel} = 3", head, *limit, *body, *clause("else:", chance=0.3)]
        classes = self.pick("", " IndexError", " LookupError as e", " (KeyError, ZeroDivisionError)")
        body, handler = clause("try:"), clause(f"except{classes}:", chance=0.75)
        rest = clause("else:", chance=0.3 * bool(handler))
        return body + handler + rest + clause("finally:", chance=0.2 if handler else 1)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(60))
def test_random_program(seed):
    writer = Writer(seed)
    body = ["    " + line for _ in range(2) for line in writer.statement(3, False)]
    source, scope = "\n".join(["def f(a, b, c):", "    trace = 0", *body, "    return trace, a, b + c"]), {}
    print(source)
    exec(source, scope)
    check(scope["f"], [tuple(writer.random.choices(range(7), k=3)) for _ in range(25)])

"""Seeded programs that nest every statement in every other. `trace` records the path that was taken."""

import random

import pytest
from compare import check

from oxjit import njit


class Writer:
    def __init__(self, seed, yields=False):
        self.random, self.loops, self.yields = random.Random(seed), 0, yields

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
        lines += ["yield trace + a"] * (self.yields and self.random.random() < 0.4)
        for _ in range(self.random.randint(1, 2)):
            lines += self.statement(depth, in_loop)
        if self.random.random() < 0.35:
            leave = self.pick("return trace, a, b", "raise KeyError", *["break", "continue"] * 2 * in_loop)
            lines.append(self.pick(leave, *[f"if {self.condition()}: {leave}"] * 2))
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        def clause(head, in_loop=in_loop, chance=1.0):
            return [head, *self.block(depth - 1, in_loop)] if self.random.random() < chance else []

        kind = self.pick("assign", "if", "for", "while", *["try"] * (0 if self.yields else 2)) if depth else "assign"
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

    def function(self):
        body = ["    " + line for _ in range(2) for line in self.statement(3, False)]
        end = "yield trace" if self.yields else "return trace, a, b + c"
        source, scope = "\n".join(["def f(a, b, c):", "    trace = 0", *body, f"    {end}"]), {}
        print(source)
        exec(source, scope)
        return scope["f"], [tuple(self.random.choices(range(7), k=3)) for _ in range(25)]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(60))
def test_random_function(seed):
    check(*Writer(seed).function())


def outcome(generator):
    items = []
    try:
        items.extend(generator)
    except (LookupError, ZeroDivisionError) as error:
        items.append(type(error))
    return items


@pytest.mark.parametrize("seed", range(15))
def test_random_generator(seed):
    function, inputs = Writer(seed, yields=True).function()
    compiled = njit(function)
    assert [outcome(compiled(*args)) for args in inputs] == [outcome(function(*args)) for args in inputs]
    check(lambda a, b, c: sum(function(a, b, c)), inputs)

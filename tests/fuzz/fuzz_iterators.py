"""Random programs of iterators that are shared, zipped and partly consumed, of generators, and of closures."""

import random
from functools import partial

import numpy as np
from fuzz_grammar import Grammar, forms
from fuzz_tree import Program

HELPERS = """
@njit
def upto(n):
    for number in range(n):
        yield number * 3

@njit
def endless(number):
    while True:
        yield number
        number += 2
        if number > 999:
            raise OverflowError("the iterator was read too far")

@njit
def noting(log, n):
    for number in range(n):
        log.append(-number)
        yield number

@njit
def relayed(items):
    for number in items:
        yield number + 1

@njit
def states(state, n):
    for _ in range(n):
        state += 1
        yield state

@njit
def first_of(items):
    for number in items:
        return number
    return -1

@njit
def count_twice(items):
    count = 0
    for _ in items:
        count += 1
    for _ in items:
        count += 100
    return count
"""
PARAMETERS = "a xs log n d".split()
STARTS = {
    "total": "total = 0",
    "first": "first = $iterator",
    "second": "second = $second",
    "constant": "def constant(value):\n    def get():\n        return value\n    return get",
    "counter": "def counter(value):\n    def step():\n        nonlocal value\n        value += 1\n"
    "        return value\n    return step",
    "older": "older = constant(-1)",
    "ticks": "ticks = counter(0)",
}
TABLES = {
    "count": forms("n; n; d; 3"),
    "sequence": forms("a; xs; range($count); a[::-1]; range(d, n)"),
    "iterator": forms("""
        iter($sequence); iter($sequence); upto($count); upto($count); noting(log, $count); reversed(xs)
        map(abs, $sequence); (number + 1 for number in $sequence); relayed($sequence)
        filter(lambda number: number % 2, $sequence)
    """),
    "second": forms("first; first; iter(first); $iterator; $iterator; relayed(first); map(abs, first)"),
    "named": forms("first; first; second"),
    "finite": forms("$named; $named; $named; $named; $sequence; $iterator"),
    "any": forms("$finite; $finite; $finite; endless(d)"),
    "number": forms("item; item; item; other; other; item * 2 - other; total % 7; d; next($named, -1)"),
    "summary": forms("sum($finite); len(list($finite)); first_of($any); count_twice($finite); max($finite, default=0)"),
    "simple": forms("""
        total = (total * 3 + $number) % 1009; total = (total * 3 + $number) % 1009; log.append($number)
        log.append($number); total += $summary; total += next($named)
    """),
    "step": [
        *["$simple"] * 5,
        "if $number > d:\n    break",
        "if $number % 2:\n    continue",
        "$closure",
        "for other in $finite:\n$SIMPLE",
    ],
    "closure": [
        "newer = constant($number)\ntotal = (total * 3 + older()) % 1009\nolder = newer",
        "older = constant($number + older())\nlog.append(older())",
        "fresh = counter($number)\nlog.append(fresh() + ticks())\nticks = fresh",
        "log.append(ticks())",
    ],
    "statement": [
        *["$simple"] * 3,
        *["for item in $finite:\n$STEP"] * 2,
        "for item, other in zip($finite, $any):\n$STEP",
        "for item, other in zip($any, $finite):\n$STEP",
        "for item, other in zip($named1, $named1):\n$STEP",
        "for item, other in enumerate($finite):\n$STEP",
        "for item in $finite:\n$STEP\nelse:\n    total += 50",
        "for left, right in zip(states(a, d), states($state, n)):\n    log.append(left[0] * right[1])",
        "log.extend($finite)",
    ],
    "state": forms("a; a.copy()"),
}


def arguments(names, trial, _):
    n = (7, 4, 0)[trial]
    made = {"a": np.arange(n + 2) * 5 % 7, "xs": [3, -1, 4, 1, -5, 9][: n + 1], "log": [0], "n": n, "d": trial + 2}
    return {name: made[name] for name in names}


def generate(seed):
    rng = random.Random(seed)
    grammar = Grammar(rng, TABLES)
    body = [grammar.grow("statement") for _ in range(rng.choice([1, 1, 2]))]
    results = {"total": "total", "first": "next(first, -2)"}
    tree, names = grammar.function(body, STARTS, results, PARAMETERS)
    return Program(tree, HELPERS, False, partial(arguments, names), trials=3, interpreted=0)

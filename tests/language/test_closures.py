"""Each call gives its inner functions variables of their own, which last as long as those functions."""

import numpy as np
import pytest
from compare import INTS, SMALL, on

from oxjit import TypingError, _native, njit


def adder(k):
    return lambda x: x + k


def counter(count):
    def step():
        nonlocal count
        count += 1
        return count

    return step


def account(balance):
    def deposit(amount):
        nonlocal balance
        balance += amount

    return deposit, lambda: balance


@on(*SMALL)
def test_carried_round_a_loop(n):
    older = newer = adder(100)
    total = 0
    for i in range(n):
        older, newer = newer, adder(i)
        total = 7 * total + older(1) - newer(2)
    return total, older(0), newer(0)


@on(*SMALL)
def test_the_best_so_far(n):
    best, i = adder(-5), 0
    while i < n:
        candidate = adder(INTS[i])
        if candidate(0) > best(0):
            best = candidate
        i += 1
    return best(0)


@on(*SMALL)
def test_counters_are_apart(n):
    previous, seen = counter(0), []
    for i in range(n):
        current = counter(10 * i)
        seen.append((previous(), current(), previous()))
        previous = current
    return seen


@on(*SMALL)
def test_two_functions_share_one_variable(n):
    deposit, balance = account(n)
    other_deposit, other_balance = account(0)
    for _ in range(n):
        deposit(0.5)
        other_deposit(2)
    return balance() + 0.0, other_balance()


@on(*SMALL)
def test_in_a_list(n):
    adders, counters = [adder(i) for i in range(n)], [counter(i) for i in range(3)]
    return [f(1) for f in adders], [counters[i % 2]() for i in range(n)]


@on(*SMALL)
def test_a_loops_variable_is_read_late(n):
    late, early = [], []
    for i in range(n):
        late.append(lambda: i)  # noqa: B023
        early.append(lambda i=i: i)
    return [f() for f in late], [f() for f in early]


@on(*SMALL)
def test_each_run_of_a_comprehension_has_its_own_variable(n):
    functions = []
    for k in range(n):
        functions += [lambda: i for i in range(k)]  # noqa: B023
    return [f() for f in functions]


@on(*SMALL)
def test_kept_by_nonlocal(n):
    kept = adder(0)

    def keep(k):
        nonlocal kept
        kept = lambda x: x * k  # noqa: E731

    keep(n)
    first = kept
    keep(3)
    return first(2), kept(2)


def readers(n):
    for i in range(n):
        yield lambda: i  # noqa: B023


@on(*SMALL)
def test_made_by_or_under_a_generator(n):
    previous, made, total = adder(0), adder(0), 0
    for read in readers(n):
        total = 10 * total + read() + made(0)
        previous, made = made, adder(read())
    return total, previous(0), [read() for read in list(readers(n))]


def multiples(k):
    return (k * x for x in INTS)


@on(*SMALL)
def test_generator_expressions_from_repeated_calls(n):
    previous, total = multiples(1), 0
    for i in range(n):
        current = multiples(i)
        total = 3 * total + sum(previous)
        previous = current
    return total


@on(*SMALL)
def test_on_two_paths(n):
    def compose(f, g):
        return lambda x: f(g(x))

    f = compose(adder(n), adder(2**60)) if n % 2 else compose(adder(1), adder(n))
    return f(1)


@on(0, 1)
def test_a_variable_that_is_never_assigned(n):
    def make():
        if n:
            k = 3
        return lambda: k

    try:
        return make()()
    except NameError:
        return -1


def test_a_list_of_them_cannot_reach_python():
    with pytest.raises(TypingError, match="cannot leave compiled code"):
        njit(lambda n: [adder(n)])(1)


def test_boxes_and_captured_arrays_are_freed():
    def accumulator(total):
        def add(x):
            nonlocal total
            total = total + x
            return total

        return add

    @njit
    def run(n):
        adders = [accumulator(INTS * k) for k in range(n)]
        return sum(adders[k % n](k)[0] for k in range(2 * n))

    assert run(3) == run.py_func(3)
    live = _native.statistics()[1]
    run(20)
    assert _native.statistics()[1] == live


def queens(n):
    def place(rows):
        is_free = lambda c: all(c != r and abs(c - r) != len(rows) - i for i, r in enumerate(rows))  # noqa: E731
        return 1 if len(rows) == n else sum(place([*rows, c]) for c in range(n) if is_free(c))

    return place([])


def depth_first(n):
    seen, order, clock = np.zeros(n, bool), [], 0

    def visit(node, depth=0):
        nonlocal clock
        clock += 1
        seen[node] = True
        for other in ((3 * node + 1) % n, (node + 2) % n):
            if not seen[other]:
                visit(other, depth + 1)
        order.append((node, depth, clock))

    visit(0)
    return order, clock


def bit_strings(n):
    def strings(length, prefix=""):
        if length == 0:
            yield prefix
        else:
            yield from strings(length - 1, prefix + "0")
            yield from strings(length - 1, prefix + "1")

    return list(strings(n))


def remembered(n):
    memo = {}

    def fibonacci(k):
        if k not in memo:
            memo[k] = k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)
        return memo[k]

    return fibonacci(10 * n)


def returned(n):
    def power_of(base):
        def power(k):
            return 1 if k == 0 else base * power(k - 1)

        return power

    return power_of(2)(n), power_of(0.5)(n)


def nested_tuples(n):
    def repeated(count):
        return () if count == 0 else (n, *repeated(count - 1))

    return repeated(3)


@pytest.mark.parametrize("function", [queens, depth_first, bit_strings, remembered, returned, nested_tuples])
def test_an_inner_function_calls_itself(function):
    assert njit(function)(6) == function(6)

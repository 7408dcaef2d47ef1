"""Each call gives its inner functions variables of their own, which last as long as those functions."""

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

"""Generators that keep their place: called from Python, stepped with `next`, or looped over more than once."""

import gc
import itertools

import numpy as np
import pytest
from compare import FLOATS, INTS, SMALL, on

from oracle import assert_same
from oxjit import _native, njit


def count_up(n):
    while True:
        yield n
        n += 1


def shapes_of_loops(a):
    yield -1
    for i, x in enumerate(a):
        if x < 0:
            continue
        for j in range(i % 3):
            total = 0
            for k in range(j + 2):
                total += k
            yield total * x
        else:
            yield i
        if x == 5:
            yield 55
            break
    yield from count_down(len(a) // 3)


def count_down(n):
    while n > 0:
        n -= 1
        if n == 1:
            continue
        yield n


def smoothed(a):
    state, seen = np.zeros(2, np.float32), []
    for row in a.reshape(-1, 2):
        state = state / 2 + row.astype(np.float32)
        seen.append(row[0])
        yield state, row, seen[0], len(seen) > 1


def guarded(a):
    for x in a:
        try:
            y = 12 // int(x)
        except ZeroDivisionError:
            y = -1
        yield y + sum(x * k for k in range(3))
    return a[100]


def nothing(a):
    return
    yield


@pytest.mark.parametrize("function", [shapes_of_loops, smoothed, nothing])
def test_from_python(function):
    compiled = njit(function)
    for a in (INTS, INTS[:0], INTS[::-1].copy()):
        assert_same(list(compiled(a)), list(function(a)))


def test_each_call_has_its_own_place():
    compiled = njit(count_up)
    first, second = compiled(1), compiled(0.5)
    assert [next(first), next(second), next(first), *itertools.islice(second, 2)] == [1, 0.5, 2, 1.5, 2.5]


def test_nothing_runs_before_it_is_asked_for():
    @njit
    def marks(a):
        for i in range(len(a)):
            a[i] += 1
            yield a[-1]

    a = np.zeros(3)
    generator = marks(a)
    assert not a.any()
    next(generator)
    a[-1] = 7
    assert next(generator) == 7 and list(a) == [1, 1, 7]


def test_an_exception_ends_it():
    generator = njit(guarded)(INTS)
    assert list(itertools.islice(generator, 8)) == list(itertools.islice(guarded(INTS), 8))
    with pytest.raises(IndexError):
        next(generator)
    assert list(generator) == []


def test_it_holds_its_arrays_until_it_is_dropped():
    compiled = njit(smoothed)
    live = _native.statistics()[1]
    generator = compiled(np.arange(6.0))
    next(generator)
    gc.collect()
    np.full(6, -1.0)
    assert list(next(generator)[1]) == [2, 3]
    del generator
    assert _native.statistics()[1] == live


@on(*SMALL)
def test_next(n):
    numbers, short = count_up(n), count_down(n)
    total = next(numbers) * 100
    for _ in range(n):
        total += next(numbers) * next(short, 1000)
    for x in numbers:
        if x > 9:
            break
    return total, next(numbers), next(x for x in INTS if x > n)


@on(INTS, FLOATS)
def test_a_second_loop_goes_on_from_the_first(a):
    scale = 2
    doubled = (x * scale for x in a)
    for x in doubled:
        if x == 0:
            break
    scale = 3
    return sum(doubled), sum(doubled, 0.5)


@on(*SMALL)
def test_stop_iteration_can_be_caught(n):
    items, total = iter(count_down(n)), 0
    try:
        while True:
            total = total * 10 + next(items)
    except StopIteration:
        return total


def test_a_zip_in_a_variable_is_used_up():
    def twice(a):
        pairs, counted, backwards, seen = zip(a, a), enumerate(a), reversed(a), 0  # noqa: B905
        for x, y in pairs:
            seen += x * y
            if x == 1:
                break
        for x, _ in pairs:
            seen += 100 * x
        return seen, list(counted), list(counted), next(backwards), list(backwards)

    assert njit(twice)(np.arange(4)) == twice(np.arange(4))

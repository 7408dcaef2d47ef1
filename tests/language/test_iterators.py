"""An iterator is one object with one position, whichever names it has and whoever takes its items."""

# ruff: noqa: B905

import functools
import operator

import numpy as np
import pytest
from compare import FLOATS, INTS, SMALL, on

from oracle import assert_same
from oxjit import njit


def endless(n):
    while True:
        yield n
        n += 1


def upto(n):
    yield from range(n)


def logged(log, mark, n):
    for i in range(n):
        log.append(mark)
        yield i


def drain(items):
    return len(list(items)), len(list(items))


@on(INTS, FLOATS, INTS[:3], INTS[:0])
def test_zip_of_one_iterator_groups_its_items(a):
    items, squares = iter(a), (x * x for x in a)
    return list(zip(items, items)), list(zip(squares, squares, squares)), list(items)


@on(INTS, INTS[:5])
def test_a_repeated_iterator_is_one_iterator(a):
    return list(zip(*[iter(a)] * 2)), list(zip(*(enumerate(a),) * 3)), list(zip(*[upto(len(a))] * 2))


@on(*SMALL)
def test_zip_stops_before_the_later_iterators(n):
    source = endless(10)
    first = [x for _, x in zip(range(n), source)]
    second = [x for x, _ in zip(source, range(n))]
    return first, second, next(source)


@on(*SMALL)
def test_zip_takes_items_in_turn(n):
    log = [0]
    rows = list(zip(INTS, logged(log, 1, 3), range(5), logged(log, 2, n), endless(0)))
    return rows, log


@on(*SMALL)
def test_map_and_filter_over_endless_iterators(n):
    odd = filter(lambda x: x % 2, endless(n))
    sums = map(operator.add, odd, odd)
    return next(sums), next(sums), next(odd), list(map(lambda a, b: a * b, endless(1), upto(n)))


@on(*SMALL)
def test_enumerate_keeps_its_count(n):
    counted = enumerate(endless(n), 5)
    for i, _ in counted:
        if i > 6:
            break
    return next(counted), next(enumerate(INTS)), next(zip(INTS, FLOATS)), next(reversed(INTS))


@on(*SMALL)
def test_two_names(n):
    a = b = upto(n)
    c = d = zip(range(n), INTS)
    e = np.ndindex(2, 2)
    f = e
    return sum(a), sum(b), list(c), list(d), list(e), list(f)


@on(*SMALL)
def test_a_callee_uses_it_up(n):
    return drain(zip(range(n), INTS)), drain(upto(n)), drain(reversed(INTS)), drain(iter(range(n))), drain(range(n))


@on(*SMALL)
def test_in_a_tuple_a_list_or_a_dict(n):
    pair = (enumerate(range(n)), upto(n))
    streams = [endless(k) for k in range(3)]
    table = {"rows": zip(INTS, INTS)}
    taken = [next(streams[i % 3]) for i in range(n)]
    return drain(pair[0]), list(pair[0]), sum(pair[1]), sum(pair[1]), taken, drain(table["rows"]), list(table["rows"])


@on(*SMALL)
def test_shared_with_an_inner_function(n):
    pairs = zip(range(n), INTS)

    def take():
        return next(pairs, (-1, -1))[0]

    return take(), take(), list(pairs)


@on(*SMALL)
def test_used_in_an_inner_loop(n):
    items, seen = enumerate(INTS), []
    for k in range(n):
        for i, _ in items:
            seen.append(10 * k + i)
            if i % 3 == 2:
                break
    return seen


@on(*SMALL)
def test_either_of_two_generators(n):
    items = upto(n) if n % 2 else (x for x in range(5, n, -1))
    return list(items)


@on(*SMALL)
def test_in_stops_at_the_item(n):
    a, b = upto(5), iter(INTS)
    return n in a, list(a), n in b, list(b), 9 in endless(n)


@on(INTS, INTS.reshape(2, 4).T)
def test_an_arrays_flat(a):
    flat = a.flat
    return next(flat), list(zip(flat, flat)), sum(flat), flat[2], sum(flat)


@on(*SMALL)
def test_reduce(n):
    return functools.reduce(lambda a, b: 10 * a + b, (x + 1 for x in range(n)))


@on(*SMALL)
def test_stop_iteration_cannot_leave_a_generator(n):
    items = upto(3)
    try:
        return sum(next(items) for _ in range(n))
    except StopIteration:
        return -1


@on(0, 1)
def test_unpacking_takes_one_item_too_many_at_most(n):
    a, b = upto(2) if n else endless(0)
    return a, b


@on(*SMALL)
def test_iter_sees_changes_to_its_container(n):
    numbers, table = [1, 2, 3], {1: 1, 2: 2}
    forwards, backwards, values = iter(numbers), reversed(numbers), iter(table.values())
    first = next(forwards), next(backwards), next(values)
    table[2] = n
    numbers.clear()
    ended = next(forwards, -1), next(backwards, -1)
    numbers.extend([7, 8, 9])
    return first, ended, next(values), next(forwards, -1)


def scaled(a, scale):
    for x in (y * scale for y in a):
        scale += 1
        yield x


def test_a_paused_generator_shares_its_variables():
    assert_same(list(njit(scaled)(INTS, 2)), list(scaled(INTS, 2)))


def over_zip(a, b):
    for i, (x, y) in enumerate(zip(a, b)):
        a[i] = x + y


def over_zip_in_a_variable(a, b):
    pairs = enumerate(zip(a, b))
    for i, (x, y) in pairs:
        a[i] = x + y


def over_range(a, b):
    for i in range(min(len(a), len(b))):
        a[i] = a[i] + b[i]


@pytest.mark.parametrize("function", [over_zip, over_zip_in_a_variable])
def test_an_iterator_that_is_used_once_is_a_counted_loop(function):
    plans = [njit(each)._plan(FLOATS, FLOATS) for each in (function, over_range)]
    assert [(plan.loops, plan.allocations) for plan in plans] == [(plans[1].loops, 0)] * 2


def test_stop_iteration_from_a_helper_does_not_end_a_generator():
    def helper():
        raise StopIteration

    def numbers():
        yield 1
        helper()

    for function in (numbers, njit(numbers)):
        with pytest.raises(RuntimeError, match="generator raised StopIteration"):
            list(function())

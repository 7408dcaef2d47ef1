"""Lists, and the builtins that go through them, against CPython."""

import gc
import sys
import weakref

import numpy as np
import pytest

from oracle import agrees
from oxjit import _native, njit, prange
from oxjit.typed import List


def methods(a, i):
    b = a.copy()
    b.append(i)
    b.extend(a)
    b.extend(range(2))
    b.insert(i, 9)
    b.insert(-100, 8)
    b.reverse()
    b.remove(9)
    return b.pop(), b.pop(i), b.count(i), b.index(i, 1), i in b, 77 in b, b


def slices(a, start, stop, step):
    got, b, c, d = a[start:stop:step], a[:], a[:], a[:]
    del b[start:stop:step]
    c[start:stop:step] = [-x for x in got]
    d[start:stop] = (7, 8)
    return got, b, c, d


def operators(a, b):
    c = a + b
    c += c
    c *= 2
    return c, 2 * a, a * -1, a == b, a != b, a < b, a <= b, a > b, a >= b, [0.5] * 3


def sorting(a, reverse):
    pairs = [(x % 3, -x) for x in a]
    pairs.sort(reverse=reverse)
    by_key = sorted(a, key=lambda x: x % 3, reverse=reverse)
    return sorted(a), by_key, pairs, sorted([x / 2 for x in a], reverse=reverse), sorted(a, key=lambda x: (x % 2, 0))


def builtins(a):
    sums = sum(a), sum((x * x for x in a if x > 0), 0.5), any(x > 4 for x in a), all(a)
    extremes = min((abs(x) for x in a), default=-1), max(a, key=lambda x: -x, default=0)
    lazy = list(map(lambda x, y: x * y, a, a[1:])), list(filter(None, a)), list(enumerate(x for x in a))  # noqa: C417
    return sums, extremes, lazy, list(zip(a, (x + 1 for x in a))), next((x for x in a if x > 2), -1)  # noqa: B905


def stepping(a):
    steps = iter(a)
    return next(steps), next(steps, -1), list(steps)


def nested(n):
    rows = [[] for _ in range(n)]
    for i in range(n * n):
        rows[i % n].append((i, np.arange(i)))
    del rows[0]
    return rows


def widening(n):
    values, other = [0], []
    for i in range(n):
        values.append(i / 2)
    return values[1:], other if n else []


def outlives_its_list(n):
    arrays = [np.full(100, i) for i in range(n)]
    last, first = arrays.pop(), arrays[0]
    arrays.clear()
    others = [np.full(100, -1) for _ in range(n)]
    return last.sum() + first.sum() + len(others)


def mutates(rows, i):
    rows[0].append(5)
    rows.append([i])
    return rows[i]


def numbers(a, b):
    return divmod(a, b), pow(a, 2), pow(a, b, 1_000_003), pow(a, 77, -(2**62) - 1)


LISTS = [[], [3], [5, 0, 3, -2, 4, 3, 9]]
BOUNDS = [(s, e, k) for s in (-9, -2, 0, 3) for e in (-9, -1, 2, 9) for k in (-2, -1, 0, 1, 3)]
HASHED = [0, -1, 2**62, -(2**63), 0.5, -1e300, 5e-324, 3.0, np.inf, 1 + 2j, True, (1, (2.5, -1)), (), 2**64 - 1]
CASES = {
    lambda a, b: (a + b, b * a, a == b, a - [1, 2], (3, 4) < a): [(np.array([1, 5]), [1, 2]), (np.ones(2), [1, 2, 3])],
    methods: [(a, i) for a in LISTS[1:] for i in (-2, 0, 3, 50)],
    slices: [(LISTS[2], *bounds) for bounds in BOUNDS],
    operators: [([1, 2], b) for b in ([1, 2], [1], [1, 3], [0, 5, 6])],
    sorting: [(a, reverse) for a in [*LISTS, list(range(40, -30, -7))] for reverse in (False, True)],
    builtins: [(a,) for a in LISTS[1:]],
    stepping: [(a,) for a in LISTS],
    nested: [(0,), (3,)],
    widening: [(0,), (3,)],
    outlives_its_list: [(0,), (5,)],
    mutates: [([[1], []], 1), ([[1]], 9), ([[], []], 0)],
    numbers: [(7, 2), (-7, 3), (12345678, -5), (1, 0)],
    lambda value: hash(value): [(value,) for value in HASHED],
    lambda a: a.pop(): [([],), ([None, 1],), ([(1, 2.5)],)],
}


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_against_cpython(function):
    compiled = njit(function)
    gc.collect()
    live = _native.statistics()[1]
    assert any([agrees(function, *args, compiled=compiled) for args in CASES[function]])  # noqa: C419
    gc.collect()
    assert _native.statistics()[1] == live


def test_lists_keep_their_identity():
    inner, array = [1], np.ones(2)
    outer, arrays = [inner, inner], [array]

    @njit
    def change(outer, arrays):
        outer[0].append(2)
        arrays.append(arrays[0])
        made = [[0]] * 2
        return outer, made

    references = sys.getrefcount(array)
    returned, made = change(outer, arrays)
    assert returned is outer and outer[1] is inner and inner == [1, 2] and made[0] is made[1]
    assert sys.getrefcount(array) == references + 1
    assert arrays[1] is array


def test_a_signature_converts_a_list():
    assert njit("float64(List(float64))")(lambda a: sum(a) / 2)([1, 2]) == 1.5


def test_a_generator_in_a_variable_is_not_restarted():
    def twice(n):
        squares = (i * i for i in range(n))
        return next(squares), next(squares)

    assert njit(twice)(3) == (0, 1)


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(RecursionError):
        njit(lambda a: len(a))(endless)


def test_print_follows_stdout(capsys):
    def show(x, a):
        print("x", x, a, (1, None), [x], sep="|")
        print(end="!")

    njit(show)(1.5, np.arange(2))
    assert capsys.readouterr().out == "x|1.5|[0 1]|(1, None)|[1.5]\n!"


def test_threads_can_print(capsys):
    @njit(parallel=True)
    def show(n):
        for i in prange(n):
            print(i, i)

    show(300)
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(f"{i} {i}" for i in range(300))


def test_an_error_in_print_reaches_the_caller(monkeypatch):
    show = njit(lambda: print(1))
    monkeypatch.setattr(sys, "stdout", object())
    with pytest.raises(AttributeError, match="write"):
        show()


def removes_from_the_end(values):
    for x in reversed(values):
        if x % 2 == 0:
            values.remove(x)


def appends_from_the_end(values):
    for count, (x, y) in enumerate(zip(reversed(values), values)):  # noqa: B905
        values.append(x * y + count)


def pops_twice_from_the_end(values):
    seen = 0
    for x in reversed(values):
        seen += x + values.pop() + values.pop()
    return seen


@pytest.mark.parametrize("function", [removes_from_the_end, appends_from_the_end, pops_twice_from_the_end])
def test_a_list_may_change_under_reversed(function):
    assert agrees(function, [2, 4, 6, 7, 10, 12])


def test_every_target_of_an_assignment_gets_the_same_list():
    def chained(n):
        table, rows = {0: [0]}, [[0]]
        table[n] = first = []
        rows[0] = second = [5]
        a = b = ([0], 1)
        repeated = ([0],) * 2
        for each in (first, second, a[0], repeated[0]):
            each.append(n)
        return table[n], rows[0], b[0], repeated[1]

    assert agrees(chained, 3)


def test_an_item_is_freed_only_once_its_list_has_changed():
    arrays, lengths = List([np.ones(2), np.ones(3)]), []
    weakref.finalize(arrays[0], lambda: lengths.append(len(arrays)))
    del arrays[0]
    assert lengths == [1]
    with pytest.raises(IndexError, match="list assignment index"):
        del arrays[5]


def test_none_can_be_the_default_of_an_extreme():
    for values in (np.ones(0), np.arange(3.0)):
        assert agrees(lambda a: (max(a, default=None), min(a, default=None)), values)

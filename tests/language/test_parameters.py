"""Parameters as people pass them: dicts, keywords, partial functions and global tables."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from objects import check, given

from oxjit import TypingError, njit, typed, vectorize


@given({"dt": 0.5, "steps": 3, "start": np.ones(2), "label": "a", "f": np.sin, "grid": {"n": 2, "h": 0.1}})
def test_each_setting_keeps_its_type(p):
    x = p["start"][: p["grid"]["n"]] * p["dt"]
    return p["f"](x), p["steps"] // 2, p.get("label") + "b", p.get("absent", 4), "dt" in p, len(p), p


@given({"t": 0, "n": 0})
def test_a_store_to_a_setting_is_seen(state):
    for _ in range(3):
        state["t"] += 0.5
        state["n"] += 1


@given({"a": 1.0})
def test_a_missing_setting_raises(p):
    return p["b"]


@pytest.mark.parametrize("start", [{}, {"to": 5}, {str(n): n for n in range(100)}])
def test_a_dict_is_a_table_where_its_keys_are_data(start):
    def count(counts, text):
        for word in text.split():
            counts[word] = counts.get(word, 0) + 1
        del counts["or"]
        return counts, sorted(counts.items())

    check(count, start, "to be or not to be")


@given({"a": 1, "b": 2.5})
def test_a_table_keeps_ints_and_floats_apart(p):
    return [str(p[key]) for key in p]


@given({0: [1, 2], 1: [2], 2: []})
def test_lists_inside_a_dict_are_pythons_own(edges):
    edges[2].append(0)
    edges[3] = edges[0]
    return edges[1]


def test_many_sets_of_keys_share_one_version():
    total = njit(lambda table: sum(table.values()))
    assert [total({f"k{n}": n, "other": 1}) for n in range(40)] == list(range(1, 41))
    assert len(total.signatures) < 12


def line(x, slope=1.0, offset=0.0):
    return slope * x + offset


def test_keywords_are_read_and_passed_on():
    @njit
    def scaled(x, *rest, gain=1, **options):
        return gain * line(x, **options) + options.get("slope", 0) + len(rest)

    assert scaled(2.0) == 2.0
    assert scaled(2.0, 0, 0, offset=1, gain=2, slope=3.0) == 19.0
    assert njit(lambda: scaled(2.0, slope=2.0))() == 6.0
    assert njit(lambda p: line(2.0, **p))({"slope": 4.0, "offset": 1.0}) == 9.0
    assert njit(lambda **named: named.pop("a", 1.0) + len(named))(a=5.0, b=1.0) == 6.0
    with pytest.raises(TypingError, match="did you mean `slope`"):
        scaled(2.0, slop=1.0)


def test_partial_functions():
    apply = njit(lambda f, x: f(x) + f(x, offset=10.0))
    assert [apply(partial(line, slope=slope), 1.0) for slope in (2.0, 3.0)] == [14.0, 16.0]
    assert len(apply.signatures) == 1
    assert njit(lambda k: partial(line, 2.0, offset=k)(3.0))(1.0) == 7.0
    steep = partial(line, slope=5.0)
    assert njit(lambda: steep(1.0))() == 5.0
    assert njit(lambda: partial(line, offset=2.0))()(1.0) == 3.0


@pytest.mark.parametrize("container", [list, tuple, typed.List])
def test_a_sequence_of_functions(container):
    @njit
    def pipeline(stages, x):
        for stage in stages:
            x = stage(x)
        return x

    assert pipeline(container([njit(lambda x: x / 2), njit(lambda x: x + 3), njit(line)]), 10.0) == 8.0


@given([np.sin, lambda x: x + 1, partial(line, slope=2.0)])
def test_a_list_of_unlike_functions(stages):
    return [stages[k](1.0) for k in (2, 0, 1)]


def test_a_global_table_follows_python():
    masses, order, rare = {"H": 1.0, "O": 16.0}, ["H", "O"], {"O"}
    weigh = njit(lambda: sum(masses[atom] * (1 + (atom in rare)) for atom in order))
    assert weigh() == 33.0
    masses["C"] = 12.0
    order.append("C")
    rare.clear()
    assert weigh() == 29.0
    order[0] = "O"
    assert weigh() == 44.0


def test_a_global_of_another_type_is_compiled_again():
    settings = {"n": 1}
    read = njit(lambda: settings["n"])
    assert repr(read()) == "1"
    settings["n"] = 2.0
    assert repr(read()) == "2.0"


def test_stores_to_globals_are_seen():
    memo, log = {}, []

    @njit
    def fibonacci(n):
        if n not in memo:
            log.append(n)
            memo[n] = n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        return memo[n]

    assert fibonacci(80) == 23416728348467685 and len(memo) == len(log) == 81
    log.clear()
    assert fibonacci(81) == memo[81] and log == [81]


@dataclass
class Clock:
    ticks: int = 0


@dataclass(frozen=True)
class Physics:
    gravity: float
    axis: int = 0


def test_global_instances():
    clock, physics = Clock(), Physics(9.8, 1)

    @njit
    def tick(other, a):
        clock.ticks += 1
        return other.ticks, a.sum(axis=physics.axis) * physics.gravity, physics

    read = njit(lambda: clock.ticks)
    assert read() == 0
    ticks, sums, same = tick(clock, np.ones((1, 2)))
    assert (ticks, list(sums), clock.ticks, read()) == (1, [19.6], 1, 1) and same is physics


def test_a_mutable_default_is_one_object():
    @njit
    def remember(x, seen=[]):  # noqa: B006
        seen.append(x)
        return len(seen)

    assert [remember(1.0), njit(lambda: remember(2.0))(), remember(3.0)] == [1, 2, 3]


def test_a_ufunc_reads_a_global_table_but_cannot_change_one():
    rates = [1.0, 2.0]
    scaled = vectorize(lambda k: rates[k])
    assert list(scaled(np.array([1, 0]))) == [2.0, 1.0]
    rates[0] = 5.0
    assert list(scaled(np.array([1, 0]))) == [2.0, 5.0]
    rates[:] = [1j, 2j]
    assert list(scaled(np.array([1, 0]))) == [2j, 1j]
    with pytest.raises(TypingError, match="may change a global"):
        vectorize(lambda k: rates.pop())(np.array([1]))

"""Dicts, sets, heaps, enums and the typed containers, against CPython."""

import enum
import functools
import gc
import heapq
import pickle

import numpy as np
import pytest

from oracle import agrees
from oxjit import TypingError, _native, njit, typeof, types
from oxjit.typed import Dict, List

KEYS = np.random.default_rng(0).integers(-40, 40, 600)


def counting(keys):
    counts = {}
    for key in keys:
        counts[key] = counts.get(key, 0) + 0.5
        if counts[key] > 1 and key % 3 == 0:
            del counts[key]
    return list(counts.items()), len(counts), max(counts.values()), 5 in counts, 5.5 in counts, counts[keys[1]]


def grouping(keys):
    groups = {}
    for place, key in enumerate(keys):
        groups.setdefault((key % 3, key % 2 / 2), []).append(place)
    twin = groups.copy()
    last = twin.popitem()
    return sorted(groups), last, twin == groups, twin | groups == groups, twin.pop((9, 9), None), groups[1, 0.5]


def displays(n):
    squares = {i: np.full(2, i * i) for i in range(n)}
    squares.update({7: np.zeros(1, np.int64)})
    return [(key, value) for key, value in squares.items()], squares.get(99), dict(zip("abc", range(n)))["a"]  # noqa: B905, C416


def changing(n):
    numbers = {1: 1}
    for key in numbers:
        numbers[key + n] = 2
    return len(numbers)


def set_algebra(x, y):
    a, b = set(x), set(y)
    results = [sorted(each) for each in (a | b, a & b, a - b, a ^ b, a.intersection(y), a.union(x, y))]
    a.discard(1)
    a.remove(3)
    b -= a
    return results, a <= b, a > b, a == b, a.isdisjoint(b), sorted(a), b


def set_order(keys):
    seen = {abs(key) for key in keys}
    return list(seen), [seen.pop() for _ in range(len(seen))], bool(seen)


def heaps(keys):
    heap = [(key, 0.5) for key in keys[:20]]
    heapq.heapify(heap)
    for key in keys[20:50]:
        heapq.heappush(heap, (key, key / 2))
    taken = [heapq.heappop(heap), heapq.heappushpop(heap, (0, 0.0)), heapq.heapreplace(heap, (9, 9.0))]
    return taken, heap, heapq.nlargest(3, keys), heapq.nsmallest(2, heap)


def folding(keys):
    halves = functools.reduce(lambda total, key: total / 2 + key, keys, 0)
    squares = functools.reduce(max, (key * key for key in keys))
    return halves, squares, functools.reduce(lambda a, b: a - b, keys), functools.reduce(min, (3, len(keys)))


CASES = {
    folding: [(KEYS,), (KEYS[:1],), (KEYS[:0],), ([4, 5],)],
    counting: [(KEYS,)],
    grouping: [(KEYS[:50],), (KEYS[:1] * 0,)],
    displays: [(3,), (0,)],
    changing: [(0,), (1,)],
    set_algebra: [([1, 3, 5, 64], [5, 6]), ([3], [4]), ([2], [2])],
    set_order: [(KEYS,)],
    heaps: [(KEYS,)],
}


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_against_cpython(function):
    compiled = njit(function)
    assert any([agrees(function, *args, compiled=compiled) for args in CASES[function]])  # noqa: C419
    gc.collect()
    live = _native.statistics()[1]
    agrees(function, *CASES[function][0], compiled=compiled)
    gc.collect()
    assert _native.statistics()[1] == live


def test_a_set_argument_is_written_back():
    numbers = {1, 2}
    njit(lambda numbers: numbers.add(numbers.pop() + 10))(numbers)
    assert numbers == {2, 11}


def test_a_typed_list_is_shared():
    @njit
    def extend(arrays, new):
        arrays.append(new)
        arrays.insert(0, np.concatenate(arrays))
        return arrays[1:], sum(len(each) for each in arrays)

    arrays = List([np.ones(2)])
    rest, total = extend(arrays, np.zeros(1))
    gc.collect()
    assert [each.tolist() for each in arrays] == [[1, 1, 0], [1, 1], [0]]
    assert (type(rest), len(rest), total) == (List, 2, 6)


def test_a_typed_list_in_python():
    items = List()
    items.append(3)
    items += [1, 2]
    items.insert(-1, 7)
    items[1:2] = [5, 6]
    del items[0]
    items.sort()
    assert items == [2, 5, 6, 7] and items[::2] == List([2, 6]) and items.pop() == 7
    assert pickle.loads(pickle.dumps(items)) == items and typeof(items) == types.ListType(types.int64)
    with pytest.raises(TypeError, match="int64 scalar is needed here, but this is a float"):
        items.extend([1, 2.5])
    assert items == [2, 5, 6]


def test_typed_containers_made_in_compiled_code():
    @njit
    def make():
        table = Dict.empty(types.unicode_type, types.float64[:])
        table["a"] = np.ones(2)
        nested = List.empty_list(types.ListType(types.float32))
        nested.append(List.empty_list(types.float32))
        nested[0].append(1)
        learnt = List()
        learnt.append((1, "x"))
        return table, nested, learnt

    table, nested, learnt = make()
    table["b"] = np.arange(4.0)[::2]
    nested[0].append(0.5)
    assert {key: value.tolist() for key, value in table.items()} == {"a": [1, 1], "b": [0, 2]}
    assert nested[0] == [1.0, 0.5] and learnt == [(1, "x")]


def test_a_typed_dict_in_python():
    table = Dict()
    table.update({key: key / 2 for key in range(20)})
    del table[3]
    njit("void(DictType(int64, float64))")(lambda table: table.update({3: 9}))(table)
    assert list(table)[-2:] == [19, 3] and table.popitem() == (3, 9.0) and "a" not in table and 1.5 not in table
    assert pickle.loads(pickle.dumps(table)) == table == {key: key / 2 for key in range(20) if key != 3}
    with pytest.raises(KeyError, match="3"):
        njit(lambda table: table[3])(table)


SHARED = Dict({1: 2})


def test_a_global_typed_dict_is_shared():
    read = njit(lambda key: SHARED.get(key, -1))
    assert read(5) == -1
    SHARED[5] = 6
    assert read(5) == 6


@pytest.mark.parametrize(("value", "message"), [(List(), "empty_list"), (Dict(), "Dict.empty")])
def test_containers_without_a_type_are_refused(value, message):
    with pytest.raises(TypingError, match=message):
        njit(lambda value: len(value))(value)


class Shape(enum.Enum):
    ROUND = "round"
    FLAT = "flat"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 5


def test_enums():
    def use(shape, level):
        other = Shape.FLAT if shape is Shape.ROUND else Shape.ROUND
        marks = np.full(7, Level.LOW)
        marks[level] = Level.HIGH
        facts = other == shape, other != Shape.FLAT, level > Level.LOW, level + 1, {shape: 1}[shape]
        return other, other.value, other.name, level, Level(level.value), facts, marks.tolist(), str(shape)

    for args in [(Shape.ROUND, Level.HIGH), (Shape.FLAT, Level.LOW)]:
        got = njit(use)(*args)
        assert got == use(*args) and got[3] is args[1]
    assert njit("int64(int64)")(lambda x: x)(Level.HIGH) == 5

"""A container or an array that Python and compiled code both reach is one object, or a lost store is an error."""

import copy
import pickle

import numpy as np
import pytest

from oxjit import NumbaWarning, TypingError, float64, guvectorize, njit, objmode, types
from oxjit.experimental import jitclass
from oxjit.typed import Dict, List


def same_effects(function, *args):
    """The result and the arguments afterwards, with which of their parts are one object, are the interpreter's."""
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    got, want = (njit(function)(*ours), ours), (function(*theirs), theirs)
    assert got == want
    assert sharing(got, {}) == sharing(want, {})


def sharing(value, numbers):
    number = numbers.setdefault(id(value), len(numbers)) if isinstance(value, (list, set)) else None
    return number, [sharing(item, numbers) for item in value] if isinstance(value, (list, tuple)) else []


def add_to_both(a, b):
    a.add(5)
    b.add(6)
    return a, len(b)


def link(graph, extra):
    graph[0].add(1)
    graph[-1].add(0)
    extra.discard(7)
    graph.append({9})
    return graph[0], graph[-1]


def append_and_return(rows):
    row = [1]
    rows.append(row)
    return row, [row, row], rows[0]


def changed_in_objmode(outer, seen):
    rows = [[1], [2]]
    marks = {1}
    outer.append(2)
    with objmode():
        rows[0].append(len(outer))
        rows.append([4])
        marks.add(7)
        outer.reverse()
        seen.clear()
    rows[-1].append(outer[0])
    return rows, marks, 7 in marks, len(seen)


def changed_before_failing(values):
    try:
        with objmode():
            values.append(3)
            raise KeyError
    except KeyError:
        values.append(values[-1] + 1)


SET = {7}


@pytest.mark.parametrize(
    "call",
    [
        (add_to_both, SET, SET),
        (add_to_both, set(), {1}),
        (link, [SET, {2}, SET], SET),
        (link, [set(), {2}, set()], SET),
        (append_and_return, [[0]]),
        (changed_in_objmode, [1], {3}),
        (changed_before_failing, [1]),
    ],
    ids=lambda call: call[0].__name__,
)
def test_lists_and_sets_are_one_object(call):
    same_effects(*call)


def test_an_empty_set_takes_a_declared_type():
    items = set()
    njit((types.Set(types.int64),))(lambda items: items.add(2))(items)
    assert items == {2}


def test_a_frozenset_cannot_be_changed():
    assert njit(lambda items: 1 in items)(frozenset({1}))
    with pytest.raises(TypeError, match="frozenset"):
        njit(lambda items: items.add(2))(frozenset({1}))


def test_a_generator_shares_its_arguments_and_what_it_yields():
    def drain(queue, seen):
        path = [0]
        while queue:
            seen.add(queue.pop())
            path.append(len(seen))
            yield path

    def history(function):
        queue, seen, states = [1, 2], {0}, []
        for path in function(queue, seen):
            states.append((list(queue), set(seen), list(path)))
            path[0] += 1
            if len(states) == 2:
                queue.append(8)
                seen.add(-1)
        return states

    assert history(njit(drain)) == history(drain)


def test_a_generator_that_reads_a_long_list():
    @njit
    def walk(values):
        for value in values:  # noqa: UP028
            yield value

    values = list(range(5000))
    steps = walk(values)
    next(steps)
    values.append(-1)
    assert list(steps) == values[1:]
    steps = walk(values)
    next(steps), next(steps)
    values[2] = 0
    with pytest.raises(RuntimeError, match="long list"):
        list(steps)


def test_a_list_that_objmode_keeps_sees_later_changes():
    kept = []

    @njit
    def grow():
        values = [1]
        with objmode():
            kept.append(values)
        values.append(2)

    grow()
    assert kept == [[1, 2]]


def test_objmode_cannot_fill_a_container_that_has_no_type():
    @njit
    def fill():
        table = {}
        with objmode():
            table[1] = 2
        return len(table)

    @njit
    def append():
        items = []
        with objmode():
            items.append(1)
        return len(items)

    for function in (fill, append):
        with pytest.raises(TypeError, match="compiled code puts nothing"):
            function()


def test_changes_to_one_list_on_both_sides():
    values = [1, 2]

    @njit
    def change(alias, at):
        alias[0] += 10
        with objmode():
            values[at] += 100

    change(values, 1)
    assert values == [11, 102]
    with pytest.raises(RuntimeError, match="would be lost"):
        change(values, 0)


def test_objmode_stores_in_a_gufuncs_operands():
    @guvectorize(["void(float64[:], float64[:])"], "(n)->(n)")
    def doubled(x, out):
        out[0] = -1
        with objmode():
            out[1:] = 2 * x[1:]
        out[1] += 1

    assert doubled(np.arange(6.0).reshape(3, 2).T).tolist() == [[-1, 5, 8], [-1, 7, 10]]


def test_containers_inside_a_dict_are_shared():
    lists, sets = njit(lambda: ({1: [[1]]}, {"a": {1}}))()
    lists[1][0].append(2)
    lists[1].append([3])
    lists[2] = lists[1]
    njit(lambda rows: rows[0].append(4))(lists[2])
    njit(lambda table: table[1])(lists).append([5])
    assert lists[1] == lists[2] == [[1, 2, 4], [3], [5]]
    sets["a"].update([2, 3])
    sets["a"] -= {1}
    njit(lambda items: items.add(4))(sets["a"])
    assert sets["a"] == {2, 3, 4} and sets["a"] | {5} == {2, 3, 4, 5} and 1 not in sets["a"]
    assert pickle.loads(pickle.dumps(sets)) == {"a": {2, 3, 4}}


def test_a_list_that_nothing_else_holds_is_a_plain_list():
    result = njit(lambda table: [[key] for key in table] * 2)(Dict({1: "a"}))
    assert type(result) is type(result[0]) is list and result[0] is result[1]


@jitclass([("trail", types.List(types.int64)), ("samples", float64[::1])])
class Walker:
    seen: set[int]

    def __init__(self):
        self.seen = {1}
        self.trail = [1]

    def total(self):
        return sum(self.seen) + sum(self.trail)


def test_containers_in_fields_are_shared():
    walker = Walker()
    walker.seen.add(20)
    walker.trail.append(300)
    assert walker.total() == 322
    walker.seen = {5}
    assert walker.seen.pop() == 5 and walker.total() == 301


READ_ONLY = np.broadcast_to(np.zeros(2), 2)


@pytest.mark.parametrize(
    ("array", "words"), [(np.zeros(2, np.float32), "astype"), (np.zeros(4)[::2], "C order"), (READ_ONLY, "read-only")]
)
def test_a_container_or_a_field_never_copies_an_array(array, words):
    stores = [
        lambda: njit(lambda rows, a: rows.append(a))(List([np.zeros(1)]), array),
        lambda: njit(lambda table, a: table.setdefault(2, (0, a)))(Dict({1: (0, np.zeros(1))}), array),
        lambda: setattr(Walker(), "samples", array),
    ]
    for store in stores:
        with pytest.raises(TypingError, match=words):
            store()


@pytest.mark.parametrize(
    ("store", "container"),
    [
        (lambda items: items.append(0.5), List([1])),
        (lambda items: items.extend([(1, 0.5)]), List([(1, 1)])),
        (lambda table: table.update({1: 0.5}), Dict({1: 1})),
        (lambda table: table.update({0.5: 1}), Dict({1: 1})),
        (lambda items: items.add(0.5), {1}),
    ],
)
def test_a_container_of_integers_refuses_a_float(store, container):
    with pytest.raises(TypingError, match="float"):
        njit(store)(container)


def test_a_typed_list_cannot_change_size_under_its_loop():
    @njit
    def echo(items):
        for place, item in enumerate(items):
            items[place] = 2 * item
            if item == 3:
                items.append(item)

    items = List([1, 2])
    echo(items)
    assert items == [2, 4]
    with pytest.raises(RuntimeError, match="changed size"):
        echo(List([3]))


def test_a_read_only_view_of_a_captured_array_is_read_in_place():
    base = np.zeros(4)
    view = np.broadcast_to(base[::2], (3, 2))
    total = njit(lambda: view.sum() + base[1])
    assert total() == 0
    base[:] = 1
    assert total() == 7
    base = base.copy()
    with pytest.warns(NumbaWarning, match="`base` has changed"):
        total()


def test_a_pickled_function_has_its_arrays_as_they_are_now():
    weights = np.ones(2)
    weighted = njit(lambda: weights.sum())
    earlier = pickle.dumps(weighted)
    weights[0] = 5
    assert (pickle.loads(earlier)(), pickle.loads(pickle.dumps(weighted))()) == (2, 6)


@pytest.mark.parametrize("pack", [np.ascontiguousarray, np.ravel, lambda a: np.asfortranarray(a.T)])
def test_a_copy_of_a_read_only_array_is_writable(pack):
    table = np.broadcast_to(np.arange(6.0).reshape(2, 3), (2, 3))
    for array in (table, table.T, table[:, ::2]):
        assert njit(lambda a: pack(a))(array).flags.writeable == pack(array).flags.writeable

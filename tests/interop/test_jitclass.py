"""Classes whose instances Python and compiled code share."""

import copy
import gc
import pickle
import subprocess
import sys
from typing import ClassVar

import cloudpickle
import numpy as np
import pytest

from oxjit import (
    NumbaParallelSafetyWarning,
    TypingError,
    _native,
    deferred_type,
    float32,
    float64,
    int32,
    int64,
    njit,
    optional,
    prange,
    typed,
    typeof,
    types,
)
from oxjit.experimental import jitclass


class PlainBag:
    """A counter with an array."""

    def __init__(self, count, fill=0.0):
        self.count = count
        self.items = np.full(count, fill, np.float32)

    @property
    def total(self):
        return self.items.sum()

    @total.setter
    def total(self, value):
        self.items[:] = value / self.count

    def add(self, by=1):
        for i in range(self.count):
            self.items[i] += by
        return self

    def grow(self):
        self.count += 1
        self.items = np.append(self.items, self.items[0])

    @staticmethod
    def twice(x):
        return 2 * x

    def __len__(self):
        return self.count

    def __getitem__(self, at):
        return self.items[at]

    def __setitem__(self, at, value):
        self.items[at] = value

    def __contains__(self, value):
        return value in self.items

    def __iadd__(self, by):
        return self.add(by)

    def __eq__(self, other):
        return self.count == other.count

    def __call__(self, x):
        return self.count * x


@jitclass([("count", int32), ("items", float32[:])])
class Bag(PlainBag):
    pass


node_type = deferred_type()


@jitclass({"value": int64, "next": optional(node_type)})
class Node:
    def __init__(self, value, next):
        self.value = value
        self.next = next

    def length(self):
        return 1 if self.next is None else 1 + self.next.length()


node_type.define(Node.class_type.instance_type)


@jitclass
class Shelf:
    LIMIT: ClassVar[int] = 3
    name: str
    bags: list[Bag]
    prices: dict[str, float]
    corner: tuple[int, float]
    above: "Shelf | None"
    _type: bool

    def __init__(self, name):
        self.name = name
        self.bags = typed.List.empty_list(Bag.class_type.instance_type)
        self.prices = {}

    def __iter__(self):
        yield from self.bags[: self.LIMIT]


def story(cls):
    bag = cls(3, fill=1.0)
    same = bag.add(by=2)
    bag += 1
    same.grow()
    bag[0] = cls.twice(5) + bag.twice(1)
    before = bag.total
    same.total = 10
    return before, bag.count, len(bag), bag[1], 2.5 in bag, bag == cls(4), bag != same, bag(2), same is bag


def test_it_does_what_the_plain_class_does():
    assert story(Bag) == njit(story)(Bag) == story(PlainBag) == (24, 4, 4, 2.5, True, True, False, 8, True)


def test_each_side_sees_the_others_changes():
    @njit
    def fill(bag, items):
        bag.items, bag.count = items, len(items)
        return bag

    bag, items = Bag(1), np.arange(4, dtype=np.float32)
    assert fill(bag, items[::2]) is bag and isinstance(bag, Bag) and bag.count == 2
    bag.items[1] = 7
    assert items[2] == 7
    del items
    gc.collect()
    bag.count = 1
    assert njit(lambda bag: (bag.count, bag.items[1], isinstance(bag, Bag)))(bag) == (1, 7, True)


def test_a_global_instance_is_shared_too():
    bag = Bag(2)
    grow = njit(lambda: bag.grow())
    grow()
    grow()
    assert bag.count == 4


def test_an_array_outlives_its_field():
    @njit
    def swap(bag):
        old = bag.items
        bag.items = np.zeros(1000, np.float32)
        bag.items = np.ones(1000, np.float32)
        return old.sum()

    assert swap(Bag(1000, 2.0)) == 2000


def test_aliases_in_loops():
    @njit
    def drain(one, other):
        steps = 0
        while one.count > 0:
            other.count -= 1
            steps += 1
        return steps

    bag = Bag(5)
    assert drain(bag, bag) == 5


def test_instances_in_lists_and_threads():
    @njit(parallel=True)
    def make(n):
        bags = [Bag(2, i) for i in range(n)]
        for i in prange(n):
            bags[i].add(i)
        return bags

    bags = make(50)
    assert [bag.total for bag in bags] == [4 * i for i in range(50)]
    total = njit(lambda bags: sum([bag.total for bag in bags]))
    assert total(bags) == total(typed.List(bags)) == 4900


def test_a_field_updated_in_prange_loses_nothing():
    @njit(parallel=True)
    def count(node, n):
        for i in prange(n):
            node.value += i % 3

    node = Node(0, None)
    with pytest.warns(NumbaParallelSafetyWarning, match="`node`"):
        count(node, 3_000_000)
    assert node.value == 3_000_000


def test_a_long_chain_is_freed_without_recursion():
    @njit
    def chain(n):
        head = Node(0, None)
        for value in range(1, n):
            head = Node(value, head)
        return head

    @njit
    def total(node):
        result = 0
        while node is not None:
            result += node.value
            node = node.next
        return result

    assert chain(4).length() == 4 and chain(2).next.next is None
    gc.collect()
    live = _native.statistics()[1]
    assert total(chain(300_000)) == sum(range(300_000))
    assert _native.statistics()[1] == live


def test_annotated_fields():
    shelf = Shelf("top")
    shelf.bags.extend([Bag(n) for n in range(5)])
    shelf.prices["a"] = 2
    shelf.corner, shelf.above = (1, 2), Shelf("attic")
    look = njit(lambda s: (s.name + s.above.name, [len(bag) for bag in s], s.prices["a"], s.corner, s._type))
    assert look(shelf) == ("topattic", [0, 1, 2], 2.0, (1, 2.0), False) and len(list(shelf)) == 3
    assert typeof(shelf).struct["bags"] == types.ListType(typeof(Bag(1)))


def test_a_typed_list_given_to_the_constructor_is_shared():
    @jitclass
    class Holder:
        items: list[int]

        def __init__(self, items):
            self.items = items

    items = typed.List([1])
    njit(lambda items: Holder(items).items.append(2))(items)
    Holder(items).items.append(3)
    assert items == [1, 2, 3]


def test_more_fields_than_a_list_item_could_hold():
    wide = jitclass([(f"a{k}", float64[:, :]) for k in range(20)])(type("Wide", (), {}))()
    wide.a0, wide.a19 = np.zeros((1, 1)), np.eye(2)
    assert njit(lambda wide: wide.a19.sum() + wide.a0.sum())(wide) == 2


def test_signatures_name_the_instance_type():
    size = njit(int64(Bag.class_type.instance_type))(lambda bag: bag.count)
    assert size(Bag(2)) == 2
    with pytest.raises(TypeError, match="No matching definition"):
        size(Node(1, None))


def test_an_unassigned_field_raises():
    shelf = Shelf("x")
    assert shelf.above is None
    for read in (lambda shelf: shelf.corner, njit(lambda shelf: shelf.corner)):
        with pytest.raises(AttributeError, match="`corner` of this `Shelf` has not been assigned"):
            read(shelf)


def test_mistakes():
    with pytest.raises(TypingError, match="`cuont` cannot be assigned"):

        @njit
        def misspelt(bag):
            bag.cuont = 1

        misspelt(Bag(1))
    with pytest.raises(AttributeError, match="cuont"):
        Bag(1).cuont = 1
    with pytest.raises(TypingError, match="2-dimensional"):
        Bag(1).items = np.zeros((2, 2), np.float32)
    with pytest.raises(TypeError, match="cannot inherit from a jitclass"):
        type("Sack", (Bag,), {})
    with pytest.raises(TypeError, match="a name and a type"):
        jitclass([(int64, "x")])(PlainBag)
    with pytest.raises(TypeError, match="`add` is both a field"):
        jitclass([("add", int64)])(PlainBag)
    with pytest.raises(TypingError, match="the field `x` of `Vague`"):
        jitclass(type("Vague", (), {"__annotations__": {"x": np.ndarray}}))
    with pytest.raises(TypingError, match="not defined yet"):
        jitclass([("x", optional(deferred_type()))])(type("Early", (), {}))()


def test_pickling_keeps_sharing_and_cycles():
    shelf = Shelf("top")
    shelf.bags.extend([Bag(2, 3.0)] * 2)
    shelf.above = shelf
    for again in (pickle.loads(pickle.dumps(shelf)), copy.deepcopy(shelf)):
        assert again.above is again is not shelf and again.bags[0] is again.bags[1] and again.bags[0].total == 6
        again.above = None
    shelf.above = None


def test_a_local_class_travels_by_cloudpickle():
    link = deferred_type()

    @jitclass([("x", float64), ("rest", optional(link))])
    class Stack:
        def __init__(self, x):
            self.x = x

        def pushed(self, x):
            top = Stack(x)
            top.rest = self
            return top

    link.define(Stack.class_type.instance_type)
    sent = cloudpickle.dumps((Stack(1.0).pushed(2.0), njit(lambda stack: stack.pushed(3.0).rest.rest.x)))
    reader = "import pickle, sys; stack, f = pickle.load(sys.stdin.buffer); print(stack.x, f(stack))"
    assert subprocess.check_output([sys.executable, "-c", reader], input=sent) == b"2.0 1.0\n"
    assert pickle.loads(sent)[0].pushed(4.0).rest.x == 2

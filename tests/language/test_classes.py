"""The user's own classes, undecorated."""

import abc
import argparse
import copy
import dataclasses
import enum
import functools
import logging
import math
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pytest
from objects import check, given

from oxjit import TypingError, njit, objmode, prange, typed


@dataclass
class Vec:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __mul__(self, scale):
        return Vec(self.x * scale, self.y * scale)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return math.hypot(self.x, self.y)

    @property
    def length(self):
        return abs(self)

    @classmethod
    def polar(cls, radius, angle):
        return cls(radius * math.cos(angle), radius * math.sin(angle))

    @staticmethod
    def dimensions():
        return 2


@dataclass(frozen=True, order=True)
class Key:
    rank: int
    name: str


@dataclass(slots=True)
class Body:
    place: Vec
    speed: Vec
    mass: float = 1.0
    trail: list = field(default_factory=list)

    def move(self, dt):
        self.place += self.speed * dt
        self.trail.append(self.place.x)


@given(Vec(1.0, 2.0), Vec(3.0, -1.0))
def test_operators_properties_and_class_methods(a, b):
    c = 2 * a + -b + Vec.polar(1.0, 0.5) + a.polar(2.0, 1.0)
    return c, c.length, a.dimensions(), a == b, a != b, a == Vec(1.0, 2.0), a == 3, repr(c), f"{a}"


@given(Vec(1.0, 2.0), Vec(1.0, 2.0))
def test_identity_is_kept(a, b):
    made, twin = Vec(1.0, 2.0), Vec(1.0, 2.0)
    same = made
    return a, [made, twin, made, b], a is b, made is same, made is twin, a is not made


def test_one_object_passed_twice():
    def push(a, b):
        a.x += 1.0
        return b.x, a is b

    vec = Vec(1.0)
    check(push, vec, vec)


@given([Body(Vec(0.0), Vec(1.0, 2.0)), Body(Vec(5.0), Vec(-1.0), 3.0, [9.0])])
def test_stores_are_seen_from_python(bodies):
    for _ in range(3):
        for body in bodies:
            body.move(0.5)
    bodies.append(Body(bodies[0].place, Vec(0.0)))
    return max(bodies, key=lambda body: body.mass)


@given(Body(Vec(0.0), Vec(1.0)))
def test_stores_before_an_exception_are_kept(body):
    body.mass = 7.0
    raise ValueError


@given([Key(2, "b"), Key(1, "z"), Key(2, "a")])
def test_frozen_instances_sort_and_hash(keys):
    counts = {}
    for key in [*keys, Key(1, "z")]:
        counts[key] = counts.get(key, 0) + 1
    return sorted(keys), min(keys), counts, Key(2, "a") in keys, dataclasses.replace(keys[0], rank=9)


def test_a_frozen_field_cannot_be_assigned():
    def promote(key):
        key.rank = 3

    with pytest.raises(TypingError, match=r"frozen(.|\n)*dataclasses\.replace"):
        njit(promote)(Key(1, "a"))


@dataclass(frozen=True)
class Grid:
    low: float
    high: float
    count: int
    points: np.ndarray = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "points", np.linspace(self.low, self.high, self.count))

    @functools.cached_property
    def total(self):
        return self.points.sum()


@given(Grid(0.0, 1.0, 5))
def test_post_init_and_cached_properties(grid):
    finer = dataclasses.replace(grid, count=9)
    return finer, finer.total, grid.total + grid.total


class Shape(abc.ABC):
    sides = 0

    def __init__(self, name):
        self.name = name

    @abc.abstractmethod
    def area(self): ...

    def describe(self):
        return f"{self.name} with {self.sides} sides"


class Circle(Shape):
    def __init__(self, radius):
        super().__init__("circle")
        self.radius = radius

    def area(self):
        return math.pi * self.radius**2


class Rectangle(Shape):
    sides = 4
    __match_args__ = ("width", "height")

    def __init__(self, width, height):
        Shape.__init__(self, "rectangle")
        self.width, self.height = width, height

    def area(self):
        return self.width * self.height


class Square(Rectangle):
    def __init__(self, side):
        super(Square, self).__init__(side, side)  # noqa: UP008
        self.name = "square"

    def describe(self):
        return super().describe().upper()


@given([Circle(1.0), Square(2.0), Rectangle(1.0, 3.0)])
def test_inheritance(shapes):
    more = [Square(0.5), Circle(2.0)]
    kinds = [isinstance(shape, Rectangle) for shape in shapes]
    return sum(shape.area() for shape in shapes + more), [shape.describe() for shape in shapes], kinds, more


@given([Circle(1.0), Square(2.0), Rectangle(1.0, 3.0)])
def test_class_patterns(shapes):
    total = 0.0
    for shape in shapes:
        match shape:
            case Circle(radius=radius):
                total += radius
            case Rectangle(width, height) if width == height:
                total += 10 * width
            case Shape():
                total += 100
    return total


def test_an_abstract_class_is_refused():
    with pytest.raises(TypingError, match=r"abstract.*`area`"):
        njit(lambda: Shape("x"))()


class Tree:
    def __init__(self, key):
        self.key = key
        self.left = self.right = None

    def insert(self, key):
        if key < self.key:
            if self.left is None:
                self.left = Tree(key)
            else:
                self.left.insert(key)
        elif self.right is None:
            self.right = Tree(key)
        else:
            self.right.insert(key)

    def __iter__(self):
        if self.left:
            yield from self.left
        yield self.key
        if self.right:
            yield from self.right

    def height(self):
        return 1 + max(self.left.height() if self.left else 0, self.right.height() if self.right else 0)


@given(np.array([5, 2, 8, 1, 9, 3, 7]))
def test_a_tree_is_built_and_returned(keys):
    root = Tree(keys[0])
    for key in keys[1:]:
        root.insert(key)
    return root, list(root), root.height()


def test_a_tree_is_passed_and_changed():
    def grow(root, key):
        root.insert(key)
        return root.height()

    root = Tree(5)
    for key in (2, 8, 3):
        check(grow, root, key)
        root.insert(key)


class Link:
    def __init__(self, value, before=None):
        self.value, self.before, self.after = value, before, None
        if before is not None:
            before.after = self


@given(10_000)
def test_cycles_are_freed(count):
    total = 0
    for start in range(count):
        last = Link(3, Link(2, Link(start)))
        total += last.before.before.after.value
    return total, last


def test_a_chain_longer_than_the_stack_crosses_both_ways():
    @njit
    def extend(last, count):
        for _ in range(count):
            last = Link(last.value + 1, last)
        return last

    last = extend(extend(Link(0), 50_000), 2)
    assert (last.value, last.before.before.before.after.value) == (50_002, 50_000)


class Interval:
    def __init__(self, values):
        self.total = values.sum()
        if len(values) > 1:
            self.halves = [Interval(values[: len(values) // 2]), Interval(values[len(values) // 2 :])]
            self.depth = 1 + max(half.depth for half in self.halves)
        else:
            self.depth = 0


@given(np.arange(5.0))
def test_an_initialiser_that_recurses(values):
    root = Interval(values)
    return root, hasattr(root.halves[0].halves[0], "halves")


class Node:
    def __init__(self, label):
        self.label, self.neighbours = label, []


@given(6)
def test_a_graph_of_lists_with_identity_for_equality(count):
    nodes = [Node(label) for label in range(count)]
    for node in nodes:
        node.neighbours.append(nodes[(2 * node.label + 1) % count])
    seen, node = set(), nodes[0]
    while node not in seen:
        seen.add(node)
        node = node.neighbours[0]
    nodes.remove(node)
    return len(seen), nodes, {each: each.label for each in nodes}


@dataclass(frozen=True)
class Cons:
    head: int
    tail: "Cons | None" = None


@given(Cons(1, Cons(2)))
def test_a_frozen_class_that_contains_itself(items):
    for head in range(3):
        items = Cons(head, items)
    return items


class Thermostat:
    readings = 0

    def __init__(self):
        self.__kelvin = 0.0

    @property
    def celsius(self):
        return self.__kelvin - 273.0

    @celsius.setter
    def celsius(self, value):
        if value < -273:
            raise ValueError("too cold")
        self.readings += 1
        self.__kelvin = value + 273.0


@pytest.mark.parametrize("value", [20.0, -300.0])
def test_setters_private_names_and_class_defaults(value):
    def turn(given, value):
        made = Thermostat()
        given.celsius = value
        given.celsius += 1
        return made, made.readings, given.celsius

    check(turn, Thermostat(), value)


T = TypeVar("T")


@functools.total_ordering
class Polynomial(Generic[T]):
    def __init__(self, *terms):
        self.terms = np.array(terms)

    def __call__(self, x):
        return sum(term * x**power for power, term in enumerate(self.terms))

    def __len__(self):
        return len(self.terms)

    def __getitem__(self, power):
        return self.terms[power]

    def __setitem__(self, power, term):
        self.terms[power] = term

    def __contains__(self, term):
        return term in self.terms

    def __eq__(self, other):
        return len(self) == len(other)

    def __lt__(self, other):
        return len(self) < len(other)

    def __float__(self):
        return self(1.0)


@given(Polynomial(1.0, 2.0))
def test_special_methods(p):
    q = Polynomial(0.0, 1.0, 5.0)
    p[0] += q[-1]
    return p(2.0), len(q), 5.0 in q, p >= q, p <= q, float(q), bool(p), [*q], np.array([p(x) for x in q])


class Countdown:
    def __init__(self, start):
        self.left = start

    def __iter__(self):
        return self

    def __next__(self):
        if self.left == 0:
            raise StopIteration
        self.left -= 1
        return self.left


@given(Countdown(4))
def test_the_iterator_protocol(countdown):
    return next(countdown), list(countdown), sum(Countdown(5))


@given(SimpleNamespace(rate=0.5, steps=3), argparse.Namespace(scale=2))
def test_namespaces(options, more):
    options.steps += more.scale
    return SimpleNamespace(total=options.rate * options.steps, name="run")


@given(Body(Vec(1.0), Vec(2.0)))
def test_copies(body):
    twin = copy.copy(body)
    twin.mass = 5.0
    return twin, dataclasses.astuple(body.place), getattr(body, "colour", 7), type(body) is Body


class Model:
    def __init__(self, weights):
        self.weights, self.log, self.huge = weights, logging.getLogger("model"), 10**30
        self.activation, self.calls = np.tanh, 0

    @njit
    def predict(self, x):
        self.calls += 1
        return self.activation(self.weights @ x)


def test_a_compiled_method_ignores_fields_that_it_cannot_read():
    model = Model(np.eye(2))
    np.testing.assert_allclose(model.predict(np.ones(2)), np.tanh(np.ones(2)))
    assert (model.calls, model.huge, model.log.name) == (1, 10**30, "model")
    with pytest.raises(TypingError, match="Logger"):
        njit(lambda model: model.log.info("x"))(model)


def test_a_bound_method_is_a_function():
    apply = njit(lambda function, x: function(x))
    body = Body(Vec(0.0), Vec(2.0))
    apply(body.move, 2.0)
    assert (body.place, body.trail) == (Vec(4.0), [4.0])
    assert njit(lambda: body.place.__add__(Vec(1.0)))() == Vec(5.0)


def test_a_misspelt_attribute_gets_the_nearest():
    with pytest.raises(TypingError, match=r"`Vec`(.|\n)*did you mean `length`"):
        njit(lambda v: v.lenght)(Vec(1.0))


@given(False)
def test_a_field_that_one_path_leaves_out(is_big):
    made = SimpleNamespace(size=1)
    if is_big:
        made.extra = 2.0
    return made.extra


def test_objmode_and_the_code_see_each_others_stores():
    @njit
    def relay(body):
        body.mass += 1.0
        with objmode():
            body.mass *= 10
            body.trail.append(1.5)
        return body.mass, len(body.trail)

    body = Body(Vec(0.0), Vec(0.0), 1.0, [0.5])
    assert relay(body) == (20.0, 2) and body.trail == [0.5, 1.5]


def test_a_generator_follows_python_between_its_steps():
    @njit
    def walk(body):
        while True:
            body.move(1.0)
            yield body.place

    body = Body(Vec(0.0), Vec(1.0))
    steps = walk(body)
    assert next(steps) is body.place and body.place == Vec(1.0)
    body.speed = Vec(10.0)
    assert next(steps) == Vec(11.0)


@given(np.arange(100.0), Vec(1.0, 2.0), parallel=True)
def test_values_in_a_parallel_loop(xs, shift):
    out = np.empty_like(xs)
    for i in prange(len(xs)):
        out[i] = (Vec(xs[i]) + shift).length
    return out


def test_a_value_costs_no_memory_and_its_loop_vectorises():
    @njit
    def lengths(xs, shift, out):
        for i in range(len(xs)):
            out[i] = (Vec(xs[i]) * 2.0 + shift).x

    plan = lengths._plan(np.ones(4), Vec(1.0), np.ones(4))
    assert (plan.vector_loops, plan.allocations) == (1, 0)


def test_a_typed_container_refuses_an_instance():
    with pytest.raises(TypeError, match="plain list"):
        typed.List([Vec(1.0)])


class Pair(NamedTuple):
    low: float
    high: float = 1.0

    def width(self):
        return self.high - self.low


@given(Pair(0.25), np.arange(4.0))
def test_a_named_tuple_has_its_own_helpers(pair, row):
    return pair._replace(high=2.0).width(), pair._fields, Pair._make(row[:2]), pair._asdict()["low"], pair.index(1.0)


@pytest.mark.parametrize("length", [0, 1, 2, 3])
def test_a_row_is_spread_over_parameters(length):
    def spread(row):
        return Vec(*row), Pair(*row), Vec(1.0, *row[1:]), (lambda k, a, b=2.0: k * a + b)(3, *row)

    check(spread, np.arange(1.0, length + 1))


class Suit(enum.Enum):
    HEARTS = "h"
    SPADES = "s"


def test_a_loop_goes_through_an_enums_members():
    check(lambda n: (len(Suit), [suit.value * n for suit in Suit], list(Suit), dict.fromkeys(Suit, n)[Suit.SPADES]), 2)

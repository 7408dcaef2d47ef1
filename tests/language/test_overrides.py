"""What a named tuple's or an enum's class defines for itself is used, or else reported."""

import enum
import math
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest
from compare import SMALL, on

from oxjit import TypingError, njit, types
from oxjit.extending import overload_method


class Vector(NamedTuple):
    x: int
    y: int

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y) if isinstance(other, Vector) else NotImplemented

    def __rmul__(self, k):
        return Vector(k * self.x, k * self.y)

    def __neg__(self):
        return Vector(-self.x, -self.y)

    def __abs__(self):
        return abs(self.x) + abs(self.y)

    def __lt__(self, other):
        return abs(self) < abs(other)

    def __bool__(self):
        return self.x != 0 or self.y != 0

    def __repr__(self):
        return f"<{self.x} {self.y}>"

    def dot(self, other, scale=1):
        return scale * (self.x * other.x + self.y * other.y)

    def count(self, value):
        return -value

    @property
    def swapped(self):
        return Vector(self.y, self.x)

    @classmethod
    def diagonal(cls, k):
        return cls(k, k)


class Span(namedtuple("Span", "low high")):
    UNIT = 1

    def __len__(self):
        return self.high - self.low

    def __contains__(self, x):
        return self.low <= x < self.high

    def __iter__(self):
        yield from range(self.low, self.high)

    def __getitem__(self, i):
        return self.low + i * self.UNIT

    def __eq__(self, other):
        return self.low == other.low

    def __hash__(self):
        return self.low


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2

    def __add__(self, other):
        return Level(min(self.value + other, 2))

    def __str__(self):
        return self.name.lower()

    def is_top(self):
        return self is Level.HIGH


class Suit(enum.Enum):
    CLUBS = 1
    HEARTS = 2

    def __bool__(self):
        return self is Suit.HEARTS

    def __lt__(self, other):
        return self.value > other.value

    def __eq__(self, other):
        return self.value % 1 == other.value % 1

    __hash__ = enum.Enum.__hash__

    def doubled(self):
        return 2 * self.value


class Access(enum.Flag):
    NONE = 0
    READ = 1


@on(*SMALL)
def test_operators(n):
    v = w = Vector(n, 2)
    w += v
    return v + v, 3 * v, v * 2, -v, abs(v), w, (1,) + v, bool(Vector(n, 0)), v < Vector(0, 4)  # noqa: RUF005


@on(*SMALL)
def test_the_library_uses_them(n):
    vectors = [Vector(5, 0), Vector(-n, 1), Vector(-9, 0)]
    return sorted(vectors), min(vectors), sum(vectors, Vector(0, 0)), str(vectors), f"{vectors[1]}"


@on(*SMALL)
def test_methods_and_properties(n):
    v = Vector(n, 2)
    return v.dot(v.swapped, scale=3), v.count(2), v.diagonal(n)


@on(*SMALL)
def test_as_a_container(n):
    span = Span(2, 5)
    a, b, c = span
    table = {span: 1}
    table[Span(2, n)] = 2
    return len(span), n in span, list(span), sum(span), span[n], a + b + c, span == Span(2, n), len(table)


class Interval(namedtuple("Interval", "low high")):
    def __iter__(self):
        yield from range(self.low, self.high)


@on(3, 6)
def test_builtins_go_through_its_own_iter(n):
    span, interval = Span(2, n), Interval(2, n)
    return min(span), max(span), max(interval, default=0), math.prod(interval), math.fsum(interval), sorted(interval)


@on(3, 6)
def test_what_python_does_not_take_from_iter(n):
    interval = Interval(2, n)
    as_tuple = hash(interval) == hash((2, n)), interval in {(2, n)}
    return list(reversed(interval)), list(reversed(Span(2, n))), repr(interval), as_tuple


@pytest.mark.parametrize(
    "function",
    [lambda x: np.array(x), lambda x: np.sum([x, x]), lambda x: np.ones(2) + x, lambda x: np.ones(9).take(x)],
)
def test_numpy_does_not_take_its_fields_for_its_items(function):
    with pytest.raises(TypingError, match="`Interval` has its own `__iter__`"):
        njit(function)(Interval(2, 6))


@on(1, 2)
def test_enums(n):
    level, suit = Level(n), Suit(n)
    return level + 5, level - 5, f"{level}", bool(suit), suit < Suit.CLUBS, suit != Suit.CLUBS, suit.doubled()


@on(Level.LOW, Level.HIGH)
def test_a_method_of_an_int_enum_gets_the_member(level):
    return level.is_top(), f"{level:3d}"


@on(Access.NONE, Access.READ)
def test_an_empty_flag_is_false(access):
    return bool(access)


class Sorted(namedtuple("Sorted", "low high")):
    def __new__(cls, a, b):
        return super().__new__(cls, min(a, b), max(a, b))


class Lenient(enum.Enum):
    OTHER = 0

    @classmethod
    def _missing_(cls, value):
        return cls.OTHER


def test_a_declined_operator_does_not_fall_back_to_the_tuples():
    with pytest.raises(TypingError, match="`\\+` cannot take"):
        njit(lambda v: v + (1,))(Vector(1, 2))  # noqa: RUF005


def test_own_constructors_are_reported():
    assert njit(lambda pair: pair.low)(Sorted(2, 1)) == 1
    with pytest.raises(TypingError, match="`Sorted` has its own `__new__`"):
        njit(lambda: Sorted(2, 1))()
    with pytest.raises(TypingError, match="`Lenient` has its own `_missing_`"):
        njit(lambda: Lenient(5))()


@pytest.mark.parametrize(("base", "value"), [(int, 1), (float, 1), (str, "a"), (tuple, (1,)), (list, [1]), (bytes, 1)])
def test_other_subclasses_are_refused_if_they_have_operators(base, value):
    same = njit(lambda x: x == x)
    assert same(type("Plain", (base,), {"note": lambda self: 0})(value))
    with pytest.raises(TypingError, match="`Odd` has its own `__eq__`"):
        same(type("Odd", (base,), {"__eq__": lambda self, other: False})(value))


def test_an_overload_hides_only_the_methods_of_its_own_types():
    class Coin(enum.Enum):
        PENNY = 1

        def worth(self):
            return self.value

        def weight(self):
            return 3

    class Purse(namedtuple("Purse", "pence")):
        def worth(self):
            return self.pence

    overload_method(types.Float, "worth")(lambda number: lambda number: -1)
    overload_method(types.EnumMember, "weight")(lambda member: lambda member: 4)
    both = njit(lambda coin, purse: (coin.worth(), purse.worth(), coin.weight()))
    assert both(Coin.PENNY, Purse(7)) == (1, 7, 4)

"""The mechanism on which the library's own types are built."""

import numpy as np
import pytest

from oxjit import TypingError, njit, typeof
from oxjit._frontend.structs import Struct
from oxjit.extending import overload_method


class Vector(Struct):
    x: float
    y: float = 1.0

    SCALE = 10

    @property
    def total(self):
        return self.x + self.y

    def scaled(self, by=2):
        return Vector(self.x * by, self.y * by)

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y) if isinstance(other, Vector) else NotImplemented

    def __rmul__(self, by):
        return self.scaled(by)

    def __eq__(self, other):
        return self.x == other.x and self.y == other.y

    def __neg__(self):
        return self.scaled(-1)

    def __abs__(self):
        return abs(self.x) + abs(self.y)

    def __call__(self, t):
        return self.x * t + self.y

    def __len__(self):
        return 2

    def __getitem__(self, at):
        return (self.x, self.y)[at]


class Tally:
    def __init__(self, counts):
        self.counts = counts


class CompiledTally(Struct, stands_for=Tally):
    counts: np.ndarray

    @classmethod
    def _to_python(cls, counts):
        return Tally(counts)

    @property
    def first(self):
        return self.counts[0]

    @first.setter
    def first(self, value):
        self.counts[0] = value

    def __setitem__(self, at, value):
        self.counts[at] = value

    def __contains__(self, value):
        return (self.counts == value).any()

    def __bool__(self):
        return self.counts.sum() > 0

    def __iter__(self):
        for count in self.counts:
            if count:
                yield count


class Log(Struct):
    entries: list


ORIGIN = Vector(3.0, 4.0)


def test_methods_properties_and_operators():
    def use(t):
        v = Vector(t) + Vector(y=2.0, x=1.0)
        v += 3 * -ORIGIN
        a, b = v
        return v.total, v.scaled(by=3).x, v(2.0), abs(v), a, b, v == v, v != ORIGIN, v.SCALE, [c for c in v]  # noqa: C416

    assert njit(use)(2.0) == (-15.0, -18.0, -21.0, 15.0, -6.0, -9.0, True, True, 10, [-6.0, -9.0])


def test_a_struct_stands_for_a_python_class():
    @njit
    def use(tally):
        tally.first += 5
        tally[2] = 7
        return tally, 7 in tally, bool(tally), [pair for pair in enumerate(tally, 1)]  # noqa: C416

    given = Tally(np.zeros(3, np.int64))
    returned, *facts = use(given)
    assert type(returned) is Tally and returned.counts is given.counts
    assert facts == [True, True, [(1, 5), (2, 7)]]


def test_a_list_field_is_shared_with_python():
    start, add = njit(lambda: Log([np.ones(1)])), njit(lambda log, entry: log.entries.append(entry))
    log = start()
    for size in (2, 3):
        add(log, np.full(size, float(size)))
    assert [entry.tolist() for entry in log.entries] == [[1], [2, 2], [3, 3, 3]]


def test_overloads_see_the_fields():
    @overload_method(Vector, "is_whole")
    def is_whole(vector):
        whole = vector.members["x"] == typeof(1)
        return lambda vector: whole

    assert njit(lambda: (Vector(1).is_whole(), Vector(1.0).is_whole()))() == (True, False)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: Vector(1.0) + 1, "`\\+` cannot take"),
        (lambda: Vector(1.0).z, "an instance of `Vector`, which has no attribute `z`"),
        (lambda: Vector(), "needs a value for `x`"),
    ],
)
def test_mistakes_are_named(function, message):
    with pytest.raises(TypingError, match=message):
        njit(function)()

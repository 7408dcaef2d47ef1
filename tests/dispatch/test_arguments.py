"""Values that would mean something else in compiled code are refused at the boundary."""

import abc

import numpy as np
import pytest

from oxjit import TypingError, njit, types
from oxjit.experimental import jitclass
from oxjit.typed import Dict, List


class Modular(np.ndarray):
    def __add__(self, other):
        return np.add(self, other) % 3


class Robust(np.ndarray):
    def mean(self):
        return np.median(np.asarray(self))


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


@pytest.mark.parametrize("cls", [np.matrix, np.ma.MaskedArray, Modular, Robust])
def test_an_array_with_operators_of_its_own_is_refused(cls):
    array = np.eye(2).view(cls)
    uses = [(lambda a: a * a, array), (lambda pair: pair[1][0], (1, [array])), (lambda x: x * array, 1)]
    for function, argument in uses:
        with pytest.raises(TypingError, match=f"{cls.__name__}|masked"):
            njit(function)(argument)


def test_other_subclasses_are_arrays(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.float64, "w+", shape=2)
    for array in (mapped, np.zeros(2).view(Tagged)):
        njit(lambda a: a.fill(3))(array)
        assert array.tolist() == [3, 3]


@pytest.mark.parametrize("name", ["int8", "uint8", "int32", "int64", "uint64"])
def test_a_python_int_must_fit_its_declared_type(name):
    declared, limits = getattr(types, name), np.iinfo(name)
    first = njit((types.UniTuple(declared, 1),))(lambda one: one[0])
    uses = [
        njit((declared,))(lambda x: x),
        lambda x: first((x,)),
        lambda x: (List.empty_list(declared) + [x])[0],
    ]
    for use in uses:
        assert (use(limits.min), use(limits.max)) == (limits.min, limits.max)
        for value in (limits.min - 1, limits.max + 1):
            with pytest.raises(OverflowError if -(2**63) <= value < 2**64 else TypingError):
                use(value)


def test_an_int_that_does_not_fit_is_not_a_key():
    table = Dict.empty(types.uint8, types.int64)
    table[44] = 1
    assert 300 not in table and table.get(300) is None


def test_a_jitclass_is_an_instance_of_its_plain_bases():
    class Shape(abc.ABC):
        @abc.abstractmethod
        def area(self): ...

    class Named:
        __slots__ = ("side",)

    @jitclass
    class Square(Shape, Named):
        side: float

        def area(self):
            return self.side**2

    square = Square()
    assert isinstance(square, Shape) and issubclass(Square, Named)
    assert njit(lambda shape: isinstance(shape, Named))(square)
    with pytest.raises(AttributeError):
        square.misspelt = 1

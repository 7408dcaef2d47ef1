"""Overloads, and the registry that the library shares with them."""

import math
import operator

import numpy as np
import pytest

from oxjit import TypingError, njit, types
from oxjit._frontend import registry
from oxjit.extending import is_jitted, overload, overload_attribute, overload_method, register_jitable
from oxjit.lib._register import implements


@pytest.fixture
def target():
    """A function that only overloads implement."""

    def extended(*args, **keywords):
        raise NotImplementedError

    return extended


def test_an_overload_picks_a_body_by_type(target):
    @overload(target)
    def for_arrays(x, scale=1):
        if isinstance(x, types.Array):
            return lambda x, scale=1: x[0] * scale

    @overload(target)
    def for_floats(x, scale=1):
        if x == types.float64:
            return lambda x, scale=1: -x * scale

    function = njit(lambda x: target(x) + target(x, scale=10))
    assert [function(np.array([2])), function(2.0)] == [22, -22]
    with pytest.raises(TypingError, match="extended"):
        function(2)


def test_what_an_overload_receives(target):
    seen = []

    @overload(target)
    def record(*args):
        seen[:] = args
        return lambda *args: 0

    njit(lambda a, n: target(a, n, 3, "text", None, np.float32, math.sin, (n, 2.5), [n, 1]))(np.ones((2, 2), "i2"), 1)
    array, number, constant, text, nothing, dtype, function, pair, listed = seen
    assert (array, number, constant, nothing) == (types.int16[:, ::1], types.int64, types.int64, types.none)
    assert not isinstance(number, types.Literal)
    assert (constant.literal_value, text.literal_value, pair[1].literal_value) == (3, "text", 2.5)
    assert isinstance(dtype, types.NumberClass)
    assert (dtype.dtype, function.value, listed) == (types.float32, math.sin, types.List(types.int64))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (TypingError("needs an array"), "needs an array"),
        (TypeError("wrong kind"), "wrong kind"),
        (KeyError("oops"), "KeyError was raised at .*test_extending.py"),
    ],
)
def test_an_overloads_error_points_at_the_call(target, error, message):
    @overload(target)
    def refuse(x):
        raise error

    with pytest.raises(TypingError, match=rf"(?s){message}.*target\(x\)"):
        njit(lambda x: target(x))(1)


def test_an_interrupt_during_compilation_is_not_a_typing_error(target):
    @overload(target)
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        njit(lambda: target())()


def test_an_overload_may_compile_and_run_code(target):
    @overload(target)
    def folded(n):
        answer = njit(lambda n: n * n)(n.literal_value)
        return lambda n: answer

    assert njit(lambda: target(4) + target(5))() == 41


def test_options_of_an_implementation(target):
    overload(target, jit_options={"error_model": "numpy"}, inline="always")(lambda x: lambda x: 1 / x)
    lenient = register_jitable(error_model="numpy")(lambda x: 1 / x)
    assert njit(lambda x: (target(x), lenient(x)))(0.0) == (math.inf, math.inf)
    assert register_jitable(target) is target
    assert (is_jitted(lenient), is_jitted(njit(lenient))) == (False, True)
    with pytest.raises(TypeError, match="did you mean `fastmath`"):
        overload(target, jit_options={"fastmat": True})


def test_methods_and_attributes():
    @overload_method(types.Array, "second_plus")
    def second_plus(array, extra):
        return lambda array, extra: array[1] + extra

    @overload_attribute(types.Integer, "doubled")
    def doubled(number):
        return lambda number: 2 * number

    assert njit(lambda a, n: a.second_plus(n.doubled))(np.arange(3), 10) == 21
    with pytest.raises(TypingError, match="doubled"):
        njit(lambda x: x.doubled)(1.5)


def test_operators_and_builtins(monkeypatch):
    for function in (operator.xor, len):
        monkeypatch.setitem(registry.registrations, function, list(registry.candidates(function)))

    @overload(operator.xor)
    def swap(a, b):
        if isinstance(a, types.BaseTuple):
            return lambda a, b: (b, a)

    @overload(len)
    def of_none(value):
        if value == types.none:
            return lambda value: -1

    function = njit(lambda t: (t ^ 3, operator.xor(t, 3), operator.xor(5, 3), len(None), len(t)))
    assert function((1,)) == ((3, (1,)), (3, (1,)), 6, -1, 1)


def test_the_librarys_shorthand(target):
    @implements(target, when=lambda b: True)
    def one(a):
        return 1

    @implements(target, when=lambda a, b: isinstance(b, types.Float))
    def with_a_float(a, b, c=0):
        return 2

    @implements(target, when=lambda a, b: isinstance(b, types.Integer))
    def with_an_int(a, b):
        return 3

    assert njit(lambda: (target(0), target(0, b=1.0), target(0, 1.0, 2), target(0, 1)))() == (1, 2, 2, 3)


def test_an_overload_sees_a_display_as_a_list(target):
    @overload(target)
    def describe(items):
        name = f"list of {items.dtype}" if isinstance(items, types.List) else "other"
        return lambda items: name

    assert njit(lambda x: (target([x, 0.5]), target((x, 0.5))))(1) == ("list of float64", "other")

"""Functions as data, and `literally`."""

import pickle

import numpy as np
import pytest

from oxjit import TypingError, _native, cfunc, float64, int64, literally, njit, prange, typed, types
from oxjit.experimental import jitclass
from oxjit.extending import overload

UNARY = types.FunctionType(float64(float64))


@njit
def double(x):
    return 2 * x


@cfunc("float64(float64)")
def inverse(x):
    return 1 / x


@cfunc("float64(float64)")
def negate(x):
    return -x


@njit
def compose(functions, x):
    for function in functions:
        x = function(x)
    return x


def test_sequences_of_different_functions():
    declared = typed.List.empty_list(UNARY)
    declared.extend([double, inverse, negate])
    for functions in ((double, inverse, negate), [double, inverse, negate], declared):
        assert compose(functions, 2.0) == -0.25
    assert list(declared) == [double, inverse, negate] == list(pickle.loads(pickle.dumps(declared)))
    assert njit(lambda i: [double, inverse][i](4.0) + (negate, double)[i](1.0))(1) == 2.25


def test_one_version_serves_every_list_of_cfuncs():
    run, functions = njit(lambda functions: functions[-1](4.0)), typed.List([inverse])
    assert run(functions) == 0.25
    functions.append(negate)
    assert run(functions) == -4 and len(run.signatures) == 1


def test_signatures_declare_them():
    for sequence, given in [(types.List(UNARY), [double, negate]), (types.UniTuple(UNARY, 2), (double, negate))]:
        assert njit(float64(sequence, float64))(compose.py_func)(given, 1) == -2


def test_containers_made_in_compiled_code():
    @njit(parallel=True, allow_races=True)
    def run(x):
        functions, by_name = typed.List.empty_list(UNARY), typed.Dict.empty(types.unicode_type, UNARY)
        functions.append(double)
        functions.append(negate)
        by_name["inverse"] = inverse
        total = 0.0
        for i in prange(1000):
            total += functions[i % 2](i)
        return total + by_name["inverse"](x)

    assert run(0.5) == 2 * sum(range(0, 1000, 2)) - sum(range(1, 1000, 2)) + 2
    with pytest.raises(ZeroDivisionError):
        run(0.0)


def test_a_field_holds_a_function_of_arrays():
    @jitclass([("step", types.FunctionType(float64[:](float64[:])))])
    class Model:
        def __init__(self, step):
            self.step = step

        def run(self, x):
            return self.step(self.step(x))

    model = Model(double)
    live = _native.statistics()[1]
    assert model.run(np.ones(2)).tolist() == [4, 4] and model.step is double
    assert _native.statistics()[1] == live
    model.step = njit(lambda x: x[1:])
    assert model.run(np.arange(3.0)).tolist() == [2]


def test_what_does_not_fit_is_refused():
    functions = typed.List.empty_list(UNARY)
    with pytest.raises(TypingError, match="is needed here, but this is 3"):
        functions.append(3)
    with pytest.raises(TypingError, match="needs a value for `y`"):
        functions.append(njit(lambda x, y: x))
    with pytest.raises(TypingError, match="takes 1 arguments, not 2"):
        njit(lambda functions: functions[0](1, 2))(functions)


def repeated(x, n):
    return (x,) * n


@overload(repeated)
def _repeated(x, n):
    if not isinstance(n, types.Literal):
        return lambda x, n: literally(n)
    count = n.literal_value
    return lambda x, n: (x,) * count


def test_literally_compiles_for_each_value_of_that_argument_alone():
    @njit
    def run(x, *rest, n=2):
        return repeated(x + len(rest), n)

    assert [run(1), run(2), run(3, n=3), run(4, 0.5, n=1)] == [(1, 1), (2, 2), (3, 3, 3), (5,)]
    assert sorted(len(callers) for _, callers in run._by_constants.values()) == [1, 2]
    assert njit(lambda x: run(x, n=3))(1.5) == (1.5, 1.5, 1.5)
    assert njit(lambda text, flag: (literally(text), literally(flag)))("a", True) == ("a", True)


@pytest.mark.parametrize("signature", [None, int64(int64[:], int64)])
def test_literally_refuses_a_computed_value(signature):
    with pytest.raises(TypingError, match="computed at run time"):
        njit(signature)(lambda a, n: literally(a[n]))(np.arange(2), 1)

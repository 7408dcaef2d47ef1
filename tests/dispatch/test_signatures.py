"""Declared signatures: how they are written, which one a call gets, and how its arguments are converted."""

import collections
import math
import warnings

import numpy as np
import pytest

from oxjit import NumbaTypeSafetyWarning, TypingError, f4, f8, i4, i8, njit, types, void
from oxjit.types._signatures import parse


def first(x):
    return x


@pytest.mark.parametrize(
    ("text", "signature"),
    [
        ("f8(i8, f4)", f8(i8, f4)),
        (" void(float64[:, ::1], float32[::1, :]) ", void(f8[:, ::1], f4[::1, :])),
        ("(float64[:], int32)", types.Signature(None, [f8[:], i4])),
        ("f8[:], i4", types.Signature(None, [f8[:], i4])),
        ("float64()", f8()),
        ("float(int, bool, complex)", f8(i8, types.boolean, types.complex128)),
        ("UniTuple(f8, 2)(Tuple([i8, f4]))", types.UniTuple(f8, 2)(types.Tuple((i8, f4)))),
        ("numba.types.f8(np.int32, optional(f8[:]))", f8(i4, types.optional(f8[:]))),
        ("f8(Array(f8, 1, 'A', readonly=True))", f8(types.Array(f8, 1, "A", readonly=True))),
        ("f8(FunctionType(f8(f8)))", f8(types.FunctionType(f8(f8)))),
    ],
    ids=str,
)
def test_spellings(text, signature):
    assert parse(text) == signature


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f8:,:", r"`f8\[:, :\]`"),
        ("f8(flaot32)", "did you mean `float32`"),
        ("f8(f8[:]", r"1 `\(` but 0 `\)`"),
        ("(f8, i4) -> f4", r"`f4\(f8, i4\)`"),
        ("f8(f8[3])", "`:` or `::1`"),
        ("f8(f8[:, ::1, :])", "first or the last axis"),
        ("f8(__import__('os').getpid())", "not a type|no type"),
        ("f8(3)", "3 is not a type"),
        ("f8(f8, f8)", r"2 argument types, but `first` takes 1: \(x\)"),
    ],
)
def test_a_bad_signature_says_what_is_wrong(text, message):
    with pytest.raises(TypeError, match=message):
        njit(text)(first)


@pytest.mark.parametrize(
    "declared", ["f4(f4)", f4(f4), (f4,), [(f4,)], ["f4(f4)"], ("f4(f4)",), (np.float32,)], ids=str
)
def test_every_form_compiles_at_once(declared):
    function = njit(declared)(first)
    assert function.nopython_signatures == [f4(f4)]
    assert function(0.1) == float(np.float32(0.1))


def test_an_error_comes_at_once_and_names_the_declarations():
    with pytest.raises(TypingError, match="the signature declares `values` as float64"):
        njit("f8(f8)")(lambda values: values[0])


@pytest.mark.parametrize(
    ("declared", "value", "chosen"),
    [
        ("f8 i8", 1, "int64"),
        ("i8 f8", 1.0, "float64"),
        ("f8 i8", np.int32(1), "int64"),
        ("i8 f8", np.float32(1), "float64"),
        ("f8 i8", np.uint8(1), "int64"),
        ("i4 f8", 1, "float64"),
        ("f4 i4", 1, "int32"),
        ("i4 f4", 1.0, "float32"),
        ("f8 c16", np.complex64(1), "complex128"),
    ],
)
def test_the_cheapest_conversion_wins(declared, value, chosen):
    function = njit([f"({name},)" for name in declared.split()])(first)
    assert function._version_for(value).signature()[0][0][1] == chosen


@pytest.mark.parametrize("target", "b1 i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split())
def test_scalars_convert_as_numpy_casts(target):
    function = njit(f"({target},)")(first)
    for value in (True, 0, np.int64(300), np.int8(-5), np.uint64(2**64 - 1), np.int64(2**53 + 1), np.float32(7), 100.0):
        assert function(value) == np.array(value).astype(target).item()


def test_losing_a_fraction_warns():
    minutes = njit("i8(f8, i8)")(lambda rate, hours: 60 * hours)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert minutes(0.5, 2.0) == 120
    with pytest.warns(NumbaTypeSafetyWarning, match="`hours` as int64, so the float 2.75 is truncated"):
        assert minutes(0.5, 2.75) == 120


@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        ("f8", 1j, "`x` is complex128, where the signature has float64"),
        ("f8[:]", np.ones(2, "f4"), r"astype\(np.float64\)"),
        ("f8[:]", np.ones((2, 2)), r"`x` is float64\[:, ::1\]"),
        ("f8[::1]", np.ones(4)[::2], "ascontiguousarray"),
        ("f8[:]", np.broadcast_to(1.0, 2), "read-only"),
        ("UniTuple(f8, 2)", (1.0,), "UniTuple"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_argument_that_fits_no_signature(declared, value, message):
    with pytest.raises(TypeError, match=f"(?s)No matching definition.*{message}"):
        njit(f"({declared},)")(first)(value)


def test_arrays_fit_looser_types():
    function = njit("f8(Array(f8, 2, 'A', readonly=True))")(lambda a: a[1, 0])
    grid = np.arange(6.0).reshape(2, 3)
    assert [function(grid), function(grid.T), function(np.broadcast_to(7.0, (2, 2)))] == [3, 1, 7]
    assert len(function.signatures) == 1


def test_tuples_and_optionals_convert_inside():
    pair = collections.namedtuple("pair", "a b")
    assert njit("(Tuple((c16, f4)),)")(first)(pair(1, 0.1)) == (1 + 0j, float(np.float32(0.1)))
    function = njit("f8(optional(f8), i8)")(lambda x, y: y if x is None else x + y)
    assert [function(None, 2), function(3, 2), function(0.5, True)] == [2, 5, 1.5]


def test_defaults_star_args_strings_and_functions():
    assert njit("f8(f8, f4)")(lambda x, y=0.1: x + y)(0) == float(np.float32(0.1))
    assert njit(f8(f8, types.Omitted(2)))(lambda x, y=2: x + y)(1) == 3
    assert njit("f8(f8, f8)")(lambda *terms: terms[0] / terms[1])(1, 4) == 0.25
    signed = njit("f8(f8, unicode_type)")(lambda x, sign: -x if sign == "minus" else x)
    assert [signed(2, "minus"), signed(2, "plus")] == [-2, 2]
    apply = njit(f8(types.FunctionType(f8(f8)), f8))(lambda function, x: function(x))
    assert [apply(math.sqrt, 4), apply(njit(first), 4)] == [2, 4]


def test_compiled_callers_convert_too():
    narrow = njit(["f4(f4, f4)", "i4(i4, i4)"])(lambda x, y=1: x + y)
    caller = njit(lambda x: narrow(y=x, x=x))
    assert caller(0.1) == float(np.float32(0.1) + np.float32(0.1))
    assert caller(2**32 + 1) == 2
    with pytest.raises(TypingError, match="No matching definition"):
        caller(np.ones(2))


def test_a_function_with_a_signature_may_call_itself():
    @njit("i8(i8)")
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    assert factorial(10) == math.factorial(10)
    scope = {"njit": njit}
    for base in (1, 2):
        exec(f"@njit('i8(i8)')\ndef power(n):\n    return {base} if n == 0 else 2 * power(n - 1)", scope)
        assert scope["power"](3) == 8 * base


def test_compile_and_disable_compile():
    function = njit(first)
    with pytest.raises(RuntimeError, match="not been compiled"):
        function.disable_compile()
    function.compile("f4(f4)")
    assert function(0.1) == 0.1
    function.disable_compile()
    assert type(function(3)) is float
    with pytest.raises(RuntimeError, match="disabled"):
        function.compile("i8(i8)")
    function.disable_compile(False)
    assert type(function(3)) is int

"""`vectorize`, compared with the NumPy ufuncs that compute the same."""

import math
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest

from oxjit import TypingError, njit, vectorize

TARGETS = pytest.mark.parametrize("target", ["cpu", "parallel"])


def subtract(x, y):
    return x - y


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@TARGETS
@pytest.mark.parametrize("dtype", ["i1", "i2", "f4", "f8", "c16"])
def test_any_strides_and_lengths(target, dtype):
    ufunc = vectorize(f"{dtype}({dtype}, {dtype})", target=target)(subtract)
    rng = np.random.default_rng(0)
    for length in (0, 1, 7, 1025, 20_011):
        a, b = rng.integers(-50, 50, (2, 3, length)).astype(dtype)
        for x, y in [(a, b), (a[0, ::-1], b[1]), (a[:, ::3], b[0, ::3]), (a.T, b.T), (a, a.dtype.type(3))]:
            same(ufunc(x, y), x - y)
        out = np.zeros(2 * length, dtype)
        assert ufunc(a[0], b[0], out[::2]).base is out
        same(out, np.stack([a[0] - b[0], np.zeros(length, dtype)], axis=1).ravel())


@TARGETS
def test_outputs_that_overlap_inputs(target):
    ufunc = vectorize("f8(f8, f8)", target=target)(subtract)
    views = [
        lambda a: (a, a[::-1].copy(), a),
        lambda a: (a[1:], a[:-1], a[1:]),
        lambda a: (a[1:], 1.0, a[:-1]),
        lambda a: (a[::2], a[1::2], a[::2]),
        lambda a: (a[::-1], a, a),
    ]
    for length in (10, 6000):
        for operands in views:
            ours, theirs = np.arange(float(length)) ** 2, np.arange(float(length)) ** 2
            ufunc(*operands(ours))
            np.subtract(*operands(theirs))
            same(ours, theirs)


@TARGETS
@pytest.mark.parametrize("signatures", [["i8(i8, i8)"], ()])
@pytest.mark.parametrize("shape", [(5,), (3000,), (4, 700), (700, 4)])
def test_methods(target, signatures, shape):
    ufunc = vectorize(signatures, target=target)(subtract)
    values = np.random.default_rng(1).integers(-99, 99, shape)
    for axis in range(values.ndim):
        same(ufunc.reduce(values, axis), np.subtract.reduce(values, axis))
        same(ufunc.accumulate(values, axis=axis), np.subtract.accumulate(values, axis=axis))
        same(ufunc.reduceat(values, [0, 2], axis=axis), np.subtract.reduceat(values, [0, 2], axis=axis))
    same(ufunc.outer(values, [1, 2]), np.subtract.outer(values, [1, 2]))
    ours, theirs = values.copy(), values.copy()
    ufunc.at(ours, [0, 1, 0], 5)
    np.subtract.at(theirs, [0, 1, 0], 5)
    same(ours, theirs)


def test_identity():
    add = vectorize(identity=0)(lambda x, y: x + y)
    assert (add.reduce(np.ones(0)), add.reduce(np.ones((2, 3)), axis=None), add.identity) == (0, 6, 0)
    assert add.reduce(np.full(3, 200, np.uint8)) == 600
    with pytest.raises(ValueError, match="no identity"):
        vectorize(subtract).reduce(np.ones(0))
    with pytest.raises(ValueError, match="identity is None"):
        vectorize(identity=7)


def test_keywords():
    for ufunc in (vectorize(["f4(f4, f4)", "f8(f8, f8)"])(subtract), vectorize(subtract)):
        values, out = np.arange(4, dtype="f4"), np.full(4, 9.0)
        assert ufunc(values, values[1], out=out, where=values > 1) is out
        same(out, np.array([9.0, 9, 1, 2]))
        same(ufunc(values, values, dtype="f8"), np.zeros(4))
        same(ufunc(values, 1, signature="dd->d"), np.arange(4.0) - 1)
        same(ufunc([1.0, 2.0], (3, 5)), np.array([-2.0, -3.0]))


def test_declared_loops_are_chosen_as_numpy_chooses():
    ufunc = vectorize(["i4(i4, i4)", "f4(f4, f4)", "f8(f8, f8)"])(subtract)
    inside = njit(lambda x, y: ufunc(x, y))
    assert (ufunc.types, ufunc.ntypes, ufunc.nin, ufunc.nout, ufunc.nargs) == (["ii->i", "ff->f", "dd->d"], 3, 2, 1, 3)
    for dtype, other, result in [("i2", 1, "i4"), ("f4", 1.5, "f4"), ("f4", np.float64(1), "f8"), ("i8", 1, "f8")]:
        same(ufunc(np.ones(2, dtype), other), np.full(2, 1 - other, result))
        same(inside(np.ones(2, dtype), other), np.full(2, 1 - other, result))
    with pytest.raises(TypeError, match="not supported for the input types"):
        ufunc(np.ones(2, complex), 1)
    with pytest.raises(TypingError, match="no loop for"):
        inside(np.ones(2, complex), 1)


def test_the_order_of_calls_changes_no_answer():
    successor = vectorize(lambda n: n + 1)
    same(successor(np.array([0.5])), np.array([1.5]))
    same(successor(np.array([2**53 + 2])), np.array([2**53 + 3]))
    assert successor.types == ["d->d", "l->l"]
    halve = vectorize(lambda n: n >> 1)
    assert [halve(6), halve(2**63), halve(-4)] == [3, 2**62, -2]


def test_disable_compile():
    ufunc = vectorize(subtract)
    ufunc.add("f8(f8, f8)")
    ufunc.disable_compile()
    same(ufunc(np.arange(2), 1), np.array([-1.0, 0.0]))
    assert isinstance(ufunc.ufunc, np.ufunc)


def test_functions_as_arguments():
    halve = vectorize("f8(f8)")(lambda x: x / 2)
    compose = vectorize(lambda first, x, second: second(first(x)))
    values = np.arange(5.0)
    same(compose(halve, values, math.sqrt), np.sqrt(values / 2))
    same(compose(np.sqrt, values, halve), np.sqrt(values) / 2)
    declared = vectorize("f4(FunctionType(f8(f8)), f8)")(lambda function, x: function(x))
    same(declared(halve, values), (values / 2).astype("f4"))
    with pytest.raises(TypeError, match="must be an array or a number"):
        halve(math.sqrt)


def test_calls_from_compiled_code():
    narrow, lazy = vectorize("f4(f4, f4)")(subtract), vectorize(subtract)

    @njit
    def mixed(a, out):
        lazy(a, a[::-1], out)
        return narrow(a, 1.0), narrow(a[0] + 0.1, 0), lazy(3, 5)

    values, out = np.arange(3, dtype="f4"), np.empty(3)
    array, scalar, integer = mixed(values, out)
    same(array, values - 1)
    same(out, np.array([-2.0, 0, 2]))
    assert (scalar, integer) == (float(np.float32(0.1)), -2)


@TARGETS
def test_an_exception_stops_the_call(target):
    @vectorize("f8(f8, f8)", target=target)
    def checked(x, y):
        if y < 0:
            raise ValueError("negative", y)
        return x + y

    values = np.ones((50, 3000))
    values[7, 1000], values[30, 5] = -1, -2
    for call in (
        lambda: checked(1.0, values),
        lambda: checked(1.0, values[:, :2000]),
        lambda: checked.reduce(values, 1),
    ):
        with pytest.raises(ValueError, match="negative") as caught:
            call()
        assert caught.value.args in [("negative", -1), ("negative", -2)]
        assert checked(1.0, 2.0) == 3
    with pytest.raises(ValueError, match="negative"):
        checked.at(np.ones(3), [0, 1], np.array([-1.0, 1.0]))


@TARGETS
def test_only_real_floating_point_errors_warn(target):
    guarded = vectorize("f8(f8)", target=target)(lambda x: math.sqrt(x) + 1 / x if x > 0 else 0.0)
    inverse = vectorize("f8(f8)", target=target)(lambda x: 1 / x)
    root = vectorize("f8(f8)", target=target)(lambda x: math.sqrt(x))
    values = np.tile([-1.0, 0.0, 4.0, np.nan, np.inf], 2000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        same(guarded(values), np.tile([0, 0, 2.25, 0, np.inf], 2000))
        guarded(values, out=values.copy())
        root(np.abs(values))
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        inverse(values)
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        root(values, out=values)


def test_overrides_receive_the_public_object():
    class Wrapped:
        def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
            return ufunc, method, inputs, keywords

    class Opted:
        __array_ufunc__ = None

    ufunc, wrapped = vectorize(lambda a, b: a - b), Wrapped()
    assert ufunc(1, wrapped) == (ufunc, "__call__", (1, wrapped), {})
    assert ufunc(1, 2, wrapped) == (ufunc, "__call__", (1, 2), {"out": (wrapped,)})
    assert ufunc.reduce(wrapped, 1) == (ufunc, "reduce", (wrapped,), {"axis": 1})
    with pytest.raises(TypeError, match="does not support ufuncs"):
        ufunc(1, Opted())
    masked = ufunc(np.ma.array([1.0, 2.0], mask=[False, True]), 1.0)
    assert masked.tolist() == [0.0, None]


def test_a_rebound_global_warns():
    offset = 1
    ufunc = vectorize(lambda x: x + offset)
    ufunc(1)
    offset = 2
    with pytest.warns(Warning, match="`offset`"):
        assert ufunc(1) == 2


def test_mistakes():
    with pytest.raises(
        TypingError, match=r"(?s)`left` and `right` are single elements.*`guvectorize`.*\(n\),\(n\)->\(\)"
    ):
        vectorize("f8(f8, f8)")(lambda left, right: left[0] + right[0])
    with pytest.raises(TypingError, match=r"(?s)declares `x` as float64\[:\].*guvectorize"):
        vectorize("f8(f8[:], f8)")(subtract)
    with pytest.raises(TypingError, match="argument `y`.*dtype object"):
        vectorize(subtract)(1, np.array([None]))
    with pytest.raises(TypeError, match="missing a required argument: 'y'"):
        vectorize(subtract)(1)
    with pytest.raises(ValueError, match="'cpu', 'parallel' or 'cuda'"):
        vectorize(target="gpu")
    with pytest.raises(TypeError, match="did you mean `target`"):
        vectorize(targt="cpu")


def test_pickling():
    sent = pickle.dumps([vectorize("f4(f4)")(lambda x: x + 1), vectorize(lambda x: x * 2)])
    reader = "import pickle, sys, numpy; print(*[f(numpy.int16(2)).dtype for f in pickle.load(sys.stdin.buffer)])"
    assert subprocess.check_output([sys.executable, "-c", reader], input=sent).split() == [b"float32", b"int64"]


def test_recompiling_reads_captured_variables_afresh():
    scale = 2
    scaled = vectorize(lambda x: x * scale)
    assert scaled(np.ones(1)) == 2
    scale = 3
    scaled.recompile()
    assert scaled(np.ones(1)) == 3


def test_a_kernel_that_raises_runs_once(capsys):
    @vectorize
    def picky(x, n):
        print(n)
        if n < 0:
            raise TypeError("negative")
        return x

    picky(np.ones(1), 1)
    with pytest.raises(TypeError, match="negative"):
        picky(np.ones(1), -1)
    assert capsys.readouterr().out.split() == ["1", "-1"]


def test_the_numpy_ufunc_keeps_the_identity():
    add = vectorize(identity=0)(lambda x, y: x + y)
    add(np.ones(1), np.ones(1))
    assert add.ufunc.reduce(np.ones(0)) == 0


def test_a_fold_of_times_says_what_is_missing():
    with pytest.raises(TypingError, match="only in a plain call"):
        vectorize(lambda x, y: x + y).reduce(np.ones(2, "m8[s]"))


def test_an_unsuitable_kernel_is_refused_only_when_it_is_used():
    ufunc = vectorize(lambda x, **options: x)
    with pytest.raises(TypingError, match="bad-kernel"):
        ufunc(1.0)

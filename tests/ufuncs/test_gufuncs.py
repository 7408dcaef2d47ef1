"""`guvectorize`, compared with the same computations in NumPy."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

from oxjit import TypingError, guvectorize, njit

TARGETS = pytest.mark.parametrize("target", ["cpu", "parallel"])


def inner(x, y, out):
    for i in range(x.shape[0]):
        out[0] += x[i] * y[i]


def product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def shift(x, by, out):
    for i in range(x.shape[0]):
        out[i] = x[i] + by


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def integers(*shape):
    return np.random.default_rng(sum(shape)).integers(-9, 9, shape).astype(float)


@TARGETS
@pytest.mark.parametrize("declared", ["f8[:], f8[:], f8[:]", "void(f8[::1], f8[::1], f8[::1])"])
def test_broadcasting_and_strides(target, declared):
    gufunc = guvectorize([declared], "(n),(n)->()", target=target)(inner)
    a, b = integers(600, 1, 10), integers(3, 10)
    for x, y in [(a, b), (a[..., ::-1], b), (a[..., ::2], b[:, 5:]), (a[:0], b), (a[..., :0], b[:, :0]), (b[0], b[1])]:
        same(gufunc(x, y), (x * y).sum(axis=-1))
    same(gufunc(b, b, axis=0), (b * b).sum(axis=0))
    same(gufunc(b.astype("i2"), b, keepdims=True), (b * b).sum(axis=1, keepdims=True))


@TARGETS
def test_matrices(target):
    gufunc = guvectorize("f8[:,:], f8[:,:], f8[:,:]", "(n,k),(k,m)->(n,m)", target=target)(product)
    a, b = integers(5, 2, 3), integers(5, 4, 3).transpose(0, 2, 1)
    same(gufunc(a, b), a @ b)
    same(gufunc(a, b, order="F"), a @ b)
    assert (gufunc.nin, gufunc.nout, gufunc.signature, gufunc.types) == (2, 1, "(n,k),(k,m)->(n,m)", ["dd->d"])
    with pytest.raises(ValueError, match="mismatch in its core dimension"):
        gufunc(a, a)


def test_only_allocated_outputs_start_from_zero():
    gufunc = guvectorize("f8[:], f8[:], f8[:]", "(n),(n)->()")(inner)
    out = np.full(2, 100.0)
    assert gufunc(np.ones((2, 3)), np.ones(3), out) is out
    same(out, np.full(2, 103.0))
    del out
    same(gufunc(np.ones((2, 3)), np.ones(3)), np.full(2, 3.0))


@pytest.mark.parametrize("dtype", ["b1", "i2", "f4", "c8", "c16"])
def test_scalar_inputs(dtype):
    by = np.array([0, 3 + 2j] if dtype[0] == "c" else [0, 3]).astype(dtype)
    gufunc = guvectorize(f"c16[:], {dtype}, c16[:]", "(n),()->(n)")(shift)
    same(gufunc(np.ones((2, 3), complex), by), np.ones((2, 3), complex) + by[:, None])


def test_several_outputs_and_fixed_sizes():
    @guvectorize("f8[:], f8[:], i4[:]", "(n)->(2),()")
    def ends(row, pair, count):
        pair[0], pair[1] = row[0], row[-1]
        count[0] = row.shape[0]

    table = integers(3, 5)
    pairs, counts = ends(table)
    same(pairs, table[:, [0, -1]])
    same(counts, np.full(3, 5, "i4"))
    same(njit(lambda rows: ends(rows))(table)[0], pairs)


def test_without_signatures():
    gufunc = guvectorize("(n),()->(n)")(shift)
    same(gufunc(np.arange(3.0), 0.5, np.empty(3)), np.arange(3.0) + 0.5)
    same(gufunc(np.arange(3), 2**53 + 1, out=np.empty(3, int)), np.arange(3) + 2**53 + 1)
    assert gufunc.types == ["dd->d", "ll->l"]
    with pytest.raises(TypeError, match="dtype of `out`; pass the outputs"):
        gufunc(np.ones(3, int), 1)
    same(gufunc(np.ones(3), 1), np.full(3, 2.0))


@TARGETS
def test_writable_inputs(target):
    @guvectorize("f8[:], f8", "(n),()", writable_args=("row",), target=target)
    def increase(row, by):
        for i in range(row.shape[0]):
            row[i] += by

    for dtype in ("f8", "f4"):
        table = np.zeros((2, 3), dtype)
        increase(table, [1, 2])
        assert table.tolist() == [[1] * 3, [2] * 3]
    with pytest.raises(ValueError, match="read-only"):
        increase(np.broadcast_to(0.0, 3), 1)


def test_functions_as_arguments():
    def apply(function, x, out):
        for i in range(x.shape[0]):
            out[i] = function(x[i])

    values = np.arange(8.0).reshape(2, 4)[:, ::2]
    same(guvectorize("(),(n)->(n)")(apply)(math.sqrt, values, np.empty((2, 2))), np.sqrt(values))
    same(guvectorize("FunctionType(f8(f8)), f8[:], f8[:]", "(),(n)->(n)")(apply)(np.sqrt, values), np.sqrt(values))


@TARGETS
def test_an_exception_reaches_the_caller(target):
    @guvectorize("f8[:], i8, f8[:]", "(n),()->()", target=target)
    def pick(row, index, out):
        out[0] = row[index]

    indices = np.zeros(2000, int)
    indices[[700, 1900]] = 11, 12
    with pytest.raises(IndexError, match="11"):
        pick(np.ones(3), indices)
    assert pick(np.ones(3), 2) == 1


def test_only_real_floating_point_errors_warn():
    @guvectorize("f8[:], b1, f8[:]", "(n),()->(n)")
    def inverse(x, guard, out):
        for i in range(x.shape[0]):
            value = 1 / x[i]
            out[i] = 0.0 if guard and x[i] == 0 else value

    with np.errstate(all="raise"):
        inverse(np.arange(40.0), True)
        with pytest.raises(FloatingPointError, match="divide"):
            inverse(np.arange(40.0), False)


def test_calls_from_compiled_code():
    dot = guvectorize("f8[:], f8[:], f8[:]", "(n),(n)->()")(inner)
    lazy = guvectorize("(n),()->(n)")(shift)
    a, b = integers(4, 1, 5), integers(3, 5)
    calling = njit(lambda x, y: dot(x, y))
    same(calling(a, b.astype("i4")), dot(a, b))
    assert calling(b[0], b[1]) == dot(b[0], b[1])
    out = np.empty((3, 5))
    njit(lambda x, out: lazy(x, 2, out))(b, out)
    same(out, b + 2)
    with pytest.raises(ValueError, match="`y` has a mismatch in its core dimension n"):
        calling(a, b[:, 1:])
    with pytest.raises(ValueError, match="cannot be broadcast"):
        calling(b[:2], b)


@pytest.mark.parametrize(
    ("declared", "layout", "message"),
    [
        ("f8[:,:], f8[:], f8[:]", "(),(n)->()", r"`x` as float64\[:, :\], but the layout[\s\S]*`\(n,m\)`"),
        ("f8, f8[:], f8[:]", "(n),(n)->()", r"`x` as float64, but the layout[\s\S]*`float64\[:\]`"),
        ("f8[:], f8[:], i2", "(n),(n)->()", r"`int16\[:\]`.*`out\[0\] = ...`"),
        ("f8(f8[:], f8[:], f8[:])", "(n),(n)->()", "returns nothing"),
        ("f8[:], f8[:], f8[:]", "(n)->()", r"has 2 inputs and outputs, but the function takes 3"),
    ],
)
def test_a_layout_that_disagrees(declared, layout, message):
    with pytest.raises(TypingError, match=message):
        guvectorize([declared], layout)(inner)


@pytest.mark.parametrize("layout", ["n->n", "(n)(n)->()", "(n)->(0)", "(2n)->()", ""])
def test_a_layout_that_cannot_be_read(layout):
    with pytest.raises(ValueError, match="cannot read the layout"):
        guvectorize(layout)


def test_rebinding_an_output():
    def assigned(x, out):
        out = x[0]  # noqa: F841

    def added(x, out):
        out = out + x

    def in_place(x, out):
        out += x

    def through_a_view(x, out):
        out = out[::-1]
        out[0] = x[0]

    for kernel, layout, fix in [(assigned, "(n)->()", r"out\[0\]"), (added, "(n)->(n)", r"out\[:\]")]:
        with pytest.raises(TypingError, match=f"(?s)rebinds the name `out`.*{fix}"):
            guvectorize("f8[:], f8[:]", layout)(kernel)
    assert guvectorize("f8[:], f8[:]", "(n)->(n)")(in_place)([1.0, 2.0]).tolist() == [1, 2]
    assert guvectorize("f8[:], f8[:]", "(n)->(n)")(through_a_view)([1.0, 2.0]).tolist() == [0, 1]


def test_pickling():
    def double(x, out):
        out[0] = 2 * x

    sent = pickle.dumps(guvectorize("f8, f8[:]", "()->()")(double))
    reader = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([1, 2]).tolist())"
    assert subprocess.check_output([sys.executable, "-c", reader], input=sent).strip() == b"[2.0, 4.0]"


def test_out_may_be_none_in_compiled_code():
    shifted = guvectorize(["void(f8[:], f8, f8[:])"], "(n),()->(n)")(shift)
    values = np.arange(3.0)
    np.testing.assert_array_equal(njit(lambda a: shifted(a, 1.0, out=None))(values), shifted(values, 1.0))

"""Ufuncs and stencils under `DISABLE_JIT`, compared with the compiled ones."""

import pickle
import sys
import traceback

import numpy as np
import pytest

from oxjit import TypingError, config, guvectorize, njit, stencil, vectorize

TARGETS = pytest.mark.parametrize("target", ["cpu", "parallel"])


def interpreted(decorator, function):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "DISABLE_JIT", 1)
        return decorator(function)


def both(decorator, function):
    return interpreted(decorator, function), decorator(function)


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def lines_run(function, call):
    """Each counts from the `def`."""
    lines, earlier = [], sys.gettrace()

    def trace(frame, event, _):
        if frame.f_code is function.__code__ and event == "line":
            lines.append(frame.f_lineno - frame.f_code.co_firstlineno)
        return trace

    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(earlier)
    return lines


def distance(x, y):
    if x > y:
        return x - y
    return y - x


def running_sum(row, start, out, total):
    for i in range(len(row)):
        start += row[i]
        out[i] = start
    total[0] = start


@TARGETS
@pytest.mark.parametrize("signatures", [(), ["i8(i8, i8)"]])
def test_a_trace_function_sees_each_element_once(target, signatures):
    ufunc = interpreted(vectorize(signatures, target=target), distance)
    assert lines_run(distance, lambda: ufunc(np.array([5, 0, 7]), 3)) == [1, 2, 1, 3, 1, 2]
    assert lines_run(distance, lambda: ufunc.reduce(np.array([5, 1, 7]))) == [1, 2, 1, 3]
    gufunc = interpreted(guvectorize("(n),()->(n),()", target=target), running_sum)
    assert lines_run(running_sum, lambda: gufunc(np.ones((2, 1)), 0.0)) == [1, 2, 3, 1, 4] * 2


@pytest.mark.parametrize("signatures", [(), ["u1(u1, u1)", "i4(i4, i4)", "f8(f8, f8)"]])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_calls_and_methods(signatures, dtype):
    a = np.random.default_rng(0).integers(0, 250, (3, 4)).astype(dtype)

    def uses(ufunc):
        out, places = np.full(a.shape, -1.0), a[0].copy()
        assert ufunc(a, a[0], out=out, where=a > 99) is out
        ufunc.at(places, [0, 0, 2], a[1, :3])
        folds = [ufunc.reduce(a, 1), ufunc.accumulate(a), ufunc.reduceat(a[0], [0, 2]), ufunc.outer(a[0], a[1])]
        return ufunc(a, a[:, :1]), ufunc(a[0, 0], a[0, 1]), out, places, *folds

    for got, want in zip(*map(uses, both(vectorize(signatures), lambda x, y: x + y)), strict=True):
        same(got, want)


@pytest.mark.filterwarnings("error")
def test_narrow_integers_widen():
    def total(row, out):
        for each in row:
            out[0] += each + each

    pixels = np.array([200, 250, 130, 255], np.uint8)
    for decorator, function in [
        (vectorize, lambda x: (np.uint64(2**63 + 1) ^ x) * x),
        (vectorize, lambda x: (x << 8) - 300 * x),
        (guvectorize("u1[:], i2[:]", "(n)->()"), total),
        (stencil, lambda a: 0.5 * (a[-1] + a[1])),
    ]:
        ours, compiled = both(decorator, function)
        with np.errstate(over="ignore"):
            same(ours(pixels), compiled(pixels))


def test_a_breakpoint_or_a_print_changes_no_dtype(monkeypatch):
    def halve(x):
        breakpoint()
        print(x, flush=True)
        return x // 2 if x < 9 else 0.5

    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals["x"]))
    same(interpreted(vectorize, halve)(np.array([4, 6])), np.array([2.0, 3.0]))
    assert stops == [4, 6]


def test_a_kernel_that_cannot_be_compiled_has_the_dtype_of_its_results():
    def mean(x, y):
        sys._getframe()
        return (x + y) / 2 if x != y else x

    ufunc, a = interpreted(vectorize, mean), np.array([1, 2, 5], np.uint8)
    same(ufunc(a, a), a)
    same(ufunc(a, 1), np.array([1, 1.5, 3]))
    same(ufunc(a, 1, out=np.zeros(3, np.float32), where=a > 1), np.array([0, 1.5, 3], np.float32))
    same(ufunc.accumulate(a), np.array([1, 1.5, 3.25]))
    same(ufunc.outer(a[:1], a), np.array([[1, 1.5, 3]]))
    assert (ufunc.reduce(a), ufunc(1, 2)) == (3.25, 1.5)
    ufunc.at(a, [2, 2], 1)
    assert a.tolist() == [1, 2, 2]


def test_functions_records_and_times_as_operands():
    def later(event, step):
        return event.time + step

    events, step = np.array([(5,), (9,)], [("time", "M8[s]")]), np.timedelta64(2, "s")
    ours, compiled = both(vectorize, later)
    same(ours(events, step), compiled(events, step))
    assert lines_run(later, lambda: ours(events, step)) == [1, 1]
    apply = interpreted(vectorize, lambda f, x: f(x, 2))
    assert lines_run(distance, lambda: same(apply(distance, np.arange(3, 5)), np.array([1, 2]))) == [1, 2, 1, 2]


def test_it_is_still_a_ufunc():
    ufunc = interpreted(vectorize(["f4(f4, f4)", "f8(f8, f8)"], identity=0), distance)
    assert (ufunc.types, ufunc.reduce(np.ones(0)), ufunc.ufunc(1, 4)) == (["ff->f", "dd->d"], 0, 3)
    assert lines_run(distance, lambda: pickle.loads(pickle.dumps(ufunc))(1, 4)) == [1, 3]
    assert "return x - y" in str(ufunc.explain(1.0, 2.0))
    with pytest.raises(TypeError, match="not supported for the input types"):
        ufunc(1j, 1)
    with pytest.raises(TypingError, match="must return one element"):
        interpreted(vectorize("f8(f8)"), lambda x: None)(1.0)


@TARGETS
def test_a_gufuncs_layout(target):
    table = np.arange(24, dtype=np.int32).reshape(2, 3, 4)

    def uses(gufunc):
        given = np.zeros((2, 3, 4), np.float32), np.zeros((2, 3))
        gufunc(table, 1, out=given)
        return *gufunc(table, [1, 2, 3]), *gufunc(table[0, 0], 0.5), *gufunc(table, 0, axes=[0, (), 0, ()]), *given

    decorator = guvectorize(["i4[:], i4, i4[:], i8[:]", "f8[:], f8, f8[:], f8[:]"], "(n),()->(n),()", target=target)
    for got, want in zip(*map(uses, both(decorator, running_sum)), strict=True):
        same(got, want)


def test_a_gufunc_stores_to_an_input_that_is_cast():
    def clear(row, out):
        out[0], row[0] = row[0], 0

    rows = np.ones((2, 2), np.float32)
    same(interpreted(guvectorize("f8[:], f8[:]", "(n)->()"), clear)(rows), np.ones(2))
    assert rows.tolist() == [[0, 1], [0, 1]]


def test_a_traceback_has_the_kernels_frame_and_its_variables():
    def fussy(x, y, out=None):
        raise KeyError("no")

    ufunc = interpreted(vectorize("f8(f8, f8, f8)"), fussy)
    gufunc = interpreted(guvectorize("f8, f8, f8[:]", "(),()->()"), fussy)
    for call in (lambda: ufunc(7, 1, 1), lambda: gufunc(7, 1), lambda: gufunc.reduce(np.array([7.0, 1]))):
        with pytest.raises(KeyError) as error:
            call()
        *_, (frame, _) = traceback.walk_tb(error.tb)
        assert (frame.f_code, frame.f_locals["x"]) == (fussy.__code__, 7)


def edge(a, weights):
    if a[0, 0] < 0:
        return a[2, 0]
    return weights[0] * a[0, -1] + weights[1] * a[-1, 1]


@pytest.mark.parametrize("options", [{}, {"cval": 9}, {"neighborhood": ((-1, 2), (-2, 1))}])
def test_a_stencil(options):
    image, weights = np.arange(30).reshape(5, 6), np.array([0.5, 2])
    ours, compiled = both(stencil(standard_indexing=("weights",), **options), edge)
    same(ours(image, weights), compiled(image, weights))
    same(ours(image, weights, out=np.ones((6, 7))), compiled(image, weights, out=np.ones((6, 7))))
    assert lines_run(edge, lambda: ours(image[:4, :4], weights)) == [1, 3] * (1 if "neighborhood" in options else 2)


def test_a_stencil_that_cannot_be_compiled_finds_its_reach_as_it_runs():
    def median(a):
        sys._getframe()
        return sorted([a[-1], a[0], a[2]])[1]

    same(interpreted(stencil, median)(np.array([9, 1, 7, 3, 5, 4])), np.array([0, 3, 5, 4, 0, 0]))


def test_a_stencil_that_an_njit_function_makes(monkeypatch):
    def differences(x):
        return stencil(lambda a: a[0:2].sum() - a[0], neighborhood=((-1, 0),), index_offsets=(-1,))(x)

    want = njit(differences)(np.arange(5.0) ** 2)
    monkeypatch.setattr(config, "DISABLE_JIT", 1)
    same(njit(differences)(np.arange(5.0) ** 2), want)


def test_a_stencils_mistakes():
    with pytest.raises(IndexError, match=r"index 2 is outside the stencil's neighborhood of \(-1, 1\)"):
        interpreted(stencil(neighborhood=((-1, 1),)), lambda a: a[2])(np.ones(5))
    with pytest.raises(TypingError, match="reach is not known"):
        interpreted(stencil, lambda a, k: a[k])(np.ones(5), 1)
    with pytest.raises(ValueError, match="smaller than the first"):
        interpreted(stencil, lambda a, b: a[0] + b[0])(np.ones(5), np.ones(4))

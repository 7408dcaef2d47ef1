"""`stencil`, compared with the same arithmetic on NumPy's slices."""

import pickle

import numpy as np
import pytest

import oxjit
from oracle import assert_same
from oxjit import TypingError, njit, stencil
from samples import layouts, sample

V, M = sample(9), sample((6, 7))
FAR = 2


@stencil
def blur(a):
    return 0.25 * (a[0, 1] + a[1, 0] + a[0, -1] + a[-1, 0])


def blurred(a, border=0.0):
    out = np.full(a.shape, border)
    out[1:-1, 1:-1] = 0.25 * (a[1:-1, 2:] + a[2:, 1:-1] + a[1:-1, :-2] + a[:-2, 1:-1])
    return out


@pytest.mark.parametrize("a", [*layouts(M), M[:2], M[:1], M[:0], sample((4, 4), "i4")])
def test_the_border_is_zero(a):
    assert_same(blur(a), blurred(a))


@pytest.mark.parametrize("parallel", [False, True])
def test_compiled_code_calls_it(parallel):
    twice, big = njit(parallel=parallel)(lambda a: blur(blur(a)) + 1), sample((300, 200))
    assert_same(twice(big), blurred(blurred(big)) + 1)
    assert (twice._plan(big).parallel_loops > 0) == parallel


def test_the_loop_is_vectorised_and_unchecked():
    into = njit(lambda a, out: blur(a, out=out))
    plan = into._plan(M, M.copy())
    # An `out` that overlaps has a loop of its own, and a copy that is filled and stored back.
    assert (plan.vector_loops, plan.allocations, plan.checks) == (1 + 3, 1, 0)


def test_out_keeps_its_border_unless_there_is_a_cval():
    out = np.full(M.shape, 9.0)
    assert blur(M, out=out) is out
    assert_same(out, blurred(M, 9.0))
    assert_same(stencil(cval=np.nan)(blur.py_func)(M, out=out), blurred(M, np.nan))
    assert_same(stencil("constant", cval=2)(blur.py_func)(M), blurred(M, 2.0))


def test_the_reach_is_found_in_branches_helpers_and_arithmetic():
    def ahead(a):
        return a[FAR + 1]

    kernel = stencil(lambda a: ahead(a) if a[0] > 0 else a[-FAR])
    assert_same(kernel(V), np.pad(np.where(V[2:-3] > 0, V[5:], V[:-5]), (2, 3)))


def test_the_result_has_the_kernels_type():
    assert_same(stencil(lambda a: a[1] > a[0])(V), np.append(V[1:] > V[:-1], False))


def test_a_neighborhood_allows_loops_and_slices():
    @stencil(neighborhood=((-2, 0),))
    def moving_sum(a):
        total = 0.0
        for k in range(-2, 1):
            total += a[k]
        return total

    assert_same(moving_sum(V), np.pad(V[:-2] + V[1:-1] + V[2:], (2, 0)))
    highest = stencil(lambda a: a[-1:2, -1:2].max(), neighborhood=[(-1, 1), (-1, 1)])
    assert_same(highest(M), np.pad(np.lib.stride_tricks.sliding_window_view(M, (3, 3)).max((2, 3)), 1))


def test_other_arguments():
    @stencil(standard_indexing=("weights",))
    def mixed(a, b, weights, scale=1.0):
        return scale * (a[-1] * weights[0] + b[1] * weights[-1]) + len(a)

    longer, want = sample(12, seed=1), lambda scale: np.pad(scale * (V[:-2] * 2 + longer[2:9] * 5) + 9, 1)
    assert_same(mixed(V, longer, np.array([2, 3, 5])), want(1))
    assert_same(mixed(V, longer, scale=3.0, weights=np.array([2, 3, 5])), want(3))


def test_one_is_made_inside_compiled_code():
    @njit
    def inner(a, width):
        first = oxjit.stencil(lambda a: a[1] - a[0])(a)
        return first, stencil(lambda a: a[-width] + a[width], neighborhood=((-width, width),), cval=1)(a)

    assert_same(inner(V, 2), (np.append(np.diff(V), 0), np.pad(V[:-4] + V[4:], 2, constant_values=1)))


def test_it_pickles():
    assert_same(pickle.loads(pickle.dumps(stencil(blur.py_func, cval=1)))(M), blurred(M, 1.0))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: stencil("wrap"), TypingError, "'constant'"),
        (lambda: stencil(border=1), TypingError, "no option `border`"),
        (lambda: stencil(lambda a: a[0], neighborhood=(-1, 1)), TypingError, "for each axis"),
        (lambda: stencil(lambda a: a[0], standard_indexing=("w",)), TypingError, "'w'"),
        (lambda: stencil(lambda a, k: a[k])(V, 1), TypingError, "neighborhood="),
        (lambda: stencil(lambda a: a[0], neighborhood=((0, 0), (0, 0)))(V), TypingError, "2 dimensions"),
        (lambda: blur(V), TypingError, "indices"),
        (lambda: blur(1.0), TypingError, "must be an array"),
        (lambda: stencil(lambda a, b: a[0, 0] * b[0])(M, V), TypingError, "standard_indexing"),
        (lambda: stencil(lambda a, b: a[0] + b[0])(V, V[:3]), ValueError, r"\(3,\)"),
        (lambda: blur(M, out=M[:2].copy()), ValueError, r"\(2, 7\)"),
        (lambda: stencil(lambda a: a[3], neighborhood=((0, 1),))(V), IndexError, "index 3 is outside"),
        (lambda: stencil(lambda a: 1 / a[0])(np.zeros(3)), ZeroDivisionError, "zero"),
    ],
)
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_recompiling_reads_captured_variables_afresh():
    scale = 2.0
    scaled = stencil(lambda a: a[0] * scale, standard_indexing=None)
    assert scaled(np.ones(1)) == 2
    scale = 3.0
    scaled.recompile()
    assert scaled(np.ones(1)) == 3


def test_the_neighborhood_can_be_assigned():
    ahead = stencil(lambda a: a[1])
    ahead.neighborhood = ((-1, 1),)
    assert ahead(np.arange(1, 5)).tolist() == [0, 3, 4, 0]

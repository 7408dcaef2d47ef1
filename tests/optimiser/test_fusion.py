"""Lost fusion, vectorisation or check hoisting still gives right answers. These counts catch it without a stopwatch."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from oracle import agrees
from oxjit import _native, njit, prange, vectorize
from samples import sample

A, B = sample(131), sample(131, seed=1)
M, ROW = sample((37, 41)), sample(41, seed=1)
IMAGE = sample((37, 41), np.uint8) * 25
ORDER = np.random.default_rng(0).permutation(131)


def plan(function, *args, **options):
    """The counts for these arguments, once the result has been compared with NumPy's."""
    compiled = njit(**options)(function)
    assert agrees(function, *args, compiled=compiled)
    return compiled._plan(*args)


def named_temporaries(a, b):
    difference = a - b
    squares = difference * difference
    return squares.sum()


def squared(a):
    return a * a


def in_place(a, b):
    a += 2 * b + 1


def into_a_slice(a, b):
    out = np.zeros_like(a)
    out[1:-1] = 0.5 * (a[:-2] + b[2:])
    return out


@vectorize
def logistic(x):
    return 1 / (1 + math.exp(-x))


# The function and its arguments, then its loops and its allocations.
FUSED = {
    "a count": (lambda image: (image > 200).sum(), (IMAGE,), 1, 0),
    "a chain of operators": (lambda a, b: 2 * a + b * b - a / 3, (A, B), 1, 1),
    "elementary functions": (lambda a, b: np.exp(-a * a) * np.sin(b), (A, B), 1, 1),
    "a distance": (lambda a, b: np.sqrt(((a - b) ** 2).sum()), (A, B), 1, 0),
    "named temporaries": (named_temporaries, (A, B), 1, 0),
    "through a call": (lambda a: squared(a + 1).sum(), (A,), 1, 0),
    "through a ufunc": (lambda a: logistic(a + 1).sum(), (A,), 1, 0),
    "min and max": (lambda a: (a.min(), a.max()), (A,), 1, 0),
    "a mean": (lambda a: np.abs(a).mean(), (A,), 1, 0),
    "where": (lambda a, b: np.where(a > b, a, 0.5 * b), (A, B), 1, 1),
    "a cast": (lambda image: (image / 255).astype(np.float32), (IMAGE,), 1, 1),
    "arange": (lambda a: (np.arange(a.size) * a).sum(), (A,), 1, 0),
    "shifted views": (lambda a: (a[1:] - a[:-1]).max(), (A,), 1, 0),
    "a broadcast row": (lambda m, row: m * row + 1, (M, ROW), 1, 1),
    "a stretch": (lambda m: (m - m.min()) / (m.max() - m.min()), (M,), 2, 1),
    "a variance": (lambda a: ((a - a.mean()) ** 2).mean(), (A,), 2, 0),
    "sums of rows": (lambda m: (m * m).sum(axis=1), (M,), 2, 1),
}


@pytest.mark.parametrize("name", FUSED)
def test_an_expression_fuses_and_vectorises(name):
    function, args, loops, allocations = FUSED[name]
    counts = plan(function, *args)
    assert (counts.loops, counts.allocations, counts.checks) == (loops, allocations, 0)
    assert counts.vector_loops >= 1


def allocations_made(compiled, *args):
    compiled(*args)
    before = _native.statistics()[0]
    compiled(*args)
    return _native.statistics()[0] - before


def test_a_store_takes_a_buffer_only_when_its_operands_overlap():
    compiled, memory = njit(in_place), sample(2001)
    assert allocations_made(compiled, memory[:1000], memory[1000:-1]) == 0
    assert allocations_made(compiled, memory[1:], memory[:-1]) == 1
    assert allocations_made(njit(into_a_slice), memory, memory) == 1


def test_small_arrays_of_constant_extent_are_not_on_the_heap():
    def path_length(points):
        total = 0.0
        for i in range(1, len(points)):
            step = np.zeros(3)
            for axis in range(3):
                step[axis] = points[i, axis] - points[i - 1, axis]
            total += np.sqrt((step * np.array([1.0, 1.0, 2.0])).sum() ** 2)
        return total

    assert agrees(path_length, M)
    assert allocations_made(njit(path_length), M) == 0


def test_small_temporaries_take_no_allocation_on_each_iteration():
    def energy(p):
        total = 0.0
        for i in range(len(p)):
            for j in range(i):
                d = p[j] - p[i]
                total += d @ d + np.linalg.norm(d) + np.cross(d, p[i])[j % 3] + np.array([d[0], d[1]])[j % 2]
        return total

    compiled = njit(energy)
    assert agrees(energy, sample((5, 3)), compiled=compiled)
    assert allocations_made(compiled, sample((40, 3))) == allocations_made(compiled, sample((2, 3)))


def test_a_temporary_is_computed_before_its_operand_changes():
    def overwritten(a):
        doubled = a * 2
        a[:] = 0
        return doubled.sum()

    assert plan(overwritten, A).loops >= 2


def scaled(a, b):
    for i in range(a.size):
        a[i] = 2 * b[i] + 1


def smoothed(a, b):
    for i in range(1, a.size - 1):
        a[i] = b[i - 1] + b[i] + b[i + 1]


def with_a_branch(a, b):
    for i in range(a.size):
        a[i] = math.exp(b[i]) if b[i] < 0 else math.log(1 + b[i])


def with_a_division_that_may_raise(a, b):
    for i in range(a.size):
        a[i] /= b[i]


def with_zip(a, b):
    count = 0
    for x, y in zip(a, b):  # noqa: B905
        count += x > y
    return count


@pytest.mark.parametrize("function", [scaled, smoothed, with_a_branch, with_a_division_that_may_raise, with_zip])
def test_a_counted_loop_vectorises_with_no_check_inside(function):
    counts = plan(function, A, B)
    assert (counts.loops, counts.vector_loops, counts.checks, counts.allocations) == (1, 1, 0, 0)


def test_nested_loops_vectorise_with_no_check_inside():
    def bright(image):
        count = 0
        for y in range(image.shape[0]):
            for x in range(image.shape[1]):
                if image[y][x] > 200:
                    count += 1
        return count

    counts = plan(bright, IMAGE)
    assert (counts.loops, counts.vector_loops, counts.checks) == (2, 1, 0)


def test_only_an_index_read_from_memory_is_checked_on_each_iteration():
    def gathered(a, order):
        total = 0.0
        for i in range(order.size):
            total += a[order[i]] * a[i]
        return total

    assert plan(gathered, A, ORDER).checks == 1
    assert plan(gathered, A, ORDER, boundscheck=False).checks == 0


def test_a_float_sum_in_a_loop_is_regrouped_only_under_fastmath():
    def total(a):
        result = 0.0
        for x in a:
            result += x
        return result

    assert [plan(total, A, fastmath=fastmath).vector_loops for fastmath in (False, True)] == [0, 1]


def test_threads_are_used_only_under_parallel():
    def both(a):
        out = np.empty_like(a)
        for i in prange(a.size):
            out[i] = a[i] + 1
        return (out * a).sum()

    assert [plan(both, A, parallel=parallel).parallel_loops for parallel in (False, True)] == [0, 2]


def capped_by_an_element(a, at, margin):
    for j in range(len(a)):
        if a[j] > a[at] + margin:
            a[j] = a[at] - 1
    return a


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("margin", [0, -1])
def test_a_conditional_store_may_sweep_over_an_element_that_every_pass_reads(dtype, margin):
    """With a negative margin the element itself changes, and the later iterations must see that."""
    compiled, a = njit(capped_by_an_element), (A * 10).astype(dtype)
    for at in range(len(a)):
        assert agrees(capped_by_an_element, a, at, margin, compiled=compiled)


def test_the_last_vector_step_may_overlap_the_one_before():
    @njit
    def smoothed(a, limit):
        out = np.zeros(len(a))
        for i in range(1, len(a) - 1):
            if a[i] > limit:
                break
            x = a[i - 1] * 0.25 + a[i] * 0.5 + a[i + 1] * 0.25
            out[i] = ((((x * 0.5 + 1) * x + 2) * x + 3) * x + 4) / (1 + x * x)
        return out

    for size in range(70):
        a = np.linspace(0, 1, size)
        for limit in (0.9, 2.0):
            np.testing.assert_array_equal(smoothed(a, limit), smoothed.py_func(a, limit))
    assert smoothed._plan(a, 2.0).vector_loops == 1


def test_the_last_vector_step_updates_nothing_twice():
    @njit
    def updated(x):
        out = x.copy()
        for i in range(len(x)):
            y = out[i]
            out[i] = (((((y * 0.5 + 1) * y + 2) * y + 3) * y + 4) * y + 5) * y / (1 + y * y)
        return out

    for size in range(70):
        x = np.linspace(0, 1, size)
        np.testing.assert_array_equal(updated(x), updated.py_func(x))


@pytest.mark.parametrize("strides", [(0, 8), (8, 8), (16, 8), (8, 24), (32, 8), (-32, 8)])
def test_an_update_in_place_reads_a_view_that_overlaps_itself_as_it_was(strides):
    def increment(a):
        a += 1

    got, want = np.arange(24.0), np.arange(24.0)
    njit(increment)(as_strided(got[8:], (3, 3), strides))
    increment(as_strided(want[8:], (3, 3), strides))
    assert got.tolist() == want.tolist()

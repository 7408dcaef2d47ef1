"""`vectorize` and `guvectorize` with `target="cuda"`, and `cuda.reduce`."""

import math
import pickle

import numpy as np
import pytest
from foreign import WithInterface
from numpy.testing import assert_allclose, assert_array_equal

from oxjit import cuda, guvectorize, njit, vectorize
from oxjit.errors import NumbaWarning, TypingError

GRID = np.arange(24.0).reshape(2, 3, 4)


@vectorize(["int32(int32, int32)", "float32(float32, float32)", "float64(float64, float64)"], target="cuda")
def add(a, b):
    return a + b


@guvectorize(["float32[:], float32[:], float32[:]", "float64[:], float64[:], float64[:]"], "(n),(n)->()", target="cuda")
def inner(x, y, out):
    for i in range(x.size):
        out[0] += x[i] * y[i]


def same(got, want):
    assert type(got) is type(want)
    assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    "a, b",
    [
        (np.arange(2500, dtype=np.float32), np.ones(2500, np.float32)),
        (GRID, GRID[0, :, :1]),
        (GRID.T, GRID[::-1].T),
        (GRID.astype(np.float32), 0.1),
        (GRID.astype(np.int32), GRID),
        (np.array(1.5), np.float64(2)),
        (np.empty((0, 3)), [1.0, 2, 3]),
    ],
)
def test_broadcasting_and_loops_are_numpys(a, b):
    same(add(a, b), np.add(a, b))
    on_device = add(cuda.to_device(a), b)
    same(on_device.copy_to_host(), np.asarray(np.add(a, b)))


def test_outputs_and_streams():
    stream, host, device = cuda.stream(), np.zeros((2, 3, 8), np.float32)[..., ::2], cuda.device_array_like(GRID)
    assert add(cuda.to_device(GRID), 1, out=host) is host
    assert add(GRID, WithInterface(cuda.to_device(GRID)), device, stream=stream) is device
    same(host, np.float32(GRID + 1))
    same(device.copy_to_host(stream=stream), 2 * GRID)


@pytest.mark.parametrize("place", [np.array, cuda.to_device])
def test_an_output_may_overlap_an_input(place):
    values = place(np.arange(2000.0))
    add(values, values, out=values)
    add(values[:-1], 1.0, out=values[1:])
    assert_array_equal(np.asarray(values), [0, *range(1, 3998, 2)])


def test_lazy_loops_and_function_arguments():
    @vectorize(target="cuda")
    def twice(x, function):
        return function(function(x))

    same(twice(np.float32([16, 81]), math.sqrt), np.float32([2, 3]))
    same(twice(np.arange(3), njit(lambda x: x > 0)), np.array([False, True, True]))
    assert twice.types == ["f->f", "l->?"]
    same(pickle.loads(pickle.dumps(twice))(-2.5, abs), np.float64(2.5))


def test_kernels_and_other_ufuncs_call_a_ufunc():
    @vectorize("float64(float64)", target="cuda")
    def double(x):
        return add(x, x)

    @cuda.jit
    def kernel(values):
        values[0] = double(values[0])

    values = double(np.ones(1))
    kernel[1, 1](values)
    assert values[0] == 4


def test_mistakes_in_a_ufuncs_call():
    with pytest.raises(TypeError, match="no loop for .*complex128"):
        add(GRID + 1j, GRID)
    with pytest.raises(ValueError, match="broadcast"):
        add(GRID, np.ones(3))
    with pytest.raises(ValueError, match=r"shape \(2, 3, 4\), not \(4,\)"):
        add(GRID, GRID, out=np.ones(4))
    with pytest.raises(TypeError, match="float64, which an output of int32"):
        add(GRID, GRID, out=GRID.astype(np.int32))
    with pytest.raises(NotImplementedError, match="target='cuda'"):
        add.accumulate(np.ones(3))
    with pytest.raises(TypingError, match="guvectorize"):
        vectorize(target="cuda")(lambda x: x[0])(GRID)


@pytest.mark.parametrize("x, y", [(GRID, GRID[0, 0]), (GRID[:, None], GRID[::-1]), (GRID[0, 0], np.arange(4))])
def test_core_dimensions_broadcast(x, y):
    same(inner(x, y), (x * y).sum(-1))
    same(inner(cuda.to_device(x), cuda.to_device(y)).copy_to_host(), np.asarray((x * y).sum(-1)))


def test_several_outputs_scalars_and_fixed_sizes():
    @guvectorize("f8[:, :], f4, f8[:], f8[:], i8[:]", "(n,m),(),()->(m),(2)", target="cuda")
    def describe(matrix, scale, offset, sums, shape):
        for column in range(matrix.shape[1]):
            sums[column] = matrix[:, column].sum() * scale + offset[0]
        shape[:] = matrix.shape

    sums, shape = describe(GRID, np.float32([2, 3]), 1)
    same(sums, GRID.sum(1) * [[2], [3]] + 1)
    same(shape, np.array([[3, 4]] * 2))
    narrow = np.zeros((2, 4), np.float32)
    describe(GRID, 2, 0, narrow, shape)
    same(narrow, np.float32(2 * GRID.sum(1)))


def test_a_lazy_gufunc_with_a_function_and_a_writable_input():
    @guvectorize("(n),()->()", target="cuda", writable_args=("row",))
    def apply(row, function, total):
        for i in range(row.size):
            row[i] = function(row[i])
        total[0] = row.sum()

    rows, totals = GRID[0] ** 2, np.zeros(3)
    apply(rows, math.sqrt, totals)
    same(rows, GRID[0])
    same(totals, GRID[0].sum(1))


def test_mistakes_in_a_gufuncs_call():
    with pytest.raises(ValueError, match="core dimension n"):
        inner(GRID, np.ones(3))
    with pytest.raises(ValueError, match="1 core dimensions"):
        inner(GRID, 1.0)

    @guvectorize("f8[:], f8[:]", "(n)->()", target="cuda")
    def past_the_end(x, out):
        out[0] = x[x.size]

    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        past_the_end(GRID)


@pytest.mark.parametrize("size", [1, 255, 257, 3000])
def test_reductions(size):
    values = np.random.default_rng(size).integers(-99, -1, size).astype(np.int32)
    same(add.reduce(values), values.sum(dtype=np.int32))
    same(LARGEST(cuda.to_device(values), init=-1000), values.max())


LARGEST = cuda.reduce(lambda a, b: max(a, b))


def test_a_reductions_options():
    total, stream, result = cuda.reduce(lambda a, b: a + b), cuda.stream(), cuda.device_array(1)
    values = np.linspace(0, 1, 700)
    assert total(values, 600, result, init=5, stream=stream) is None
    assert_allclose(result.copy_to_host(stream=stream), 5 + values[:600].sum())
    assert total(values[:0], init=3) == 3
    with pytest.raises(TypeError, match="one dimension"):
        total(GRID)
    with pytest.raises(ValueError, match="800 elements"):
        total(values, size=800)


def test_a_loop_is_not_reused_for_other_types():
    single = np.ones(2, np.float32)
    assert [add(single, other).dtype for other in (1.0, np.float64(1), 1, np.int64(1))] == ["f4", "f8", "f4", "f8"]
    with pytest.raises(TypeError, match="cannot store"):
        add(single, single, out=np.ones(2, ">f4"))


def test_the_other_methods_are_refused():
    with pytest.raises(NotImplementedError, match="nor its methods"):
        vectorize(target="cuda")(lambda x, y: x + y).accumulate(np.ones(3))


def test_a_function_of_whole_arrays_given_an_element_warns():
    with pytest.warns(NumbaWarning, match="`mean` is meant for a whole array, but `x` is one element"):
        vectorize(["f8(f8)"], target="cuda")(lambda x: x - np.mean(x))


def test_a_rebound_variable_is_reported_for_the_ufunc():
    gain = 2.0

    @vectorize(target="cuda")
    def amplify(x):
        return gain * x

    amplify(np.ones(1))
    gain = 3.0
    with pytest.warns(NumbaWarning, match="`gain` has changed since `amplify` was compiled"):
        amplify(np.ones(1))

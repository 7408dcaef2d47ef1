"""Small things that programs written for numba-cuda rely on."""

import math
import pickle

import numpy as np
import pytest

import oxjit
from oxjit import cuda


@cuda.jit
def number(out):
    out[cuda.grid(1)] = cuda.grid(1)


def test_a_configured_kernel_pickles():
    out = np.zeros(6, cuda.int64.name)
    pickle.loads(pickle.dumps(number[2, 3]))(out)
    assert out.tolist() == list(range(6))
    with pytest.raises(TypeError, match="stream"):
        pickle.dumps(number[2, 3, cuda.stream()])


def test_types_and_decorators_are_also_in_cuda():
    assert (cuda.float32, cuda.void, cuda.vectorize) == (oxjit.float32, oxjit.void, oxjit.vectorize)


def test_a_handle_is_an_integer_too():
    stream = cuda.stream()
    assert int(stream.handle) == stream.handle.value == int(stream)
    assert int(cuda.default_stream().handle) == 0


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("index", [np.s_[::2, ::2], np.s_[::-1], np.s_[1:, :1], np.s_[:, ::-2]])
def test_an_array_like_a_view_has_numpys_order(order, index):
    made = cuda.device_array_like(cuda.device_array((4, 6), order=order)[index])
    expected = np.empty_like(np.empty((4, 6), order=order)[index])
    assert (made.is_c_contiguous(), made.is_f_contiguous()) == (
        expected.flags.c_contiguous,
        expected.flags.f_contiguous,
    )


def test_a_match_of_all_gives_the_lanes_that_exist():
    @cuda.jit
    def agreeing(out):
        out[cuda.threadIdx.x] = cuda.match_all_sync(0xFFFFFFFF, 1)[0]

    out = np.zeros(4, np.int64)
    agreeing[1, 4](out)
    assert out.tolist() == [0b1111] * 4


def test_approximate_functions_are_near():
    @cuda.jit(fastmath=True)
    def functions(x, out):
        i = cuda.grid(1)
        out[i] = math.sin(x[i]), math.cos(x[i]), math.exp(x[i]), math.log(x[i]), math.log10(x[i]), math.log2(x[i])

    x, out = np.linspace(0.1, 3, 32, dtype=np.float32), np.zeros((32, 6), np.float32)
    functions[1, 32](x, out)
    expected = np.transpose([function(x) for function in (np.sin, np.cos, np.exp, np.log, np.log10, np.log2)])
    np.testing.assert_allclose(out, expected, rtol=1e-5, atol=1e-6)


def test_a_local_array_of_records():
    hit = np.dtype([("index", "i4"), ("distance", "f8")], align=True)

    @cuda.jit
    def nearest(out):
        hits = cuda.local.array(3, hit)
        for k in range(len(out)):
            hits[k]["index"], hits[k].distance = k, 0.5 * k
        for k in range(len(out)):
            out[k] = hits[2 - k].index + hits[2 - k]["distance"]

    out = np.zeros(3)
    nearest[1, 1](out)
    assert out.tolist() == [3, 1.5, 0]


def test_a_gufunc_narrows_a_number_that_fits():
    @cuda.guvectorize(["void(int32[:], int32, int32[:])"], "(n),()->(n)", target="cuda")
    def shift(row, offset, out):
        for i in range(len(row)):
            out[i] = row[i] + offset

    row = np.array([1, 2], np.int32)
    assert shift(row, np.int64(10)).tolist() == [11, 12]
    with pytest.raises(OverflowError):
        shift(row, np.int64(2**40))
    with pytest.raises(TypeError, match="no loop"):
        shift(row, np.float64(0.5))


def test_a_product_less_itself_is_zero():
    @cuda.jit
    def cancel(x, out):
        i = cuda.grid(1)
        out[i] = x[i] * x[i] - x[i] * x[i]

    out = np.ones(32)
    cancel[1, 32](np.linspace(0.1, 7, 32), out)
    assert not out.any()

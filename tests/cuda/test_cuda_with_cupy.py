"""Exchanging arrays with CuPy, on a GPU."""

import cupy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oxjit import cuda, vectorize

# Large enough that a missing wait would be seen.
SIZE = 1 << 24


@cuda.jit
def increment(values):
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        values[i] += 1


@pytest.mark.parametrize("theirs", [lambda: cupy.cuda.Stream.null, lambda: cupy.cuda.Stream(non_blocking=True)])
@pytest.mark.parametrize("ours", [cuda.default_stream, cuda.stream])
def test_a_kernel_runs_between_cupys_operations(theirs, ours):
    with theirs():
        values = cupy.arange(SIZE) * 2
        increment[64, 256, ours()](values[::-1])
        assert int(values.sum()) == SIZE**2


@pytest.mark.parametrize("take", [cupy.asarray, cupy.from_dlpack])
def test_cupy_views_our_array_after_our_work(take):
    stream = cuda.stream()
    array = cuda.to_device(np.zeros(SIZE, np.int32), stream)
    increment[64, 256, stream](array)
    with cupy.cuda.Stream(non_blocking=True):
        view = take(array)
        assert view.data.ptr == array.device_ctypes_pointer.value
        del array
        assert int(view.sum()) == SIZE


def test_we_view_cupys_array_and_give_it_to_a_ufunc():
    values = cupy.arange(12.0).reshape(3, 4).T
    for view in (cuda.as_cuda_array(values), cuda.from_dlpack(values)):
        assert (view.device_ctypes_pointer.value, view.strides) == (values.data.ptr, values.strides)
    assert_array_equal(vectorize(target="cuda")(lambda x: -x)(values).copy_to_host(), -values.get())

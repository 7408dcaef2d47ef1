"""Exchanging arrays with PyTorch, on a GPU."""

import numpy as np
import pytest
import torch

from oxjit import cuda

# Large enough that a missing wait would be seen.
SIZE = 1 << 24


@cuda.jit
def increment(values):
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        values[i] += 1


@pytest.mark.parametrize("theirs", [torch.cuda.default_stream, torch.cuda.Stream])
def test_a_kernel_runs_between_torchs_operations_on_its_stream(theirs):
    with torch.cuda.stream(theirs()):
        values = torch.arange(SIZE, device="cuda") * 2
        increment[64, 256, cuda.external_stream(torch.cuda.current_stream().cuda_stream)](values)
        assert values.sum().item() == SIZE**2


def test_our_stream_waits_for_torchs():
    with torch.cuda.stream(torch.cuda.Stream()):
        values, stream = torch.arange(SIZE, device="cuda") * 2, cuda.stream()
        increment[64, 256, stream](values)
        stream.synchronize()
        assert values.sum().item() == SIZE**2


@pytest.mark.parametrize("take", [torch.from_dlpack, lambda array: torch.as_tensor(array, device="cuda")])
def test_torch_views_our_array_after_our_work(take):
    array = cuda.to_device(np.zeros(SIZE, np.int32), cuda.stream())
    increment[64, 256, array.stream](array)
    view = take(array)
    assert view.data_ptr() == array.device_ctypes_pointer.value
    del array
    assert view.sum().item() == SIZE


def test_we_view_a_strided_tensor():
    values = torch.arange(12.0, device="cuda").reshape(3, 4).T
    assert cuda.as_cuda_array(values).copy_to_host().tolist() == values.tolist()

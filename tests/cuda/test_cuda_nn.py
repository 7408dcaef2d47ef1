"""What a layer does with device arrays. tests/library/test_nn.py has the mathematics."""

import gc
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import standin

from oxjit import _native, cuda, njit
from oxjit.errors import TypingError
from oxjit.nn import BatchNorm

STATE = "scale", "bias", "running_mean", "running_variance", "scale_grad", "bias_grad"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(37, 19), (3, 2, 5, 7)])
def test_a_layer_on_the_device_agrees_with_one_on_the_cpu(shape, dtype):
    rng = np.random.default_rng(0)
    host, device = (BatchNorm(shape[1], dtype=dtype, device=name) for name in ("cpu", "cuda"))
    tolerance = 20 * np.finfo(dtype).eps
    for training, place in [(True, np.asarray), (True, cuda.to_device), (False, cuda.to_device)]:
        x, dy = rng.normal(1e4, 2, shape).astype(dtype), rng.normal(size=shape).astype(dtype)
        got = device.forward(place(x), training), device.backward(place(dy))
        assert all(type(result) is type(place(x)) for result in got)
        got += tuple(getattr(device, name) for name in STATE)
        wanted = host.forward(x, training), host.backward(dy), *(getattr(host, name) for name in STATE)
        for own, other in zip(got, wanted, strict=True):
            np.testing.assert_allclose(own, other, atol=tolerance * abs(other).max())
        for layer in host, device:
            layer.scale -= 0.1 * layer.scale_grad
            layer.running_variance[0] = 5


def test_views_on_other_streams_are_taken():
    x, stream = np.arange(24, dtype=np.float32).reshape(4, 6), cuda.stream()
    y = BatchNorm(3, device="cuda").forward(cuda.to_device(x, stream)[:, ::2], training=True)
    np.testing.assert_allclose(y.copy_to_host(stream=stream), BatchNorm(3).forward(x[:, ::2], True), rtol=1e-6)


def test_the_input_may_change_before_the_backward_pass():
    x, dy = np.random.default_rng(0).normal(size=(2, 8, 3)).astype(np.float32)
    host, device, batch = BatchNorm(3), BatchNorm(3, device="cuda"), cuda.to_device(x)
    host.forward(x, True)
    device.forward(batch, True)
    batch[...] = 0
    np.testing.assert_allclose(device.backward(dy), host.backward(dy), atol=1e-5)


def test_a_layer_is_pickled_with_its_state():
    layer = BatchNorm(1, momentum=0.5, device="cuda")
    layer.forward([[2], [6]], training=True)
    copy = pickle.loads(pickle.dumps(layer))
    copy.forward([[2], [6]], training=True)
    assert (layer.running_mean[0], copy.running_mean[0], copy.device) == (2, 3, "cuda")


def test_a_pickle_without_a_version_loads():
    layer = pickle.loads(
        (Path(__file__).parents[1] / "library/samples/batch_norm_unversioned_cuda.pickle").read_bytes()
    )
    assert repr(layer) == "BatchNorm(2, momentum=0.5, eps=0.001, dtype='float64', device='cuda')"
    layer([[1, 2], [3, 6]])
    assert [getattr(layer, name).tolist() for name in STATE[:4]] == [[2, 3], [-1, 1], [1.5, 3], [1, 3.25]]


def test_a_state_dict_moves_between_devices():
    x = np.random.default_rng(0).normal(3, 2, (5, 2, 3)).astype(np.float32)
    host, device = BatchNorm(2, unbiased=True), BatchNorm(2, device="cuda", unbiased=True)
    device(cuda.to_device(x))
    host.load_state_dict(device.state_dict())
    host(x)
    device.load_state_dict({key: cuda.to_device(value) for key, value in host.state_dict().items()})
    np.testing.assert_allclose(device.running_variance, 0.81 + 0.19 * x.var((0, 2), ddof=1), rtol=1e-6)
    np.testing.assert_allclose(device.eval()(x), host.eval()(x), atol=1e-6)
    assert device.num_batches_tracked == 2


def test_a_new_shape_compiles_nothing(monkeypatch):
    def step(*shape):
        layer = BatchNorm(shape[1], device="cuda")
        assert layer.backward(layer(cuda.to_device(np.ones(shape, np.float32)))).shape == shape

    step(4, 3), step(4, 3, 2)
    monkeypatch.delattr(_native, "compile")
    for shape in (1, 3), (300, 3), (5, 1), (2, 5, 3, 4):
        step(*shape)


def test_compiled_code_refuses_the_layer():
    with pytest.raises(TypingError, match='a layer with device="cuda"'):
        njit(lambda layer, x: layer(x))(BatchNorm(2, device="cuda"), np.ones((2, 2)))


def test_a_device_array_is_never_converted_silently():
    x = cuda.to_device(np.ones((2, 3)))
    with pytest.raises(TypeError, match="device array of float64, but the layer's dtype is float32"):
        BatchNorm(3, device="cuda").forward(x, True)
    with pytest.raises(TypeError, match='make the layer with device="cuda"'):
        BatchNorm(3, dtype=np.float64).forward(x, True)
    with pytest.raises(ValueError, match="the batch is empty"):
        BatchNorm(3, dtype=np.float64, device="cuda").forward(x[:0], True)


if os.environ.get("OXJIT_TEST_DEVICE") == "standin":

    def test_a_training_step_is_two_graphs_and_no_transfer():
        layer, x = BatchNorm(5, device="cuda"), cuda.to_device(np.ones((64, 5), np.float32))

        def step():
            layer.backward(layer.forward(x, training=True))
            cuda.synchronize()
            names = "launches", "graph_launches", "htod_copies", "dtoh_copies", "modules_loaded", "live_allocations"
            return np.array([standin.counter(name) for name in names])

        gc.collect()
        first = step()
        assert (step() - first).tolist() == [0, 2, 0, 0, 0, 0]

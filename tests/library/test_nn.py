"""`oxjit.nn.BatchNorm` on the CPU, beside NumPy. cuda/test_cuda_nn.py compares the other devices with it."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import oxjit
from oxjit import _native
from oxjit.nn import BatchNorm

STATE = "scale", "bias", "running_mean", "running_variance", "scale_grad", "bias_grad"


def test_a_new_layer_is_the_identity():
    layer = oxjit.nn.BatchNorm(2)
    assert [getattr(layer, name).tolist() for name in STATE] == [[value] * 2 for value in (1, 0, 0, 1, 0, 0)]
    assert repr(layer) == "BatchNorm(2, momentum=0.9, eps=1e-06, dtype='float32', device='cpu')"
    np.testing.assert_allclose(layer.forward([[3, -4]], training=False), [[3, -4]], rtol=1e-6)


def test_the_known_answer():
    layer = BatchNorm(1, dtype=np.float64)
    layer.scale, layer.bias[0] = [2], 1
    np.testing.assert_allclose(layer.forward([[1], [2], [6]], True).ravel(), [-0.85164, 0.07418, 3.77746], atol=1e-5)
    np.testing.assert_allclose(layer.backward([[1], [-2], [0.5]]).ravel(), [1.2785133, -1.5981417, 0.3196284], 1e-6)
    got = np.concatenate([getattr(layer, name) for name in STATE])
    np.testing.assert_allclose(got, [2, 1, 0.3, 1.3666667, 0.694365, -0.5], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(4096, 3), (33, 300), (1, 4), (6, 3, 5, 7), (1, 2, 9, 1)])
def test_training_is_accurate_when_the_mean_dwarfs_the_spread(shape, dtype):
    rng, axes = np.random.default_rng(1), (0, *range(2, len(shape)))
    x, dy = rng.normal(1e4, 2, shape).astype(dtype), rng.normal(1, 1, shape).astype(dtype)
    layer = BatchNorm(shape[1], momentum=0.25, eps=1e-3, dtype=dtype)
    layer.scale, layer.bias = rng.normal(size=(2, shape[1]))
    got = layer.forward(x, training=True), layer.backward(dy), *(getattr(layer, name) for name in STATE[2:])

    x, dy = x.astype(np.longdouble), dy.astype(np.longdouble)
    scale, bias = (vector.reshape(-1, *[1] * (len(shape) - 2)) for vector in (layer.scale, layer.bias))
    inverse_deviation = 1 / np.sqrt(x.var(axes, keepdims=True) + 1e-3)
    normal = (x - x.mean(axes, keepdims=True)) * inverse_deviation
    dx = dy - dy.mean(axes, keepdims=True) - normal * (dy * normal).mean(axes, keepdims=True)
    wanted = scale * normal + bias, scale * inverse_deviation * dx, 0.75 * x.mean(axes), 0.25 + 0.75 * x.var(axes)
    for own, other in zip(got, (*wanted, (dy * normal).sum(axes), dy.sum(axes)), strict=True):
        assert (own.dtype, own.shape) == (dtype, other.shape)
        np.testing.assert_allclose(own, other, 0, (1e-6 if dtype == np.float32 else 1e-10) * max(abs(other).max(), 1))


@pytest.mark.parametrize("training", [True, False])
def test_backward_matches_finite_differences(training):
    rng, layer = np.random.default_rng(2), BatchNorm(2, momentum=1, dtype=np.float64)
    x, dy = rng.normal(size=(2, 3, 2, 2, 2))
    layer.scale, layer.bias, layer.running_mean, layer.running_variance = rng.uniform(0.5, 2, (4, 2))
    layer.forward(x, training)
    for values, gradient in [(x, layer.backward(dy)), (layer.scale, layer.scale_grad), (layer.bias, layer.bias_grad)]:
        for index in np.ndindex(values.shape):
            losses = []
            for change in 1e-5, -2e-5, 1e-5:
                values[index] += change
                losses.append((layer.forward(x, training) * dy).sum())
            assert (losses[0] - losses[1]) / 2e-5 == pytest.approx(gradient[index], abs=1e-7)


def test_a_call_follows_the_mode():
    layer, x = BatchNorm(1, momentum=0.5, eps=0), [[1], [5]]
    assert layer.training and layer(x).tolist() == [[-1], [1]]
    assert layer.eval() is layer and not layer.training
    np.testing.assert_allclose(layer(x), (np.array(x) - 1.5) / 2.5**0.5, rtol=1e-6)
    np.testing.assert_allclose(layer.backward(x), np.array(x) / 2.5**0.5, rtol=1e-6)
    assert layer.num_batches_tracked == 1
    layer(x, training=True)
    assert (layer.training, layer.num_batches_tracked, layer.train().training) == (False, 2, True)


def test_a_pass_replaces_the_statistics():
    layer = BatchNorm(1, momentum=0.5)
    before = layer.running_mean
    layer([[1], [5]])
    assert (before[0], layer.running_mean[0]) == (0, 1.5)


def test_the_unbiased_variance_needs_two_values():
    layer = BatchNorm(1, momentum=0, unbiased=True)
    layer([[[1, 5]]])
    with pytest.raises(ValueError, match="more than one value"):
        layer([[1]])
    assert (layer.running_variance[0], layer.num_batches_tracked) == (8, 1)


@pytest.mark.parametrize("training", [True, False])
def test_a_new_shape_compiles_nothing(training, monkeypatch):
    def step(*shape):
        layer = BatchNorm(shape[1], eps=1 / shape[0])
        assert layer.backward(layer(np.ones(shape), training)).shape == shape

    step(4, 3), step(4, 3, 2)
    monkeypatch.delattr(_native, "compile")
    for shape in (1, 3), (1000, 3), (5, 1), (1, 1), (7, 2, 1), (2, 5, 3, 4):
        step(*shape)


def test_it_works_with_the_compiler_turned_off():
    script = "from oxjit.nn import BatchNorm\nprint(BatchNorm(1, eps=0)([[1], [3]]).tolist())"
    environment = {**os.environ, "OXJIT_DISABLE_JIT": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[[-1.0], [1.0]]\n"


def test_backward_uses_what_forward_saw():
    x, dy = np.random.default_rng(3).normal(size=(2, 5, 3)).astype(np.float32)
    layer = BatchNorm(3)
    layer.forward(x, training=True)
    wanted = layer.backward(dy)
    x[:], layer.scale[:] = 0, 7
    np.testing.assert_array_equal(layer.backward(dy), wanted)


def test_any_layout_and_real_dtype_is_taken():
    x = np.arange(24).reshape(4, 6) ** 2
    misaligned = np.frombuffer(b"\0" + x.astype(np.float32).tobytes(), np.float32, offset=1).reshape(4, 6)
    wanted = BatchNorm(6).forward(x.astype(np.float32), True)
    for given in x, x.tolist(), x.astype(">f4"), np.asfortranarray(x, np.float32), misaligned:
        np.testing.assert_array_equal(BatchNorm(6).forward(given, True), wanted)


def test_a_nan_stays_in_its_feature():
    y = BatchNorm(2).forward([[1, 1], [np.nan, 3]], training=True)
    np.testing.assert_allclose(y, [[np.nan, -1], [np.nan, 1]], rtol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda layer: layer.forward(np.ones((0, 2)), True), ValueError, "the batch is empty"),
        (lambda layer: layer.forward(np.ones((3, 2, 0, 4)), False), ValueError, "the batch is empty"),
        (lambda layer: layer.forward(np.ones((3, 5)), True), ValueError, r"must be \(N, 2\) .* not \(3, 5\)"),
        (lambda layer: layer.forward(np.ones(2), True), ValueError, r"not \(2,\)"),
        (lambda layer: layer.forward([[1j, 2]], True), TypeError, "x must hold real numbers, not complex128"),
        (lambda layer: layer.forward(np.ma.ones((3, 2)), True), TypeError, "x cannot have a mask"),
        (lambda layer: layer.backward(np.ones((2, 2))), ValueError, r"shape \[2, 2\], but the input \[3, 2\]"),
        (lambda layer: setattr(layer, "scale", [1, 2, 3]), ValueError, r"scale must have shape \(2,\)"),
        (lambda layer: setattr(layer, "momentum", 1.5), ValueError, "momentum must be between 0 and 1"),
    ],
)
def test_an_error_changes_no_state(mistake, error, message):
    layer, (x, dy) = BatchNorm(2), np.random.default_rng(4).normal(size=(2, 3, 2))
    layer.forward(x, training=True)
    dx, before = layer.backward(dy), copy.deepcopy(layer)
    with pytest.raises(error, match=message):
        mistake(layer)
    assert repr(layer) == repr(before)
    for name in STATE:
        np.testing.assert_array_equal(getattr(layer, name), getattr(before, name))
    np.testing.assert_array_equal(layer.backward(dy), dx)


@pytest.mark.parametrize(
    "options", [{"features": 0}, {"momentum": np.nan}, {"eps": -1}, {"dtype": np.int32}, {"device": "tpu"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(options))} must"):
        BatchNorm(**{"features": 2, **options})


def test_backward_needs_a_forward_pass():
    with pytest.raises(RuntimeError, match="needs a forward pass"):
        BatchNorm(2).backward(np.ones((1, 2)))


def test_the_cpu_is_announced_once_in_a_gpu_s_place():
    script = "from oxjit.nn import BatchNorm\nfor _ in 1, 2: BatchNorm(1, device='cuda').forward([[1]], True)"
    environment = {**os.environ, "OXJIT_DEVICE": "", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-Walways", "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("running on the CPU")) == (0, 1), done.stderr


@pytest.mark.parametrize(
    ("name", "advice"), [("running_var", "`running_variance`"), ("weight", "`scale`"), ("affine", "it has scale")]
)
def test_an_unknown_attribute_cannot_be_set(name, advice):
    with pytest.raises(AttributeError, match=advice):
        setattr(BatchNorm(2), name, np.ones(2))

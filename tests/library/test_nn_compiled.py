"""A `BatchNorm` in compiled code and under derivatives, beside the same layer in Python."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

from oxjit import grad, hessian, jvp, njit, value_and_grad
from oxjit.errors import TypingError
from oxjit.nn import BatchNorm

X, WEIGHTS = np.random.default_rng(0).normal(3, 2, (2, 6, 3))
call = njit(lambda layer, x: layer(x))


def made(dtype=np.float64, **settings):
    layer = BatchNorm(3, dtype=dtype, **settings)
    layer.scale, layer.bias, layer.running_mean = [1, 2, -3], [0.1, 0.2, 0.3], [1, 2, 3]
    return layer


def assert_same_state(layer, wanted):
    for key, values in wanted.state_dict().items():
        np.testing.assert_allclose(layer.state_dict()[key], values, rtol=100 * np.finfo(layer.dtype).eps, err_msg=key)


def loss(layer, x, weights):
    return (layer(x) ** 2 * weights).sum()


@dataclass
class Model:
    weights: np.ndarray
    norm: BatchNorm


def test_one_version_serves_every_mode_setting_and_size():
    call = njit(lambda layer, x: layer(x))
    for own, x in (made(), X), (made(momentum=0.2, eps=0.5, unbiased=True), X[:4]), (made().eval(), X[:1]):
        wanted = copy.copy(own)
        for _ in range(2):
            np.testing.assert_allclose(call(own, x), wanted(x), rtol=1e-12)
            own(x), wanted(x)
        assert_same_state(own, wanted)
    assert len(call.signatures) == 1


def test_a_captured_layer_is_followed():
    layer, wanted = made(), made()
    forward, slope = njit(lambda x: layer(x)), grad(lambda x: loss(layer, x, WEIGHTS))
    for training in True, False, True:
        for each in layer, wanted:
            each.train(training).scale = each.scale * 2
        np.testing.assert_allclose(forward(X), wanted(X), rtol=1e-12)
        np.testing.assert_allclose(slope(X), wanted.backward(2 * wanted(X) * WEIGHTS), rtol=1e-9)
    assert_same_state(layer, wanted)


def test_layers_in_a_list_in_an_instance_that_changes():
    class Stack:
        def __init__(self):
            self.layers, self.calls = [made(), made(eps=1)], 0

        def __call__(self, x):
            self.calls += 1
            for layer in self.layers:
                x = layer(x)
            return x

    own, wanted = Stack(), Stack()
    np.testing.assert_allclose(call(own, X), wanted(X), rtol=1e-12)
    assert_same_state(own.layers[1], wanted.layers[1])


@pytest.mark.parametrize(("shape", "dtype"), [((6, 3), "f8"), ((4, 3, 5), "f8"), ((4, 3, 2, 5), "f4")])
def test_the_gradient_is_that_of_backward_and_the_statistics_move_once(shape, dtype):
    x, weights = np.random.default_rng(1).normal(3, 2, (2, *shape)).astype(dtype)
    own, wanted, derivative = made(dtype), made(dtype), value_and_grad(loss, (0, 1))
    for training in True, False:
        value, (slopes, dx) = derivative(own.train(training), np.asfortranarray(x), weights)
        assert dx.dtype == slopes.scale.dtype == dtype
        y = wanted(x, training)
        others = (y**2 * weights).sum(), wanted.backward(2 * y * weights), wanted.scale_grad, wanted.bias_grad
        for got, other in zip((value, dx, slopes.scale, slopes.bias), others, strict=True):
            np.testing.assert_allclose(got, other, atol=100 * np.finfo(dtype).eps * abs(other).max())
        assert_same_state(own, wanted)


def test_a_gradient_uses_the_statistics_that_each_call_saw():
    def thrice(x, layer):
        return (layer(x, False) ** 2).sum() + (layer(x, True) * WEIGHTS).sum() + (layer(x, False) ** 2).sum()

    layer = made()
    wanted = layer.backward(2 * layer(X, False))
    layer(X)
    wanted += layer.backward(WEIGHTS) + layer.backward(2 * layer(X, False))
    np.testing.assert_allclose(grad(thrice)(X, made()), wanted, rtol=1e-10)


def test_forward_mode_and_second_derivatives():
    layer, slope = made(), grad(loss, 1)
    along = jvp(lambda x: loss(layer, x, WEIGHTS), (X,), (WEIGHTS,))[1]
    assert layer.num_batches_tracked == 1
    assert along == pytest.approx((slope(layer, X, WEIGHTS) * WEIGHTS).sum(), rel=1e-10)
    wanted = (slope(layer, X + 1e-6 * WEIGHTS, WEIGHTS) - slope(layer, X - 1e-6 * WEIGHTS, WEIGHTS)) / 2e-6
    np.testing.assert_allclose((hessian(loss, 1)(layer, X, WEIGHTS) * WEIGHTS).sum((2, 3)), wanted, atol=1e-5)


def test_a_whole_training_loop_compiles():
    slope = grad(lambda model: ((model.norm(X @ model.weights) - WEIGHTS) ** 2).mean())

    def fit(model):
        for _ in range(5):
            slopes = slope(model)
            model.weights[...] -= 0.1 * slopes.weights
            model.norm.scale -= 0.1 * slopes.norm.scale
            model.norm.bias = model.norm.bias - 0.1 * slopes.norm.bias
        model.norm.running_variance *= 2
        return model.norm.eval()

    own, wanted = Model(np.eye(3), made()), Model(np.eye(3), made())
    assert njit(fit)(own) is own.norm
    assert_same_state(own.norm, fit(wanted))
    assert (own.norm.training, own.norm.num_batches_tracked) == (False, 5)


def test_a_subclass_has_its_own_variables():
    class Doubled(BatchNorm):
        def __init__(self):
            super().__init__(3, dtype=np.float64)
            self.factor = 2.0

        def forward(self, x, training=None):
            return self.factor * super().forward(x, training)

    layer = copy.deepcopy(Doubled())
    value, slopes = value_and_grad(loss)(layer, X, WEIGHTS)
    assert (slopes.factor, layer.num_batches_tracked) == (pytest.approx(value), 1)


def test_a_gradient_has_a_scale_and_a_bias_alone():
    slopes = grad(loss)(made(), X, WEIGHTS)
    slopes.scale = [1, 2, 3]
    slopes = pickle.loads(pickle.dumps(slopes))
    assert repr(slopes).startswith("<gradient of BatchNorm: scale=[1. 2. 3.]")
    for mistake in lambda: slopes.running_mean, lambda: slopes(X), slopes.state_dict, lambda: call(slopes, X):
        with pytest.raises((AttributeError, TypingError), match="has only `scale` and `bias`"):
            mistake()


def set_scale(layer, x):
    layer.scale = x[0, :1]


def misspell(layer, x):
    layer.running_var = x[0]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda layer, x: layer(x.T), ValueError, r"must be \(N, 3\) .* not \(3, 6\)"),
        (lambda layer, x: layer(x[:0]), ValueError, "the batch is empty"),
        (lambda layer, x: layer(x[:1]), ValueError, "more than one value"),
        (lambda layer, x: layer(x[0]), TypingError, r"of shape \(N, C\)"),
        (lambda layer, x: layer(x * 1j), TypingError, "real numbers"),
        (lambda layer, x: layer.backward(x), TypingError, "with `grad`"),
        (lambda layer, x: layer.scale_grad, TypingError, "cannot use a layer's `scale_grad`"),
        (lambda layer, x: copy.copy(layer), TypingError, "cannot use a layer's `__copy__`"),
        (set_scale, ValueError, r"must have shape \(3,\), not \(1,\)"),
        (misspell, TypingError, "did you mean `running_variance`"),
    ],
)
def test_an_error_changes_no_state(mistake, error, message):
    layer = made(unbiased=True)
    with pytest.raises(error, match=message):
        njit(mistake)(layer, X)
    assert_same_state(layer, made())

"""What a layer's members are in compiled code, where it is an instance of a plain class.

None of them assigns a field, since a derivative could not pass through that: they store to the arrays. And only the
scale and the bias are floats. The rest is held as integers, of which a derivative neither takes a copy nor gives a
gradient, so the running statistics of a layer that is a variable are still the caller's.
"""

import numpy as np

from oxjit._frontend.primitives import bitcast, differentiation, held_constant, read_only, refuse, with_rule
from oxjit.lib._arguments import kind_of
from oxjit.nn import _arithmetic

#: Positions in a layer's `_words`. The last two hold the bits of a float64.
TRAINING, BATCHES, UNBIASED, MOMENTUM, EPS = range(5)


def _words(layer):
    if layer._words is None:
        refuse("the gradient of a layer has only `scale` and `bias`", "use the layer itself")
    if layer._scale is None:
        refuse(
            'compiled code cannot use a layer with device="cuda"', 'make it with device="cpu", or use it from Python'
        )
    return layer._words


def _vector(layer, held):
    if held is None:
        _words(layer)
    return held


def _statistic(layer, bits):
    if differentiation() == "":
        return _vector(layer, bits).view(layer._dtype)
    return read_only(held_constant(lambda bits: bits.view(layer._dtype), _vector(layer, bits)))


def _store(vector, value):
    if np.shape(value) != vector.shape:
        raise ValueError(f"a vector of this layer must have shape {vector.shape}, not {np.shape(value)}")
    vector[:] = value


def _store_statistic(layer, bits, value):
    if differentiation() == "":
        _store(_statistic(layer, bits), value)
    else:
        _store(bits, held_constant(lambda value: np.array(value, layer._dtype).view(bits.dtype), value))


def _setting(layer, position):
    return float(bitcast(_words(layer)[position], np.float64))


def _set_training(layer, training):
    _words(layer)[TRAINING] = bool(training)


#: The bodies that read and assign each property, by its name.
GETTERS = {
    "scale": lambda layer: _vector(layer, layer._scale),
    "bias": lambda layer: _vector(layer, layer._bias),
    "running_mean": lambda layer: _statistic(layer, layer._running_mean),
    "running_variance": lambda layer: _statistic(layer, layer._running_variance),
    "training": lambda layer: bool(_words(layer)[TRAINING]),
    "num_batches_tracked": lambda layer: int(_words(layer)[BATCHES]),
    "unbiased": lambda layer: bool(_words(layer)[UNBIASED]),
    "momentum": lambda layer: _setting(layer, MOMENTUM),
    "eps": lambda layer: _setting(layer, EPS),
}
SETTERS = {
    "scale": lambda layer, value: _store(layer.scale, value),
    "bias": lambda layer, value: _store(layer.bias, value),
    "running_mean": lambda layer, value: _store_statistic(layer, layer._running_mean, value),
    "running_variance": lambda layer, value: _store_statistic(layer, layer._running_variance, value),
    "training": _set_training,
}


def _with_residuals(arguments):
    x, scale, bias, mean, inverse_deviation, training = arguments
    return _arithmetic.normalised(x, scale, bias, mean, inverse_deviation), (
        x,
        scale,
        mean,
        inverse_deviation,
        training,
    )


def _cotangents(residuals, dy):
    x, scale, mean, inverse_deviation, training = residuals
    if training:
        gradients = _arithmetic.train_back(dy, x, scale, mean, inverse_deviation)
    else:
        gradients = _arithmetic.infer_back(dy, x, scale, mean, inverse_deviation)
    return *gradients, np.zeros_like(mean), np.zeros_like(mean), None


def _statistics(layer, x, training):
    """The mean and the variance to normalise with."""
    if not training:
        return layer.running_mean.astype(np.float64), layer.running_variance.astype(np.float64)
    _arithmetic.check_count(x, layer.unbiased)
    # The rule of a plain gradient accounts for how they depend on the batch.
    mean, variance = held_constant(_arithmetic.moments, x) if differentiation() == "r" else _arithmetic.moments(x)
    layer.running_mean, layer.running_variance = _arithmetic.blended(
        x, layer.running_mean, layer.running_variance, mean, variance, layer.momentum, layer.unbiased
    )
    layer._words[BATCHES] += 1
    return mean, variance


def forward(self, x, training=None):
    _words(self)
    if kind_of(x) != "array" or x.dtype.kind not in "biuf" or x.ndim < 2:
        refuse("a layer takes an array of real numbers, of shape (N, C) or (N, C, ...)", "pass a whole batch", x)
    _arithmetic.check_shape(x.shape, len(self._scale))
    batch = _arithmetic.as_batch(np.asarray(x, self._dtype))
    is_training = self.training if training is None else bool(training)
    mean, variance = _statistics(self, batch, is_training)
    arguments = batch, self._scale, self._bias, mean, _arithmetic.inverse_root(variance, self.eps)
    if differentiation() == "r":
        y = with_rule(_with_residuals, _cotangents, (*arguments, is_training))
    else:
        y = _arithmetic.normalised(*arguments)
    return y if x.ndim <= 3 else y.reshape(x.shape)


def only_in_python(name, help="do that in Python, outside the compiled function"):
    """A body that refuses."""
    message = f"compiled code cannot use a layer's `{name}`"
    return lambda *args, **keywords: refuse(message, help)

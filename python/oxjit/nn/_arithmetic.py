"""The mathematics of batch normalisation, as compiled code for any device and any size.

A batch is (N, C) or (N, C, L), and the other arrays have an element for each of the C features. Those are few, so what
is computed for them is in float64. No argument is changed.
"""

import numpy as np

from oxjit._frontend.primitives import at, map_elements, tabulate


def _spread(values, batch):
    """Lines a value for each feature up with a batch. Unlike broadcasting, this leaves the loops no cases to test."""
    if len(values) != batch.shape[1]:
        raise ValueError(f"the batch has {batch.shape[1]} features, but a vector of the layer has {len(values)}")
    rounded = values.astype(batch.dtype)
    return tabulate(batch.shape, lambda index: at(rounded, index[1]))


def _aligned(dy, x):
    """`dy`, as an array that is known to have the very extents of `x`."""
    if dy.shape != x.shape:
        raise ValueError(f"the gradient has shape {dy.shape}, but the input {x.shape}")
    return tabulate(x.shape, lambda index: at(dy, index))


def _totals(terms, others):
    """Two sums for each feature. As the parts of complex numbers, they take one pass over the batch."""
    totals = map_elements(_paired, terms, others).sum(axis=0 if terms.ndim == 2 else (0, 2))
    return totals.real, totals.imag


def _paired(term, other):
    return np.complex128(complex(np.float64(term), np.float64(other)))


def _count(batch):
    """How many values each feature has."""
    return batch.shape[0] if batch.ndim == 2 else batch.shape[0] * batch.shape[2]


def moments(x):
    """The mean and the biased variance, in one pass. They are taken about a sample, so a large mean cancels nothing."""
    origin = x[0] if x.ndim == 2 else x[0, :, 0]
    distance = (x - _spread(origin, x)).astype(np.float64)
    total, squares = _totals(distance, distance * distance)
    offset = total / _count(x)
    return origin + offset, np.maximum(squares / _count(x) - offset * offset, 0.0)


def inverse_root(variance, eps):
    return 1 / np.sqrt(variance.astype(np.float64) + eps)


def normalised(x, scale, bias, mean, inverse_deviation):
    """The bias takes up what rounding the mean to the batch's dtype loses."""
    gain = scale * inverse_deviation
    shift = bias - gain * (mean - mean.astype(x.dtype))
    return (x - _spread(mean, x)) * _spread(gain, x) + _spread(shift, x)


def blended(x, running_mean, running_variance, mean, variance, momentum, unbiased):
    """The running statistics after the batch `x`, which has this mean and variance."""
    correction = _count(x) / (_count(x) - unbiased)
    return _blend(running_mean, mean, momentum), _blend(running_variance, correction * variance, momentum)


def _blend(old, new, momentum):
    return (momentum * old.astype(np.float64) + (1 - momentum) * new).astype(old.dtype)


def infer(x, scale, bias, mean, variance, eps):
    """y, and the mean and the inverse deviation for `infer_back`."""
    mean, inverse_deviation = mean.astype(np.float64), inverse_root(variance, eps)
    return normalised(x, scale, bias, mean, inverse_deviation), mean, inverse_deviation


def train(x, scale, bias, running_mean, running_variance, eps, momentum, unbiased):
    """y, the mean and the inverse deviation for `train_back`, and the new running statistics."""
    mean, variance = moments(x)
    inverse_deviation = inverse_root(variance, eps)
    running = blended(x, running_mean, running_variance, mean, variance, momentum, unbiased)
    return normalised(x, scale, bias, mean, inverse_deviation), mean, inverse_deviation, *running


def _vector_gradients(dy, x, mean, inverse_deviation):
    """Those of the scale and the bias, and what rounding the mean to the batch's dtype loses."""
    dbias, covariation = _totals(dy, dy * (x - _spread(mean, x)))
    lost = mean - mean.astype(dy.dtype)
    return (covariation - lost * dbias) * inverse_deviation, dbias, lost


def infer_back(dy, x, scale, mean, inverse_deviation):
    """The gradients of x, the scale and the bias, where the statistics are constants."""
    dy = _aligned(dy, x)
    dscale, dbias, _ = _vector_gradients(dy, x, mean, inverse_deviation)
    return _spread(scale * inverse_deviation, x) * dy, dscale.astype(x.dtype), dbias.astype(x.dtype)


def train_back(dy, x, scale, mean, inverse_deviation):
    """The same, where the statistics are those of `x`."""
    dy = _aligned(dy, x)
    dscale, dbias, lost = _vector_gradients(dy, x, mean, inverse_deviation)
    slope = dscale * inverse_deviation / _count(x)
    intercept = dbias / _count(x) - lost * slope
    residual = dy - _spread(intercept, x) - (x - _spread(mean, x)) * _spread(slope, x)
    return _spread(scale * inverse_deviation, x) * residual, dscale.astype(x.dtype), dbias.astype(x.dtype)


def check_shape(shape, features):
    if len(shape) < 2 or shape[1] != features:
        raise ValueError(f"the shape must be (N, {features}) or (N, {features}, ...), not {shape}")
    if 0 in shape:
        raise ValueError(f"the batch is empty: its shape is {shape}")


def check_count(x, unbiased):
    if unbiased and _count(x) == 1:
        raise ValueError("an unbiased variance needs more than one value of each feature; train on a larger batch")


def as_batch(x):
    """With all the axes after the features as one."""
    return x if x.ndim <= 3 else x.reshape(x.shape[0], x.shape[1], -1)

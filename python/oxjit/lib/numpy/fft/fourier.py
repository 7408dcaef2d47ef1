"""Discrete Fourier transforms, which the host computes in double precision, and their frequencies."""

import math
import operator
from typing import Any

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    at,
    constant,
    differentiation,
    held_constant,
    independent,
    indices,
    put,
    refuse,
    select,
    tabulate,
    with_rule,
)
from oxjit.lib._arguments import conjugated, deliver
from oxjit.lib._changes import change
from oxjit.lib._register import implements
from oxjit.lib._shapes import axis_position, integers, mapped, product, tuple_of
from oxjit.lib.numpy import _nvidia
from oxjit.lib.numpy._precompiled import call, narrowed, result_dtype
from oxjit.lib.numpy.fft import _butterflies

# The crate's `Kind`.
_FORWARD, _INVERSE, _FROM_REAL, _TO_REAL = range(4)


def _scale(norm, n, is_inverse):
    if norm not in (None, "backward", "ortho", "forward"):
        refuse("`norm` must be 'backward', 'ortho' or 'forward'", "leave it out to scale the inverse transform")
    if norm == "ortho":
        return 1 / math.sqrt(n)
    return 1 / n if is_inverse != (norm == "forward") else 1.0


def _along(kind, a, length, axis, norm, is_inverse, is_ours=False):
    """One transform, in at least the array's precision. An array that `is_ours` may be overwritten."""
    if kind == _FROM_REAL and a.dtype.kind == "c":
        refuse("this transform takes real numbers", "use `np.fft.fft`, or take `.real`", a)
    axis = axis_position(axis, a.ndim)
    whole = 2 * (a.shape[axis] - 1) if kind == _TO_REAL else a.shape[axis]
    n = whole if length is None else operator.index(length)
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return _transform(kind, a, n, axis, _scale(norm, n, is_inverse), length is None, is_ours)


@operation("fft")
def _transform(kind, a, n, axis, scale, keeps_length, is_ours):
    return _on_the_host(kind, a, n, axis, scale, keeps_length, is_ours)


def _on_the_host(kind, a, n, axis, scale, keeps_length, is_ours):
    source = np.asarray(a, np.float64 if kind == _FROM_REAL else np.complex128)
    if kind in (_FORWARD, _INVERSE) and keeps_length and (is_ours or source.dtype != a.dtype):
        out = source
    else:
        shape = tuple_of(a.ndim, lambda k: select(k == axis, n // 2 + 1 if kind == _FROM_REAL else n, a.shape[k]))
        out = allocate(shape, np.float64 if kind == _TO_REAL else np.complex128, False)
    call("oxjit_fft", (), kind, a.ndim, source, out, axis, n, scale)
    return out


@_transform.differentiated
def _transform_with_adjoint(kind, a, n, axis, scale, keeps_length, is_ours):
    source = np.asarray(a, np.float64 if kind == _FROM_REAL else np.complex128)
    if differentiation()[-1] == "f":
        fixed = held_constant(lambda a: _transform(kind, a, n, axis, scale, False, False), source)
        return fixed + _in_loops(kind, change(source), fixed.shape, n, axis) * scale

    def forward(args):
        return _transform(kind, *args, False, False), (args[0].shape[args[2]], *args[1:])

    def backward(residuals, cotangent):
        return _adjoint(kind, cotangent, *residuals), None, None, 0.0

    return with_rule(forward, backward, (source, n, axis, scale))


def _in_loops(kind, a, shape, n, axis):
    """The transform, unscaled and of this shape, by loops that forward mode can follow."""
    outer = product(tuple_of(a.ndim, lambda k: select(k < axis, shape[k], 1)))
    inner = product(tuple_of(a.ndim, lambda k: select(k > axis, shape[k], 1)))
    source = np.ascontiguousarray(a).reshape(outer, a.shape[axis], inner)
    out = allocate((outer, shape[axis], inner), np.float64 if kind == _TO_REAL else np.complex128, False)
    given, plan = min(a.shape[axis], n // 2 + 1 if kind == _TO_REAL else n), held_constant(_butterflies.plan, n)
    for i, j in indices((outer, inner)):
        line = allocate(n, np.complex128, True)
        for k in range(given):
            put(line, k, at(source, (i, k, j)) * (2.0 if kind == _TO_REAL and 0 < 2 * k < n else 1.0))
        _butterflies.transform(line, plan)
        for k in range(shape[axis]):
            value = at(line, (n - k) % n if kind in (_INVERSE, _TO_REAL) else k)
            put(out, (i, k, j), value.real if kind == _TO_REAL else value)
    return out.reshape(shape)


def _adjoint(kind, cotangent, length, n, axis, scale):
    """The conjugate transpose of a transform, whose input had this length before it was cut or padded."""
    opposite = _FROM_REAL if kind == _TO_REAL else _FORWARD if kind == _INVERSE else _INVERSE
    whole = _transform(opposite, cotangent, n, axis, scale, False, False)
    extent = whole.shape[axis]

    def element(index):
        position = index[axis]
        value = at(whole, tuple_of(whole.ndim, lambda k: select(k == axis, min(position, extent - 1), index[k])))
        # A frequency that is not its own mirror image also stands for that.
        weight = 2.0 if kind == _TO_REAL and 0 < 2 * position < n else 1.0
        return select(position < extent, weight, 0.0) * (value.real if kind == _FROM_REAL else value)

    return tabulate(tuple_of(whole.ndim, lambda k: select(k == axis, length, whole.shape[k])), element)


@_transform.form(Placement.BESIDE_GPU)
def _by_cufft(kind, a, n, axis, scale, keeps_length, is_ours):
    """In the array's own precision, to which every result is narrowed anyway."""
    if not constant(_nvidia.has_library, "cufft"):
        return _on_the_host(kind, a, n, axis, scale, keeps_length, is_ours)
    complex_type = result_dtype(a.dtype, np.dtype(np.complex64))
    real_type, is_real = complex_type(0).real.dtype, kind in (_FROM_REAL, _TO_REAL)
    # cuFFT would need each real row to be aligned as a complex number is, so their axis goes last.
    given, along = (np.swapaxes(a, axis, -1), a.ndim - 1) if is_real else (a, axis)

    def shape_with(length):
        return tuple_of(a.ndim, lambda k: select(k == along, length, given.shape[k]))

    source = allocate(
        shape_with(n // 2 + 1 if kind == _TO_REAL else n), real_type if kind == _FROM_REAL else complex_type, False
    )
    for index in independent(source.shape):
        value = source.dtype(at(given, index) if index[along] < given.shape[along] else 0) * real_type(scale)
        # A real signal's first and middle frequencies are real, and NumPy ignores any more that they are given.
        put(source, index, select(2 * index[along] % n == 0, value.real + 0j, value) if kind == _TO_REAL else value)
    out = source
    if is_real:
        out = allocate(
            shape_with(n if kind == _TO_REAL else n // 2 + 1), real_type if kind == _TO_REAL else complex_type, False
        )
    outer = product(tuple_of(a.ndim, lambda k: select(k < along, given.shape[k], 1)))
    inner = product(tuple_of(a.ndim, lambda k: select(k > along, given.shape[k], 1)))
    if out.size:
        name, sign = ("C2C", "C2C", "R2C", "C2R")[kind], 1 if kind == _INVERSE else -1
        _nvidia.queued(_nvidia.transform, name, complex_type.itemsize, sign, n, outer, inner, source, out)
    return np.ascontiguousarray(np.swapaxes(out, axis, -1)) if is_real else out


def _over(kind, a, s, axes, norm):
    if axes is None:
        return _over(kind, a, s, tuple(range(-(a.ndim if s is None else len(integers(s))), 0)), norm)
    axes = mapped(lambda axis: axis_position(axis, a.ndim), integers(axes))
    if not axes or s is not None and len(integers(s)) != len(axes):
        refuse("a transform needs one or more axes, and one length in `s` for each", "name the axes with `axes=`")

    def length(k):
        return None if s is None else select(integers(s)[k] == -1, a.shape[axes[k]], integers(s)[k])

    last, is_inverse = len(axes) - 1, kind in (_INVERSE, _TO_REAL)
    result = a
    for step in literal_unroll(range(len(axes))):
        k = step if kind == _TO_REAL else last - step
        own = kind if k == last else _INVERSE if is_inverse else _FORWARD
        result = _along(own, result, length(k), axes[k], norm, is_inverse, step > 0)
    return result


def implements_transforms(along_one: Any, over_two: Any, over_all: Any, *, kind: int) -> None:
    def one(a, n=None, axis=-1, norm=None, out=None):
        a = np.asarray(a)
        return deliver(narrowed(_along(kind, a, n, axis, norm, kind in (_INVERSE, _TO_REAL)), a.dtype), out)

    def every(a, s=None, axes=None, norm=None, out=None):
        a = np.asarray(a)
        return deliver(narrowed(_over(kind, a, s, axes, norm), a.dtype), out)

    def two(a, s=None, axes=(-2, -1), norm=None, out=None):
        return every(a, s, axes, norm, out)

    for target, body in ((along_one, one), (over_two, two), (over_all, every)):
        body.__code__ = body.__code__.replace(co_name=target.__name__)
        implements(target)(body)


implements_transforms(np.fft.fft, np.fft.fft2, np.fft.fftn, kind=_FORWARD)
implements_transforms(np.fft.ifft, np.fft.ifft2, np.fft.ifftn, kind=_INVERSE)
implements_transforms(np.fft.rfft, np.fft.rfft2, np.fft.rfftn, kind=_FROM_REAL)
implements_transforms(np.fft.irfft, np.fft.irfft2, np.fft.irfftn, kind=_TO_REAL)


@implements(np.fft.hfft)
def hfft(a, n=None, axis=-1, norm=None, out=None):
    a = np.asarray(a)
    return deliver(narrowed(_along(_TO_REAL, conjugated(a), n, axis, norm, False), a.dtype), out)


@implements(np.fft.ihfft)
def ihfft(a, n=None, axis=-1, norm=None, out=None):
    a = np.asarray(a)
    return deliver(narrowed(conjugated(_along(_FROM_REAL, a, n, axis, norm, True)), a.dtype), out)


def _spacing(n, d):
    if operator.index(n) < 0:
        raise ValueError(f"a transform cannot have {n} points")
    if n * d == 0:
        raise ZeroDivisionError("neither the number of points nor their spacing can be zero")
    return np.float64(1.0 / (n * d))


@implements(np.fft.fftfreq)
def fftfreq(n, d=1.0):
    spacing, n = _spacing(n, d), operator.index(n)
    return tabulate(n, lambda index: select(2 * index[0] < n, index[0], index[0] - n) * spacing)


@implements(np.fft.rfftfreq)
def rfftfreq(n, d=1.0):
    spacing = _spacing(n, d)
    return tabulate(operator.index(n) // 2 + 1, lambda index: index[0] * spacing)


def _rotated(x, axes, start_of):
    """Each of the axes begins at `start_of(extent)`, and wraps round."""
    x = np.asarray(x)
    axes = tuple(range(x.ndim)) if axes is None else mapped(lambda axis: axis_position(axis, x.ndim), integers(axes))

    def start(k):
        times = 0
        for axis in literal_unroll(axes):
            times += axis == k
        return times * start_of(x.shape[k]) % max(x.shape[k], 1)

    starts = tuple_of(x.ndim, start)

    def source(index, k):
        position = index[k] + starts[k]
        return select(position < x.shape[k], position, position - x.shape[k])

    return tabulate(x.shape, lambda index: at(x, tuple_of(x.ndim, lambda k: source(index, k))))


@implements(np.fft.fftshift)
def fftshift(x, axes=None):
    return _rotated(x, axes, lambda extent: extent - extent // 2)


@implements(np.fft.ifftshift)
def ifftshift(x, axes=None):
    return _rotated(x, axes, lambda extent: extent // 2)
